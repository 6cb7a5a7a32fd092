//! The Minkowski distances other than the Euclidean.

use fearless_simd::prelude::*;

use super::design::{Design, Norm};
use crate::distance::kernel::formula::{Formula, Sums};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::simd::Vector;
use crate::simd::math::{power, splat};

/// Under a lower power, the root of a sum over many columns overflows.
const LEAST_POWER: f64 = 0.1;

pub fn design(power: f64) -> Result<Design> {
    ensure!(power >= LEAST_POWER, "p must be at least {LEAST_POWER} for metric='minkowski', got {power}");
    let design = Design::of(Minkowski(power));
    if power >= 1.0 {
        return Ok(design.normed(Norm::Between));
    }
    Ok(design.allowing(|allows| {
        allows.cells = true;
        // The root magnifies rounding.
        allows.float32 = false;
    }))
}

/// Holds a 1 that the compiler cannot see, so that the sum is a multiply-add and leaves the adders to the difference.
pub struct Manhattan(f64);

impl Manhattan {
    pub fn new() -> Self {
        Self(1.0)
    }
}

impl Formula for Manhattan {
    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        [(a - b).abs().mul_add(T::from_f64(self.0), sums[0]), sums[1]]
    }
}

pub struct Chebyshev;

impl Formula for Chebyshev {
    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        [sums[0].max((a - b).abs()), sums[1]]
    }

    #[inline(always)]
    fn merge<S: Simd, T: Float>(&self, sums: Sums<T, S>, others: Sums<T, S>) -> Sums<T, S> {
        [sums[0].max(others[0]), sums[1]]
    }
}

/// Sums |a - b|^p as the largest difference and the sum of powers of ratios to it, so nothing overflows.
pub struct Minkowski(pub f64);

impl Formula for Minkowski {
    const COST: usize = 32;
    const ROUNDINGS: usize = 64;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        self.merge::<S, T>(sums, [(a - b).abs(), splat::<S, T>(a.token(), 1.0)])
    }

    #[inline(always)]
    fn merge<S: Simd, T: Float>(&self, [scale, sum]: Sums<T, S>, [other_scale, other_sum]: Sums<T, S>) -> Sums<T, S> {
        let largest = scale.max(other_scale);
        let ratio = largest.simd_gt(T::ZERO).select(scale.min(other_scale) / largest, largest);
        let grew = other_scale.simd_gt(scale);
        let to_shrink = grew.select(sum, other_sum);
        let to_keep = grew.select(other_sum, sum);
        [largest, to_shrink.mul_add(power::<S, T>(ratio, self.0), to_keep)]
    }

    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, [scale, sum]: Sums<T, S>, _: T) -> Vector<T, S> {
        scale * power::<S, T>(sum, self.0.recip())
    }
}
