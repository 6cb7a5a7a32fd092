//! A copy of the rows in KD-tree order. Rows that lie close together then share cache lines and panels, and the nearest
//! search can rule out most centres for a whole panel at once.

use crate::distance::metric::Metric;
use crate::distance::nearest::shortlist;
use crate::distance::points::{Plan, Points, Width};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights, ids, in_either_width};
use crate::neighbors::tree::Tree;
use crate::parallel::Context;

/// Sorting a row takes about as long as comparing it with this many centres.
const SORTING_COST: usize = 2500;

/// Runs `fit` on the rows, sorted if that pays for `searches` among so many `centres`. `labels` finds the labels in its
/// result, to put them back in row order.
pub fn in_best_order<T: Width, R>(
    context: &Context,
    (points, weights): (&Points<T>, Weights),
    (centres, searches): (usize, usize),
    fit: impl FnOnce(&Points<T>, Weights) -> Result<R>,
    labels: impl FnOnce(&mut R) -> &mut Vec<u32>,
) -> Result<R> {
    let pays = points.measure.metric == Metric::Euclidean
        && shortlist::pays(points.measure.depth, centres)
        && centres * searches >= SORTING_COST
        // With fewer rows, a panel spans too much of the space.
        && points.original.rows() >= 1024 << points.measure.depth;
    if !pays {
        return fit(points, weights);
    }
    with_sorted_copy(context, points, weights, |points, weights, order| {
        let mut result = fit(points, weights)?;
        let labels = labels(&mut result);
        *labels = in_row_order(labels, order);
        Ok(result)
    })
}

/// Runs `job` on the sorted rows, their weights, and the number that each had before.
pub fn with_sorted_copy<T: Width, R>(
    context: &Context,
    points: &Points<T>,
    weights: Weights,
    job: impl FnOnce(&Points<T>, Weights, &[u32]) -> Result<R>,
) -> Result<R> {
    let order = Tree::sorted(context, points.coordinates(), ids(0..points.original.rows()))?.order;
    let weights = weights.0.map(|all| gathered(context, Matrix::new(all, 1), &order)).transpose()?;
    in_either_width!(Table, points.original, |rows| {
        let values = gathered(context, rows, &order)?;
        let table = Width::table(Matrix::new(&values, rows.columns()));
        let mut sorted = Plan::unchecked(points.measure.metric, table).points(context, table)?;
        sorted.measure = points.measure;
        job(&sorted, Weights(weights.as_deref()), &order)
    })
}

fn gathered<T: Float>(context: &Context, rows: Matrix<T>, order: &[u32]) -> Result<Vec<T>> {
    const TASK_ROWS: usize = 1 << 14;
    let mut values = crate::memory::zeros(order.len() * rows.columns());
    context.map(order.chunks(TASK_ROWS).zip(values.chunks_mut(TASK_ROWS * rows.columns())), |(order, values)| {
        for column in 0..rows.columns() {
            let out = values[column..].iter_mut().step_by(rows.columns());
            out.zip(order).for_each(|(out, &row)| *out = rows.row(row as usize)[column]);
        }
        Ok(())
    })?;
    Ok(values)
}

/// The labels of sorted rows, where their rows stood before.
pub fn in_row_order(labels: &[u32], order: &[u32]) -> Vec<u32> {
    let mut unsorted = crate::memory::zeros(labels.len());
    order.iter().zip(labels).for_each(|(&row, &label)| unsorted[row as usize] = label);
    unsorted
}
