//! A copy of the rows in KD-tree order, where rows that lie close together share cache lines and panels.

use super::tree::Tree;
use crate::distance::geometry::Points;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights, Width, all_ids, in_either_width};
use crate::memory;
use crate::parallel::Context;
use crate::shortcuts::Shortcut;

/// Rows that one task copies.
const TASK_ROWS: usize = 1 << 14;
/// Rows of few columns that take more memory than this are worth a sorted copy, since they are seldom found cached.
const SCATTERED_BYTES: usize = 16 << 20;
const FEW_COLUMNS: usize = 4;

/// Whether to make the copy, given whether it `pays`.
pub fn is_worthwhile<T: Float>(points: &Points<T>, pays: bool) -> bool {
    let rows = points.original;
    let given = in_either_width!(Table, rows, |matrix| size_of_val(matrix.tail(0)));
    let embedded = if points.plan.keeps_rows() { 0 } else { size_of_val(points.stored().tail(0)) };
    Shortcut::SortedCopy.is_taken(pays) && memory::affords(given + embedded)
}

/// Whether to make the copy before searches of a tree, which look rows up all over the table.
pub fn suits_tree_search<T: Float>(points: &Points<T>) -> bool {
    let is_scattered = points.measure().depth <= FEW_COLUMNS && size_of_val(points.stored().tail(0)) >= SCATTERED_BYTES;
    points.measure().allows.tree.is_some() && is_worthwhile(points, is_scattered)
}

/// Runs `job` on the sorted rows, their weights, and the number that each had before.
pub fn with_sorted_copy<T: Width, R>(
    context: &Context,
    points: &Points<T>,
    weights: Weights,
    job: impl FnOnce(&Points<T>, Weights, &[u32]) -> Result<R>,
) -> Result<R> {
    let order = Tree::sorted(context, points.coordinates(), all_ids(points.original.rows())?)?.order;
    let weights = weights.0.map(|all| gathered(context, Matrix::new(all, 1), &order)).transpose()?;
    in_either_width!(Table, points.original, |rows| {
        let values = gathered(context, rows, &order)?;
        let table = Width::table(Matrix::new(&values, rows.columns()));
        job(&points.plan.points(context, table)?, Weights(weights.as_deref()), &order)
    })
}

fn gathered<T: Float>(context: &Context, rows: Matrix<T>, order: &[u32]) -> Result<Vec<T>> {
    let mut values = memory::zeros(order.len() * rows.columns())?;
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
pub fn to_row_order<V: Copy>(values: &mut [V], order: &[u32]) -> Result<()> {
    let sorted = memory::copied(values)?;
    order.iter().zip(sorted).for_each(|(&row, value)| values[row as usize] = value);
    Ok(())
}
