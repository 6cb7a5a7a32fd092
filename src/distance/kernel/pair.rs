//! Arithmetic on one row or one pair of rows, for work that is too scattered to fill a tile.
//!
//! Each loop keeps several sums, or has two take turns, so that an addition need not wait for the one before.

use fearless_simd::{f32x16, f64x8, mask32x16, prelude::*};

use crate::float::Float;
use crate::simd::Vector;

/// Float32 values in a vector.
const SINGLES: usize = 16;
/// At least the additions in [`single_square`] after its loop: of the two sums, the last vector, and all lanes.
const CLOSING_ADDITIONS: usize = 24;

/// Eight values in float64.
#[inline(always)]
pub fn widen<S: Simd, T: Float>(simd: S, values: &[T; 8]) -> f64x8<S> {
    let mut wide = [0.0; 8];
    for lane in 0..8 {
        wide[lane] = values[lane].to_f64();
    }
    f64x8::load_array(simd, wide)
}

/// The squared Euclidean distance of a single pair, in float64.
#[inline(always)]
pub fn squared_distance<S: Simd, A: Float, B: Float>(simd: S, a: &[A], b: &[B]) -> f64 {
    let (a_eights, a_rest) = a.as_chunks::<8>();
    let (b_eights, b_rest) = b.as_chunks::<8>();
    let mut sum = 0.0;
    if !a_eights.is_empty() {
        let (a_fours, a_odd) = a_eights.as_chunks::<4>();
        let (b_fours, b_odd) = b_eights.as_chunks::<4>();
        let mut sums = [f64x8::splat(simd, 0.0); 4];
        for (a, b) in a_fours.iter().zip(b_fours) {
            for part in 0..4 {
                let difference = widen(simd, &a[part]) - widen(simd, &b[part]);
                sums[part] = difference.mul_add(difference, sums[part]);
            }
        }
        for (a, b) in a_odd.iter().zip(b_odd) {
            let difference = widen(simd, a) - widen(simd, b);
            sums[0] = difference.mul_add(difference, sums[0]);
        }
        sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum();
    }
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum += (a.to_f64() - b.to_f64()).powi(2);
    }
    sum
}

/// The same in float32, for rows of at least 16 columns.
#[inline(always)]
pub fn single_square<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [f32x16::splat(simd, 0.0); 2];
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let difference = f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b);
        sums = [sums[1], difference.mul_add(difference, sums[0])];
    }
    // The last vector overlaps the one before, so only its highest lanes are new.
    let last = f32x16::from_slice(simd, &a[a.len() - SINGLES..]) - f32x16::from_slice(simd, &b[b.len() - SINGLES..]);
    let is_new = mask32x16::from_bitmask(simd, 0xffff_0000 >> (a.len() % SINGLES));
    let rest = is_new.select(last, f32x16::splat(simd, 0.0));
    rest.mul_add(rest, sums[0] + sums[1]).reduce_sum()
}

/// At least the longest chain of additions in [`single_square`], which bounds its rounding error.
pub fn single_square_additions(columns: usize) -> usize {
    columns / SINGLES + CLOSING_ADDITIONS
}

/// The sum of a row's squares, in float64.
#[inline(always)]
pub fn squared_length<S: Simd, T: Float>(simd: S, values: &[T]) -> f64 {
    let (eights, rest) = values.as_chunks::<8>();
    let mut sum = 0.0;
    if !eights.is_empty() {
        let mut squares = [f64x8::splat(simd, 0.0); 2];
        for eight in eights {
            let wide = widen(simd, eight);
            squares = [squares[1], squares[0] + wide * wide];
        }
        sum = (squares[0] + squares[1]).reduce_sum();
    }
    rest.iter().fold(sum, |sum, value| sum + value.to_f64() * value.to_f64())
}

#[inline(always)]
pub fn dot<S: Simd, T: Float>(simd: S, a: &[T], b: &[T]) -> T {
    let a = a.chunks_exact(Vector::<T, S>::LEN);
    let b = b.chunks_exact(Vector::<T, S>::LEN);
    let mut sum = T::ZERO;
    for (&a, &b) in a.remainder().iter().zip(b.remainder()) {
        sum += a * b;
    }
    if a.len() > 0 {
        let mut sums = [Vector::<T, S>::splat(simd, T::ZERO); 2];
        for (a, b) in a.zip(b) {
            let a = Vector::<T, S>::from_slice(simd, a);
            let b = Vector::<T, S>::from_slice(simd, b);
            sums = [sums[1], a.mul_add(b, sums[0])];
        }
        sum += (sums[0] + sums[1]).reduce_sum();
    }
    sum
}

#[inline(always)]
pub fn add_scaled<T: Float>(sum: &mut [T], factor: T, values: &[T]) {
    sum.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor * value);
}

#[inline(always)]
pub fn total<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let (eights, rest) = values.as_chunks::<8>();
    let mut sums = f64x8::splat(simd, 0.0);
    for eight in eights {
        sums += widen(simd, eight);
    }
    sums.reduce_sum() + rest.iter().sum::<f64>()
}
