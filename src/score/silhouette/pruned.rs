//! Skips clusters that cannot be a row's neighbour: under a norm, the mean distance to a cluster is at least the
//! distance to its mean (Jensen's inequality).

use super::direct::add_rows;
use super::means::{self, Means, runs};
use super::{Clusters, Parts, direct, symmetric};
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::LANES;

pub fn silhouette<T: Float>(
    context: &Context,
    means: &Means<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<Vec<Parts>> {
    let mut parts = vec![Parts::START; queries.len()];
    let whole = queries.len() == clusters.groups.order.len();
    if whole {
        let own_sums = symmetric::own_sums(context, means.points, clusters)?;
        parts.iter_mut().zip(own_sums).for_each(|(parts, sum)| parts.own_sum = sum);
    }
    // A cluster within the sums' rounding of the best is measured too.
    let (count, margin) = (clusters.groups.count(), 1.0 + 512.0 * T::ROUNDING);
    context.begin("neighbours", queries.len());
    let tasks = runs(clusters, queries, &mut parts);
    context.map_with(tasks, |(scratch, sweeper): &mut (means::Scratch<T>, Sweeper<T>), (queries, parts)| {
        means.measure(queries, scratch);
        let bound = |place: usize, cluster: usize| scratch.tiles[place / LANES * count + cluster][place % LANES];
        let own = clusters.labels[queries[0] as usize] as usize;
        let mut visit = |cluster: usize, wanted: &dyn Fn(usize, &Parts) -> bool| {
            let places: Vec<usize> = (0..queries.len()).filter(|&place| wanted(place, &parts[place])).collect();
            if !places.is_empty() {
                let rows: Vec<u32> = places.iter().map(|&place| queries[place]).collect();
                let (mut sums, members) = (vec![0.0; rows.len()], clusters.groups.members(cluster));
                sweeper.sweep(context, means.points, &rows, members, |first, lanes, tile| {
                    add_rows(tile, 0..lanes.len(), &mut sums[first..]);
                })?;
                places
                    .into_iter()
                    .zip(sums)
                    .for_each(|(place, sum)| parts[place].take(clusters, queries[place], cluster, sum));
            }
            Ok(parts.iter().fold(0.0, |worst: f64, parts| worst.greater(parts.b)))
        };
        if !whole {
            visit(own, &|_, _| true)?;
        }
        // Each row's likeliest neighbour first, since what it finds there rules out most others.
        let (mut likeliest, mut others) = (vec![(f64::INFINITY, 0); queries.len()], Vec::with_capacity(count));
        for cluster in (0..count).filter(|&cluster| cluster != own) {
            let mut least = f64::INFINITY;
            for (place, likeliest) in likeliest.iter_mut().enumerate() {
                let bound = bound(place, cluster);
                (*likeliest, least) =
                    (if bound < likeliest.0 { (bound, cluster) } else { *likeliest }, least.lesser(bound));
            }
            others.push((least, cluster));
        }
        let mut firsts: Vec<usize> = likeliest.iter().map(|&(_, cluster)| cluster).collect();
        firsts.sort_unstable();
        firsts.dedup();
        let mut worst = f64::INFINITY;
        for cluster in firsts {
            worst = visit(cluster, &|place, _| likeliest[place].1 == cluster)?;
        }
        others.retain(|&(least, _)| least <= worst * margin);
        others.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (_, cluster) in others {
            visit(cluster, &|place, parts| likeliest[place].1 != cluster && bound(place, cluster) <= parts.b * margin)?;
        }
        context.advance(queries.len());
        Ok(())
    })?;
    Ok(parts)
}

/// Estimates, from one panel of queries, how many distances a query still needs.
pub fn pairs_per_row<T: Float>(
    context: &Context,
    means: &Means<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<f64> {
    let sample: Vec<u32> = queries.iter().copied().step_by(queries.len().div_ceil(LANES)).collect();
    let (parts, mut scratch) =
        (direct::silhouette(context, means.points, clusters, &sample)?, means::Scratch::default());
    means.measure(&sample, &mut scratch);
    let mut pairs = 0.0;
    for (lane, (&row, parts)) in sample.iter().zip(parts).enumerate() {
        for (cluster, bounds) in scratch.tiles.iter().enumerate() {
            let padded = clusters.groups.span(cluster).len().next_multiple_of(LANES) as f64;
            let is_own = clusters.labels[row as usize] as usize == cluster;
            pairs += if is_own { 0.5 * padded } else { f64::from(bounds[lane] <= parts.b) * padded };
        }
    }
    Ok(pairs / sample.len() as f64)
}
