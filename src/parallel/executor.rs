//! Where a job runs: on a pool of its own, or on the caller's thread.

use std::num::NonZero;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Instant;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Context, State, WATCH_INTERVAL, Watch, Watcher, lock};
use crate::error::{Error, Result, ensure};
use crate::memory::reserve;

/// Jobs with fewer distance terms than this finish before a sleeping thread could help.
const MIN_PARALLEL_TERMS: f64 = 4e6;
/// With this many jobs on pools the cores are busy, and a further job runs on its caller's thread.
const MAX_BUSY_POOLS: usize = 4;
/// More threads than this for each core only get in each other's way.
const MAX_THREADS_PER_CORE: usize = 4;

/// The cap that threadpoolctl sets; 0 for none.
pub static THREAD_LIMIT: AtomicUsize = AtomicUsize::new(0);
static POOLS: Mutex<Pools> = Mutex::new(Pools { process: 0, idle: Vec::new(), busy: 0 });

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The threads that `n_jobs=None` uses.
pub fn default_threads() -> usize {
    let from_environment = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
    let limits = match THREAD_LIMIT.load(Relaxed) {
        0 => ["OMP_NUM_THREADS", "RAYON_NUM_THREADS"].map(from_environment),
        limit => [Some(limit), None],
    };
    limits.into_iter().flatten().filter(|&limit| limit > 0).fold(cores(), usize::min)
}

/// A pool serves one job at a time, so that a short job never queues behind a long one.
struct Pools {
    process: u32,
    idle: Vec<ThreadPool>,
    busy: usize,
}

impl Pools {
    /// `None` if too many are busy, or if no thread can start.
    fn take(&mut self, threads: usize) -> Option<ThreadPool> {
        if self.process != std::process::id() {
            // A forked child inherits pools that have no threads, and so could not even be shut down.
            std::mem::forget(std::mem::take(&mut self.idle));
            self.process = std::process::id();
            self.busy = 0;
        }
        if self.busy == MAX_BUSY_POOLS {
            return None;
        }
        let pool = match self.idle.iter().position(|pool| pool.current_num_threads() == threads) {
            Some(place) => self.idle.swap_remove(place),
            None => {
                let builder = ThreadPoolBuilder::new().num_threads(threads);
                builder.thread_name(|index| format!("covey-{index}")).build().ok()?
            }
        };
        self.busy += 1;
        Some(pool)
    }
}

/// Making and dropping one takes a lock, so do both while no other thread can fork (in Python, with the GIL held).
pub struct Executor(Option<ThreadPool>);

impl Executor {
    /// `n_jobs` follows joblib: -1 is every allowed core, -2 all but one. `terms` is the job's rough size.
    pub fn new(n_jobs: Option<i64>, terms: f64) -> Result<Self> {
        ensure!(n_jobs != Some(0), "n_jobs must be None, a positive count, or negative to count back from all cores");
        reserve::renew()?;
        let threads = match n_jobs.unwrap_or(-1) {
            _ if terms < MIN_PARALLEL_TERMS => 1,
            back @ ..0 => (default_threads() as i64 + 1 + back).max(1) as usize,
            count => (count as usize).min(MAX_THREADS_PER_CORE * cores()),
        };
        Ok(Self(if threads > 1 { lock(&POOLS).take(threads) } else { None }))
    }

    pub fn run<R: Send>(&self, watcher: Watcher, job: impl FnOnce(&Context) -> Result<R> + Send) -> Result<R> {
        let mut job = Some(job);
        let mut result = Err(Error::Interrupted);
        let finished = self.run_erased(watcher, &mut |context| result = job.take().expect("a job runs once")(context));
        if finished { result } else { Err(Error::Interrupted) }
    }

    /// Not generic, so that it is compiled once. Returns whether the watcher let the job finish.
    fn run_erased(&self, watcher: Watcher, job: &mut (dyn FnMut(&Context) + Send)) -> bool {
        let state = State::default();
        if let Some(pool) = &self.0 {
            let context = Context { threads: pool.current_num_threads(), state: &state, watch: None, reports: true };
            let (running, finished) = channel::<()>();
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    let _running = running;
                    job(&context);
                });
                while finished.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    state.show(watcher);
                }
            });
        } else {
            let watch = Watch { watcher, last_look: Mutex::new(Instant::now()) };
            job(&Context { threads: 1, state: &state, watch: Some(&watch), reports: true });
        }
        state.show(watcher);
        !state.cancelled.load(Relaxed)
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        if let Some(pool) = self.0.take() {
            let mut pools = lock(&POOLS);
            pools.busy -= 1;
            pools.idle.push(pool);
        }
    }
}

/// Runs `job` on `threads` threads with nobody watching: for tests and benchmarks.
pub fn unwatched<R: Send>(threads: usize, job: impl FnOnce(&Context) -> Result<R> + Send) -> Result<R> {
    Executor::new(Some(threads as i64), f64::INFINITY)?.run(&|_| true, job)
}
