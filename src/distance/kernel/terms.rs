//! Squared differences, summed in the ways that trade speed against rounding.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{RUN, Term};
use crate::float::Float;
use crate::simd::Vector;
use crate::simd::math::splat;

/// The columns in one run of [`FineSquares`].
pub const FINE_RUN: usize = 64;

/// Defines a term whose sum is one vector.
macro_rules! term {
    ($(#[$doc:meta])* $name:ident, run: $run:expr, |$sum:ident, $a:ident, $b:ident| $add:expr) => {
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
            fn add(self, $sum: Self::Sum, _: usize, $a: Self::Vector, $b: Self::Vector) -> Self::Sum {
                $add
            }

            #[inline(always)]
            fn merge(self, sum: Self::Sum, other: Self::Sum) -> Self::Sum {
                sum + other
            }
        }
    };
}

term!(Squares, run: RUN, |sum, a, b| (a - b).mul_add(a - b, sum));
term!(
    /// Squares in one run, for a caller that allows for the larger error.
    RoughSquares, run: usize::MAX, |sum, a, b| (a - b).mul_add(a - b, sum)
);
term!(
    /// Squares in short runs, whose smaller error tells more close rows apart.
    FineSquares, run: FINE_RUN, |sum, a, b| (a - b).mul_add(a - b, sum)
);
term!(
    /// Squares rounded as a plain scalar loop rounds them, on every instruction set. This settles close calls.
    PlainSquares, run: usize::MAX, |sum, a, b| sum + (a - b) * (a - b)
);
