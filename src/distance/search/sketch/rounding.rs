//! Rounds one row to bytes, four to a word, and measures what that loses.

use fearless_simd::{f32x16, prelude::*};

use crate::float::Float;
use crate::simd::bytes::signed_limit;

/// Values that are rounded at once.
pub const VECTOR: usize = 16;
const BYTES_PER_WORD: usize = 4;
/// Added to an integer, so that it can be stored without a sign.
const UNSIGNED_BIAS: i32 = 128;
/// 1.5 × 2²³. Floats of this size are one apart, so adding it leaves the nearest integer in the low bits.
const SHIFTER: f32 = 12_582_912.0;
/// Keeps a step's reciprocal finite and its square normal, even for a row of zeros.
const MIN_STEP: f32 = 1e-18;
/// Sums and products of larger squared lengths could overflow float32.
const MAX_SQUARE: f32 = 1e30;
/// Covers the roundings in summing the squares of what was lost, over the most columns that a sketch has.
const LOSS_MARGIN: f32 = 1.01;
/// Covers, relative to a row's length, narrowing it to float32 and multiplying its integers by the step.
const NARROWING_ERROR: f32 = 4.0 * f32::ROUNDING as f32;

pub fn words_per_row(columns: usize) -> usize {
    columns.div_ceil(BYTES_PER_WORD)
}

/// Integers in `-limit..=limit`, stored plus `bias`.
#[derive(Clone, Copy)]
pub struct Encoding {
    limit: f32,
    bias: f32,
}

impl Encoding {
    pub const UNSIGNED: Self = Self { limit: i8::MAX as f32, bias: UNSIGNED_BIAS as f32 };

    /// `None` on a machine that multiplies bytes no faster than floats.
    pub fn signed() -> Option<Self> {
        Some(Self { limit: signed_limit()?, bias: 0.0 })
    }
}

/// A rounded row is `step` times its integers.
#[derive(Clone, Copy, Default)]
pub struct Rounded {
    pub step: f32,
    /// Its squared length.
    pub square: f32,
    /// At least its distance from the true row; NaN if the row is out of range.
    pub error: f32,
    /// What the bias of an unsigned row adds to a dot product with this one.
    pub bias: i32,
}

pub struct Rounder {
    /// The row to round, padded with zeros to whole vectors.
    pub row: Vec<f32>,
    bytes: Vec<u8>,
    encoding: Encoding,
}

impl Rounder {
    pub fn new(columns: usize, encoding: Encoding) -> Self {
        let padded = columns.next_multiple_of(VECTOR);
        Self { row: vec![0.0; padded], bytes: vec![0; padded], encoding }
    }

    /// Rounds `self.row` into `words`.
    #[inline(always)]
    pub fn round<S: Simd>(&mut self, simd: S, words: &mut [i32]) -> Rounded {
        let vectors = self.row.as_chunks::<VECTOR>().0;
        let step = (largest_magnitude(simd, vectors) / self.encoding.limit).max(MIN_STEP);
        let per_step = step.recip();
        let shifter = SHIFTER + self.encoding.bias;

        let mut integer_sums = f32x16::splat(simd, 0.0);
        let mut integer_squares = f32x16::splat(simd, 0.0);
        let mut lost_squares = f32x16::splat(simd, 0.0);
        for (vector, bytes) in vectors.iter().zip(self.bytes.as_chunks_mut::<VECTOR>().0) {
            let vector = f32x16::load_array_ref(simd, vector);
            let shifted = vector.mul_add(per_step, shifter);
            let integers = shifted - shifter;
            let lost = integers.mul_add(-step, vector);
            integer_sums += integers;
            integer_squares = integers.mul_add(integers, integer_squares);
            lost_squares = lost.mul_add(lost, lost_squares);
            let bits = shifted.to_bits();
            for lane in 0..VECTOR {
                bytes[lane] = bits[lane] as u8;
            }
        }
        for (word, bytes) in words.iter_mut().zip(self.bytes.as_chunks::<BYTES_PER_WORD>().0) {
            *word = i32::from_le_bytes(*bytes);
        }

        // The lanes' total can be more than float32 counts exactly.
        let mut integer_square = 0.0;
        for lane in 0..VECTOR {
            integer_square += integer_squares[lane] as f64;
        }
        let square = integer_square as f32 * step * step;
        let error = LOSS_MARGIN * lost_squares.reduce_sum().sqrt() + NARROWING_ERROR * square.sqrt();
        Rounded {
            step,
            square,
            error: if square < MAX_SQUARE { error } else { f32::NAN },
            // It wraps only for a row out of range, whose products are never used.
            bias: UNSIGNED_BIAS.wrapping_mul(integer_sums.reduce_sum() as i32),
        }
    }
}

#[inline(always)]
fn largest_magnitude<S: Simd>(simd: S, vectors: &[[f32; VECTOR]]) -> f32 {
    let mut largest = f32x16::splat(simd, 0.0);
    for vector in vectors {
        largest = largest.max(f32x16::load_array_ref(simd, vector).abs());
    }
    largest.reduce_max()
}
