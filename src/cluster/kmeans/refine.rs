//! Leaves a poor local optimum: merges two clusters that are cheap to merge, and splits one that gains more.
//!
//! The cost of a merge follows from the clusters' sums (Ward 1963). The gain of a split is an estimate, so
//! Lloyd's algorithm runs on, and the result is kept only if the inertia fell.

use super::lloyd::Lloyd;
use super::split::{Part, Split, Splitter};
use super::{Model, hartigan};
use crate::cluster::assignment::{Assigner, Assignment};
use crate::cluster::centres::Centres;
use crate::cluster::fit::Fit;
use crate::distance::geometry::{Geometry, Name, Plan};
use crate::distance::kernel::pair::squared_distance;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Table, ids};
use crate::moments::Moments;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;
use crate::vectorized;

/// A round costs about as much as a fit, so it must promise this share of the inertia.
const WORTHWHILE: f64 = 2e-3;

/// Returns the best fit, unless it is the one that `lloyd` now holds.
pub fn refine<T: Float>(
    context: &Context,
    lloyd: &mut Lloyd<T, Assignment<T>>,
    random: &mut Random,
) -> Result<Option<Fit<Model>>> {
    if lloyd.options.clusters < 2 {
        return Ok(None);
    }
    let rows_are_held = lloyd.has_steps_left() && hartigan::is_worthwhile(context, &lloyd.assignment)?;
    if rows_are_held {
        hartigan::converge(context, lloyd)?;
    }
    while lloyd.has_steps_left() {
        let Some(centres) = propose(&context.quiet(), lloyd, rows_are_held, random)? else { break };
        let squares_before = lloyd.squares();
        let before = lloyd.fit(crate::memory::copied(&lloyd.assignment.labels)?)?;
        lloyd.assignment.update(context, &centres)?;
        lloyd.centres = centres;
        lloyd.converge(context)?;
        if rows_are_held {
            hartigan::converge(context, lloyd)?;
        }
        if lloyd.squares() >= squares_before {
            return Ok(Some(before));
        }
    }
    Ok(None)
}

/// A cluster with the one that it is cheapest to merge with.
#[derive(Clone, Copy)]
struct Merge {
    cost: f64,
    cluster: usize,
    partner: usize,
}

/// One split, with the merge that frees a centre for it.
struct Exchange {
    promise: f64,
    /// The clusters that take part, each with its new mean.
    means: Vec<(usize, Vec<f64>)>,
}

/// The centres after every exchange that pays, if they pay enough together.
fn propose<T: Float>(
    context: &Context,
    lloyd: &Lloyd<T, Assignment<T>>,
    rows_are_held: bool,
    random: &mut Random,
) -> Result<Option<Centres>> {
    let moments = lloyd.assignment.moments();
    let mut market = Market::new(context, moments)?;
    let least_gain = if rows_are_held { 0.0 } else { market.cheapest_first[0].cost };
    let mut centres = lloyd.centres.copied()?;
    let mut promised = 0.0;
    // Each cluster is fitted to the noise in rows that are held, which hides what an exchange would gain. So there the
    // first is tried whatever it promises.
    let mut is_forced = false;
    for split in splits(context, &lloyd.assignment, least_gain, rows_are_held, random)? {
        let Some(exchange) = market.best_exchange(&split, !rows_are_held) else { continue };
        if exchange.promise <= 0.0 && (is_forced || !rows_are_held) {
            continue;
        }
        is_forced = rows_are_held;
        promised += exchange.promise;
        for (cluster, mean) in exchange.means {
            centres.place(lloyd.points, cluster, &mean);
            market.is_used[cluster] = true;
        }
    }
    Ok((is_forced || promised > WORTHWHILE * lloyd.squares()).then_some(centres))
}

/// The merges that can free a centre. A cluster takes part in one exchange at most.
struct Market<'a> {
    moments: &'a Moments,
    merge_of: Vec<Merge>,
    cheapest_first: Vec<Merge>,
    is_used: Vec<bool>,
}

impl<'a> Market<'a> {
    fn new(context: &Context, moments: &'a Moments) -> Result<Self> {
        let merge_of = merges(context, moments)?;
        let mut cheapest_first = merge_of.clone();
        cheapest_first.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        Ok(Self { moments, merge_of, cheapest_first, is_used: vec![false; moments.clusters()] })
    }

