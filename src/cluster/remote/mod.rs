//! Fits to rows that lie elsewhere, in blocks. The drivers are those of the fits in memory, but each step is a
//! [`Question`] that the caller puts to all blocks. No block keeps anything between questions, so any can be asked again.

mod assignment;
mod population;
pub mod question;
mod seeding;

use self::assignment::RemoteAssignment;
use self::population::RemotePopulation;
use self::question::{Answer, Question};
use super::centres::coordinates_of;
use super::checks::check_clusters;
use super::fit::Fit;
use super::fuzzy::{self, FuzzyCMeans, Step};
use super::kmeans::{self, KMeans};
use super::kmedoids::{self, KMedoids, clara};
use super::som::{self, Som};
use crate::distance::geometry::{Plan, Points, Tables};
use crate::distance::source::space::Distance;
use crate::error::Result;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;
use crate::random::Random;

/// Data in blocks.
pub struct Blocks<'a> {
    pub rows: usize,
    /// It has learned from all blocks.
    pub distance: Distance<'a>,
    /// At least one row like the data's: for k-medoids those of a given start, and for a map those that set its plane.
    pub sample: Table<'a>,
    pub sample_weights: Weights<'a>,
    /// Returns the merged answers of all blocks.
    pub ask: &'a dyn Fn(Question) -> Result<Answer>,
}

/// None of these fits has labels.
impl Blocks<'_> {
    pub fn kmeans(&self, context: &Context, options: &KMeans) -> Result<Fit<kmeans::Model>> {
        self.with_points(context, options.clusters, |points| {
            let runs = seeding::starts(context, self, points, options)?.into_iter().map(|centres| {
                let assignment = RemoteAssignment::new(self, points, &centres)?;
                let lloyd = options.converge(context, points, assignment, centres)?;
                let mut fit = lloyd.fit(Vec::new())?;
                fit.model.inertia += lloyd.assignment.blank_weight();
                Ok(fit)
            });
            best(runs, |fit| fit.model.inertia)
        })
    }

    pub fn kmedoids(&self, context: &Context, options: &KMedoids) -> Result<Fit<kmedoids::Model>> {
        options.check(self.rows)?;
        clara::fit(context, options, &mut RemotePopulation::new(self, &options.start)?)
    }

    pub fn fuzzy(&self, context: &Context, options: &FuzzyCMeans) -> Result<Fit<fuzzy::Model>> {
        let FuzzyCMeans { clusters, restarts, seed, .. } = *options;
        let seeding = KMeans { start: options.start.clone(), restarts, ..KMeans::thorough(clusters, seed) };
        let sums = |step: Step| match (self.ask)(Question::Fuzzy(step.into()))? {
            Answer::Fuzzy(sums) => Ok(sums),
            _ => unreachable!("the answer is to another question"),
        };
        self.with_points(context, clusters, |points| {
            let starts = seeding::starts(context, self, points, &seeding)?;
            options.choose_m(|m| {
                let runs = starts.iter().enumerate().map(|(run, start)| {
                    let start = coordinates_of(points, start.table())?;
                    options.converge(context, points, start, m, &mut Random::new(seed, run), &sums)
                });
                best(runs, |model| model.loss)
            })
        })
    }

    /// By the batch rule.
    pub fn som(&self, context: &Context, options: &Som) -> Result<Fit<som::Model>> {
        self.with_points(context, options.clusters.unwrap_or(0), |points| {
            let mut random = Random::new(options.seed, 0);
            let nodes = if let som::Start::Random = options.start {
                seeding::random_rows(self, points, options.grid.nodes(), random.seed())?
            } else {
                options.first_nodes(context, points, self.sample_weights, &mut random)?
            };
            let mut assignment = RemoteAssignment::new(self, points, &nodes)?;
            let trained = options.train_batch(context, points, &mut assignment)?;
            options.group_nodes(context, points.plan.geometry, trained, &assignment.weights())
        })
    }

    /// Runs `job` on the sample, which sets the metric and the float width for so many centres.
    fn with_points<R>(
        &self,
        context: &Context,
        clusters: usize,
        job: impl FnOnce(&Points<f64>) -> Result<R>,
    ) -> Result<R> {
        check_clusters(clusters, self.rows)?;
        let tables = Tables::one(self.sample);
        self.distance.on(context, tables, |space| {
            let (sample, geometry) = space.with_centres()?;
            job(&Plan::new(context, geometry, tables)?.points(context, sample)?)
        })
    }

    /// Rows that have been fetched, as a table.
    fn table<'t>(&self, values: &'t [f64]) -> Table<'t> {
        Table::Double(Matrix::new(values, self.sample.columns()))
    }
}

fn best<R>(runs: impl Iterator<Item = Result<R>>, loss: impl Fn(&R) -> f64) -> Result<R> {
    let runs = runs.collect::<Result<Vec<R>>>()?;
    Ok(runs.into_iter().min_by(|a, b| loss(a).total_cmp(&loss(b))).expect("there is at least one start"))
}
