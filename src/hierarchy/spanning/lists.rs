//! Each row's core distance, and its few nearest rows.

use super::super::Edge;
use crate::distance::source::Source;
use crate::error::{Error, Place, Result};
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::gather::{Gatherer, Neighbor, Query, Wanted, count_to};
use crate::parallel::Context;
use crate::simd::LANES;

/// Up to this many columns, a tree answers a further search quickly, and long lists would cost more than they save.
const FEW_COLUMNS: usize = 4;
const SHORT_LIST: usize = 7;
const LONG_LIST: usize = 16;
/// Panels in one task where a search is quick.
const TASK_PANELS: usize = 8;
/// Pads a list that is not full.
const NO_ROW: u32 = u32::MAX;

/// In the order of the queries.
pub struct Lists {
    length: usize,
    rows: Vec<u32>,
    distances: Vec<f64>,
    cores: Vec<f64>,
}

impl Lists {
    /// A core distance is that within which rows have the `needed` weight. Queries that are the tree's own rows, in its
    /// order, are searched fastest.
    pub fn new<T: Float>(
        context: &Context,
        source: &dyn Source<T>,
        gatherer: &Gatherer<T>,
        queries: &[u32],
        weights: Weights,
        needed: f64,
    ) -> Result<Self> {
        let is_quick = gatherer.index.boxes.is_some()
            && source.points().is_some_and(|points| points.measure().depth <= FEW_COLUMNS);
        let length = if is_quick { SHORT_LIST } else { LONG_LIST };
        let mut lists = Self {
            length,
            rows: memory::filled(NO_ROW, queries.len() * length)?,
            distances: memory::zeros(queries.len() * length)?,
            cores: memory::zeros(queries.len())?,
        };
        // Light rows must not make a list's search long: at most the mean weight stands for one row.
        let order = &gatherer.index.tree.order;
        let mean_weight = order.iter().map(|&row| weights.of(row as usize)).sum::<f64>() / order.len() as f64;
        let wanted = Wanted { weights, weight: needed.max((length + 1) as f64 * mean_weight.min(1.0)), foreign: None };
        let size = LANES * if is_quick { TASK_PANELS } else { 1 };
        let outputs = lists.rows.chunks_mut(size * length).zip(lists.distances.chunks_mut(size * length));
        let tasks = queries.chunks(size).zip(outputs).zip(lists.cores.chunks_mut(size)).enumerate();
        context.begin("neighbours", queries.len());
        context.map_with(tasks, |scratch, (task, ((rows, (listed, distances)), cores))| {
            for (panel, rows) in rows.chunks(LANES).enumerate() {
                let queries: Vec<Query> = rows.iter().map(|&row| Query { row, reach: f64::INFINITY }).collect();
                gatherer.gather(context, wanted, &queries, task * size / LANES + panel, scratch)?;
                let mut pacer = context.pacer(gatherer.settling_cost(wanted));
                for (lane, &row) in rows.iter().enumerate() {
                    pacer.step()?;
                    let place = panel * LANES + lane;
                    let nearest = gatherer.nearest(wanted, lane, scratch)?;
                    if needed > 0.0 {
                        let count = count_to(nearest, weights, needed).ok_or_else(|| too_lonely(row))?;
                        cores[place] = nearest[count - 1].value;
                    }
                    let others = nearest.iter().filter(|neighbor| neighbor.row != row).take(length);
                    for (at, neighbor) in (place * length..).zip(others) {
                        listed[at] = neighbor.row;
                        distances[at] = neighbor.value;
                    }
                }
            }
            context.advance(rows.len());
            Ok(())
        })?;
        Ok(lists)
    }

    pub fn write_cores(&self, queries: &[u32], core_of: &mut [f64]) {
        queries.iter().zip(&self.cores).for_each(|(&row, &core)| core_of[row as usize] = core);
    }

    /// Nearest first. No row that is left out is nearer than the last.
    pub fn of(&self, place: usize) -> impl Iterator<Item = Neighbor> {
        let span = place * self.length..(place + 1) * self.length;
        let entries = self.rows[span.clone()].iter().zip(&self.distances[span]);
        entries.take_while(|&(&row, _)| row != NO_ROW).map(|(&row, &value)| Neighbor { value, row })
    }

    /// From the query at `place`, which is `row`, to a listed row that `is_open`.
    pub fn lightest_edge(&self, place: usize, row: u32, cores: &[f64], is_open: impl Fn(u32) -> bool) -> Option<Edge> {
        let edge = |neighbor: Neighbor| {
            let height = neighbor.value.max(cores[row as usize]).max(cores[neighbor.row as usize]);
            Edge { rows: [row, neighbor.row], height }
        };
        self.of(place).filter(|neighbor| is_open(neighbor.row)).map(edge).min_by(|a, b| a.height.total_cmp(&b.height))
    }
}

pub fn too_lonely(row: u32) -> Error {
    let advice = "it shares a column with too few others; metric='gower' gives every pair a distance";
    Error::flawed("X", row as usize, Place::WholeRow, "the metric finds too few neighbours".into(), advice)
}
