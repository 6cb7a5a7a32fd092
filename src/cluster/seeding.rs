//! Greedy k-means++ (Arthur and Vassilvitskii 2007), for any source of distances.
//!
//! Each round draws a few trial rows in proportion to their cost, and keeps the one that lowers the total most. One
//! pass scores all trials, and skips rows that the triangle inequality shows no trial can win (Raff 2021).

use std::ops::Range;

use crate::distance::kernel::panel::Panel;
use crate::distance::search::nearest::{Scratch, Searcher, Targets};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::random::Random;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// By the triangle inequality, a trial that is twice as far from a row's seed as the row is cannot win the row.
const SAFE_RATIO: f64 = 2.0;
/// Blocks are sized for this many trials, whatever their number, so that it does not change how sums round.
const TYPICAL_TRIALS: usize = 4;
/// A block's costs and offers should stay in the cache between scoring and accepting.
const MAX_BLOCK_ROWS: usize = 4096;
/// Packing a row for so few trials costs about as much as this many distances.
const DISTANCES_PER_ROW: usize = 16;
/// Keeping a row's cost up to date costs about as much as this many kernel terms.
const TERMS_PER_UPDATE: usize = 32;

/// Seeds for k-means: a row's cost is its squared distance to the nearest seed.
pub fn for_means<T: Float>(
    context: &Context,
    searcher: &Searcher<T>,
    weights: Weights,
    count: usize,
    trials: Option<usize>,
    random: &mut Random,
) -> Result<Vec<u32>> {
    let squares = searcher.points.squared();
    let screener = searcher.can_screen().then_some(searcher);
    let seeder = Seeder { source: &squares, weights, safe_ratio: Some(SAFE_RATIO * SAFE_RATIO), screener };
    seeder.choose(context, count, trials.unwrap_or(usual_trials(count)), random)
}

/// Seeds for k-medoids: a row's cost is its distance to the nearest seed.
pub fn for_medoids<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    weights: Weights,
    count: usize,
    random: &mut Random,
) -> Result<Vec<u32>> {
    let safe_ratio = source.obeys_triangle_inequality().then_some(SAFE_RATIO);
    let seeder = Seeder { source, weights, safe_ratio, screener: None };
    seeder.choose(context, count, usual_trials(count), random)
}

/// As in scikit-learn.
fn usual_trials(seeds: usize) -> usize {
    2 + (seeds as f64).ln() as usize
}

struct Seeder<'a, T: Float> {
    source: &'a dyn Source<T>,
    weights: Weights<'a>,
    /// A trial cannot win a row if it is this many times the row's cost away from the row's seed.
    safe_ratio: Option<f64>,
    /// Rules trials out by rows rounded to bytes.
    screener: Option<&'a Searcher<'a, T>>,
}

/// One round's trials.
struct Trials<T> {
    rows: Vec<u32>,
    /// For each seed, the cost up to which its rows are safe from all trials.
    safe_costs: Vec<T>,
    /// The same rows for the screener, if it is used.
    targets: Option<Targets>,
}

/// The trial that becomes a seed.
#[derive(Clone, Copy)]
struct Winner {
    /// Its places among the trials and among the seeds.
    trial: usize,
    seed: u32,
    row: u32,
}

/// A trial would lower a row's cost to `cost`.
struct Offer<T> {
    trial: usize,
    row: u32,
    cost: T,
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
    new_costs: Vec<Lanes<T>>,
    won: Vec<u64>,
    /// For the rows that were screened instead.
    offers: Vec<Offer<T>>,
    /// By how much each trial would lower `total`.
    gains: Vec<f64>,
}

#[derive(Default)]
struct Buffers<T: Float> {
    panel: Panel<T>,
    screen: Scratch<T>,
}

