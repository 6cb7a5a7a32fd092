//! How often each pair of labels occurs: the one table behind every agreement score. Only used cells are kept.
//!
//! The first labelling's classes are the table's rows, and the second's its columns.

use std::ops::Range;

use super::labels::{Encoded, LABELS_PER_TASK, Labels, Span};
use crate::error::{Result, ensure};
use crate::matrix::{Groups, Weights};
use crate::memory;
use crate::parallel::steps;
use crate::parallel::{Context, blocks};
use crate::vectorized;

/// Dense counting is one pass, but each task has a whole table to clear and merge.
const MAX_DENSE_CELLS: u64 = 1 << 21;
/// With more cells for each label, clearing and reading a dense table costs more than counting sparsely.
const DENSE_CELLS_PER_LABEL: u64 = 16;
/// A table this small costs nothing, however few the labels.
const FREE_CELLS: u64 = 256;
/// A task counts this many labels for each cell of its table, so that clearing and merging that is the lesser part.
const LABELS_PER_CELL: usize = 4;
/// Counting is so cheap that a task needs more labels than usual.
const MIN_COUNTED_PER_TASK: usize = 4 * LABELS_PER_TASK;
/// A glance at one label in this many usually sees the lowest and the highest, and saves a pass over memory.
const GLANCE_STEP: usize = 64;
/// The cells of this many labels are worked out in vectors, and then counted one by one.
const RUN: usize = 256;
/// About how many kernel terms it costs to count one label sparsely, which misses the cache.
const SPARSE_COST: usize = 500;

#[derive(Clone, Copy, Default)]
pub struct Cell {
    /// A place in the first side's `classes`.
    pub row: u32,
    /// A place in the second side's.
    pub column: u32,
    pub count: f64,
}

pub struct Contingency {
    /// The distinct labels of each side, in order.
    pub classes: [Vec<i64>; 2],
    /// The rows counted in each class.
    pub sizes: [Vec<f64>; 2],
    /// Sorted by row, and then by column.
    pub cells: Vec<Cell>,
}

