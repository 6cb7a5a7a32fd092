//! Frees a centre for a split by a merge, whose cost follows from the clusters' sums (Ward 1963).

use super::split::{Part, Split};
use crate::distance::geometry::{Geometry, Name, Plan};
use crate::distance::kernel::pair::{add_scaled, squared_distance};
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::matrix::{Table, ids};
use crate::memory;
use crate::moments::Moments;
use crate::parallel::Context;
use crate::simd::LANES;
use crate::vectorized;

/// A cluster with the one that it best merges with.
#[derive(Clone, Copy)]
struct Merge {
    cost: f64,
    /// The lower, the better.
    rank: f64,
    cluster: usize,
    partner: usize,
}

/// One split, with the merge that frees a centre for it.
pub struct Exchange {
    pub promise: f64,
    /// The clusters that take part, each with its new mean.
    pub means: Vec<(usize, Vec<f64>)>,
}

/// The merges on offer. A cluster takes part in one exchange at most.
pub struct Merges<'a> {
    moments: &'a Moments,
    merge_of: Vec<Merge>,
    best_first: Vec<Merge>,
    is_used: Vec<bool>,
}

impl<'a> Merges<'a> {
    pub fn by_cost(context: &Context, moments: &'a Moments) -> Result<Self> {
        Self::new(context, moments, |_, _| 1.0)
    }

    /// By the share of what sets two clusters off from the mean of all rows that their merge loses. Among noisy rows a
    /// cost is mostly noise, while two halves of one group still lie on the same side of that mean.
    pub fn by_likeness(context: &Context, moments: &'a Moments) -> Result<Self> {
        let clusters = 0..moments.clusters();
        let total: f64 = clusters.clone().map(|cluster| moments.weight(cluster)).sum();
        let mut mean = memory::zeros::<f64>(moments.means().columns())?;
        for cluster in clusters.clone() {
            add_scaled(&mut mean, moments.weight(cluster) / total, moments.means().row(cluster));
        }
        let square = |cluster| vectorized!(|simd| squared_distance(simd, moments.means().row(cluster), &mean));
        let stakes = memory::collected(clusters.map(|cluster| moments.weight(cluster) * square(cluster)))?;
        Self::new(context, moments, |a, b| (stakes[a] + stakes[b]).max(f64::MIN_POSITIVE))
    }

    fn new(context: &Context, moments: &'a Moments, unit: impl Fn(usize, usize) -> f64 + Sync) -> Result<Self> {
        let merge_of = best_merges(context, moments, unit)?;
        let mut best_first = memory::copied(&merge_of)?;
        best_first.sort_unstable_by(|a, b| a.rank.total_cmp(&b.rank).then(a.cluster.cmp(&b.cluster)));
        Ok(Self { moments, merge_of, best_first, is_used: memory::filled(false, moments.clusters())? })
    }

    /// The cost of the best.
    pub fn first_cost(&self) -> f64 {
        self.best_first[0].cost
    }

    fn is_free(&self, cluster: usize, split: &Split) -> bool {
        !self.is_used[cluster] && !self.is_used[split.cluster] && cluster != split.cluster
    }

    /// Two other clusters merge.
    pub fn elsewhere(&self, split: &Split) -> Option<Exchange> {
        let is_free = |merge: &&Merge| self.is_free(merge.cluster, split) && self.is_free(merge.partner, split);
        let merge = self.best_first.iter().find(is_free)?;
        let merged = merged_mean(&self.whole(merge.cluster), &self.whole(merge.partner));
        let [first, second] = split.halves.each_ref().map(|half| half.mean.clone());
        let means = vec![(merge.cluster, merged), (split.cluster, first), (merge.partner, second)];
        Some(Exchange { promise: split.gain - merge.cost, means })
    }

    /// One half joins the cluster's partner. This frees a small far group from one of two clusters that share a large
    /// group.
    pub fn beside(&self, split: &Split) -> Option<Exchange> {
        let partner = Some(self.merge_of[split.cluster].partner).filter(|&partner| self.is_free(partner, split))?;
        let other = self.whole(partner);
        let costs = split.halves.each_ref().map(|half| {
            merge_cost([half.weight, other.weight], vectorized!(|simd| squared_distance(simd, &half.mean, &other.mean)))
        });
        let joins = usize::from(costs[1] < costs[0]);
        let means = vec![
            (partner, merged_mean(&other, &split.halves[joins])),
            (split.cluster, split.halves[1 - joins].mean.clone()),
        ];
        Some(Exchange { promise: split.gain - costs[joins], means })
    }

    pub fn take(&mut self, exchange: &Exchange) {
        exchange.means.iter().for_each(|&(cluster, _)| self.is_used[cluster] = true);
    }

    fn whole(&self, cluster: usize) -> Part {
        Part { weight: self.moments.weight(cluster), mean: self.moments.means().row(cluster).to_vec() }
    }
}

/// What merging two sets of rows adds to the inertia.
fn merge_cost(weights: [f64; 2], square_between_means: f64) -> f64 {
    square_between_means / (weights[0].recip() + weights[1].recip())
}

fn merged_mean(a: &Part, b: &Part) -> Vec<f64> {
    let share = b.weight / (a.weight + b.weight).max(f64::MIN_POSITIVE);
    a.mean.iter().zip(&b.mean).map(|(a, b)| a + share * (b - a)).collect()
}

/// Each cluster's best merge, with costs counted in the `unit` of each pair.
fn best_merges(context: &Context, moments: &Moments, unit: impl Fn(usize, usize) -> f64 + Sync) -> Result<Vec<Merge>> {
    let table = Table::Double(moments.means());
    let geometry = Geometry::plain(Name::Sqeuclidean);
    let means = Plan::unchecked(&geometry, table).points::<f64>(context, table)?;
    let all = ids(0..moments.clusters());
    let context = context.sized(all.len() * all.len() * (table.columns() + 32));
    let found = context.map_with(all.chunks(LANES), |sweeper: &mut Sweeper<f64>, own| {
        let unmerged = |&own: &u32| Merge {
            cost: f64::INFINITY,
            rank: f64::INFINITY,
            cluster: own as usize,
            partner: own as usize,
        };
        let mut best: Vec<Merge> = own.iter().map(unmerged).collect();
        sweeper.sweep(&context, &means, &all, own, |first, _, tile| {
            for (partner, squares) in (first..).zip(tile) {
                for (merge, &square) in best.iter_mut().zip(squares.iter()) {
                    let cost = merge_cost([moments.weight(merge.cluster), moments.weight(partner)], square);
                    let rank = cost / unit(merge.cluster, partner);
                    if rank < merge.rank && partner != merge.cluster {
                        *merge = Merge { cost, rank, partner, ..*merge };
                    }
                }
            }
        })?;
        Ok(best)
    })?;
    memory::joined(&found)
}
