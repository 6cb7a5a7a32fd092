//! Assigns rows, then picks each cluster's most central row, until nothing changes (Maranzana 1963).

use super::Ending;
use super::medoids::Medoids;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Groups;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

pub fn alternate<T: Float>(context: &Context, medoids: &mut Medoids<T>, max_steps: usize) -> Result<Ending> {
    let (problem, count) = (medoids.problem, medoids.rows.len());
    let (mut before, mut changed) = (vec![u32::MAX; medoids.nearest.len()], vec![true; count]);
    context.begin("alternating", max_steps);
    for steps in 1..=max_steps {
        let slots = medoids.slots();
        for (&old, &new) in before.iter().zip(&slots).filter(|&(&old, &new)| old != new && old != u32::MAX) {
            (changed[old as usize], changed[new as usize]) = (true, true);
        }
        let groups = Groups::new(&slots, count);
        let tasks = (0..count)
            .filter(|&slot| changed[slot])
            .flat_map(|slot| groups.members(slot).chunks(LANES).map(move |lanes| (slot, lanes)));
        let centres = context.map_with(tasks.collect::<Vec<_>>(), |sweeper: &mut Sweeper<T>, (slot, lanes)| {
            let (members, mut sums) = (groups.members(slot), Lanes::splat(0.0));
            sweeper.sweep(context, problem.source, members, lanes, |first, _, tile| {
                vectorized!(|_| {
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
            // The sitting medoid wins ties, so that the search ends.
            let sitting = medoids.rows[slot];
            let eligible = |row: u32| {
                row == sitting || (!medoids.is_medoid[row as usize] && problem.weights.of(row as usize) > 0.0)
            };
            let costs = lanes.iter().zip(sums.iter()).filter(|&(&row, _)| eligible(row));
            let costs = costs
                .map(|(&row, &sum)| (if row == sitting { sum * (1.0 - 1e-11) - f64::MIN_POSITIVE } else { sum }, row));
            Ok((slot, costs.min_by(|a, b| a.0.total_cmp(&b.0))))
        })?;
        let (mut rows, mut costs) = (medoids.rows.clone(), vec![f64::INFINITY; count]);
        for (slot, best) in centres {
            if let Some((cost, row)) = best.filter(|&(cost, _)| cost < costs[slot]) {
                (costs[slot], rows[slot]) = (cost, row);
            }
        }
        if rows == medoids.rows {
            return Ok(Ending { steps, converged: true });
        }
        (*medoids, before) = (Medoids::new(context, problem, rows)?, slots);
        changed.fill(false);
        context.advance(1);
    }
    Ok(Ending { steps: max_steps, converged: false })
}