impl<T: Float> Seeder<'_, T> {
    /// Returns `count` different rows.
    fn choose(&self, context: &Context, count: usize, trial_count: usize, random: &mut Random) -> Result<Vec<u32>> {
        let rows = self.source.rows();
        let scoring = context.sized(rows * self.source.cost() * DISTANCES_PER_ROW);
        let updating = context.sized(rows * TERMS_PER_UPDATE);
        let size = rows_per_task(self.source.cost() * TYPICAL_TRIALS).min(MAX_BLOCK_ROWS);
        let mut blocks = updating.map(blocks(rows, size), |rows| Block::new(rows, self.weights))?;
        let mut seeds: Vec<u32> = memory::with_capacity(count)?;
        let mut sweeper = Sweeper::default();
        context.begin("seeding", count);
        while seeds.len() < count {
            let total: f64 = blocks.iter().map(|block| block.total).sum();
            if total <= 0.0 {
                return self.fill_up(seeds, count, random);
            }
            let draws = if seeds.is_empty() { 1 } else { trial_count };
            let drawn = self.draw_rows(context, &blocks, total, draws, random)?;
            let trials = self.prepare(context, &mut sweeper, drawn, &seeds)?;
            scoring.map_with(&mut blocks, |buffers, block| {
                if seeds.is_empty() {
                    block.costs.fill(T::INFINITY);
                }
                self.score(context, block, &trials, buffers)
            })?;
            let trial = best_trial(&blocks, draws)?;
            let winner = Winner { trial, seed: seeds.len() as u32, row: trials.rows[trial] };
            updating.map(&mut blocks, |block| {
                block.accept(winner, self.weights);
                Ok(())
            })?;
            seeds.push(winner.row);
            context.advance(1);
        }
        Ok(seeds)
    }

    /// Once every row that counts lies on a seed, any others will do, those with weight first.
    fn fill_up(&self, mut seeds: Vec<u32>, count: usize, random: &mut Random) -> Result<Vec<u32>> {
        let mut is_seed = memory::filled(false, self.source.rows())?;
        for &seed in &seeds {
            is_seed[seed as usize] = true;
        }
        let drawn = random.distinct_rows(self.source.rows(), count, self.weights)?;
        let missing = count - seeds.len();
        seeds.extend(drawn.into_iter().filter(|&row| !is_seed[row as usize]).take(missing));
        Ok(seeds)
    }

    /// Draws `count` rows in proportion to their weighted costs, which add up to `total`.
    fn draw_rows(
        &self,
        context: &Context,
        blocks: &[Block<T>],
        total: f64,
        count: usize,
        random: &mut Random,
    ) -> Result<Vec<u32>> {
        let mut rows = memory::with_capacity(count)?;
        let mut pacer = context.pacer(blocks.len() + 2 * LANES);
        for _ in 0..count {
            pacer.step()?;
            rows.push(self.row_at(blocks, random.unit() * total));
        }
        Ok(rows)
    }

    /// The row at which the running total of weighted costs passes `target`.
    fn row_at(&self, blocks: &[Block<T>], mut target: f64) -> u32 {
        let block = &blocks[pick(blocks.iter().map(|block| block.total), &mut target)];
        let place = LANES * pick(block.subtotals.iter().copied(), &mut target);
        let first = block.first + place;
        let rows = (first..).zip(&block.costs[place..]).take(LANES);
        let lane = pick(rows.map(|(row, cost)| self.weights.of(row) * cost.to_f64()), &mut target);
        (first + lane) as u32
    }

    fn prepare(&self, context: &Context, sweeper: &mut Sweeper<T>, rows: Vec<u32>, seeds: &[u32]) -> Result<Trials<T>> {
        let safe_costs = self.safe_costs(context, sweeper, &rows, seeds)?;
        let mut targets = None;
        // Among few seeds, the trials win so many rows that a screen would save nothing.
        if let Some(screener) = self.screener.filter(|_| seeds.len() > rows.len()) {
            let table = screener.points.original;
            let values = table.gather(&rows)?;
            targets = Some(screener.targets(context, Table::Double(Matrix::new(&values, table.columns())))?);
        }
        Ok(Trials { rows, safe_costs, targets })
    }

    fn safe_costs(&self, context: &Context, sweeper: &mut Sweeper<T>, trials: &[u32], seeds: &[u32]) -> Result<Vec<T>> {
        let Some(safe_ratio) = self.safe_ratio.filter(|_| !seeds.is_empty()) else {
            return memory::zeros(seeds.len().max(1));
        };
        let mut to_nearest_trial = memory::filled(T::INFINITY, seeds.len())?;
        sweeper.sweep(context, self.source, seeds, trials, |first, lanes, tile| {
            for (least, costs) in to_nearest_trial[first..].iter_mut().zip(tile) {
                *least = costs[..lanes.len()].iter().fold(*least, |a, &b| a.lesser(b));
            }
        })?;
        for cost in &mut to_nearest_trial {
            *cost /= T::from_f64(safe_ratio);
        }
        Ok(to_nearest_trial)
    }

    /// Works out what each trial would do to a block.
    fn score(
        &self,
        context: &Context,
        block: &mut Block<T>,
        trials: &Trials<T>,
        buffers: &mut Buffers<T>,
    ) -> Result<()> {
        block.gains.clear();
        memory::resize(&mut block.gains, trials.rows.len(), 0.0)?;
        block.offers.clear();
        block.expose(&trials.safe_costs);
        if let Some((screener, targets)) = self.screener.zip(trials.targets.as_ref()) {
            self.screen(block, screener, targets, &mut buffers.screen)?;
        }
        self.measure(context, block, &trials.rows, &mut buffers.panel)
    }

    /// Scores the exposed rows that bytes can decide, and takes them off the list.
    fn screen(
        &self,
        block: &mut Block<T>,
        screener: &Searcher<T>,
        trials: &Targets,
        scratch: &mut Scratch<T>,
    ) -> Result<()> {
        let first = block.first;
        let costs = &block.costs[..];
        let cost_of = |row: u32| costs[row as usize - first];
        let per_square = screener.points.measure().cost_per_square();
        let mut outcome = Ok(());
        let offer = |row, trial: usize, square| {
            let cost = T::from_f64(per_square * square);
            if cost < cost_of(row) && outcome.is_ok() {
                block.gains[trial] += self.weights.of(row as usize) * (cost_of(row) - cost).to_f64();
                outcome = memory::push(&mut block.offers, Offer { trial, row, cost });
            }
        };
        screener.screen(trials, &mut block.exposed, |row| cost_of(row).to_f64() / per_square, scratch, offer);
        outcome
    }

    /// Scores the exposed rows against all `trials`.
    fn measure(&self, context: &Context, block: &mut Block<T>, trials: &[u32], panel: &mut Panel<T>) -> Result<()> {
        let Block { first, costs, exposed, new_costs, won, gains, .. } = block;
        let first = *first;
        let costs = &costs[..];
        let needed = exposed.len().div_ceil(LANES) * trials.len();
        memory::resize(new_costs, needed.max(new_costs.len()), Lanes::default())?;
        won.clear();
        memory::make_room(won, needed)?;
        let mut pacer = context.pacer(LANES * trials.len() * self.source.cost());
        for (rows, new_costs) in exposed.chunks(LANES).zip(new_costs.chunks_mut(trials.len())) {
            pacer.step()?;
            let mut old = Lanes::default();
            for (old, &row) in old.iter_mut().zip(rows) {
                *old = costs[row as usize - first];
            }
            let mut weights = Lanes::splat(1.0);
            if let Some(all) = self.weights.0 {
                for (weight, &row) in weights.iter_mut().zip(rows) {
                    *weight = all[row as usize];
                }
            }
            self.source.pack(rows, panel);
            self.source.tile(trials, panel, new_costs)?;
            vectorized!(|simd| for (gain, new) in gains.iter_mut().zip(&*new_costs) {
                let mut savings = Lanes::default();
                for lane in 0..LANES {
                    savings[lane] = weights[lane] * T::ZERO.greater(old[lane] - new[lane]).to_f64();
                }
                *gain += savings.sum(simd);
                won.push(new.below(simd, &old) & first_lanes(rows.len()));
            });
        }
        Ok(())
    }
}

