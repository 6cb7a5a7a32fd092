//! Kohonen's online rule: each row in turn draws its nearest node and that node's neighbours toward itself.
//!
//! This is serial by nature. Nodes stay packed in panels, and one pass over them applies a row and measures the next.

use fearless_simd::prelude::*;

use super::Som;
use super::grid::Influences;
use crate::distance::geometry::Points;
use crate::distance::kernel::panel::Panel;
use crate::distance::search::frame::Frame;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, all_ids, ids};
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::random::Random;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// Sigma and the learning rate fall in at most this many stages, each with a table of rates of its own.
const MAX_STAGES: usize = 256;
/// A table for fewer rows than this would cost more than they do.
const MIN_STAGE_ROWS: usize = 8;
/// A lower rate is below rounding, and would lead to subnormal numbers.
const LEAST_RATE: f64 = 1e-16;
/// Under cosine, a node's squared length counts as at least this, so that a node of zeros stays finite.
const LEAST_SQUARED_LENGTH: f64 = 1e-30;
/// Vectors of nodes that move together: enough to hide the latency of their sums, within the registers.
const STRIP: usize = 4;
/// Rows come in random order, so each is asked for this many turns early.
const ROWS_AHEAD: usize = 4;
/// Rows that are shuffled or resampled between two checks: milliseconds, even if each misses the cache.
const ROWS_PER_CHECK: usize = 1 << 16;

/// Returns the trained nodes' coordinates.
pub fn train<T: Float>(
    context: &Context,
    som: &Som,
    points: &Points<T>,
    weights: Weights,
    start: &[f64],
    random: &mut Random,
) -> Result<Vec<f64>> {
    let rows = points.coordinates();
    let total = som.epochs * rows.rows();
    let stage_rows = total.div_ceil(MAX_STAGES).max(MIN_STAGE_ROWS);
    let mut map = Map::new(context, points, start)?;
    let mut rates = rates_at(context, som, 0.0)?;
    let mut pacer = context.pacer(map.blocks.len() * LANES * rows.columns());
    let mut seen = 0usize;
    for _ in 0..som.epochs {
        let order = epoch_rows(context, rows.rows(), weights, random)?;
        for (place, &row) in order.iter().enumerate() {
            pacer.step()?;
            if seen > 0 && seen.is_multiple_of(stage_rows) {
                rates = rates_at(context, som, (seen as f64 / total as f64).min(1.0))?;
            }
            rows.prefetch(order[(place + ROWS_AHEAD) % order.len()] as usize);
            let winner = map.present(rows.row(row as usize));
            map.set_rates(rates.by_row(winner));
            seen += 1;
        }
        context.advance(1);
    }
    map.finish(context)
}

/// The share of the way to a row that a node moves, by its place relative to the winner, as `progress` goes from 0 to 1.
fn rates_at<T: Float>(context: &Context, som: &Som, progress: f64) -> Result<Influences<T>> {
    let sigma = som.sigma_schedule()(progress);
    let learning_rate = som.learning_rate * (1.0 - progress);
    Influences::new(context, som.grid, |square| {
        let rate = learning_rate * som.neighborhood.influence(square, sigma);
        if rate > LEAST_RATE { T::from_f64(rate) } else { T::ZERO }
    })
}

/// One epoch's rows in random order: each once, or with weights as often as its share.
fn epoch_rows(context: &Context, rows: usize, weights: Weights, random: &mut Random) -> Result<Vec<u32>> {
    let uneven = weights.0.filter(|weights| weights.iter().any(|&weight| weight != weights[0]));
    let mut order = match uneven {
        Some(weights) => resample(context, weights, random)?,
        None => all_ids(rows)?,
    };
    for block in blocks(order.len(), ROWS_PER_CHECK) {
        context.check()?;
        random.choose(&mut order[block.start..], block.len());
    }
    Ok(order)
}

/// Systematic resampling: about as many rows as there are, in their order.
fn resample(context: &Context, weights: &[f64], random: &mut Random) -> Result<Vec<u32>> {
    let total: f64 = weights.iter().sum();
    // Rounding may add one.
    let mut drawn = memory::with_capacity(weights.len() + 1)?;
    let mut due = random.unit();
    for block in blocks(weights.len(), ROWS_PER_CHECK) {
        context.check()?;
        for row in block {
            due += weights[row] / total * weights.len() as f64;
            memory::resize(&mut drawn, due as usize, row as u32)?;
        }
    }
    Ok(drawn)
}

/// The nodes during training. They lag one row behind: that row is applied while the next is measured.
struct Map<T: Float> {
    blocks: Vec<Block<T>>,
    nodes: usize,
    /// Whether the metric is cosine.
    angular: bool,
    /// Nodes and rows are kept as offsets from this point amid the data, where small moves are not lost to rounding.
    origin: Vec<T>,
    /// The row that is yet to be applied, and how far each node is to move toward it.
    pending: Vec<T>,
    rates: Vec<T>,
    next: Vec<T>,
}

impl<T: Float> Map<T> {
    fn new(context: &Context, points: &Points<T>, start: &[f64]) -> Result<Self> {
        let depth = points.coordinates().columns();
        let angular = points.measure().compares_directions();
        let origin: Vec<T> = if angular { memory::zeros(depth)? } else { Frame::new(points).origin };
        let mut blocks = Vec::new();
        for nodes in start.chunks(LANES * depth) {
            context.check()?;
            memory::push(&mut blocks, Block::new(nodes, &origin)?)?;
        }
        Ok(Self {
            nodes: start.len() / depth,
            angular,
            origin,
            pending: memory::zeros(depth)?,
            rates: memory::zeros(blocks.len() * LANES)?,
            next: memory::zeros(depth)?,
            blocks,
        })
    }

