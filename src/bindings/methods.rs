//! One way in for all five methods: a fit of one table, or of many groups at once.

use std::ops::Range;

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array, WeightArray};
use super::runtime::Runner;
use super::space::AnyMetric;
use crate::cluster::{dbscan::Dbscan, fuzzy::FuzzyCMeans, kmeans::KMeans, kmedoids::KMedoids, som::Som};
use crate::distance::space::Space;
use crate::error::{Error, Result};
use crate::matrix::{Table, Weights};
use crate::parallel::Context;

pub trait Method: Sized + Sync {
    type Fit: Send + Sync + Clone + 'static;

    /// From the tuple that the estimator's `_options` makes.
    fn parse(options: &Bound<PyAny>) -> PyResult<Self>;

    /// About how many distances a fit takes.
    fn pairs(&self, rows: f64) -> f64;

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Self::Fit>;

    fn labels(fit: &Self::Fit) -> &[u32];

    /// As the estimator's `_keep` takes it.
    fn export<'py>(py: Python<'py>, table: Table, fit: Self::Fit) -> PyResult<Bound<'py, PyTuple>>;
}

/// Evaluates `$body` with `$method` as the type that `$name` names.
macro_rules! with_method {
    ($name:expr, |$method:ident| $body:expr) => {
        with_method!($name, $method, $body, "kmeans" => KMeans, "kmedoids" => KMedoids, "dbscan" => Dbscan,
            "fuzzy" => FuzzyCMeans, "som" => Som)
    };
    ($name:expr, $method:ident, $body:expr, $($text:literal => $type:ty),+) => {
        match $name {
            $($text => {
                type $method = $type;
                $body
            })+
            other => Err(PyValueError::new_err(format!("there is no method {other:?}"))),
        }
    };
}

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

type Export = dyn for<'py> Fn(Python<'py>, Table, usize) -> PyResult<Bound<'py, PyTuple>> + Send + Sync;

/// The fits of many groups, which become Python objects only when asked for.
#[pyclass(frozen, module = "covey._covey_core")]
pub struct GroupFits(Box<Export>);

#[pymethods]
impl GroupFits {
    /// What [`fit`] would return for a group, whose rows are `x`.
    fn get<'py>(&self, py: Python<'py>, group: usize, x: Array) -> PyResult<Bound<'py, PyTuple>> {
        (self.0)(py, x.table()?, group)
    }
}

/// The label of a row whose group failed.
const SKIPPED: u32 = -2i32 as u32;

/// Fits each of `spans`, pairs of a first and an end row. Returns the fits, all labels, and each failed group's reason.
#[pyfunction]
pub fn fit_groups<'py>(
    py: Python<'py>,
    method: (String, Bound<PyAny>, AnyMetric),
    x: Array,
    weights: WeightArray,
    spans: PyReadonlyArray1<isize>,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let ((name, options, metric), table) = (method, x.table()?);
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let spans: Vec<_> = spans.as_slice()?.chunks_exact(2).map(|span| span[0] as usize..span[1] as usize).collect();
    let &AnyMetric::Named(metric) = &metric else {
        return Err(PyValueError::new_err("groups need a metric by name, not a matrix or a function"));
    };
    with_method!(name.as_str(), |Chosen| {
        let method = Chosen::parse(&options)?;
        let pairs: f64 = spans.iter().map(|span| method.pairs(span.len() as f64) + 1e4).sum();
        let fit_one = |context: &Context, span: Range<usize>| {
            let weights = Weights::checked(weights.map(|weights| &weights[span.clone()]), span.len())?;
            Method::fit(&method, context, Space::Points(table.rows_in(span), metric), weights)
        };
        let terms = |span: &Range<usize>| method.pairs(span.len() as f64) * (table.columns() + 16) as f64;
        let fits = runner
            .run(py, pairs * (table.columns() + 16) as f64, |context| context.each_alone(&spans, terms, fit_one))?;
        let (mut labels, mut errors) = (vec![SKIPPED; table.rows()], Vec::new());
        for (group, (span, fit)) in spans.into_iter().zip(&fits).enumerate() {
            match fit {
                Ok(fit) => labels[span].copy_from_slice(Chosen::labels(fit)),
                Err(error) => errors.push((group, error.to_string())),
            }
        }
        let export = GroupFits(Box::new(move |py, table, group| {
            Chosen::export(py, table, fits.get(group).cloned().unwrap_or(Err(Error::Invalid("no such group".into())))?)
        }));
        (export, arrays::labels(py, labels), errors).into_pyobject(py)
    })
}
