//! The distance from a row to its k-th nearest, itself included: the least radius that makes it a core point.

use super::clumps;
use super::gather::{Gatherer, Query, Wanted, needed_weight};
use super::repeats::Repeats;
use crate::distance::source::Source;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, all_ids};
use crate::memory;
use crate::parallel::Context;
use crate::simd::LANES;

/// For every `step`-th row. It is infinite for a row that has too few distances.
pub fn kth_distances<T: Float>(context: &Context, source: &dyn Source<T>, k: usize, step: usize) -> Result<Vec<f64>> {
    let rows = source.rows();
    ensure!(k <= rows, "min_samples={k} is more than the number of rows (n_samples={rows})");
    if let Some(points) = clumps::widened(context, source)? {
        return kth_distances(context, &points, k, step);
    }
    let points = source.points();
    let repeats = points.map(|points| Repeats::find(context, points)).transpose()?.flatten();
    let first_of = |row: usize| repeats.as_ref().map_or(row, |repeats| repeats.first_of[row] as usize);
    let weights = repeats.as_ref().map(|repeats| repeats.summed(Weights(None))).transpose()?;
    let distinct = repeats.as_ref().map_or_else(|| all_ids(rows), |repeats| memory::copied(&repeats.firsts))?;
    let gatherer = Gatherer::new(context, source, distinct)?;

    let is_blank = |row: usize| points.is_some_and(|points| points.is_blank(row));
    let mut is_asked = memory::filled(false, rows)?;
    (0..rows).step_by(step).for_each(|row| is_asked[first_of(row)] = !is_blank(row));
    let order = &gatherer.index.tree.order;
    let places = memory::collected((0..order.len()).filter(|&place| is_asked[order[place] as usize]))?;

    let wanted = Wanted { weights: Weights(weights.as_deref()), weight: needed_weight(k), foreign: None };
    context.begin("neighbours", places.len());
    let found = context.map_with(places.chunks(LANES), |scratch, places| {
        let queries: Vec<Query> =
            places.iter().map(|&place| Query { row: order[place], reach: f64::INFINITY }).collect();
        gatherer.gather(context, wanted, &queries, places[0] / LANES, scratch)?;
        context.advance(queries.len());
        let mut pacer = context.pacer(gatherer.settling_cost(wanted));
        (0..queries.len())
            .map(|lane| pacer.step().and_then(|()| gatherer.distance(wanted, lane, scratch)))
            .collect::<Result<Vec<_>>>()
    })?;

    // A blank is at distance 1 from all rows but itself.
    let mut distances = memory::filled(f64::from(k > 1), rows)?;
    for (&place, distance) in places.iter().zip(found.into_iter().flatten()) {
        distances[order[place] as usize] = distance;
    }
    memory::collected((0..rows).step_by(step).map(|row| distances[first_of(row)]))
}
