//! Starts for centres, from rows in any order: k-means|| (Bahmani and others 2012).

use super::Blocks;
use super::assignment::RemoteAssignment;
use super::question::{Answer, Chance, Fetched, Question};
use crate::cluster::assignment::Assigner;
use crate::cluster::centres::{Centres, NO_DIRECTION, Start, coordinates_of, given_start};
use crate::cluster::kmeans::KMeans;
use crate::distance::geometry::Points;
use crate::error::{Result, ensure};
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;

/// Each round is a pass over the data, and finds groups that the ones before missed.
const ROUNDS: usize = 3;
/// A round draws two rows for each cluster, and at least this many.
const LEAST_DRAW: usize = 32;

pub fn draw(blocks: &Blocks, chance: Chance, count: usize, seed: u64) -> Result<Vec<Fetched>> {
    match (blocks.ask)(Question::Draw { chance, count, seed })? {
        Answer::Draw { rows, .. } => Ok(rows),
        _ => unreachable!("the answer is to another question"),
    }
}

/// The values of up to `count` rows that had a chance.
fn draw_values(blocks: &Blocks, chance: Chance, count: usize, seed: u64) -> Result<Vec<f64>> {
    let rows = draw(blocks, chance, count, seed)?;
    memory::joined(&rows.iter().filter(|row| row.drawn.weight > 0.0).map(|row| &row.values).collect::<Vec<_>>())
}

/// `count` rows, drawn by weight. They repeat only if too few have any.
pub fn random_rows(blocks: &Blocks, points: &Points<f64>, count: usize, seed: u64) -> Result<Centres> {
    let values = draw_values(blocks, Chance::ByPull, count, seed)?;
    ensure!(!values.is_empty(), "{NO_DIRECTION}");
    let values = memory::collected(values.into_iter().cycle().take(count * blocks.sample.columns()))?;
    Centres::of_means(points, &coordinates_of(points, blocks.table(&values))?)
}

/// One for each restart.
pub fn starts(context: &Context, blocks: &Blocks, points: &Points<f64>, options: &KMeans) -> Result<Vec<Centres>> {
    let seeds = (0..options.restarts).map(|run| Random::new(options.seed, run).seed());
    match &options.start {
        Start::Given(values) => {
            Ok(vec![Centres::of_means(points, &given_start(context, points, values, options.clusters)?)?])
        }
        Start::Random => seeds.map(|seed| random_rows(blocks, points, options.clusters, seed)).collect(),
        Start::PlusPlus => {
            // Each candidate gives way to the mean of the rows nearest to it, which is free of its own noise.
            let cells = RemoteAssignment::new(blocks, points, &candidates(blocks, points, options)?)?;
            let means = Centres::of_means(points, cells.moments().means().tail(0))?;
            let heaviest = cells.moments().weight(cells.moments().heaviest());
            let weights: Vec<f64> = cells.weights().iter().map(|weight| weight / heaviest).collect();
            let start = |seed| {
                let search = KMeans { refine: options.refine, ..KMeans::thorough(options.clusters, seed) };
                let fit =
                    search.fit_table(&context.quiet(), means.table(), points.plan.geometry, Weights(Some(&weights)))?;
                Centres::of_means(points, &coordinates_of(points, fit.model.centres.table())?)
            };
            seeds.map(start).collect()
        }
    }
}

/// Rows that cover the data, several for each cluster.
fn candidates(blocks: &Blocks, points: &Points<f64>, options: &KMeans) -> Result<Centres> {
    let count = LEAST_DRAW.max(2 * options.clusters);
    // A stream that no restart uses.
    let mut random = Random::new(options.seed, usize::MAX);
    let mut candidates = random_rows(blocks, points, count, random.seed())?;
    for _ in 0..ROUNDS {
        let more = draw_values(blocks, Chance::ByCost(candidates.copied()?), count, random.seed())?;
        candidates = Centres::of_rows(memory::joined(&[candidates.into_values(), more])?, blocks.sample.columns());
    }
    Ok(candidates)
}
