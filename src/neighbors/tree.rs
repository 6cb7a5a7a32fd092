//! A balanced binary tree over rows, whose leaves are panels. Split at medians, it is a KD-tree (Bentley 1975).

use std::ops::Range;

use super::split::{self, middle_leaf};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::{Context, Pacer};
use crate::simd::LANES;

/// Leaves that one task folds.
const TASK_LEAVES: usize = 512;
/// One panel can take less time than handing it out, so a task takes several: up to this many...
const MAX_TASK_PANELS: usize = 32;
/// ...as long as that leaves this many tasks.
const ENOUGH_TASKS: usize = 1024;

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

    #[inline]
    pub fn leaves(self) -> usize {
        self.end - self.first
    }

    /// Its place in a left-to-right listing of all nodes.
    #[inline]
    pub fn index(self) -> usize {
        self.children().map_or(2 * self.first, |[left, _]| 2 * left.end - 1)
    }

    #[inline]
    pub fn children(self) -> Option<[Self; 2]> {
        let middle = self.first + middle_leaf(self.leaves());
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
        split::sort(context, rows, &mut order)?;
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

    /// Calls `visit` on every node that has children, with them, and after them.
    pub fn bottom_up(&self, visit: &mut dyn FnMut(Node, [Node; 2])) {
        fn descend(node: Node, visit: &mut dyn FnMut(Node, [Node; 2])) {
            if let Some(children) = node.children() {
                children.into_iter().for_each(|child| descend(child, visit));
                visit(node, children);
            }
        }
        descend(self.root(), visit);
    }

    /// A value for each node, from its rows' values.
    pub fn fold<V: Copy + Default + Send>(
        &self,
        context: &Context,
        of_row: impl Fn(u32) -> V + Sync,
        join: impl Fn(V, V) -> V + Sync,
    ) -> Result<Vec<V>> {
        let mut values = memory::filled(V::default(), self.nodes())?;
        context.map(
            self.order.chunks(TASK_LEAVES * LANES).zip(values.chunks_mut(2 * TASK_LEAVES)),
            |(rows, values)| {
                for (rows, value) in rows.chunks(LANES).zip(values.iter_mut().step_by(2)) {
                    *value = rows.iter().map(|&row| of_row(row)).reduce(&join).unwrap_or_default();
                }
                Ok(())
            },
        )?;
        self.bottom_up(&mut |node, [left, right]| {
            values[node.index()] = join(values[left.index()], values[right.index()])
        });
        Ok(values)
    }

    /// Takes a panel of queries down the tree together, nearest to the leaf `home` first. `enter` gets each node with
    /// the lanes that reached it, and returns those that go on to its children.
    pub fn walk(
        &self,
        pacer: &mut Pacer,
        home: usize,
        lanes: u64,
        mut enter: impl FnMut(Node, u64) -> Result<u64>,
    ) -> Result<()> {
        let mut stack = Vec::with_capacity(u32::BITS as usize);
        stack.push((self.root(), lanes));
        while let Some((node, lanes)) = stack.pop() {
            pacer.step()?;
            let lanes = enter(node, lanes)?;
            if let Some([left, right]) = node.children().filter(|_| lanes != 0) {
                stack.extend(if home < left.end { [right, left] } else { [left, right] }.map(|child| (child, lanes)));
            }
        }
        Ok(())
    }
}

/// Runs `task` on each panel of `queries` with its number, last panel first, and returns the results in panel order.
pub fn each_panel<Q: Sync, R: Send, Scratch: Default>(
    context: &Context,
    queries: &[Q],
    task: impl Fn(&mut Scratch, usize, &[Q]) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let panels = (queries.len() / LANES / ENOUGH_TASKS).clamp(1, MAX_TASK_PANELS);
    let found = context.map_with(queries.chunks(panels * LANES).enumerate().rev(), |scratch, (run, queries)| {
        let found = queries.chunks(LANES).enumerate().rev().map(|(at, panel)| task(scratch, run * panels + at, panel));
        found.collect::<Result<Vec<R>>>().inspect(|_| context.advance(queries.len()))
    })?;
    memory::collected(found.into_iter().flatten().rev())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::ids;
    use crate::parallel::unwatched;
    use crate::random::Random;

    fn sorted(values: &[f64], columns: usize, threads: usize) -> Tree {
        let rows = Matrix::new(values, columns);
        unwatched(threads, |context| Tree::sorted(context, rows, ids(0..rows.rows()))).unwrap()
    }

    #[test]
    fn some_column_parts_the_children_of_every_node() {
        for (count, columns) in [(1, 1), (65, 2), (3000, 3), (20_000, 7)] {
            let mut random = Random::new(1, columns);
            let values: Vec<f64> = (0..count * columns).map(|_| random.below(50) as f64).collect();
            let tree = sorted(&values, columns, 1);
            assert_eq!(tree.order, sorted(&values, columns, 3).order);
            let mut all = tree.order.clone();
            all.sort_unstable();
            assert_eq!(all, ids(0..count));
            let column_of = |node, column: usize| {
                let values = &values;
                tree.rows(node).iter().map(move |&row| values[row as usize * columns + column] as u32)
            };
            tree.bottom_up(&mut |_, [left, right]| {
                assert!((0..columns).any(|column| column_of(left, column).max() <= column_of(right, column).min()));
            });
        }
    }

    #[test]
    fn rows_that_tie_in_most_columns_keep_to_their_own_leaves() {
        const KINDS: usize = 12;
        let mut random = Random::new(2, 0);
        let kinds: Vec<usize> = (0..50_000).map(|_| random.below(KINDS)).collect();
        let one_hot = |&kind: &usize| (0..KINDS).map(move |column| f64::from(column == kind));
        let tree = sorted(&kinds.iter().flat_map(one_hot).collect::<Vec<_>>(), KINDS, 2);
        let changes = tree.order.windows(2).filter(|pair| kinds[pair[0] as usize] != kinds[pair[1] as usize]);
        assert!(changes.count() < 2500);
    }

    #[test]
    fn a_walk_starts_at_home_and_meets_every_leaf_once() {
        let tree = Tree { order: ids(0..1000) };
        let mut leaves = Vec::new();
        let enter = |node: Node, lanes| {
            leaves.extend(node.children().is_none().then_some(node.first));
            Ok(lanes)
        };
        unwatched(1, |context| tree.walk(&mut context.pacer(1), 11, 1, enter)).unwrap();
        assert_eq!(leaves[0], 11);
        leaves.sort_unstable();
        assert_eq!(leaves, (0..16).collect::<Vec<_>>());
    }

    #[test]
    fn a_fold_gives_each_node_the_sum_of_its_rows() {
        let tree = Tree { order: ids(0..70_001) };
        let sums = unwatched(2, |context| tree.fold(context, u64::from, |a, b| a + b)).unwrap();
        tree.bottom_up(&mut |node, _| assert_eq!(sums[node.index()], tree.places(node).sum::<usize>() as u64));
    }
}
