//! What every method takes and gives.

use crate::distance::source::space::Space;
use crate::error::Result;
use crate::matrix::Weights;
use crate::parallel::Context;

pub trait Method: Sync {
    type Model: Clone + Send + Sync + 'static;

    /// The clusters asked for, each of which needs a row.
    fn clusters(&self) -> usize;

    /// About how many distances a fit to so many rows takes.
    fn pairs(&self, rows: f64) -> f64;

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Self::Model>>;
}

#[derive(Clone)]
pub struct Fit<Model> {
    pub model: Model,
    /// Empty where the rows lie elsewhere.
    pub labels: Vec<u32>,
    pub doubt: Option<Doubt>,
}

/// Why a fit may not be what the user wanted. The messages become warnings.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("Only {found} of n_clusters={wanted} clusters differ, because X has too few distinct rows with weight.")]
    TooFewRows { found: usize, wanted: usize },
    #[error(
        "Only {found} of n_clusters={wanted} clusters differ, because the rows with weight fall on too few distinct nodes."
    )]
    TooFewNodes { found: usize, wanted: usize },
    #[error("Only {found} clusters hold rows; raise max_iter, unless X has too few distinct rows.")]
    EmptyClusters { found: usize },
    #[error("The medoids may still improve after max_iter={steps} steps; raise max_iter.")]
    Unfinished { steps: usize },
    #[error("m={m} makes centres coincide; m={better_m} keeps them apart.")]
    TooFuzzy { m: f64, better_m: f64 },
    #[error("m={m} makes centres coincide; so do lower values; try fewer clusters.")]
    TooManyCentres { m: f64 },
    #[error("All rows ended on one node; lower the end of sigma, raise n_epochs, or start nearer to the data.")]
    Collapsed,
    #[error("Every row is noise.")]
    AllNoise,
}
