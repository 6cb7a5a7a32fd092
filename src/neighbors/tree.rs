//! A balanced binary tree over rows, whose leaves are panels. Split at medians, it is a KD-tree (Bentley 1975).

use std::ops::Range;

use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::Context;
use crate::simd::LANES;

/// Rows that choose a node's column. The choice affects speed alone.
const SAMPLE: usize = 24;
/// A subtree of this many rows is one task.
const TASK_ROWS: usize = 1 << 13;

/// A range of leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    pub first: usize,
    pub end: usize,
}

impl Node {
    pub fn leaf(leaf: usize) -> Self {
        Self { first: leaf, end: leaf + 1 }
    }

    /// Its place in a left-to-right listing of all nodes.
    #[inline]
    pub fn index(self) -> usize {
        self.children().map_or(2 * self.first, |[left, _]| 2 * left.end - 1)
    }

    #[inline]
    pub fn children(self) -> Option<[Self; 2]> {
        let middle = self.first.midpoint(self.end);
        (middle > self.first).then_some([Self { end: middle, ..self }, Self { first: middle, ..self }])
    }
}

/// Holds at least one row.
pub struct Tree {
    /// Rows, leaf after leaf. A row's index here is its place.
    pub order: Vec<u32>,
}

impl Tree {
    /// Sorts `order` so that each node's children are split at the median of the column that varies most.
    pub fn sorted<T: Float>(context: &Context, rows: Matrix<T>, mut order: Vec<u32>) -> Result<Self> {
        let mut level = vec![&mut order[..]];
        while !level.is_empty() {
            let halves = context.map_with(level, |keys, ids| Ok(split(rows, ids, keys)))?;
            level = halves.into_iter().flatten().flatten().collect();
        }
        Ok(Self { order })
    }

    pub fn root(&self) -> Node {
        Node { first: 0, end: self.order.len().div_ceil(LANES) }
    }

    pub fn nodes(&self) -> usize {
        2 * self.root().end - 1
    }

    #[inline]
    pub fn places(&self, node: Node) -> Range<usize> {
        node.first * LANES..self.order.len().min(node.end * LANES)
    }

    #[inline]
    pub fn rows(&self, node: Node) -> &[u32] {
        &self.order[self.places(node)]
    }

    /// Calls `visit` on every node, children before their parent.
    pub fn bottom_up(&self, visit: &mut dyn FnMut(Node)) {
        fn descend(node: Node, visit: &mut dyn FnMut(Node)) {
            node.children().into_iter().flatten().for_each(|child| descend(child, visit));
            visit(node);
        }
        descend(self.root(), visit);
    }

    /// A value for each node, from its rows' values.
    pub fn fold<V: Copy + Default>(&self, of_row: impl Fn(u32) -> V, join: impl Fn(V, V) -> V) -> Vec<V> {
        let mut values = vec![V::default(); self.nodes()];
        self.bottom_up(&mut |node| {
            values[node.index()] = match node.children() {
                Some([left, right]) => join(values[left.index()], values[right.index()]),
                None => self.rows(node).iter().map(|&row| of_row(row)).reduce(&join).unwrap_or_default(),
            };
        });
        values
    }

    /// Takes a panel of queries down the tree together, nearest to the leaf `home` first. `enter` gets each node with
    /// the lanes that reached it, and returns those that go on to its children.
    pub fn walk(
        &self,
        context: &Context,
        home: usize,
        lanes: u64,
        mut enter: impl FnMut(Node, u64) -> Result<u64>,
    ) -> Result<()> {
        let (mut stack, mut visits) = (vec![(self.root(), lanes)], 0usize);
        while let Some((node, lanes)) = stack.pop() {
            visits += 1;
            if visits.is_multiple_of(128) {
                context.check()?;
            }
            let lanes = enter(node, lanes)?;
            if let Some([left, right]) = node.children().filter(|_| lanes != 0) {
                stack.extend(if home < left.end { [right, left] } else { [left, right] }.map(|child| (child, lanes)));
            }
        }
        Ok(())
    }
}

/// Splits a node, and returns the halves if they are tasks of their own.
fn split<'a, T: Float>(rows: Matrix<T>, ids: &'a mut [u32], keys: &mut Vec<(T, u32)>) -> Option<[&'a mut [u32]; 2]> {
    let [left, _] = Node { first: 0, end: ids.len().div_ceil(LANES) }.children()?;
    let (column, middle, large) = (widest_column(rows, ids), left.end * LANES, ids.len() > TASK_ROWS);
    keys.clear();
    keys.extend(ids.iter().map(|&id| (rows.row(id as usize)[column], id)));
    keys.select_nth_unstable_by(
        middle,
        |a, b| if a.0 < b.0 { std::cmp::Ordering::Less } else { (a.0 > b.0).cmp(&false) },
    );
    ids.iter_mut().zip(&*keys).for_each(|(id, key)| *id = key.1);
    let (left, right) = ids.split_at_mut(middle);
    if large {
        return Some([left, right]);
    }
    split(rows, left, keys);
    split(rows, right, keys)
}

fn widest_column<T: Float>(rows: Matrix<T>, ids: &[u32]) -> usize {
    let first = rows.row(ids[0] as usize);
    let mut sums = vec![(0.0, 0.0); rows.columns()];
    for at in 0..SAMPLE {
        let row = rows.row(ids[(2 * at + 1) * ids.len() / (2 * SAMPLE)] as usize);
        for ((sum, squares), (&value, &first)) in sums.iter_mut().zip(row.iter().zip(first)) {
            let offset = (value - first).to_f64();
            (*sum, *squares) = (*sum + offset, *squares + offset * offset);
        }
    }
    let spread = |column: usize| sums[column].1 - sums[column].0.powi(2) / SAMPLE as f64;
    (0..rows.columns()).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or_default()
}
