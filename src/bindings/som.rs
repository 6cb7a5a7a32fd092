//! Self-organizing maps.

use pyo3::prelude::*;

use super::arrays::{self, Array, Start, output};
use super::errors::named;
use super::methods::Export;
use super::metric::Metric;
use super::runtime::Runner;
use crate::cluster::som::{self, readings};
use crate::distance::geometry::Tables;

#[pyclass(frozen, module = "covey._covey_core")]
pub struct Grid(som::Grid);

#[pymethods]
impl Grid {
    #[new]
    fn new(rows: usize, columns: usize, hexagonal: bool, toroidal: bool) -> Self {
        Self(som::Grid { rows, columns, hexagonal, toroidal })
    }

    /// Down and across, for each node.
    fn positions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        output(py, &[self.0.nodes(), 2], |out| {
            out.as_chunks_mut().0.iter_mut().enumerate().for_each(|(node, out)| *out = self.0.position(node));
            Ok(())
        })
    }

    fn u_matrix<'py>(
        &self,
        py: Python<'py>,
        metric: &Metric,
        nodes: Array,
        runner: &Runner,
    ) -> PyResult<Bound<'py, PyAny>> {
        let nodes = nodes.table()?;
        let geometry = metric.geometry()?;
        let terms = metric.terms(nodes, 512.0 * nodes.rows() as f64);
        output(py, &[self.0.rows, self.0.columns], |out| {
            runner.run(py, terms, |context| readings::u_matrix(context, self.0, geometry, nodes, out))
        })
    }

    fn topographic_error(&self, py: Python, metric: &Metric, x: Array, nodes: Array, runner: &Runner) -> PyResult<f64> {
        let tables = Tables::two(x.table()?, nodes.table()?);
        let geometry = metric.geometry()?;
        let terms = metric.terms(tables.rows, tables.rows.rows() as f64 * self.0.nodes() as f64);
        runner.run(py, terms, |context| readings::topographic_error(context, self.0, geometry, tables))
    }
}

#[pyclass(frozen, module = "covey._covey_core")]
pub struct Som(pub som::Som);

#[pymethods]
impl Som {
    #[new]
    #[pyo3(signature = (*, grid, online, epochs, sigma, learning_rate, neighborhood, start, clusters, seed))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        grid: &Grid,
        online: bool,
        epochs: usize,
        sigma: Option<[f64; 2]>,
        learning_rate: f64,
        neighborhood: &str,
        start: Start,
        clusters: Option<usize>,
        seed: u64,
    ) -> PyResult<Self> {
        let start = match start {
            Start::Named(name) if name == "pca" => som::Start::Plane,
            Start::Named(name) if name == "random" => som::Start::Random,
            Start::Named(name) => return Err(arrays::unknown_start(&name)),
            Start::Given(array) => som::Start::Given(arrays::values(&array)?),
        };
        let neighborhood = named(neighborhood)?;
        Ok(Self(som::Som { grid: grid.0, online, epochs, sigma, learning_rate, neighborhood, start, clusters, seed }))
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct SomModel {
    nodes: Py<PyAny>,
    node_labels: Py<PyAny>,
}

impl Export for som::Model {
    fn export(self, py: Python, single: bool) -> PyResult<Py<PyAny>> {
        let nodes = arrays::centres(py, self.nodes, single)?;
        Ok(Py::new(py, SomModel { nodes, node_labels: arrays::labels(py, self.node_labels) })?.into_any())
    }
}
