//! Tables stored column after column, as data frames are. Here a matrix's rows are the table's columns.

use super::nearest::each_block;
use super::panel::{Panel, with_next};
use super::points::Width;
use super::scan::{LARGEST_VALUE, Magnitudes};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, ids};
use crate::parallel::{Context, blocks};
use crate::vectorized;

/// Rows of this size in all are still cached when they have been transposed.
const BLOCK_BYTES: usize = 256 << 10;
/// Each column is read in runs of this many values.
const RUN: usize = 128;

fn block_rows<T>(columns: Matrix<T>) -> usize {
    (BLOCK_BYTES / (columns.rows() * size_of::<T>())).max(1).next_multiple_of(RUN)
}

/// Fills `out` with the table's rows, and returns whether all values are usable.
pub fn to_rows<T: Float>(context: &Context, columns: Matrix<T>, out: &mut [T]) -> Result<bool> {
    let size = block_rows(columns);
    let tasks = blocks(columns.columns(), size).zip(out.chunks_mut(size * columns.rows()));
    let usable = context.map_with(tasks, |panel, (rows, out)| {
        transpose(columns.columns_in(rows), panel, out);
        Ok(vectorized!(|simd| Magnitudes::of(simd, out)).largest <= LARGEST_VALUE)
    })?;
    Ok(!usable.contains(&false))
}

/// Runs a `search` among so many `targets` block by block, without a copy of the table. An error speaks of its block
/// alone, so the caller should try again with all rows.
pub fn search_in_blocks<T: Width>(
    context: &Context,
    columns: Matrix<T>,
    targets: usize,
    (labels, distances): (&mut [i32], &mut [f64]),
    search: impl Fn(&Context, Table, &mut [i32], &mut [f64]) -> Result<()> + Sync,
) -> Result<()> {
    // Each block prepares the targets anew, which must cost little beside its search.
    let size = block_rows(columns).max((16 * targets).next_multiple_of(RUN));
    each_block(context, size, labels, distances, |(panel, values): &mut (Panel<T>, Vec<T>), rows, labels, distances| {
        values.resize(rows.len() * columns.rows(), T::ZERO);
        transpose(columns.columns_in(rows), panel, values);
        let shared = context.quiet().sized(values.len() * targets / 16);
        search(&shared, T::table(Matrix::new(values, columns.rows())), labels, distances)
    })
}

fn transpose<T: Float>(columns: Matrix<T>, panel: &mut Panel<T>, out: &mut [T]) {
    let width = columns.rows();
    if width <= 8 {
        for column in 0..width {
            out.chunks_exact_mut(width).zip(columns.row(column)).for_each(|(out, &value)| out[column] = value);
        }
        return;
    }
    let all = ids(0..width);
    for (rows, out) in blocks(columns.columns(), RUN).zip(out.chunks_mut(RUN * width)) {
        for [ids, next] in with_next(&all) {
            panel.pack_before(columns.columns_in(rows.clone()), [ids, next]);
            for (out, row) in out.chunks_exact_mut(width).zip(&panel.columns) {
                out[ids[0] as usize..][..ids.len()].copy_from_slice(&row[..ids.len()]);
            }
        }
    }
}
