//! Runs a job without the GIL while watching for Ctrl-C, and tells Python about threads.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::parallel::{self, Context, Executor, Progress, THREAD_LIMIT};

/// A job that ends sooner than this is not worth taking the GIL for.
const FIRST_LOOK: Duration = Duration::from_millis(20);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

/// `n_jobs`, and a function that shows progress.
#[derive(FromPyObject)]
pub struct Runner(Option<i64>, Option<Py<PyAny>>);

impl Runner {
    /// `terms` is the job's rough size, in distance terms.
    pub fn run<R: Send>(&self, py: Python, terms: f64, job: impl FnOnce(&Context) -> Result<R> + Send) -> PyResult<R> {
        let executor = Executor::new(self.0, terms)?;
        let (raised, began) = (OnceLock::new(), Instant::now());
        let watcher = |progress: Progress| {
            (self.1.is_none() && began.elapsed() < FIRST_LOOK)
                || Python::attach(|py| self.report(py, progress)).map_err(|error| raised.set(error)).is_ok()
        };
        let result = py.detach(|| executor.run(&watcher, job));
        raised.into_inner().map_or_else(|| Ok(result?), Err)
    }

    fn report(&self, py: Python, Progress { stage, done, total }: Progress) -> PyResult<()> {
        py.check_signals()?;
        if let Some(show) = &self.1 {
            show.call1(py, (stage, done, total))?;
        }
        Ok(())
    }
}

#[pyfunction]
pub fn instruction_set() -> PyResult<&'static str> {
    Ok(crate::simd::instruction_set()?)
}

#[pyfunction]
pub fn default_threads() -> usize {
    parallel::default_threads()
}

// threadpoolctl finds these two by name. The prefix keeps the unmangled names from clashing with any other symbol.

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn covey_get_num_threads() -> c_int {
    parallel::default_threads() as c_int
}

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn covey_set_num_threads(threads: c_int) {
    // threadpoolctl ends a limit by setting the count that it read before; that must not pin the count for good.
    THREAD_LIMIT.store(0, Relaxed);
    if threads as usize != parallel::default_threads() {
        THREAD_LIMIT.store(threads.max(1) as usize, Relaxed);
    }
}
