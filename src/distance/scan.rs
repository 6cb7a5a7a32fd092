//! One pass over a table that refuses values no distance can be taken of, and finds its range of magnitudes.

use fearless_simd::prelude::*;

use crate::error::{Error, Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, in_either_width};
use crate::parallel::{Context, blocks};
use crate::simd::Vector;
use crate::simd::math::splat;
use crate::vectorized;

/// Squares of larger values, summed over rows and columns and weighted, could overflow.
pub const LARGEST_VALUE: f64 = 1e120;
/// If all values are smaller than this, the squares of their differences could underflow.
const SMALLEST_SCALE: f64 = 1e-120;
const VALUES_PER_TASK: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Magnitudes {
    /// Infinite if any value is NaN.
    pub largest: f64,
    /// The smallest that is not zero.
    pub smallest: f64,
}

impl Magnitudes {
    pub const NONE: Self = Self { largest: 0.0, smallest: f64::INFINITY };

    pub fn join(self, other: Self) -> Self {
        Self { largest: self.largest.max(other.largest), smallest: self.smallest.min(other.smallest) }
    }

    #[inline(always)]
    pub fn of<S: Simd, T: Float>(simd: S, values: &[T]) -> Self {
        let infinite = splat::<S, T>(simd, f64::INFINITY);
        // As integers, the bits of magnitudes keep their order, with NaN above all.
        let (mut largest, mut smallest) = (splat::<S, T>(simd, 0.0).to_bits(), infinite);
        let mut vectors = values.chunks_exact(Vector::<T, S>::LEN);
        for vector in &mut vectors {
            let size = Vector::<T, S>::from_slice(simd, vector).abs();
            largest = largest.max(size.to_bits());
            smallest = smallest.min(size.simd_gt(T::ZERO).select(size, infinite));
        }
        let largest = Vector::<T, S>::from_bits(largest.min(infinite.to_bits())).reduce_max();
        let mut found = Self { largest: largest.to_f64(), smallest: smallest.reduce_min().to_f64() };
        for value in vectors.remainder().iter().filter(|&&value| value != T::ZERO) {
            let size = f64::INFINITY.lesser(value.to_f64().abs());
            found = found.join(Self { largest: size, smallest: size });
        }
        found
    }

    /// Refuses data so small as a whole that its squares underflow.
    pub fn check_scale(self) -> Result<()> {
        ensure!(
            self.largest == 0.0 || self.largest >= SMALLEST_SCALE,
            "all values are {:e} or smaller, so their squares underflow; rescale the data",
            self.largest
        );
        Ok(())
    }
}

/// The row and column of the first value that is NaN or too large, or else the table's magnitudes.
pub fn survey(context: &Context, table: Table) -> Result<std::result::Result<Magnitudes, (usize, usize)>> {
    in_either_width!(Table, table, |matrix| survey_matrix(context, matrix))
}

fn survey_matrix<T: Float>(
    context: &Context,
    matrix: Matrix<T>,
) -> Result<std::result::Result<Magnitudes, (usize, usize)>> {
    let values = matrix.tail(0);
    let parts = blocks(values.len(), VALUES_PER_TASK);
    let found = context.map(parts, |part| Ok(vectorized!(|simd| Magnitudes::of(simd, &values[part]))))?;
    let Some(part) = found.iter().position(|part| part.largest > LARGEST_VALUE) else {
        return Ok(Ok(found.into_iter().fold(Magnitudes::NONE, Magnitudes::join)));
    };
    let usable = |place: &usize| values[*place].to_f64().abs() <= LARGEST_VALUE;
    let place = (part * VALUES_PER_TASK..values.len()).find(|place| !usable(place)).unwrap_or_default();
    Ok(Err((place / matrix.columns(), place % matrix.columns())))
}

/// Why the value at `row` and `column` cannot be used. `label` is what the user calls that column.
pub fn refusal(table: Table, name: &str, (row, column): (usize, usize), label: &str) -> Error {
    let value = in_either_width!(Table, table, |matrix| matrix.row(row)[column].to_f64());
    let place = format!("in row {row}, column {label}");
    Error::Invalid(if value.is_nan() {
        format!("{name} contains NaN (a missing value) {place}; drop or impute missing values first")
    } else if value.is_infinite() {
        format!("{name} contains infinity {place}; drop or replace infinite values first")
    } else {
        format!("{name} contains {value:e} {place}; squares of values beyond {LARGEST_VALUE:e} overflow, so rescale it")
    })
}

/// The magnitudes of a table that holds only usable values.
pub fn scan(context: &Context, table: Table, name: &str) -> Result<Magnitudes> {
    survey(context, table)?.map_err(|place| refusal(table, name, place, &place.1.to_string()))
}
