//! The search that keeps every distance.

use std::ops::Range;

use crate::distance::geometry::{Geometry, Plan, Points, Tables, in_planned_width};
use crate::distance::kernel::Rows;
use crate::distance::kernel::formula::Tile;
use crate::distance::kernel::panel::{Panel, with_next};
use crate::distance::source::function::Called;
use crate::distance::source::space::{AnySource, Given, Space};
use crate::distance::source::{Source, TILE_ROWS};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, Width, ids, in_either_width};
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::shortcuts::Shortcut;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// With fewer targets than this, the rows fill the lanes better.
const FEW_TARGETS: usize = 40;
/// From this cost of a distance on, copying it across the diagonal is cheaper than computing it.
const MIRROR_COST: usize = 56;
/// A task's rows stay in the second-level cache while all panels stream past them.
const TASK_BYTES: usize = 400 << 10;
/// More rows than this write to more pages at once than the processor keeps track of.
const MAX_TASK_ROWS: usize = 128;
/// Enough tasks to balance a few threads, where there are the rows for it.
const MIN_TASKS: usize = 16;
/// Packing a row and writing its distances cost about as much as this many more targets.
const PACKING_TARGETS: usize = 8;
/// Among few targets, waiting for memory makes each term about this many times slower.
const MEMORY_SLOWDOWN: usize = 4;
/// Distances that one task looks through for an overflow.
const CHECKED_PER_TASK: usize = 1 << 20;

/// Fills `out`, row by row, with the distances from each row to each target.
pub fn pairwise<Out: Float>(context: &Context, space: Space, out: &mut [Out]) -> Result<()> {
    context.begin("distances", space.rows());
    match space {
        Space::Points(tables, geometry) => of_points(context, geometry, tables, out),
        Space::Given(given @ Given::Function(tables, function)) => {
            given.check(context)?;
            of_source(context, &Called::as_it_stands(function, tables), Part::Whole, out)
        }
        Space::Given(given) => {
            in_either_width!(AnySource, given.source(context)?, |source| of_source(context, &*source, Part::Whole, out))
        }
    }
}

fn of_points<Out: Float>(context: &Context, geometry: &Geometry, tables: Tables, out: &mut [Out]) -> Result<()> {
    let plan = Plan::new(context, geometry, tables)?;
    let target_count = tables.targets().rows();
    let one_table = tables.targets.is_none();
    // A source refuses the pairs that have no distance, which a matrix shows.
    let can_mirror = one_table && !plan.measure.allows.undefined_pairs;
    in_planned_width!(plan, |T| {
        let targets = &plan.points::<T>(context, tables.targets())?;
        if Shortcut::RowsInLanes.is_taken(target_count < FEW_TARGETS) {
            with_rows_in_lanes(context, tables.rows, targets, out)?;
        } else if can_mirror && Shortcut::Mirror.is_taken(targets.cost() >= MIRROR_COST) {
            symmetric(context, targets, out)?;
        } else {
            with_targets_in_lanes(context, tables.rows, targets, out)?;
        }
    });
    if one_table {
        clear_diagonal(out, target_count);
    }
    if Out::IS_SINGLE && !plan.single && !plan.measure.allows.undefined_pairs {
        refuse_overflow(context, out)?;
    }
    Ok(())
}

/// A row is at distance zero from itself, even a blank one. A NaN stays.
fn clear_diagonal<T: Float>(square: &mut [T], side: usize) {
    for own in square.iter_mut().step_by(side + 1) {
        *own = own.lesser(T::ZERO);
    }
}

/// For distances that were worked out in float64 and stored in float32.
fn refuse_overflow<T: Float>(context: &Context, distances: &[T]) -> Result<()> {
    context.map(distances.chunks(CHECKED_PER_TASK), |part| {
        ensure!(!part.contains(&T::INFINITY), "the distances overflow float32; pass float64 data");
        Ok(())
    })?;
    Ok(())
}

#[derive(Default)]
struct Scratch<T: Float> {
    panel: Panel<T>,
    tile: Vec<Lanes<T>>,
    values: Vec<T>,
}

