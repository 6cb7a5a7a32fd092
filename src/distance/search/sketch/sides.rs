//! Bounds for tiles of pairs: how near each can be, and whether it is surely inside or outside a shell.

use fearless_simd::prelude::*;

use super::rounding::Rounded;
use super::{ByteProducts, EXPANSION_ERROR, RoundedLanes, Sketch};
use crate::distance::kernel::panel::Panel;
use crate::distance::kernel::{Ending, Rows, sweep};
use crate::simd::{LANES, Lanes, first_lanes};
use crate::vectorized;

/// The lanes that are certain for one query. A NaN leaves a lane in neither mask.
#[derive(Clone, Copy, Default)]
struct Certain {
    inside: u64,
    outside: u64,
}

/// Both sides of a tile, without their bytes.
struct Pairs<'a> {
    queries: &'a [u32],
    rounded_queries: &'a [Rounded],
    rows: RoundedLanes,
}

/// The squared distance of rounded rows is within `margin` of `square`, and the true distance within `error` of theirs.
struct Estimate<S: Simd> {
    square: S::f32s,
    margin: S::f32s,
    error: S::f32s,
}

impl Pairs<'_> {
    #[inline(always)]
    fn estimate<S: Simd>(&self, place: usize, lane: usize, dot: S::i32s) -> Estimate<S> {
        let simd = dot.token();
        let query = self.rounded_queries[self.queries[place] as usize];
        let squared_lengths = self.rows.squares.at(simd, lane) + query.square;
        let scale = self.rows.steps.at(simd, lane) * (-2.0 * query.step);
        Estimate {
            square: (dot - query.bias).to_float::<S::f32s>().mul_add(scale, squared_lengths),
            margin: squared_lengths * EXPANSION_ERROR,
            error: self.rows.errors.at(simd, lane) + query.error,
        }
    }
}

struct Least<'a> {
    pairs: Pairs<'a>,
    out: &'a mut [Lanes<f32>],
}

impl<S: Simd> Ending<S, S::i32s> for Least<'_> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, dot: S::i32s) {
        let Estimate::<S> { square, margin, error } = self.pairs.estimate(place, lane, dot);
        let length = (square - margin).sqrt() - error;
        // A NaN becomes 0 too.
        self.out[place].store(lane, length.simd_gt(0.0).select(length * length, S::f32s::splat(dot.token(), 0.0)));
    }
}

struct Sides<'a> {
    pairs: Pairs<'a>,
    inner: f32,
    /// For each query.
    outer: &'a Lanes<f32>,
    certain: &'a mut [Certain; LANES],
}

impl<S: Simd> Ending<S, S::i32s> for Sides<'_> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, dot: S::i32s) {
        let Estimate::<S> { square, margin, error } = self.pairs.estimate(place, lane, dot);
        let inner = -error + self.inner;
        let outer = error + self.outer[place];
        // The square of `inner` keeps its sign, so that nothing is inside a negative radius.
        self.certain[place].inside |= (square + margin).simd_lt(inner * inner.abs()).to_bitmask() << lane;
        self.certain[place].outside |= (square - margin).simd_gt(outer * outer).to_bitmask() << lane;
    }
}

impl Sketch {
    /// For each query of the `signed` sketch: the least that its squared distance to each of `rows` can be, but for a
    /// few roundings of float32.
    pub fn least_squares(
        &self,
        signed: &Self,
        [queries, rows]: [&[u32]; 2],
        panel: &mut Panel<i32>,
        out: &mut [Lanes<f32>],
    ) {
        let lanes = self.pack([rows, &[]], panel);
        vectorized!(|simd| {
            let mut least = Least { pairs: Pairs { queries, rounded_queries: &signed.rounded, rows: lanes }, out };
            sweep(simd, ByteProducts, Rows::listed(signed.words(), queries), &panel.columns, rows.len(), &mut least);
        });
    }

    /// For each query of the `signed` sketch: the `rows` surely inside a shell, and those that are in doubt.
    pub fn within(
        &self,
        signed: &Self,
        (queries, rows): (&[u32], &[u32]),
        (inner, outer): (f32, &Lanes<f32>),
        panel: &mut Panel<i32>,
        [inside, doubtful]: [&mut [u64]; 2],
    ) {
        let lanes = self.pack([rows, &[]], panel);
        let mut certain = [Certain::default(); LANES];
        vectorized!(|simd| {
            let pairs = Pairs { queries, rounded_queries: &signed.rounded, rows: lanes };
            let mut sides = Sides { pairs, inner, outer, certain: &mut certain };
            sweep(simd, ByteProducts, Rows::listed(signed.words(), queries), &panel.columns, rows.len(), &mut sides);
        });
        let used = first_lanes(rows.len());
        for (place, certain) in certain[..queries.len()].iter().enumerate() {
            inside[place] = certain.inside & used;
            doubtful[place] = !(certain.inside | certain.outside) & used;
        }
    }
}
