//! Pairwise distances and nearest rows.

use pyo3::prelude::*;

use super::arrays::{Array, output};
use super::runtime::Runner;
use crate::cluster::sorted;
use crate::distance::columns::search_in_blocks;
use crate::distance::metric::Metric;
use crate::distance::{pairwise::pairwise as distances, precomputed, scan};
use crate::matrix::{Table, in_either_width};
use crate::parallel::Context;

/// A metric's name and `p`.
pub struct NamedMetric(pub Metric);

impl<'py> FromPyObject<'_, 'py> for NamedMetric {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, p): (String, f64) = object.extract()?;
        Ok(Self(Metric::named(&name, p)?))
    }
}

/// Refuses a table with unusable values, calling its columns by their `labels`.
#[pyfunction]
pub fn check_values(py: Python, x: Array, name: &str, labels: &Bound<PyAny>, runner: Runner) -> PyResult<()> {
    let table = x.table()?;
    match runner.run(py, (8 * table.rows() * table.columns()) as f64, |context| scan::survey(context, table))? {
        Ok(_) => Ok(()),
        Err(place) => {
            let label = labels.try_iter()?.nth(place.1).transpose()?.into_pyobject(py)?.repr()?;
            Err(scan::refusal(table, name, place, &label.to_cow()?).into())
        }
    }
}

#[pyfunction]
pub fn check_distances(py: Python, x: Array, square: bool, runner: Runner) -> PyResult<()> {
    let table = x.table()?;
    runner.run(py, (16 * table.rows() * table.columns()) as f64, |context| {
        precomputed::check_distances(context, table, square)
    })
}

#[pyfunction]
pub fn pairwise<'py>(
    py: Python<'py>,
    x: Array,
    y: Option<Array>,
    metric: NamedMetric,
    runner: Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let (x, y) = (x.table()?, y.as_ref().map(Array::table).transpose()?);
    let shape = [x.rows(), y.unwrap_or(x).rows()];
    let terms = shape[0] as f64 * (shape[1] + 16) as f64 * (x.columns() + 16) as f64;
    if x.is_single() && y.unwrap_or(x).is_single() {
        output::<f32>(py, &shape, |out| runner.run(py, terms, |context| distances(context, metric.0, x, y, out)))
    } else {
        output::<f64>(py, &shape, |out| runner.run(py, terms, |context| distances(context, metric.0, x, y, out)))
    }
}

/// Each row's nearest and second nearest in `y`.
#[pyfunction]
pub fn two_nearest<'py>(
    py: Python<'py>,
    x: Array,
    y: Array,
    metric: NamedMetric,
    runner: Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let (x, y) = (x.table()?, y.table()?);
    let terms = 4.0 * x.rows() as f64 * (y.rows() * (x.columns() + 4)) as f64;
    output(py, &[x.rows(), 2], |out| {
        runner.run(py, terms, |context| {
            crate::distance::nearest::two_nearest(context, metric.0, x, y, out.as_chunks_mut().0)
        })
    })
}

/// Each row's nearest in `y` and, if `measured`, the distance to it; otherwise the second array is empty.
/// With `by_column`, `x` is transposed, and errors speak of one block of it.
#[pyfunction]
pub fn nearest<'py>(
    py: Python<'py>,
    x: Array,
    y: Array,
    metric: NamedMetric,
    measured: bool,
    by_column: bool,
    runner: Runner,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (x, y) = (x.table()?, y.table()?);
    let [rows, columns] = if by_column { [x.columns(), x.rows()] } else { [x.rows(), x.columns()] };
    let terms = rows as f64 * (y.rows() + 16) as f64 * (columns + 4) as f64;
    let search = |context: &Context, x: Table, labels: &mut [i32], distances: &mut [f64]| {
        sorted::nearest(context, metric.0, x, y, labels, distances)
    };
    let mut distances = py.None().into_bound(py);
    let labels = output(py, &[rows], |labels| {
        distances = output(py, &[if measured { rows } else { 0 }], |distances| {
            runner.run(py, terms, |context| {
                if by_column {
                    in_either_width!(Table, x, |x| search_in_blocks(context, x, y.rows(), (labels, distances), search))
                } else {
                    search(context, x, labels, distances)
                }
            })
        })?;
        Ok(())
    })?;
    Ok((labels, distances))
}
