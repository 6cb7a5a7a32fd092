//! Distances from rows to cluster means. They bound the mean distance under a norm, and give it outright under squared
//! Euclidean and angular metrics, where it is the squared distance to the mean plus the variance.

use super::{Clusters, Parts};
use crate::distance::geometry::{Measure, Points};
use crate::distance::kernel::Rows;
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights};
use crate::memory;
use crate::moments::Moments;
use crate::parallel::steps;
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Longer runs share the packing of other clusters, and a run of this many queries shares most of it.
pub const SHORT_RUN: usize = 4 * LANES;
/// Beyond this, a longer run gains nothing.
const LONG_RUN: usize = 16 * LANES;
/// Enough runs to balance a few threads, where there are the queries for it.
const MIN_RUNS: usize = 16;
/// A run holds a distance for each query and cluster. This many take 4 MB.
const MAX_RUN_DISTANCES: usize = 1 << 19;
/// A panel meets this many values of means in some milliseconds, between two checks for cancellation.
const VALUES_PER_CHECK: usize = 1 << 18;
/// About how many kernel terms it costs to read one of a run's distances outside the kernel, and act on it.
pub const LOOKUP_COST: usize = 100;

pub fn give_sums<T: Float>(points: &Points<T>) -> bool {
    points.measure().per_square().is_some()
}

/// Queries of one cluster, with the parts that they fill.
pub struct Run<'a> {
    pub queries: &'a [u32],
    pub parts: &'a mut [Parts],
}

pub fn runs<'a>(
    context: &Context,
    clusters: &Clusters,
    mut queries: &'a [u32],
    mut parts: &'a mut [Parts],
) -> Result<Vec<Run<'a>>> {
    let size = run_size(queries.len(), clusters.groups.count());
    let mut pacer = context.pacer(size * LOOKUP_COST);
    let mut runs = Vec::new();
    while let Some(&first) = queries.first() {
        pacer.step()?;
        let cluster = clusters.of(first);
        let len = queries.iter().take(size).take_while(|&&row| clusters.of(row) == cluster).count();
        let run = Run {
            queries: queries.split_off(..len).expect("a run is among the queries"),
            parts: parts.split_off_mut(..len).expect("each query has its parts"),
        };
        memory::push(&mut runs, run)?;
    }
    Ok(runs)
}

fn run_size(queries: usize, clusters: usize) -> usize {
    if clusters * SHORT_RUN > MAX_RUN_DISTANCES {
        return LANES;
    }
    (queries / MIN_RUNS).clamp(SHORT_RUN, LONG_RUN).min(MAX_RUN_DISTANCES / clusters)
}

/// The distances from some queries to all means, and the buffers for working them out.
#[derive(Default)]
pub struct ToMeans<T: Float> {
    /// For each panel of queries, a row for each cluster.
    tiles: Vec<Lanes<f64>>,
    clusters: usize,
    shifted_means: Vec<f64>,
    panel: Panel<T>,
    shifted_panel: Panel<f64>,
}

impl<T: Float> ToMeans<T> {
    /// From the query at a `place` to the mean of a `cluster`.
    #[inline(always)]
    pub fn get(&self, place: usize, cluster: usize) -> f64 {
        self.tiles[place / LANES * self.clusters + cluster][place % LANES]
    }

    /// The rows of all clusters for the panel that holds a `place`.
    fn tile(&self, place: usize) -> &[Lanes<f64>] {
        &self.tiles[place / LANES * self.clusters..][..self.clusters]
    }
}

pub struct Means<'a, T: Float> {
    pub points: &'a Points<'a, T>,
    /// Of the rows that have a direction, where the metric needs one.
    moments: Moments,
}

impl<'a, T: Float> Means<'a, T> {
    pub fn new(context: &Context, points: &'a Points<'a, T>, clusters: &Clusters) -> Result<Self> {
        let directed = points.without_blanks(Weights(None))?;
        let weights = Weights(directed.as_deref());
        let moments = Moments::of(context, points.coordinates(), weights, clusters.labels, clusters.groups.count())?;
        Ok(Self { points, moments })
    }