/// The place of the trial that gains most; the first of equals.
fn best_trial<T: Float>(blocks: &[Block<T>], trials: usize) -> Result<usize> {
    let mut gains = memory::zeros::<f64>(trials)?;
    for block in blocks {
        for (total, gain) in gains.iter_mut().zip(&block.gains) {
            *total += gain;
        }
    }
    Ok((0..trials).min_by(|&a, &b| gains[b].total_cmp(&gains[a])).unwrap_or_default())
}

impl<T: Float> Block<T> {
    /// Equal costs, so that the first seed is drawn by weight alone.
    fn new(rows: Range<usize>, weights: Weights) -> Result<Self> {
        let costs = memory::filled(T::ONE, rows.len())?;
        let owners = memory::zeros(rows.len())?;
        let subtotals = memory::zeros(rows.len().div_ceil(LANES))?;
        let mut block = Self { first: rows.start, costs, owners, subtotals, ..Self::default() };
        block.add_up(weights);
        Ok(block)
    }

    /// Lists the rows that cost more than is safe for their seed.
    fn expose(&mut self, safe_costs: &[T]) {
        self.exposed.resize(self.costs.len(), 0);
        let exposed = &mut self.exposed[..];
        let mut count = 0;
        for (row, (&cost, &owner)) in (self.first as u32..).zip(self.costs.iter().zip(&self.owners)) {
            exposed[count] = row;
            count += usize::from(cost > safe_costs[owner as usize]);
        }
        self.exposed.truncate(count);
    }

