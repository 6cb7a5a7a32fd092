//! A metric as Python gives it: a name, "precomputed", or a function that fills tiles.

use std::sync::OnceLock;

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::distance::NamedMetric;
use super::runtime::Runner;
use crate::distance::metric::Metric;
use crate::distance::space::Space;
use crate::error::{Error, Result};
use crate::matrix::Table;
use crate::parallel::Context;
use crate::simd::Lanes;

pub enum AnyMetric {
    Named(Metric),
    Precomputed,
    /// Takes two lists of row numbers, and returns their distances as a float64 matrix.
    Function(Py<PyAny>),
}

impl<'py> FromPyObject<'_, 'py> for AnyMetric {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if object.is_callable() {
            Self::Function(object.to_owned().unbind())
        } else if object.get_item(0)?.eq("precomputed")? {
            Self::Precomputed
        } else {
            Self::Named(object.extract::<NamedMetric>()?.0)
        })
    }
}

impl AnyMetric {
    /// `None` for a function, which has to run on the caller's thread.
    fn space<'a>(&self, table: Table<'a>) -> Option<Space<'a>> {
        match *self {
            Self::Named(metric) => Some(Space::Points(table, metric)),
            Self::Precomputed => Some(Space::Matrix(table)),
            Self::Function(_) => None,
        }
    }

    /// Runs `job` on the distances among the rows of `table`. It measures about `pairs` of them.
    pub fn run<R: Send>(
        &self,
        py: Python,
        table: Table,
        runner: &Runner,
        pairs: f64,
        job: impl FnOnce(&Context, Space) -> Result<R> + Send,
    ) -> PyResult<R> {
        let raised = OnceLock::new();
        let function = |rows: &[u32], lanes: &[u32], out: &mut [Lanes<f64>]| {
            let Self::Function(function) = self else { unreachable!("other metrics have a space of their own") };
            let filled = Python::attach(|py| {
                let tile = function.bind(py).call1((rows, lanes))?;
                for (out, row) in
                    out.iter_mut().zip(tile.extract::<PyReadonlyArray2<f64>>()?.as_slice()?.chunks(lanes.len()))
                {
                    out[..lanes.len()].copy_from_slice(row);
                }
                Ok(())
            });
            filled.map_err(|error: PyErr| raised.set(error)).map_err(|_| Error::Interrupted)
        };
        let (space, terms) = match self.space(table) {
            Some(space @ Space::Points(..)) => (space, pairs * (table.columns() + 16) as f64),
            Some(space) => (space, 32.0 * (table.rows() as f64).powi(2)),
            None => (Space::Called(table, &function), 0.0),
        };
        let result = runner.run(py, terms, |context| job(context, space));
        raised.into_inner().map_or(result, Err)
    }
}
