//! How a metric gets its embedding from what it learned.

use std::sync::Arc;

use super::embedding::{Embedding, Linear};
use super::summary::{Spread, Summary};
use super::whitening;
use crate::error::{Result, ensure};
use crate::parallel::Context;

#[derive(Clone)]
pub enum Scaling {
    /// There is nothing to learn.
    Fixed(Embedding),
    /// The rows stay as they are, and the formula holds what was learned.
    InFormula,
    /// A factor for each column.
    Given(Vec<f64>),
    /// Each column over its standard deviation, from the given variances or else the rows' own.
    Deviations(Option<Vec<f64>>),
    /// By a factor of the given inverse covariance, or else of the rows' own.
    Whitening(Option<Vec<f64>>),
}

impl Scaling {
    pub fn fixed(&self) -> Option<Embedding> {
        if let Self::Fixed(embedding) = self { Some(embedding.clone()) } else { None }
    }

    pub fn spread(&self) -> Spread {
        match self {
            Self::Deviations(None) => Spread::Variances,
            Self::Whitening(None) => Spread::Covariances,
            Self::Fixed(_)
            | Self::InFormula
            | Self::Given(_)
            | Self::Deviations(Some(_))
            | Self::Whitening(Some(_)) => Spread::None,
        }
    }

    pub fn embedding(&self, context: &Context, summary: &Summary) -> Result<Embedding> {
        summary.check_shape(self.spread())?;
        let linear = |factors| Arc::new(Linear::new(summary.origin(), factors));
        Ok(match self {
            Self::Fixed(embedding) => embedding.clone(),
            Self::InFormula => Embedding::Identity,
            Self::Given(scales) => Embedding::Scaled(linear(scales.clone())),
            Self::Deviations(variances) => Embedding::Scaled(linear(per_deviation(summary, variances.as_deref())?)),
            Self::Whitening(Some(inverse)) => Embedding::Whitened(linear(whitening::from_inverse(context, inverse)?)),
            Self::Whitening(None) => Embedding::Whitened(linear(whitening::from_rows(context, summary)?)),
        })
    }
}

/// One over each column's standard deviation; 0 for a constant column, which is thus ignored.
fn per_deviation(summary: &Summary, given: Option<&[f64]>) -> Result<Vec<f64>> {
    let scale = |column: usize| {
        let own = || summary.scatter[column] / (summary.rows as f64 - 1.0).max(1.0);
        let variance = given.map_or_else(own, |variances| variances[column]);
        if variance.is_normal() {
            return Ok(variance.sqrt().recip());
        }
        let is_constant = summary.lows[column] == summary.highs[column];
        ensure!(is_constant, "the values in column {column} of X differ, but its variance (V) is {variance:e}");
        Ok(0.0)
    };
    (0..summary.columns()).map(scale).collect()
}
