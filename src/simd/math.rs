//! Powers and the arcsine on vectors, from their Taylor series, to a few roundings.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use fearless_simd::prelude::*;

use super::{Lanes, Vector};
use crate::float::Float;

#[inline(always)]
pub fn splat<S: Simd, T: Float>(simd: S, value: f64) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, T::from_f64(value))
}

/// The coefficients that begin with `$first`, each `$ratio` times the one before it, at index `$n`.
macro_rules! series {
    ($len:expr, $first:expr, |$n:ident| $ratio:expr) => {{
        let mut terms = [$first; $len];
        let mut index = 1;
        while index < $len {
            let $n = index as f64;
            terms[index] = terms[index - 1] * $ratio;
            index += 1;
        }
        terms
    }};
}

/// 2^x in powers of x.
const EXP2: [f64; 12] = series!(12, 1.0, |n| LN_2 / n);
/// log2((1 + x) / (1 - x)) / x in powers of x².
const LOG2: [f64; 10] = series!(10, 2.0 / LN_2, |n| (2.0 * n - 1.0) / (2.0 * n + 1.0));
/// asin(x) / x in powers of x².
const ASIN: [f64; 22] = series!(22, 1.0, |n| (2.0 * n - 1.0) * (2.0 * n - 1.0) / (2.0 * n * (2.0 * n + 1.0)));

/// Float32 needs only the first `single_terms` coefficients. Both counts are even.
#[inline(always)]
fn polynomial<S: Simd, T: Float>(x: Vector<T, S>, coefficients: &[f64], single_terms: usize) -> Vector<T, S> {
    let terms = if T::IS_SINGLE { single_terms } else { coefficients.len() };
    // Even and odd terms apart, which halves the chain of dependent steps.
    let (square, pairs) = (x * x, coefficients[..terms].as_chunks::<2>().0);
    let mut sums =
        [splat::<S, T>(x.token(), pairs[pairs.len() - 1][0]), splat::<S, T>(x.token(), pairs[pairs.len() - 1][1])];
    for pair in pairs.iter().rev().skip(1) {
        sums = [sums[0].mul_add(square, T::from_f64(pair[0])), sums[1].mul_add(square, T::from_f64(pair[1]))];
    }
    sums[1].mul_add(x, sums[0])
}

/// The bits of the mantissa, and the bias of the exponent.
const fn layout<T: Float>() -> (u32, f64) {
    if T::IS_SINGLE { (23, 127.0) } else { (52, 1023.0) }
}

/// For positive normal `x`.
#[inline(always)]
fn log2<S: Simd, T: Float>(x: Vector<T, S>) -> Vector<T, S> {
    let (simd, (mantissa_bits, bias)) = (x.token(), layout::<T>());
    // An integer in the low bits of this float reads as the float plus that integer.
    let shifter = splat::<S, T>(simd, (1u64 << mantissa_bits) as f64);
    let one = splat::<S, T>(simd, 1.0);
    let biased = (x.to_bits() + (one.to_bits() - splat::<S, T>(simd, FRAC_1_SQRT_2).to_bits())) >> mantissa_bits;
    let exponent = Vector::<T, S>::from_bits(biased | shifter.to_bits()) - (shifter + T::from_f64(bias));
    let mantissa = Vector::<T, S>::from_bits(x.to_bits() + one.to_bits() - (biased << mantissa_bits));
    let ratio = (mantissa - one) / (mantissa + one);
    polynomial::<S, T>(ratio * ratio, &LOG2, 6).mul_add(ratio, exponent)
}

/// Zero where the result would be subnormal.
#[inline(always)]
fn exp2<S: Simd, T: Float>(x: Vector<T, S>) -> Vector<T, S> {
    let (simd, (mantissa_bits, bias)) = (x.token(), layout::<T>());
    let x = x.max(T::from_f64(-bias)).min(T::from_f64(bias + 1.0));
    let shifter = splat::<S, T>(simd, (1u64 << mantissa_bits) as f64 + bias);
    let shifted = x + shifter;
    let power = Vector::<T, S>::from_bits(shifted.to_bits() << mantissa_bits);
    polynomial::<S, T>(x - (shifted - shifter), &EXP2, 8) * power
}