impl Contingency {
    pub fn new(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<Self> {
        match Dense::new(context, sides, weights)? {
            Some(dense) => Self::from_dense(&dense),
            None => Self::sparsely(context, sides, weights),
        }
    }

    /// For labels that [`Dense::new`] has checked and turned down.
    pub fn sparsely(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<Self> {
        let encoded = context.map(sides, |side| side.encode(context))?;
        let Ok([first, second]) = <[Encoded; 2]>::try_from(encoded) else { unreachable!("there are two sides") };
        let cells = count_sparsely(context, &first, &second, weights)?;
        let mut sizes = [memory::zeros(first.classes.len())?, memory::zeros(second.classes.len())?];
        for step in steps::over(context, cells.len()) {
            for cell in &cells[step?] {
                sizes[0][cell.row as usize] += cell.count;
                sizes[1][cell.column as usize] += cell.count;
            }
        }
        Ok(Self { classes: [first.classes, second.classes], sizes, cells })
    }

    fn from_dense(dense: &Dense) -> Result<Self> {
        let first = dense.used_classes(0)?;
        let second = dense.used_classes(1)?;
        let cells = dense.used_cells(&first.offsets, &second.offsets)?;
        Ok(Self { classes: [first.labels, second.labels], sizes: [first.sizes, second.sizes], cells })
    }

    /// How many rows of data it counts.
    pub fn rows(&self, context: &Context) -> Result<f64> {
        steps::sum(context, &self.sizes[0], |&size| size)
    }
}

/// The whole table, with a cell for every two integers in the labels' spans.
pub struct Dense {
    pub counts: Vec<u32>,
    spans: [Span; 2],
    /// The sums of its rows and of its columns.
    pub totals: [Vec<u32>; 2],
}

/// The labels of one side that occur.
struct UsedClasses {
    /// From the lowest of the span.
    offsets: Vec<u32>,
    labels: Vec<i64>,
    sizes: Vec<f64>,
}

impl Dense {
    /// `None` with weights, or if the table would be large beside the labels.
    pub fn new(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<Option<Self>> {
        let [rows, others] = sides.map(|side| side.count());
        ensure!(rows == others, "the two label arrays differ in length: {rows} and {others}");
        if weights.0.is_some() {
            return Ok(None);
        }
        let max_cells = MAX_DENSE_CELLS.min(DENSE_CELLS_PER_LABEL * rows as u64 + FREE_CELLS);
        for step in [GLANCE_STEP, 1] {
            let spans = [sides[0].span(context, step)?, sides[1].span(context, step)?];
            if spans[0].len.saturating_mul(spans[1].len) > max_cells {
                break;
            }
            if let Some(counts) = count_densely(context, sides, spans)? {
                return Self::with_totals(counts, spans).map(Some);
            }
        }
        Ok(None)
    }

    fn with_totals(counts: Vec<u32>, spans: [Span; 2]) -> Result<Self> {
        let mut row_totals = memory::zeros::<u32>(spans[0].len as usize)?;
        let mut column_totals = memory::zeros::<u32>(spans[1].len as usize)?;
        for (row, total) in counts.chunks_exact(column_totals.len()).zip(&mut row_totals) {
            add_counts(&mut column_totals, row);
            *total = row.iter().sum();
        }
        Ok(Self { counts, spans, totals: [row_totals, column_totals] })
    }

    fn used_classes(&self, side: usize) -> Result<UsedClasses> {
        let totals = &self.totals[side];
        let offsets = memory::collected((0..totals.len() as u32).filter(|&offset| totals[offset as usize] > 0))?;
        let labels = memory::collected(offsets.iter().map(|&offset| self.spans[side].lowest + i64::from(offset)))?;
        let sizes = memory::collected(offsets.iter().map(|&offset| f64::from(totals[offset as usize])))?;
        Ok(UsedClasses { offsets, labels, sizes })
    }

    fn used_cells(&self, row_offsets: &[u32], column_offsets: &[u32]) -> Result<Vec<Cell>> {
        let used = self.counts.iter().filter(|&&count| count > 0).count();
        // Every cell is written and only the used ones are kept, since a branch could not be foreseen.
        let mut cells = memory::filled(Cell::default(), used + 1)?;
        let mut kept = 0;
        for (row, &row_offset) in (0..).zip(row_offsets) {
            let counts = &self.counts[row_offset as usize * self.totals[1].len()..];
            for (column, &column_offset) in (0..).zip(column_offsets) {
                let count = counts[column_offset as usize];
                cells[kept] = Cell { row, column, count: count.into() };
                kept += usize::from(count > 0);
            }
        }
        cells.truncate(kept);
        Ok(cells)
    }
}

fn add_counts(totals: &mut [u32], counts: &[u32]) {
    for (total, count) in totals.iter_mut().zip(counts) {
        *total += count;
    }
}

/// `None` if a label lies outside its span.
fn count_densely(context: &Context, sides: [Labels; 2], spans: [Span; 2]) -> Result<Option<Vec<u32>>> {
    let cells = (spans[0].len * spans[1].len) as usize;
    let size = MIN_COUNTED_PER_TASK.max(LABELS_PER_CELL * cells);
    let tables = context.map(blocks(sides[0].count(), size), |rows| {
        let mut counts = memory::zeros(cells)?;
        Ok(count_block(sides, spans, rows, &mut counts).then_some(counts))
    })?;
    let mut total = Vec::new();
    for table in tables {
        context.check()?;
        match table {
            None => return Ok(None),
            Some(counts) if total.is_empty() => total = counts,
            Some(counts) => add_counts(&mut total, &counts),
        }
    }
    Ok(Some(total))
}

/// Returns whether all labels of these `rows` lie within their spans.
fn count_block(sides: [Labels; 2], spans: [Span; 2], rows: Range<usize>, counts: &mut [u32]) -> bool {
    let mut first_buffer = Vec::new();
    let mut second_buffer = Vec::new();
    let mut cells = [0u32; RUN];
    vectorized!(|_| {
        for start in rows.clone().step_by(RUN) {
            let run = start..rows.end.min(start + RUN);
            let firsts = sides[0].read(run.clone(), &mut first_buffer);
            let seconds = sides[1].read(run.clone(), &mut second_buffer);
            let mut outside = false;
            for (cell, (first, second)) in cells.iter_mut().zip(firsts.iter().zip(seconds)) {
                let row = first.wrapping_sub(spans[0].lowest);
                let column = second.wrapping_sub(spans[1].lowest);
                outside |= (row as u64 >= spans[0].len) | (column as u64 >= spans[1].len);
                *cell = (row as u32).wrapping_mul(spans[1].len as u32).wrapping_add(column as u32);
            }
            if outside {
                return false;
            }
            for &cell in &cells[..run.len()] {
                counts[cell as usize] += 1;
            }
        }
        true
    })
}

/// One row of the table at a time.
fn count_sparsely(context: &Context, first: &Encoded, second: &Encoded, weights: Weights) -> Result<Vec<Cell>> {
    let groups = Groups::new(&first.codes, first.classes.len())?;
    let mut cells = Vec::new();
    // Of the current row. A cell that is used may still count zero, by weight.
    let mut counts: Vec<Option<f64>> = steps::filled(context, None, second.classes.len())?;
    let mut used_columns = Vec::new();
    let mut pacer = context.pacer(SPARSE_COST);
    for class in 0..groups.count() {
        for &member in groups.members(class) {
            pacer.step()?;
            let column = second.codes[member as usize];
            let count = &mut counts[column as usize];
            if count.is_none() {
                memory::push(&mut used_columns, column)?;
            }
            *count.get_or_insert(0.0) += weights.of(member as usize);
        }
        steps::sort(context, &mut used_columns, u32::cmp)?;
        for column in used_columns.drain(..) {
            pacer.step()?;
            let count = counts[column as usize].take().unwrap_or(0.0);
            memory::push(&mut cells, Cell { row: class as u32, column, count })?;
        }
    }
    Ok(cells)
}
