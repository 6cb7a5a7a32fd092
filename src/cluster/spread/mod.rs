//! Fits to rows that lie elsewhere, in blocks. The drivers are those of the fits in memory, but each step is a
//! [`Question`] that the caller puts to all blocks. No block keeps anything between questions, so any can be asked again.

mod question;

use self::question::Assigned;
pub use self::question::{Answer, Question};
use super::assignment::{Assigner, Stray};
use super::centres::{NO_DIRECTION, Start, placed, targets};
use super::checks::check_start;
use super::fuzzy::{self, FuzzyCMeans, Step};
use super::kmeans::{self, KMeans};
use super::som::{self, Som};
use crate::distance::nearest::{Searcher, Targets};
use crate::distance::points::Points;
use crate::error::{Result, ensure};
use crate::matrix::{Matrix, Table, Weights, ids};
use crate::moments::Moments;
use crate::parallel::Context;
use crate::random::Random;

/// Data in blocks.
pub struct Spread<'a> {
    /// Rows like the data's: candidates for k-means++, the random start of each run in turn, or a sample for a map.
    pub start: &'a Points<'a, f64>,
    /// Returns the merged answers of all blocks.
    pub ask: &'a dyn Fn(Question) -> Result<Answer>,
}

impl<'a> Spread<'a> {
    /// The fit has no labels.
    pub fn kmeans(&self, context: &Context, options: &KMeans) -> Result<kmeans::Fit> {
        let run = |start: Vec<f64>| {
            let centres = placed(self.start, &start);
            let lloyd = options.converge(context, self.start, Remote::new(context, self, &centres)?, centres)?;
            Ok(lloyd.fit(Vec::new()).measured_by(self.start.measure.metric, lloyd.assignment.found.blank_weight))
        };
        best(self.starts(context, options)?.into_iter().map(run), |fit| fit.inertia)
    }

    pub fn fuzzy(&self, context: &Context, options: &FuzzyCMeans) -> Result<fuzzy::Fit> {
        let FuzzyCMeans { clusters, restarts, seed, .. } = *options;
        let seeding = KMeans { start: options.start.clone(), restarts, ..KMeans::thorough(clusters, seed) };
        let (starts, like) = (self.starts(context, &seeding)?, self.start.original);
        let sums = |Step { centres, m, before, random, judged }: Step| {
            let before = before.map(|(before, tolerance)| (before.tail(0).to_vec(), tolerance));
            match (self.ask)(Question::Fuzzy { centres: centres.tail(0).to_vec(), m, before, random, judged })? {
                Answer::Fuzzy(sums) => Ok(sums),
                Answer::Assign(_) => unreachable!("the answer is to another question"),
            }
        };
        let model = options.choose_m(|m| {
            let runs = starts.iter().enumerate().map(|(run, start)| {
                let start = (Matrix::new(start, like.columns()), like.is_single());
                options.converge(context, start, m, &mut Random::new(options.seed, run), &sums)
            });
            best(runs, |model| model.loss)
        })?;
        Ok(fuzzy::Fit { model, labels: Vec::new(), occupied: options.clusters })
    }

    /// By the batch rule. `weights` are those of the start's rows.
    pub fn som(&self, context: &Context, options: &Som, weights: Weights) -> Result<som::Fit> {
        let nodes = options.first_nodes(context, self.start, weights, &mut Random::new(options.seed, 0))?;
        let mut assignment = Remote::new(context, self, &nodes)?;
        let (nodes, collapsed) = options.train_batch(context, self.start, &mut assignment, nodes)?;
        let hits: Vec<f64> = (0..options.grid.nodes()).map(|node| assignment.moments().weight(node)).collect();
        let rows = Matrix::new(&nodes, self.start.original.columns());
        let (node_labels, occupied) = options.group_nodes(context, rows, self.start.measure.metric, &hits)?;
        Ok(som::Fit { nodes, node_labels, labels: Vec::new(), occupied, collapsed })
    }

    /// One for each restart.
    fn starts(&self, context: &Context, options: &KMeans) -> Result<Vec<Vec<f64>>> {
        let (table, clusters) = (self.start.original, options.clusters);
        let rows = table.gather(&ids(0..table.rows()));
        match &options.start {
            Start::Given(centres) => check_start(context, centres, clusters, table).map(|()| vec![centres.clone()]),
            Start::Random => Ok(rows.chunks_exact(clusters * table.columns()).map(<[f64]>::to_vec).collect()),
            Start::PlusPlus => {
                // Each candidate gives way to the mean of the rows nearest to it, which is free of its own noise.
                let cells = assign(self, &rows, &[], 0)?.moments;
                let heaviest = cells.weight(cells.heaviest());
                let weights: Vec<f64> = (0..cells.clusters()).map(|cell| cells.weight(cell) / heaviest).collect();
                let means = (Table::Double(cells.means()), self.start.measure.metric);
                let start = |run| {
                    let search =
                        KMeans { refine: options.refine, ..KMeans::thorough(clusters, options.seed.wrapping_add(run)) };
                    Ok(search.fit(&context.quiet(), means, Weights(Some(&weights)))?.centres)
                };
                (0..options.restarts as u64).map(start).collect()
            }
        }
    }
}

fn best<R>(runs: impl Iterator<Item = Result<R>>, loss: impl Fn(&R) -> f64) -> Result<R> {
    let runs = runs.collect::<Result<Vec<R>>>()?;
    Ok(runs.into_iter().min_by(|a, b| loss(a).total_cmp(&loss(b))).expect("there is at least one start"))
}

/// An assignment that is worked out afresh for every question.
struct Remote<'a> {
    spread: &'a Spread<'a>,
    centres: Vec<f64>,
    targets: Targets,
    found: Assigned,
}

impl<'a> Remote<'a> {
    fn new(context: &Context, spread: &'a Spread<'a>, centres: &[f64]) -> Result<Self> {
        let targets = targets(&Searcher::new(context, spread.start, 0, 0)?, centres);
        Ok(Self { spread, centres: centres.to_vec(), targets, found: assign(spread, centres, &[], 0)? })
    }
}

fn assign(spread: &Spread, centres: &[f64], forced: &[(usize, u32)], strays: usize) -> Result<Assigned> {
    let angular = spread.start.measure.metric.is_angular();
    match (spread.ask)(Question::Assign { angular, centres: centres.to_vec(), forced: forced.to_vec(), strays })? {
        Answer::Assign(found) => {
            ensure!(found.moments.weight(found.moments.heaviest()) > 0.0, "{NO_DIRECTION}");
            Ok(found)
        }
        Answer::Fuzzy(_) => unreachable!("the answer is to another question"),
    }
}

impl Assigner for Remote<'_> {
    fn centres(&self) -> Matrix<'_, f64> {
        self.targets.coordinates()
    }

    fn moments(&self) -> &Moments {
        &self.found.moments
    }

    fn update(&mut self, context: &Context, centres: &[f64]) -> Result<bool> {
        let before = std::mem::replace(self, Self::new(context, self.spread, centres)?);
        Ok(before.found.fingerprint != self.found.fingerprint)
    }

    fn strays(&self, _: &Context, count: usize) -> Result<Vec<Stray>> {
        Ok(assign(self.spread, &self.centres, &[], count)?.strays)
    }

    fn force(&mut self, _: &Context, moves: &[(usize, u32)]) -> Result<()> {
        assign(self.spread, &self.centres, moves, 0).map(|found| self.found = found)
    }
}
