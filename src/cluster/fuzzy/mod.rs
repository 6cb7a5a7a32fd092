//! Fuzzy c-means (Bezdek 1981), with a guard against centres that merge.
//!
//! On wide data a large m draws all centres onto the mean (Yu, Cheng and Huang 2004). Where that begins depends on the
//! data and the start, so the fit looks at its result and tries a lower m.

mod memberships;
mod step;

pub use self::step::{Step, Sums};
use super::assignment::{Assigner, Assignment};
use super::centres::{self, Start};
use super::checks::{check_clusters, check_pull, check_start, occupied};
use super::restarts::best_of;
use crate::distance::metric::Metric;
use crate::distance::nearest::Searcher;
use crate::distance::pair::squared_distance;
use crate::distance::points::{Plan, in_planned_width};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;
use crate::random::Random;
use crate::vectorized;

/// The values of m to try, in order.
const LADDER: [f64; 9] = [2.0, 1.7, 1.5, 1.3, 1.2, 1.1, 1.05, 1.02, 1.01];
/// Centres have merged if their squared distance is below this share of their clusters' variance.
const MERGED: f64 = 1e-3;

#[derive(Clone, Debug)]
pub struct FuzzyCMeans {
    pub clusters: usize,
    /// `None` for the first of the ladder that keeps centres apart.
    pub m: Option<f64>,
    /// `Random` stands for random memberships.
    pub start: Start,
    pub restarts: usize,
    pub max_steps: usize,
    pub tolerance: f64,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Model {
    pub centres: Vec<f64>,
    pub m: f64,
    pub objective: f64,
    /// Ranks runs of one m as the objective does, but does not underflow.
    pub loss: f64,
    pub partition_coefficient: f64,
    pub steps: usize,
    pub merged: bool,
    /// If centres merged under the user's m, a lower one under which they do not.
    pub better_m: Option<f64>,
}

#[derive(Clone)]
pub struct Fit {
    pub model: Model,
    pub labels: Vec<u32>,
    pub occupied: usize,
}

impl FuzzyCMeans {
    pub fn fit(&self, context: &Context, table: Table, weights: Weights) -> Result<Fit> {
        check_clusters(self.clusters, table.rows())?;
        if let Start::Given(centres) = &self.start {
            check_start(context, centres, self.clusters, table)?;
        }
        let plan = Plan::new(context, Metric::Euclidean, &[("X", table)])?;
        in_planned_width!(plan, |T| {
            let points = plan.points::<T>(context, table)?;
            let searcher = Searcher::new(context, &points, self.clusters, 1)?;
            let model = self.choose_m(|m| {
                let run = |context: &Context, random: &mut Random| self.run(context, &searcher, weights, m, random);
                best_of(context, (self.restarts, self.seed), table.rows(), run, |model| model.loss)
            })?;
            let labels = centres::labels(context, &searcher, &model.centres)?;
            Ok(Fit { occupied: occupied(&labels, weights, self.clusters), model, labels })
        })
    }

    /// Fits with the user's m, or down the ladder.
    pub fn choose_m(&self, fit: impl Fn(f64) -> Result<Model>) -> Result<Model> {
        let first = fit(self.m.unwrap_or(LADDER[0]))?;
        // Advice need not name the highest m that works, and the user is waiting for it.
        for m in
            LADDER.into_iter().step_by(if self.m.is_some() { 2 } else { 1 }).filter(|&m| first.merged && m < first.m)
        {
            let lower = fit(m)?;
            if !lower.merged {
                return Ok(if self.m.is_some() { Model { better_m: Some(m), ..first } } else { lower });
            }
        }
        Ok(first)
    }

    fn run<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        m: f64,
        random: &mut Random,
    ) -> Result<Model> {
        let rows = searcher.points.coordinates();
        let mut start = self.start.centres(context, searcher, weights, self.clusters, random)?;
        if let Start::PlusPlus = self.start {
            // A row on a centre pulls about clusters^m times as hard as the others, and could hold it there.
            start = Assignment::new(context, searcher, weights, &start)?.moments().means().tail(0).to_vec();
        }
        let (start, single) = (Matrix::new(&start, rows.columns()), searcher.points.original.is_single());
        self.converge(context, (start, single), m, random, &|step| step.sums(context, rows, weights))
    }

    /// Steps from `start` with any way of summing over the rows. `single` rounds the result to float32.
    pub fn converge(
        &self,
        context: &Context,
        (start, single): (Matrix<f64>, bool),
        m: f64,
        random: &mut Random,
        sums: &dyn Fn(Step) -> Result<Sums>,
    ) -> Result<Model> {
        let columns = start.columns();
        let (mut centres, mut before, mut steps) = (start.tail(0).to_vec(), None::<Vec<f64>>, 0);
        if let Start::Random = self.start {
            centres = sums(Step { random: Some(random.below(usize::MAX) as u64), ..Step::new(start, m) })?.moved(start);
        }
        context.begin("fuzzy c-means", self.max_steps);
        while steps < self.max_steps {
            let compared = before
                .as_ref()
                .filter(|_| self.tolerance > 0.0)
                .map(|before| (Matrix::new(before, columns), self.tolerance));
            let step = Step { before: compared, ..Step::new(Matrix::new(&centres, columns), m) };
            let found = sums(step)?;
            check_pull(found.pulls.iter().sum())?;
            let moved = found.moved(step.centres);
            (before, steps) = (Some(std::mem::replace(&mut centres, moved)), steps + 1);
            context.advance(1);
            if !found.changed {
                break;
            }
        }
        if single {
            centres.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
        let last = Matrix::new(&centres, columns);
        let found = sums(Step::judging(last, m))?;
        let (merged, partition_coefficient) = (any_merged(last, &found), found.crispness / found.weight);
        let (objective, loss) = (found.objective(m), found.loss());
        Ok(Model { centres, m, objective, loss, partition_coefficient, steps, merged, better_m: None })
    }
}

fn any_merged(centres: Matrix<f64>, sums: &Sums) -> bool {
    let variance = |centre: usize| sums.scatters[centre] / sums.pulls[centre].max(f64::MIN_POSITIVE);
    vectorized!(|simd| {
        let mut merged = false;
        for a in 0..centres.rows() {
            for b in 0..a {
                merged |=
                    squared_distance(simd, centres.row(a), centres.row(b)) < MERGED * variance(a).min(variance(b));
            }
        }
        merged
    })
}
