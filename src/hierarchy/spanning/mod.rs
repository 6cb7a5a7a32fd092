//! A minimum spanning tree under the mutual reachability distance: the greatest of two rows' distance and their core
//! distances (Campello and others 2015). With core distances of 0 that is the distance itself, for single linkage.
//!
//! One search gives each row its core distance and a short list of its nearest rows. Borůvka's rounds then join the
//! components, and a row searches again only when its list cannot tell.

mod boruvka;
mod lists;

use self::lists::Lists;
use super::Edge;
use super::distinct::{Distinct, is_blank};
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Weights, Width};
use crate::memory;
use crate::neighbors::clumps;
use crate::neighbors::gather::{Gatherer, needed_weight};
use crate::neighbors::sorted_copy::{self, to_row_order, with_sorted_copy};
use crate::parallel::Context;

pub struct SpanningTree {
    pub edges: Vec<Edge>,
    /// For each row: the distance within which rows weigh `min_samples`.
    pub cores: Vec<f64>,
}

/// For single linkage: the edges among the `distinct` rows.
pub(super) fn shortest_edges<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    distinct: &Distinct,
) -> Result<Vec<Edge>> {
    if let Some(points) = clumps::widened(context, source)? {
        return shortest_edges(context, &points, distinct);
    }
    let gatherer = Gatherer::new(context, source, memory::copied(&distinct.rows)?)?;
    let lists = Lists::new(context, source, &gatherer, &gatherer.index.tree.order, Weights(None), 0.0)?;
    boruvka::edges(context, source, &gatherer, lists, &memory::zeros(source.rows())?)
}

pub fn of_mutual_reachability<T: Width>(
    context: &Context,
    source: &dyn Source<T>,
    weights: Weights,
    min_samples: usize,
) -> Result<SpanningTree> {
    if let Some(points) = clumps::widened(context, source)? {
        return in_given_order(context, &points, weights, min_samples);
    }
    let Some(points) = source.points().filter(|points| sorted_copy::suits_tree_search(points)) else {
        return in_given_order(context, source, weights, min_samples);
    };
    with_sorted_copy(context, points, weights, |sorted, weights, order| {
        let mut tree = in_given_order(context, sorted, weights, min_samples)?;
        to_row_order(&mut tree.cores, order)?;
        tree.edges.iter_mut().for_each(|edge| edge.rows = edge.rows.map(|place| order[place as usize]));
        Ok(tree)
    })
}

fn in_given_order<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    weights: Weights,
    min_samples: usize,
) -> Result<SpanningTree> {
    let distinct = Distinct::new(context, source, weights)?;
    let gatherer = Gatherer::new(context, source, memory::copied(&distinct.rows)?)?;
    let order = &gatherer.index.tree.order;
    let needed = needed_weight(min_samples);
    let lists = Lists::new(context, source, &gatherer, order, distinct.weights(), needed)?;
    let followers = Lists::new(&context.quiet(), source, &gatherer, &distinct.weightless, distinct.weights(), needed)?;

    let mut cores = memory::zeros(source.rows())?;
    lists.write_cores(order, &mut cores);
    followers.write_cores(&distinct.weightless, &mut cores);
    for row in 0..source.rows() {
        // A blank lies 1 from all other rows, its own copies included.
        cores[row] = if is_blank(source, row) { f64::from(min_samples > 1) } else { cores[distinct.first_of(row)] };
    }

    let mut edges = boruvka::edges(context, source, &gatherer, lists, &cores)?;
    for (place, &row) in distinct.weightless.iter().enumerate() {
        let edge = followers.lightest_edge(place, row, &cores, |_| true).ok_or_else(|| lists::too_lonely(row))?;
        memory::push(&mut edges, edge)?;
    }
    distinct.join_repeats(source, |first| cores[first], &mut edges)?;
    Ok(SpanningTree { edges, cores })
}

/// An edge of height 0 from each row without weight to the nearest that has some.
pub(super) fn attach_weightless<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    distinct: &Distinct,
    edges: &mut Vec<Edge>,
) -> Result<()> {
    if distinct.weightless.is_empty() {
        return Ok(());
    }
    let gatherer = Gatherer::new(context, source, memory::copied(&distinct.rows)?)?;
    let lists = Lists::new(&context.quiet(), source, &gatherer, &distinct.weightless, Weights(None), 0.0)?;
    for (place, &row) in distinct.weightless.iter().enumerate() {
        let nearest = lists.of(place).next().ok_or_else(|| lists::too_lonely(row))?;
        memory::push(edges, Edge { rows: [nearest.row, row], height: 0.0 })?;
    }
    Ok(())
}
