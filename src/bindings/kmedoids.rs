//! k-medoids.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::arrays;
use super::methods::Method;
use crate::cluster::kmedoids::{Fit, KMedoids, Search, Start};
use crate::distance::space::{Space, with_source};
use crate::error::Result;
use crate::matrix::{Table, Weights};
use crate::parallel::Context;

/// Returns the medoids, labels, inertia, steps, whether the search converged, and how many clusters hold rows.
impl Method for KMedoids {
    type Fit = Fit;

    fn parse(options: &Bound<PyAny>) -> PyResult<Self> {
        let (clusters, search, init, restarts, max_steps, seed): (_, String, Bound<PyAny>, _, _, _) =
            options.extract()?;
        let search = match search.as_str() {
            "pam" => Search::Pam,
            "alternate" => Search::Alternate,
            "clara" => Search::Clara,
            _ => Search::FasterPam,
        };
        let start = match init.cast::<PyString>() {
            Ok(name) if name == "build" => Start::Build,
            Ok(name) if name == "random" => Start::Random,
            Ok(_) => Start::PlusPlus,
            Err(_) => Start::Given(init.extract()?),
        };
        Ok(Self { clusters, search, start, restarts, max_steps, seed })
    }

    fn clusters(&self) -> usize {
        self.clusters
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * rows * self.restarts as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit> {
        with_source!(context, space, |source| KMedoids::fit(self, context, source, weights))
    }

    fn is_doubtful(&self, fit: &Fit) -> bool {
        fit.occupied < self.clusters || (self.max_steps > 0 && !fit.ending.converged)
    }

    fn labels(fit: &Fit) -> &[u32] {
        &fit.labels
    }

    fn export<'py>(py: Python<'py>, _: Table, fit: Fit) -> PyResult<Bound<'py, PyTuple>> {
        let (medoids, labels) = (arrays::indices(py, &fit.medoids), arrays::labels(py, fit.labels));
        (medoids, labels, fit.inertia, fit.ending.steps, fit.ending.converged, fit.occupied).into_pyobject(py)
    }
}