fn with_rows_in_lanes<T: Width, Out: Float>(
    context: &Context,
    table: Table,
    targets: &Points<T>,
    out: &mut [Out],
) -> Result<()> {
    let target_count = targets.rows();
    let size = rows_per_task(MEMORY_SLOWDOWN * targets.cost() * (target_count + PACKING_TARGETS));
    let places = ids(0..size.min(table.rows()));
    let embed_panel = targets.plan.panel_embedding::<T>();
    // The rows as given, if they are packed first and embedded after.
    let given = T::borrow(table).filter(|_| embed_panel.is_some());
    let tasks = blocks(table.rows(), size).zip(out.chunks_mut(size * target_count));
    context.map_with(tasks, |Scratch { panel, tile, values }: &mut Scratch<T>, (rows, out)| {
        tile.resize(target_count, Lanes::default());
        panel.make_room(targets.stored().columns())?;
        let to_pack = match given {
            Some(matrix) => matrix.rows_in(rows.clone()),
            None => targets.plan.stored(table.rows_in(rows.clone()), values)?,
        };
        for (lists, out) in with_next(&places[..rows.len()]).zip(out.chunks_mut(LANES * target_count)) {
            panel.pack_before(to_pack, lists);
            if given.is_some()
                && let Some(embed) = &embed_panel
            {
                embed(panel);
            }
            targets.measure().tile(Rows::all(targets.stored()), panel, tile);
            copy_transposed(tile, out);
        }
        context.advance(rows.len());
        Ok(())
    })?;
    Ok(())
}

/// Writes a tile that has a row for each target and a lane for each row of `out`.
#[inline(always)]
fn copy_transposed<T: Float, Out: Float>(tile: &[Lanes<T>], out: &mut [Out]) {
    for (lane, out) in out.chunks_exact_mut(tile.len()).enumerate() {
        for (out, distances) in out.iter_mut().zip(tile) {
            // The remainder changes nothing, and saves a bounds check.
            *out = distances[lane % LANES].cast();
        }
    }
}

fn with_targets_in_lanes<T: Width, Out: Float>(
    context: &Context,
    table: Table,
    targets: &Points<T>,
    out: &mut [Out],
) -> Result<()> {
    let panels = panels(context, targets)?;
    let target_count = targets.rows();
    let size = task_rows(targets, table.rows());
    let tasks = blocks(table.rows(), size).zip(out.chunks_mut(size * target_count));
    context.map_with(tasks, |Scratch { tile, values, .. }: &mut Scratch<T>, (rows, out)| {
        tile.resize(TILE_ROWS, Lanes::default());
        let stored = targets.plan.stored(table.rows_in(rows), values)?;
        each_tile(context, targets, &panels, out, |places, panel, out| {
            let rows = Rows::all(stored.rows_in(places.clone()));
            let can_write_in_place = Out::IS_SINGLE == T::IS_SINGLE && panel.ids.len() == LANES;
            if can_write_in_place {
                let mut in_place = Tile { values: bytemuck::cast_slice_mut(out), stride: target_count };
                targets.measure().write(rows, panel, &mut in_place);
            } else {
                targets.measure().tile(rows, panel, tile);
                copy_tile(&tile[..places.len()], panel.ids.len(), out, target_count);
            }
            Ok(())
        })
    })?;
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Whole,
    /// All panels that reach below the diagonal.
    LowerTriangle,
}

/// Fills `out` with all distances of a source of one table, working out one triangle.
pub fn symmetric<T: Float, Out: Float>(context: &Context, source: &dyn Source<T>, out: &mut [Out]) -> Result<()> {
    context.begin("distances", source.rows());
    of_source(context, source, Part::LowerTriangle, out)?;
    mirror(context, out, source.rows())
}

