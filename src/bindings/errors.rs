//! The core's errors as Python exceptions, and Python's exceptions on their way through the core.

use std::str::FromStr;
use std::sync::OnceLock;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Flaw, Place, Result};

pyo3::create_exception!(covey._covey_core, FlawError, PyValueError, "A fault at one place in a table.");

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Flawed(flaw) => Python::attach(|py| flaw_error(py, *flaw).unwrap_or_else(|error| error)),
            Error::OutOfMemory(message) => PyMemoryError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

fn flaw_error(py: Python, flaw: Flaw) -> PyResult<PyErr> {
    let error = FlawError::new_err(flaw.to_string());
    let value = error.value(py);
    value.setattr("table", flaw.table)?;
    value.setattr("row", flaw.row)?;
    value.setattr("column", if let Place::Column(column) = flaw.place { Some(column) } else { None })?;
    value.setattr("finding", flaw.finding)?;
    value.setattr("advice", flaw.advice)?;
    Ok(error)
}

/// Holds what Python code raised during a job, while the job ends as if it were interrupted.
#[derive(Default)]
pub struct Raised(OnceLock<PyErr>);

impl Raised {
    pub fn hold<R>(&self, result: PyResult<R>) -> Result<R> {
        result.map_err(|error| {
            // The first exception is the cause of any others.
            let _ = self.0.set(error);
            Error::Interrupted
        })
    }

    pub fn or<R>(self, result: PyResult<R>) -> PyResult<R> {
        self.0.into_inner().map_or(result, Err)
    }
}

/// The variant of an enum that has this name.
pub fn named<E: FromStr>(name: &str) -> PyResult<E> {
    name.parse().map_err(|_| PyValueError::new_err(format!("{name:?} is not among the names that the core knows here")))
}
