//! The silhouette, the dispersion scores, and agreement between labellings.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array, WeightArray};
use super::runtime::Runner;
use super::space::AnyMetric;
use crate::error::Result;
use crate::matrix::{MAX_ROWS, Weights};
use crate::parallel::Context;
use crate::score::agreement;
use crate::score::contingency::Contingency;
use crate::score::dispersion::Dispersion;
use crate::score::labels::{self, Labels};
use crate::score::silhouette::Report;

pub enum LabelArray<'py> {
    Short(PyReadonlyArray1<'py, i32>),
    Long(PyReadonlyArray1<'py, i64>),
}

impl<'py> FromPyObject<'_, 'py> for LabelArray<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<PyArray1<i32>>() {
            Ok(array) => Self::Short(array.extract()?),
            Err(_) => Self::Long(object.extract()?),
        })
    }
}

impl LabelArray<'_> {
    pub fn labels(&self) -> PyResult<Labels<'_>> {
        let labels = match self {
            Self::Short(array) => Labels::Short(array.as_slice()?),
            Self::Long(array) => Labels::Long(array.as_slice()?),
        };
        if labels.count() > MAX_ROWS {
            return Err(PyValueError::new_err(format!("at most {MAX_ROWS} labels are supported")));
        }
        Ok(labels)
    }
}

#[pyfunction]
pub fn number_rows<'py>(
    py: Python<'py>,
    bytes: PyReadonlyArray1<u8>,
    width: usize,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let bytes = bytes.as_slice()?;
    let (codes, firsts) = runner.run(py, 0.0, |context| labels::number_rows(context, bytes, width))?;
    (arrays::labels(py, codes), arrays::indices(py, &firsts)).into_pyobject(py)
}

/// Returns the fields of [`Report`], in order.
#[pyfunction]
pub fn silhouette<'py>(
    py: Python<'py>,
    x: Array,
    labels: LabelArray,
    metric: AnyMetric,
    noise: Option<i64>,
    sample: Option<(usize, u64)>,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let (table, labels) = (x.table()?, labels.labels()?);
    let pairs = table.rows() as f64 * sample.map_or(table.rows(), |(size, _)| size) as f64;
    let Report { rows, widths, a, b, neighbors, classes, sizes, scores } =
        metric.run(py, table, &runner, pairs, |context, space| Report::new(context, space, labels, noise, sample))?;
    let [widths, a, b, scores] = [widths, a, b, scores].map(|values| PyArray1::from_vec(py, values));
    let [neighbors, classes, sizes] = [neighbors, classes, sizes].map(|values| PyArray1::from_vec(py, values));
    (rows.map(|rows| arrays::indices(py, &rows)), widths, a, b, neighbors, classes, sizes, scores).into_pyobject(py)
}

#[pyfunction]
pub fn dispersion(py: Python, x: Array, labels: LabelArray, davies_bouldin: bool, runner: Runner) -> PyResult<f64> {
    let (table, labels) = (x.table()?, labels.labels()?);
    let kind = if davies_bouldin { Dispersion::DaviesBouldin } else { Dispersion::CalinskiHarabasz };
    let terms = (32 * table.rows() * (table.columns() + 16)) as f64;
    runner.run(py, terms, |context| kind.score(context, table, &labels.encode(context)?))
}

/// Two labellings of the same rows, and the rows' weights.
#[derive(FromPyObject)]
pub struct Labellings<'py>(LabelArray<'py>, LabelArray<'py>, WeightArray<'py>);

impl Labellings<'_> {
    fn run<R: Send>(
        &self,
        py: Python,
        runner: Runner,
        job: impl FnOnce(&Context, [Labels; 2], Weights) -> Result<R> + Send,
    ) -> PyResult<R> {
        let sides = [self.0.labels()?, self.1.labels()?];
        let weights = arrays::weights(&self.2, sides[0].count())?;
        runner.run(py, 32.0 * sides[0].count() as f64, |context| job(context, sides, weights))
    }
}

/// Returns each side's classes, then the row, column and count of each used cell.
#[pyfunction]
pub fn contingency<'py>(py: Python<'py>, labellings: Labellings, runner: Runner) -> PyResult<Bound<'py, PyTuple>> {
    let Contingency { classes, cells, .. } = labellings.run(py, runner, Contingency::new)?;
    let [left, right] = classes.map(|classes| PyArray1::from_vec(py, classes));
    let [rows, columns] = [0, 1].map(|side| PyArray1::from_iter(py, cells.iter().map(|(at, _)| at[side] as isize)));
    (left, right, rows, columns, PyArray1::from_iter(py, cells.iter().map(|&(_, count)| count))).into_pyobject(py)
}

#[pyfunction]
pub fn pair_counts(py: Python, labellings: Labellings, runner: Runner) -> PyResult<[[u128; 2]; 2]> {
    labellings.run(py, runner, agreement::pair_counts)
}

#[pyfunction]
pub fn information(py: Python, labellings: Labellings, runner: Runner) -> PyResult<(f64, [f64; 2])> {
    labellings.run(py, runner, |context, sides, weights| {
        Ok(agreement::information(&Contingency::new(context, sides, weights)?))
    })
}

/// [`information`], and the mutual information that chance would give.
#[pyfunction]
pub fn adjusted_information(py: Python, labellings: Labellings, runner: Runner) -> PyResult<((f64, [f64; 2]), f64)> {
    labellings.run(py, runner, |context, sides, weights| {
        let table = Contingency::new(context, sides, weights)?;
        Ok((agreement::information(&table), agreement::expected_information(context, &table)?))
    })
}
