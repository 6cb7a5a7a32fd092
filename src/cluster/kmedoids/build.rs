//! BUILD (Kaufman and Rousseeuw 1990): add the row that lowers the loss most, k times.
//!
//! A row's gain only shrinks as medoids are added, so an old gain is a bound, and few rows need a new one (Minoux 1978).

use super::Problem;
use super::medoids::Medoids;
use super::scoring::{Score, Scorer};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::LANES;

pub fn build<'a, T: Float>(context: &Context, problem: &'a Problem<'a, T>, count: usize) -> Result<Medoids<'a, T>> {
    let (candidates, any) = (&problem.candidates, problem.candidates[0]);
    context.begin("build", count);
    // The best single medoid is the best swap for any other.
    let mut medoids = Medoids::new(context, problem, vec![any])?;
    let scores = Scorer::new(&medoids).score(context, &medoids, candidates.chunks(LANES))?;
    let kept = Score { candidate: any, gain: 0.0, slot: 0, change: 0.0 };
    let first = scores.into_iter().chain([kept]).min_by(Score::by_change).unwrap_or(kept);
    medoids = Medoids::new(context, problem, vec![first.candidate])?;

    let mut bounds = vec![f64::INFINITY; problem.source.rows()];
    while medoids.rows.len() < count {
        let scorer = Scorer::new(&medoids);
        let mut stale: Vec<u32> = candidates.iter().copied().filter(|&row| !medoids.is_medoid[row as usize]).collect();
        let (mut best, mut batch) = ((f64::NEG_INFINITY, u32::MAX), 2 * LANES);
        while !stale.is_empty() {
            let mut highest: Vec<f64> = stale.iter().map(|&row| -bounds[row as usize]).collect();
            let cutoff = -*highest.select_nth_unstable_by(batch.min(stale.len()) - 1, f64::total_cmp).1;
            let chosen: Vec<u32> = stale.extract_if(.., |row| bounds[*row as usize] >= cutoff).collect();
            for Score { candidate, gain, .. } in scorer.score(context, &medoids, chosen.chunks(LANES))? {
                bounds[candidate as usize] = gain;
                best = if gain > best.0 || (gain == best.0 && candidate < best.1) { (gain, candidate) } else { best };
            }
            stale.retain(|&row| bounds[row as usize] >= best.0 * (1.0 - 64.0 * T::ROUNDING));
            batch *= 2;
        }
        let column = medoids.column(context, best.1)?;
        medoids.swap_in(context, &column, medoids.rows.len())?;
        context.advance(1);
    }
    Ok(medoids)
}
