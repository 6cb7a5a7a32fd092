//! DBSCAN, and the distances that help to choose its radius.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array};
use super::distance::NamedMetric;
use super::methods::Method;
use super::runtime::Runner;
use super::space::AnyMetric;
use crate::cluster::dbscan::{self, Algorithm, Dbscan, Fit};
use crate::distance::space::{Space, with_source};
use crate::error::Result;
use crate::matrix::{Table, Weights};
use crate::neighbors::kth::kth_distances;
use crate::parallel::Context;

/// Returns the labels, the core rows and the number of clusters.
impl Method for Dbscan {
    type Fit = Fit;

    fn parse(options: &Bound<PyAny>) -> PyResult<Self> {
        let (eps, min_samples, algorithm): (f64, usize, String) = options.extract()?;
        let algorithm = match algorithm.as_str() {
            "kd_tree" => Algorithm::KdTree,
            "brute" => Algorithm::Brute,
            _ => Algorithm::Auto,
        };
        Ok(Self { eps, min_samples, algorithm })
    }

    fn clusters(&self) -> usize {
        0
    }

    fn pairs(&self, rows: f64) -> f64 {
        rows * rows
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit> {
        with_source!(context, space, |source| Dbscan::fit(self, context, source, weights))
    }

    fn is_doubtful(&self, fit: &Fit) -> bool {
        fit.clusters == 0
    }

    fn labels(fit: &Fit) -> &[u32] {
        &fit.labels
    }

    fn export<'py>(py: Python<'py>, _: Table, fit: Fit) -> PyResult<Bound<'py, PyTuple>> {
        (arrays::labels(py, fit.labels), arrays::indices(py, &fit.cores), fit.clusters).into_pyobject(py)
    }
}

/// A cache that Python can drop and rebuild at any time.
#[pyclass(frozen, module = "covey._covey_core")]
pub struct CoreIndex {
    index: dbscan::CoreIndex,
    shape: [usize; 2],
}

#[pymethods]
impl CoreIndex {
    #[new]
    fn new(
        py: Python,
        cores: Array,
        labels: PyReadonlyArray1<i32>,
        metric: NamedMetric,
        runner: Runner,
    ) -> PyResult<Self> {
        let (cores, labels) =
            (cores.table()?, labels.as_slice()?.iter().map(|&label| label as u32).collect::<Vec<_>>());
        if labels.len() != cores.rows() {
            return Err(PyValueError::new_err("components_ and core_sample_indices_ differ in length"));
        }
        let terms = 1e3 * (cores.rows() * cores.columns()) as f64;
        let index = runner.run(py, terms, |context| dbscan::CoreIndex::new(context, cores, labels, metric.0))?;
        Ok(Self { index, shape: [cores.rows(), cores.columns()] })
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        cores: Array,
        eps: f64,
        x: Array,
        runner: Runner,
    ) -> PyResult<Bound<'py, PyArray1<i32>>> {
        let (cores, table) = (cores.table()?, x.table()?);
        if self.shape != [cores.rows(), table.columns()] || cores.columns() != table.columns() {
            return Err(PyValueError::new_err("components_ has changed since the fit"));
        }
        let terms = if table.rows() > 64 { 1e4 * (table.rows() * table.columns()) as f64 } else { 0.0 };
        Ok(arrays::labels(py, runner.run(py, terms, |context| self.index.predict(context, cores, eps, table))?))
    }
}

/// For every `step`-th row.
#[pyfunction]
pub fn k_distances<'py>(
    py: Python<'py>,
    x: Array,
    metric: AnyMetric,
    k: usize,
    step: usize,
    runner: Runner,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let table = x.table()?;
    let job = |context: &Context, space: Space| {
        with_source!(context, space, |source| kth_distances(context, source, k, step))
    };
    Ok(PyArray1::from_vec(py, metric.run(py, table, &runner, (table.rows() as f64).powi(2), job)?))
}
