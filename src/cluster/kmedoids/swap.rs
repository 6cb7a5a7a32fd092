//! The swap phase. Scores only nominate: each swap is checked against the current medoids in float64 before it is made.

use super::Outcome;
use super::medoids::Medoids;
use super::scoring::{Score, Scorer};
use crate::error::Result;
use crate::float::Float;
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;

/// Panels scored between swaps: few while swaps are frequent and scores soon stale, many once they are rare.
const MIN_BATCH: usize = 4;
const MAX_BATCH: usize = 256;
/// A small share of many rows goes stale no sooner, and keeps more cores busy. So the least batch grows to one part in
/// this many of all panels, up to a limit.
const BATCHES_PER_PASS: usize = 48;
const MAX_LEAST_BATCH: usize = 64;
/// Between full passes, the best candidates are searched on their own: this many for each medoid.
const FAVOURITES: usize = 8;
/// At most one candidate in this many is a favourite, or their rounds would cost as much as passes.
const CANDIDATES_PER_FAVOURITE: usize = 4;
/// Among clusters of up to this many rows, many good candidates name the same spare medoid, and are each worth a try.
const SMALL_CLUSTER: usize = 32;

/// PAM (Kaufman and Rousseeuw 1990): each step makes the best of all swaps.
pub fn best_first<T: Float>(context: &Context, medoids: &mut Medoids<T>, max_steps: usize) -> Result<Outcome> {
    context.begin("swaps", max_steps);
    for steps in 1..=max_steps {
        let panels = medoids.problem.candidates.chunks(LANES);
        let scores = Scorer::new(medoids)?.score(context, medoids, panels)?;
        let swapped = match scores.into_iter().min_by(Score::by_change) {
            Some(best) => try_swap(context, medoids, best.candidate)?,
            None => false,
        };
        if !swapped {
            return Ok(Outcome { steps, converged: true });
        }
        context.advance(1);
    }
    Ok(Outcome { steps: max_steps, converged: false })
}

/// FasterPAM (Schubert and Rousseeuw 2021): swaps as soon as it pays, until all candidates in a row fail.
pub fn eagerly<T: Float>(
    context: &Context,
    medoids: &mut Medoids<T>,
    max_steps: usize,
    random: &mut Random,
) -> Result<Outcome> {
    let mut panels = memory::collected(medoids.problem.candidates.chunks(LANES))?;
    random.shuffle(&mut panels);
    let least_batch = (panels.len() / BATCHES_PER_PASS).clamp(MIN_BATCH, MAX_LEAST_BATCH);
    let mut batch_size = least_batch;
    let mut scorer = Scorer::new(medoids)?;
    // The panels that have not been scored since the last swap.
    let mut untried = panels.len();
    for steps in 1..=max_steps {
        context.begin("swaps", panels.len());
        let mut pass_scores = Vec::new();
        let mut done = 0;
        while done < panels.len() {
            let size = batch_size.min(panels.len() - done).min(untried);
            let scores = scorer.score(context, medoids, panels[done..done + size].iter().copied())?;
            if swap_best_of_each_slot(context, medoids, &scores)? {
                scorer = Scorer::new(medoids)?;
                untried = panels.len();
                batch_size = (batch_size / 2).max(least_batch);
            } else {
                untried -= size;
                batch_size = (batch_size * 2).min(MAX_BATCH);
            }
            if untried == 0 {
                return Ok(Outcome { steps, converged: true });
            }
            memory::make_room(&mut pass_scores, scores.len())?;
            pass_scores.extend(scores);
            done += size;
            context.advance(size);
        }
        let favourites = favourites(medoids, pass_scores)?;
        if settle_among(context, medoids, &favourites)? {
            scorer = Scorer::new(medoids)?;
            untried = panels.len();
        }
    }
    Ok(Outcome { steps: max_steps, converged: false })
}

/// The medoids and the best few candidates for each slot, in the order of the candidates.
fn favourites<T: Float>(medoids: &Medoids<T>, mut scores: Vec<Score>) -> Result<Vec<u32>> {
    let slots = medoids.rows.len();
    let per_slot = FAVOURITES.min(scores.len() / slots / CANDIDATES_PER_FAVOURITE);
    let mut places_left = memory::filled(per_slot, slots)?;
    let mut is_favourite = memory::copied(&medoids.is_medoid)?;
    scores.sort_unstable_by(Score::by_change);
    for score in scores {
        if places_left[score.slot as usize] > 0 {
            places_left[score.slot as usize] -= 1;
            is_favourite[score.candidate as usize] = true;
        }
    }
    memory::collected(medoids.problem.candidates.iter().copied().filter(|&row| is_favourite[row as usize]))
}

/// Late swaps are small moves that set off others. Settling them among a few `favourites` saves whole passes. Returns
/// whether there was any.
fn settle_among<T: Float>(context: &Context, medoids: &mut Medoids<T>, favourites: &[u32]) -> Result<bool> {
    let mut any_swapped = false;
    loop {
        let scores = Scorer::new(medoids)?.score(context, medoids, favourites.chunks(LANES))?;
        if !swap_best_of_each_slot(context, medoids, &scores)? {
            return Ok(any_swapped);
        }
        any_swapped = true;
    }
}

