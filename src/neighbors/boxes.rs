//! The tight box around each node, and how near and far it lies from each query.

use fearless_simd::prelude::*;

use super::tree::{Node, Tree};
use crate::distance::geometry::{Norm, Points};
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::memory;
use crate::parallel::Context;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// With more columns than this, the boxes of small nodes seldom rule out enough to pay for their test.
const WIDE: usize = 48;
/// On wide rows, the least node whose box is tested.
const WIDE_LEAVES: usize = 4;
/// Leaves whose boxes one task finds.
const TASK_LEAVES: usize = 64;

/// A tree, with boxes where the metric allows them.
pub struct Index<T> {
    pub tree: Tree,
    pub boxes: Option<Boxes<T>>,
}

impl<T: Float> Index<T> {
    /// For a search of all pairs.
    pub fn plain(rows: Vec<u32>) -> Self {
        Self { tree: Tree { order: rows }, boxes: None }
    }

    /// A KD-tree over `rows`, if there are points and their metric allows it.
    pub fn new(context: &Context, points: Option<&Points<T>>, rows: Vec<u32>) -> Result<Self> {
        match points.filter(|points| points.measure().allows.tree.is_some()) {
            Some(points) => Self::around(context, points, Tree::sorted(context, points.coordinates(), rows)?),
            None => Ok(Self::plain(rows)),
        }
    }

    /// For a tree that is sorted already.
    pub fn around(context: &Context, points: &Points<T>, tree: Tree) -> Result<Self> {
        let boxes = points.measure().allows.tree.map(|norm| Boxes::new(context, points, &tree, norm)).transpose()?;
        Ok(Self { tree, boxes })
    }
}

pub struct Boxes<T> {
    norm: Norm,
    depth: usize,
    /// Per node and column, the least and greatest value.
    ends: Vec<[T; 2]>,
}

/// For each lane, the distance to the nearest and to the farthest point of a box, in [`Boxes::units`].
#[derive(Default)]
pub struct Gaps<T: Float> {
    pub near: Lanes<T>,
    pub far: Lanes<T>,
}

impl<T: Float> Boxes<T> {
    fn new(context: &Context, points: &Points<T>, tree: &Tree, norm: Norm) -> Result<Self> {
        let matrix = points.coordinates();
        let depth = matrix.columns();
        let mut ends = memory::filled([T::INFINITY, -T::INFINITY], tree.nodes() * depth)?;
        // Every second node is a leaf.
        let tasks = tree.order.chunks(TASK_LEAVES * LANES).zip(ends.chunks_mut(TASK_LEAVES * 2 * depth));
        context.map(tasks, |(rows, ends)| {
            vectorized!(|_| for (leaf, ends) in rows.chunks(LANES).zip(ends.chunks_mut(2 * depth)) {
                for &row in leaf {
                    for (ends, &value) in ends.iter_mut().zip(matrix.row(row as usize)) {
                        *ends = [ends[0].lesser(value), ends[1].greater(value)];
                    }
                }
            });
            Ok(())
        })?;
        tree.bottom_up(&mut |node, children| {
            for column in 0..depth {
                let [left, right] = children.map(|child| ends[child.index() * depth + column]);
                ends[node.index() * depth + column] = [left[0].lesser(right[0]), left[1].greater(right[1])];
            }
        });
        Ok(Self { norm, depth, ends })
    }

    #[inline]
    pub fn ends(&self, node: Node) -> &[[T; 2]] {
        &self.ends[node.index() * self.depth..][..self.depth]
    }

    /// Widens the boxes above a `leaf` to hold a `point`.
    pub fn include(&mut self, tree: &Tree, leaf: usize, point: &[T]) {
        let mut next = Some(tree.root());
        while let Some(node) = next {
            for (ends, &value) in self.ends[node.index() * self.depth..].iter_mut().zip(point) {
                *ends = [ends[0].lesser(value), ends[1].greater(value)];
            }
            next = node.children().map(|[left, right]| if leaf < left.end { left } else { right });
        }
    }

    /// Whether a computed distance never falls as one difference grows, so that no row of a box is nearer than its
    /// nearest point is. Powers are approximated, and so could fall by a rounding.
    pub fn is_monotone(&self) -> bool {
        self.norm != Norm::Between
    }

    /// A length between coordinates, in the units of [`Gaps`].
    pub fn units(&self, length: f64) -> T {
        T::from_f64(if self.norm == Norm::Squares { length * length } else { length })
    }

    pub fn worth_testing(&self, node: Node) -> bool {
        self.depth <= WIDE || node.leaves() >= WIDE_LEAVES
    }

    pub fn gaps(&self, node: Node, queries: &Panel<T>, out: &mut Gaps<T>) {
        let ends = self.ends(node);
        let columns = &queries.columns[..];
        macro_rules! gaps {
            (|$sum:ident, $gap:ident| $near:expr, $far:expr) => {
                vectorized!(|simd| fill(
                    simd,
                    ends,
                    columns,
                    out,
                    #[inline(always)]
                    |$sum, $gap| $near,
                    #[inline(always)]
                    |$sum, $gap| $far
                ))
            };
        }
        match self.norm {
            Norm::Squares => gaps!(|sum, gap| gap.mul_add(gap, sum), gap.mul_add(gap, sum)),
            Norm::Sum => gaps!(|sum, gap| sum + gap, sum + gap),
            Norm::Largest => gaps!(|sum, gap| sum.max(gap), sum.max(gap)),
            Norm::Between => gaps!(|sum, gap| sum.max(gap), sum + gap),
        }
    }
}

#[inline(always)]
fn fill<S: Simd, T: Float>(
    simd: S,
    ends: &[[T; 2]],
    columns: &[Lanes<T>],
    out: &mut Gaps<T>,
    add_near: impl Fn(Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
    add_far: impl Fn(Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    /// The sums of this many vectors stay in registers on every instruction set.
    const STRIP: usize = 4;
    let zero = splat::<S, T>(simd, 0.0);
    let len = Vector::<T, S>::LEN;
    for strip in 0..LANES / (STRIP * len) {
        let mut near = [zero; STRIP];
        let mut far = [zero; STRIP];
        for (&[low, high], column) in ends.iter().zip(columns) {
            for vector in 0..STRIP {
                let value = column.at(simd, (STRIP * strip + vector) * len);
                let below = Vector::<T, S>::splat(simd, low) - value;
                let above = value - high;
                near[vector] = add_near(near[vector], below.max(above).max(zero));
                far[vector] = add_far(far[vector], -below.min(above));
            }
        }
        for vector in 0..STRIP {
            out.near.store((STRIP * strip + vector) * len, near[vector]);
            out.far.store((STRIP * strip + vector) * len, far[vector]);
        }
    }
}
