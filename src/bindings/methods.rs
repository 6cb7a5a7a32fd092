//! One way in, and one kind of result, for all methods.

use pyo3::prelude::*;

use super::arrays::{self, Array, WeightArray};
use super::metric::{Metric, Targets};
use super::runtime::Runner;
use crate::cluster::fit::{self as core, Method};
use crate::distance::geometry::Geometry;
use crate::distance::source::space::Space;
use crate::error::Result;
use crate::matrix::Weights;
use crate::parallel::Context;

/// A model that Python can be given.
pub trait Export {
    /// `single` says whether the data was float32.
    fn export(self, py: Python, single: bool) -> PyResult<Py<PyAny>>;
}

/// Evaluates `$body` with `$method` as the core's method inside the Python object `$object`.
macro_rules! with_method {
    ($object:expr, |$method:ident| $body:expr) => {
        with_method!($object, $method, $body, kmeans::KMeans, kmedoids::KMedoids, dbscan::Dbscan, fuzzy::FuzzyCMeans, som::Som,
            hierarchy::Hdbscan, hierarchy::Agglomerative)
    };
    ($object:expr, $method:ident, $body:expr, $($module:ident::$class:ident),+) => {
        $(if let Ok(object) = $object.cast::<$crate::bindings::$module::$class>() {
            let $method = &object.get().0;
            $body
        } else)+ {
            Err(pyo3::exceptions::PyTypeError::new_err("this is none of the core's methods"))
        }
    };
}
pub(super) use with_method;

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Doubt {
    message: String,
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Fit {
    model: Py<PyAny>,
    labels: Py<PyAny>,
    /// With what it learned.
    metric: Py<Metric>,
    doubt: Option<Py<Doubt>>,
}

/// A fit, with the geometry that it used.
pub struct Fitted<Model> {
    pub fit: core::Fit<Model>,
    pub geometry: Option<Geometry>,
}

impl<Model: Export> Fitted<Model> {
    pub fn new(method: &impl Method<Model = Model>, context: &Context, space: Space, weights: Weights) -> Result<Self> {
        Ok(Self { fit: method.fit(context, space, weights)?, geometry: space.geometry().cloned() })
    }

    /// `metric` is the one that the fit was asked to use.
    pub fn export(self, metric: &Bound<Metric>, single: bool) -> PyResult<Fit> {
        let py = metric.py();
        let core::Fit { model, labels, doubt } = self.fit;
        let doubt = doubt.map(|doubt| Doubt { message: doubt.to_string() });
        Ok(Fit {
            model: model.export(py, single)?,
            labels: arrays::labels(py, labels),
            metric: Metric::after(metric, self.geometry)?,
            doubt: doubt.map(|doubt| Py::new(py, doubt)).transpose()?,
        })
    }
}

#[pyfunction]
pub fn fit(
    method: &Bound<PyAny>,
    metric: &Bound<Metric>,
    x: Array,
    weights: WeightArray,
    runner: &Runner,
) -> PyResult<Fit> {
    let table = x.table()?;
    let weights = arrays::weights(&weights, table.rows())?;
    with_method!(method, |method| {
        let pairs = method.pairs(table.rows() as f64);
        let job = |context: &Context, space: Space| Fitted::new(method, context, space, weights);
        metric.get().run_on(metric.py(), runner, table, &Targets::Rows, pairs, job)?.export(metric, table.is_single())
    })
}
