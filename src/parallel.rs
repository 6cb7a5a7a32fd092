//! Threads, cancellation and progress: the one user of rayon.
//!
//! Callers cut work into tasks by the data's shape, never by the thread count, and get results back in task order.
//! That is what makes every result bit-identical at any thread count.

use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result, ensure};

/// Jobs with fewer distance terms than this finish before a sleeping thread could help.
const MIN_PARALLEL_TERMS: f64 = 4e6;
/// Distance terms in one task: enough to hide the hand-out, few enough to balance and to cancel promptly.
const TERMS_PER_TASK: usize = 1 << 21;
const WATCH_INTERVAL: Duration = Duration::from_millis(40);

/// The cap that threadpoolctl sets; 0 for none.
pub static THREAD_LIMIT: AtomicUsize = AtomicUsize::new(0);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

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

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub stage: &'static str,
    pub done: usize,
    pub total: usize,
}

/// Called on the caller's thread a few times a second; `false` cancels the job.
pub type Watcher<'a> = &'a (dyn Fn(Progress) -> bool + Sync);

/// Where one job runs: on a pool, or on the caller's thread.
pub struct Executor(Option<&'static ThreadPool>);

impl Executor {
    /// `n_jobs` follows joblib: -1 is every allowed core, -2 all but one. `terms` is the job's rough size.
    ///
    /// This takes a lock, so call it while no other thread can fork (in Python, with the GIL held).
    pub fn new(n_jobs: Option<i64>, terms: f64) -> Result<Self> {
        static POOLS: Mutex<Vec<(u32, &'static ThreadPool)>> = Mutex::new(Vec::new());
        ensure!(n_jobs != Some(0), "n_jobs must be None, a positive count, or negative to count back from all cores");
        let threads = match n_jobs.unwrap_or(-1) {
            _ if terms < MIN_PARALLEL_TERMS => 1,
            back @ ..0 => (default_threads() as i64 + 1 + back).max(1) as usize,
            count => (count as usize).min(4 * cores()),
        };
        if threads == 1 {
            return Ok(Self(None));
        }
        // A forked child inherits pools that have no threads, so a pool belongs to one process id.
        let process = std::process::id();
        let mut pools = lock(&POOLS);
        pools.retain(|&(owner, _)| owner == process);
        if let Some(&(_, pool)) = pools.iter().find(|(_, pool)| pool.current_num_threads() == threads) {
            return Ok(Self(Some(pool)));
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("covey-{index}")).build();
        let pool = pool.map_err(|cause| Error::Invalid(format!("cannot start {threads} threads: {cause}")))?;
        let pool = Box::leak(Box::new(pool));
        pools.push((process, pool));
        Ok(Self(Some(pool)))
    }

    pub fn run<R: Send>(&self, watcher: Watcher, job: impl FnOnce(&Context) -> Result<R> + Send) -> Result<R> {
        let (mut job, mut result) = (Some(job), Err(Error::Interrupted));
        let finished = self.run_erased(watcher, &mut |context| result = job.take().expect("a job runs once")(context));
        if finished { result } else { Err(Error::Interrupted) }
    }

    fn run_erased(&self, watcher: Watcher, job: &mut (dyn FnMut(&Context) + Send)) -> bool {
        let state = State::default();
        if let Some(pool) = self.0 {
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
            let watch = (watcher, Mutex::new(Instant::now()));
            job(&Context { threads: 1, state: &state, watch: Some(&watch), reports: true });
        }
        state.show(watcher);
        !state.cancelled.load(Relaxed)
    }
}

#[derive(Default)]
struct State {
    cancelled: AtomicBool,
    progress: Mutex<Progress>,
}

impl State {
    fn show(&self, watcher: Watcher) {
        let progress = *lock(&self.progress);
        if !self.cancelled.load(Relaxed) && !watcher(progress) {
            self.cancelled.store(true, Relaxed);
        }
    }
}

/// A running job's handle on its threads.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    threads: usize,
    state: &'a State,
    /// Set when the job runs on the caller's thread, which then has to watch for itself.
    watch: Option<&'a (Watcher<'a>, Mutex<Instant>)>,
    reports: bool,
}

