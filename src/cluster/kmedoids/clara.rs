//! CLARA (Kaufman and Rousseeuw 1990): swap within samples, and keep the medoids that suit all rows best.

use super::labelling::{self, Labelling};
use super::{KMedoids, Model, Outcome, Search, Start};
use crate::cluster::fit::Fit;
use crate::cluster::sampling::{self, Drawn};
use crate::distance::source::{Source, Subset};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::parallel::Context;
use crate::random::Random;

/// Far more than the classic 40 + 2k, which a fast swap can afford and which finds small clusters.
const LEAST_SAMPLE: usize = 2048;
const ROWS_PER_MEDOID: usize = 20;

/// All rows, wherever they are kept. Rows are named by their numbers among all.
pub trait Population {
    /// See [`sampling::draw`].
    fn draw(&mut self, context: &Context, count: usize, seed: u64) -> Result<Vec<Drawn>>;

    /// Runs `options` on some rows that have been drawn or given, and returns the medoids' places among them.
    fn search(
        &self,
        context: &Context,
        options: &KMedoids,
        rows: &[usize],
        weights: Weights,
    ) -> Result<(Vec<u32>, Outcome)>;

    fn label(&self, context: &Context, medoids: &[usize]) -> Result<Labelling>;
}

/// A row of a sample, with the weight that it stands for.
#[derive(Clone, Copy)]
struct Member {
    row: usize,
    weight: f64,
}

pub fn fit(context: &Context, options: &KMedoids, population: &mut dyn Population) -> Result<Fit<Model>> {
    let size = LEAST_SAMPLE.max(ROWS_PER_MEDOID * options.clusters);
    let given = if let Start::Given(rows) = &options.start { &rows[..] } else { &[] };
    let mut best: Option<Fit<Model>> = None;
    let mut best_medoids = Vec::new();
    context.begin("samples", options.restarts);
    for index in 0..options.restarts {
        let mut random = Random::new(options.seed, index);
        let mut sample = members(population.draw(context, size + 1, random.seed())?, size);
        sample.extend(&best_medoids);
        sample.extend(given.iter().map(|&row| Member { row, weight: 0.0 }));
        sample.sort_by_key(|member| member.row);
        sample.dedup_by_key(|member| member.row);

        let rows: Vec<usize> = sample.iter().map(|member| member.row).collect();
        let weights: Vec<f64> = sample.iter().map(|member| member.weight).collect();
        let start = match &options.start {
            Start::Given(_) => {
                Start::Given(given.iter().map(|row| rows.partition_point(|other| other < row)).collect())
            }
            start => start.clone(),
        };
        let within = KMedoids { search: Search::FasterPam, start, restarts: 1, seed: random.seed(), ..*options };
        let (places, outcome) = population.search(&context.quiet(), &within, &rows, Weights(Some(&weights)))?;

        let medoids: Vec<usize> = places.iter().map(|&place| rows[place as usize]).collect();
        let labelling = population.label(&context.quiet(), &medoids)?;
        if best.as_ref().is_none_or(|best| labelling.verdict.inertia < best.model.inertia) {
            best_medoids = places.iter().map(|&place| sample[place as usize]).collect();
            best = Some(options.finish(medoids, outcome, labelling));
        }
        context.advance(1);
    }
    Ok(best.expect("there is at least one sample"))
}

/// A drawn row stands for at least the first priority that missed the sample, which makes sums unbiased.
fn members(mut drawn: Vec<Drawn>, size: usize) -> Vec<Member> {
    let threshold = drawn.get(size).map_or(0.0, |missed| missed.priority);
    drawn.truncate(size);
    drawn.iter().map(|drawn| Member { row: drawn.row, weight: drawn.weight.max(threshold) }).collect()
}

pub struct InMemory<'a, T> {
    pub source: &'a dyn Source<T>,
    pub weights: Weights<'a>,
}

fn as_ids(rows: &[usize]) -> Vec<u32> {
    rows.iter().map(|&row| row as u32).collect()
}

impl<T: Float> Population for InMemory<'_, T> {
    fn draw(&mut self, context: &Context, count: usize, seed: u64) -> Result<Vec<Drawn>> {
        sampling::draw(context, 0, self.source.rows(), |row| self.weights.of(row), count, seed)
    }

    fn search(
        &self,
        context: &Context,
        options: &KMedoids,
        rows: &[usize],
        weights: Weights,
    ) -> Result<(Vec<u32>, Outcome)> {
        let rows = as_ids(rows);
        options.search(context, &Subset { whole: self.source, rows: &rows }, weights)
    }

    fn label(&self, context: &Context, medoids: &[usize]) -> Result<Labelling> {
        labelling::label(context, self.source, self.weights, &as_ids(medoids))
    }
}
