//! Estimates what each route would cost, in kernel terms. The estimates affect speed alone.

use super::means::Means;
use super::{Clusters, Route, pruned, symmetric};
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::LANES;

/// Adding a distance to its sum.
const SUMMING_COST: usize = 8;
/// The symmetric route measures half the pairs, but adds each to two sums.
const SYMMETRIC_SHARE: f64 = 0.55;
/// Clearing, merging and reading one sum in its table of rows by clusters.
const TABLE_CELL_COST: f64 = 400.0;
/// Distances to means are in float64, which fills half as many lanes.
const FLOAT64_SLOWDOWN: f64 = 2.0;
/// The last panel of a cluster's queries is half empty on average.
const EMPTY_LANES_PER_CLUSTER: usize = LANES / 2;
/// Sorting, for each value.
const SORTING_COST: f64 = 2000.0;
/// Walking a sorted column, for each value and cluster.
const WALKING_COST: f64 = 80.0;
/// Pruning is tried on a sample only if it could save this many times what the trial costs.
const TRIAL_PAYBACK: f64 = 8.0;
/// The pruned route also lists rows, and packs a cluster more than once.
const PRUNED_OVERHEAD: f64 = 1.1;

struct Cheapest {
    route: Route,
    cost: f64,
}

impl Cheapest {
    fn offer(&mut self, route: Route, cost: f64) {
        if cost < self.cost {
            *self = Self { route, cost };
        }
    }
}

/// There are `means` if the metric allows a route that needs coordinates.
pub fn cheapest<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
    means: Option<&Means<T>>,
) -> Result<Route> {
    let rows = clusters.groups.order.len();
    let count = clusters.groups.count();
    let depth = source.points().map_or(0, |points| points.measure().depth);
    let per_pair = (source.cost() + SUMMING_COST) as f64;

    let direct = queries.len() as f64 * rows as f64 * per_pair;
    let mut cheapest = Cheapest { route: Route::Direct, cost: direct };
    if queries.len() == rows && symmetric::fits(rows, count, depth) {
        cheapest.offer(Route::Symmetric, SYMMETRIC_SHARE * direct + TABLE_CELL_COST * (rows * count) as f64);
    }
    if source.points().is_some_and(|points| points.plan.column_terms().is_some()) {
        cheapest.offer(Route::Sorted, (rows * depth) as f64 * (SORTING_COST + WALKING_COST * count as f64));
    }
    let Some(means) = means else { return Ok(cheapest.route) };

    let allows = means.points.measure().allows;
    let lanes = queries.len() + EMPTY_LANES_PER_CLUSTER * count.min(queries.len());
    let to_means = FLOAT64_SLOWDOWN * lanes as f64 * count as f64 * per_pair;
    if !allows.convex {
        cheapest.offer(Route::Sums, to_means);
        return Ok(cheapest.route);
    }
    let trial = LANES as f64 * rows as f64 * per_pair;
    if cheapest.cost > to_means + TRIAL_PAYBACK * trial {
        let pairs = pruned::pairs_per_row(context, means, clusters, queries)?;
        cheapest.offer(Route::Pruned, to_means + PRUNED_OVERHEAD * queries.len() as f64 * pairs * per_pair);
    }
    Ok(cheapest.route)
}
