//! The parts of a fit to data in blocks. Questions and answers cross into Python as bytes that it only carries.

use std::sync::OnceLock;

use numpy::{PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyTuple;
use serde::{Serialize, de::DeserializeOwned};

use super::arrays::{self, Array, WeightArray, output};
use super::distance::NamedMetric;
use super::methods::Method;
use super::runtime::Runner;
use super::space::AnyMetric;
use crate::cluster::spread::{Answer, Question, Spread};
use crate::cluster::{fuzzy::FuzzyCMeans, kmeans::KMeans, kmedoids, som::Som};
use crate::distance::metric::Metric;
use crate::distance::points::Plan;
use crate::distance::space::with_source;
use crate::error::{Error, Result};
use crate::matrix::{Table, Weights};
use crate::parallel::Context;
use crate::score::silhouette::{self, Clusters};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(&(VERSION, value)).expect("plain numbers can be written")
}

fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    match postcard::from_bytes::<(&str, V)>(bytes) {
        Ok((VERSION, value)) => Ok(value),
        _ => {
            Err(Error::Invalid(format!("the client and all workers need one version of covey; this one has {VERSION}")))
        }
    }
}

/// Returns what `fit` would, without labels. `ask` turns a question into the merged answers of all blocks.
#[pyfunction]
pub fn fit_spread<'py>(
    py: Python<'py>,
    method: (String, Bound<PyAny>, NamedMetric),
    start: Array,
    weights: WeightArray,
    ask: Py<PyAny>,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let ((name, options, metric), table) = (method, start.table()?);
    let (weights, call) = (arrays::weights(&weights, table.rows())?, Call { py, table, metric: metric.0, ask, runner });
    match name.as_str() {
        "kmeans" => call.fit::<KMeans>(&options, |context, spread, method| spread.kmeans(context, method)),
        "fuzzy" => call.fit::<FuzzyCMeans>(&options, |context, spread, method| spread.fuzzy(context, method)),
        "som" => call.fit::<Som>(&options, |context, spread, method| spread.som(context, method, weights)),
        other => Err(PyValueError::new_err(format!("{other:?} has no steps whose sums merge"))),
    }
}

struct Call<'py, 'a> {
    py: Python<'py>,
    table: Table<'a>,
    metric: Metric,
    ask: Py<PyAny>,
    runner: Runner,
}

impl<'py> Call<'py, '_> {
    fn fit<M: Method>(
        self,
        options: &Bound<PyAny>,
        fit: impl FnOnce(&Context, Spread, &M) -> Result<M::Fit> + Send,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (Self { py, table, metric, ask, runner }, method, raised) = (self, M::parse(options)?, OnceLock::new());
        // As a job of no size it stays on the caller's thread, where Dask finds its client and Ctrl-C lands.
        let found = runner.run(py, 0.0, |context| {
            let ask = |question: Question| {
                context.check()?;
                let answer =
                    Python::attach(|py| Ok(ask.call1(py, (encode(&question),))?.extract::<PyBackedBytes>(py)?));
                decode(&answer.map_err(|error: PyErr| raised.set(error)).map_err(|_| Error::Interrupted)?)
            };
            let start = Plan::new(context, metric, &[("X", table)])?.points(context, table)?;
            fit(context, Spread { start: &start, ask: &ask }, &method)
        });
        M::export(py, table, raised.into_inner().map_or(found, Err)?)
    }
}

#[pyfunction]
pub fn answer(
    py: Python,
    question: &[u8],
    x: Array,
    weights: WeightArray,
    first_row: usize,
    runner: Runner,
) -> PyResult<Vec<u8>> {
    let (table, weights) = (x.table()?, Weights(weights.as_ref().map(|weights| weights.as_slice()).transpose()?));
    runner.run(py, (table.rows() * question.len()) as f64, |context| {
        Ok(encode(&decode::<Question>(question)?.answer(context, table, weights, first_row)?))
    })
}

#[pyfunction]
pub fn merge_answers(answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let answers = answers.iter().map(|answer| decode(answer)).collect::<Result<Vec<Answer>>>()?;
    Ok(encode(&answers.into_iter().reduce(Answer::merge).ok_or(PyValueError::new_err("there are no answers"))?))
}

#[pyfunction]
pub fn check_rows(py: Python, x: Array, metric: AnyMetric, runner: Runner) -> PyResult<()> {
    metric.run(py, x.table()?, &runner, 0.0, |context, space| space.check(context))
}

#[pyfunction]
pub fn clara_sample_size(clusters: usize) -> usize {
    kmedoids::sample_size(clusters)
}

/// The rows' coordinates, and the most by which any coordinate differs between rows within `distance`.
#[pyfunction]
pub fn coordinates<'py>(
    py: Python<'py>,
    x: Array,
    metric: NamedMetric,
    distance: f64,
    runner: Runner,
) -> PyResult<(Bound<'py, PyAny>, f64)> {
    let (table, metric) = (x.table()?, metric.0);
    let depth = metric.coordinates(table.columns()).0;
    let values = output(py, &[table.rows(), depth], |out: &mut [f64]| {
        runner.run(py, 0.0, |context| {
            let points = Plan::new(context, metric, &[("X", table)])?.points(context, table)?;
            out.chunks_mut(depth).enumerate().for_each(|(row, out)| out.copy_from_slice(points.coordinates().row(row)));
            Ok(())
        })
    })?;
    Ok((values, metric.length(distance)))
}

/// `codes` numbers each row's cluster from 0, or is `u32::MAX` for a row in none. See [`silhouette::cluster_sums`].
#[pyfunction]
pub fn cluster_sums<'py>(
    py: Python<'py>,
    x: Array,
    codes: PyReadonlyArray1<u32>,
    queries: (PyReadonlyArray1<u32>, PyReadonlyArray1<u32>),
    metric: AnyMetric,
    runner: Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let (table, codes, asked) = (x.table()?, codes.as_slice()?, (queries.0.as_slice()?, queries.1.as_slice()?));
    let count = codes.iter().map(|code| code.wrapping_add(1) as usize).max().unwrap_or_default();
    output(py, &[queries.0.len(), count], |out| {
        metric.run(py, table, &runner, (asked.0.len() * codes.len()) as f64, |context, space| {
            with_source!(context, space, |source| silhouette::cluster_sums(
                context,
                source,
                &Clusters::new(codes, count),
                asked,
                out
            ))
        })
    })
}
