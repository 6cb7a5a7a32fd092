//! From stored coordinates to tiles of distances.

use std::sync::Arc;

use fearless_simd::prelude::*;

use super::design::{Allows, Norm};
use super::minkowski::Minkowski;
use super::sphere::Sphere;
use crate::distance::kernel::Rows;
use crate::distance::kernel::formula::{CompiledFormula, Operands, Tile, fill};
use crate::distance::kernel::panel::Panel;
use crate::distance::kernel::terms::{PlainSquares, Squares};
use crate::float::Float;
use crate::simd::math::{arcsine, splat};
use crate::simd::{Lanes, first_lanes, set_bits};
use crate::vectorized;

/// Below this many radians, a chord between unit vectors has lost more than 1e-12 of the arc.
const SHORT_ARC: f64 = 3e-4;

#[derive(Clone)]
pub enum Arithmetic {
    /// The distance follows from the squared distance between coordinates, which is what the filters bound.
    Squares(Finish),
    Formula(Arc<dyn CompiledFormula>),
}

/// How a squared distance between coordinates becomes the distance.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Square,
    Root,
    /// Half of it; but 1 where either row is blank.
    Angle,
    Arc(Sphere),
}

#[derive(Clone, Copy)]
pub struct Measure<'a> {
    pub(super) arithmetic: &'a Arithmetic,
    pub allows: Allows,
    /// The coordinates that the kernel reads.
    pub depth: usize,
    /// Whether some differences may be too small to square.
    pub(super) may_underflow: bool,
}

/// Fills `$out` with a term's finished sums, in a function of its own for each instruction set.
macro_rules! fill {
    ($term:expr, $operands:expr, $out:expr, $finish:expr) => {
        vectorized!(|simd| fill(simd, $term, $operands, $out, $finish))
    };
}

impl Measure<'static> {
    /// Squared Euclidean distances between any coordinates.
    pub fn squares(depth: usize) -> Self {
        static SQUARES: Arithmetic = Arithmetic::Squares(Finish::Square);
        let allows = Allows { tree: Some(Norm::Squares), ..Allows::default() };
        Self { arithmetic: &SQUARES, allows, depth, may_underflow: false }
    }
}

impl Measure<'_> {
    pub(super) fn finish(&self) -> Option<Finish> {
        if let Arithmetic::Squares(finish) = self.arithmetic { Some(*finish) } else { None }
    }

    /// Whether the nearest coordinates in Euclidean distance are the nearest rows, so that the filters apply.
    pub fn allows_filters(&self) -> bool {
        matches!(self.finish(), Some(Finish::Square | Finish::Root | Finish::Angle))
    }

    /// Whether the distance is the Euclidean one between coordinates.
    pub fn is_euclidean(&self) -> bool {
        self.finish() == Some(Finish::Root)
    }

    /// Whether the coordinates are unit vectors, or blank.
    #[inline]
    pub fn compares_directions(&self) -> bool {
        self.finish() == Some(Finish::Angle)
    }

    /// The factor from the squared distance between coordinates to the distance, where it is a mere factor.
    pub fn per_square(&self) -> Option<f64> {
        match self.finish()? {
            Finish::Square => Some(1.0),
            Finish::Angle => Some(0.5),
            Finish::Root | Finish::Arc(_) => None,
        }
    }

    /// A measure that orders pairs alike, without a root or an arcsine. For centres, this is the cost that they lower.
    pub fn squared(self) -> Self {
        match self.finish() {
            Some(Finish::Root | Finish::Arc(_)) => Measure::squares(self.depth),
            Some(Finish::Square | Finish::Angle) | None => self,
        }
    }

    /// For a metric that allows centres: the cost that they lower, for each unit of squared distance.
    pub fn cost_per_square(&self) -> f64 {
        self.squared().per_square().expect("a metric with centres sums squares")
    }

    /// The length between coordinates, under the norm that orders them, of rows that are `distance` apart.
    pub fn length(&self, distance: f64) -> f64 {
        match self.finish() {
            Some(Finish::Square) => distance.sqrt(),
            Some(Finish::Angle) => (2.0 * distance).sqrt(),
            Some(Finish::Arc(sphere)) => sphere.chord(distance),
            Some(Finish::Root) | None => distance,
        }
    }

    /// What [`Self::squared`] measures between coordinates that are `length` apart.
    pub fn squared_at(&self, length: f64) -> f64 {
        self.squared().per_square().map_or(length, |factor| factor * length * length)
    }

    /// The distance of rows that are not blank, from the `square` between their coordinates. Needs the filters.
    pub fn of_square(&self, square: f64) -> f64 {
        match self.finish() {
            Some(Finish::Square) => square,
            Some(Finish::Root) => square.sqrt(),
            Some(Finish::Angle) => (0.5 * square).min(2.0),
            Some(Finish::Arc(_)) | None => unreachable!("the distance does not follow from the square alone"),
        }
    }

    /// At least the relative error of a length in the float width `T`.
    pub fn relative_error<T: Float>(&self) -> f64 {
        /// The roundings outside the sum are fewer than those of this many columns.
        const OVERHEAD: usize = 16;
        let per_column = self.formula().map_or(1, CompiledFormula::roundings);
        (per_column * (self.depth + OVERHEAD)) as f64 * T::ROUNDING
    }

    fn formula(&self) -> Option<&dyn CompiledFormula> {
        if let Arithmetic::Formula(formula) = self.arithmetic { Some(&**formula) } else { None }
    }

    /// About how many kernel terms one distance takes, with its share of the work around it.
    pub fn cost(&self) -> usize {
        self.formula().map_or(1, CompiledFormula::cost) * self.depth + 8
    }

    fn operands<'a, T: Float>(&self, rows: Rows<'a, T>, panel: &'a Panel<T>) -> Operands<'a, T> {
        Operands { rows, columns: &panel.columns[..self.depth], lanes: panel.ids.len() }
    }

    /// Writes the distance from each row to each packed row: `out[place][lane]`.
    pub fn tile<T: Float>(&self, rows: Rows<T>, panel: &Panel<T>, out: &mut [Lanes<T>]) {
        self.write(rows, panel, &mut Tile::dense(out));
    }

    /// Like [`Self::tile`], straight into a larger table.
    pub fn write<T: Float>(&self, rows: Rows<T>, panel: &Panel<T>, out: &mut Tile<T>) {
        let operands = self.operands(rows, panel);
        match self.arithmetic {
            Arithmetic::Formula(formula) => formula.fill(operands, out),
            Arithmetic::Squares(Finish::Root) => {
                fill!(Squares::default(), operands, out, SimdFloat::sqrt);
                if self.may_underflow && any_underflowed(operands, out) {
                    (&Minkowski(2.0) as &dyn CompiledFormula).fill(operands, out);
                }
            }
            Arithmetic::Squares(finish) => {
                fill!(Squares::default(), operands, out, std::convert::identity);
                self.finish_squares(*finish, rows, panel, out);
            }
        }
    }

    /// Like [`Self::tile`] with the roundings of a plain float64 loop. These order pairs, and
    /// [`Self::of_reference`] makes distances of them.
    pub fn reference_tile(&self, rows: Rows<f64>, panel: &Panel<f64>, out: &mut [Lanes<f64>]) {
        let Some(finish) = self.finish() else { return self.tile(rows, panel, out) };
        let out = &mut Tile::dense(out);
        fill!(PlainSquares::default(), self.operands(rows, panel), out, std::convert::identity);
        self.finish_squares(finish, rows, panel, out);
    }

    /// The root is left to here, since it can make unequal squares equal.
    #[inline]
    pub fn of_reference(&self, value: f64) -> f64 {
        if self.finish() == Some(Finish::Root) { value.sqrt() } else { value }
    }

    fn finish_squares<T: Float>(&self, finish: Finish, rows: Rows<T>, panel: &Panel<T>, tile: &mut Tile<T>) {
        match finish {
            Finish::Square | Finish::Root => {}
            Finish::Angle => finish_angles(self.depth, rows, panel, tile),
            // Arcs are never float32, and this keeps that code out of the library.
            Finish::Arc(_) if T::IS_SINGLE => unreachable!("places are measured in float64"),
            Finish::Arc(sphere) => finish_arcs(sphere, rows, panel, tile),
        }
    }
}

