//! k-medoids: the k rows with the least summed distance from all rows, on any source of distances.

mod alternate;
mod build;
pub mod clara;
pub mod labelling;
mod medoids;
mod scoring;
mod swap;

use strum::EnumString;

use self::labelling::Labelling;
use self::medoids::Medoids;
use super::checks::check_clusters;
use super::fit::{Doubt, Fit, Method};
use super::restarts::best_of;
use super::seeding;
use crate::distance::search::cache::Cache;
use crate::distance::source::Source;
use crate::distance::source::space::{Space, with_source};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, all_ids};
use crate::neighbors::tree::Tree;
use crate::parallel::Context;
use crate::random::Random;
use crate::shortcuts::Shortcut;
use crate::simd::LANES;

/// From this cost of a distance on, reading it back from memory is several times faster than working it out again, and
/// a KD-tree no longer groups candidates well.
const COSTLY: usize = 56;
/// The matrix of this many rows stays in the processor's cache, and so pays from a lower cost on.
const FEW_ROWS: usize = 1500;
const COSTLY_FOR_FEW: usize = 20;
/// Pruning needs a tree that has split each column, or this many of them.
const SPLITS_FOR_PRUNING: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Search {
    FasterPam,
    Pam,
    Alternate,
    Clara,
}

#[derive(Clone, Debug)]
pub enum Start {
    Build,
    PlusPlus,
    Random,
    Given(Vec<usize>),
}

#[derive(Clone, Debug)]
pub struct KMedoids {
    pub clusters: usize,
    pub search: Search,
    pub start: Start,
    /// For CLARA, the number of samples.
    pub restarts: usize,
    pub max_steps: usize,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Model {
    pub medoids: Vec<usize>,
    pub inertia: f64,
    pub steps: usize,
}

/// How a search ended.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub steps: usize,
    pub converged: bool,
}

/// What all runs on one set of rows share.
pub struct Problem<'a, T> {
    source: &'a dyn Source<T>,
    weights: Weights<'a>,
    /// The rows that may become medoids.
    candidates: Vec<u32>,
    /// Whether neighbouring candidates lie close together, so that pruning works for a whole panel.
    coherent: bool,
}

impl<'a, T: Float> Problem<'a, T> {
    fn new(context: &Context, source: &'a dyn Source<T>, weights: Weights<'a>, clusters: usize) -> Result<Self> {
        let mut candidates = all_ids(source.rows())?;
        let has_weight = |row: &u32| weights.of(*row as usize) > 0.0;
        if candidates.iter().copied().filter(has_weight).count() >= clusters {
            candidates.retain(has_weight);
        }
        let mut coherent = false;
        if let Some(points) = source.points().filter(|_| source.obeys_triangle_inequality()) {
            let enough_rows = source.rows() >= LANES << points.measure().depth.min(SPLITS_FOR_PRUNING);
            coherent = Shortcut::MedoidPruning.is_taken(enough_rows && source.cost() < COSTLY);
            if coherent {
                candidates = Tree::sorted(context, points.coordinates(), candidates)?.order;
            }
        }
        Ok(Self { source, weights, candidates, coherent })
    }
}

impl Method for KMedoids {
    type Model = Model;

    fn clusters(&self) -> usize {
        self.clusters
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * rows * self.restarts as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        self.check(space.rows())?;
        with_source!(context, space, |source| self.fit_source(context, source, weights))
    }
}

impl KMedoids {
    /// For a fit to so many rows.
    pub fn check(&self, rows: usize) -> Result<()> {
        check_clusters(self.clusters, rows)?;
        let Start::Given(given) = &self.start else { return Ok(()) };
        ensure!(given.iter().all(|&row| row < rows), "init has a row index out of range; X has {rows} rows");
        let mut distinct = given.clone();
        distinct.sort_unstable();
        distinct.dedup();
        ensure!(distinct.len() == given.len(), "init has a repeated row index; medoids must be distinct rows");
        ensure!(given.len() == self.clusters, "init has {} row indices, but n_clusters={}", given.len(), self.clusters);
        Ok(())
    }

    fn fit_source<T: Float>(&self, context: &Context, source: &dyn Source<T>, weights: Weights) -> Result<Fit<Model>> {
        if self.search == Search::Clara {
            return clara::fit(context, self, &mut clara::InMemory { source, weights });
        }
        let (medoids, outcome) = self.search(context, source, weights)?;
        let labelling = labelling::label(context, source, weights, &medoids)?;
        Ok(self.finish(medoids.iter().map(|&row| row as usize).collect(), outcome, labelling))
    }

    fn finish(&self, medoids: Vec<usize>, outcome: Outcome, Labelling { labels, verdict }: Labelling) -> Fit<Model> {
        let found = verdict.is_occupied.iter().filter(|&&is_occupied| is_occupied).count();
        let too_few = (found < self.clusters).then_some(Doubt::TooFewRows { found, wanted: self.clusters });
        let unfinished =
            (self.max_steps > 0 && !outcome.converged).then_some(Doubt::Unfinished { steps: self.max_steps });
        let model = Model { medoids, inertia: verdict.inertia, steps: outcome.steps };
        Fit { model, labels, doubt: too_few.or(unfinished) }
    }

    /// The medoids of the best run on all rows of `source`.
    pub fn search<T: Float>(
        &self,
        context: &Context,
        source: &dyn Source<T>,
        weights: Weights,
    ) -> Result<(Vec<u32>, Outcome)> {
        let is_costly = source.cost() >= if source.rows() <= FEW_ROWS { COSTLY_FOR_FEW } else { COSTLY };
        // Alternating never looks at most pairs.
        let pays = is_costly && self.search != Search::Alternate;
        let wants_cache = source.matrix().is_none() && Shortcut::DistanceCache.is_taken(pays);
        let cache = if wants_cache { Cache::new(context, source)? } else { None };
        let source = cache.as_ref().map_or(source, |cache| cache);

        let problem = Problem::new(context, source, weights, self.clusters)?;
        let run = |context: &Context, random: &mut Random| {
            let mut medoids = self.start(context, &problem, random)?;
            let outcome = match self.search {
                Search::Pam => swap::best_first(context, &mut medoids, self.max_steps)?,
                Search::Alternate => alternate::alternate(context, &mut medoids, self.max_steps)?,
                Search::FasterPam | Search::Clara => swap::eagerly(context, &mut medoids, self.max_steps, random)?,
            };
            Ok((medoids.loss(), medoids.rows, outcome))
        };
        let (_, rows, outcome) = best_of(context, (self.restarts, self.seed), source.rows(), run, |&(loss, ..)| loss)?;
        Ok((rows, outcome))
    }

    fn start<'a, T: Float>(
        &self,
        context: &Context,
        problem: &'a Problem<'a, T>,
        random: &mut Random,
    ) -> Result<Medoids<'a, T>> {
        let Problem { source, weights, .. } = *problem;
        let rows = match &self.start {
            Start::Build => return build::build(context, problem, self.clusters),
            Start::PlusPlus => seeding::for_medoids(context, source, weights, self.clusters, random)?,
            Start::Random => random.distinct_rows(source.rows(), self.clusters, weights)?,
            Start::Given(rows) => rows.iter().map(|&row| row as u32).collect(),
        };
        Medoids::new(context, problem, rows)
    }
}
