//! Self-organizing maps.

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::arrays;
use super::methods::Method;
use crate::cluster::som::{Fit, Grid, Neighborhood, Som, Start};
use crate::distance::space::Space;
use crate::error::Result;
use crate::matrix::{Table, Weights};
use crate::parallel::Context;

type GridTuple = (usize, usize, bool, bool);

fn grid((rows, columns, hexagonal, toroidal): GridTuple) -> Grid {
    Grid { rows, columns, hexagonal, toroidal }
}

/// Returns the nodes, each node's label, each row's, how many groups hold rows, and whether the map collapsed.
impl Method for Som {
    type Fit = Fit;

    fn parse(options: &Bound<PyAny>) -> PyResult<Self> {
        let (shape, online, epochs, sigma, learning_rate, bubble, init, clusters, seed): (
            _,
            _,
            _,
            _,
            _,
            _,
            Bound<PyAny>,
            _,
            _,
        ) = options.extract()?;
        let start = match init.cast::<PyString>() {
            Ok(name) if name == "random" => Start::Random,
            Ok(_) => Start::Plane,
            Err(_) => Start::Given(init.extract::<PyReadonlyArray2<f64>>()?.as_slice()?.to_vec()),
        };
        let neighborhood = if bubble { Neighborhood::Bubble } else { Neighborhood::Gaussian };
        Ok(Self { grid: grid(shape), online, epochs, sigma, learning_rate, neighborhood, start, clusters, seed })
    }

    fn clusters(&self) -> usize {
        self.clusters.unwrap_or(0)
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * (self.grid.nodes() + 16) as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit> {
        Som::fit(self, context, space.points()?, weights)
    }

    fn is_doubtful(&self, fit: &Fit) -> bool {
        fit.collapsed || fit.occupied < Method::clusters(self)
    }

    fn labels(fit: &Fit) -> &[u32] {
        &fit.labels
    }

    fn export<'py>(py: Python<'py>, table: Table, fit: Fit) -> PyResult<Bound<'py, PyTuple>> {
        let [node_labels, labels] = [fit.node_labels, fit.labels].map(|labels| arrays::labels(py, labels));
        (arrays::rows_like(py, table, fit.nodes)?, node_labels, labels, fit.occupied, fit.collapsed).into_pyobject(py)
    }
}

/// Down and across, for each node in turn.
#[pyfunction]
pub fn grid_positions(py: Python, shape: GridTuple) -> Bound<PyArray1<f64>> {
    PyArray1::from_iter(py, (0..grid(shape).nodes()).flat_map(|node| grid(shape).position(node)))
}

/// The squared grid distance within each pair of nodes.
#[pyfunction]
pub fn grid_squares<'py>(
    py: Python<'py>,
    shape: GridTuple,
    starts: PyReadonlyArray1<i32>,
    ends: PyReadonlyArray1<i32>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let pairs = starts.as_slice()?.iter().zip(ends.as_slice()?);
    Ok(PyArray1::from_iter(py, pairs.map(|(&from, &to)| grid(shape).square(from as usize, to as usize))))
}