/// The stored coordinate after the first `depth` marks a blank.
fn finish_angles<T: Float>(depth: usize, rows: Rows<T>, panel: &Panel<T>, tile: &mut Tile<T>) {
    let half = T::from_f64(0.5);
    let opposite = T::from_f64(2.0);
    vectorized!(|simd| for place in 0..rows.count() {
        let mut out = Lanes(*tile.row(place));
        let row_is_blank = rows.get(place)[depth];
        for lane in Lanes::<T>::vectors(simd) {
            let distance = (out.at(simd, lane) * half).min(opposite);
            let blanks = panel.columns[depth].at(simd, lane) + row_is_blank;
            out.store(lane, blanks.simd_eq(T::ZERO).select(distance, splat::<_, T>(simd, 1.0)));
        }
        *tile.row(place) = out.0;
    })
}

fn finish_arcs<T: Float>(sphere: Sphere, rows: Rows<T>, panel: &Panel<T>, tile: &mut Tile<T>) {
    let short = Lanes::splat(T::from_f64(SHORT_ARC * sphere.radius));
    let [latitudes, longitudes] = &panel.columns[Sphere::DEPTH..] else { unreachable!("places store their angles") };
    vectorized!(|simd| for place in 0..rows.count() {
        let mut out = Lanes(*tile.row(place));
        for lane in Lanes::<T>::vectors(simd) {
            let sine = (out.at(simd, lane).sqrt() * T::from_f64(0.5)).min(T::ONE);
            out.store(lane, arcsine::<_, T>(sine) * T::from_f64(2.0 * sphere.radius));
        }
        let angles = &rows.get(place)[Sphere::DEPTH..];
        for lane in set_bits(out.below(simd, &short) & first_lanes(panel.ids.len())) {
            let other = [latitudes[lane].to_f64(), longitudes[lane].to_f64()];
            out[lane] = T::from_f64(sphere.arc([angles[0].to_f64(), angles[1].to_f64()], other));
        }
        *tile.row(place) = out.0;
    })
}

fn any_underflowed<T: Float>(operands: Operands<T>, tile: &mut Tile<T>) -> bool {
    let limit = Lanes::splat(T::from_f64(T::UNDERFLOW));
    vectorized!(|simd| {
        let mut lanes = 0;
        for place in 0..operands.rows.count() {
            lanes |= Lanes(*tile.row(place)).below(simd, &limit);
        }
        lanes & first_lanes(operands.lanes) != 0
    })
}
