//! The reducer that keeps every distance.

use std::ops::Range;

use super::directions;
use super::kernel::Rows;
use super::metric::Metric;
use super::panel::{Panel, with_next};
use super::points::{Plan, Points, Width, in_planned_width};
use super::source::{Source, TILE_ROWS};
use super::tile::Tile;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, ids};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// With fewer columns than this in the result, the other side fills the lanes better.
const FEW_TARGETS: usize = 40;
/// From this depth on, copying a distance across the diagonal is cheaper than computing it.
const MIRROR_DEPTH: usize = 48;
/// A task's rows stay in the second-level cache while all panels stream past them.
const TASK_BYTES: usize = 400 << 10;

/// Fills `out`, row by row, with the distances from `x` to `y`, or to itself.
pub fn pairwise<Out: Float>(
    context: &Context,
    metric: Metric,
    x: Table,
    y: Option<Table>,
    out: &mut [Out],
) -> Result<()> {
    let tables: Vec<_> = [("X", x)].into_iter().chain(y.map(|y| ("Y", y))).collect();
    let (plan, width) = (Plan::new(context, metric, &tables)?, y.unwrap_or(x).rows());
    assert_eq!(out.len(), x.rows() * width);
    context.begin("distances", x.rows());
    in_planned_width!(plan, |T| {
        let targets = &plan.points::<T>(context, y.unwrap_or(x))?;
        if width < FEW_TARGETS {
            with_rows_in_lanes(context, (plan, x), targets, out)?;
        } else if y.is_none() && targets.measure.depth >= MIRROR_DEPTH {
            symmetric(context, targets, out)?;
        } else {
            with_targets_in_lanes(context, (plan, x), targets, out)?;
        }
    });
    if y.is_none() {
        out.iter_mut().step_by(width + 1).for_each(|distance| *distance = Out::ZERO);
    }
    if Out::IS_SINGLE && !plan.single {
        ensure!(out.iter().all(|&d| d < Out::INFINITY), "the distances overflow float32; pass float64 data");
    }
    Ok(())
}

fn with_rows_in_lanes<T: Width, Out: Float>(
    context: &Context,
    (plan, x): (Plan, Table),
    y: &Points<T>,
    out: &mut [Out],
) -> Result<()> {
    let (width, size) = (y.rows(), rows_per_task(4 * y.cost() * (y.rows() + 8)));
    let (all, centred) = (ids(0..size.min(x.rows())), plan.metric == Metric::Correlation);
    // Narrow rows become directions once they are packed.
    let given = T::borrow(x).filter(|x| plan.metric.is_angular() && x.columns() <= directions::PANEL_COLUMNS);
    let tasks = blocks(x.rows(), size).zip(out.chunks_mut(size * width));
    context.map_with(tasks, |(panel, tile, embedded): &mut (Panel<T>, Vec<Lanes<T>>, Vec<T>), (rows, out)| {
        tile.resize(width, Lanes::default());
        let stored = match given {
            Some(x) => x.rows_in(rows.clone()),
            None => plan.stored(x.rows_in(rows.clone()), embedded),
        };
        for (lists, out) in with_next(&all[..rows.len()]).zip(out.chunks_mut(LANES * width)) {
            panel.pack_before(stored, lists);
            if given.is_some() {
                directions::of_panel(&mut panel.columns, centred);
            }
            y.measure.tile(Rows::all(y.stored()), panel, tile);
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

fn with_targets_in_lanes<T: Width, Out: Float>(
    context: &Context,
    (plan, x): (Plan, Table),
    y: &Points<T>,
    out: &mut [Out],
) -> Result<()> {
    let (panels, width, size) = (panels(context, y)?, y.rows(), task_rows(y, x.rows()));
    let tasks = blocks(x.rows(), size).zip(out.chunks_mut(size * width));
    context.map_with(tasks, |(tile, embedded): &mut (Vec<Lanes<T>>, Vec<T>), (rows, out)| {
        tile.resize(TILE_ROWS, Lanes::default());
        let stored = plan.stored(x.rows_in(rows), embedded);
        each_tile(context, &panels, (out, width), |places, panel, out| {
            let rows = Rows::all(stored.rows_in(places.clone()));
            if Out::IS_SINGLE == T::IS_SINGLE && panel.ids.len() == LANES {
                y.measure.write(rows, panel, &mut Tile { values: bytemuck::cast_slice_mut(out), stride: width });
            } else {
                y.measure.tile(rows, panel, tile);
                copy_tile(&tile[..places.len()], panel.ids.len(), out, width);
            }
            Ok(())
        })
    })?;
    Ok(())
}

/// Fills `out` with all distances of a source, working out one triangle.
pub fn symmetric<T: Float, Out: Float>(context: &Context, source: &dyn Source<T>, out: &mut [Out]) -> Result<()> {
    let (panels, width, size) = (panels(context, source)?, source.rows(), task_rows(source, source.rows()));
    context.begin("distances", width);
    // Last rows first, since they are the longest.
    let tasks: Vec<_> = blocks(width, size).zip(out.chunks_mut(size * width)).collect();
    context.map_with(tasks.into_iter().rev(), |tile: &mut Vec<Lanes<T>>, (rows, out)| {
        tile.resize(TILE_ROWS, Lanes::default());
        let (lower, ids) = (&panels[..rows.end.div_ceil(LANES)], ids(rows));
        each_tile(context, lower, (out, width), |places, panel, out| {
            source.tile(&ids[places.clone()], panel, tile)?;
            copy_tile(&tile[..places.len()], panel.ids.len(), out, width);
            Ok(())
        })
    })?;
    mirror(context, out, width)
}

fn panels<T: Float>(context: &Context, source: &dyn Source<T>) -> Result<Vec<Panel<T>>> {
    context.map(ids(0..source.rows()).chunks(LANES), |ids| {
        let mut panel = Panel::default();
        source.pack(ids, &mut panel);
        Ok(panel)
    })
}

fn task_rows<T: Float>(targets: &dyn Source<T>, rows: usize) -> usize {
    let cached = TASK_BYTES / (targets.cost() * size_of::<T>());
    cached.min(rows / 16).clamp(TILE_ROWS, 128) / TILE_ROWS * TILE_ROWS
}

/// Calls `fill` for each tile of a task's rows in `out`: with its rows' places, its panel, and `out` from its corner on.
fn each_tile<T: Float, Out: Float>(
    context: &Context,
    panels: &[Panel<T>],
    (out, width): (&mut [Out], usize),
    mut fill: impl FnMut(Range<usize>, &Panel<T>, &mut [Out]) -> Result<()>,
) -> Result<()> {
    let height = out.len() / width;
    for (index, panel) in panels.iter().enumerate() {
        if index % 32 == 31 {
            context.check()?;
        }
        for (places, out) in blocks(height, TILE_ROWS).zip(out.chunks_mut(TILE_ROWS * width)) {
            fill(places, panel, &mut out[index * LANES..])?;
        }
    }
    context.advance(height);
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