    /// Measures from the first query, so that no digits go to a distant origin. Where means [`give_sums`], the
    /// distances are squared Euclidean ones.
    pub fn measure(&self, context: &Context, queries: &[u32], out: &mut ToMeans<T>) -> Result<()> {
        let rows = self.points.coordinates();
        let depth = rows.columns();
        let count = self.moments.clusters();
        let measure = if give_sums(self.points) { Measure::squares(depth) } else { *self.points.measure() };
        out.clusters = count;
        out.panel.make_room(depth)?;
        memory::resize(&mut out.shifted_panel.columns, depth, Lanes::default())?;
        memory::resize(&mut out.shifted_means, count * depth, 0.0)?;
        memory::resize(&mut out.tiles, queries.len().div_ceil(LANES) * count, Lanes::default())?;

        let origin = rows.row(queries[0] as usize);
        self.moments.means_from(origin, &mut out.shifted_means);
        let means = Matrix::new(&out.shifted_means, depth);
        let size = VALUES_PER_CHECK.div_ceil(depth).min(count);
        let mut pacer = context.pacer(size * LANES * measure.cost());
        for (queries, tile) in queries.chunks(LANES).zip(out.tiles.chunks_mut(count)) {
            out.panel.pack(rows, queries);
            shift(&out.panel, origin, &mut out.shifted_panel);
            for block in blocks(count, size) {
                pacer.step()?;
                measure.tile(Rows::all(means.rows_in(block.clone())), &out.shifted_panel, &mut tile[block]);
            }
        }
        Ok(())
    }

    /// Calls `take` with a place in `queries`, a cluster and the summed distance between them. Needs [`give_sums`].
    pub fn sums(
        &self,
        context: &Context,
        clusters: &Clusters,
        queries: &[u32],
        to_means: &mut ToMeans<T>,
        mut take: impl FnMut(usize, usize, f64),
    ) -> Result<()> {
        self.measure(context, queries, to_means)?;
        let per_square = self.points.measure().cost_per_square();
        let mut pacer = context.pacer(clusters.groups.count() * LOOKUP_COST);
        for (place, &row) in queries.iter().enumerate() {
            pacer.step()?;
            let is_blank = self.points.is_blank(row as usize);
            for (cluster, squares) in to_means.tile(place).iter().enumerate() {
                let size = clusters.size(cluster);
                // A blank is at distance 1 from all rows but itself.
                let sum = if is_blank {
                    size - f64::from(clusters.of(row) == cluster)
                } else {
                    let directed = self.moments.weight(cluster);
                    let blanks = size - directed;
                    per_square * (directed * squares[place % LANES] + self.moments.scatter(cluster)) + blanks
                };
                take(place, cluster, sum);
            }
        }
        Ok(())
    }

    pub fn silhouette(&self, context: &Context, clusters: &Clusters, queries: &[u32]) -> Result<Vec<Parts>> {
        let mut parts = steps::filled(context, Parts::START, queries.len())?;
        context.map_with(runs(context, clusters, queries, &mut parts)?, |to_means, Run { queries, parts }| {
            let take = |place: usize, cluster, sum| parts[place].take(clusters, queries[place], cluster, sum);
            self.sums(context, clusters, queries, to_means, take)
        })?;
        Ok(parts)
    }
}

/// Fills `out`, which has as many columns, with the rows less `origin`.
fn shift<T: Float>(rows: &Panel<T>, origin: &[T], out: &mut Panel<f64>) {
    out.set_ids(&rows.ids);
    vectorized!(|_| for ((out, column), origin) in out.columns.iter_mut().zip(&rows.columns).zip(origin) {
        // A copy, which the compiler knows not to overlap `out`.
        let column = *column;
        let origin = origin.to_f64();
        for lane in 0..LANES {
            out[lane] = column[lane].to_f64() - origin;
        }
    });
}
