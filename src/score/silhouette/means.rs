//! Distances from rows to cluster means. They bound the mean distance under a norm, and give it outright under squared
//! Euclidean and angular metrics, where it is the squared distance to the mean plus the variance.

use super::{Clusters, Parts};
use crate::distance::kernel::Rows;
use crate::distance::metric::Metric;
use crate::distance::panel::Panel;
use crate::distance::points::Points;
use crate::distance::tile::Measure;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights};
use crate::moments::Moments;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

pub fn give_sums(metric: Metric) -> bool {
    metric.is_angular() || metric == Metric::SquaredEuclidean
}

pub struct Means<'a, T: Float> {
    pub points: &'a Points<'a, T>,
    /// Of the rows that have a direction, where the metric needs one.
    moments: Moments,
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    means: Vec<f64>,
    rows: Panel<T>,
    shifted: Panel<f64>,
    /// Per panel of queries, a row for each cluster.
    pub tiles: Vec<Lanes<f64>>,
}

/// Queries in runs of one cluster, each with the parts that it fills.
pub fn runs<'a>(
    clusters: &Clusters,
    queries: &'a [u32],
    mut parts: &'a mut [Parts],
) -> Vec<(&'a [u32], &'a mut [Parts])> {
    // Longer runs share the packing of other clusters, but hold a distance per row and cluster.
    let size = if clusters.groups.count() > 2048 {
        LANES
    } else {
        (queries.len() / 16).clamp(4 * LANES, 16 * LANES).min((1 << 19) / clusters.groups.count())
    };
    let runs = queries.chunk_by(|&a, &b| clusters.labels[a as usize] == clusters.labels[b as usize]);
    runs.flat_map(|run| run.chunks(size))
        .map(|run| (run, parts.split_off_mut(..run.len()).expect("one part a query")))
        .collect()
}

impl<'a, T: Float> Means<'a, T> {
    pub fn new(context: &Context, points: &'a Points<'a, T>, clusters: &Clusters) -> Result<Self> {
        let directed = points.without_blanks(Weights(None));
        let weights = Weights(directed.as_deref());
        Ok(Self {
            points,
            moments: Moments::of(context, points.coordinates(), weights, clusters.labels, clusters.groups.count())?,
        })
    }

    /// Fills `scratch.tiles`, measuring from the first query so that no digits go to a distant origin.
    pub fn measure(&self, queries: &[u32], scratch: &mut Scratch<T>) {
        let (rows, metric) = (self.points.coordinates(), self.points.measure.metric);
        let measure =
            Measure { metric: if metric.is_norm() { metric } else { Metric::SquaredEuclidean }, ..self.points.measure };
        let (origin, count) = (rows.row(queries[0] as usize), self.moments.clusters());
        self.moments.means_from(origin, &mut scratch.means);
        scratch.tiles.resize(queries.len().div_ceil(LANES) * count, Lanes::default());
        scratch.shifted.columns.resize(rows.columns(), Lanes::default());
        for (queries, tile) in queries.chunks(LANES).zip(scratch.tiles.chunks_mut(count)) {
            scratch.rows.pack(rows, queries);
            scratch.shifted.set_ids(queries);
            vectorized!(|_| for ((out, column), origin) in
                scratch.shifted.columns.iter_mut().zip(&scratch.rows.columns).zip(origin)
            {
                let (column, origin) = (*column, origin.to_f64());
                for lane in 0..LANES {
                    out[lane] = column[lane].to_f64() - origin;
                }
            });
            measure.tile(Rows::all(Matrix::new(&scratch.means, rows.columns())), &scratch.shifted, tile);
        }
    }

    /// Calls `take` with a place in `queries`, a cluster and the summed distance between them. Not for norms.
    pub fn sums(
        &self,
        clusters: &Clusters,
        queries: &[u32],
        scratch: &mut Scratch<T>,
        mut take: impl FnMut(usize, usize, f64),
    ) {
        let (scale, count) = (if self.points.measure.metric.is_angular() { 0.5 } else { 1.0 }, clusters.groups.count());
        self.measure(queries, scratch);
        for (place, &row) in queries.iter().enumerate() {
            let (tile, blank) = (&scratch.tiles[place / LANES * count..][..count], self.points.is_blank(row as usize));
            for (cluster, squares) in tile.iter().enumerate() {
                let (size, directed) = (clusters.size(cluster), self.moments.weight(cluster));
                let sum = if blank {
                    size - f64::from(clusters.labels[row as usize] as usize == cluster)
                } else {
                    scale * (directed * squares[place % LANES] + self.moments.scatter(cluster)) + (size - directed)
                };
                take(place, cluster, sum);
            }
        }
    }

    pub fn silhouette(&self, context: &Context, clusters: &Clusters, queries: &[u32]) -> Result<Vec<Parts>> {
        let mut parts = vec![Parts::START; queries.len()];
        context.map_with(runs(clusters, queries, &mut parts), |scratch, (queries, parts)| {
            self.sums(clusters, queries, scratch, |place, cluster, sum| {
                parts[place].take(clusters, queries[place], cluster, sum)
            });
            Ok(())
        })?;
        Ok(parts)
    }
}
