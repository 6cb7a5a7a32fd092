//! Greedy k-means++ (Arthur and Vassilvitskii 2007), for any source of distances.
//!
//! Each round draws a few trial rows in proportion to their cost, and keeps the one that lowers the total most. One
//! pass scores all trials, and skips rows that the triangle inequality shows no trial can win (Raff 2021).

use crate::distance::metric::Metric;
use crate::distance::nearest::{Scratch, Searcher, Targets};
use crate::distance::panel::Panel;
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::{Context, rows_per_task};
use crate::random::Random;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// Seeds for k-means: a row's cost is its squared distance to the nearest seed.
pub fn for_means<T: Float>(
    context: &Context,
    searcher: &Searcher<T>,
    weights: Weights,
    count: usize,
    random: &mut Random,
) -> Result<Vec<u32>> {
    let metric = searcher.points.measure.metric;
    let squares = searcher.points.measured_by(if metric.is_angular() { metric } else { Metric::SquaredEuclidean });
    let screen = Some(searcher).filter(|searcher| searcher.can_screen());
    Seeder { source: &squares, weights, spacing: Some(4.0), screen }.choose(context, count, random)
}

/// Seeds for k-medoids: a row's cost is its distance to the nearest seed.
pub fn for_medoids<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    weights: Weights,
    count: usize,
    random: &mut Random,
) -> Result<Vec<u32>> {
    let spacing = source.obeys_triangle_inequality().then_some(2.0);
    Seeder { source, weights, spacing, screen: None }.choose(context, count, random)
}

struct Seeder<'a, T: Float> {
    source: &'a dyn Source<T>,
    weights: Weights<'a>,
    /// A trial cannot win a row if it is this many times the row's cost away from the row's seed.
    spacing: Option<f64>,
    screen: Option<&'a Searcher<'a, T>>,
}

/// Consecutive rows, and what each trial would do to them.
#[derive(Default)]
struct Block<T: Float> {
    first: usize,
    costs: Vec<T>,
    /// The place among the seeds of each row's nearest.
    owners: Vec<u32>,
    /// The weighted sum of `costs`, and of each 64 of them.
    total: f64,
    subtotals: Vec<f64>,
    /// The rows that were measured against all trials.
    exposed: Vec<u32>,
    /// For each panel of `exposed` and each trial: the new costs, and the lanes where they are lower.
    offers: Vec<Lanes<T>>,
    won: Vec<u64>,
    /// Where bytes screened the rows instead: each trial that wins a row, with the row and its new cost.
    screened: Vec<(usize, u32, T)>,
    gains: Vec<f64>,
}

type Buffers<T> = (Panel<T>, Scratch<T>);

