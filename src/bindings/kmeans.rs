//! k-means.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array, WeightArray};
use super::distance::NamedMetric;
use super::runtime::Runner;
use crate::cluster::kmeans::{KMeans, Start};

pub fn start(init: &Bound<PyAny>) -> PyResult<Start> {
    Ok(match init.cast::<pyo3::types::PyString>() {
        Ok(name) if name == "random" => Start::Random,
        Ok(_) => Start::PlusPlus,
        Err(_) => Start::Given(init.extract::<PyReadonlyArray2<f64>>()?.as_slice()?.to_vec()),
    })
}

/// Returns the centres, labels, inertia, steps, and how many clusters hold rows.
#[pyfunction]
pub fn kmeans<'py>(
    py: Python<'py>,
    x: Array,
    weights: WeightArray,
    options: (usize, NamedMetric, Bound<PyAny>, usize, usize, f64, bool, u64),
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let (clusters, NamedMetric(metric), init, restarts, max_steps, tolerance, refine, seed) = options;
    let method = KMeans { clusters, metric, start: start(&init)?, restarts, max_steps, tolerance, refine, seed };
    let table = x.table()?;
    let weights = arrays::weights(&weights, table.rows())?;
    let terms = table.rows() as f64 * (clusters + 16) as f64 * (table.columns() + 4) as f64 * 4.0 * restarts as f64;
    let fit = runner.run(py, terms, |context| method.fit(context, table, weights))?;
    let centres = arrays::rows_like(py, table, fit.centres)?;
    (centres, arrays::labels(py, fit.labels), fit.inertia, fit.steps, fit.occupied).into_pyobject(py)
}
