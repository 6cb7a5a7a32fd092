//! Joins core rows that are neighbours. Which links are looked at depends on timing; the components do not.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::NOISE;
use crate::error::Result;
use crate::float::Float;
use crate::hierarchy::forest::Forest;
use crate::memory;
use crate::neighbors::radius::{Scratch, Search, Visitor};
use crate::neighbors::tree::{Node, Tree, each_panel};
use crate::parallel::Context;
use crate::simd::{LANES, first_lanes, set_bits};

/// Writing a leaf's scattered rows costs about as much as this many kernel terms.
const TERMS_PER_LEAF: usize = 32 * LANES;

/// Sets are of places in the tree.
struct Links<'a> {
    tree: &'a Tree,
    forest: Forest,
    /// Per leaf, the lanes of each group that its own links connect.
    groups: Vec<Vec<u64>>,
    /// Per node, whether all its rows are known to be in one set.
    united: Vec<AtomicBool>,
}

/// Rows of one leaf that are in one set.
#[derive(Clone, Copy)]
struct Group {
    lanes: u64,
    /// Of its first row, which stands for all.
    place: usize,
}

fn first_place(node: Node) -> usize {
    node.first * LANES
}

impl Links<'_> {
    #[inline]
    fn groups_of(&self, leaf: usize) -> impl Iterator<Item = Group> {
        let group = move |&lanes: &u64| Group { lanes, place: leaf * LANES + lanes.trailing_zeros() as usize };
        self.groups[leaf].iter().map(group)
    }

    /// The groups of a leaf that have any of `lanes`.
    #[inline]
    fn groups_with(&self, leaf: usize, lanes: u64) -> impl Iterator<Item = Group> {
        self.groups_of(leaf).filter(move |group| group.lanes & lanes != 0)
    }

    fn is_united(&self, node: Node) -> bool {
        self.united[node.index()].load(Relaxed)
    }

    fn mark_united(&self, node: Node) {
        self.united[node.index()].store(true, Relaxed);
    }

    /// The set that all of a node's rows are known to be in.
    fn common_root(&self, node: Node) -> Option<usize> {
        if !self.is_united(node) {
            if !self.has_become_united(node) {
                return None;
            }
            self.mark_united(node);
        }
        Some(self.forest.root(first_place(node)))
    }

    /// Looks one level down only, so a no may be out of date.
    fn has_become_united(&self, node: Node) -> bool {
        let is_with_first = |place| self.forest.root(place) == self.forest.root(first_place(node));
        match node.children() {
            Some([left, right]) => self.is_united(left) && self.is_united(right) && is_with_first(first_place(right)),
            None => self.groups_of(node.first).all(|group| is_with_first(group.place)),
        }
    }

    /// Puts all of a node's rows in one set.
    fn unite(&self, node: Node) {
        if self.is_united(node) {
            return;
        }
        if let Some([left, right]) = node.children() {
            self.unite(left);
            self.unite(right);
            self.forest.join(first_place(left), first_place(right));
        } else {
            for group in self.groups_of(node.first) {
                self.forest.join(first_place(node), group.place);
            }
        }
        self.mark_united(node);
    }
}

/// Links the rows of the leaf `home` to those of later leaves.
struct Linker<'a> {
    links: &'a Links<'a>,
    home: usize,
}

impl Visitor for Linker<'_> {
    fn wanted(&mut self, node: Node, lanes: u64) -> u64 {
        // Earlier leaves look this way themselves.
        if node.end <= self.home + 1 {
            return 0;
        }
        let Some(root) = self.links.common_root(node) else { return lanes };
        let mut unjoined = lanes;
        for group in self.links.groups_with(self.home, lanes) {
            if self.links.forest.root(group.place) == root {
                unjoined &= !group.lanes;
            }
        }
        unjoined
    }

    fn whole(&mut self, node: Node, lanes: u64) {
        self.links.unite(node);
        for group in self.links.groups_with(self.home, lanes) {
            self.links.forest.join(group.place, first_place(node));
        }
    }

    fn some(&mut self, leaf: Node, lanes: u64, near: &[u64]) {
        let mut near_by_lane = [0; LANES];
        let mut linked = 0;
        for (lane, &near) in set_bits(lanes).zip(near) {
            near_by_lane[lane] = near;
            linked |= u64::from(near != 0) << lane;
        }
        for own in self.links.groups_with(self.home, linked) {
            let reached = near_any(own.lanes & linked, &near_by_lane);
            for other in self.links.groups_with(leaf.first, reached) {
                self.links.forest.join(own.place, other.place);
            }
        }
    }
}

