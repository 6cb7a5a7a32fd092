//! Agglomerative clustering, cut into flat clusters.

use super::checks::check_clusters;
use super::fit::{Fit, Method};
use crate::distance::source::space::Space;
use crate::error::Result;
use crate::hierarchy::linkage::{self, Rule};
use crate::hierarchy::merges::{Merge, Merges};
use crate::matrix::Weights;
use crate::parallel::Context;

#[derive(Clone, Copy)]
pub enum Cut {
    Clusters(usize),
    /// Clusters that lie this far apart or farther do not merge.
    Height(f64),
}

impl Cut {
    pub fn labels(self, context: &Context, merges: Merges) -> Result<Vec<u32>> {
        let count = match self {
            Self::Clusters(clusters) => {
                check_clusters(clusters, merges.rows())?;
                merges.rows() - clusters
            }
            Self::Height(limit) => merges.heights().take_while(|&height| height < limit).count(),
        };
        merges.cut(context, count)
    }
}

pub struct Agglomerative {
    pub rule: Rule,
    pub cut: Cut,
}

#[derive(Clone)]
pub struct Model {
    pub merges: Vec<Merge>,
}

impl Method for Agglomerative {
    type Model = Model;

    fn clusters(&self) -> usize {
        if let Cut::Clusters(clusters) = self.cut { clusters } else { 0 }
    }

    fn pairs(&self, rows: f64) -> f64 {
        // Each merge costs a few searches.
        4.0 * rows * rows
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        check_clusters(self.clusters(), space.rows())?;
        let merges = linkage::merges(context, space, weights, self.rule)?;
        let labels = self.cut.labels(context, Merges::trusted(&merges))?;
        Ok(Fit { model: Model { merges }, labels, doubt: None })
    }
}
