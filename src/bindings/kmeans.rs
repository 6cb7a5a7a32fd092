//! k-means.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays;
use super::methods::Method;
use crate::cluster::centres::Start;
use crate::cluster::kmeans::{Fit, KMeans};
use crate::distance::space::Space;
use crate::error::Result;
use crate::matrix::{Table, Weights};
use crate::parallel::Context;

pub fn start(init: &Bound<PyAny>) -> PyResult<Start> {
    Ok(match init.cast::<pyo3::types::PyString>() {
        Ok(name) if name == "random" => Start::Random,
        Ok(_) => Start::PlusPlus,
        Err(_) => Start::Given(init.extract::<PyReadonlyArray2<f64>>()?.as_slice()?.to_vec()),
    })
}

/// Returns the centres, labels, inertia, steps, and how many clusters hold rows.
impl Method for KMeans {
    type Fit = Fit;

    fn parse(options: &Bound<PyAny>) -> PyResult<Self> {
        let (clusters, init, restarts, max_steps, tolerance, refine, seed) = options.extract()?;
        Ok(Self { clusters, start: start(&init)?, restarts, max_steps, tolerance, refine, seed })
    }

    fn clusters(&self) -> usize {
        self.clusters
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * (self.clusters + 16) as f64 * self.restarts as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit> {
        KMeans::fit(self, context, space.points()?, weights)
    }

    fn is_doubtful(&self, fit: &Fit) -> bool {
        fit.occupied < self.clusters
    }

    fn labels(fit: &Fit) -> &[u32] {
        &fit.labels
    }

    fn export<'py>(py: Python<'py>, table: Table, fit: Fit) -> PyResult<Bound<'py, PyTuple>> {
        let centres = arrays::rows_like(py, table, fit.centres)?;
        (centres, arrays::labels(py, fit.labels), fit.inertia, fit.steps, fit.occupied).into_pyobject(py)
    }
}
