//! Tables stored column after column, as data frames are. Here a matrix's rows are the table's columns.

use super::kernel::panel::{Panel, with_next};
use super::search::frame::CONVERSION_COST;
use super::search::nearest::tables::Nearest;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Width, all_ids};
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::simd::LANES;

/// Rows of this size in all are still cached when they have been transposed.
const BLOCK_BYTES: usize = 256 << 10;
/// Each block prepares the targets anew. With this many rows for each, that costs little beside the search.
const ROWS_PER_TARGET: usize = 16;
/// Up to this many columns are not worth a panel.
const FEW_COLUMNS: usize = 8;
/// Each column is read in runs of this many values.
const RUN: usize = 128;
/// The other blocks keep the threads busy, so a block shares them only if it is this many tasks large.
const TASKS_WORTH_SHARING: usize = 16;

fn block_rows<T>(columns: Matrix<T>) -> usize {
    (BLOCK_BYTES / (columns.rows() * size_of::<T>())).max(1).next_multiple_of(RUN)
}

/// Fills `out` with the table's rows.
pub fn to_rows<T: Float>(context: &Context, columns: Matrix<T>, out: &mut [T]) -> Result<()> {
    let size = block_rows(columns);
    let tasks = blocks(columns.columns(), size).zip(out.chunks_mut(size * columns.rows()));
    context.map_with(tasks, |panel, (rows, out)| transpose(context, columns.columns_in(rows), panel, out))?;
    Ok(())
}

#[derive(Default)]
struct Scratch<T: Float> {
    panel: Panel<T>,
    /// The rows of one block.
    values: Vec<T>,
}

/// Runs a `search` among so many `targets` block by block, without a copy of the table.
pub fn search_in_blocks<T: Width>(
    context: &Context,
    columns: Matrix<T>,
    targets: usize,
    out: Nearest,
    search: impl Fn(&Context, Table, Nearest) -> Result<()> + Sync,
) -> Result<()> {
    let size = block_rows(columns).max((ROWS_PER_TARGET * targets).next_multiple_of(RUN));
    out.in_blocks(context, size, |Scratch { panel, values }: &mut Scratch<T>, first, out| {
        let rows = first..first + out.labels.len();
        memory::resize(values, rows.len() * columns.rows(), T::ZERO)?;
        transpose(context, columns.columns_in(rows), panel, values)?;
        let shared = context.quiet().sized(values.len() * targets / TASKS_WORTH_SHARING);
        let block = T::table(Matrix::new(values, columns.rows()));
        search(&shared, block, out).map_err(|error| error.renumbered(|row| first + row))
    })
}

fn transpose<T: Float>(context: &Context, columns: Matrix<T>, panel: &mut Panel<T>, out: &mut [T]) -> Result<()> {
    let row_len = columns.rows();
    if row_len <= FEW_COLUMNS {
        for column in 0..row_len {
            for (row, &value) in out.chunks_exact_mut(row_len).zip(columns.row(column)) {
                row[column] = value;
            }
        }
        return Ok(());
    }
    let all = all_ids(row_len)?;
    let mut pacer = context.pacer(RUN * LANES * CONVERSION_COST);
    for (rows, out) in blocks(columns.columns(), RUN).zip(out.chunks_mut(RUN * row_len)) {
        // Packing transposes, so each of the panel's columns is a piece of one of the table's rows.
        for [ids, next] in with_next(&all) {
            pacer.step()?;
            panel.pack_before(columns.columns_in(rows.clone()), [ids, next]);
            for (row, piece) in out.chunks_exact_mut(row_len).zip(&panel.columns) {
                row[ids[0] as usize..][..ids.len()].copy_from_slice(&piece[..ids.len()]);
            }
        }
    }
    Ok(())
}
