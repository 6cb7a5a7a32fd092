//! The silhouette (Rousseeuw 1987), by whichever exact route is estimated to be cheapest.
//!
//! Every route yields, for each row asked about, its summed distance to its own cluster and its least mean distance to
//! another. None holds much more per row than the row itself.

mod cost;
mod direct;
mod means;
mod partial;
mod pruned;
mod report;
mod sorted;
mod symmetric;

use self::means::Means;
pub use self::partial::{cluster_sums, widths_from_sums};
pub use self::report::Report;
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Weights};
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;
use crate::score::labels::UNCLUSTERED;

/// Below this many pairs, estimating which route is cheapest costs more than it can save.
const FEW_PAIRS: f64 = 1e5;

/// What one row's silhouette width follows from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Parts {
    /// The summed distance to the row's own cluster.
    pub own_sum: f64,
    /// The mean distance to `neighbor`.
    pub b: f64,
    pub neighbor: u32,
}

impl Parts {
    const START: Self = Self { own_sum: 0.0, b: f64::INFINITY, neighbor: UNCLUSTERED };

    /// Ties go to the lowest cluster, in whatever order clusters are offered.
    #[inline(always)]
    fn offer(&mut self, cluster: usize, mean: f64) {
        if mean < self.b || (mean == self.b && (cluster as u32) < self.neighbor) {
            self.b = mean;
            self.neighbor = cluster as u32;
        }
    }

    /// The row's mean distance to the others in its own cluster of `size` rows.
    pub fn a(&self, size: f64) -> f64 {
        self.own_sum / (size - 1.0).max(1.0)
    }

    /// The row's silhouette width, which is 0 by definition if it is alone in its cluster.
    pub fn width(&self, size: f64) -> f64 {
        let a = self.a(size);
        if size == 1.0 || a == self.b { 0.0 } else { (self.b - a) / a.max(self.b) }
    }

    /// Takes the summed distance from `row` to all of `cluster`.
    #[inline(always)]
    fn take(&mut self, clusters: &Clusters, row: u32, cluster: usize, sum: f64) {
        if clusters.of(row) == cluster {
            self.own_sum = sum;
        } else {
            self.offer(cluster, sum / clusters.size(cluster));
        }
    }
}

/// A label of [`UNCLUSTERED`] is noise.
pub struct Clusters<'a> {
    pub labels: &'a [u32],
    pub groups: Groups,
}

impl<'a> Clusters<'a> {
    pub fn new(labels: &'a [u32], count: usize) -> Result<Self> {
        Ok(Self { labels, groups: Groups::new(labels, count)? })
    }

    #[inline(always)]
    fn of(&self, row: u32) -> usize {
        self.labels[row as usize] as usize
    }

    #[inline(always)]
    fn size(&self, cluster: usize) -> f64 {
        self.groups.span(cluster).len() as f64
    }

    /// Some of the rows that are not noise, sorted by cluster.
    pub fn sample(&self, size: usize, seed: u64) -> Result<Vec<u32>> {
        let order = &self.groups.order;
        let mut places = Random::new(seed, 0).distinct_rows(order.len(), size.min(order.len()), Weights(None))?;
        places.sort_unstable();
        memory::collected(places.into_iter().map(|place| order[place as usize]))
    }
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
    let pairs = queries.len() as f64 * clusters.groups.order.len() as f64;
    if route.is_none() && pairs < FEW_PAIRS {
        return direct::silhouette(context, source, clusters, queries);
    }
    let points = source.points().filter(|points| points.measure().allows.convex || means::give_sums(points));
    let means = points.map(|points| Means::new(context, points, clusters)).transpose()?;
    let route = match route {
        Some(route) => route,
        None => cost::cheapest(&context.quiet(), source, clusters, queries, means.as_ref())?,
    };
    match (route, means) {
        (Route::Sums, Some(means)) => means.silhouette(context, clusters, queries),
        (Route::Pruned, Some(means)) => pruned::silhouette(context, &means, clusters, queries),
        (Route::Sorted, _) => {
            sorted::silhouette(context, source.points().expect("only points have columns"), clusters, queries)
        }
        (Route::Symmetric, _) => symmetric::silhouette(context, source, clusters),
        _ => direct::silhouette(context, source, clusters, queries),
    }
}
