//! HDBSCAN and agglomerative clustering, and new cuts of their trees.

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{self, PASS_COST, WeightArray};
use super::errors::named;
use super::methods::{Export, Fit, Fitted};
use super::metric::Metric;
use super::runtime::Runner;
use crate::cluster::{agglomerative, fit, hdbscan};
use crate::hierarchy::condensed::{Cluster, Condensed};
use crate::hierarchy::merges::{Merge, Merges};
use crate::matrix::Weights;
use crate::memory;

fn linkage_matrix(py: Python, merges: Vec<Merge>) -> PyResult<Py<PyAny>> {
    let shape = [merges.len(), 4];
    Ok(PyArray1::from_vec(py, merges.into_flattened()).reshape(shape)?.into_any().unbind())
}

fn merges<'a>(linkage: &'a PyReadonlyArray2<f64>) -> PyResult<Merges<'a>> {
    Ok(Merges::checked(linkage.as_slice()?.as_chunks().0)?)
}

fn walk_terms(merges: Merges) -> f64 {
    PASS_COST * PASS_COST * merges.rows() as f64
}

#[pyclass(frozen, module = "covey._covey_core")]
pub struct Agglomerative(pub agglomerative::Agglomerative);

#[pymethods]
impl Agglomerative {
    /// It cuts at `height` if there is one, and else into so many `clusters`.
    #[new]
    #[pyo3(signature = (*, rule, clusters, height))]
    fn new(rule: &str, clusters: usize, height: Option<f64>) -> PyResult<Self> {
        let cut = height.map_or(agglomerative::Cut::Clusters(clusters), agglomerative::Cut::Height);
        Ok(Self(agglomerative::Agglomerative { rule: named(rule)?, cut }))
    }

    /// The labels of this cut through any linkage matrix.
    fn cut(&self, py: Python, linkage: PyReadonlyArray2<f64>, runner: &Runner) -> PyResult<Py<PyAny>> {
        let merges = merges(&linkage)?;
        Ok(arrays::labels(py, runner.run(py, walk_terms(merges), |context| self.0.cut.labels(context, merges))?))
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct AgglomerativeModel {
    linkage: Py<PyAny>,
}

impl Export for agglomerative::Model {
    fn export(self, py: Python, _: bool) -> PyResult<Py<PyAny>> {
        Ok(Py::new(py, AgglomerativeModel { linkage: linkage_matrix(py, self.merges)? })?.into_any())
    }
}

/// A hierarchy of mutual reachability, as a fit left it.
#[derive(FromPyObject)]
pub struct Hierarchy<'py> {
    linkage: PyReadonlyArray2<'py, f64>,
    cores: PyReadonlyArray1<'py, f64>,
    weights: WeightArray<'py>,
}

impl Hierarchy<'_> {
    fn parts(&self) -> PyResult<(Merges<'_>, &[f64], Weights<'_>)> {
        let merges = merges(&self.linkage)?;
        let cores = self.cores.as_slice()?;
        if cores.len() != merges.rows() || !cores.iter().all(|core| (0.0..f64::INFINITY).contains(core)) {
            return Err(PyValueError::new_err("core_distances_ does not have a distance for each row of the tree"));
        }
        Ok((merges, cores, arrays::weights(&self.weights, cores.len())?))
    }
}

#[pyclass(frozen, module = "covey._covey_core")]
pub struct Hdbscan(pub hdbscan::Hdbscan);

#[pymethods]
impl Hdbscan {
    #[new]
    #[pyo3(signature = (*, min_samples, min_size, max_size, leaves, epsilon, allows_root))]
    fn new(
        min_samples: usize,
        min_size: usize,
        max_size: Option<usize>,
        leaves: bool,
        epsilon: f64,
        allows_root: bool,
    ) -> Self {
        Self(hdbscan::Hdbscan {
            min_samples,
            selection: hdbscan::Selection { min_size, max_size, leaves, epsilon, allows_root },
        })
    }

    /// What `fit` would return, from the `tree` of an earlier fit under `metric`.
    fn recut(&self, metric: &Bound<Metric>, tree: Hierarchy, runner: &Runner) -> PyResult<Fit> {
        let (merges, cores, weights) = tree.parts()?;
        let fit::Fit { model: flat, labels, doubt } = runner.run(metric.py(), walk_terms(merges), |context| {
            self.0.selection.flatten(context, merges, cores, weights)
        })?;
        let merges = memory::copied(tree.linkage.as_slice()?.as_chunks().0)?;
        let model = hdbscan::Model { merges, cores: memory::copied(cores)?, flat };
        Fitted { fit: fit::Fit { model, labels, doubt }, geometry: None }.export(metric, false)
    }

    fn condense(&self, py: Python, tree: Hierarchy, runner: &Runner) -> PyResult<CondensedTree> {
        let (merges, cores, weights) = tree.parts()?;
        let selection = self.0.selection;
        let found = runner.run(py, walk_terms(merges), |context| {
            Condensed::new(context, merges, cores, weights, selection.min_size)
        })?;
        let field = |of: fn(&Cluster) -> f64| {
            memory::collected(found.clusters.iter().map(of)).map(|values| arrays::vector(py, values))
        };
        Ok(CondensedTree {
            parents: arrays::indices(py, found.clusters.iter().map(|cluster| cluster.parent))?,
            births: field(|cluster| cluster.birth)?,
            deaths: field(|cluster| cluster.death)?,
            weights: field(|cluster| cluster.weight)?,
            owners: arrays::labels(py, selection.owners(&found.clusters)?),
            last_clusters: arrays::labels(py, found.last_clusters),
            levels: arrays::vector(py, found.levels),
        })
    }
}

/// The fields of [`Condensed`] and of its clusters, and the chosen cluster that each lies in.
#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct CondensedTree {
    parents: Py<PyAny>,
    births: Py<PyAny>,
    deaths: Py<PyAny>,
    weights: Py<PyAny>,
    owners: Py<PyAny>,
    last_clusters: Py<PyAny>,
    levels: Py<PyAny>,
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct HdbscanModel {
    linkage: Py<PyAny>,
    cores: Py<PyAny>,
    probabilities: Py<PyAny>,
    outlier_scores: Py<PyAny>,
    reaches: Py<PyAny>,
}

impl Export for hdbscan::Model {
    fn export(self, py: Python, _: bool) -> PyResult<Py<PyAny>> {
        let model = HdbscanModel {
            linkage: linkage_matrix(py, self.merges)?,
            cores: arrays::vector(py, self.cores),
            probabilities: arrays::vector(py, self.flat.probabilities),
            outlier_scores: arrays::vector(py, self.flat.outlier_scores),
            reaches: arrays::vector(py, self.flat.reaches),
        };
        Ok(Py::new(py, model)?.into_any())
    }
}
