//! Fits to data in blocks. Questions and answers cross into Python as bytes that it only carries.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use serde::{Serialize, de::DeserializeOwned};

use super::arrays::{self, Array, WeightArray};
use super::errors::Raised;
use super::fuzzy::FuzzyCMeans;
use super::kmeans::KMeans;
use super::kmedoids::KMedoids;
use super::methods::{Export, Fit, Fitted};
use super::metric::Metric;
use super::runtime::Runner;
use super::som::Som;
use crate::cluster::fit;
use crate::cluster::remote::Blocks;
use crate::cluster::remote::question::{Answer, Block, Question};
use crate::error::{Error, Result};
use crate::matrix::Weights;
use crate::parallel::Context;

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

/// The fields of [`Blocks`]. `ask` turns a question into the merged answers of all blocks.
#[derive(FromPyObject)]
pub struct RemoteRows<'py> {
    rows: usize,
    sample: Array<'py>,
    sample_weights: WeightArray<'py>,
    ask: Py<PyAny>,
}

impl RemoteRows<'_> {
    fn fit<Model: Export + Send>(
        &self,
        metric: &Bound<Metric>,
        runner: &Runner,
        fit: impl FnOnce(&Context, Blocks) -> Result<fit::Fit<Model>> + Send,
    ) -> PyResult<Fit> {
        let sample = self.sample.table()?;
        let sample_weights = arrays::weights(&self.sample_weights, sample.rows())?;
        let Self { rows, ask: ask_python, .. } = self;
        let raised = Raised::default();
        // As a job of no size it stays on the caller's thread, where Dask finds its client and Ctrl-C lands.
        let found = metric.get().run(metric.py(), runner, None, 0.0, |context, distance| {
            let ask = |question: Question| {
                context.check()?;
                let call = |py: Python| Ok(ask_python.call1(py, (encode(&question),))?.extract::<PyBackedBytes>(py)?);
                decode(&raised.hold(Python::attach(call))?)
            };
            fit(context, Blocks { rows: *rows, distance, sample, sample_weights, ask: &ask })
        });
        Fitted { fit: raised.or(found)?, geometry: None }.export(metric, sample.is_single())
    }
}

/// Returns what `fit` would, without labels. `metric` has learned from all blocks.
#[pyfunction]
pub fn fit_blocks(method: &Bound<PyAny>, metric: &Bound<Metric>, data: RemoteRows, runner: &Runner) -> PyResult<Fit> {
    if let Ok(KMeans(options)) = method.cast().map(Bound::get) {
        data.fit(metric, runner, |context, blocks| blocks.kmeans(context, options))
    } else if let Ok(KMedoids(options)) = method.cast().map(Bound::get) {
        data.fit(metric, runner, |context, blocks| blocks.kmedoids(context, options))
    } else if let Ok(FuzzyCMeans(options)) = method.cast().map(Bound::get) {
        data.fit(metric, runner, |context, blocks| blocks.fuzzy(context, options))
    } else if let Ok(Som(options)) = method.cast().map(Bound::get) {
        data.fit(metric, runner, |context, blocks| blocks.som(context, options))
    } else {
        Err(PyTypeError::new_err("this method has no steps whose sums merge"))
    }
}

/// One block's answer. Its first row has the number `first` among all rows.
#[pyfunction]
pub fn answer(
    py: Python,
    question: &[u8],
    metric: &Metric,
    x: Array,
    weights: WeightArray,
    first: usize,
    runner: &Runner,
) -> PyResult<Vec<u8>> {
    let table = x.table()?;
    let weights = Weights(weights.as_ref().map(|weights| weights.as_slice()).transpose()?);
    // A question is mostly its centres, each of which meets every row.
    metric.run(py, runner, None, (table.rows() * question.len()) as f64, |context, distance| {
        Ok(encode(&Block { table, weights, first, distance }.answer(context, &decode(question)?)?))
    })
}

#[pyfunction]
pub fn merge_answers(answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let answers = answers.iter().map(|answer| decode(answer)).collect::<Result<Vec<Answer>>>()?;
    Ok(encode(&answers.into_iter().reduce(Answer::merge).ok_or(PyValueError::new_err("there are no answers"))?))
}
