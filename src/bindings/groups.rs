//! One fit for each of many groups of rows, side by side.

use std::ops::Range;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array, WeightArray};
use super::methods::{Method, with_method};
use super::runtime::Runner;
use super::scores::LabelArray;
use super::space::AnyMetric;
use crate::cluster::checks::check_clusters;
use crate::distance::space::Space;
use crate::error::{Error, Result};
use crate::matrix::{Groups, Table, Weights};
use crate::parallel::Context;

/// The label of a row whose group failed.
pub const SKIPPED: i32 = -2;
/// What a fit costs whatever its size, in distances.
const OVERHEAD: f64 = 1e4;

/// Returns the rows sorted by key, and where each key's rows end.
#[pyfunction]
pub fn group_rows<'py>(py: Python<'py>, keys: LabelArray, runner: Runner) -> PyResult<Bound<'py, PyTuple>> {
    let keys = keys.labels()?;
    let groups = runner.run(py, keys.count() as f64, |context| {
        keys.encode(context).map(|encoded| Groups::new(&encoded.codes, encoded.classes.len()))
    })?;
    let ends = PyArray1::from_iter(py, (0..groups.count()).map(|group| groups.span(group).end as isize));
    (arrays::indices(py, &groups.order), ends).into_pyobject(py)
}

/// A method's name, options and metric; the groups' rows and weights, one group after another; each group's first row
/// and end.
#[derive(FromPyObject)]
pub struct Batch<'py>(String, Bound<'py, PyAny>, AnyMetric, Array<'py>, WeightArray<'py>, PyReadonlyArray1<'py, isize>);

impl Batch<'_> {
    fn spans(&self) -> PyResult<Vec<Range<usize>>> {
        Ok(self.5.as_slice()?.chunks_exact(2).map(|span| span[0] as usize..span[1] as usize).collect())
    }

    /// `pairs` is about how many distances `job` takes for a group of so many rows.
    fn for_each<R: Send>(
        &self,
        py: Python,
        runner: Runner,
        pairs: impl Fn(f64) -> f64 + Sync,
        job: impl Fn(&Context, Space, Weights) -> Result<R> + Sync,
    ) -> PyResult<Vec<Result<R>>> {
        let (table, spans) = (self.3.table()?, self.spans()?);
        let weights = self.4.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let terms = |span: &Range<usize>| pairs(span.len() as f64) * (table.columns() + 16) as f64;
        let total = spans.iter().map(|span| pairs(span.len() as f64) + OVERHEAD).sum();
        self.2.run(py, table, &runner, total, |context, space| {
            context.each_alone(&spans, terms, |context, span| {
                let weights = Weights::checked(weights.map(|weights| &weights[span.clone()]), span.len())?;
                space.within(span, |space| job(context, space, weights))
            })
        })
    }
}

fn failures<R>(results: &[Result<R>]) -> Vec<(usize, String)> {
    results.iter().enumerate().filter_map(|(group, result)| Some((group, result.as_ref().err()?.to_string()))).collect()
}

/// The groups that cannot be fitted, each with its reason.
#[pyfunction]
pub fn check_groups(py: Python, batch: Batch, runner: Runner) -> PyResult<Vec<(usize, String)>> {
    let clusters = with_method!(batch.0.as_str(), |Chosen| Chosen::parse(&batch.1).map(|method| method.clusters()))?;
    let check = |context: &Context, space: Space, _: Weights| {
        check_clusters(clusters, space.rows()).and_then(|()| space.check(context))
    };
    Ok(failures(&batch.for_each(py, runner, |rows| rows, check)?))
}

type Export = dyn for<'py> Fn(Python<'py>, Table, usize) -> PyResult<Bound<'py, PyTuple>> + Send + Sync;

/// The fits of many groups, which become Python objects only when asked for.
#[pyclass(frozen, module = "covey._covey_core")]
pub struct GroupFits(Box<Export>);

#[pymethods]
impl GroupFits {
    /// What `fit` would return for a group, whose rows are `x`.
    fn get<'py>(&self, py: Python<'py>, group: usize, x: Array) -> PyResult<Bound<'py, PyTuple>> {
        (self.0)(py, x.table()?, group)
    }
}

/// Returns the fits, all labels, each failed group's reason, and the groups whose fits are doubtful.
#[pyfunction]
pub fn fit_groups<'py>(py: Python<'py>, batch: Batch, runner: Runner) -> PyResult<Bound<'py, PyTuple>> {
    with_method!(batch.0.as_str(), |Chosen| {
        let method = Chosen::parse(&batch.1)?;
        let fit = |context: &Context, space: Space, weights: Weights| Method::fit(&method, context, space, weights);
        let fits = batch.for_each(py, runner, |rows| method.pairs(rows), fit)?;
        let (mut labels, errors) = (vec![SKIPPED as u32; batch.3.table()?.rows()], failures(&fits));
        for (span, fit) in batch.spans()?.into_iter().zip(&fits) {
            fit.iter().for_each(|fit| labels[span.clone()].copy_from_slice(Chosen::labels(fit)));
        }
        let is_doubtful = |&group: &usize| fits[group].as_ref().is_ok_and(|fit| method.is_doubtful(fit));
        let doubtful: Vec<usize> = (0..fits.len()).filter(is_doubtful).collect();
        let export = GroupFits(Box::new(move |py, table, group| {
            Chosen::export(py, table, fits.get(group).cloned().unwrap_or(Err(Error::Invalid("no such group".into())))?)
        }));
        (export, arrays::labels(py, labels), errors, doubtful).into_pyobject(py)
    })
}
