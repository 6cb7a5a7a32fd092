//! The batch rule's dead end: once all rows share a node, every node that it influences becomes their mean, and the ties
//! keep the rows together. A start far from the data leads there, as does a bubble that covers the grid.

use super::grid::Grid;
use super::plane;
use crate::cluster::assignment::{Assigner, Stray};
use crate::error::Result;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::Context;

/// If the map has collapsed, the rows farthest from it. There are none if it has not, or if all rows are equal.
pub fn strays(context: &Context, assignment: &dyn Assigner) -> Result<Vec<Stray>> {
    if !has_collapsed(assignment) {
        return Ok(Vec::new());
    }
    // Each needs a node of its own, beside the one that holds all rows.
    assignment.strays(context, assignment.centres().rows().min(plane::ROWS) - 1)
}

/// Whether one node holds all rows, and another lies on it.
fn has_collapsed(assignment: &dyn Assigner) -> bool {
    let moments = assignment.moments();
    let nodes = assignment.centres();
    let winner = moments.heaviest();
    let others = || (0..nodes.rows()).filter(|&node| node != winner);
    others().all(|node| moments.count(node) == 0) && others().any(|node| nodes.row(node) == nodes.row(winner))
}

/// Lays the grid around the rows' mean, across the directions in which the `strays` lie.
pub fn unfolded(context: &Context, grid: Grid, assignment: &mut dyn Assigner, strays: &[Stray]) -> Result<Vec<f64>> {
    // Alone on a node, a row shows in its mean, wherever the rows are kept.
    let empty = (0..grid.nodes() as u32).filter(|&node| node != strays[0].label);
    let moves: Vec<_> = strays.iter().map(|stray| stray.row).zip(empty).collect();
    assignment.force(context, &moves)?;
    let moments = assignment.moments();
    let weights = memory::collected((0..grid.nodes()).map(|node| moments.weight(node)))?;
    plane::nodes(context, grid, moments.means(), Weights(Some(&weights)))
}
