//! Assigns rows, then picks each cluster's most central row, until nothing changes (Maranzana 1963).

use super::Outcome;
use super::medoids::{LEAST_IMPROVEMENT, Medoids};
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Groups;
use crate::memory;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// A panel of one cluster's rows.
struct Task<'a> {
    slot: usize,
    candidates: &'a [u32],
}

/// A row, and its cluster's loss if it were the medoid.
#[derive(Clone, Copy)]
struct Proposal {
    row: u32,
    loss: f64,
}

pub fn alternate<T: Float>(context: &Context, medoids: &mut Medoids<T>, max_steps: usize) -> Result<Outcome> {
    let mut old_slots: Option<Vec<u32>> = None;
    context.begin("alternating", max_steps);
    for steps in 1..=max_steps {
        let slots = medoids.slots()?;
        let changed = changed_clusters(old_slots.as_deref(), &slots, medoids.rows.len())?;
        let clusters = Groups::new(&slots, medoids.rows.len())?;
        let rows = central_rows(context, medoids, &clusters, &changed)?;
        if rows == medoids.rows {
            return Ok(Outcome { steps, converged: true });
        }
        *medoids = Medoids::new(context, medoids.problem, rows)?;
        old_slots = Some(slots);
        context.advance(1);
    }
    Ok(Outcome { steps: max_steps, converged: false })
}

/// Which clusters have gained or lost a row: at first all.
fn changed_clusters(old_slots: Option<&[u32]>, slots: &[u32], count: usize) -> Result<Vec<bool>> {
    let Some(old_slots) = old_slots else { return memory::filled(true, count) };
    let mut changed = memory::filled(false, count)?;
    for (&old, &new) in old_slots.iter().zip(slots) {
        if old != new {
            changed[old as usize] = true;
            changed[new as usize] = true;
        }
    }
    Ok(changed)
}

/// The most central row of each cluster. One that has not changed keeps its medoid.
fn central_rows<T: Float>(
    context: &Context,
    medoids: &Medoids<T>,
    clusters: &Groups,
    changed: &[bool],
) -> Result<Vec<u32>> {
    let mut tasks = Vec::new();
    for slot in (0..clusters.count()).filter(|&slot| changed[slot]) {
        for candidates in clusters.members(slot).chunks(LANES) {
            memory::push(&mut tasks, Task { slot, candidates })?;
        }
    }
    let proposals = context.map_with(&tasks, |sweeper, task| {
        let losses = summed_distances(context, medoids, sweeper, clusters.members(task.slot), task.candidates)?;
        Ok(best_candidate(medoids, task, &losses))
    })?;

    let mut best = memory::collected(medoids.rows.iter().map(|&row| Proposal { row, loss: f64::INFINITY }))?;
    for (task, proposal) in tasks.iter().zip(proposals) {
        if let Some(better) = proposal.filter(|proposal| proposal.loss < best[task.slot].loss) {
            best[task.slot] = better;
        }
    }
    memory::collected(best.iter().map(|proposal| proposal.row))
}

/// For each of a panel of `candidates`, the weighted distances from all `members`.
fn summed_distances<T: Float>(
    context: &Context,
    medoids: &Medoids<T>,
    sweeper: &mut Sweeper<T>,
    members: &[u32],
    candidates: &[u32],
) -> Result<Lanes<f64>> {
    let problem = medoids.problem;
    let mut sums = Lanes::splat(0.0);
    sweeper.sweep(context, problem.source, members, candidates, |first, _, tile| {
        vectorized!(|_| {
            // A local copy stays in registers.
            let mut local = sums;
            for (&row, distances) in members[first..].iter().zip(&*tile) {
                let weight = problem.weights.of(row as usize);
                for lane in 0..LANES {
                    local[lane] += weight * distances[lane].to_f64();
                }
            }
            sums = local;
        })
    })?;
    Ok(sums)
}

fn best_candidate<T: Float>(medoids: &Medoids<T>, task: &Task, losses: &Lanes<f64>) -> Option<Proposal> {
    let propose = |(&row, &loss): (&u32, &f64)| {
        if row == medoids.rows[task.slot] {
            // The sitting medoid wins ties, even at zero, so that the search ends.
            return Some(Proposal { row, loss: loss * (1.0 - LEAST_IMPROVEMENT) - f64::MIN_POSITIVE });
        }
        let is_eligible = !medoids.is_medoid[row as usize] && medoids.problem.weights.of(row as usize) > 0.0;
        is_eligible.then_some(Proposal { row, loss })
    };
    task.candidates.iter().zip(losses.iter()).filter_map(propose).min_by(|a, b| a.loss.total_cmp(&b.loss))
}
