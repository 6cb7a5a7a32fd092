//! k-medoids: the k rows with the least summed distance from all rows, on any source of distances.

mod alternate;
mod build;
mod clara;
mod labelling;
mod medoids;
mod scoring;
mod swap;

pub use self::clara::sample_size;
pub use self::labelling::Fit;
use self::medoids::Medoids;
use super::checks::check_clusters;
use super::restarts::best_of;
use super::seeding;
use crate::distance::points::Points;
use crate::distance::precomputed::Cache;
use crate::distance::source::Source;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, ids};
use crate::neighbors::tree::Tree;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;

/// From this cost of a distance on, reading it back from memory is several times faster than working it out again, and
/// a KD-tree no longer groups candidates well.
const COSTLY: usize = 56;
/// The matrix of this many rows stays in the processor's cache, and so pays from a lower cost on.
const FEW_ROWS: usize = 1500;
const COSTLY_FOR_FEW: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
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
    Given(Vec<u32>),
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
        let mut candidates = candidates(source.rows(), weights, clusters);
        // Pruning needs a tree that has split each column, or some six of them.
        let enough = |points: &&Points<T>| source.rows() >= LANES << points.measure.depth.min(6);
        let points =
            source.points().filter(enough).filter(|_| source.cost() < COSTLY && source.obeys_triangle_inequality());
        if let Some(points) = points {
            candidates = Tree::sorted(context, points.coordinates(), candidates)?.order;
        }
        Ok(Self { source, weights, candidates, coherent: points.is_some() })
    }
}

/// Rows with weight, if there are enough.
fn candidates(rows: usize, weights: Weights, clusters: usize) -> Vec<u32> {
    let mut weighty = ids(0..rows);
    weighty.retain(|&row| weights.of(row as usize) > 0.0);
    if weighty.len() < clusters { ids(0..rows) } else { weighty }
}

/// How a search ended.
#[derive(Clone, Copy)]
pub struct Ending {
    pub steps: usize,
    pub converged: bool,
}

impl KMedoids {
    pub fn fit<T: Float>(&self, context: &Context, source: &dyn Source<T>, weights: Weights) -> Result<Fit> {
        check_clusters(self.clusters, source.rows())?;
        if let Start::Given(rows) = &self.start {
            let mut distinct: Vec<_> = rows.iter().filter(|&&row| (row as usize) < source.rows()).collect();
            ensure!(distinct.len() == rows.len(), "init has a row index out of range; X has {} rows", source.rows());
            distinct.sort_unstable();
            distinct.dedup();
            ensure!(distinct.len() == rows.len(), "init has a repeated row index; medoids must be distinct rows");
            ensure!(
                rows.len() == self.clusters,
                "init has {} row indices, but n_clusters={}",
                rows.len(),
                self.clusters
            );
        }
        if self.search == Search::Clara {
            return clara::fit(context, self, source, weights);
        }
        let (rows, ending) = self.search_rows(context, source, weights)?;
        labelling::label(context, source, weights, rows, ending)
    }

    fn search_rows<T: Float>(
        &self,
        context: &Context,
        source: &dyn Source<T>,
        weights: Weights,
    ) -> Result<(Vec<u32>, Ending)> {
        let costly = source.cost() >= if source.rows() <= FEW_ROWS { COSTLY_FOR_FEW } else { COSTLY };
        let worthwhile = costly && source.matrix().is_none() && self.search != Search::Alternate;
        let cache = if worthwhile { Cache::new(context, source)? } else { None };
        let source = cache.as_ref().map_or(source, |cache| cache);
        let problem = Problem::new(context, source, weights, self.clusters)?;
        let run = |context: &Context, random: &mut Random| {
            let mut medoids = self.start(context, &problem, random)?;
            let ending = match self.search {
                Search::Pam => swap::best_first(context, &mut medoids, self.max_steps)?,
                Search::Alternate => alternate::alternate(context, &mut medoids, self.max_steps)?,
                Search::FasterPam | Search::Clara => swap::eagerly(context, &mut medoids, self.max_steps, random)?,
            };
            Ok((medoids.loss(), medoids.rows, ending))
        };
        let (_, rows, ending) = best_of(context, (self.restarts, self.seed), source.rows(), run, |run| run.0)?;
        Ok((rows, ending))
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
            Start::Random => random.distinct_rows(source.rows(), self.clusters, weights),
            Start::Given(rows) => rows.clone(),
        };
        Medoids::new(context, problem, rows)
    }
}