impl Context<'_> {
    /// Fails once the job is cancelled. Every task begins with this.
    pub fn check(&self) -> Result<()> {
        if let Some((watcher, last)) = self.watch {
            let mut last = lock(last);
            if last.elapsed() >= WATCH_INTERVAL {
                self.state.show(*watcher);
                *last = Instant::now();
            }
        }
        if self.state.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn begin(&self, stage: &'static str, total: usize) {
        if self.reports {
            *lock(&self.state.progress) = Progress { stage, done: 0, total };
        }
    }

    pub fn advance(&self, steps: usize) {
        if self.reports {
            lock(&self.state.progress).done += steps;
        }
    }

    /// For a part of the job whose stages should not show.
    pub fn quiet(&self) -> Self {
        Self { reports: false, ..*self }
    }

    /// For a part of the job that is about `terms` large: on one thread if that is too small to share.
    pub fn sized(&self, terms: usize) -> Self {
        Self { threads: if terms < TERMS_PER_TASK { 1 } else { self.threads }, ..*self }
    }

    /// Runs `task` on every item, and returns the results in order, or the earliest item's error.
    pub fn map<I: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        task: impl Fn(I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(items, |_: &mut (), item| task(item))
    }

    /// Runs independent jobs whose failures are results too. The largest start first, and share threads in turn.
    pub fn each_alone<I: Clone + Sync, R: Send>(
        &self,
        items: &[I],
        terms: impl Fn(&I) -> f64 + Sync,
        job: impl Fn(&Context, I) -> Result<R> + Sync,
    ) -> Result<Vec<Result<R>>> {
        let mut order: Vec<usize> = (0..items.len()).collect();
        order.sort_by(|&a, &b| terms(&items[b]).total_cmp(&terms(&items[a])));
        self.begin("groups", items.len());
        let mut results = self.map(order, |at| {
            let result = job(&self.quiet().sized(terms(&items[at]) as usize / 16), items[at].clone());
            self.advance(1);
            Ok((at, result))
        })?;
        results.sort_unstable_by_key(|&(at, _)| at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Like [`Self::map`], with buffers that one thread reuses from task to task.
    pub fn map_with<I: Send, R: Send, Scratch: Default>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        task: impl Fn(&mut Scratch, I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let items = items.into_iter();
        let workers = self.threads.min(items.size_hint().1.unwrap_or(usize::MAX));
        let run = |scratch: &mut Scratch, item| self.check().and_then(|()| task(scratch, item));
        if workers <= 1 {
            let mut scratch = Scratch::default();
            return items.map(|item| run(&mut scratch, item)).collect();
        }
        let queue = Mutex::new((items.enumerate(), Vec::new(), false));
        on_threads(workers, &|| {
            let mut scratch = Scratch::default();
            let mut finished: Option<(usize, Result<R>)> = None;
            loop {
                let mut guard = lock(&queue);
                let (items, results, failed) = &mut *guard;
                if let Some((index, result)) = finished {
                    *failed |= result.is_err();
                    results[index] = result;
                }
                let Some((index, item)) = items.next().filter(|_| !*failed) else { return };
                results.push(Err(Error::Interrupted));
                drop(guard);
                finished = Some((index, run(&mut scratch, item)));
            }
        });
        queue.into_inner().unwrap_or_else(PoisonError::into_inner).1.into_iter().collect()
    }
}

fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    rayon::in_place_scope(|scope| {
        for _ in 1..count {
            scope.spawn(|_| work());
        }
        work();
    });
}

/// Rows in one task when a row costs `terms`: a multiple of 64, so that panels are full.
pub fn rows_per_task(terms: usize) -> usize {
    (TERMS_PER_TASK / terms.max(1)).clamp(64, 8192).next_multiple_of(64)
}

/// `0..len` in consecutive pieces of `size`.
pub fn blocks(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send {
    (0..len.div_ceil(size)).map(move |block| block * size..len.min((block + 1) * size))
}

/// Runs `job` on `threads` threads with nobody watching: for tests and benchmarks.
pub fn unwatched<R: Send>(threads: usize, job: impl FnOnce(&Context) -> Result<R> + Send) -> Result<R> {
    Executor::new(Some(threads as i64), f64::INFINITY)?.run(&|_| true, job)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_earliest_error_wins() {
        for threads in [1, 2, 4] {
            let doubled = unwatched(threads, |context| context.map(0..1000, |item| Ok(2 * item)));
            assert_eq!(doubled, Ok((0..1000).map(|item| 2 * item).collect()));
            let fail = |item| if item % 100 == 37 { Err(Error::Invalid(format!("{item}"))) } else { Ok(()) };
            assert_eq!(unwatched(threads, |context| context.map(0..1000, fail)), Err(Error::Invalid("37".into())));
        }
    }

    #[test]
    fn a_watcher_cancels_an_endless_job() {
        for threads in [1, 2] {
            let executor = Executor::new(Some(threads), f64::INFINITY).unwrap();
            let result: Result<()> = executor.run(&|_| false, |context| {
                loop {
                    context.check()?;
                }
            });
            assert_eq!(result, Err(Error::Interrupted));
        }
    }
}
