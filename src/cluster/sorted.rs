//! A copy of the rows in KD-tree order. Each panel then holds rows that lie close together, and the nearest search can
//! rule out most centres for all of them at once.

use crate::distance::metric::Metric;
use crate::distance::nearest::shortlist;
use crate::distance::points::{Plan, Points, Width};
use crate::error::Result;
use crate::matrix::{Matrix, Weights, ids};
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
    let Some(rows) = T::borrow(points.original).filter(|_| pays) else { return fit(points, weights) };
    let order = Tree::sorted(context, rows, ids(0..rows.rows()))?.order;
    let values: Vec<T> = rows.gather(&order);
    let sorted_weights = weights.0.map(|all| order.iter().map(|&row| all[row as usize]).collect::<Vec<_>>());
    let table = T::table(Matrix::new(&values, rows.columns()));
    let mut result =
        fit(&Plan::unchecked(Metric::Euclidean, table).restore(table, &values), Weights(sorted_weights.as_deref()))?;
    let labels = labels(&mut result);
    for (row, label) in order.into_iter().zip(labels.clone()) {
        labels[row as usize] = label;
    }
    Ok(result)
}
