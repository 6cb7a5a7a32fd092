//! How often each pair of labels occurs: the one table behind every agreement score. Only used cells are kept.

use super::labels::{Encoded, LABELS_PER_TASK, Labels, Span};
use crate::error::{Result, ensure};
use crate::matrix::{Groups, Weights, ids};
use crate::parallel::{Context, blocks};
use crate::vectorized;

/// Dense counting is one pass, but each task has a whole table to clear and merge.
const MAX_DENSE_CELLS: u64 = 1 << 21;

pub struct Contingency {
    /// The distinct labels of each side, in order.
    pub classes: [Vec<i64>; 2],
    /// The rows counted in each class.
    pub sizes: [Vec<f64>; 2],
    /// The two places in `classes` and the rows counted, sorted by place.
    pub cells: Vec<([u32; 2], f64)>,
}

impl Contingency {
    pub fn new(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<Self> {
        match Dense::new(context, sides, weights)? {
            Some(dense) => Ok(Self::from_dense(&dense)),
            None => Self::sparsely(context, sides, weights),
        }
    }

    /// For labels that [`Dense::new`] has checked and turned down.
    pub fn sparsely(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<Self> {
        let encoded = context.map(sides, |side| side.encode(context))?;
        let [left, right] = <[Encoded; 2]>::try_from(encoded).unwrap_or_else(|_| unreachable!("there are two sides"));
        let (cells, classes) = (count_sparsely(&left, &right, weights), [left.classes, right.classes]);
        let mut sizes = classes.each_ref().map(|classes| vec![0.0; classes.len()]);
        for &([row, column], count) in &cells {
            sizes[0][row as usize] += count;
            sizes[1][column as usize] += count;
        }
        Ok(Self { classes, sizes, cells })
    }

    fn from_dense(Dense { counts, spans, totals }: &Dense) -> Self {
        let (width, used) = (totals[1].len(), counts.iter().filter(|&&count| count > 0).count());
        let places = totals.each_ref().map(|totals| {
            let mut places = ids(0..totals.len());
            places.retain(|&place| totals[place as usize] > 0);
            places
        });
        // Every cell is written and only the used ones are kept, since a branch could not be foreseen.
        let (mut cells, mut kept) = (vec![([0; 2], 0.0); used + 1], 0);
        for (row, &place) in (0..).zip(&places[0]) {
            let counts = &counts[place as usize * width..];
            for (column, &place) in (0..).zip(&places[1]) {
                cells[kept] = ([row, column], counts[place as usize].into());
                kept += usize::from(counts[place as usize] > 0);
            }
        }
        cells.truncate(kept);
        Self {
            classes: [0, 1]
                .map(|side| places[side].iter().map(|&place| spans[side].lowest + i64::from(place)).collect()),
            sizes: [0, 1].map(|side| places[side].iter().map(|&place| totals[side][place as usize].into()).collect()),
            cells,
        }
    }
}

/// The whole table, with a cell for every two integers in the labels' spans.
pub struct Dense {
    pub counts: Vec<u32>,
    spans: [Span; 2],
    /// The sums of its rows and of its columns.
    pub totals: [Vec<u32>; 2],
}

impl Dense {
    /// `None` with weights, or if the table would be large beside the labels.
    pub fn new(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<Option<Self>> {
        let [rows, others] = sides.map(|side| side.count());
        ensure!(rows == others, "the two label arrays differ in length: {rows} and {others}");
        // A glance usually sees the lowest and highest labels, and saves a pass over memory.
        for step in [64, 1].into_iter().filter(|_| weights.0.is_none()) {
            let spans = [sides[0].span(context, step)?, sides[1].span(context, step)?];
            if spans[0].len.saturating_mul(spans[1].len) > MAX_DENSE_CELLS.min(16 * rows as u64 + 256) {
                break;
            }
            if let Some(counts) = count_densely(context, sides, spans)? {
                let mut totals = spans.map(|span| vec![0u32; span.len as usize]);
                let [across, down] = &mut totals;
                for (row, across) in counts.chunks_exact(down.len()).zip(across) {
                    down.iter_mut().zip(row).for_each(|(down, count)| *down += count);
                    *across = row.iter().sum();
                }
                return Ok(Some(Self { counts, spans, totals }));
            }
        }
        Ok(None)
    }
}

/// `None` if a label lies outside its span.
fn count_densely(context: &Context, sides: [Labels; 2], spans: [Span; 2]) -> Result<Option<Vec<u32>>> {
    const RUN: usize = 256;
    let cells = (spans[0].len * spans[1].len) as usize;
    let tables = context.map(blocks(sides[0].count(), (4 * LABELS_PER_TASK).max(4 * cells)), |rows| {
        let (mut counts, mut buffers, mut places) = (vec![0u32; cells], [Vec::new(), Vec::new()], [0u32; RUN]);
        Ok(vectorized!(|_| {
            for start in rows.clone().step_by(RUN) {
                let ([left, right], run) = (&mut buffers, start..rows.end.min(start + RUN));
                let pairs = sides[0].read(run.clone(), left).iter().zip(sides[1].read(run.clone(), right));
                let mut outside = false;
                for (place, (left, right)) in places.iter_mut().zip(pairs) {
                    let (row, column) = (left.wrapping_sub(spans[0].lowest), right.wrapping_sub(spans[1].lowest));
                    outside |= (row as u64 >= spans[0].len) | (column as u64 >= spans[1].len);
                    *place = (row as u32).wrapping_mul(spans[1].len as u32).wrapping_add(column as u32);
                }
                if outside {
                    return None;
                }
                places[..run.len()].iter().for_each(|&place| counts[place as usize] += 1);
            }
            Some(counts)
        }))
    })?;
    let add = |mut sum: Vec<u32>, table: Vec<u32>| {
        sum.iter_mut().zip(table).for_each(|(sum, count)| *sum += count);
        sum
    };
    Ok(tables.into_iter().collect::<Option<Vec<_>>>().map(|tables| tables.into_iter().reduce(add).unwrap_or_default()))
}

/// One row of the table at a time.
fn count_sparsely(left: &Encoded, right: &Encoded, weights: Weights) -> Vec<([u32; 2], f64)> {
    let groups = Groups::new(&left.codes, left.classes.len());
    let (mut cells, mut used, mut counts) = (Vec::new(), Vec::new(), vec![None; right.classes.len()]);
    for class in 0..groups.count() {
        for &row in groups.members(class) {
            let column = right.codes[row as usize];
            *counts[column as usize].get_or_insert_with(|| {
                used.push(column);
                0.0
            }) += weights.of(row as usize);
        }
        used.sort_unstable();
        cells.extend(
            used.drain(..).map(|column| ([class as u32, column], counts[column as usize].take().unwrap_or(0.0))),
        );
    }
    cells
}
