//! Threads, cancellation and progress: the one user of rayon.
//!
//! Callers cut work into tasks by the data's shape, never by the thread count, and get results back in task order.
//! That is what makes every result bit-identical at any thread count.

mod executor;
pub mod steps;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use self::executor::{Executor, THREAD_LIMIT, default_threads, unwatched};
use crate::error::{Error, Result};
use crate::memory::{self, Budget, reserve};
use crate::simd::LANES;

/// Distance terms in one task: enough to hide the hand-out, few enough to balance and to cancel promptly.
const TERMS_PER_TASK: usize = 1 << 21;
/// However cheap a row is, more than this in a task would leave too few tasks to balance.
const MAX_TASK_ROWS: usize = 8192;
/// A job among many shares threads only if it is this many tasks large, since the other jobs keep them busy.
const TASKS_WORTH_SHARING: usize = 16;
const WATCH_INTERVAL: Duration = Duration::from_millis(40);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

struct Watch<'a> {
    watcher: Watcher<'a>,
    last_look: Mutex<Instant>,
}

#[derive(Default)]
struct State {
    cancelled: AtomicBool,
    progress: Mutex<Progress>,
    caches: Budget,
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
    watch: Option<&'a Watch<'a>>,
    reports: bool,
}

impl<'a> Context<'a> {
    /// Fails once the job is cancelled, or memory has run out. Every task begins with this.
    pub fn check(&self) -> Result<()> {
        if let Some(watch) = self.watch {
            let mut last_look = lock(&watch.last_look);
            if last_look.elapsed() >= WATCH_INTERVAL {
                self.state.show(watch.watcher);
                *last_look = Instant::now();
            }
        }
        if self.state.cancelled.load(Relaxed) { Err(Error::Interrupted) } else { reserve::check() }
    }

    /// For a long loop within one task, whose steps cost about `terms` each.
    pub fn pacer(&self, terms: usize) -> Pacer<'a> {
        let period = (4 * TERMS_PER_TASK / terms.max(1)).max(1);
        Pacer { context: *self, period, left: period }
    }

    pub fn caches(&self) -> &'a Budget {
        &self.state.caches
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

    /// Runs independent jobs, where one's bad input does not end the others. The largest start first.
    pub fn each_alone<I: Sync, R: Send>(
        &self,
        items: &[I],
        terms: impl Fn(&I) -> f64 + Sync,
        job: impl Fn(&Context, &I) -> Result<R> + Sync,
    ) -> Result<Vec<Result<R>>> {
        let mut order = memory::collected(0..items.len())?;
        order.sort_unstable_by(|&a, &b| terms(&items[b]).total_cmp(&terms(&items[a])));
        self.begin("groups", items.len());
        let mut results = self.map(order, |place| {
            let context = self.quiet().sized(terms(&items[place]) as usize / TASKS_WORTH_SHARING);
            let result = job(&context, &items[place]);
            self.advance(1);
            match result {
                Err(error) if !error.blames_input() => Err(error),
                result => Ok((place, result)),
            }
        })?;
        results.sort_unstable_by_key(|&(place, _)| place);
        memory::collected(results.into_iter().map(|(_, result)| result))
    }

    /// Like [`Self::map`], with buffers that one thread reuses from task to task.
    pub fn map_with<I: Send, R: Send, Scratch: Default>(
        &self,
        items: impl IntoIterator<Item = I, IntoIter: Send>,
        task: impl Fn(&mut Scratch, I) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let items = items.into_iter();
        let (fewest, most) = items.size_hint();
        let workers = self.threads.min(most.unwrap_or(usize::MAX));
        let run = |scratch: &mut Scratch, item| self.check().and_then(|()| task(scratch, item));
        if workers <= 1 {
            let mut scratch = Scratch::default();
            let mut results = memory::with_capacity(fewest)?;
            for item in items {
                memory::push(&mut results, run(&mut scratch, item)?)?;
            }
            return Ok(results);
        }
        let queue = Mutex::new(Queue { items, results: memory::with_capacity(fewest)?, failure: None });
        on_threads(workers, &|| {
            let mut scratch = Scratch::default();
            let mut next = lock(&queue).next();
            while let Some((index, item)) = next {
                let result = run(&mut scratch, item);
                let mut queue = lock(&queue);
                queue.record(index, result);
                next = queue.next();
            }
        });
        let Queue { results, failure, .. } = queue.into_inner().unwrap_or_else(PoisonError::into_inner);
        match failure {
            Some((_, error)) => Err(error),
            None => memory::collected(results.into_iter().map(|result| result.expect("no task failed"))),
        }
    }
}

/// The items that are yet to be handed out, and what became of the others.
struct Queue<Items, R> {
    items: Items,
    results: Vec<Option<R>>,
    /// The earliest item that failed, and why.
    failure: Option<(usize, Error)>,
}

impl<Items: Iterator, R> Queue<Items, R> {
    fn next(&mut self) -> Option<(usize, Items::Item)> {
        let index = self.results.len();
        let item = self.items.next()?;
        if let Err(error) = memory::push(&mut self.results, None) {
            self.record(index, Err(error));
        }
        self.failure.is_none().then_some((index, item))
    }

    fn record(&mut self, index: usize, result: Result<R>) {
        match result {
            Ok(value) => self.results[index] = Some(value),
            Err(error) if self.failure.as_ref().is_none_or(|(earliest, _)| index < *earliest) => {
                self.failure = Some((index, error));
            }
            Err(_) => {}
        }
    }
}

/// Checks a [`Context`] often enough to stop promptly, and seldom enough to cost nothing.
pub struct Pacer<'a> {
    context: Context<'a>,
    period: usize,
    left: usize,
}

impl Pacer<'_> {
    #[inline(always)]
    pub fn step(&mut self) -> Result<()> {
        self.left -= 1;
        if self.left > 0 {
            return Ok(());
        }
        self.left = self.period;
        self.context.check()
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
    (TERMS_PER_TASK / terms.max(1)).clamp(LANES, MAX_TASK_ROWS).next_multiple_of(LANES)
}

/// `0..len` in consecutive pieces of `size`.
pub fn blocks(len: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send {
    (0..len.div_ceil(size)).map(move |block| block * size..len.min((block + 1) * size))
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
    fn bad_input_ends_one_job_and_an_interruption_ends_all() {
        let run = |error: Error| {
            let job = |_: &Context, &item: &usize| if item == 1 { Err(error.clone()) } else { Ok(item) };
            unwatched(2, |context| context.each_alone(&[0, 1, 2], |_| 1.0, job))
        };
        let invalid = Error::Invalid("no".into());
        assert_eq!(run(invalid.clone()), Ok(vec![Ok(0), Err(invalid), Ok(2)]));
        assert_eq!(run(Error::Interrupted), Err(Error::Interrupted));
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
