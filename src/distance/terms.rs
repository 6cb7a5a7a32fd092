//! Each metric's arithmetic: a term per column, a way to combine terms, and a finish.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::kernel::Term;
use crate::float::Float;
use crate::simd::Vector;
use crate::simd::math::{power, splat};

/// The columns in one run of [`FineSquares`].
pub const FINE_RUN: usize = 64;

/// Defines a term whose sum is one vector.
macro_rules! term {
    ($(#[$doc:meta])* $name:ident, run: $run:expr, |$sum:ident, $a:ident, $b:ident| $add:expr, merge: $merge:path) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name<T>(PhantomData<T>);

        impl<S: Simd, T: Float> Term<S> for $name<T> {
            type Element = T;
            type Vector = Vector<T, S>;
            type Sum = Vector<T, S>;
            const RUN: usize = $run;

            #[inline(always)]
            fn zero(self, simd: S) -> Self::Sum {
                splat::<S, T>(simd, 0.0)
            }

            #[inline(always)]
            fn add(self, $sum: Self::Sum, $a: Self::Vector, $b: Self::Vector) -> Self::Sum {
                $add
            }

            #[inline(always)]
            fn merge(self, sum: Self::Sum, other: Self::Sum) -> Self::Sum {
                $merge(sum, other)
            }
        }
    };
}

term!(Squares, run: 256, |sum, a, b| (a - b).mul_add(a - b, sum), merge: std::ops::Add::add);
term!(
    /// Squares in one run, for a caller that allows for the larger error.
    RoughSquares, run: usize::MAX, |sum, a, b| (a - b).mul_add(a - b, sum), merge: std::ops::Add::add
);
term!(
    /// Squares in short runs, whose smaller error tells more close rows apart.
    FineSquares, run: FINE_RUN, |sum, a, b| (a - b).mul_add(a - b, sum), merge: std::ops::Add::add
);
term!(
    /// Squares rounded as a plain scalar loop rounds them, on every instruction set. This settles close calls.
    PlainSquares, run: usize::MAX, |sum, a, b| sum + (a - b) * (a - b), merge: std::ops::Add::add
);
term!(Largest, run: usize::MAX, |sum, a, b| sum.max((a - b).abs()), merge: SimdBase::max);
term!(Unequal, run: usize::MAX, |sum, a, b| a.simd_eq(b).select(sum, sum + T::from(1u8)), merge: std::ops::Add::add);

/// Holds a 1 that the compiler cannot see, so that the sum is a multiply-add and leaves the adders to the difference.
#[derive(Clone, Copy)]
pub struct Absolutes<T>(T);

impl<T: Float> Default for Absolutes<T> {
    fn default() -> Self {
        Self(std::hint::black_box(T::from(1u8)))
    }
}

impl<S: Simd, T: Float> Term<S> for Absolutes<T> {
    type Element = T;
    type Vector = Vector<T, S>;
    type Sum = Vector<T, S>;
    const RUN: usize = if T::IS_SINGLE { 256 } else { usize::MAX };

    #[inline(always)]
    fn zero(self, simd: S) -> Self::Sum {
        splat::<S, T>(simd, 0.0)
    }

    #[inline(always)]
    fn add(self, sum: Self::Sum, a: Self::Vector, b: Self::Vector) -> Self::Sum {
        (a - b).abs().mul_add(self.0, sum)
    }

    #[inline(always)]
    fn merge(self, sum: Self::Sum, other: Self::Sum) -> Self::Sum {
        sum + other
    }
}

/// Counts the columns where exactly one row is not zero, and those where any is.
#[derive(Clone, Copy, Default)]
pub struct Overlap<T>(PhantomData<T>);

impl<S: Simd, T: Float> Term<S> for Overlap<T> {
    type Element = T;
    type Vector = Vector<T, S>;
    type Sum = [Vector<T, S>; 2];
    const RUN: usize = usize::MAX;
    const HEAVY: bool = true;

    #[inline(always)]
    fn zero(self, simd: S) -> Self::Sum {
        [splat::<S, T>(simd, 0.0); 2]
    }

    #[inline(always)]
    fn add(self, [one, any]: Self::Sum, a: Self::Vector, b: Self::Vector) -> Self::Sum {
        let (a, b) = (a.simd_ne(T::ZERO), b.simd_ne(T::ZERO));
        [(a ^ b).select(one + T::from(1u8), one), (a | b).select(any + T::from(1u8), any)]
    }

    #[inline(always)]
    fn merge(self, sum: Self::Sum, other: Self::Sum) -> Self::Sum {
        [sum[0] + other[0], sum[1] + other[1]]
    }
}

/// Sums |a - b|^p as the largest difference and the sum of powers of ratios to it, so nothing overflows.
#[derive(Clone, Copy)]
pub struct Powers<T>(pub f64, pub PhantomData<T>);

impl<S: Simd, T: Float> Term<S> for Powers<T> {
    type Element = T;
    type Vector = Vector<T, S>;
    type Sum = [Vector<T, S>; 2];
    const HEAVY: bool = true;

    #[inline(always)]
    fn zero(self, simd: S) -> Self::Sum {
        [splat::<S, T>(simd, 0.0); 2]
    }

    #[inline(always)]
    fn add(self, sum: Self::Sum, a: Self::Vector, b: Self::Vector) -> Self::Sum {
        Term::<S>::merge(self, sum, [(a - b).abs(), splat::<S, T>(a.token(), 1.0)])
    }

    #[inline(always)]
    fn merge(self, [scale, sum]: Self::Sum, [other_scale, other_sum]: Self::Sum) -> Self::Sum {
        let largest = scale.max(other_scale);
        let ratio = largest.simd_gt(T::ZERO).select(scale.min(other_scale) / largest, largest);
        let shrink = power::<S, T>(ratio, self.0);
        let grew = other_scale.simd_gt(scale);
        [largest, grew.select(sum, other_sum).mul_add(shrink, grew.select(other_sum, sum))]
    }
}
