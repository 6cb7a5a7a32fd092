//! One block's share of the silhouette of rows that lie in many blocks.

use super::direct::add_lanes;
use super::means::{self, Means, SHORT_RUN, ToMeans};
use super::{Clusters, Parts};
use crate::distance::source::{Source, Sweeper, TILE_ROWS};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Fills `out` with each query's summed distance to each cluster. Queries that lie close together share a `region`.
pub fn cluster_sums<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
    regions: &[u32],
    out: &mut [f64],
) -> Result<()> {
    // A block may hold nothing but noise.
    if clusters.groups.count() == 0 {
        return Ok(());
    }
    match source.points().filter(|points| means::give_sums(points)) {
        Some(points) => from_means(context, &Means::new(context, points, clusters)?, clusters, queries, regions, out),
        None => from_pairs(context, source, clusters, queries, out),
    }
}

/// A run is measured from its first query, so it stays within one region.
fn from_means<T: Float>(
    context: &Context,
    means: &Means<T>,
    clusters: &Clusters,
    queries: &[u32],
    regions: &[u32],
    out: &mut [f64],
) -> Result<()> {
    let count = clusters.groups.count();
    let mut to_means = ToMeans::default();
    let mut first = 0;
    for run in regions.chunk_by(|a, b| a == b).flat_map(|region| region.chunks(SHORT_RUN)) {
        context.check()?;
        let out = &mut out[first * count..];
        let take = |place: usize, cluster: usize, sum| out[place * count + cluster] = sum;
        means.sums(context, clusters, &queries[first..][..run.len()], &mut to_means, take)?;
        first += run.len();
    }
    Ok(())
}

fn from_pairs<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
    out: &mut [f64],
) -> Result<()> {
    let count = clusters.groups.count();
    let tasks = queries.chunks(LANES).zip(out.chunks_mut(LANES * count));
    context.map_with(tasks, |sweeper: &mut Sweeper<T>, (queries, out)| {
        source.pack(queries, &mut sweeper.panel);
        // The sweeper checks within a large cluster, but not from one small cluster to the next.
        let mut pacer = context.pacer(TILE_ROWS * LANES * source.cost());
        for cluster in 0..count {
            pacer.step()?;
            let mut sums = Lanes::splat(0.0);
            let add = |_, tile: &mut [Lanes<T>]| vectorized!(|_| add_lanes(tile, &mut sums));
            sweeper.against_panel(context, source, clusters.groups.members(cluster), add)?;
            for (of_query, &sum) in out.chunks_mut(count).zip(sums.iter()) {
                of_query[cluster] = sum;
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// Fills `out` with the width of each query, from its row of `sums` over all blocks and the number of its own cluster.
pub fn widths_from_sums(sums: Matrix<f64>, own: &[u32], sizes: &[f64], out: &mut [f64]) {
    for (query, (&own, out)) in own.iter().zip(out).enumerate() {
        let sums = sums.row(query);
        let mut parts = Parts { own_sum: sums[own as usize], ..Parts::START };
        for cluster in (0..sizes.len()).filter(|&cluster| cluster != own as usize) {
            parts.offer(cluster, sums[cluster] / sizes[cluster]);
        }
        *out = parts.width(sizes[own as usize]);
    }
}
