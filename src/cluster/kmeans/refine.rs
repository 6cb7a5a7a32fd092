//! Leaves a poor local optimum: merges two clusters that are cheap to merge, and splits one that gains more.
//!
//! The cost of a merge follows from the clusters' sums (Ward 1963). The gain of a split is an estimate, so
//! Lloyd's algorithm runs on, and the result is kept only if the inertia fell.

use super::Fit;
use super::lloyd::Lloyd;
use super::split::{Split, split};
use crate::cluster::assignment::{Assigner, Assignment};
use crate::cluster::centres::place;
use crate::distance::metric::Metric;
use crate::distance::points::Plan;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Table, ids};
use crate::moments::Moments;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;

/// A round costs about as much as a fit, so it must promise this share of the inertia.
const WORTHWHILE: f64 = 2e-3;

struct Merge {
    cost: f64,
    pair: [usize; 2],
}

/// Returns the best fit, unless it is the one that `lloyd` now holds.
pub fn refine<T: Float>(
    context: &Context,
    lloyd: &mut Lloyd<T, Assignment<T>>,
    random: &mut Random,
) -> Result<Option<Fit>> {
    while lloyd.options.clusters >= 3 && lloyd.steps < lloyd.options.max_steps {
        let Some(centres) = propose(&context.quiet(), lloyd, random)? else { break };
        let before = lloyd.fit(lloyd.assignment.labels.clone());
        lloyd.assignment.update(context, &centres)?;
        lloyd.centres = centres;
        lloyd.converge(context)?;
        if lloyd.inertia() >= before.inertia {
            return Ok(Some(before));
        }
    }
    Ok(None)
}

/// The centres after every merge and split that pays, if they pay enough together.
fn propose<T: Float>(
    context: &Context,
    lloyd: &Lloyd<T, Assignment<T>>,
    random: &mut Random,
) -> Result<Option<Vec<f64>>> {
    let moments = lloyd.assignment.moments();
    let merges = merges(context, moments)?;
    let splits = splits(context, &lloyd.assignment, merges[0].cost, random)?;
    let (means, mut centres) = (moments.means(), lloyd.centres.clone());
    let columns = means.columns();
    let mut set = |cluster: usize, to: &[f64]| place(lloyd.points, to, &mut centres[cluster * columns..][..columns]);
    let (mut used, mut promised) = (vec![false; moments.clusters()], 0.0);
    for split in &splits {
        let free = |merge: &&Merge| merge.pair.iter().all(|&cluster| !used[cluster] && cluster != split.cluster);
        let merge = merges.iter().take_while(|merge| merge.cost < split.gain).find(free);
        let Some(&Merge { cost, pair: [kept, freed] }) = merge.filter(|_| !used[split.cluster]) else { continue };
        let share = moments.weight(freed) / (moments.weight(kept) + moments.weight(freed)).max(f64::MIN_POSITIVE);
        let merged: Vec<f64> = means.row(kept).iter().zip(means.row(freed)).map(|(a, b)| a + share * (b - a)).collect();
        set(kept, &merged);
        set(split.cluster, &split.halves[..columns]);
        set(freed, &split.halves[columns..]);
        (used[kept], used[freed], used[split.cluster]) = (true, true, true);
        promised += split.gain - cost;
    }
    Ok((promised > WORTHWHILE * lloyd.inertia()).then_some(centres))
}

/// Each cluster's cheapest merge, cheapest first.
fn merges(context: &Context, moments: &Moments) -> Result<Vec<Merge>> {
    let table = Table::Double(moments.means());
    let means = Plan::unchecked(Metric::SquaredEuclidean, table).points::<f64>(context, table)?;
    let all = ids(0..moments.clusters());
    let context = context.sized(all.len() * all.len() * (table.columns() + 32));
    let found = context.map_with(all.chunks(LANES), |sweeper: &mut Sweeper<f64>, own| {
        let mut best: Vec<_> = own.iter().map(|&a| Merge { cost: f64::INFINITY, pair: [a as usize; 2] }).collect();
        sweeper.sweep(&context, &means, &all, own, |first, _, tile| {
            for (other, squares) in (first..).zip(tile) {
                for (merge, square) in best.iter_mut().zip(squares.iter()) {
                    let cost = square / (moments.weight(merge.pair[0]).recip() + moments.weight(other).recip());
                    if cost < merge.cost && other != merge.pair[0] {
                        (merge.cost, merge.pair[1]) = (cost, other);
                    }
                }
            }
        })?;
        Ok(best)
    })?;
    let mut merges: Vec<Merge> = found.into_iter().flatten().collect();
    merges.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    Ok(merges)
}

/// The splits that could gain more than `least`, best first.
fn splits<T: Float>(
    context: &Context,
    assignment: &Assignment<T>,
    least: f64,
    random: &mut Random,
) -> Result<Vec<Split>> {
    let moments = assignment.moments();
    let candidates: Vec<usize> = (0..moments.clusters()).filter(|&cluster| moments.scatter(cluster) > least).collect();
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let (groups, seed) = (Groups::new(&assignment.labels, moments.clusters()), random.below(usize::MAX) as u64);
    let splits = context.map_with(candidates, |sample, cluster| {
        Ok(split(assignment, (cluster, groups.members(cluster)), least, &mut Random::new(seed, cluster), sample))
    })?;
    let mut splits: Vec<Split> = splits.into_iter().flatten().collect();
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(splits)
}
