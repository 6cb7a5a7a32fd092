//! DBSCAN, and the distances that help to choose its radius.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{self, Array, WeightArray};
use super::errors::named;
use super::methods::{Export, Fit, Fitted};
use super::metric::{Metric, Targets};
use super::runtime::Runner;
use crate::cluster::dbscan::{self, graph, predict};
use crate::distance::source::graph::{Graph, LOOK_UP_COST};
use crate::distance::source::space::{AnySource, Space, with_source};
use crate::error::{Result, ensure};
use crate::matrix::in_either_width;
use crate::memory;
use crate::neighbors::kth::kth_distances;
use crate::parallel::Context;

/// A row's way into or through a tree takes about as long as this many distances.
const PAIRS_PER_TREE_ROW: f64 = 1e3;

#[pyclass(frozen, module = "covey._covey_core")]
pub struct Dbscan(pub dbscan::Dbscan);

#[pymethods]
impl Dbscan {
    #[new]
    #[pyo3(signature = (*, eps, min_samples, algorithm))]
    fn new(eps: f64, min_samples: usize, algorithm: &str) -> PyResult<Self> {
        Ok(Self(dbscan::Dbscan { eps, min_samples, algorithm: named(algorithm)? }))
    }

    #[getter]
    fn eps(&self) -> f64 {
        self.0.eps
    }

    #[getter]
    fn min_samples(&self) -> usize {
        self.0.min_samples
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct DbscanModel {
    cores: Py<PyAny>,
    clusters: usize,
}

impl Export for dbscan::Model {
    fn export(self, py: Python, _: bool) -> PyResult<Py<PyAny>> {
        let cores = arrays::indices(py, self.cores.iter().map(|&row| row as usize))?;
        Ok(Py::new(py, DbscanModel { cores, clusters: self.clusters })?.into_any())
    }
}

/// The arrays of a sparse matrix in compressed rows.
#[derive(FromPyObject)]
pub struct GraphArrays<'py> {
    starts: PyReadonlyArray1<'py, i64>,
    neighbors: PyReadonlyArray1<'py, i32>,
    distances: PyReadonlyArray1<'py, f64>,
    columns: usize,
}

impl GraphArrays<'_> {
    fn run<R: Send>(
        &self,
        py: Python,
        runner: &Runner,
        job: impl FnOnce(&Context, Graph) -> Result<R> + Send,
    ) -> PyResult<R> {
        let starts = self.starts.as_slice()?;
        let neighbors = self.neighbors.as_slice()?;
        let distances = self.distances.as_slice()?;
        let columns = self.columns;
        runner.run(py, (LOOK_UP_COST * neighbors.len()) as f64, |context| {
            job(context, Graph::new(context, starts, neighbors, distances, columns)?)
        })
    }
}

#[pyfunction]
pub fn fit_graph(
    method: &Dbscan,
    metric: &Bound<Metric>,
    x: GraphArrays,
    weights: WeightArray,
    runner: &Runner,
) -> PyResult<Fit> {
    let columns = x.columns;
    let weights = arrays::weights(&weights, columns)?;
    let fit = x.run(metric.py(), runner, |context, graph| {
        let rows = graph.rows();
        ensure!(rows == columns, "a precomputed distance matrix must be square, got shape ({rows}, {columns})");
        graph::fit(context, &method.0, graph, weights)
    })?;
    Fitted { fit, geometry: None }.export(metric, false)
}

/// `labels` has one for each training row: a core row's own, and -1 for any other.
#[pyfunction]
pub fn predict_graph(
    py: Python,
    x: GraphArrays,
    labels: PyReadonlyArray1<i32>,
    eps: f64,
    runner: &Runner,
) -> PyResult<Py<PyAny>> {
    let labels = bytemuck::cast_slice(labels.as_slice()?);
    check_labels(labels, x.columns)?;
    Ok(arrays::labels(py, x.run(py, runner, |context, graph| graph::predict(context, graph, labels, eps))?))
}

fn check_labels(labels: &[u32], targets: usize) -> Result<()> {
    ensure!(labels.len() == targets, "the fitted attributes have changed since the fit, and differ in length");
    Ok(())
}

/// For a precomputed matrix or a function. The `cores` have these `labels`.
#[pyfunction]
pub fn predict_given(
    py: Python,
    metric: &Metric,
    x: Array,
    cores: Targets,
    labels: PyReadonlyArray1<i32>,
    eps: f64,
    runner: &Runner,
) -> PyResult<Py<PyAny>> {
    let table = x.table()?;
    let labels: &[u32] = bytemuck::cast_slice(labels.as_slice()?);
    check_labels(labels, cores.count(table.rows())?)?;
    let found =
        metric.run_on(py, runner, table, &cores, table.rows() as f64 * labels.len() as f64, |context, space| {
            let Space::Given(given) = space else { unreachable!("a metric with coordinates predicts by its index") };
            in_either_width!(AnySource, given.source(context)?, |source| predict::from_source(
                context, &*source, labels, eps
            ))
        })?;
    Ok(arrays::labels(py, found))
}

/// A cache that Python can drop and rebuild at any time.
#[pyclass(frozen, module = "covey._covey_core")]
pub struct CoreIndex {
    index: predict::CoreIndex,
    shape: [usize; 2],
}

#[pymethods]
impl CoreIndex {
    #[new]
    fn new(
        py: Python,
        metric: &Metric,
        cores: Array,
        labels: PyReadonlyArray1<i32>,
        eps: f64,
        runner: &Runner,
    ) -> PyResult<Self> {
        let cores = cores.table()?;
        let labels: Vec<u32> = memory::copied(bytemuck::cast_slice(labels.as_slice()?))?;
        check_labels(&labels, cores.rows())?;
        let geometry = metric.geometry()?;
        let terms = metric.terms(cores, PAIRS_PER_TREE_ROW * cores.rows() as f64);
        let index = runner.run(py, terms, |context| predict::CoreIndex::new(context, geometry, cores, labels, eps))?;
        Ok(Self { index, shape: [cores.rows(), cores.columns()] })
    }

    fn predict(&self, py: Python, cores: Array, x: Array, runner: &Runner) -> PyResult<Py<PyAny>> {
        let cores = cores.table()?;
        let table = x.table()?;
        if self.shape != [cores.rows(), cores.columns()] || cores.columns() != table.columns() {
            return Err(PyValueError::new_err("components_ has changed since the fit"));
        }
        // One panel of rows is one task.
        let rows_to_share = table.rows().saturating_sub(crate::simd::LANES);
        let terms = PAIRS_PER_TREE_ROW * (rows_to_share * (table.columns() + 16)) as f64;
        Ok(arrays::labels(py, runner.run(py, terms, |context| self.index.predict(context, cores, table))?))
    }
}

/// For every `step`-th row.
#[pyfunction]
pub fn k_distances(
    py: Python,
    metric: &Metric,
    x: Array,
    k: usize,
    step: usize,
    runner: &Runner,
) -> PyResult<Py<PyAny>> {
    let table = x.table()?;
    let distances =
        metric.run_on(py, runner, table, &Targets::Rows, (table.rows() as f64).powi(2), |context, space| {
            with_source!(context, space, |source| kth_distances(context, source, k, step))
        })?;
    Ok(arrays::vector(py, distances))
}
