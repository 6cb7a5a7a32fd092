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
    labels: &'a [u32],
    lowest: &'a [u32],
    found: Lanes<u32>,
}

impl Visitor for Labeller<'_> {
    fn wanted(&mut self, node: Node, lanes: u64) -> u64 {
        let lowest = self.lowest[node.index()];
        vectorized!(|simd| {
            let mut above = 0;
            for lane in (0..LANES).step_by(16) {
                above |= self.found.load::<_, u32x16<_>>(simd, lane).simd_gt(lowest).to_bitmask() << lane;
            }
            lanes & above
        })
    }

    fn whole(&mut self, node: Node, lanes: u64) {
        set_bits(lanes).for_each(|lane| self.found[lane] = self.found[lane].min(self.lowest[node.index()]));
    }

    fn some(&mut self, leaf: Node, lanes: u64, near: &[u64]) {
        let rows = self.tree.rows(leaf);
        for (lane, &near) in set_bits(lanes).zip(near) {
            self.found[lane] = set_bits(near).map(|at| self.labels[rows[at] as usize]).fold(self.found[lane], u32::min);
        }
    }
}

/// `search` is over the core rows, whose labels are given by row and, as the lowest, by node. Neighbouring `queries`
/// should lie close together.
pub fn lowest_labels<T: Float>(
    context: &Context,
    search: &Search<T>,
    (labels, lowest): (&[u32], &[u32]),
    queries: &[u32],
) -> Result<Vec<u32>> {
    context.begin("border points", queries.len());
    let found = each_panel(context, queries, |scratch, _, queries| {
        let mut labeller = Labeller { tree: search.tree, labels, lowest, found: Lanes::splat(NOISE) };
        search.run(context, queries, 0, scratch, &mut labeller).map(|()| labeller.found.0)
    })?;
    let mut found = found.into_flattened();
    found.truncate(queries.len());
    Ok(found)
}
