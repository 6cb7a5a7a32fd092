//! Gower's (1971) distance: the weighted mean, over the columns that two rows both have, of a term from 0 to 1.
//!
//! Categories come as numbers that are only compared, so a column costs the same however many categories it has.

use fearless_simd::prelude::*;

use super::design::{Allows, ColumnTerm, Design};
use super::parameters::Kind;
use super::scaling::Scaling;
use super::summary::Summary;
use crate::distance::kernel::formula::{Formula, Sums};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::simd::Vector;
use crate::simd::math::splat;

/// One over a smaller range, times the largest value and weight, could overflow.
const LEAST_RANGE: f64 = 1e-120;

#[derive(Clone, Copy)]
struct Column {
    weight: f64,
    /// The weight for each unit of difference.
    scale: f64,
    /// Whether any two values that differ do so by one unit.
    is_nominal: bool,
    /// A pair counts if its sum is above this: never with a NaN, and in an asymmetric column not with two zeros.
    floor: f64,
}

impl Column {
    fn new(place: usize, kind: Kind, weight: f64, range: f64) -> Result<Self> {
        let nominal = Self { weight, scale: weight, is_nominal: true, floor: f64::NEG_INFINITY };
        Ok(match kind {
            Kind::Nominal => nominal,
            Kind::Asymmetric => Self { floor: 0.0, ..nominal },
            Kind::Interval if range > 0.0 => {
                ensure!(range >= LEAST_RANGE, "column {place} of X spans only {range:e}; rescale it");
                Self { scale: weight / range, is_nominal: false, ..nominal }
            }
            Kind::Interval => Self { scale: 0.0, ..nominal },
        })
    }

    fn term(&self, total_weight: f64) -> ColumnTerm {
        let share = self.scale / total_weight;
        if self.is_nominal { ColumnTerm::Mismatch(share) } else { ColumnTerm::Difference(share) }
    }

    /// `sum` plus this column's weighted term.
    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sum: Vector<T, S>, a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S> {
        let scale = T::from_f64(self.scale);
        if self.is_nominal { a.simd_eq(b).select(sum, sum + scale) } else { (a - b).abs().mul_add(scale, sum) }
    }
}

/// Without `kinds` all columns are intervals. Until the ranges are `learned`, the design only says what it allows.
pub fn design(kinds: Option<Vec<Kind>>, weights: Option<Vec<f64>>, learned: &Summary) -> Result<Design> {
    let column = |place: usize| {
        let kind = kinds.as_ref().map_or(Kind::Interval, |kinds| kinds[place]);
        let weight = weights.as_ref().map_or(1.0, |weights| weights[place]);
        Column::new(place, kind, weight, learned.highs[place] - learned.lows[place])
    };
    let columns = (0..learned.columns()).map(column).collect::<Result<Vec<_>>>()?;
    let total = columns.iter().map(|column| column.weight).sum();

    let always = Allows { mixed_columns: true, any_scale: true, ..Allows::default() };
    // Each pair has its own columns, so a third row can lie near to two that are far apart.
    let with_gaps = Allows { apart_from_itself: true, ..always };
    let mut design = if kinds.is_some_and(|kinds| kinds.contains(&Kind::Asymmetric)) {
        Design::with_allows(OfSharedColumns(columns.clone()), with_gaps)
    } else {
        let formula = OfAllColumns { columns: columns.clone(), total };
        let mut design = Design::with_allows(formula, Allows { triangle_inequality: true, ..always });
        design.column_terms = Some(columns.iter().map(|column| column.term(total)).collect());
        design
    };
    design.scaling = Scaling::InFormula;
    Ok(design.with_gaps(OfSharedColumns(columns), with_gaps))
}

/// For complete rows.
struct OfAllColumns {
    columns: Vec<Column>,
    total: f64,
}

impl Formula for OfAllColumns {
    const COST: usize = 2;
    const ROUNDINGS: usize = 2;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, column: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        [self.columns[column].add::<S, T>(sums[0], a, b), sums[1]]
    }

    /// One division at the end, so that three columns in ten are exactly 0.3.
    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: T) -> Vector<T, S> {
        sums[0] / T::from_f64(self.total)
    }
}

/// Sums the terms and the weights of the columns that both rows have.
struct OfSharedColumns(Vec<Column>);

impl Formula for OfSharedColumns {
    const COST: usize = 4;
    const ROUNDINGS: usize = 3;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, column: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        let [terms, weights] = sums;
        let column = &self.0[column];
        let is_shared = (a + b).simd_gt(T::from_f64(column.floor));
        [
            is_shared.select(column.add::<S, T>(terms, a, b), terms),
            is_shared.select(weights + T::from_f64(column.weight), weights),
        ]
    }

    /// Rows with nothing in common are as far apart as can be.
    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, [terms, weights]: Sums<T, S>, _: T) -> Vector<T, S> {
        weights.simd_gt(T::ZERO).select(terms / weights, splat::<S, T>(terms.token(), 1.0))
    }
}
