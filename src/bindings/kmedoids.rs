//! k-medoids.

use pyo3::prelude::*;

use super::arrays::{self, Start};
use super::errors::named;
use super::methods::Export;
use crate::cluster::kmedoids;

#[pyclass(frozen, module = "covey._covey_core")]
pub struct KMedoids(pub kmedoids::KMedoids);

#[pymethods]
impl KMedoids {
    #[new]
    #[pyo3(signature = (*, clusters, search, start, restarts, max_steps, seed))]
    fn new(
        clusters: usize,
        search: &str,
        start: Start,
        restarts: usize,
        max_steps: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let start = match start {
            Start::Named(name) if name == "build" => kmedoids::Start::Build,
            Start::Named(name) if name == "k-medoids++" => kmedoids::Start::PlusPlus,
            Start::Named(name) if name == "random" => kmedoids::Start::Random,
            Start::Named(name) => return Err(arrays::unknown_start(&name)),
            Start::Given(rows) => kmedoids::Start::Given(rows.extract()?),
        };
        Ok(Self(kmedoids::KMedoids { clusters, search: named(search)?, start, restarts, max_steps, seed }))
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct KMedoidsModel {
    medoids: Py<PyAny>,
    inertia: f64,
    steps: usize,
}

impl Export for kmedoids::Model {
    fn export(self, py: Python, _: bool) -> PyResult<Py<PyAny>> {
        let medoids = arrays::indices(py, self.medoids)?;
        Ok(Py::new(py, KMedoidsModel { medoids, inertia: self.inertia, steps: self.steps })?.into_any())
    }
}