fn of_source<T: Float, Out: Float>(
    context: &Context,
    source: &dyn Source<T>,
    part: Part,
    out: &mut [Out],
) -> Result<()> {
    let panels = panels(context, source)?;
    let target_count = source.targets();
    let size = task_rows(source, source.rows());
    // Last rows first, since in a triangle they are the longest.
    let tasks = memory::collected(blocks(source.rows(), size).zip(out.chunks_mut(size * target_count)))?;
    context.map_with(tasks.into_iter().rev(), |tile: &mut Vec<Lanes<T>>, (rows, out)| {
        tile.resize(TILE_ROWS, Lanes::default());
        let wanted = if part == Part::Whole { &panels[..] } else { &panels[..rows.end.div_ceil(LANES)] };
        let ids = ids(rows);
        each_tile(context, source, wanted, out, |places, panel, out| {
            source.tile(&ids[places.clone()], panel, tile)?;
            copy_tile(&tile[..places.len()], panel.ids.len(), out, target_count);
            Ok(())
        })
    })?;
    Ok(())
}

/// All targets, packed.
fn panels<T: Float>(context: &Context, source: &dyn Source<T>) -> Result<Vec<Panel<T>>> {
    let columns = source.points().map_or(0, |points| points.stored().columns());
    context.map(blocks(source.targets(), LANES), |targets| {
        let mut panel = Panel::default();
        panel.make_room(columns)?;
        source.pack(&ids(targets), &mut panel);
        Ok(panel)
    })
}

/// The rows in one task: a whole number of tiles.
fn task_rows<T: Float>(source: &dyn Source<T>, rows: usize) -> usize {
    let cached = TASK_BYTES / (source.cost() * size_of::<T>());
    let size = cached.min(rows / MIN_TASKS).clamp(TILE_ROWS, MAX_TASK_ROWS);
    size / TILE_ROWS * TILE_ROWS
}

/// Calls `fill` for each tile of a task's rows in `out`: with its rows' places, its panel, and `out` from its corner on.
fn each_tile<T: Float, Out: Float>(
    context: &Context,
    source: &dyn Source<T>,
    panels: &[Panel<T>],
    out: &mut [Out],
    mut fill: impl FnMut(Range<usize>, &Panel<T>, &mut [Out]) -> Result<()>,
) -> Result<()> {
    let target_count = source.targets();
    let row_count = out.len() / target_count;
    let mut pacer = context.pacer(row_count * LANES * source.cost());
    for (index, panel) in panels.iter().enumerate() {
        pacer.step()?;
        for (places, out) in blocks(row_count, TILE_ROWS).zip(out.chunks_mut(TILE_ROWS * target_count)) {
            fill(places, panel, &mut out[index * LANES..])?;
        }
    }
    context.advance(row_count);
    Ok(())
}

fn copy_tile<T: Float, Out: Float>(tile: &[Lanes<T>], lanes: usize, out: &mut [Out], stride: usize) {
    vectorized!(|_| {
        for (place, distances) in tile.iter().enumerate() {
            let out = &mut out[place * stride..][..lanes];
            // A full row has a length that the compiler knows, and so needs no loop.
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
fn mirror<T: Float>(context: &Context, square: &mut [T], side: usize) -> Result<()> {
    // Each row is cut where its block on the diagonal ends, so that tasks read the left parts and write the right.
    let mut lower = memory::with_capacity(side)?;
    let mut upper = memory::with_capacity(side)?;
    for (row, values) in square.chunks_mut(side).enumerate() {
        let (left, right) = values.split_at_mut(side.min((row + 1).next_multiple_of(LANES)));
        lower.push(left);
        upper.push(right);
    }
    let places = ids(0..LANES);
    context.map_with(upper.chunks_mut(LANES).enumerate(), |scratch: &mut Scratch<T>, (block, rows)| {
        let Scratch { panel, values, .. } = scratch;
        for (step, below) in lower.chunks(LANES).skip(block + 1).enumerate() {
            values.clear();
            for row in below {
                values.extend_from_slice(&row[block * LANES..][..LANES]);
            }
            // Packing transposes.
            panel.pack(Matrix::new(values, LANES), &places[..below.len()]);
            for (row, column) in rows.iter_mut().zip(&panel.columns) {
                row[step * LANES..][..below.len()].copy_from_slice(&column[..below.len()]);
            }
        }
        Ok(())
    })?;
    Ok(())
}
