//! DBSCAN on lists of neighbours. A pair that is listed one way only counts both ways, since distances are symmetric.

use super::{Dbscan, Labelling, Model, NOISE};
use crate::cluster::fit::Fit;
use crate::distance::source::graph::Graph;
use crate::error::Result;
use crate::hierarchy::forest::Forest;
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::gather::needed_weight;
use crate::parallel::{Context, blocks};

/// `graph` is square.
pub fn fit(context: &Context, options: &Dbscan, graph: Graph, weights: Weights) -> Result<Fit<Model>> {
    let near = |row: usize| graph.list(row).filter(|&(_, distance)| distance <= options.eps).map(|(other, _)| other);
    let each_block = || blocks(graph.rows(), graph.task_rows());
    let mut found = Labelling::all_noise(graph.rows())?;
    let needed = needed_weight(options.min_samples);
    let totals = neighborhood_weights(context, graph, options.eps, weights)?;
    found.is_core.iter_mut().zip(totals).for_each(|(is_core, total)| *is_core = total >= needed);

    let is_core = &found.is_core;
    let forest = Forest::new(graph.rows())?;
    context.map(each_block(), |rows| {
        for row in rows.filter(|&row| is_core[row]) {
            near(row).filter(|&other| is_core[other]).for_each(|other| forest.join(row, other));
        }
        Ok(())
    })?;
    // A set's root is its lowest row, and so has its label first.
    for row in (0..graph.rows()).filter(|&row| is_core[row]) {
        let root = forest.root(row);
        found.labels[row] = if root == row { found.clusters as u32 } else { found.labels[root] };
        found.clusters += usize::from(root == row);
    }

    for rows in each_block() {
        context.check()?;
        for row in rows {
            for other in near(row).filter(|&other| is_core[other] != is_core[row]) {
                let (core, border) = if is_core[row] { (row, other) } else { (other, row) };
                found.labels[border] = found.labels[border].min(found.labels[core]);
            }
        }
    }
    found.into_fit()
}

/// The weight within `eps` of each row, its own included.
fn neighborhood_weights(context: &Context, graph: Graph, eps: f64, weights: Weights) -> Result<Vec<f64>> {
    let mut totals = memory::zeros::<f64>(graph.rows())?;
    let size = graph.task_rows();
    let listed_one_way = context.map(totals.chunks_mut(size).enumerate(), |(block, totals)| {
        let mut one_way = Vec::new();
        for (row, total) in (block * size..).zip(totals) {
            *total = weights.of(row);
            for (other, distance) in graph.list(row) {
                let back = graph.listed(other, row);
                back.map_or(Ok(()), |back| graph.check_pair(row, other, [distance, back]))?;
                if other == row || distance > eps {
                    continue;
                }
                *total += weights.of(other);
                if back.is_none_or(|back| back > eps) {
                    memory::push(&mut one_way, [row as u32, other as u32])?;
                }
            }
        }
        Ok(one_way)
    })?;
    for [row, other] in listed_one_way.into_iter().flatten() {
        totals[other as usize] += weights.of(row as usize);
    }
    Ok(totals)
}

/// For a graph from new rows to the training rows, of which the core rows have `labels` and the others are noise.
pub fn predict(context: &Context, graph: Graph, labels: &[u32], eps: f64) -> Result<Vec<u32>> {
    let mut found = memory::filled(NOISE, graph.rows())?;
    let size = graph.task_rows();
    context.map(found.chunks_mut(size).enumerate(), |(block, found)| {
        for (row, found) in (block * size..).zip(found) {
            let near = graph.list(row).filter(|&(_, distance)| distance <= eps);
            *found = near.map(|(other, _)| labels[other]).fold(NOISE, u32::min);
        }
        Ok(())
    })?;
    Ok(found)
}
