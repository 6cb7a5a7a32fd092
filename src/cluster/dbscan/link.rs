//! Joins core rows that are neighbours. Which links are looked at depends on timing; the components do not.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::NOISE;
use super::forest::Forest;
use crate::distance::within::Within;
use crate::error::Result;
use crate::float::Float;
use crate::neighbors::radius::{Scratch, Search, Visitor};
use crate::neighbors::tree::{Node, Tree, each_panel};
use crate::parallel::Context;
use crate::simd::{LANES, first_lanes, set_bits};

/// Sets are of places in the tree.
struct Links<'a> {
    tree: &'a Tree,
    forest: Forest,
    /// Per leaf, the lanes of each group that its own links connect.
    groups: Vec<Vec<u64>>,
    /// Per node, whether all its rows are known to be in one set.
    united: Vec<AtomicBool>,
}

fn place(leaf: usize, lanes: u64) -> usize {
    leaf * LANES + lanes.trailing_zeros() as usize
}

impl Links<'_> {
    /// The set that all of a node's rows are known to be in.
    fn common_root(&self, node: Node) -> Option<usize> {
        let root = || self.forest.root(node.first * LANES);
        if self.united[node.index()].load(Relaxed) {
            return Some(root());
        }
        let united = match node.children() {
            Some(children) => {
                children.iter().all(|child| self.united[child.index()].load(Relaxed))
                    && self.forest.root(children[1].first * LANES) == root()
            }
            None => self.groups[node.first].iter().all(|&group| self.forest.root(place(node.first, group)) == root()),
        };
        united.then(|| {
            self.united[node.index()].store(true, Relaxed);
            root()
        })
    }

    fn unite(&self, node: Node) {
        if self.united[node.index()].load(Relaxed) {
            return;
        }
        if let Some([left, right]) = node.children() {
            self.unite(left);
            self.unite(right);
            self.forest.join(left.first * LANES, right.first * LANES);
        } else {
            self.groups[node.first]
                .iter()
                .for_each(|&group| self.forest.join(node.first * LANES, place(node.first, group)));
        }
        self.united[node.index()].store(true, Relaxed);
    }
}

struct Linker<'a> {
    links: &'a Links<'a>,
    home: usize,
}

impl Linker<'_> {
    /// The home leaf's groups that have any of `lanes`, each with a place in it.
    fn groups(&self, lanes: u64) -> impl Iterator<Item = (u64, usize)> {
        let groups = self.links.groups[self.home].iter().filter(move |&group| group & lanes != 0);
        groups.map(|&group| (group, place(self.home, group)))
    }
}

impl Visitor for Linker<'_> {
    fn wanted(&mut self, node: Node, lanes: u64) -> u64 {
        // Earlier leaves have looked this way.
        if node.end <= self.home + 1 {
            return 0;
        }
        let Some(root) = self.links.common_root(node) else { return lanes };
        self.groups(lanes)
            .filter(|&(_, own)| self.links.forest.root(own) == root)
            .fold(lanes, |left, (group, _)| left & !group)
    }

    fn whole(&mut self, node: Node, lanes: u64) {
        self.links.unite(node);
        self.groups(lanes).for_each(|(_, own)| self.links.forest.join(own, node.first * LANES));
    }

    fn some(&mut self, leaf: Node, lanes: u64, near: &[u64]) {
        let (mut by_lane, mut linked) = ([0; LANES], 0);
        for (lane, &near) in set_bits(lanes).zip(near) {
            by_lane[lane] = near;
            linked |= u64::from(near != 0) << lane;
        }
        for (group, own) in self.groups(linked) {
            let reached = set_bits(group & linked).fold(0, |all, lane| all | by_lane[lane]);
            for &other in self.links.groups[leaf.first].iter().filter(|&other| other & reached != 0) {
                self.links.forest.join(own, place(leaf.first, other));
            }
        }
    }
}

/// The connected groups of a leaf in which lane i is linked to the lanes `near[i]`.
fn connect(near: &[u64]) -> Vec<u64> {
    let (mut groups, mut left) = (Vec::new(), first_lanes(near.len()));
    while left != 0 {
        let (mut group, mut fresh) = (0, 1 << left.trailing_zeros());
        while fresh != 0 {
            group |= fresh;
            fresh = set_bits(fresh).fold(0, |all, lane| all | near[lane]) & left & !group;
        }
        groups.push(group);
        left &= !group;
    }
    groups
}

/// Labels the tree's rows, and returns the number of clusters.
pub fn label_cores<T: Float>(
    context: &Context,
    search: &Search<T>,
    within: &dyn Within<T>,
    ranks: Option<&[u32]>,
    labels: &mut [u32],
) -> Result<usize> {
    let tree = search.tree;
    let groups = each_panel(&context.quiet(), &tree.order, |scratch: &mut Scratch<T>, _, rows| {
        let mut near = [0; LANES];
        within.near(rows, rows, &mut scratch.within, &mut near)?;
        Ok(connect(&near[..rows.len()]))
    })?;
    let united = (0..tree.nodes()).map(|_| AtomicBool::new(false)).collect();
    let links = Links { tree, forest: Forest::new(tree.order.len()), groups, united };
    context.begin("clusters", tree.order.len());
    // The last leaf comes first, so a search finds the leaves after it already joined.
    each_panel(context, &tree.order, |scratch, home, rows| {
        search.run(context, rows, home, scratch, &mut Linker { links: &links, home })
    })?;
    Ok(number(&links, ranks, labels))
}

/// Numbers the sets by their row of lowest rank.
fn number(Links { tree, forest, groups, .. }: &Links, ranks: Option<&[u32]>, labels: &mut [u32]) -> usize {
    let all_groups = || {
        groups.iter().enumerate().flat_map(|(leaf, groups)| {
            let rows = move |group| set_bits(group).map(move |lane| tree.order[leaf * LANES + lane]);
            groups.iter().map(move |&group| (forest.root(place(leaf, group)), rows(group)))
        })
    };
    // For each root, first its set's lowest rank, and then its number.
    let (mut values, mut roots) = (vec![NOISE; tree.order.len()], Vec::new());
    for (root, rows) in all_groups() {
        if values[root] == NOISE {
            roots.push(root as u32);
        }
        values[root] = rows.map(|row| ranks.map_or(row, |ranks| ranks[row as usize])).fold(values[root], u32::min);
    }
    let mut ranked: Vec<u64> =
        roots.iter().map(|&root| u64::from(values[root as usize]) << 32 | u64::from(root)).collect();
    ranked.sort_unstable();
    (0..).zip(ranked).for_each(|(number, root)| values[root as u32 as usize] = number);
    all_groups().for_each(|(root, rows)| rows.for_each(|row| labels[row as usize] = values[root]));
    roots.len()
}
