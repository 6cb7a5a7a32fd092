//! The condensed tree (Campello and others 2015): as the height falls, a cluster sheds parts that are too small, and
//! ends where it splits into several that are large enough.
//!
//! All merges of one height are undone at once, so the tree does not depend on how ties were broken. A row that weighs
//! much stands for so many copies, which stay together down to its core distance.

use super::merges::Merges;
use crate::error::Result;
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::gather::needed_weight;
use crate::parallel::{Context, steps};

/// A level is a density: one over a height.
#[derive(Clone, Copy)]
pub struct Cluster {
    /// The root, which is the first, is its own. Any other comes after its parent.
    pub parent: usize,
    /// The height at which it parts from its siblings; for the root, infinity.
    pub birth_height: f64,
    pub birth: f64,
    /// The level at which its last rows leave it.
    pub death: f64,
    pub weight: f64,
    /// The sum, over its rows, of the levels that they spend in it.
    pub stability: f64,
}

pub struct Condensed {
    pub clusters: Vec<Cluster>,
    /// For each row: the last cluster that it is in, and the level at which it leaves.
    pub last_clusters: Vec<u32>,
    pub levels: Vec<f64>,
}

struct Walk<'a> {
    merges: Merges<'a>,
    cores: &'a [f64],
    /// Of each node.
    weights: Vec<f64>,
    least_weight: f64,
    /// Stands for a height of 0, so that equal rows have a finite level above all others.
    least_height: f64,
    tree: Condensed,
    /// For each node that has left its cluster, that cluster and the level.
    fallen: Vec<Option<(u32, f64)>>,
}

impl Condensed {
    pub fn new(context: &Context, merges: Merges, cores: &[f64], weights: Weights, min_size: usize) -> Result<Self> {
        let mut walk = Walk::new(context, merges, cores, weights, min_size)?;
        let mut open = vec![(merges.root(), walk.add_cluster(0, f64::INFINITY, merges.root())?)];
        let mut parts = Vec::new();
        let mut pacer = context.pacer(NODE_COST);
        while let Some((node, cluster)) = open.pop() {
            pacer.step()?;
            walk.split(node, &mut parts)?;
            walk.descend(node, cluster, &parts, &mut open)?;
        }
        walk.finish(context)
    }
}

/// A step to a node misses the cache, which takes as long as this many kernel terms.
const NODE_COST: usize = 4096;

impl<'a> Walk<'a> {
    fn new(context: &Context, merges: Merges<'a>, cores: &'a [f64], weights: Weights, min_size: usize) -> Result<Self> {
        let mut sums = memory::zeros::<f64>(merges.root() + 1)?;
        for nodes in steps::over(context, sums.len()) {
            for node in nodes? {
                sums[node] = merges.children(node).map_or_else(|| weights.of(node), |[a, b]| sums[a] + sums[b]);
            }
        }
        let positive = merges.heights().chain(cores.iter().copied()).filter(|&height| height > 0.0);
        // Half the least, but no less than keeps its level finite.
        let least_height = positive.reduce(f64::min).map_or(1.0, |least| (0.5 * least).max(f64::MIN_POSITIVE));
        Ok(Self {
            merges,
            cores,
            fallen: steps::filled(context, None, sums.len())?,
            weights: sums,
            least_weight: needed_weight(min_size),
            least_height,
            tree: Condensed { clusters: Vec::new(), last_clusters: Vec::new(), levels: Vec::new() },
        })
    }

    fn height(&self, node: usize) -> f64 {
        self.merges.height(node).unwrap_or_else(|| self.cores[node])
    }

    fn level(&self, height: f64) -> f64 {
        height.max(self.least_height).recip()
    }

    fn add_cluster(&mut self, parent: usize, birth_height: f64, node: usize) -> Result<usize> {
        let birth = self.level(birth_height);
        let cluster = Cluster { parent, birth_height, birth, death: birth, weight: self.weights[node], stability: 0.0 };
        memory::push(&mut self.tree.clusters, cluster)?;
        Ok(self.tree.clusters.len() - 1)
    }

    /// The `parts` that a node falls into just below its height.
    fn split(&self, node: usize, parts: &mut Vec<usize>) -> Result<()> {
        parts.clear();
        parts.push(node);
        let mut place = 0;
        while let Some(&part) = parts.get(place) {
            match self.merges.children(part).filter(|_| self.height(part) == self.height(node)) {
                Some([a, b]) => {
                    parts[place] = a;
                    memory::push(parts, b)?;
                }
                None => place += 1,
            }
        }
        Ok(())
    }

    /// Lets the small `parts` of a node fall out of its cluster, and adds the others to those that are `open`.
    fn descend(&mut self, node: usize, cluster: usize, parts: &[usize], open: &mut Vec<(usize, usize)>) -> Result<()> {
        let height = self.height(node);
        let level = self.level(height);
        let is_large = |walk: &Self, part: usize| walk.weights[part] >= walk.least_weight && walk.height(part) < height;
        let splits = parts.iter().filter(|&&part| is_large(self, part)).count() > 1;
        let mut leaving = 0.0;
        for &part in parts {
            if !is_large(self, part) {
                self.fallen[part] = Some((cluster as u32, level));
            } else if splits {
                let child = self.add_cluster(cluster, height, part)?;
                memory::push(open, (part, child))?;
            } else {
                memory::push(open, (part, cluster))?;
                continue;
            }
            leaving += self.weights[part];
        }
        let own = &mut self.tree.clusters[cluster];
        own.stability += leaving * (level - own.birth);
        own.death = level;
        Ok(())
    }

    /// Hands each fallen node's cluster and level down to its rows.
    fn finish(mut self, context: &Context) -> Result<Condensed> {
        let root = self.merges.root();
        for depths in steps::over(context, root + 1) {
            for node in depths?.map(|depth| root - depth) {
                if let Some((fall, children)) = self.fallen[node].zip(self.merges.children(node)) {
                    children.into_iter().for_each(|child| self.fallen[child] = Some(fall));
                }
            }
        }
        let falls = || self.fallen[..self.merges.rows()].iter().map(|fall| fall.expect("every row leaves in the end"));
        Ok(Condensed {
            last_clusters: memory::collected(falls().map(|(cluster, _)| cluster))?,
            levels: memory::collected(falls().map(|(_, level)| level))?,
            clusters: self.tree.clusters,
        })
    }
}
