//! BUILD (Kaufman and Rousseeuw 1990): add the row that lowers the loss most, k times.
//!
//! A row's gain only shrinks as medoids are added, so an old gain is a bound, and few rows need a new one (Minoux 1978).

use super::Problem;
use super::medoids::Medoids;
use super::scoring::{Score, Scorer};
use crate::error::Result;
use crate::float::Float;
use crate::memory;
use crate::parallel::Context;
use crate::simd::LANES;

/// The candidates that are scored first: few, since the best is often among them. Later batches double.
const FIRST_BATCH: usize = 2 * LANES;
/// Gains are partly summed in the data's float width, so a bound may fall short by this many roundings.
const ROUNDINGS_IN_A_GAIN: f64 = 64.0;

pub fn build<'a, T: Float>(context: &Context, problem: &'a Problem<'a, T>, count: usize) -> Result<Medoids<'a, T>> {
    context.begin("build", count);
    let first = most_central(context, problem)?;
    let mut medoids = Medoids::new(context, problem, vec![first])?;
    let mut bounds = memory::filled(f64::INFINITY, problem.source.rows())?;
    while medoids.rows.len() < count {
        let best = best_addition(context, &medoids, &mut bounds)?;
        let column = medoids.column(context, best)?;
        medoids.swap_in(context, &column, medoids.rows.len())?;
        context.advance(1);
    }
    Ok(medoids)
}

/// The best single medoid, which is the best swap for any other.
fn most_central<T: Float>(context: &Context, problem: &Problem<T>) -> Result<u32> {
    let any = problem.candidates[0];
    let medoids = Medoids::new(context, problem, vec![any])?;
    let scores = Scorer::new(&medoids)?.score(context, &medoids, problem.candidates.chunks(LANES))?;
    let no_swap = Score { candidate: any, gain: 0.0, slot: 0, change: 0.0 };
    let best = scores.into_iter().chain([no_swap]).min_by(Score::by_change).unwrap_or(no_swap);
    Ok(best.candidate)
}

/// The candidate that gains most; the lowest of equals. Tightens the `bounds` of those that it scores.
fn best_addition<T: Float>(context: &Context, medoids: &Medoids<T>, bounds: &mut [f64]) -> Result<u32> {
    let scorer = Scorer::new(medoids)?;
    let candidates = medoids.problem.candidates.iter().copied();
    let mut unscored = memory::collected(candidates.filter(|&row| !medoids.is_medoid[row as usize]))?;
    let mut best = u32::MAX;
    let mut best_gain = f64::NEG_INFINITY;
    let mut batch = FIRST_BATCH;
    while !unscored.is_empty() {
        let promising = take_highest(&mut unscored, bounds, batch)?;
        for Score { candidate, gain, .. } in scorer.score(context, medoids, promising.chunks(LANES))? {
            bounds[candidate as usize] = gain;
            if gain > best_gain || (gain == best_gain && candidate < best) {
                best = candidate;
                best_gain = gain;
            }
        }
        let needed = best_gain * (1.0 - ROUNDINGS_IN_A_GAIN * T::ROUNDING);
        unscored.retain(|&row| bounds[row as usize] >= needed);
        batch *= 2;
    }
    Ok(best)
}

/// Takes out the `count` rows with the highest bounds and any that tie with them, in their order.
fn take_highest(rows: &mut Vec<u32>, bounds: &[f64], count: usize) -> Result<Vec<u32>> {
    let mut ranked = memory::collected(rows.iter().map(|&row| bounds[row as usize]))?;
    let last = count.min(rows.len()) - 1;
    let (_, &mut cutoff, _) = ranked.select_nth_unstable_by(last, |a, b| b.total_cmp(a));
    memory::collected(rows.extract_if(.., |row| bounds[*row as usize] >= cutoff))
}
