//! Kohonen's online rule: each row in turn draws its nearest node and that node's neighbours toward itself.
//!
//! This is serial by nature. Nodes stay packed in panels, and one pass over them applies a row and measures the next.

use fearless_simd::prelude::*;

use super::Som;
use super::grid::Pulls;
use crate::distance::panel::Panel;
use crate::distance::points::Points;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, ids};
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// The width and rate fall in at most this many stages, each with a table of pulls of its own.
const STAGES: usize = 256;
/// A weaker pull is below rounding, and would lead to subnormal numbers.
const WEAKEST: f64 = 1e-16;

/// Up to 64 nodes.
struct Block<T: Float> {
    nodes: Panel<T>,
    /// Under cosine, what makes each node a unit vector again.
    rescale: Lanes<T>,
    /// Ranks the nodes for the next row; infinite in unused lanes.
    remoteness: Lanes<T>,
    unused: Lanes<T>,
}

impl<T: Float> Block<T> {
    /// Moves each node toward `row` by its pull, and measures it against `next`.
    #[inline(always)]
    fn advance<S: Simd, const ANGULAR: bool>(&mut self, simd: S, pulls: &[T], row: &[T], next: &[T]) {
        let (zero, len) = (splat::<S, T>(simd, 0.0), Vector::<T, S>::LEN);
        for strip in 0..LANES / (4 * len) {
            let (mut pull, mut rescale, mut sums, mut lengths) = ([zero; 4], [zero; 4], [zero; 4], [zero; 4]);
            for vector in 0..4 {
                let lane = (4 * strip + vector) * len;
                (pull[vector], rescale[vector]) =
                    (Vector::<T, S>::from_slice(simd, &pulls[lane..lane + len]), self.rescale.at(simd, lane));
            }
            for ((column, &value), &next) in self.nodes.columns.iter_mut().zip(row).zip(next) {
                for vector in 0..4 {
                    let lane = (4 * strip + vector) * len;
                    let node = if ANGULAR { column.at(simd, lane) * rescale[vector] } else { column.at(simd, lane) };
                    let node = (Vector::<T, S>::splat(simd, value) - node).mul_add(pull[vector], node);
                    column.store(lane, node);
                    if ANGULAR {
                        (sums[vector], lengths[vector]) =
                            (node.mul_add(-next, sums[vector]), node.mul_add(node, lengths[vector]));
                    } else {
                        sums[vector] = (node - next).mul_add(node - next, sums[vector]);
                    }
                }
            }
            for vector in 0..4 {
                let lane = (4 * strip + vector) * len;
                if ANGULAR {
                    let rescale = lengths[vector].max(T::from_f64(1e-30)).sqrt().recip();
                    self.rescale.store(lane, rescale);
                    sums[vector] *= rescale;
                }
                self.remoteness.store(lane, sums[vector] + self.unused.at(simd, lane));
            }
        }
    }
}

/// Applies `row`, and returns the node nearest to `next`.
fn advance<T: Float>(blocks: &mut [Block<T>], angular: bool, pulls: &[T], row: &[T], next: &[T]) -> usize {
    vectorized!(|simd| {
        let mut best = (T::INFINITY, 0);
        for (index, (block, pulls)) in blocks.iter_mut().zip(pulls.as_chunks::<LANES>().0).enumerate() {
            if angular {
                block.advance::<_, true>(simd, pulls, row, next);
            } else {
                block.advance::<_, false>(simd, pulls, row, next);
            }
            let least = block.remoteness.range(simd, LANES).0;
            best = if least < best.0 { (least, index) } else { best };
        }
        let nearest = !Lanes::splat(best.0).below(simd, &blocks[best.1].remoteness);
        best.1 * LANES + nearest.trailing_zeros() as usize % LANES
    })
}

/// One epoch's rows in random order: each once, or with weights as often as its share (systematic resampling).
fn epoch_rows(rows: usize, weights: Weights, random: &mut Random) -> Vec<u32> {
    let mut order = ids(0..rows);
    if let Some(weights) = weights.0.filter(|weights| weights.iter().any(|&weight| weight != weights[0])) {
        let total: f64 = weights.iter().sum();
        let mut due = random.unit();
        order.clear();
        for (row, weight) in weights.iter().enumerate() {
            due += weight / total * rows as f64;
            order.resize(due as usize, row as u32);
        }
    }
    random.shuffle(&mut order);
    order
}

pub fn train<T: Float>(
    context: &Context,
    som: &Som,
    points: &Points<T>,
    weights: Weights,
    start: &[f64],
    random: &mut Random,
) -> Result<Vec<f64>> {
    let (rows, angular, grid) = (points.coordinates(), points.measure.metric.is_angular(), som.grid);
    let depth = rows.columns();
    // Near the origin, small moves are not lost to rounding.
    let origin = if angular { vec![T::ZERO; depth] } else { crate::distance::frame::Frame::new(points).origin };
    let shifted: Vec<T> =
        start.iter().zip(origin.iter().cycle()).map(|(value, origin)| T::from_f64(value - origin.to_f64())).collect();
    let block = |ids: &[u32]| {
        let mut unused = Lanes::splat(T::INFINITY);
        unused[..ids.len()].fill(T::ZERO);
        Block {
            nodes: Panel::of(Matrix::new(&shifted, depth), ids),
            rescale: Lanes::splat(T::from(1u8)),
            remoteness: unused,
            unused,
        }
    };
    let mut blocks: Vec<_> = ids(0..grid.nodes()).chunks(LANES).map(block).collect();
    let (mut pulls, mut row, mut next) =
        (vec![T::ZERO; blocks.len() * LANES], vec![T::ZERO; depth], vec![T::ZERO; depth]);

    let total = som.epochs * rows.rows();
    let (stage_rows, mut table, mut seen) = (total.div_ceil(STAGES).max(8), None, 0usize);
    let between_checks = ((1 << 22) / (grid.nodes() * depth)).max(1);
    for _ in 0..som.epochs {
        let order = epoch_rows(rows.rows(), weights, random);
        for (place, &id) in order.iter().enumerate() {
            if seen.is_multiple_of(between_checks) {
                context.check()?;
            }
            if seen.is_multiple_of(stage_rows) {
                let progress = (seen as f64 / total as f64).min(1.0);
                let (sigma, rate) = (som.sigma_at(progress), som.learning_rate * (1.0 - progress));
                let pull = |square| rate * som.neighborhood.pull(square, sigma);
                table = Some(Pulls::new(grid, |square| {
                    T::from_f64(Some(pull(square)).filter(|&pull| pull > WEAKEST).unwrap_or(0.0))
                }));
            }
            rows.prefetch(order[(place + 4) % order.len()] as usize);
            next.iter_mut()
                .zip(rows.row(id as usize))
                .zip(&origin)
                .for_each(|((next, &value), &origin)| *next = value - origin);
            let winner = advance(&mut blocks, angular, &pulls, &row, &next).min(grid.nodes() - 1);
            for (out, pulls) in
                pulls.chunks_exact_mut(grid.columns).zip(table.iter().flat_map(|table| table.by_row(winner)))
            {
                out.copy_from_slice(pulls);
            }
            std::mem::swap(&mut row, &mut next);
            seen += 1;
        }
        context.advance(1);
    }
    advance(&mut blocks, angular, &pulls, &row, &next);
    let value = |at: usize| {
        blocks[at / depth / LANES].nodes.columns[at % depth][at / depth % LANES].to_f64() + origin[at % depth].to_f64()
    };
    Ok((0..start.len()).map(value).collect())
}
