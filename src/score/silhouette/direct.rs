//! The definition as it stands: 64 rows in the lanes, and all clusters streamed past them.

use std::ops::Range;

use super::{Clusters, Parts};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::parallel::steps;
use crate::score::labels::UNCLUSTERED;
use crate::simd::{LANES, Lanes, first_lanes};
use crate::vectorized;

pub fn silhouette<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<Vec<Parts>> {
    let mut parts = steps::filled(context, Parts::START, queries.len())?;
    context.begin("silhouette", queries.len());
    let tasks = queries.chunks(LANES).zip(parts.chunks_mut(LANES));
    context.map_with(tasks, |sweeper: &mut Sweeper<T>, (queries, parts)| {
        let mut tally = Tally::new(clusters, queries);
        sweeper.sweep(context, source, &clusters.groups.order, queries, |place, _, tile| {
            vectorized!(|_| tally.add_tile(clusters, place, tile))
        })?;
        for (lane, parts) in parts.iter_mut().enumerate() {
            *parts = Parts { own_sum: tally.own_sums[lane], b: tally.b[lane], neighbor: tally.neighbors[lane] };
        }
        context.advance(queries.len());
        Ok(())
    })?;
    Ok(parts)
}

/// The [`Parts`] of a panel of queries, while the clusters pass in order.
struct Tally {
    /// The cluster that is passing.
    cluster: usize,
    /// The distances to its rows so far.
    sums: Lanes<f64>,
    own_clusters: Lanes<u32>,
    own_sums: Lanes<f64>,
    b: Lanes<f64>,
    neighbors: Lanes<u32>,
}

impl Tally {
    fn new(clusters: &Clusters, queries: &[u32]) -> Self {
        let mut own_clusters = Lanes::splat(UNCLUSTERED);
        for (own, &row) in own_clusters.iter_mut().zip(queries) {
            *own = clusters.labels[row as usize];
        }
        Self {
            cluster: 0,
            sums: Lanes::splat(0.0),
            own_clusters,
            own_sums: Lanes::splat(0.0),
            b: Lanes::splat(f64::INFINITY),
            neighbors: Lanes::splat(0),
        }
    }

    /// The tile's first row stands at `place` in the order of the clusters.
    #[inline(always)]
    fn add_tile<T: Float>(&mut self, clusters: &Clusters, mut place: usize, mut tile: &[Lanes<T>]) {
        while !tile.is_empty() {
            let left_in_cluster = clusters.groups.span(self.cluster).end - place;
            let (run, rest) = tile.split_at(left_in_cluster.min(tile.len()));
            add_lanes(run, &mut self.sums);
            if run.len() == left_in_cluster {
                self.finish_cluster(clusters.size(self.cluster));
            }
            place += run.len();
            tile = rest;
        }
    }

    /// [`Parts::take`] for all lanes, without branches.
    #[inline(always)]
    fn finish_cluster(&mut self, size: f64) {
        let cluster = self.cluster as u32;
        for lane in 0..LANES {
            let is_own = self.own_clusters[lane] == cluster;
            let mean = if is_own { f64::INFINITY } else { self.sums[lane] / size };
            self.own_sums[lane] = if is_own { self.sums[lane] } else { self.own_sums[lane] };
            self.neighbors[lane] = if mean < self.b[lane] { cluster } else { self.neighbors[lane] };
            self.b[lane] = self.b[lane].lesser(mean);
        }
        self.cluster += 1;
        self.sums = Lanes::splat(0.0);
    }
}

/// Adds a tile's rows to each lane's sum. Only the few rows of one tile are added in their own float width.
#[inline(always)]
pub fn add_lanes<T: Float>(tile: &[Lanes<T>], sums: &mut Lanes<f64>) {
    let mut of_tile = Lanes::splat(T::ZERO);
    for row in tile {
        for lane in 0..LANES {
            of_tile[lane] += row[lane];
        }
    }
    for lane in 0..LANES {
        sums[lane] += of_tile[lane].to_f64();
    }
}

/// Adds some `lanes` of a tile to each row's sum.
pub fn add_rows<T: Float>(tile: &[Lanes<T>], lanes: Range<usize>, sums: &mut [f64]) {
    let wanted = first_lanes(lanes.end) & !first_lanes(lanes.start);
    vectorized!(|simd| for (row, sum) in tile.iter().zip(sums) {
        let of_row = if wanted == u64::MAX { row.sum(simd) } else { row.only(simd, wanted).sum(simd) };
        *sum += of_row.to_f64();
    })
}
