//! The batch rule's dead end: once all rows share a node, every node that it pulls on becomes their mean, and the ties
//! keep the rows together. A start far from the data leads there, as does a bubble that covers the grid.

use super::grid::Grid;
use super::plane;
use crate::cluster::assignment::{Assigner, Stray};
use crate::error::Result;
use crate::matrix::Weights;
use crate::parallel::Context;

/// If the map has collapsed, the rows farthest from it. There are none if it has not, or if all rows are equal.
pub fn strays(context: &Context, assignment: &dyn Assigner) -> Result<Vec<Stray>> {
    let (moments, nodes) = (assignment.moments(), assignment.centres());
    let winner = moments.heaviest();
    let others = || (0..nodes.rows()).filter(|&node| node != winner);
    if others().all(|node| moments.count(node) == 0) && others().any(|node| nodes.row(node) == nodes.row(winner)) {
        return assignment.strays(context, nodes.rows().min(plane::ROWS) - 1);
    }
    Ok(Vec::new())
}

/// Lays the grid around the rows' mean, across the directions in which the `strays` lie.
pub fn unfolded(context: &Context, grid: Grid, assignment: &mut dyn Assigner, strays: &[Stray]) -> Result<Vec<f64>> {
    // Alone on a node, a row shows in its mean, wherever the rows are kept.
    let empty = (0..grid.nodes() as u32).filter(|&node| node != strays[0].label);
    assignment.force(context, &strays.iter().map(|stray| stray.row).zip(empty).collect::<Vec<_>>())?;
    let weights: Vec<f64> = (0..grid.nodes()).map(|node| assignment.moments().weight(node)).collect();
    Ok(plane::nodes(grid, assignment.moments().means(), Weights(Some(&weights))))
}
