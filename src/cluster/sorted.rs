//! A copy of the rows in KD-tree order. Rows that lie close together then share cache lines and panels, and the nearest
//! search can rule out most centres for a whole panel at once.

use crate::distance::metric::Metric;
use crate::distance::nearest::{each_block, nearest_rows, shortlist};
use crate::distance::points::{Plan, Points, Width, in_planned_width};
use crate::distance::scan::scan;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights, ids, in_either_width};
use crate::neighbors::tree::Tree;
use crate::parallel::Context;

/// Sorting a row takes about as long as comparing it with this many centres.
const SORTING_COST: usize = 800;
/// For a single search, rows are sorted in blocks that stay in the cache.
const BLOCK_ROWS: usize = 1 << 17;

fn pays(metric: Metric, table: Table, centres: usize, searches: usize) -> bool {
    matches!(metric, Metric::Euclidean | Metric::SquaredEuclidean)
        && shortlist::pays(table.columns(), centres)
        && centres * searches >= SORTING_COST
        // With fewer rows, a panel spans too much of the space.
        && table.rows() >= 1024 << table.columns()
}

/// [`nearest_rows`], on sorted rows if that pays.
pub fn nearest(
    context: &Context,
    metric: Metric,
    x: Table,
    y: Table,
    labels: &mut [i32],
    distances: &mut [f64],
) -> Result<()> {
    // Euclidean distances are planned from all values at once.
    if !pays(metric, x, y.rows(), 1) || (metric == Metric::Euclidean && !distances.is_empty()) {
        return nearest_rows(context, metric, x, y, labels, distances);
    }
    scan(context, x, "X")?;
    let size = x.rows().div_ceil(x.rows().div_ceil(BLOCK_ROWS));
    each_block(context, size, labels, distances, |_: &mut (), rows, labels, distances| {
        let (block, context) = (x.rows_in(rows), &context.quiet());
        let plan = Plan::unchecked(metric, block);
        in_planned_width!(plan, |T| with_sorted_copy(
            context,
            &plan.points::<T>(context, block)?,
            Weights(None),
            |points, _, order| {
                nearest_rows(context, metric, points.original, y, labels, distances)?;
                to_row_order(labels, order);
                to_row_order(distances, order);
                Ok(())
            }
        ))
    })
}

/// Runs `fit` on the rows, sorted if that pays for `searches` among so many `centres`. `labels` finds the labels in its
/// result, to put them back in row order.
pub fn in_best_order<T: Width, R>(
    context: &Context,
    (points, weights): (&Points<T>, Weights),
    (centres, searches): (usize, usize),
    fit: impl FnOnce(&Points<T>, Weights) -> Result<R>,
    labels: impl FnOnce(&mut R) -> &mut Vec<u32>,
) -> Result<R> {
    if !pays(points.measure.metric, points.original, centres, searches) {
        return fit(points, weights);
    }
    with_sorted_copy(context, points, weights, |points, weights, order| {
        let mut result = fit(points, weights)?;
        to_row_order(labels(&mut result), order);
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

/// Moves the values of sorted rows to where their rows stood before.
pub fn to_row_order<V: Copy>(values: &mut [V], order: &[u32]) {
    let sorted = Vec::from(&*values);
    order.iter().zip(sorted).for_each(|(&row, value)| values[row as usize] = value);
}
