//! Labels: their numbering, and the agreement between two labellings.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{self, PASS_COST, WeightArray};
use super::runtime::Runner;
use crate::error::Result;
use crate::matrix::{Groups, MAX_ROWS, Weights};
use crate::memory;
use crate::parallel::Context;
use crate::score::labels::{self, Labels};
use crate::score::{agreement, contingency as table};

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

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Numbering {
    /// For each label, by first appearance.
    codes: Py<PyAny>,
    /// Where each code first appears.
    firsts: Py<PyAny>,
}

/// For labels of `width` bytes each.
#[pyfunction]
pub fn number_rows(py: Python, bytes: PyReadonlyArray1<u8>, width: usize, runner: &Runner) -> PyResult<Numbering> {
    let bytes = bytes.as_slice()?;
    let labels::Appearances { codes, firsts } =
        runner.run(py, 0.0, |context| labels::number_rows(context, bytes, width))?;
    let firsts = arrays::indices(py, firsts.iter().map(|&row| row as usize))?;
    Ok(Numbering { codes: arrays::labels(py, codes), firsts })
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Grouping {
    /// The rows, sorted by key.
    order: Py<PyAny>,
    /// Where each key's rows end in that order.
    ends: Py<PyAny>,
}

#[pyfunction]
pub fn group_rows(py: Python, keys: LabelArray, runner: &Runner) -> PyResult<Grouping> {
    let keys = keys.labels()?;
    let groups = runner.run(py, keys.count() as f64, |context| {
        let encoded = keys.encode(context)?;
        Groups::new(&encoded.codes, encoded.classes.len())
    })?;
    Ok(Grouping {
        order: arrays::indices(py, groups.order.iter().map(|&row| row as usize))?,
        ends: arrays::indices(py, (0..groups.count()).map(|group| groups.span(group).end))?,
    })
}

/// Runs `job` on two labellings of the same rows.
fn compare<R: Send>(
    py: Python,
    runner: &Runner,
    sides: [&LabelArray; 2],
    weights: &WeightArray,
    job: impl FnOnce(&Context, [Labels; 2], Weights) -> Result<R> + Send,
) -> PyResult<R> {
    let sides = [sides[0].labels()?, sides[1].labels()?];
    let weights = arrays::weights(weights, sides[0].count())?;
    runner.run(py, PASS_COST * sides[0].count() as f64, |context| job(context, sides, weights))
}

/// The distinct labels of each side, and the places among them and the count of each used cell.
#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Contingency {
    classes: Py<PyAny>,
    clusters: Py<PyAny>,
    rows: Py<PyAny>,
    columns: Py<PyAny>,
    counts: Py<PyAny>,
}

#[pyfunction]
pub fn contingency(
    py: Python,
    truth: LabelArray,
    found: LabelArray,
    weights: WeightArray,
    runner: &Runner,
) -> PyResult<Contingency> {
    let table = compare(py, runner, [&truth, &found], &weights, table::Contingency::new)?;
    let [classes, clusters] = table.classes.map(|labels| arrays::vector(py, labels));
    let places =
        |side: usize| arrays::indices(py, table.cells.iter().map(|cell| [cell.row, cell.column][side] as usize));
    let counts = arrays::vector(py, memory::collected(table.cells.iter().map(|cell| cell.count))?);
    Ok(Contingency { classes, clusters, rows: places(0)?, columns: places(1)?, counts })
}

/// As `pair_confusion_matrix` has them.
#[pyfunction]
pub fn pair_counts(
    py: Python,
    truth: LabelArray,
    found: LabelArray,
    weights: WeightArray,
    runner: &Runner,
) -> PyResult<[[u128; 2]; 2]> {
    compare(py, runner, [&truth, &found], &weights, agreement::pair_counts)
}

/// In nats.
#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Information {
    mutual: f64,
    entropies: [f64; 2],
    /// The mutual information that chance would give; 0 unless it was asked for.
    by_chance: f64,
}

#[pyfunction]
pub fn information(
    py: Python,
    truth: LabelArray,
    found: LabelArray,
    weights: WeightArray,
    with_chance: bool,
    runner: &Runner,
) -> PyResult<Information> {
    compare(py, runner, [&truth, &found], &weights, |context, sides, weights| {
        let table = table::Contingency::new(context, sides, weights)?;
        let agreement::Information { mutual, entropies } = agreement::information(context, &table)?;
        let by_chance = if with_chance { agreement::expected_information(context, &table)? } else { 0.0 };
        Ok(Information { mutual, entropies, by_chance })
    })
}
