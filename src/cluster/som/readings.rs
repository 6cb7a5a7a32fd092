//! What a trained map says about its own order.

use super::grid::Grid;
use crate::distance::geometry::{Geometry, Plan, Tables};
use crate::distance::search::nearest::tables::two_nearest;
use crate::distance::search::within::Reference;
use crate::error::{Result, ensure};
use crate::matrix::Table;
use crate::memory;
use crate::parallel::{Context, rows_per_task};

/// Squared grid distances are 1 between nodes beside each other, 2 across a corner, and at least 3 otherwise.
const BESIDE: f64 = 1.5;
const TOUCHING: f64 = 2.5;

/// Fills `out` with each node's mean distance to the nodes beside it.
pub fn u_matrix(context: &Context, grid: Grid, geometry: &Geometry, nodes: Table, out: &mut [f64]) -> Result<()> {
    ensure!(nodes.rows() == grid.nodes(), "weights_ has changed since the fit");
    let points = Plan::new(context, geometry, Tables::one(nodes))?.points::<f64>(context, nodes)?;
    let size = rows_per_task(512 * nodes.columns());
    context.map_with(out.chunks_mut(size).enumerate(), |reference: &mut Reference, (block, out)| {
        for (node, out) in (block * size..).zip(out) {
            let beside = nodes_beside(grid, node);
            let distances = reference.distances(&points, node as u32, &points, &beside)?;
            *out = distances[..beside.len()].iter().sum::<f64>() / beside.len().max(1) as f64;
        }
        Ok(())
    })?;
    Ok(())
}

fn nodes_beside(grid: Grid, node: usize) -> Vec<u32> {
    let around = |at: usize, len: usize| [at + len - 1, at, at + 1].map(|at| at % len);
    let rows = around(node / grid.columns, grid.rows);
    let columns = around(node % grid.columns, grid.columns);
    let others = rows.into_iter().flat_map(|row| columns.map(|column| row * grid.columns + column));
    let is_beside = |&other: &usize| other != node && grid.square(node, other) < BESIDE;
    let mut beside: Vec<u32> = others.filter(is_beside).map(|other| other as u32).collect();
    beside.sort_unstable();
    beside.dedup();
    beside
}

/// The share of the rows whose two nearest targets, which are the nodes, do not touch.
pub fn topographic_error(context: &Context, grid: Grid, geometry: &Geometry, tables: Tables) -> Result<f64> {
    let mut pairs = memory::zeros(tables.rows.rows())?;
    two_nearest(context, geometry, tables, &mut pairs)?;
    let apart = pairs.iter().filter(|&&[first, second]| grid.square(first as usize, second as usize) > TOUCHING);
    Ok(apart.count() as f64 / pairs.len() as f64)
}
