//! Gower's (1971) distance: the weighted mean, over the columns that two rows both have, of a term from 0 to 1.
//!
//! Categories come as whole numbers, so each term is a capped difference times a scale, and a column costs the same
//! however many categories it has.

use fearless_simd::prelude::*;

use super::design::{Allows, Design};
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
    /// Any two categories differ by at least 1, which is all that counts.
    cap: f64,
    /// Two values are present if their sum is above this. NaN is above nothing.
    floor: f64,
}

impl Column {
    fn new(place: usize, kind: Kind, weight: f64, range: f64) -> Result<Self> {
        let nominal = Self { weight, scale: weight, cap: 1.0, floor: f64::NEG_INFINITY };
        Ok(match kind {
            Kind::Nominal => nominal,
            Kind::Asymmetric => Self { floor: 0.0, ..nominal },
            Kind::Interval if range > 0.0 => {
                ensure!(range >= LEAST_RANGE, "column {place} of X spans only {range:e}; rescale it");
                Self { scale: weight / range, cap: f64::INFINITY, ..nominal }
            }
            Kind::Interval => Self { scale: 0.0, ..nominal },
        })
    }

    /// `sum` plus this column's weighted term.
    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sum: Vector<T, S>, a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S> {
        (a - b).abs().min(T::from_f64(self.cap)).mul_add(T::from_f64(self.scale), sum)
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
    let design = if kinds.is_some_and(|kinds| kinds.contains(&Kind::Asymmetric)) {
        Design::of(OfSharedColumns(columns.clone())).allowing(|allows| *allows = with_gaps)
    } else {
        let complete = Allows { triangle_inequality: true, ..always };
        Design::of(OfAllColumns { columns: columns.clone(), total }).allowing(|allows| *allows = complete)
    };
    Ok(design.scaled(Scaling::InFormula).with_gaps(OfSharedColumns(columns), with_gaps))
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
