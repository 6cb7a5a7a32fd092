//! One way in for all five methods.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array, WeightArray};
use super::runtime::Runner;
use super::space::AnyMetric;
use crate::distance::space::Space;
use crate::error::Result;
use crate::matrix::{Table, Weights};
use crate::parallel::Context;

pub trait Method: Sized + Sync {
    type Fit: Send + Sync + Clone + 'static;

    /// From the tuple that the estimator's `_options` makes.
    fn parse(options: &Bound<PyAny>) -> PyResult<Self>;

    /// The clusters asked for, each of which needs a row.
    fn clusters(&self) -> usize;

    /// About how many distances a fit takes.
    fn pairs(&self, rows: f64) -> f64;

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Self::Fit>;

    /// Whether the estimator will warn of this fit.
    fn is_doubtful(&self, fit: &Self::Fit) -> bool;

    fn labels(fit: &Self::Fit) -> &[u32];

    /// As the estimator's `_keep` takes it.
    fn export<'py>(py: Python<'py>, table: Table, fit: Self::Fit) -> PyResult<Bound<'py, PyTuple>>;
}

/// Evaluates `$body` with `$method` as the type that `$name` names.
macro_rules! with_method {
    ($name:expr, |$method:ident| $body:expr) => {
        with_method!($name, $method, $body, "kmeans" => kmeans::KMeans, "kmedoids" => kmedoids::KMedoids,
            "dbscan" => dbscan::Dbscan, "fuzzy" => fuzzy::FuzzyCMeans, "som" => som::Som)
    };
    ($name:expr, $method:ident, $body:expr, $($text:literal => $module:ident::$type:ident),+) => {
        match $name {
            $($text => {
                type $method = $crate::cluster::$module::$type;
                $body
            })+
            other => Err(pyo3::exceptions::PyValueError::new_err(format!("there is no method {other:?}"))),
        }
    };
}
pub(super) use with_method;

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    name: &str,
    options: &Bound<PyAny>,
    metric: AnyMetric,
    x: Array,
    weights: WeightArray,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let table = x.table()?;
    let weights = arrays::weights(&weights, table.rows())?;
    with_method!(name, |Chosen| {
        let method = Chosen::parse(options)?;
        let job = |context: &Context, space: Space| Method::fit(&method, context, space, weights);
        Chosen::export(py, table, metric.run(py, table, &runner, method.pairs(table.rows() as f64), job)?)
    })
}
