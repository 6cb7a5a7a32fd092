//! Fuzzy c-means.

use pyo3::prelude::*;

use super::arrays::{self, Array, Start, WeightArray, output};
use super::kmeans::start_of_centres;
use super::methods::Export;
use super::metric::Metric;
use super::runtime::Runner;
use crate::cluster::fuzzy;
use crate::distance::geometry::Tables;

#[pyclass(frozen, module = "covey._covey_core")]
pub struct FuzzyCMeans(pub fuzzy::FuzzyCMeans);

#[pymethods]
impl FuzzyCMeans {
    #[new]
    #[pyo3(signature = (*, clusters, m, start, restarts, max_steps, tolerance, seed))]
    fn new(
        clusters: usize,
        m: Option<f64>,
        start: Start,
        restarts: usize,
        max_steps: usize,
        tolerance: f64,
        seed: u64,
    ) -> PyResult<Self> {
        let start = start_of_centres(start)?;
        Ok(Self(fuzzy::FuzzyCMeans { clusters, m, start, restarts, max_steps, tolerance, seed }))
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct FuzzyModel {
    centres: Py<PyAny>,
    m: f64,
    objective: f64,
    partition_coefficient: f64,
    steps: usize,
}

impl Export for fuzzy::Model {
    fn export(self, py: Python, single: bool) -> PyResult<Py<PyAny>> {
        let Self { centres, m, objective, partition_coefficient, steps, .. } = self;
        let centres = arrays::centres(py, centres, single)?;
        Ok(Py::new(py, FuzzyModel { centres, m, objective, partition_coefficient, steps })?.into_any())
    }
}

/// A membership takes about as long as four distances.
fn terms(metric: &Metric, tables: Tables) -> f64 {
    metric.terms(tables.rows, 4.0 * tables.rows.rows() as f64 * tables.targets().rows() as f64)
}

#[pyfunction]
pub fn memberships<'py>(
    py: Python<'py>,
    metric: &Metric,
    x: Array,
    centres: Array,
    m: f64,
    runner: &Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let tables = Tables::two(x.table()?, centres.table()?);
    let geometry = metric.geometry()?;
    let shape = [tables.rows.rows(), tables.targets().rows()];
    let terms = terms(metric, tables);
    if tables.rows.is_single() {
        output::<f32>(py, &shape, |out| {
            runner.run(py, terms, |context| fuzzy::memberships(context, geometry, tables, m, out))
        })
    } else {
        output::<f64>(py, &shape, |out| {
            runner.run(py, terms, |context| fuzzy::memberships(context, geometry, tables, m, out))
        })
    }
}

#[pyfunction]
pub fn fuzzy_objective(
    py: Python,
    metric: &Metric,
    x: Array,
    centres: Array,
    weights: WeightArray,
    m: f64,
    runner: &Runner,
) -> PyResult<f64> {
    let tables = Tables::two(x.table()?, centres.table()?);
    let weights = arrays::weights(&weights, tables.rows.rows())?;
    let geometry = metric.geometry()?;
    runner.run(py, terms(metric, tables), |context| fuzzy::objective(context, geometry, tables, weights, m))
}
