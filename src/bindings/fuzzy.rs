//! Fuzzy c-means.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{self, Array, WeightArray, output};
use super::kmeans::start;
use super::methods::Method;
use super::runtime::Runner;
use crate::cluster::fuzzy::{Fit, FuzzyCMeans, Model, Step};
use crate::distance::metric::Metric;
use crate::distance::points::Plan;
use crate::distance::space::Space;
use crate::error::Result;
use crate::matrix::{Matrix, Table, Weights, in_either_width};
use crate::parallel::Context;

/// Returns the fields of [`Model`] as one tuple, the labels, and how many clusters hold rows.
impl Method for FuzzyCMeans {
    type Fit = Fit;

    fn parse(options: &Bound<PyAny>) -> PyResult<Self> {
        let (clusters, m, init, restarts, max_steps, tolerance, seed) = options.extract()?;
        Ok(Self { clusters, m, start: start(&init)?, restarts, max_steps, tolerance, seed })
    }

    fn clusters(&self) -> usize {
        self.clusters
    }

    fn pairs(&self, rows: f64) -> f64 {
        8.0 * rows * (self.clusters + 4) as f64 * self.restarts as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit> {
        FuzzyCMeans::fit(self, context, space.points()?.0, weights)
    }

    fn is_doubtful(&self, fit: &Fit) -> bool {
        fit.model.merged || fit.occupied < self.clusters
    }

    fn labels(fit: &Fit) -> &[u32] {
        &fit.labels
    }

    fn export<'py>(py: Python<'py>, table: Table, fit: Fit) -> PyResult<Bound<'py, PyTuple>> {
        let Model { centres, m, objective, partition_coefficient, steps, merged, better_m, .. } = fit.model;
        let model =
            (arrays::rows_like(py, table, centres)?, m, objective, partition_coefficient, steps, merged, better_m);
        (model, arrays::labels(py, fit.labels), fit.occupied).into_pyobject(py)
    }
}

fn check(context: &Context, table: Table, centres: Matrix<f64>) -> Result<Plan> {
    Plan::new(context, Metric::Euclidean, &[("X", table), ("cluster_centers_", Table::Double(centres))])
}

fn terms(table: Table, centres: Matrix<f64>) -> f64 {
    4.0 * table.rows() as f64 * (centres.rows() * (centres.columns() + 16)) as f64
}

#[pyfunction]
pub fn memberships<'py>(
    py: Python<'py>,
    x: Array,
    centres: PyReadonlyArray2<f64>,
    m: f64,
    runner: Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let (table, centres) = (x.table()?, arrays::matrix(&centres)?);
    in_either_width!(Table, table, |rows| output(py, &[rows.rows(), centres.rows()], |out| {
        runner.run(py, terms(table, centres), |context| {
            check(context, table, centres)?;
            Step::new(centres, m).memberships(context, rows, out)
        })
    }))
}

#[pyfunction]
pub fn fuzzy_objective(
    py: Python,
    x: Array,
    weights: WeightArray,
    centres: PyReadonlyArray2<f64>,
    m: f64,
    runner: Runner,
) -> PyResult<f64> {
    let (table, centres) = (x.table()?, arrays::matrix(&centres)?);
    let weights = arrays::weights(&weights, table.rows())?;
    runner.run(py, terms(table, centres), |context| {
        check(context, table, centres)?;
        Ok(in_either_width!(Table, table, |rows| Step::judging(centres, m).sums(context, rows, weights))?.objective(m))
    })
}