    /// Gives the winner the rows that it is nearest to.
    fn accept(&mut self, winner: Winner, weights: Weights) {
        let first = self.first;
        let costs = &mut self.costs[..];
        let owners = &mut self.owners[..];
        let mut changed = false;
        let mut give = |row: u32, cost| {
            costs[row as usize - first] = cost;
            owners[row as usize - first] = winner.seed;
            changed = true;
        };
        let trials = self.gains.len();
        let panels = self.new_costs.iter().zip(&self.won).skip(winner.trial).step_by(trials);
        for (rows, (new, &won)) in self.exposed.chunks(LANES).zip(panels) {
            set_bits(won).for_each(|lane| give(rows[lane], new[lane]));
        }
        for offer in self.offers.iter().filter(|offer| offer.trial == winner.trial) {
            give(offer.row, offer.cost);
        }
        // Whatever rounding made of it, a seed must never be drawn again.
        if (first..first + costs.len()).contains(&(winner.row as usize)) {
            costs[winner.row as usize - first] = T::ZERO;
            changed = true;
        }
        if changed {
            self.add_up(weights);
        }
    }

    fn add_up(&mut self, weights: Weights) {
        vectorized!(|simd| for (at, (costs, sum)) in self.costs.chunks(LANES).zip(&mut self.subtotals).enumerate() {
            let mut weighted = Lanes::splat(0.0);
            match <&[T; LANES]>::try_from(costs) {
                Ok(costs) if weights.0.is_none() => {
                    for lane in 0..LANES {
                        weighted[lane] = costs[lane].to_f64();
                    }
                }
                _ => {
                    for lane in 0..costs.len() {
                        weighted[lane] = weights.of(self.first + at * LANES + lane) * costs[lane].to_f64();
                    }
                }
            }
            *sum = weighted.sum(simd);
        });
        self.total = self.subtotals.iter().sum();
    }
}

/// The place of the share in which `target` falls, or of the last that is not zero. Leaves `target` relative to it.
fn pick(shares: impl Iterator<Item = f64>, target: &mut f64) -> usize {
    let mut chosen = 0;
    let mut left = *target;
    for (place, share) in shares.enumerate().filter(|&(_, share)| share > 0.0) {
        chosen = place;
        *target = left;
        if left < share {
            break;
        }
        left -= share;
    }
    chosen
}