/// The lanes that any of `lanes` is linked to, where lane i is linked to the lanes `near[i]`.
#[inline]
fn near_any(lanes: u64, near: &[u64]) -> u64 {
    set_bits(lanes).fold(0, |all, lane| all | near[lane])
}

/// The connected groups of a leaf, by breadth-first search.
fn connect(near: &[u64]) -> Vec<u64> {
    let mut groups = Vec::new();
    let mut left = first_lanes(near.len());
    while left != 0 {
        let mut group = 0;
        let mut frontier = 1 << left.trailing_zeros();
        while frontier != 0 {
            group |= frontier;
            left &= !frontier;
            frontier = near_any(frontier, near) & left;
        }
        groups.push(group);
    }
    groups
}

/// Labels the tree's rows, and returns the number of clusters.
pub fn label_cores<T: Float>(
    context: &Context,
    search: &Search<T>,
    ranks: Option<&[u32]>,
    labels: &mut [u32],
) -> Result<usize> {
    let tree = search.tree;
    let groups = each_panel(&context.quiet(), &tree.order, |scratch: &mut Scratch<T>, _, rows| {
        let mut near = [0; LANES];
        search.within.near(rows, rows, &mut scratch.within, &mut near)?;
        Ok(connect(&near[..rows.len()]))
    })?;
    let united = memory::collected((0..tree.nodes()).map(|_| AtomicBool::new(false)))?;
    let links = Links { tree, forest: Forest::new(tree.order.len())?, groups, united };
    context.begin("clusters", tree.order.len());
    // The last leaf comes first, so a search finds the leaves after it already joined.
    each_panel(context, &tree.order, |scratch, home, rows| {
        search.run(context, rows, home, scratch, &mut Linker { links: &links, home })
    })?;
    links.label(context, ranks, labels)
}

impl Links<'_> {
    /// Calls `visit` with every group's root, its leaf's rows, and its lanes among them.
    fn each_group(&self, context: &Context, mut visit: impl FnMut(usize, &[u32], u64)) -> Result<()> {
        let mut pacer = context.pacer(TERMS_PER_LEAF);
        for (leaf, rows) in self.tree.order.chunks(LANES).enumerate() {
            pacer.step()?;
            for group in self.groups_of(leaf) {
                visit(self.forest.root(group.place), rows, group.lanes);
            }
        }
        Ok(())
    }

    /// Numbers the sets by their row of lowest rank, and returns how many there are.
    fn label(&self, context: &Context, ranks: Option<&[u32]>, labels: &mut [u32]) -> Result<usize> {
        let rank_of = |row: u32| ranks.map_or(row, |ranks| ranks[row as usize]);
        // By root. Other places keep the filling.
        let mut lowest_ranks = memory::filled(NOISE, self.tree.order.len())?;
        self.each_group(context, |root, rows, lanes| {
            let ranks = set_bits(lanes).map(|lane| rank_of(rows[lane]));
            lowest_ranks[root] = ranks.fold(lowest_ranks[root], u32::min);
        })?;
        let numbering = Numbering::new(context, &lowest_ranks, labels.len())?;
        self.each_group(context, |root, rows, lanes| {
            let label = numbering.number(lowest_ranks[root]);
            for lane in set_bits(lanes) {
                labels[rows[lane] as usize] = label;
            }
        })?;
        Ok(numbering.count as usize)
    }
}

/// Numbers distinct ranks in their order. Every row may be a cluster, and a sort of so many could not be interrupted.
struct Numbering {
    /// A bit for each rank.
    present: Vec<u64>,
    /// The set bits before each word, and in all.
    before: Vec<u32>,
    count: u32,
}

impl Numbering {
    /// The `ranks` are below `end`, or else `NOISE`, which gets no number.
    fn new(context: &Context, ranks: &[u32], end: usize) -> Result<Self> {
        let mut present = memory::zeros::<u64>(end.div_ceil(LANES))?;
        let mut pacer = context.pacer(TERMS_PER_LEAF);
        for ranks in ranks.chunks(LANES) {
            pacer.step()?;
            for &rank in ranks.iter().filter(|&&rank| rank != NOISE) {
                present[rank as usize / LANES] |= 1 << (rank as usize % LANES);
            }
        }
        let mut before = memory::with_capacity(present.len())?;
        let mut count = 0;
        for word in &present {
            before.push(count);
            count += word.count_ones();
        }
        Ok(Self { present, before, count })
    }

    fn number(&self, rank: u32) -> u32 {
        let word = rank as usize / LANES;
        let lower_in_word = self.present[word] & first_lanes(rank as usize % LANES);
        self.before[word] + lower_in_word.count_ones()
    }
}