impl<T: Float> Seeder<'_, T> {
    /// Returns `count` different rows.
    fn choose(&self, context: &Context, count: usize, random: &mut Random) -> Result<Vec<u32>> {
        let (rows, trials) = (self.source.rows(), 2 + (count as f64).ln() as usize);
        let size = rows_per_task(self.source.cost() * 4).min(4096);
        let mut blocks: Vec<_> = crate::parallel::blocks(rows, size).map(|rows| Block::new(rows)).collect();
        blocks.iter_mut().for_each(|block| block.add_up(self.weights));
        let mut seeds: Vec<u32> = Vec::with_capacity(count);
        let mut sweeper = Sweeper::default();
        context.begin("seeding", count);
        while seeds.len() < count {
            let total: f64 = blocks.iter().map(|block| block.total).sum();
            if total <= 0.0 {
                break;
            }
            let draws = if seeds.is_empty() { 1 } else { trials };
            let trials: Vec<u32> = (0..draws).map(|_| self.draw(&blocks, random.unit() * total)).collect();
            let safe_costs = self.safe_costs(context, &mut sweeper, &trials, &seeds)?;
            // Among few seeds, the trials win so many rows that a screen would save nothing.
            let targets = self.screen.filter(|_| seeds.len() > draws).map(|searcher| {
                let rows = searcher.points.coordinates();
                searcher.targets(Table::Double(Matrix::new(&rows.gather(&trials), rows.columns())))
            });
            if seeds.is_empty() {
                blocks.iter_mut().for_each(|block| block.costs.fill(T::INFINITY));
            }
            context.sized(rows * self.source.cost() * 16).map_with(&mut blocks, |buffers, block| {
                self.score(block, &trials, &safe_costs, targets.as_ref(), buffers)
            })?;
            let gain = |trial: usize| blocks.iter().map(|block| block.gains[trial]).sum::<f64>();
            let winner = (0..draws).min_by(|&a, &b| gain(b).total_cmp(&gain(a))).unwrap_or_default();
            context.sized(rows * 32).map(&mut blocks, |block| {
                block.accept(winner, (seeds.len(), trials[winner]), self.weights);
                Ok(())
            })?;
            seeds.push(trials[winner]);
            context.advance(1);
        }
        if seeds.len() < count {
            // Every row that counts lies on a seed, so any others will do, those with weight first.
            let taken: std::collections::HashSet<u32> = seeds.iter().copied().collect();
            seeds
                .extend(random.distinct_rows(rows, count, self.weights).into_iter().filter(|row| !taken.contains(row)));
            seeds.truncate(count);
        }
        Ok(seeds)
    }

    /// The row at which the running total of weighted costs passes `target`.
    fn draw(&self, blocks: &[Block<T>], mut target: f64) -> u32 {
        let block = &blocks[pick(blocks.iter().map(|block| block.total), &mut target)];
        let first = LANES * pick(block.subtotals.iter().copied(), &mut target);
        let rows = (block.first + first..).zip(&block.costs[first..]).take(LANES);
        (block.first + first + pick(rows.map(|(row, cost)| self.weights.of(row) * cost.to_f64()), &mut target)) as u32
    }

    /// For each seed, the cost up to which its rows are safe from all `trials`.
    fn safe_costs(&self, context: &Context, sweeper: &mut Sweeper<T>, trials: &[u32], seeds: &[u32]) -> Result<Vec<T>> {
        let Some(spacing) = self.spacing.filter(|_| !seeds.is_empty()) else {
            return Ok(vec![T::ZERO; seeds.len().max(1)]);
        };
        let mut nearest = vec![T::INFINITY; seeds.len()];
        sweeper.sweep(context, self.source, seeds, trials, |first, lanes, tile| {
            for (nearest, distances) in nearest[first..].iter_mut().zip(tile) {
                *nearest = distances[..lanes.len()].iter().fold(*nearest, |a, &b| a.lesser(b));
            }
        })?;
        nearest.iter_mut().for_each(|cost| *cost /= T::from_f64(spacing));
        Ok(nearest)
    }

    fn score(
        &self,
        block: &mut Block<T>,
        trials: &[u32],
        safe_costs: &[T],
        targets: Option<&Targets>,
        (panel, scratch): &mut Buffers<T>,
    ) -> Result<()> {
        block.expose(safe_costs);
        let Block { first, costs, exposed, offers, won, screened, gains, .. } = block;
        let (first, costs) = (*first, &costs[..]);
        let cost = |row: u32| costs[row as usize - first];
        *gains = vec![0.0; trials.len()];
        screened.clear();
        if let Some((searcher, targets)) = self.screen.zip(targets) {
            let per_square = if searcher.points.measure.metric.is_angular() { 0.5 } else { 1.0 };
            let take = |row, trial, square| {
                let new = T::from_f64(per_square * square);
                if new < cost(row) {
                    screened.push((trial, row, new));
                    gains[trial] += self.weights.of(row as usize) * (cost(row) - new).to_f64();
                }
            };
            searcher.screen(targets, exposed, |row| cost(row).to_f64() / per_square, scratch, take);
        }
        offers.resize(offers.len().max(exposed.len().div_ceil(LANES) * trials.len()), Lanes::default());
        won.clear();
        for (rows, offers) in exposed.chunks(LANES).zip(offers.chunks_mut(trials.len())) {
            let (mut current, mut weights) = (Lanes::default(), Lanes::splat(1.0));
            current.iter_mut().zip(rows).for_each(|(current, &row)| *current = cost(row));
            if let Some(all) = self.weights.0 {
                weights.iter_mut().zip(rows).for_each(|(weight, &row)| *weight = all[row as usize]);
            }
            self.source.pack(rows, panel);
            self.source.tile(trials, panel, offers)?;
            vectorized!(|simd| for (gain, new) in gains.iter_mut().zip(&*offers) {
                let mut savings = Lanes::default();
                for lane in 0..LANES {
                    savings[lane] = weights[lane] * T::ZERO.greater(current[lane] - new[lane]).to_f64();
                }
                *gain += savings.sum(simd);
                won.push(new.below(simd, &current) & first_lanes(rows.len()));
            });
        }
        Ok(())
    }
}

