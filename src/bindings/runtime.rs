//! Runs a job without the GIL while watching for Ctrl-C, and tells Python about threads.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use super::errors::{Raised, named};
use crate::error::Result;
use crate::parallel::{self, Context, Executor, Progress, THREAD_LIMIT};
use crate::shortcuts::Shortcut;

/// A job that ends sooner than this is not worth taking the GIL for.
const FIRST_LOOK: Duration = Duration::from_millis(20);

/// On how many threads a call runs, and the function that shows its progress.
#[pyclass(frozen, module = "covey._covey_core")]
#[derive(Default)]
pub struct Runner {
    n_jobs: Option<i64>,
    show: Option<Py<PyAny>>,
}

#[pymethods]
impl Runner {
    #[new]
    #[pyo3(signature = (n_jobs=None, show=None))]
    fn new(n_jobs: Option<i64>, show: Option<Py<PyAny>>) -> Self {
        Self { n_jobs, show }
    }
}

impl Runner {
    /// `terms` is the job's rough size, in distance terms.
    pub fn run<R: Send>(&self, py: Python, terms: f64, job: impl FnOnce(&Context) -> Result<R> + Send) -> PyResult<R> {
        let executor = Executor::new(self.n_jobs, terms)?;
        let raised = Raised::default();
        let began = Instant::now();
        let watcher = |progress: Progress| {
            let too_soon = self.show.is_none() && began.elapsed() < FIRST_LOOK;
            too_soon || raised.hold(Python::attach(|py| self.report(py, progress))).is_ok()
        };
        let result = py.detach(|| executor.run(&watcher, job));
        raised.or(result.map_err(PyErr::from))
    }

    fn report(&self, py: Python, Progress { stage, done, total }: Progress) -> PyResult<()> {
        py.check_signals()?;
        if let Some(show) = &self.show {
            show.call1(py, (stage, done, total))?;
        }
        Ok(())
    }
}

/// For tests: see [`Shortcut::force`].
#[pyfunction]
pub fn force_shortcut(name: &str, taken: Option<bool>) -> PyResult<bool> {
    Ok(named::<Shortcut>(name)?.force(taken))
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
