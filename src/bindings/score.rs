//! The scores that look at the rows: the silhouette and the dispersion scores.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::arrays::{self, Array, PASS_COST, output};
use super::errors::named;
use super::labels::LabelArray;
use super::metric::{Metric, Targets};
use super::runtime::Runner;
use crate::distance::source::space::with_source;
use crate::score::dispersion::Dispersion;
use crate::score::silhouette::{self as core, Clusters, Report};

/// The fields of a [`Report`].
#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Silhouette {
    rows: Option<Py<PyAny>>,
    widths: Py<PyAny>,
    a: Py<PyAny>,
    b: Py<PyAny>,
    neighbors: Py<PyAny>,
    classes: Py<PyAny>,
    sizes: Py<PyAny>,
    scores: Py<PyAny>,
}

#[derive(FromPyObject)]
pub struct Sample {
    size: usize,
    seed: u64,
}

/// `noise` holds the labels of rows that are in no cluster.
#[pyfunction]
pub fn silhouette(
    py: Python,
    metric: &Metric,
    x: Array,
    labels: LabelArray,
    noise: Vec<i64>,
    sample: Option<Sample>,
    runner: &Runner,
) -> PyResult<Silhouette> {
    let table = x.table()?;
    let labels = labels.labels()?;
    let pairs = table.rows() as f64 * sample.as_ref().map_or(table.rows(), |sample| sample.size) as f64;
    let report = metric.run_on(py, runner, table, &Targets::Rows, pairs, |context, space| {
        Report::new(context, space, labels, &noise, sample.map(|sample| (sample.size, sample.seed)))
    })?;
    Ok(Silhouette {
        rows: report.rows.map(|rows| arrays::indices(py, rows.iter().map(|&row| row as usize))).transpose()?,
        widths: arrays::vector(py, report.widths),
        a: arrays::vector(py, report.a),
        b: arrays::vector(py, report.b),
        neighbors: arrays::vector(py, report.neighbors),
        classes: arrays::vector(py, report.classes),
        sizes: arrays::vector(py, report.sizes),
        scores: arrays::vector(py, report.scores),
    })
}

#[pyfunction]
pub fn dispersion(
    py: Python,
    score: &str,
    x: Array,
    labels: LabelArray,
    noise: Vec<i64>,
    runner: &Runner,
) -> PyResult<f64> {
    let score: Dispersion = named(score)?;
    let table = x.table()?;
    let labels = labels.labels()?;
    runner.run(py, PASS_COST * (table.rows() * (table.columns() + 16)) as f64, |context| {
        let mut encoded = labels.encode(context)?;
        encoded.leave_out(context, &noise)?;
        score.score(context, table, &encoded)
    })
}

/// `codes` numbers each row's cluster from 0, or is `u32::MAX` for a row in none. See [`core::cluster_sums`].
#[pyfunction]
pub fn cluster_sums<'py>(
    py: Python<'py>,
    metric: &Metric,
    x: Array,
    codes: PyReadonlyArray1<u32>,
    queries: PyReadonlyArray1<u32>,
    regions: PyReadonlyArray1<u32>,
    runner: &Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let table = x.table()?;
    let codes = codes.as_slice()?;
    let queries = queries.as_slice()?;
    let regions = regions.as_slice()?;
    let count = codes.iter().map(|code| code.wrapping_add(1) as usize).max().unwrap_or_default();
    output(py, &[queries.len(), count], |out| {
        metric.run_on(py, runner, table, &Targets::Rows, (queries.len() * codes.len()) as f64, |context, space| {
            let clusters = Clusters::new(codes, count)?;
            with_source!(context, space, |source| core::cluster_sums(context, source, &clusters, queries, regions, out))
        })
    })
}

/// See [`core::widths_from_sums`].
#[pyfunction]
pub fn silhouette_widths<'py>(
    py: Python<'py>,
    sums: PyReadonlyArray2<f64>,
    own: PyReadonlyArray1<u32>,
    sizes: PyReadonlyArray1<f64>,
) -> PyResult<Bound<'py, PyAny>> {
    let sums = arrays::matrix(&sums)?;
    output(py, &[sums.rows()], |out| {
        core::widths_from_sums(sums, own.as_slice()?, sizes.as_slice()?, out);
        Ok(())
    })
}
