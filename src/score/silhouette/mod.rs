//! The silhouette (Rousseeuw 1987), by whichever exact route is estimated to be cheapest.
//!
//! Every route yields, for each row asked about, its summed distance to its own cluster and its least mean distance to
//! another. None holds much more per row than the row itself.

mod direct;
mod means;
mod partial;
mod pruned;
mod report;
mod sorted;
mod symmetric;

use self::means::Means;
pub use self::partial::cluster_sums;
pub use self::report::Report;
use crate::distance::metric::Metric;
use crate::distance::source::Source;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Groups, Weights};
use crate::parallel::Context;
use crate::random::Random;

/// Below this many pairs, estimating which route is cheapest costs more than it can save.
const FEW_PAIRS: f64 = 1e5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parts {
    pub own_sum: f64,
    /// The mean distance to `neighbor`.
    pub b: f64,
    pub neighbor: u32,
}

impl Parts {
    const START: Self = Self { own_sum: 0.0, b: f64::INFINITY, neighbor: u32::MAX };

    /// Ties go to the lowest cluster, in whatever order clusters are offered.
    #[inline(always)]
    fn offer(&mut self, cluster: usize, mean: f64) {
        if mean < self.b || (mean == self.b && (cluster as u32) < self.neighbor) {
            (self.b, self.neighbor) = (mean, cluster as u32);
        }
    }

    /// Takes the summed distance from `row` to all of `cluster`.
    #[inline(always)]
    fn take(&mut self, clusters: &Clusters, row: u32, cluster: usize, sum: f64) {
        if clusters.labels[row as usize] as usize == cluster {
            self.own_sum = sum;
        } else {
            self.offer(cluster, sum / clusters.size(cluster));
        }
    }
}

/// A label of `u32::MAX` is noise.
pub struct Clusters<'a> {
    pub labels: &'a [u32],
    pub groups: Groups,
}

impl<'a> Clusters<'a> {
    pub fn new(labels: &'a [u32], count: usize) -> Self {
        Self { labels, groups: Groups::new(labels, count) }
    }

    #[inline(always)]
    fn size(&self, cluster: usize) -> f64 {
        self.groups.span(cluster).len() as f64
    }

    /// Some of the rows that are not noise, sorted by cluster.
    pub fn sample(&self, size: usize, seed: u64) -> Vec<u32> {
        let order = &self.groups.order;
        let mut places = Random::new(seed, 0).distinct_rows(order.len(), size.min(order.len()), Weights(None));
        places.sort_unstable();
        places.into_iter().map(|place| order[place as usize]).collect()
    }

    /// A row's mean distance to its own cluster, and its silhouette width.
    pub fn width(&self, row: u32, parts: &Parts) -> (f64, f64) {
        let others = self.size(self.labels[row as usize] as usize) - 1.0;
        let a = parts.own_sum / others.max(1.0);
        (a, if others == 0.0 || a == parts.b { 0.0 } else { (parts.b - a) / a.max(parts.b) })
    }
}

pub fn check_labels(labels: usize, clusters: usize, rows: usize) -> Result<()> {
    ensure!(labels == rows, "X has {rows} rows but labels has {labels}; their lengths must be equal");
    ensure!(clusters >= 2, "the score needs at least 2 clusters, but the labels hold {clusters}");
    ensure!(clusters < rows, "the score needs fewer clusters than rows, but each of the {rows} rows has its own label");
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// Every pair, from both sides.
    Direct,
    /// Every pair once, with a table of rows by clusters.
    Symmetric,
    /// Only the clusters that can be a row's neighbour.
    Pruned,
    /// Cluster means and variances alone.
    Sums,
    /// Running sums along each sorted column.
    Sorted,
}

/// The parts of each of `queries`: rows that are not noise, sorted by cluster. Tests pass a `route`.
pub fn silhouette<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
    route: Option<Route>,
) -> Result<Vec<Parts>> {
    let few = route.is_none() && (queries.len() as f64 * clusters.groups.order.len() as f64) < FEW_PAIRS;
    let has_means = |metric: Metric| metric.is_norm() || means::give_sums(metric);
    let points = source.points().filter(|points| !few && has_means(points.measure.metric));
    let means = points.map(|points| Means::new(context, points, clusters)).transpose()?;
    let route = match route {
        Some(route) => route,
        None if few => Route::Direct,
        None => cheapest(&context.quiet(), source, clusters, queries, means.as_ref())?,
    };
    match (route, means) {
        (Route::Sums, Some(means)) => means.silhouette(context, clusters, queries),
        (Route::Pruned, Some(means)) => pruned::silhouette(context, &means, clusters, queries),
        (Route::Sorted, Some(means)) => sorted::silhouette(context, means.points.coordinates(), clusters, queries),
        (Route::Symmetric, _) => symmetric::silhouette(context, source, clusters),
        _ => direct::silhouette(context, source, clusters, queries),
    }
}

/// Costs are in kernel terms.
fn cheapest<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
    means: Option<&Means<T>>,
) -> Result<Route> {
    let (rows, count) = (clusters.groups.order.len(), clusters.groups.count());
    let per_pair = (source.cost() + 8) as f64;
    let direct = queries.len() as f64 * rows as f64 * per_pair;
    let mut costs = vec![(Route::Direct, direct)];
    if queries.len() == rows && symmetric::fits(rows, count, source.points().map_or(0, |points| points.measure.depth)) {
        // Each row also keeps a sum for each cluster.
        costs.push((Route::Symmetric, 0.55 * direct + 400.0 * (rows * count) as f64));
    }
    let least = |costs: &[(Route, f64)]| *costs.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("direct always works");
    if let Some(means) = means {
        let (metric, depth) = (means.points.measure.metric, means.points.measure.depth);
        let to_means = 2.0 * (queries.len() + 32 * count.min(queries.len())) as f64 * count as f64 * per_pair;
        if !metric.is_norm() {
            costs.push((Route::Sums, to_means));
        } else {
            if metric == Metric::Manhattan || depth == 1 {
                costs.push((Route::Sorted, (rows * depth) as f64 * (2000.0 + 80.0 * count as f64)));
            }
            let estimating = 64.0 * rows as f64 * per_pair;
            if least(&costs).1 > to_means + 8.0 * estimating {
                let pairs = pruned::pairs_per_row(context, means, clusters, queries)?;
                costs.push((Route::Pruned, to_means + 1.1 * queries.len() as f64 * pairs * per_pair));
            }
        }
    }
    Ok(least(&costs).0)
}
