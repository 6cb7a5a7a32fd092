//! k-means: seed, run Lloyd's algorithm, refine, and keep the best of the restarts.

mod exchange;
mod hartigan;
mod lloyd;
mod refine;
mod split;

use self::lloyd::Lloyd;
use super::assignment::{Assigner, Assignment};
use super::centres::{Centres, Start, blank_weight, directed_weights, in_best_order};
use super::checks::check_clusters;
use super::fit::{Fit, Method};
use super::restarts::best_of;
use crate::distance::geometry::{Geometry, Plan, Points, Tables, in_planned_width};
use crate::distance::search::nearest::Searcher;
use crate::distance::source::space::Space;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Table, Weights};
use crate::parallel::Context;
use crate::random::Random;

/// After so many steps, bounds spare nearly all rows their search.
const STEPS_THAT_SEARCH: usize = 20;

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
pub struct Model {
    pub centres: Centres,
    pub inertia: f64,
    pub steps: usize,
    /// The clusters that hold rows.
    pub occupied: usize,
}

impl Method for KMeans {
    type Model = Model;

    fn clusters(&self) -> usize {
        self.clusters
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * (self.clusters + 16) as f64 * self.restarts as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        let (table, geometry) = space.with_centres()?;
        self.fit_table(context, table, geometry, weights)
    }
}

impl KMeans {
    /// For a few rows that stand for many, where restarts cost little.
    pub fn thorough(clusters: usize, seed: u64) -> Self {
        Self { clusters, start: Start::PlusPlus, restarts: 10, max_steps: 300, tolerance: 1e-9, refine: true, seed }
    }

    pub fn fit_table(
        &self,
        context: &Context,
        table: Table,
        geometry: &Geometry,
        weights: Weights,
    ) -> Result<Fit<Model>> {
        check_clusters(self.clusters, table.rows())?;
        let plan = Plan::new(context, geometry, Tables::one(table))?;
        in_planned_width!(plan, |T| {
            let points = plan.points::<T>(context, table)?;
            in_best_order(context, &points, weights, self.clusters, self.searches(), |points, weights| {
                self.fit_points(context, points, weights)
            })
        })
    }

    /// About how often each row will be searched.
    fn searches(&self) -> usize {
        self.max_steps.min(STEPS_THAT_SEARCH) * self.restarts
    }

    fn fit_points<T: Float>(&self, context: &Context, points: &Points<T>, weights: Weights) -> Result<Fit<Model>> {
        let directed = directed_weights(points, weights)?;
        let blank_weight = blank_weight(points, weights);
        let weights = Weights(directed.as_deref().or(weights.0));
        let searcher = Searcher::new(context, points, self.clusters, self.searches())?;
        let run = |context: &Context, random: &mut Random| self.run(context, &searcher, weights, random);
        let mut fit = best_of(context, (self.restarts, self.seed), searcher.rows(), run, |fit| fit.model.inertia)?;
        fit.model.inertia += blank_weight;
        Ok(fit)
    }

    fn run<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        random: &mut Random,
    ) -> Result<Fit<Model>> {
        let start = self.start.coordinates(context, searcher, weights, self.clusters, random)?;
        let centres = Centres::of_means(searcher.points, &start)?;
        let assignment = Assignment::new(context, searcher, weights, &centres)?;
        let mut lloyd = self.converge(context, searcher.points, assignment, centres)?;
        if self.refine
            && !self.start.is_given()
            && let Some(earlier) = refine::refine(context, &mut lloyd, random)?
        {
            return Ok(earlier);
        }
        let labels = std::mem::take(&mut lloyd.assignment.labels);
        lloyd.fit(labels)
    }

    /// Runs Lloyd's algorithm on from `centres`, which `assignment` has been given.
    pub fn converge<'a, T: Float, A: Assigner>(
        &'a self,
        context: &Context,
        points: &'a Points<'a, T>,
        assignment: A,
        centres: Centres,
    ) -> Result<Lloyd<'a, T, A>> {
        context.begin("k-means", self.max_steps);
        let mut lloyd = Lloyd { options: self, points, assignment, centres, steps: 0 };
        lloyd.converge(context)?;
        Ok(lloyd)
    }
}
