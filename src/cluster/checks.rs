//! Checks that several methods share.

use crate::distance::scan::scan;
use crate::error::{Result, ensure};
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;

pub fn check_clusters(clusters: usize, rows: usize) -> Result<()> {
    ensure!(clusters <= rows, "n_clusters={clusters} is more than the number of rows (n_samples={rows})");
    Ok(())
}

/// Checks a start that the user gave as rows of the same kind as `table`'s.
pub fn check_start(context: &Context, start: &[f64], count: usize, table: Table) -> Result<()> {
    let columns = table.columns();
    ensure!(start.len() == count * columns, "init must hold {count} rows of {columns} columns");
    let largest = scan(context, Table::Double(Matrix::new(start, columns)), "init")?.largest;
    ensure!(table.round(largest).is_finite(), "init contains {largest:e}, which float32 data cannot hold");
    Ok(())
}

/// How many clusters hold rows with weight.
pub fn occupied(labels: &[u32], weights: Weights, clusters: usize) -> usize {
    let mut used = vec![false; clusters];
    labels
        .iter()
        .enumerate()
        .filter(|&(row, _)| weights.of(row) > 0.0)
        .for_each(|(_, &label)| used[label as usize] = true);
    used.into_iter().filter(|&used| used).count()
}

/// Weaker pulls on the centres, times small offsets, would underflow.
pub fn check_pull(total: f64) -> Result<()> {
    ensure!(total >= 1e-160, "sample_weight is too small for its products to be summed; divide it by its maximum");
    Ok(())
}