    fn best_exchange(&self, split: &Split, may_merge_a_half: bool) -> Option<Exchange> {
        if self.is_used[split.cluster] {
            return None;
        }
        let is_free = |cluster: usize| !self.is_used[cluster] && cluster != split.cluster;
        let free_merge = self.cheapest_first.iter().find(|merge| is_free(merge.cluster) && is_free(merge.partner));
        let elsewhere = free_merge.map(|merge| with_merge_elsewhere(self.moments, split, merge));
        let partner = self.merge_of[split.cluster].partner;
        let beside = (may_merge_a_half && is_free(partner)).then(|| with_half_merged(self.moments, split, partner));
        elsewhere.into_iter().chain(beside).max_by(|a, b| a.promise.total_cmp(&b.promise))
    }
}

fn whole(moments: &Moments, cluster: usize) -> Part {
    Part { weight: moments.weight(cluster), mean: moments.means().row(cluster).to_vec() }
}

/// What merging two sets of rows adds to the inertia.
fn merge_cost(weights: [f64; 2], square_between_means: f64) -> f64 {
    square_between_means / (weights[0].recip() + weights[1].recip())
}

fn merged_mean(a: &Part, b: &Part) -> Vec<f64> {
    let share = b.weight / (a.weight + b.weight).max(f64::MIN_POSITIVE);
    a.mean.iter().zip(&b.mean).map(|(a, b)| a + share * (b - a)).collect()
}

fn with_merge_elsewhere(moments: &Moments, split: &Split, merge: &Merge) -> Exchange {
    let merged = merged_mean(&whole(moments, merge.cluster), &whole(moments, merge.partner));
    let [first, second] = split.halves.each_ref().map(|half| half.mean.clone());
    let means = vec![(merge.cluster, merged), (split.cluster, first), (merge.partner, second)];
    Exchange { promise: split.gain - merge.cost, means }
}

/// One half joins `partner`. This frees a small far group from one of two clusters that share a large group.
fn with_half_merged(moments: &Moments, split: &Split, partner: usize) -> Exchange {
    let other = whole(moments, partner);
    let costs = split.halves.each_ref().map(|half| {
        merge_cost([half.weight, other.weight], vectorized!(|simd| squared_distance(simd, &half.mean, &other.mean)))
    });
    let joins = usize::from(costs[1] < costs[0]);
    let means = vec![
        (partner, merged_mean(&other, &split.halves[joins])),
        (split.cluster, split.halves[1 - joins].mean.clone()),
    ];
    Exchange { promise: split.gain - costs[joins], means }
}

/// Each cluster's cheapest merge.
fn merges(context: &Context, moments: &Moments) -> Result<Vec<Merge>> {
    let table = Table::Double(moments.means());
    let geometry = Geometry::plain(Name::Sqeuclidean);
    let means = Plan::unchecked(&geometry, table).points::<f64>(context, table)?;
    let all = ids(0..moments.clusters());
    let context = context.sized(all.len() * all.len() * (table.columns() + 32));
    let found = context.map_with(all.chunks(LANES), |sweeper: &mut Sweeper<f64>, own| {
        let unmerged = |&own: &u32| Merge { cost: f64::INFINITY, cluster: own as usize, partner: own as usize };
        let mut best: Vec<Merge> = own.iter().map(unmerged).collect();
        sweeper.sweep(&context, &means, &all, own, |first, _, tile| {
            for (partner, squares) in (first..).zip(tile) {
                for (merge, &square) in best.iter_mut().zip(squares.iter()) {
                    let cost = merge_cost([moments.weight(merge.cluster), moments.weight(partner)], square);
                    if cost < merge.cost && partner != merge.cluster {
                        *merge = Merge { cost, partner, ..*merge };
                    }
                }
            }
        })?;
        Ok(best)
    })?;
    Ok(found.concat())
}

/// The splits that could gain more than `least_gain`, best first.
fn splits<T: Float>(
    context: &Context,
    assignment: &Assignment<T>,
    least_gain: f64,
    rows_are_held: bool,
    random: &mut Random,
) -> Result<Vec<Split>> {
    let moments = assignment.moments();
    let candidates: Vec<usize> =
        (0..moments.clusters()).filter(|&cluster| moments.scatter(cluster) > least_gain).collect();
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let groups = Groups::new(&assignment.labels, moments.clusters())?;
    let seed = random.seed();
    let splitter = Splitter { assignment, least_gain, rows_are_held };
    let splits = context.map_with(candidates, |sample, cluster| {
        splitter.split(context, cluster, groups.members(cluster), &mut Random::new(seed, cluster), sample)
    })?;
    let mut splits: Vec<Split> = splits.into_iter().flatten().collect();
    splits.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok(splits)
}