    /// Returns the node nearest to `row`, which becomes the pending one.
    #[inline]
    fn present(&mut self, row: &[T]) -> usize {
        for ((next, &value), &origin) in self.next.iter_mut().zip(row).zip(&self.origin) {
            *next = value - origin;
        }
        let winner = advance(&mut self.blocks, self.angular, &self.rates, &self.pending, &self.next);
        std::mem::swap(&mut self.pending, &mut self.next);
        winner.min(self.nodes - 1)
    }

    /// For the pending row, a row of the grid at a time.
    #[inline]
    fn set_rates<'r>(&mut self, grid_rows: impl Iterator<Item = &'r [T]>) {
        let mut first = 0;
        for rates in grid_rows {
            self.rates[first..][..rates.len()].copy_from_slice(rates);
            first += rates.len();
        }
    }

    /// Applies the last row, and returns the nodes' coordinates.
    fn finish(mut self, context: &Context) -> Result<Vec<f64>> {
        advance(&mut self.blocks, self.angular, &self.rates, &self.pending, &self.next);
        let mut coordinates = memory::with_capacity(self.nodes * self.origin.len())?;
        for block in &self.blocks {
            context.check()?;
            for lane in 0..block.nodes.ids.len() {
                let columns = block.nodes.columns.iter().zip(&self.origin);
                coordinates.extend(columns.map(|(column, origin)| column[lane].to_f64() + origin.to_f64()));
            }
        }
        Ok(coordinates)
    }
}

/// Applies `row`, and returns the node nearest to `next`.
fn advance<T: Float>(blocks: &mut [Block<T>], angular: bool, rates: &[T], row: &[T], next: &[T]) -> usize {
    vectorized!(|simd| {
        let mut least = T::INFINITY;
        let mut best_block = 0;
        for (index, (block, rates)) in blocks.iter_mut().zip(rates.as_chunks::<LANES>().0).enumerate() {
            if angular {
                block.advance::<_, true>(simd, rates, row, next);
            } else {
                block.advance::<_, false>(simd, rates, row, next);
            }
            let (least_in_block, _) = block.remoteness.range(simd, LANES);
            best_block = if least_in_block < least { index } else { best_block };
            least = least.lesser(least_in_block);
        }
        let nearest_lanes = !Lanes::splat(least).below(simd, &blocks[best_block].remoteness);
        best_block * LANES + nearest_lanes.trailing_zeros() as usize % LANES
    })
}

/// Up to 64 nodes.
struct Block<T: Float> {
    nodes: Panel<T>,
    /// Under cosine, what makes each node a unit vector again.
    rescale: Lanes<T>,
    /// Ranks the nodes for the next row.
    remoteness: Lanes<T>,
    /// Infinite in unused lanes, so that they never win, and else zero.
    penalty: Lanes<T>,
}

impl<T: Float> Block<T> {
    fn new(coordinates: &[f64], origin: &[T]) -> Result<Self> {
        let shifted = coordinates.iter().zip(origin.iter().cycle()).map(|(value, origin)| value - origin.to_f64());
        let shifted = memory::collected(shifted.map(T::from_f64))?;
        let shifted = Matrix::new(&shifted, origin.len());
        let mut nodes = Panel::default();
        memory::make_room(&mut nodes.columns, origin.len())?;
        nodes.pack(shifted, &ids(0..shifted.rows()));
        let mut penalty = Lanes::splat(T::INFINITY);
        penalty[..shifted.rows()].fill(T::ZERO);
        Ok(Self { nodes, rescale: Lanes::splat(T::ONE), remoteness: penalty, penalty })
    }

    /// Moves each node toward `row` by its rate, and measures it against `next`.
    #[inline(always)]
    fn advance<S: Simd, const ANGULAR: bool>(&mut self, simd: S, rates: &[T], row: &[T], next: &[T]) {
        let zero = splat::<S, T>(simd, 0.0);
        let len = Vector::<T, S>::LEN;
        for strip in 0..LANES / (STRIP * len) {
            let mut rate = [zero; STRIP];
            let mut rescale = [zero; STRIP];
            for vector in 0..STRIP {
                let lane = (STRIP * strip + vector) * len;
                rate[vector] = Vector::<T, S>::from_slice(simd, &rates[lane..lane + len]);
                rescale[vector] = self.rescale.at(simd, lane);
            }
            let mut sums = [zero; STRIP];
            let mut squared_lengths = [zero; STRIP];
            for ((column, &value), &next) in self.nodes.columns.iter_mut().zip(row).zip(next) {
                for vector in 0..STRIP {
                    let lane = (STRIP * strip + vector) * len;
                    let node = if ANGULAR { column.at(simd, lane) * rescale[vector] } else { column.at(simd, lane) };
                    let node = (Vector::<T, S>::splat(simd, value) - node).mul_add(rate[vector], node);
                    column.store(lane, node);
                    if ANGULAR {
                        sums[vector] = node.mul_add(-next, sums[vector]);
                        squared_lengths[vector] = node.mul_add(node, squared_lengths[vector]);
                    } else {
                        sums[vector] = (node - next).mul_add(node - next, sums[vector]);
                    }
                }
            }
            for vector in 0..STRIP {
                let lane = (STRIP * strip + vector) * len;
                if ANGULAR {
                    let rescale = squared_lengths[vector].max(T::from_f64(LEAST_SQUARED_LENGTH)).sqrt().recip();
                    self.rescale.store(lane, rescale);
                    sums[vector] *= rescale;
                }
                self.remoteness.store(lane, sums[vector] + self.penalty.at(simd, lane));
            }
        }
    }
}