/// `x` to a positive `exponent`, for finite `x >= 0`.
#[inline(always)]
pub fn power<S: Simd, T: Float>(x: Vector<T, S>, exponent: f64) -> Vector<T, S> {
    if is_small_integer(exponent) {
        let mut product = x;
        for _ in 1..exponent as u32 {
            product *= x;
        }
        return product;
    }
    let result = exp2::<S, T>(log2::<S, T>(x) * T::from_f64(exponent));
    x.simd_gt(T::ZERO).select(result, splat::<S, T>(x.token(), 0.0))
}

/// `1 / x^exponent` for positive normal `x`, in two short loops whose iterations the processor can overlap.
#[inline(always)]
pub fn inverse_powers<S: Simd>(simd: S, x: &[Lanes<f64>], exponent: f64, out: &mut [Lanes<f64>]) {
    let (x, out): (&[f64], &mut [f64]) = (bytemuck::cast_slice(x), bytemuck::cast_slice_mut(out));
    let pairs = x.chunks_exact(S::f64s::LEN).zip(out.chunks_exact_mut(S::f64s::LEN));
    if is_small_integer(exponent) {
        for (x, out) in pairs {
            (S::f64s::splat(simd, 1.0) / power::<S, f64>(S::f64s::from_slice(simd, x), exponent)).store_slice(out);
        }
        return;
    }
    for (x, out) in pairs {
        log2::<S, f64>(S::f64s::from_slice(simd, x)).store_slice(out);
    }
    for out in out.chunks_exact_mut(S::f64s::LEN) {
        exp2::<S, f64>(S::f64s::from_slice(simd, out) * -exponent).store_slice(out);
    }
}

#[inline(always)]
fn is_small_integer(exponent: f64) -> bool {
    exponent <= 8.0 && f64::from(exponent as u32) == exponent
}

/// For `x` in [0, 1].
#[inline(always)]
pub fn arcsine<S: Simd, T: Float>(x: Vector<T, S>) -> Vector<T, S> {
    let half = T::from_f64(0.5);
    // The series is slow near 1, where asin(x) = π/2 - 2 asin(√((1 - x) / 2)).
    let folded = x.simd_gt(half);
    let small = folded.select(x.mul_add(-half, half).sqrt(), x);
    let angle = small * polynomial::<S, T>(small * small, &ASIN, 10);
    folded.select(angle.mul_add(T::from_f64(-2.0), T::from_f64(FRAC_PI_2)), angle)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vectorized;

    fn check<T: Float>(tolerance: f64) {
        for step in 0..=1000 {
            let x = T::from_f64((f64::from(step) / 1000.0).powi(2)).to_f64();
            let angle = vectorized!(|simd| arcsine::<_, T>(splat::<_, T>(simd, x))[0].to_f64());
            assert!((angle - x.asin()).abs() <= tolerance * x, "asin({x}) = {angle}");
            for (base, exponent) in [(x, 0.3), (x, 3.0), (x, 4.5), (T::from_f64(x * 900.0).to_f64(), 0.7)] {
                let found = vectorized!(|simd| power::<_, T>(splat::<_, T>(simd, base), exponent)[0].to_f64());
                let exact = base.powf(exponent);
                assert!((found - exact).abs() <= tolerance * exact, "{base}^{exponent} = {found}");
            }
        }
        assert_eq!(vectorized!(|simd| power::<_, T>(splat::<_, T>(simd, 0.1), 1e4)[0].to_f64()), 0.0);
    }

    #[test]
    fn agrees_with_the_standard_library() {
        check::<f32>(1e-5);
        check::<f64>(3e-14);
    }
}
