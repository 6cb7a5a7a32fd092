//! A balanced binary tree over rows, whose leaves are panels. Split at medians, it is a KD-tree (Bentley 1975).

use std::ops::Range;

use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::Context;
use crate::simd::LANES;

/// Rows that choose a node's column. The choice affects speed alone.
const SAMPLE: usize = 24;
/// A subtree is one task if it has at most this many rows, or at most a 128th of all.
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
        match rows.columns() {
            2 => sort::<T, 2>(context, rows, &mut order),
            3 => sort::<T, 3>(context, rows, &mut order),
            4 => sort::<T, 4>(context, rows, &mut order),
            _ => sort::<T, 1>(context, rows, &mut order),
        }?;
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
        let mut values = vec![V::default(); self.nodes()];
        context.map(
            self.order.chunks(4 * TASK_ROWS).zip(values.chunks_mut(8 * TASK_ROWS / LANES)),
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
        context: &Context,
        home: usize,
        lanes: u64,
        mut enter: impl FnMut(Node, u64) -> Result<u64>,
    ) -> Result<()> {
        let (mut stack, mut visits) = (Vec::with_capacity(32), 0usize);
        stack.push((self.root(), lanes));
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

/// Runs `task` on each panel of `queries` with its number, last panel first, and returns the results in panel order.
pub fn each_panel<Q: Sync, R: Send, Scratch: Default>(
    context: &Context,
    queries: &[Q],
    task: impl Fn(&mut Scratch, usize, &[Q]) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // One panel can take less time than handing it out.
    let panels = (queries.len() / LANES / 1024).clamp(1, 32);
    let found = context.map_with(queries.chunks(panels * LANES).enumerate().rev(), |scratch, (run, queries)| {
        let found = queries.chunks(LANES).enumerate().rev().map(|(at, panel)| task(scratch, run * panels + at, panel));
        found.collect::<Result<Vec<R>>>().inspect(|_| context.advance(queries.len()))
    })?;
    Ok(found.into_iter().flatten().rev().collect())
}

/// A row's values where they fit, so that no split has to fetch them; or else the one that is being split on.
type Record<T, const WIDTH: usize> = ([T; WIDTH], u32);

fn sort<T: Float, const WIDTH: usize>(context: &Context, rows: Matrix<T>, order: &mut [u32]) -> Result<()> {
    let mut records: Vec<Record<T, WIDTH>> = crate::memory::zeros(order.len());
    context.map(records.chunks_mut(4 * TASK_ROWS).zip(order.chunks(4 * TASK_ROWS)), |(records, ids)| {
        for (record, &id) in records.iter_mut().zip(ids) {
            *record = (std::array::from_fn(|column| rows.row(id as usize)[column]), id);
        }
        Ok(())
    })?;
    let (mut level, task_rows) = (vec![&mut records[..]], TASK_ROWS.max(order.len() / 128));
    while !level.is_empty() {
        let halves = context.map_with(level, |sums, records| Ok(split(rows, records, task_rows, sums)))?;
        level = halves.into_iter().flatten().flatten().collect();
    }
    order.iter_mut().zip(records).for_each(|(id, record)| *id = record.1);
    Ok(())
}

/// Splits a node, and returns the halves if they are tasks of their own.
fn split<'a, T: Float, const WIDTH: usize>(
    rows: Matrix<T>,
    records: &'a mut [Record<T, WIDTH>],
    task_rows: usize,
    sums: &mut Vec<(f64, f64)>,
) -> Option<[&'a mut [Record<T, WIDTH>]; 2]> {
    let [left, _] = Node { first: 0, end: records.len().div_ceil(LANES) }.children()?;
    let (middle, large, carried) = (left.end * LANES, records.len() > task_rows, rows.columns() == WIDTH);
    let sample = std::array::from_fn(|at| {
        let (values, id) = &records[(2 * at + 1) * records.len() / (2 * SAMPLE)];
        if carried { &values[..] } else { rows.row(*id as usize) }
    });
    let column = widest_column(sample, sums);
    if !carried {
        records.iter_mut().for_each(|(values, id)| values[0] = rows.row(*id as usize)[column]);
    }
    let key = |record: &Record<T, WIDTH>| record.0[column.min(WIDTH - 1)];
    records.select_nth_unstable_by(middle, |a, b| {
        if key(a) < key(b) { std::cmp::Ordering::Less } else { (key(a) > key(b)).cmp(&false) }
    });
    let (left, right) = records.split_at_mut(middle);
    if large {
        return Some([left, right]);
    }
    split(rows, left, task_rows, sums);
    split(rows, right, task_rows, sums)
}

fn widest_column<T: Float>(sample: [&[T]; SAMPLE], sums: &mut Vec<(f64, f64)>) -> usize {
    sums.clear();
    sums.resize(sample[0].len(), (0.0, 0.0));
    for row in sample {
        for ((sum, squares), (&value, &first)) in sums.iter_mut().zip(row.iter().zip(sample[0])) {
            let offset = (value - first).to_f64();
            (*sum, *squares) = (*sum + offset, *squares + offset * offset);
        }
    }
    let spread = |column: usize| sums[column].1 - sums[column].0.powi(2) / SAMPLE as f64;
    (0..sums.len()).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or_default()
}
