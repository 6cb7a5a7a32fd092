//! The reducer that keeps every distance.

use super::kernel::Rows;
use super::panel::Panel;
use super::points::Points;
use super::source::{Source, TILE_ROWS};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes, prefetch};
use crate::vectorized;

/// With fewer columns than this in the result, the other side fills the lanes better.
const FEW_TARGETS: usize = 40;
/// From this depth on, copying a distance across the diagonal is cheaper than computing it.
const MIRROR_DEPTH: usize = 48;
/// A task's rows stay in the second-level cache while all panels stream past them.
const TASK_BYTES: usize = 400 << 10;

type Buffers<T> = (Panel<T>, Vec<Lanes<T>>);

/// Fills `out`, row by row, with the distances from `x` to `y`, or to itself.
pub fn pairwise<T: Float, Out: Float>(
    context: &Context,
    x: &Points<T>,
    y: Option<&Points<T>>,
    out: &mut [Out],
) -> Result<()> {
    let targets = y.unwrap_or(x);
    let width = targets.rows();
    assert_eq!(out.len(), x.rows() * width);
    context.begin("distances", x.rows());
    if width < FEW_TARGETS {
        with_rows_in_lanes(context, x, targets, out)?;
    } else if y.is_none() && x.measure.depth >= MIRROR_DEPTH {
        symmetric(context, x, out)?;
    } else {
        let tile = |ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]| {
            x.measure.tile(Rows::listed(x.stored(), ids), panel, out);
            Ok(())
        };
        with_targets_in_lanes(context, &tile, targets, false, out)?;
    }
    if y.is_none() {
        out.iter_mut().step_by(width + 1).for_each(|distance| *distance = Out::ZERO);
    }
    if Out::IS_SINGLE && !T::IS_SINGLE {
        ensure!(out.iter().all(|&d| d < Out::INFINITY), "the distances overflow float32; pass float64 data");
    }
    Ok(())
}

fn with_rows_in_lanes<T: Float, Out: Float>(
    context: &Context,
    x: &Points<T>,
    y: &Points<T>,
    out: &mut [Out],
) -> Result<()> {
    let width = y.rows();
    let size = rows_per_task(x.cost() * (width + 8));
    let tasks = blocks(x.rows(), size).zip(out.chunks_mut(size * width));
    context.map_with(tasks, |(panel, tile): &mut Buffers<T>, (rows, out)| {
        tile.resize(width, Lanes::default());
        for (ids, out) in ids(rows.clone()).chunks(LANES).zip(out.chunks_mut(LANES * width)) {
            panel.pack(x.stored(), ids);
            x.measure.tile(Rows::all(y.stored()), panel, tile);
            for (lane, out) in out.chunks_exact_mut(width).enumerate() {
                for (out, distances) in out.iter_mut().zip(tile.iter()) {
                    *out = distances[lane % LANES].cast();
                }
            }
        }
        context.advance(rows.len());
        Ok(())
    })?;
    Ok(())
}

/// Fills `out` with all distances of a source, working out one triangle.
pub fn symmetric<T: Float, Out: Float>(context: &Context, source: &dyn Source<T>, out: &mut [Out]) -> Result<()> {
    context.begin("distances", source.rows());
    with_targets_in_lanes(context, &|ids, panel, out| source.tile(ids, panel, out), source, true, out)?;
    mirror(context, out, source.rows())
}

type Tiler<'a, T> = &'a (dyn Fn(&[u32], &Panel<T>, &mut [Lanes<T>]) -> Result<()> + Sync);

/// Fills `out`, or just its `lower` triangle, with tiles of its rows against panels of `targets`.
fn with_targets_in_lanes<T: Float, Out: Float>(
    context: &Context,
    tiler: Tiler<T>,
    targets: &dyn Source<T>,
    lower: bool,
    out: &mut [Out],
) -> Result<()> {
    let (width, height) = (targets.rows(), out.len() / targets.rows());
    let panels = context.map(ids(0..width).chunks(LANES), |ids| {
        let mut panel = Panel::default();
        targets.pack(ids, &mut panel);
        Ok(panel)
    })?;
    let cached = TASK_BYTES / (targets.cost() * size_of::<T>());
    let size = cached.min(height / 16).clamp(TILE_ROWS, 128) / TILE_ROWS * TILE_ROWS;
    // Last rows first: in a triangle they are the longest.
    let tasks: Vec<_> = blocks(height, size).zip(out.chunks_mut(size * width)).collect();
    context.map_with(tasks.into_iter().rev(), |tile: &mut Vec<Lanes<T>>, (rows, out)| {
        tile.resize(TILE_ROWS, Lanes::default());
        let needed = if lower { rows.end.div_ceil(LANES) } else { panels.len() };
        let ids = ids(rows);
        for (index, panel) in panels[..needed].iter().enumerate() {
            if index % 32 == 31 {
                context.check()?;
            }
            for (ids, out) in ids.chunks(TILE_ROWS).zip(out.chunks_mut(TILE_ROWS * width)) {
                out.chunks(width).for_each(|row| prefetch(&row[index * LANES..][..panel.ids.len()]));
                tiler(ids, panel, tile)?;
                copy_tile(&tile[..ids.len()], panel.ids.len(), &mut out[index * LANES..], width);
            }
        }
        context.advance(ids.len());
        Ok(())
    })?;
    Ok(())
}

fn copy_tile<T: Float, Out: Float>(tile: &[Lanes<T>], lanes: usize, out: &mut [Out], stride: usize) {
    vectorized!(|_| {
        for (place, distances) in tile.iter().enumerate() {
            let out = &mut out[place * stride..][..lanes];
            if let Ok(out) = <&mut [Out; LANES]>::try_from(&mut *out) {
                for lane in 0..LANES {
                    out[lane] = distances[lane].cast();
                }
            } else {
                out.iter_mut().zip(distances.iter()).for_each(|(out, distance)| *out = distance.cast());
            }
        }
    })
}

/// Copies the lower triangle of a square matrix to the upper one, 64 by 64.
fn mirror<T: Float>(context: &Context, square: &mut [T], width: usize) -> Result<()> {
    let halves = square.chunks_mut(width).enumerate();
    let (lower, mut upper): (Vec<_>, Vec<_>) =
        halves.map(|(row, values)| values.split_at_mut(width.min((row + 1).next_multiple_of(LANES)))).unzip();
    let all = ids(0..LANES);
    context.map_with(
        upper.chunks_mut(LANES).enumerate(),
        |(panel, copy): &mut (Panel<T>, Vec<T>), (block, rows)| {
            for (step, below) in lower.chunks(LANES).skip(block + 1).enumerate() {
                copy.clear();
                below.iter().for_each(|row| copy.extend_from_slice(&row[block * LANES..][..LANES]));
                panel.pack(Matrix::new(copy, LANES), &all[..below.len()]);
                for (row, column) in rows.iter_mut().zip(&panel.columns) {
                    row[step * LANES..][..below.len()].copy_from_slice(&column[..below.len()]);
                }
            }
            Ok(())
        },
    )?;
    Ok(())
}
