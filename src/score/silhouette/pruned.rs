//! Skips clusters that cannot be a row's neighbour: under a norm, the mean distance to a cluster is at least the
//! distance to its mean (Jensen's inequality). That distance is the cluster's *bound*.

use super::direct::add_rows;
use super::means::{LOOKUP_COST, Means, Run, ToMeans, runs};
use super::{Clusters, Parts, direct, symmetric};
use crate::distance::source::{Source, Sweeper, TILE_ROWS};
use crate::error::Result;
use crate::float::Float;
use crate::memory;
use crate::parallel::steps;
use crate::parallel::{Context, Pacer};
use crate::simd::LANES;

/// A computed mean distance may be this many roundings too low, so a cluster whose bound is that near is measured too.
const MEAN_ROUNDINGS: f64 = 512.0;
/// Within a cluster, each pair is measured once for both of its rows.
const OWN_SHARE: f64 = 0.5;

pub fn silhouette<T: Float>(
    context: &Context,
    means: &Means<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<Vec<Parts>> {
    let asks_all = queries.len() == clusters.groups.order.len();
    let mut parts = if asks_all {
        let own_sums = symmetric::own_sums(context, means.points, clusters)?;
        steps::tabulate(context, queries.len(), |place| Parts { own_sum: own_sums[place], ..Parts::START })?
    } else {
        steps::filled(context, Parts::START, queries.len())?
    };
    context.begin("neighbours", queries.len());
    context.map_with(runs(context, clusters, queries, &mut parts)?, |scratch: &mut Scratch<T>, run| {
        let Scratch { bounds, sweeper } = scratch;
        means.measure(context, run.queries, bounds)?;
        let own = clusters.of(run.queries[0]);
        let pacer = context.pacer(run.queries.len().max(TILE_ROWS) * LANES * means.points.cost());
        let mut search = Search { context, source: means.points, clusters, run, sweeper, pacer };
        if !asks_all {
            search.visit(own, |_, _| true)?;
        }
        search.find_neighbors(own, bounds)?;
        context.advance(search.run.queries.len());
        Ok(())
    })?;
    Ok(parts)
}

#[derive(Default)]
struct Scratch<T: Float> {
    bounds: ToMeans<T>,
    sweeper: Sweeper<T>,
}

#[derive(Clone, Copy)]
struct Candidate {
    bound: f64,
    cluster: usize,
}

struct Candidates {
    /// For each query, the cluster with the least bound.
    likeliest: Vec<Candidate>,
    /// Every cluster but the queries' own, with its least bound for any of them.
    all: Vec<Candidate>,
}

/// The search of one run.
struct Search<'a, T: Float> {
    context: &'a Context<'a>,
    source: &'a dyn Source<T>,
    clusters: &'a Clusters<'a>,
    run: Run<'a>,
    sweeper: &'a mut Sweeper<T>,
    pacer: Pacer<'a>,
}

impl<T: Float> Search<'_, T> {
    fn find_neighbors(&mut self, own: usize, bounds: &ToMeans<T>) -> Result<()> {
        let Candidates { likeliest, all: mut others } = self.candidates(own, bounds)?;

        // Each query's likeliest neighbour first, since what it finds there rules out most others.
        let mut firsts: Vec<usize> = likeliest.iter().map(|candidate| candidate.cluster).collect();
        firsts.sort_unstable();
        firsts.dedup();
        for cluster in firsts {
            self.visit(cluster, |place, _| likeliest[place].cluster == cluster)?;
        }

        let margin = 1.0 + MEAN_ROUNDINGS * T::ROUNDING;
        let largest_b = self.run.parts.iter().fold(0.0, |largest: f64, parts| largest.greater(parts.b));
        others.retain(|candidate| candidate.bound <= largest_b * margin);
        steps::sort(self.context, &mut others, |a, b| a.bound.total_cmp(&b.bound))?;
        for Candidate { cluster, .. } in others {
            self.visit(cluster, |place, parts| {
                likeliest[place].cluster != cluster && bounds.get(place, cluster) <= parts.b * margin
            })?;
        }
        Ok(())
    }

    fn candidates(&self, own: usize, bounds: &ToMeans<T>) -> Result<Candidates> {
        let count = self.clusters.groups.count();
        let mut likeliest = vec![Candidate { bound: f64::INFINITY, cluster: 0 }; self.run.queries.len()];
        let mut all = memory::with_capacity(count)?;
        let mut pacer = self.context.pacer(likeliest.len() * LOOKUP_COST);
        for cluster in (0..count).filter(|&cluster| cluster != own) {
            pacer.step()?;
            let mut least = f64::INFINITY;
            for (place, likeliest) in likeliest.iter_mut().enumerate() {
                let bound = bounds.get(place, cluster);
                *likeliest = if bound < likeliest.bound { Candidate { bound, cluster } } else { *likeliest };
                least = least.lesser(bound);
            }
            all.push(Candidate { bound: least, cluster });
        }
        Ok(Candidates { likeliest, all })
    }

    /// Measures a cluster from the queries that are `wanted`, going by their places and their parts so far.
    fn visit(&mut self, cluster: usize, wanted: impl Fn(usize, &Parts) -> bool) -> Result<()> {
        self.pacer.step()?;
        let Run { queries, parts } = &mut self.run;
        let places: Vec<usize> = (0..queries.len()).filter(|&place| wanted(place, &parts[place])).collect();
        if places.is_empty() {
            return Ok(());
        }
        let rows: Vec<u32> = places.iter().map(|&place| queries[place]).collect();
        let members = self.clusters.groups.members(cluster);
        let mut sums = vec![0.0; rows.len()];
        self.sweeper.sweep(self.context, self.source, &rows, members, |first, lanes, tile| {
            add_rows(tile, 0..lanes.len(), &mut sums[first..]);
        })?;
        for (place, sum) in places.into_iter().zip(sums) {
            parts[place].take(self.clusters, queries[place], cluster, sum);
        }
        Ok(())
    }
}

/// Estimates, from one panel of queries, how many distances a query still needs.
pub fn pairs_per_row<T: Float>(
    context: &Context,
    means: &Means<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<f64> {
    let sample: Vec<u32> = queries.iter().copied().step_by(queries.len().div_ceil(LANES)).collect();
    let parts = direct::silhouette(context, means.points, clusters, &sample)?;
    let mut bounds = ToMeans::default();
    means.measure(context, &sample, &mut bounds)?;
    let mut pairs = 0.0;
    for (place, (&row, parts)) in sample.iter().zip(parts).enumerate() {
        context.check()?;
        for cluster in 0..clusters.groups.count() {
            let lanes = clusters.groups.span(cluster).len().next_multiple_of(LANES) as f64;
            if cluster == clusters.of(row) {
                pairs += OWN_SHARE * lanes;
            } else if bounds.get(place, cluster) <= parts.b {
                pairs += lanes;
            }
        }
    }
    Ok(pairs / sample.len() as f64)
}
