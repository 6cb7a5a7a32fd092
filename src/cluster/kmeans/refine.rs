//! Leaves a poor local optimum: merges two clusters that are cheap to merge, and splits one that gains more.
//!
//! The cost of a merge follows from the clusters' sums (Ward 1963). The gain of a split is estimated by 2-means on some
//! of the cluster's rows. Lloyd's algorithm then runs on, and the result is kept only if the inertia fell.

use super::lloyd::Lloyd;
use super::{Fit, KMeans, Start};
use crate::cluster::assignment::{Assigner, Assignment};
use crate::cluster::centres::place;
use crate::distance::metric::Metric;
use crate::distance::points::Plan;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Matrix, Table, Weights, ids};
use crate::moments::Moments;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;

/// A round costs about as much as a fit, so it must promise this share of the inertia.
const WORTHWHILE: f64 = 2e-3;
/// The rows that judge a split. More of them find fewer false gains.
const SPLIT_ROWS: usize = 256;
const SPLIT_STEPS: usize = 4;

struct Merge {
    cost: f64,
    pair: [usize; 2],
}

struct Split {
    gain: f64,
    cluster: usize,
    halves: Vec<f64>,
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
    let (Assignment { searcher, weights, labels, .. }, moments) = (assignment, assignment.moments());
    let candidates: Vec<usize> = (0..moments.clusters()).filter(|&cluster| moments.scatter(cluster) > least).collect();
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let (groups, rows) = (Groups::new(labels, moments.clusters()), searcher.points.coordinates());
    let halve = KMeans {
        clusters: 2,
        start: Start::PlusPlus,
        restarts: 1,
        max_steps: SPLIT_STEPS,
        tolerance: 1e-2,
        refine: false,
        seed: random.below(usize::MAX) as u64,
    };
    let mut splits = context.map(candidates, |cluster| {
        let (context, mut random) = (context.sized(0), Random::new(halve.seed, cluster));
        let mut members = groups.members(cluster).to_vec();
        members.retain(|&row| weights.of(row as usize) > 0.0);
        if members.len() > SPLIT_ROWS {
            members = (0..SPLIT_ROWS).map(|_| members[random.below(members.len())]).collect();
        }
        let member_weights: Vec<f64> = members.iter().map(|&row| weights.of(row as usize)).collect();
        let values = rows.gather(&members);
        let table = Table::Double(Matrix::new(&values, rows.columns()));
        let points = Plan::unchecked(Metric::Euclidean, table).points::<f64>(&context, table)?;
        let fit = halve.fit_points(&context, &points, Weights(Some(&member_weights)))?;
        // Splitting undoes the merge of the two halves.
        let mut sides = [0.0; 2];
        fit.labels.iter().zip(&member_weights).for_each(|(&side, weight)| sides[side as usize] += weight);
        let (left, right) = fit.centres.split_at(rows.columns());
        let square: f64 = left.iter().zip(right).map(|(a, b)| (a - b).powi(2)).sum();
        let [a, b] = sides.map(|side| side / (sides[0] + sides[1]));
        let gain = (moments.weight(cluster) * a * b * square).min(moments.scatter(cluster));
        Ok(Split { gain, cluster, halves: fit.centres })
    })?;
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(splits)
}
