//! One pass over a table that refuses values no distance can be taken of, and finds its range of magnitudes.

use fearless_simd::prelude::*;

use crate::error::{Error, Place, Result, ensure};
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
const ADVICE_ON_GAPS: &str =
    "drop or impute missing values, or use metric='gower' or 'nan_euclidean', as KMedoids, DBSCAN and HDBSCAN can";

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

/// Whether a table may have missing values, which are NaN.
#[derive(Clone, Copy, PartialEq)]
pub enum Gaps {
    Refused,
    Allowed,
}

#[derive(Clone, Copy)]
pub struct Survey {
    /// Of the values that are not missing.
    pub magnitudes: Magnitudes,
    pub has_gaps: bool,
}

/// Refuses the first value that cannot be used. `name` is what the user calls the table.
pub fn scan(context: &Context, table: Table, name: &'static str, gaps: Gaps) -> Result<Survey> {
    in_either_width!(Table, table, |matrix| scan_matrix(context, matrix, name, gaps))
}

fn scan_matrix<T: Float>(context: &Context, matrix: Matrix<T>, name: &'static str, gaps: Gaps) -> Result<Survey> {
    let values = matrix.tail(0);
    let parts = context.map_with(blocks(values.len(), VALUES_PER_TASK), |buffer, places| {
        let part = &values[places.clone()];
        let survey = survey(part, gaps, buffer);
        if survey.magnitudes.largest <= LARGEST_VALUE {
            return Ok(survey);
        }
        let is_unusable = |value: f64| value.abs() > LARGEST_VALUE || (value.is_nan() && gaps == Gaps::Refused);
        let place = places.start + part.iter().position(|value| is_unusable(value.to_f64())).unwrap_or_default();
        Err(refusal(name, place / matrix.columns(), place % matrix.columns(), values[place].to_f64()))
    })?;
    Ok(Survey {
        magnitudes: parts.iter().map(|part| part.magnitudes).fold(Magnitudes::NONE, Magnitudes::join),
        has_gaps: parts.iter().any(|part| part.has_gaps),
    })
}

fn survey<T: Float>(values: &[T], gaps: Gaps, buffer: &mut Vec<T>) -> Survey {
    vectorized!(|simd| {
        let magnitudes = Magnitudes::of(simd, values);
        if magnitudes.largest <= LARGEST_VALUE || gaps == Gaps::Refused {
            return Survey { magnitudes, has_gaps: false };
        }
        buffer.resize(values.len(), T::ZERO);
        for (present, &value) in buffer.iter_mut().zip(values) {
            *present = if value.to_f64().is_nan() { T::ZERO } else { value };
        }
        Survey { magnitudes: Magnitudes::of(simd, buffer), has_gaps: true }
    })
}

pub fn refuse_empty_rows(context: &Context, table: Table, name: &'static str) -> Result<()> {
    context.map(blocks(table.rows(), VALUES_PER_TASK), |mut rows| {
        let empty = in_either_width!(Table, table, |matrix| {
            rows.find(|&row| matrix.row(row).iter().all(|value| value.to_f64().is_nan()))
        });
        let refusal = |row| Error::flawed(name, row, Place::WholeRow, format!("{name} has no value"), "drop such rows");
        empty.map(refusal).map_or(Ok(()), Err)
    })?;
    Ok(())
}

fn refusal(name: &'static str, row: usize, column: usize, value: f64) -> Error {
    let (what, advice) = if value.is_nan() {
        let advice = if matches!(name, "X" | "Y") { ADVICE_ON_GAPS } else { "fill it in" };
        ("NaN (a missing value)".into(), advice.into())
    } else if value.is_infinite() {
        ("infinity".into(), "drop or replace infinite values first".into())
    } else {
        (format!("{value:e}"), format!("squares of values beyond {LARGEST_VALUE:e} overflow, so rescale it"))
    };
    Error::flawed::<String>(name, row, Place::Column(column), format!("{name} contains {what}"), advice)
}
