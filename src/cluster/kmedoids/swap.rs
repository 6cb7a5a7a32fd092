//! The swap phase. Scores only nominate: each swap is checked against the current medoids in float64 before it is made.

use super::Ending;
use super::medoids::Medoids;
use super::scoring::{Score, Scorer};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;

/// Panels scored between swaps: few while swaps are frequent and scores soon stale, many once they are rare.
const BATCH: std::ops::RangeInclusive<usize> = 4..=256;
/// Between full passes, the best candidates are searched on their own: this many for each medoid.
const FAVOURITES: usize = 8;
/// Among clusters of up to this many rows, many good candidates name the same spare medoid, and are each worth a try.
const SMALL_CLUSTER: usize = 32;

fn try_swap<T: Float>(context: &Context, medoids: &mut Medoids<T>, candidate: u32) -> Result<bool> {
    let column = medoids.column(context, candidate)?;
    let Some(slot) = medoids.best_slot(&column) else { return Ok(false) };
    medoids.swap_in(context, &column, slot).map(|()| true)
}

/// PAM (Kaufman and Rousseeuw 1990): each step makes the best of all swaps.
pub fn best_first<T: Float>(context: &Context, medoids: &mut Medoids<T>, max_steps: usize) -> Result<Ending> {
    context.begin("swaps", max_steps);
    for steps in 1..=max_steps {
        let tasks = medoids.problem.candidates.chunks(LANES);
        let best = Scorer::new(medoids).score(context, medoids, tasks)?.into_iter().min_by(Score::by_change);
        if !best.map_or(Ok(false), |best| try_swap(context, medoids, best.candidate))? {
            return Ok(Ending { steps, converged: true });
        }
        context.advance(1);
    }
    Ok(Ending { steps: max_steps, converged: false })
}

/// FasterPAM (Schubert and Rousseeuw 2021): swaps as soon as it pays, until all candidates in a row fail.
pub fn eagerly<T: Float>(
    context: &Context,
    medoids: &mut Medoids<T>,
    max_steps: usize,
    random: &mut Random,
) -> Result<Ending> {
    let mut tasks: Vec<&[u32]> = medoids.problem.candidates.chunks(LANES).collect();
    random.shuffle(&mut tasks);
    // A small share of many rows goes stale no sooner, and keeps more cores busy.
    let least = (tasks.len() / 48).clamp(*BATCH.start(), 64);
    let (mut scorer, mut fruitless, mut batch) = (Scorer::new(medoids), 0, least);
    for steps in 1..=max_steps {
        context.begin("swaps", tasks.len());
        let (mut left, mut seen) = (&tasks[..], Vec::new());
        while !left.is_empty() {
            let scored;
            (scored, left) = left.split_at(batch.min(left.len()).min(tasks.len() - fruitless));
            let scores = scorer.score(context, medoids, scored.iter().copied())?;
            if swap_best_of_each_slot(context, medoids, &scores)? {
                (scorer, fruitless, batch) = (Scorer::new(medoids), 0, (batch / 2).max(least));
            } else {
                (fruitless, batch) = (fruitless + scored.len(), (batch * 2).min(*BATCH.end()));
            }
            if fruitless == tasks.len() {
                return Ok(Ending { steps, converged: true });
            }
            seen.extend(scores);
            context.advance(scored.len());
        }
        if polish(context, medoids, seen)? {
            (scorer, fruitless) = (Scorer::new(medoids), 0);
        }
    }
    Ok(Ending { steps: max_steps, converged: false })
}

/// Late swaps are small moves that set off others. Settling them among a few favourites saves whole passes.
fn polish<T: Float>(context: &Context, medoids: &mut Medoids<T>, mut seen: Vec<Score>) -> Result<bool> {
    seen.sort_unstable_by(Score::by_change);
    let mut counts = vec![0; medoids.rows.len()];
    let wanted = FAVOURITES.min(seen.len() / counts.len() / 4);
    seen.retain(|score| {
        counts[score.slot as usize] += 1;
        counts[score.slot as usize] <= wanted
    });
    let mut chosen = medoids.is_medoid.clone();
    seen.iter().for_each(|score| chosen[score.candidate as usize] = true);
    let favourites: Vec<u32> = medoids.problem.candidates.iter().copied().filter(|&row| chosen[row as usize]).collect();
    for round in 0.. {
        let scores = Scorer::new(medoids).score(context, medoids, favourites.chunks(LANES))?;
        if !swap_best_of_each_slot(context, medoids, &scores)? {
            return Ok(round > 0);
        }
    }
    unreachable!("each round lowers the loss")
}

fn swap_best_of_each_slot<T: Float>(context: &Context, medoids: &mut Medoids<T>, scores: &[Score]) -> Result<bool> {
    let mut promising: Vec<_> = scores.iter().filter(|score| score.change < 0.0).collect();
    promising.sort_unstable_by(|a, b| a.by_change(b));
    let (mut tried, mut swapped) = (vec![false; medoids.rows.len()], false);
    let retries = medoids.nearest.len() <= SMALL_CLUSTER * medoids.rows.len();
    for score in promising {
        if !tried[score.slot as usize] {
            let made = try_swap(context, medoids, score.candidate)?;
            (swapped, tried[score.slot as usize]) = (swapped | made, !(made && retries));
        }
    }
    Ok(swapped)
}
