//! Matrices that turn rows into coordinates whose Euclidean distance is their Mahalanobis distance.
//!
//! The factoring is done here, since each of thousands of groups has its own, and a large one must stop on Ctrl-C.

use super::summary::Summary;
use crate::distance::kernel::pair::add_scaled;
use crate::error::{Result, ensure};
use crate::memory;
use crate::parallel::Context;
use crate::vectorized;

/// A column depends on the earlier ones if they leave less than this share of its variance, which is mostly rounding.
const DEPENDENT: f64 = 1e-12;
/// A remainder this far below zero, as a share of the diagonal, is more than the rounding of a float32 matrix.
const INDEFINITE: f64 = 1e-5;

/// From the rows' own covariance.
pub fn from_rows(context: &Context, summary: &Summary) -> Result<Vec<f64>> {
    let (rows, columns) = (summary.rows, summary.columns());
    ensure!(
        rows > columns as u64,
        "the covariance of {rows} rows (n_samples={rows}) in {columns} columns is singular; it takes more rows than \
         columns, so pass VI or use metric='seuclidean'"
    );
    let mut upper = memory::collected(summary.scatter.iter().map(|sum| sum / (rows - 1) as f64))?;
    factor(context, &mut upper, columns)?;
    for column in 0..columns {
        ensure!(
            upper[column * columns + column] > 0.0,
            "the covariance of X is singular: column {column} is constant, or follows from the columns before it; \
             drop that column, or use metric='seuclidean'"
        );
    }
    invert(context, &upper, columns)
}

/// From a square `inverse` covariance, which may ignore some directions.
pub fn from_inverse(context: &Context, inverse: &[f64]) -> Result<Vec<f64>> {
    let columns = inverse.len().isqrt();
    let mirrored = |matrix: &[f64], at: usize| matrix[at % columns * columns + at / columns];
    // Only the symmetric part of a matrix shows in its quadratic form.
    let mut upper = memory::collected((0..inverse.len()).map(|at| inverse[at].midpoint(mirrored(inverse, at))))?;
    factor(context, &mut upper, columns)?;
    memory::collected((0..upper.len()).map(|at| mirrored(&upper, at)))
}

/// Replaces a symmetric matrix, given by its upper triangle, with the upper triangular U for which it is UᵀU
/// (Cholesky). The row of a dependent column becomes zero.
fn factor(context: &Context, matrix: &mut [f64], columns: usize) -> Result<()> {
    let diagonal: Vec<f64> = matrix.iter().step_by(columns + 1).copied().collect();
    let mut pacer = context.pacer(4 * matrix.len());
    for column in 0..columns {
        pacer.step()?;
        let (row, later_rows) = matrix[column * columns..].split_at_mut(columns);
        row[..column].fill(0.0);
        let pivot = row[column];
        if pivot <= DEPENDENT * diagonal[column] {
            // What is left of the row must be rounding too.
            let is_rounding =
                |other: usize| row[other].abs() <= INDEFINITE * (diagonal[column] * diagonal[other]).sqrt();
            ensure!((column..columns).all(is_rounding), "VI is not positive definite, so it gives no distance");
            row.fill(0.0);
            continue;
        }
        row[column..].iter_mut().for_each(|value| *value /= pivot.sqrt());
        vectorized!(|_| for (other, later) in (column + 1..).zip(later_rows.chunks_exact_mut(columns)) {
            add_scaled(&mut later[other..], -row[other], &row[other..]);
        });
    }
    Ok(())
}

/// The inverse of an upper triangular matrix, by substitution.
fn invert(context: &Context, upper: &[f64], columns: usize) -> Result<Vec<f64>> {
    let mut inverse = memory::zeros::<f64>(upper.len())?;
    context.sized(upper.len() * columns).map(inverse.chunks_exact_mut(columns).enumerate(), |(first, out)| {
        out[first] = 1.0;
        vectorized!(|_| for column in first..columns {
            let row = &upper[column * columns..][..columns];
            let value = out[column] / row[column];
            out[column] = value;
            add_scaled(&mut out[column + 1..], -value, &row[column + 1..]);
        });
        Ok(())
    })?;
    Ok(inverse)
}
