//! One fit for each of many groups of rows, side by side.

use std::ops::Range;

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

use super::arrays::{self, Array, WeightArray};
use super::methods::{Export, Fit, Fitted, with_method};
use super::metric::Metric;
use super::runtime::Runner;
use crate::cluster::checks::check_clusters;
use crate::cluster::fit::Method;
use crate::distance::geometry::Tables;
use crate::distance::source::space::Space;
use crate::error::Result;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::Context;

/// The label of a row whose group failed.
pub const SKIPPED: i32 = -2;
/// What a fit costs whatever its size, in distances.
const OVERHEAD: f64 = 1e4;

/// The rows of some groups, one group after another.
#[derive(FromPyObject)]
pub struct Groups<'py> {
    matrix: Array<'py>,
    weights: WeightArray<'py>,
    /// Where each group ends.
    ends: PyReadonlyArray1<'py, isize>,
    /// Each row's number in messages. Without it, rows count from the start of their group.
    numbers: Option<PyReadonlyArray1<'py, isize>>,
}

impl Groups<'_> {
    fn spans(&self) -> PyResult<Vec<Range<usize>>> {
        let ends = self.ends.as_slice()?;
        let starts = [0].iter().chain(ends);
        Ok(memory::collected(starts.zip(ends).map(|(&start, &end)| start as usize..end as usize))?)
    }

    /// Runs `job` on each group that has enough rows for `method`. It takes about `pairs` for so many rows.
    fn for_each<R: Send>(
        &self,
        metric: &Bound<Metric>,
        runner: &Runner,
        method: &impl Method,
        pairs: impl Fn(f64) -> f64 + Sync,
        job: impl Fn(&Context, Space, Weights) -> Result<R> + Sync,
    ) -> PyResult<Vec<Result<R>>> {
        let table = self.matrix.table()?;
        let spans = self.spans()?;
        let weights = self.weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let numbers = self.numbers.as_ref().map(|numbers| numbers.as_slice()).transpose()?;
        let (py, metric) = (metric.py(), metric.get());
        let terms =
            |span: &Range<usize>| metric.terms(table.rows_in(span.clone()), pairs(span.len() as f64) + OVERHEAD);
        metric.run(py, runner, None, spans.iter().map(terms).sum(), |context, distance| {
            let run_group = |context: &Context, span: &Range<usize>| {
                let weights = Weights::checked(weights.map(|weights| &weights[span.clone()]), span.len())?;
                check_clusters(method.clusters(), span.len())?;
                distance.on(context, Tables::one(table.rows_in(span.clone())), |space| job(context, space, weights))
            };
            context.each_alone(&spans, terms, |context, span| {
                let number = |row: usize| numbers.map_or(row, |numbers| numbers[span.start + row] as usize);
                run_group(context, span).map_err(|error| error.renumbered(number))
            })
        })
    }
}

/// Each group that failed, with its exception.
type Failures = Vec<(usize, Py<PyAny>)>;

fn failures<R>(py: Python, results: &[Result<R>]) -> PyResult<Failures> {
    let errors = results.iter().enumerate().filter_map(|(group, result)| Some((group, result.as_ref().err()?)));
    Ok(memory::collected(errors.map(|(group, error)| (group, PyErr::from(error.clone()).into_value(py).into_any())))?)
}

/// The groups that are sure to fail.
#[pyfunction]
pub fn check_groups(
    method: &Bound<PyAny>,
    metric: &Bound<Metric>,
    groups: Groups,
    runner: &Runner,
) -> PyResult<Failures> {
    let check = |context: &Context, space: Space, _: Weights| space.check(context);
    with_method!(method, |method| failures(metric.py(), &groups.for_each(metric, runner, method, |rows| rows, check)?))
}

type ExportGroup = dyn Fn(Python, usize) -> PyResult<Fit> + Send + Sync;

/// The fits of many groups, which become Python objects only when asked for.
#[pyclass(frozen, module = "covey._covey_core")]
pub struct GroupFits {
    /// Of all rows, in their order within [`Groups`].
    #[pyo3(get)]
    labels: Py<PyAny>,
    #[pyo3(get)]
    failures: Failures,
    /// The groups whose fits have a doubt.
    #[pyo3(get)]
    doubtful: Vec<usize>,
    export: Box<ExportGroup>,
}

#[pymethods]
impl GroupFits {
    /// What `fit` would return for a group.
    fn get(&self, py: Python, group: usize) -> PyResult<Fit> {
        (self.export)(py, group)
    }
}

#[pyfunction]
pub fn fit_groups(
    method: &Bound<PyAny>,
    metric: &Bound<Metric>,
    groups: Groups,
    runner: &Runner,
) -> PyResult<GroupFits> {
    with_method!(method, |method| fit_each(method, metric, &groups, runner))
}

fn fit_each<M: Method<Model: Export>>(
    method: &M,
    metric: &Bound<Metric>,
    groups: &Groups,
    runner: &Runner,
) -> PyResult<GroupFits> {
    let py = metric.py();
    let fit = |context: &Context, space: Space, weights: Weights| Fitted::new(method, context, space, weights);
    let fits = groups.for_each(metric, runner, method, |rows| method.pairs(rows), fit)?;

    let table = groups.matrix.table()?;
    let mut labels = memory::filled(SKIPPED as u32, table.rows())?;
    let mut doubtful = Vec::new();
    for (group, (span, fitted)) in groups.spans()?.into_iter().zip(&fits).enumerate() {
        let Ok(Fitted { fit, .. }) = fitted else { continue };
        labels[span].copy_from_slice(&fit.labels);
        if fit.doubt.is_some() {
            memory::push(&mut doubtful, group)?;
        }
    }

    let failures = failures(py, &fits)?;
    let single = table.is_single();
    let metric = metric.clone().unbind();
    let export = move |py: Python, group: usize| {
        let fitted = fits.get(group).and_then(|fitted| fitted.as_ref().ok()).ok_or(PyKeyError::new_err(group))?;
        let labels = memory::copied(&fitted.fit.labels)?;
        let fit = crate::cluster::fit::Fit { model: fitted.fit.model.clone(), labels, doubt: fitted.fit.doubt };
        Fitted { fit, geometry: fitted.geometry.clone() }.export(metric.bind(py), single)
    };
    Ok(GroupFits { labels: arrays::labels(py, labels), failures, doubtful, export: Box::new(export) })
}
