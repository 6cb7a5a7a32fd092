//! k-means: seed, run Lloyd's algorithm, refine, and keep the best of the restarts.

mod lloyd;
mod refine;

use self::lloyd::Lloyd;
use super::centres::{Start, directed_weights};
use super::checks::{check_clusters, check_start};
use super::restarts::best_of;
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
    /// `metric` is Euclidean or cosine.
    pub fn fit(&self, context: &Context, (table, metric): (Table, Metric), weights: Weights) -> Result<Fit> {
        check_clusters(self.clusters, table.rows())?;
        if let Start::Given(centres) = &self.start {
            check_start(context, centres, self.clusters, table)?;
        }
        let plan = Plan::new(context, metric, &[("X", table)])?;
        in_planned_width!(plan, |T| self.fit_points(context, &plan.points::<T>(context, table)?, weights))
    }

    fn fit_points<T: Float>(&self, context: &Context, points: &Points<T>, weights: Weights) -> Result<Fit> {
        let kept = directed_weights(points, weights)?;
        let blank_weight: f64 = kept.iter().flatten().enumerate().map(|(row, kept)| weights.of(row) - kept).sum();
        let weights = Weights(kept.as_deref().or(weights.0));
        let searcher = Searcher::new(context, points, self.clusters, self.max_steps.min(20))?;
        let run = |context: &Context, random: &mut Random| self.run(context, &searcher, weights, random);
        let mut fit = best_of(context, (self.restarts, self.seed), searcher.rows(), run, |fit| fit.inertia)?;
        if points.measure.metric.is_angular() {
            fit.inertia = 0.5 * fit.inertia + blank_weight;
        }
        Ok(fit)
    }

    fn run<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        random: &mut Random,
    ) -> Result<Fit> {
        let centres = self.start.centres(context, searcher, weights, self.clusters, random)?;
        context.begin("k-means", self.max_steps);
        let mut lloyd = Lloyd::new(context, self, searcher, weights, centres)?;
        lloyd.converge(context)?;
        if self.refine && !matches!(self.start, Start::Given(_)) {
            refine::refine(context, lloyd, random)
        } else {
            Ok(lloyd.into_fit())
        }
    }
}