/// Returns whether any swap was made.
fn swap_best_of_each_slot<T: Float>(context: &Context, medoids: &mut Medoids<T>, scores: &[Score]) -> Result<bool> {
    let mut promising = memory::collected(scores.iter().filter(|score| score.change < 0.0))?;
    promising.sort_unstable_by(|a, b| a.by_change(b));
    let has_small_clusters = medoids.nearest.len() <= SMALL_CLUSTER * medoids.rows.len();
    let mut is_open = memory::filled(true, medoids.rows.len())?;
    let mut any_swapped = false;
    for score in promising {
        if is_open[score.slot as usize] {
            let swapped = try_swap(context, medoids, score.candidate)?;
            is_open[score.slot as usize] = swapped && has_small_clusters;
            any_swapped |= swapped;
        }
    }
    Ok(any_swapped)
}

/// Swaps a candidate in if that lowers the loss, and returns whether it did.
fn try_swap<T: Float>(context: &Context, medoids: &mut Medoids<T>, candidate: u32) -> Result<bool> {
    let column = medoids.column(context, candidate)?;
    let Some(slot) = medoids.best_slot(&column)? else { return Ok(false) };
    medoids.swap_in(context, &column, slot)?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::kmedoids::Problem;
    use crate::distance::geometry::{Geometry, Name, Plan, Tables};
    use crate::matrix::{Matrix, Table, Weights, ids};
    use crate::parallel::unwatched;
    use crate::shortcuts::Shortcut;

    const ROWS: usize = 200;
    const TOLERANCE: f64 = 1e-9;

    /// The loss by its definition.
    struct Oracle<'a> {
        rows: Matrix<'a, f64>,
        weights: Weights<'a>,
    }

    impl Oracle<'_> {
        fn distance(&self, a: usize, b: usize) -> f64 {
            self.rows.row(a).iter().zip(self.rows.row(b)).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
        }

        fn loss(&self, medoids: &[u32]) -> f64 {
            let distances = |row| medoids.iter().map(move |&medoid| self.distance(row, medoid as usize));
            (0..ROWS).map(|row| self.weights.of(row) * distances(row).fold(f64::INFINITY, f64::min)).sum()
        }

        fn change(&self, medoids: &[u32], slot: usize, candidate: u32) -> f64 {
            let mut swapped = medoids.to_vec();
            swapped[slot] = candidate;
            self.loss(&swapped) - self.loss(medoids)
        }

        fn best_change(&self, medoids: &[u32], candidate: u32) -> f64 {
            (0..medoids.len()).map(|slot| self.change(medoids, slot, candidate)).fold(f64::INFINITY, f64::min)
        }
    }

    fn check_scores(context: &Context, oracle: &Oracle, medoids: &Medoids<f64>) -> Result<()> {
        let panels = medoids.problem.candidates.chunks(LANES);
        let scores = Scorer::new(medoids)?.score(context, medoids, panels)?;
        assert_eq!(scores.len() + medoids.rows.len(), medoids.problem.candidates.len());
        for Score { candidate, gain, slot, change } in scores {
            let with_candidate = [&medoids.rows[..], &[candidate]].concat();
            assert!((gain - (oracle.loss(&medoids.rows) - oracle.loss(&with_candidate))).abs() < TOLERANCE);
            assert!((change - oracle.change(&medoids.rows, slot as usize, candidate)).abs() < TOLERANCE);
            assert!((change - oracle.best_change(&medoids.rows, candidate)).abs() < TOLERANCE);
        }
        Ok(())
    }

    fn check_optimum(oracle: &Oracle, medoids: &Medoids<f64>) {
        assert!((medoids.loss() - oracle.loss(&medoids.rows)).abs() < TOLERANCE);
        for &candidate in &medoids.problem.candidates {
            assert!(oracle.best_change(&medoids.rows, candidate) > -TOLERANCE, "row {candidate} would lower the loss");
        }
    }

    /// Returns the medoids that PAM finds.
    fn check_searches(context: &Context, oracle: &Oracle, clusters: usize, prunes: bool) -> Result<Vec<u32>> {
        let table = Table::Double(oracle.rows);
        let geometry = Geometry::plain(Name::Euclidean);
        let points = Plan::new(context, &geometry, Tables::one(table))?.points::<f64>(context, table)?;
        Shortcut::MedoidPruning.force(Some(prunes));
        let problem = Problem::new(context, &points, oracle.weights, clusters)?;
        Shortcut::MedoidPruning.force(None);
        assert_eq!(problem.coherent, prunes);

        let mut medoids = Medoids::new(context, &problem, ids(0..clusters))?;
        check_scores(context, oracle, &medoids)?;
        assert!(eagerly(context, &mut medoids, 100, &mut Random::new(0, 0))?.converged);
        check_scores(context, oracle, &medoids)?;
        check_optimum(oracle, &medoids);

        let mut medoids = Medoids::new(context, &problem, ids(0..clusters))?;
        assert!(best_first(context, &mut medoids, 100)?.converged);
        check_optimum(oracle, &medoids);
        Ok(medoids.rows)
    }

    /// A single test, since forcing holds for the whole process.
    #[test]
    fn scores_are_changes_in_loss_and_searches_leave_no_better_swap() {
        let mut random = Random::new(1, 0);
        let values: Vec<f64> = (0..2 * ROWS).map(|at| (at / 2 % 4 * 3) as f64 + random.unit()).collect();
        // The largest is 1, which is the unit of scores.
        let mut weights: Vec<f64> = (0..ROWS).map(|row| if row % 20 == 19 { 0.0 } else { random.unit() }).collect();
        weights[0] = 1.0;
        for weights in [Weights(None), Weights(Some(&weights))] {
            let oracle = Oracle { rows: Matrix::new(&values, 2), weights };
            for clusters in [1, 2, 9] {
                let search = |prunes| unwatched(2, |context| check_searches(context, &oracle, clusters, prunes));
                assert_eq!(search(true).unwrap(), search(false).unwrap());
            }
        }
    }
}
