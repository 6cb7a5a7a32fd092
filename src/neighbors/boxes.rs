//! The tight box around each node, and how near and far it lies from each query.

use fearless_simd::prelude::*;

use super::tree::{Node, Tree};
use crate::distance::metric::Metric;
use crate::distance::panel::Panel;
use crate::distance::points::Points;
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// With more columns than this, the boxes of small nodes seldom rule out enough to pay for their test.
const WIDE: usize = 48;

#[derive(Clone, Copy, PartialEq)]
enum Norm {
    Squares,
    Sum,
    Largest,
    /// Any Minkowski distance is at least the largest difference, and for p >= 1 at most their sum.
    Between,
}

pub struct Boxes<T> {
    norm: Norm,
    depth: usize,
    /// Per node and column, the least and greatest value.
    ends: Vec<[T; 2]>,
    /// Whether `far` is an upper bound. Not so for rows without direction, which lie at no one place.
    pub bounded_above: bool,
}

fn norm(metric: Metric) -> Option<Norm> {
    match metric {
        Metric::Manhattan => Some(Norm::Sum),
        Metric::Chebyshev => Some(Norm::Largest),
        Metric::Minkowski(1.0..) => Some(Norm::Between),
        _ => metric.follows_euclidean().then_some(Norm::Squares),
    }
}

pub fn supports(metric: Metric) -> bool {
    norm(metric).is_some()
}

/// A tree over `rows`: a KD-tree with boxes if that is `wanted` and the metric allows it.
pub fn build<T: Float>(
    context: &Context,
    points: &Points<T>,
    rows: Vec<u32>,
    wanted: bool,
) -> Result<(Tree, Option<Boxes<T>>)> {
    if !wanted || !supports(points.measure.metric) {
        return Ok((Tree { order: rows }, None));
    }
    around(context, points, Tree::sorted(context, points.coordinates(), rows)?)
}

/// A tree with its boxes, for a metric that [`supports`] them.
pub fn around<T: Float>(context: &Context, points: &Points<T>, tree: Tree) -> Result<(Tree, Option<Boxes<T>>)> {
    let norm = norm(points.measure.metric).expect("the metric supports boxes");
    let (matrix, depth) = (points.coordinates(), points.measure.depth);
    let mut ends = vec![[T::INFINITY, -T::INFINITY]; tree.nodes() * depth];
    context.map(tree.order.chunks(64 * LANES).zip(ends.chunks_mut(128 * depth)), |(rows, ends)| {
        vectorized!(|_| for (rows, ends) in rows.chunks(LANES).zip(ends.chunks_mut(2 * depth)) {
            for &row in rows {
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
    Ok((tree, Some(Boxes { norm, depth, ends, bounded_above: !points.has_blanks() })))
}

impl<T: Float> Boxes<T> {
    /// A length between coordinates, in the units of [`Self::gaps`].
    pub fn units(&self, length: f64) -> T {
        T::from_f64(if self.norm == Norm::Squares { length * length } else { length })
    }

    pub fn worth_testing(&self, node: Node) -> bool {
        self.depth <= WIDE || node.end - node.first >= 4
    }

    /// For each lane, the distance to the nearest and to the farthest point of a node's box.
    pub fn gaps(&self, node: Node, queries: &Panel<T>, out: &mut [Lanes<T>; 2]) {
        let (ends, columns) = (&self.ends[node.index() * self.depth..][..self.depth], &queries.columns[..]);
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
    out: &mut [Lanes<T>; 2],
    add_near: impl Fn(Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
    add_far: impl Fn(Vector<T, S>, Vector<T, S>) -> Vector<T, S>,
) {
    let (zero, len) = (splat::<S, T>(simd, 0.0), Vector::<T, S>::LEN);
    for strip in 0..LANES / (4 * len) {
        let (mut near, mut far) = ([zero; 4], [zero; 4]);
        for (&[low, high], column) in ends.iter().zip(columns) {
            for vector in 0..4 {
                let value = column.at(simd, (4 * strip + vector) * len);
                let (below, above) = (Vector::<T, S>::splat(simd, low) - value, value - high);
                near[vector] = add_near(near[vector], below.max(above).max(zero));
                far[vector] = add_far(far[vector], -below.min(above));
            }
        }
        for vector in 0..4 {
            out[0].store((4 * strip + vector) * len, near[vector]);
            out[1].store((4 * strip + vector) * len, far[vector]);
        }
    }
}