impl<T: Float> Block<T> {
    /// Equal costs, so that the first seed is drawn by weight alone.
    fn new(rows: std::ops::Range<usize>) -> Self {
        Self {
            first: rows.start,
            costs: vec![T::from(1u8); rows.len()],
            owners: vec![0; rows.len()],
            ..Self::default()
        }
    }

    /// Lists the rows that cost more than is safe for their seed.
    fn expose(&mut self, safe_costs: &[T]) {
        self.exposed.resize(self.costs.len(), 0);
        let (exposed, mut count) = (&mut self.exposed[..], 0);
        for (row, (&cost, &owner)) in (self.first as u32..).zip(self.costs.iter().zip(&self.owners)) {
            exposed[count] = row;
            count += usize::from(cost > safe_costs[owner as usize]);
        }
        self.exposed.truncate(count);
    }

    fn accept(&mut self, trial: usize, (owner, seed): (usize, u32), weights: Weights) {
        let (costs, owners, first, mut changed) = (&mut self.costs[..], &mut self.owners[..], self.first, false);
        let mut win = |row: u32, cost| {
            (costs[row as usize - first], owners[row as usize - first], changed) = (cost, owner as u32, true)
        };
        let panels = self.offers.iter().zip(&self.won).skip(trial).step_by(self.gains.len());
        for (rows, (new, &won)) in self.exposed.chunks(LANES).zip(panels) {
            set_bits(won).for_each(|lane| win(rows[lane], new[lane]));
        }
        self.screened.iter().filter(|won| won.0 == trial).for_each(|&(_, row, cost)| win(row, cost));
        // Whatever rounding made of it, a seed must never be drawn again.
        let own = self.costs.get_mut((seed as usize).wrapping_sub(self.first)).map(|cost| *cost = T::ZERO);
        if own.is_some() || changed {
            self.add_up(weights);
        }
    }

    fn add_up(&mut self, weights: Weights) {
        self.subtotals.resize(self.costs.len().div_ceil(LANES), 0.0);
        vectorized!(|simd| for (at, (costs, sum)) in self.costs.chunks(LANES).zip(&mut self.subtotals).enumerate() {
            let mut shares = Lanes::splat(0.0);
            match <&[T; LANES]>::try_from(costs) {
                Ok(costs) if weights.0.is_none() => (0..LANES).for_each(|lane| shares[lane] = costs[lane].to_f64()),
                _ => (0..costs.len())
                    .for_each(|lane| shares[lane] = weights.of(self.first + at * LANES + lane) * costs[lane].to_f64()),
            }
            *sum = shares.sum(simd);
        });
        self.total = self.subtotals.iter().sum();
    }
}

/// The place of the share in which `target` falls, or of the last that is not zero. Leaves `target` relative to it.
fn pick(shares: impl Iterator<Item = f64>, target: &mut f64) -> usize {
    let (mut chosen, mut left) = (0, *target);
    for (place, share) in shares.enumerate().filter(|&(_, share)| share > 0.0) {
        (chosen, *target) = (place, left);
        if left < share {
            break;
        }
        left -= share;
    }
    chosen
}
