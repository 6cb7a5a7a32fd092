//! Checks that several methods share.

use crate::distance::scan::{Gaps, scan};
use crate::error::{Result, ensure};
use crate::matrix::{Matrix, Table, Weights};
use crate::memory;
use crate::parallel::Context;

/// Smaller weights, times small offsets from a centre, would underflow.
const LEAST_TOTAL_WEIGHT: f64 = 1e-160;

pub fn check_clusters(clusters: usize, rows: usize) -> Result<()> {
    ensure!(clusters <= rows, "n_clusters={clusters} is more than the number of rows (n_samples={rows})");
    Ok(())
}

/// Checks a start that the user gave as rows of the same kind as `table`'s.
pub fn check_start(context: &Context, start: &[f64], count: usize, table: Table) -> Result<()> {
    let columns = table.columns();
    ensure!(start.len() == count * columns, "init must hold {count} rows of {columns} columns");
    let start = Table::Double(Matrix::new(start, columns));
    let largest = scan(context, start, "init", Gaps::Refused)?.magnitudes.largest;
    ensure!(table.round(largest).is_finite(), "init contains {largest:e}, which float32 data cannot hold");
    Ok(())
}

/// How many clusters hold rows with weight.
pub fn occupied(labels: &[u32], weights: Weights, clusters: usize) -> Result<usize> {
    let mut is_occupied = memory::filled(false, clusters)?;
    for (row, &label) in labels.iter().enumerate() {
        if weights.of(row) > 0.0 {
            is_occupied[label as usize] = true;
        }
    }
    Ok(is_occupied.into_iter().filter(|&is_occupied| is_occupied).count())
}

/// Checks the `total` of the weights in all centres' means.
pub fn check_total_weight(total: f64) -> Result<()> {
    ensure!(
        total >= LEAST_TOTAL_WEIGHT,
        "sample_weight is too small for its products to be summed; divide it by its maximum"
    );
    Ok(())
}
