//! What a user can give a metric.

use strum::{EnumString, IntoStaticStr};

use crate::error::{Result, ensure};

/// With values within their own limit, weighted sums of squares stay finite.
const LARGEST_WEIGHT: f64 = 1e20;

/// How the values of one column of a mixed table compare.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// By their difference over the column's range.
    Interval,
    /// As equal or not.
    Nominal,
    /// The same for 0 and 1, where two zeros count as missing.
    Asymmetric,
}

/// Messages use SciPy's names: p, w, V and VI.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    pub power: Option<f64>,
    pub weights: Option<Vec<f64>>,
    pub variances: Option<Vec<f64>>,
    /// Row after row.
    pub inverse_covariance: Option<Vec<f64>>,
    pub kinds: Option<Vec<Kind>>,
}

impl Parameters {
    pub(super) fn check_values(&self) -> Result<()> {
        if let Some(weights) = &self.weights {
            let usable = weights.iter().all(|weight| (0.0..=LARGEST_WEIGHT).contains(weight));
            ensure!(usable, "the weights of the columns (w) must be from 0 to {LARGEST_WEIGHT:e}");
            ensure!(weights.iter().any(|&weight| weight > 0.0), "the weights of the columns (w) are all zero");
        }
        let is_variance = |variance: &f64| variance.is_finite() && *variance >= 0.0;
        ensure!(self.variances.iter().flatten().all(is_variance), "V must hold finite variances, none negative");
        ensure!(self.inverse_covariance.iter().flatten().all(|value| value.is_finite()), "VI must be finite");
        Ok(())
    }

    pub(super) fn check_lengths(&self, columns: usize) -> Result<()> {
        let kinds = self.kinds.as_ref().map(Vec::len);
        let [weights, variances] = [&self.weights, &self.variances].map(|values| values.as_ref().map(Vec::len));
        for (name, len) in [("w", weights), ("V", variances), ("kinds", kinds)] {
            let len = len.unwrap_or(columns);
            ensure!(len == columns, "{name} has {len} entries, but X has {columns} columns; it needs one for each");
        }
        if let Some(matrix) = &self.inverse_covariance {
            let side = matrix.len().isqrt();
            let fits = matrix.len() == columns * columns;
            ensure!(fits, "VI has shape ({side}, {side}), but X has {columns} columns; it needs a row for each");
        }
        Ok(())
    }

    /// For what is left when a metric has taken its own.
    pub fn refuse_any(&self, metric: &str) -> Result<()> {
        let left = [
            ("p", self.power.is_some()),
            ("w", self.weights.is_some()),
            ("V", self.variances.is_some()),
            ("VI", self.inverse_covariance.is_some()),
            ("kinds", self.kinds.is_some()),
        ];
        for (name, is_left) in left {
            ensure!(!is_left, "metric='{metric}' takes no parameter '{name}'");
        }
        Ok(())
    }
}
