//! Finds the core rows, counting each row's neighbours only until it has enough.

use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::neighbors::radius::{Search, Visitor};
use crate::neighbors::tree::{Node, Tree, each_panel};
use crate::parallel::Context;
use crate::simd::{LANES, set_bits};

/// Rows in tree order. Those known to have no neighbour are in neither list.
pub struct Kinds {
    pub cores: Vec<u32>,
    pub others: Vec<u32>,
}

struct Counter<'a> {
    tree: &'a Tree,
    weights: Weights<'a>,
    node_weights: &'a [f64],
    home: Node,
    needed: f64,
    counts: [f64; LANES],
    cores: u64,
}

impl Counter<'_> {
    #[inline]
    fn add(&mut self, lane: usize, weight: f64) {
        self.counts[lane] += weight;
        self.cores |= u64::from(self.counts[lane] >= self.needed) << lane;
    }
}

impl Visitor for Counter<'_> {
    fn wanted(&mut self, _: Node, lanes: u64) -> u64 {
        lanes & !self.cores
    }

    fn whole(&mut self, node: Node, lanes: u64) {
        set_bits(lanes).for_each(|lane| self.add(lane, self.node_weights[node.index()]));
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
    // Weights that add up to enough do so in any order.
    let needed = min_samples as f64 * (1.0 - 1e-13);
    context.begin("core points", tree.order.len());
    let masks = each_panel(context, &tree.order, |scratch, leaf, rows| {
        let (home, node_weights) = (Node::leaf(leaf), &node_weights[..]);
        let mut counter = Counter { tree, weights, node_weights, home, needed, counts: [0.0; LANES], cores: 0 };
        search.run(context, rows, leaf, scratch, &mut counter)?;
        let alone = (0..LANES).filter(|&lane| weights.0.is_none() && counter.counts[lane] == 1.0);
        Ok((counter.cores, alone.fold(0u64, |mask, lane| mask | 1 << lane)))
    })?;
    let mut kinds = Kinds { cores: Vec::new(), others: Vec::new() };
    for (rows, (cores, alone)) in tree.order.chunks(LANES).zip(masks) {
        kinds.cores.extend(set_bits(cores).map(|lane| rows[lane]));
        kinds.others.extend(set_bits(!(cores | alone)).filter_map(|lane| rows.get(lane)));
    }
    Ok(kinds)
}
