//! Finds the core rows, counting each row's neighbours only until it has enough.

use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::gather::needed_weight;
use crate::neighbors::radius::{Search, Visitor};
use crate::neighbors::tree::{Node, Tree, each_panel};
use crate::parallel::Context;
use crate::simd::{LANES, set_bits};

/// Rows in tree order. Those known to have no neighbour are in neither list.
pub struct Kinds {
    pub cores: Vec<u32>,
    pub others: Vec<u32>,
}

/// The lanes of one leaf's rows.
struct LeafKinds {
    cores: u64,
    /// Known to have no neighbour.
    alone: u64,
}

/// Counts the neighbours of one leaf's rows.
struct Counter<'a> {
    tree: &'a Tree,
    weights: Weights<'a>,
    node_weights: &'a [f64],
    home: Node,
    /// The weight of neighbours that makes a row a core row.
    needed: f64,
    counts: [f64; LANES],
    /// The lanes that have enough.
    cores: u64,
}

impl Counter<'_> {
    #[inline]
    fn add(&mut self, lane: usize, weight: f64) {
        self.counts[lane] += weight;
        self.cores |= u64::from(self.counts[lane] >= self.needed) << lane;
    }

    /// The lanes that found only themselves. With weights a count cannot tell, since a neighbour may weigh nothing.
    fn alone(&self) -> u64 {
        if self.weights.0.is_some() {
            return 0;
        }
        (0..LANES).fold(0, |lanes, lane| lanes | u64::from(self.counts[lane] == 1.0) << lane)
    }
}

impl Visitor for Counter<'_> {
    fn wanted(&mut self, _: Node, lanes: u64) -> u64 {
        lanes & !self.cores
    }

    fn whole(&mut self, node: Node, lanes: u64) {
        let weight = self.node_weights[node.index()];
        for lane in set_bits(lanes) {
            self.add(lane, weight);
        }
    }

    fn some(&mut self, leaf: Node, lanes: u64, near: &[u64]) {
        for (lane, &near) in set_bits(lanes).zip(near) {
            // A row is its own neighbour, even where the metric says otherwise, as cosine does of a zero row.
            let near = near | u64::from(leaf == self.home) << lane;
            let weight = match self.weights.0 {
                Some(weights) => set_bits(near).map(|at| weights[self.tree.rows(leaf)[at] as usize]).sum(),
                None => near.count_ones().into(),
            };
            self.add(lane, weight);
        }
    }
}

pub fn classify<T: Float>(
    context: &Context,
    search: &Search<T>,
    weights: Weights,
    min_samples: usize,
) -> Result<Kinds> {
    let tree = search.tree;
    let node_weights = tree.fold(context, |row| weights.of(row as usize), |a, b| a + b)?;
    let needed = needed_weight(min_samples);
    context.begin("core points", tree.order.len());
    let leaves = each_panel(context, &tree.order, |scratch, leaf, rows| {
        let home = Node::leaf(leaf);
        let mut counter =
            Counter { tree, weights, node_weights: &node_weights, home, needed, counts: [0.0; LANES], cores: 0 };
        search.run(context, rows, leaf, scratch, &mut counter)?;
        Ok(LeafKinds { cores: counter.cores, alone: counter.alone() })
    })?;
    list_by_kind(context, tree, &leaves)
}

fn list_by_kind(context: &Context, tree: &Tree, leaves: &[LeafKinds]) -> Result<Kinds> {
    let core_count = leaves.iter().map(|leaf| leaf.cores.count_ones() as usize).sum();
    let mut cores = memory::with_capacity(core_count)?;
    let mut others = memory::with_capacity(tree.order.len() - core_count)?;
    let mut pacer = context.pacer(LANES);
    for (rows, leaf) in tree.order.chunks(LANES).zip(leaves) {
        pacer.step()?;
        cores.extend(set_bits(leaf.cores).map(|lane| rows[lane]));
        others.extend(set_bits(!(leaf.cores | leaf.alone)).filter_map(|lane| rows.get(lane)));
    }
    Ok(Kinds { cores, others })
}
