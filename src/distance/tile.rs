//! Tiles of finished distances. Generics over the metric stop here, so a reducer is compiled once for all metrics.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::kernel::{Ending, Rows, Term, sweep};
use super::metric::Metric;
use super::panel::Panel;
use super::terms::{Absolutes, Largest, Overlap, PlainSquares, Powers, Squares, Unequal};
use crate::float::Float;
use crate::simd::math::{arcsine, power, splat};
use crate::simd::{LANES, Lanes, Vector, first_lanes, set_bits};
use crate::vectorized;

/// Below this many radians, a chord between unit vectors has lost more than 1e-12 of the arc.
const SHORT_ARC: f64 = 3e-4;

/// A metric, ready to measure stored coordinates.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub metric: Metric,
    /// The coordinates that the kernel reads.
    pub depth: usize,
    /// Whether some differences may be too small to square.
    pub guarded: bool,
}

/// Where distances go: 64 lanes for each row, `stride` values apart.
pub struct Tile<'a, T> {
    pub values: &'a mut [T],
    pub stride: usize,
}

impl<'a, T: Float> Tile<'a, T> {
    fn dense(rows: &'a mut [Lanes<T>]) -> Self {
        Self { values: bytemuck::cast_slice_mut(rows), stride: LANES }
    }

    #[inline(always)]
    fn row(&mut self, place: usize) -> &mut [T; LANES] {
        self.values[place * self.stride..].first_chunk_mut().expect("a tile has room for all lanes")
    }
}

struct Store<'a, T, F>(Tile<'a, T>, F);

impl<S: Simd, T: Float, Sum, F: Fn(Sum) -> Vector<T, S>> Ending<S, Sum> for Store<'_, T, F> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, sum: Sum) {
        (self.1)(sum).store_slice(&mut self.0.row(place)[lane..lane + Vector::<T, S>::LEN]);
    }
}

#[inline(always)]
fn fill<S: Simd, T: Float, K: Term<S, Element = T>>(
    simd: S,
    term: K,
    (rows, columns, lanes): (Rows<T>, &[Lanes<T>], usize),
    out: &mut Tile<T>,
    finish: impl Fn(K::Sum) -> Vector<T, S>,
) {
    sweep(simd, term, rows, columns, lanes, &mut Store(Tile { values: out.values, stride: out.stride }, finish));
}

/// Fills `$out` with a term's finished sums, in a function of its own for each instruction set.
macro_rules! fill {
    ($term:expr, $operands:expr, $out:expr, |$sum:pat_param| $finish:expr) => {
        vectorized!(|simd| fill(
            simd,
            $term,
            $operands,
            $out,
            #[inline(always)]
            |$sum| $finish
        ))
    };
}

impl Measure {
    /// Writes the distance from each row to each packed row: `out[place][lane]`.
    pub fn tile<T: Float>(&self, rows: Rows<T>, panel: &Panel<T>, out: &mut [Lanes<T>]) {
        self.write(rows, panel, &mut Tile::dense(out));
    }

    /// Like [`Self::tile`], straight into a larger table.
    pub fn write<T: Float>(&self, rows: Rows<T>, panel: &Panel<T>, out: &mut Tile<T>) {
        let operands = (rows, &panel.columns[..self.depth], panel.ids.len());
        let (one, depth) = (T::from(1u8), T::from_f64(self.depth as f64));
        match self.metric {
            Metric::Euclidean => {
                fill!(Squares::default(), operands, out, |sum| SimdFloat::sqrt(sum));
                if self.guarded && any_below(out, (rows.count(), panel.ids.len()), T::from_f64(T::UNDERFLOW)) {
                    Self { metric: Metric::Minkowski(2.0), ..*self }.write(rows, panel, out);
                }
            }
            Metric::Manhattan => fill!(Absolutes::default(), operands, out, |sum| sum),
            Metric::Chebyshev => fill!(Largest::default(), operands, out, |sum| sum),
            Metric::Hamming => fill!(Unequal::default(), operands, out, |sum| sum / depth),
            Metric::Jaccard => fill!(Overlap::default(), operands, out, |[odd, any]| odd / SimdBase::max(any, one)),
            Metric::Minkowski(p) => {
                fill!(Powers(p, PhantomData), operands, out, |[scale, sum]| scale * power::<_, T>(sum, p.recip()))
            }
            _ => {
                fill!(Squares::default(), operands, out, |sum| sum);
                self.finish_squares(rows, panel, out);
            }
        }
    }

    /// Like [`Self::tile`] with the roundings of a plain float64 loop, and Euclidean distances left squared.
    pub fn reference_tile(&self, rows: Rows<f64>, panel: &Panel<f64>, out: &mut [Lanes<f64>]) {
        if !self.metric.follows_euclidean() {
            return self.tile(rows, panel, out);
        }
        let out = &mut Tile::dense(out);
        fill!(PlainSquares::default(), (rows, &panel.columns[..self.depth], panel.ids.len()), out, |sum| sum);
        self.finish_squares(rows, panel, out);
    }

    /// Turns squared distances between coordinates into angular and spherical ones.
    fn finish_squares<T: Float>(&self, rows: Rows<T>, panel: &Panel<T>, tile: &mut Tile<T>) {
        let (metric, depth) = (self.metric, self.depth);
        let (half, one) = (T::from_f64(0.5), T::from(1u8));
        if metric.is_angular() {
            vectorized!(|simd| for place in 0..rows.count() {
                let (mut out, blank) = (Lanes(*tile.row(place)), rows.get(place)[depth]);
                for lane in Lanes::<T>::vectors(simd) {
                    let (distance, blanks) = (out.at(simd, lane) * half, panel.columns[depth].at(simd, lane) + blank);
                    out.store(lane, blanks.simd_eq(T::ZERO).select(distance.min(one + one), splat::<_, T>(simd, 1.0)));
                }
                *tile.row(place) = out.0;
            })
        } else if metric.is_spherical() && !T::IS_SINGLE {
            let short = Lanes::splat(T::from_f64(SHORT_ARC * metric.radius()));
            vectorized!(|simd| {
                for place in 0..rows.count() {
                    let mut out = Lanes(*tile.row(place));
                    for lane in Lanes::<T>::vectors(simd) {
                        let sine = (out.at(simd, lane).sqrt() * half).min(one);
                        out.store(lane, arcsine::<_, T>(sine) * T::from_f64(2.0 * metric.radius()));
                    }
                    let row = rows.get(place);
                    for lane in set_bits(out.below(simd, &short) & first_lanes(panel.ids.len())) {
                        let other = [panel.columns[3][lane].to_f64(), panel.columns[4][lane].to_f64()];
                        out[lane] = T::from_f64(metric.arc([row[3].to_f64(), row[4].to_f64()], other));
                    }
                    *tile.row(place) = out.0;
                }
            })
        }
    }
}

fn any_below<T: Float>(tile: &mut Tile<T>, (rows, lanes): (usize, usize), limit: T) -> bool {
    let limit = Lanes::splat(limit);
    vectorized!(|simd| {
        let mut mask = 0;
        for place in 0..rows {
            mask |= Lanes(*tile.row(place)).below(simd, &limit);
        }
        mask & first_lanes(lanes) != 0
    })
}
