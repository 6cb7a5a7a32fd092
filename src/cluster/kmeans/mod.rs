//! k-means: seed, run Lloyd's algorithm, refine, and keep the best of the restarts.

mod lloyd;
mod refine;

use self::lloyd::Lloyd;
use super::restarts::best_of;
use super::seeding;
use crate::distance::metric::Metric;
use crate::distance::nearest::Searcher;
use crate::distance::points::{Plan, Points, in_planned_width};
use crate::distance::scan::scan;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;
use crate::random::Random;

#[derive(Clone, Debug)]
pub enum Start {
    PlusPlus,
    Random,
    Given(Vec<f64>),
}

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

pub fn check_clusters(clusters: usize, rows: usize) -> Result<()> {
    ensure!(clusters <= rows, "n_clusters={clusters} is more than the number of rows (n_samples={rows})");
    Ok(())
}

/// Checks a start that the user gave as rows of the same kind as `table`'s.
pub fn check_start(context: &Context, start: &[f64], count: usize, table: Table) -> Result<()> {
    let columns = table.columns();
    ensure!(start.len() == count * columns, "init must hold {count} rows of {columns} columns");
    let largest = scan(context, Table::Double(Matrix::new(start, columns)), "init")?.largest;
    ensure!(table.round(largest).is_finite(), "init contains {largest:e}, which float32 data cannot hold");
    Ok(())
}

/// Rows without direction cannot pull on a centre. Returns weights that say so, if there are such rows.
pub fn directed_weights<T: Float>(points: &Points<T>, weights: Weights) -> Result<Option<Vec<f64>>> {
    let kept = points.without_blanks(weights);
    let any_left = kept.as_ref().is_none_or(|kept| kept.iter().any(|&weight| weight > 0.0));
    ensure!(any_left, "every row is zero, so none has a direction for metric='cosine'");
    Ok(kept)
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
        let rows = searcher.points.coordinates();
        let centres = match &self.start {
            Start::PlusPlus => rows.gather(&seeding::for_means(context, searcher, weights, self.clusters, random)?),
            Start::Random => rows.gather(&random.distinct_rows(rows.rows(), self.clusters, weights)),
            Start::Given(centres) => centres.clone(),
        };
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
