//! k-means.

use pyo3::prelude::*;

use super::arrays::{self, Array, Start, WeightArray};
use super::methods::Export;
use super::runtime::Runner;
use crate::cluster::checks::check_clusters;
use crate::cluster::{centres, kmeans, seeding};
use crate::distance::geometry::{Geometry, Name, Plan, Tables, in_planned_width};
use crate::distance::search::nearest::Searcher;
use crate::random::Random;

pub fn start_of_centres(start: Start) -> PyResult<centres::Start> {
    match start {
        Start::Named(name) if name == "k-means++" => Ok(centres::Start::PlusPlus),
        Start::Named(name) if name == "random" => Ok(centres::Start::Random),
        Start::Named(name) => Err(arrays::unknown_start(&name)),
        Start::Given(array) => arrays::values(&array).map(centres::Start::Given),
    }
}

#[pyclass(frozen, module = "covey._covey_core")]
pub struct KMeans(pub kmeans::KMeans);

#[pymethods]
impl KMeans {
    #[new]
    #[pyo3(signature = (*, clusters, start, restarts, max_steps, tolerance, refine, seed))]
    fn new(
        clusters: usize,
        start: Start,
        restarts: usize,
        max_steps: usize,
        tolerance: f64,
        refine: bool,
        seed: u64,
    ) -> PyResult<Self> {
        let start = start_of_centres(start)?;
        Ok(Self(kmeans::KMeans { clusters, start, restarts, max_steps, tolerance, refine, seed }))
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct KMeansModel {
    centres: Py<PyAny>,
    inertia: f64,
    steps: usize,
}

impl Export for kmeans::Model {
    fn export(self, py: Python, single: bool) -> PyResult<Py<PyAny>> {
        let centres = arrays::centres(py, self.centres, single)?;
        Ok(Py::new(py, KMeansModel { centres, inertia: self.inertia, steps: self.steps })?.into_any())
    }
}

/// The rows that greedy k-means++ picks, with so many `trials` in each round.
#[pyfunction]
pub fn kmeans_plusplus(
    py: Python,
    x: Array,
    weights: WeightArray,
    clusters: usize,
    trials: Option<usize>,
    seed: u64,
    runner: &Runner,
) -> PyResult<Py<PyAny>> {
    let table = x.table()?;
    let weights = arrays::weights(&weights, table.rows())?;
    check_clusters(clusters, table.rows())?;
    let terms = 4.0 * table.rows() as f64 * (clusters * (table.columns() + 16)) as f64;
    let rows = runner.run(py, terms, |context| {
        let geometry = Geometry::plain(Name::Euclidean);
        let plan = Plan::new(context, &geometry, Tables::one(table))?;
        in_planned_width!(plan, |T| {
            let points = plan.points::<T>(context, table)?;
            let searcher = Searcher::new(context, &points, clusters, 1)?;
            seeding::for_means(context, &searcher, weights, clusters, trials, &mut Random::new(seed, 0))
        })
    })?;
    arrays::indices(py, rows.into_iter().map(|row| row as usize))
}
