//! k-means: seed, run Lloyd's algorithm, refine, and keep the best of the restarts.

mod lloyd;
mod refine;
mod split;

use self::lloyd::Lloyd;
use super::assignment::{Assigner, Assignment};
use super::centres::{Start, blank_weight, directed_weights, placed};
use super::checks::{check_clusters, check_start};
use super::restarts::best_of;
use super::sorted::in_best_order;
use crate::distance::metric::Metric;
use crate::distance::nearest::Searcher;
use crate::distance::points::{Plan, Points, in_planned_width};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Table, Weights};
use crate::parallel::Context;
use crate::random::Random;

#[derive(Clone, Debug)]
pub struct KMeans {
    pub clusters: usize,
    pub start: Start,
    pub restarts: usize,
    pub max_steps: usize,
    pub tolerance: f64,
    pub refine: bool,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Fit {
    /// Exactly representable in the data's float width.
    pub centres: Vec<f64>,
    pub labels: Vec<u32>,
    pub inertia: f64,
    pub steps: usize,
    /// The clusters that hold rows.
    pub occupied: usize,
}

impl KMeans {
    /// For a few rows that stand for many, where restarts cost little.
    pub fn thorough(clusters: usize, seed: u64) -> Self {
        Self { clusters, start: Start::PlusPlus, restarts: 10, max_steps: 300, tolerance: 1e-9, refine: true, seed }
    }

    /// `metric` is Euclidean or cosine.
    pub fn fit(&self, context: &Context, (table, metric): (Table, Metric), weights: Weights) -> Result<Fit> {
        check_clusters(self.clusters, table.rows())?;
        if let Start::Given(centres) = &self.start {
            check_start(context, centres, self.clusters, table)?;
        }
        let plan = Plan::new(context, metric, &[("X", table)])?;
        in_planned_width!(plan, |T| {
            let (rows, work) = ((&plan.points::<T>(context, table)?, weights), (self.clusters, self.searches()));
            in_best_order(
                context,
                rows,
                work,
                |points, weights| self.fit_points(context, points, weights),
                |fit| &mut fit.labels,
            )
        })
    }

    /// About how often each row will be searched.
    fn searches(&self) -> usize {
        self.max_steps.min(20) * self.restarts
    }

    fn fit_points<T: Float>(&self, context: &Context, points: &Points<T>, weights: Weights) -> Result<Fit> {
        let kept = directed_weights(points, weights)?;
        let blank_weight = blank_weight(points, weights);
        let weights = Weights(kept.as_deref().or(weights.0));
        let searcher = Searcher::new(context, points, self.clusters, self.searches())?;
        let run = |context: &Context, random: &mut Random| self.run(context, &searcher, weights, random);
        let fit = best_of(context, (self.restarts, self.seed), searcher.rows(), run, |fit| fit.inertia)?;
        Ok(fit.measured_by(points.measure.metric, blank_weight))
    }

    fn run<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        random: &mut Random,
    ) -> Result<Fit> {
        let centres = placed(searcher.points, &self.start.centres(context, searcher, weights, self.clusters, random)?);
        let mut lloyd =
            self.converge(context, searcher.points, Assignment::new(context, searcher, weights, &centres)?, centres)?;
        let refines = self.refine && !matches!(self.start, Start::Given(_));
        let earlier = if refines { refine::refine(context, &mut lloyd, random)? } else { None };
        let labels = std::mem::take(&mut lloyd.assignment.labels);
        Ok(earlier.unwrap_or_else(|| lloyd.fit(labels)))
    }

    /// Runs Lloyd's algorithm on from `centres`, which `assignment` has been given.
    pub fn converge<'a, T: Float, A: Assigner>(
        &'a self,
        context: &Context,
        points: &'a Points<'a, T>,
        assignment: A,
        centres: Vec<f64>,
    ) -> Result<Lloyd<'a, T, A>> {
        context.begin("k-means", self.max_steps);
        let mut lloyd = Lloyd { options: self, points, assignment, centres, steps: 0 };
        lloyd.converge(context)?;
        Ok(lloyd)
    }
}

impl Fit {
    /// Turns squared chords into cosine distances. Rows without direction, of `blank_weight` in all, are at distance 1.
    pub fn measured_by(self, metric: Metric, blank_weight: f64) -> Self {
        Self { inertia: if metric.is_angular() { 0.5 * self.inertia + blank_weight } else { self.inertia }, ..self }
    }
}
