//! A hierarchy as SciPy's linkage matrix, and its cuts.

use super::Edge;
use super::forest::Forest;
use crate::error::{Result, ensure};
use crate::memory;
use crate::parallel::{Context, steps};

/// Two nodes, the height at which they merge, and how many rows they hold. Row i is node i, and merge m of a hierarchy
/// of n rows is node n + m.
pub type Merge = [f64; 4];

/// Merges from the lowest to the highest.
#[derive(Clone, Copy)]
pub struct Merges<'a>(&'a [Merge]);

/// The edges span all rows. Equal ones merge in the order in which they are given.
pub fn from_edges(context: &Context, edges: &[Edge]) -> Result<Vec<Merge>> {
    let rows = edges.len() + 1;
    // The bits of heights keep their order.
    let mut order = steps::tabulate(context, edges.len(), |place| (edges[place].height.abs().to_bits(), place as u32))?;
    steps::sort(context, &mut order, Ord::cmp)?;
    let forest = Forest::new(rows)?;
    // For the root of each set: its node, and its size.
    let mut sets = steps::tabulate(context, rows, |row| [row as u32, 1])?;
    steps::tabulate(context, edges.len(), |merge| {
        let Edge { rows: ends, height } = edges[order[merge].1 as usize];
        let [a, b] = ends.map(|row| forest.root(row as usize));
        let [node_a, size_a] = sets[a];
        let [node_b, size_b] = sets[b];
        forest.join(a, b);
        sets[a.min(b)] = [(rows + merge) as u32, size_a + size_b];
        [node_a.min(node_b).into(), node_a.max(node_b).into(), height, (size_a + size_b).into()]
    })
}

impl<'a> Merges<'a> {
    /// For merges that were made here.
    pub fn trusted(merges: &'a [Merge]) -> Self {
        Self(merges)
    }

    /// For merges that a user may have changed, or that come from a file.
    pub fn checked(merges: &'a [Merge]) -> Result<Self> {
        let rows = merges.len() + 1;
        let mut is_used = memory::filled(false, rows + merges.len())?;
        let mut last_height = 0.0;
        for (merge, &[a, b, height, _]) in merges.iter().enumerate() {
            for child in [a, b] {
                let exists = (0.0..(rows + merge) as f64).contains(&child) && child.fract() == 0.0;
                let is_fresh = exists && !std::mem::replace(&mut is_used[child as usize], true);
                ensure!(is_fresh, "linkage_ is no tree: its row {merge} merges a node that is not there");
            }
            ensure!((last_height..f64::INFINITY).contains(&height), "the heights in linkage_ fall at row {merge}");
            last_height = height;
        }
        Ok(Self(merges))
    }

    pub fn rows(&self) -> usize {
        self.0.len() + 1
    }

    pub fn root(&self) -> usize {
        2 * self.0.len()
    }

    /// `None` for a row.
    #[inline]
    pub fn children(&self, node: usize) -> Option<[usize; 2]> {
        node.checked_sub(self.rows()).map(|merge| [self.0[merge][0] as usize, self.0[merge][1] as usize])
    }

    /// `None` for a row.
    #[inline]
    pub fn height(&self, node: usize) -> Option<f64> {
        node.checked_sub(self.rows()).map(|merge| self.0[merge][2])
    }

    pub fn heights(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|merge| merge[2])
    }

    /// Each row's cluster after the first `count` merges. Clusters are numbered by their lowest rows.
    pub fn cut(&self, context: &Context, count: usize) -> Result<Vec<u32>> {
        let nodes = self.rows() + count.min(self.0.len());
        let mut tops = steps::tabulate(context, nodes, |node| node as u32)?;
        for node in (self.rows()..nodes).rev() {
            self.children(node).into_iter().flatten().for_each(|child| tops[child] = tops[node]);
        }
        tops.truncate(self.rows());
        number_by_lowest_row(&mut tops, nodes)?;
        Ok(tops)
    }
}

/// Renumbers `labels` that are below `limit`, and leaves others. Returns each new label's old one.
pub fn number_by_lowest_row(labels: &mut [u32], limit: usize) -> Result<Vec<u32>> {
    let mut numbers = memory::filled(u32::MAX, limit)?;
    let mut old = Vec::new();
    for label in labels.iter_mut().filter(|label| (**label as usize) < limit) {
        if numbers[*label as usize] == u32::MAX {
            numbers[*label as usize] = old.len() as u32;
            memory::push(&mut old, *label)?;
        }
        *label = numbers[*label as usize];
    }
    Ok(old)
}
