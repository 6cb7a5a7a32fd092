//! The lowest label among the core rows that a row reaches.

use fearless_simd::{prelude::*, u32x16};

use super::NOISE;
use crate::error::Result;
use crate::float::Float;
use crate::neighbors::radius::{Search, Visitor};
use crate::neighbors::tree::{Node, Tree, each_panel};
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, set_bits};
use crate::vectorized;

struct Labeller<'a> {
    tree: &'a Tree,
    /// By row.
    labels: &'a [u32],
    /// The lowest label in each node.
    lowest: &'a [u32],
    /// The lowest label that each query has reached so far.
    found: Lanes<u32>,
}

impl Visitor for Labeller<'_> {
    /// The queries whose label the node could lower.
    fn wanted(&mut self, node: Node, lanes: u64) -> u64 {
        let lowest = self.lowest[node.index()];
        vectorized!(|simd| {
            let mut above = 0;
            for lane in (0..LANES).step_by(16) {
                let found: u32x16<_> = self.found.load(simd, lane);
                above |= found.simd_gt(lowest).to_bitmask() << lane;
            }
            lanes & above
        })
    }

    fn whole(&mut self, node: Node, lanes: u64) {
        let lowest = self.lowest[node.index()];
        for lane in set_bits(lanes) {
            self.found[lane] = self.found[lane].min(lowest);
        }
    }

    fn some(&mut self, leaf: Node, lanes: u64, near: &[u64]) {
        let rows = self.tree.rows(leaf);
        for (lane, &near) in set_bits(lanes).zip(near) {
            let labels = set_bits(near).map(|at| self.labels[rows[at] as usize]);
            self.found[lane] = labels.fold(self.found[lane], u32::min);
        }
    }
}

pub fn lowest_by_node(context: &Context, tree: &Tree, labels: &[u32]) -> Result<Vec<u32>> {
    tree.fold(context, |row| labels[row as usize], u32::min)
}

/// `search` is over the core rows, whose labels are given by row and, as the lowest, by node. Neighbouring `queries`
/// should lie close together.
pub fn lowest_labels<T: Float>(
    context: &Context,
    search: &Search<T>,
    labels: &[u32],
    lowest: &[u32],
    queries: &[u32],
) -> Result<Vec<u32>> {
    context.begin("border points", queries.len());
    let found = each_panel(context, queries, |scratch, _, queries| {
        let mut labeller = Labeller { tree: search.tree, labels, lowest, found: Lanes::splat(NOISE) };
        search.run(context, queries, 0, scratch, &mut labeller)?;
        Ok(labeller.found.0)
    })?;
    let mut found = found.into_flattened();
    found.truncate(queries.len());
    Ok(found)
}
