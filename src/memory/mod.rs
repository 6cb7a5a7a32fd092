//! Allocations that can fail. Whatever grows with the input is allocated here; [`reserve`] leaves room for the rest.

pub mod reserve;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};

/// The most that one optional copy may take, and all of a call's matrices of distances together.
pub const OPTIONAL_BUDGET: usize = 512 << 20;
/// Asking the system for its free memory takes longer than filling a buffer below this size.
const WORTH_ASKING: usize = 32 << 20;

fn refusal(bytes: usize) -> Error {
    Error::OutOfMemory(format!("cannot allocate {:.1} MiB", bytes as f64 / f64::from(1 << 20)))
}

/// Whether so many bytes are free, within a container's limit too. Linux grants more, and kills whoever uses it.
pub fn is_free(bytes: usize) -> bool {
    if bytes < WORTH_ASKING {
        return true;
    }
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let on_machine = system.available_memory() + system.free_swap();
    let in_container = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    bytes as u64 <= on_machine.min(in_container.unwrap_or(u64::MAX))
}

/// Makes room for `more` items.
pub fn make_room<E>(items: &mut Vec<E>, more: usize) -> Result<()> {
    let bytes = more.saturating_mul(size_of::<E>());
    let has_room = items.capacity() - items.len() >= more;
    if has_room || (is_free(bytes) && items.try_reserve(more).is_ok()) { Ok(()) } else { Err(refusal(bytes)) }
}

pub fn with_capacity<E>(capacity: usize) -> Result<Vec<E>> {
    let mut items = Vec::new();
    make_room(&mut items, capacity)?;
    Ok(items)
}

pub fn resize<E: Clone>(items: &mut Vec<E>, len: usize, value: E) -> Result<()> {
    make_room(items, len.saturating_sub(items.len()))?;
    items.resize(len, value);
    Ok(())
}

pub fn filled<E: Clone>(value: E, len: usize) -> Result<Vec<E>> {
    let mut items = Vec::new();
    resize(&mut items, len, value)?;
    Ok(items)
}

pub fn copied<E: Clone>(items: &[E]) -> Result<Vec<E>> {
    joined(&[items])
}

/// The `parts`, one after another.
pub fn joined<E: Clone>(parts: &[impl AsRef<[E]>]) -> Result<Vec<E>> {
    let mut items = with_capacity(parts.iter().map(|part| part.as_ref().len()).sum())?;
    parts.iter().for_each(|part| items.extend_from_slice(part.as_ref()));
    Ok(items)
}

/// Like `collect`. It reserves for the most items that the iterator says it can yield, or else grows as it goes.
pub fn collected<E>(source: impl IntoIterator<Item = E>) -> Result<Vec<E>> {
    let source = source.into_iter();
    let most = source.size_hint().1;
    let mut items = with_capacity(most.unwrap_or(0))?;
    if most.is_some() {
        items.extend(source);
        return Ok(items);
    }
    for item in source {
        push(&mut items, item)?;
    }
    Ok(items)
}

#[inline]
pub fn push<E>(items: &mut Vec<E>, item: E) -> Result<()> {
    if items.len() == items.capacity() {
        make_room(items, items.len().max(1))?;
    }
    items.push(item);
    Ok(())
}

/// Zeros, whose pages cost nothing until they are touched.
pub fn zeros<E: bytemuck::Zeroable>(len: usize) -> Result<Vec<E>> {
    let bytes = len.saturating_mul(size_of::<E>());
    if !is_free(bytes) {
        return Err(refusal(bytes));
    }
    let values = bytemuck::try_zeroed_vec::<E>(len).map_err(|()| refusal(bytes))?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(&values);
    Ok(values)
}

/// Linux gives them only on request, and first touching small pages costs more than filling them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<E>(values: &[E]) {
    const HUGE_PAGE: usize = 2 << 20;
    let bytes = size_of_val(values);
    if bytes < 2 * HUGE_PAGE {
        return;
    }
    let start = values.as_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let pages = (bytes - skipped) / HUGE_PAGE;
    #[allow(unsafe_code)]
    // SAFETY: the range lies within `values`, and this advice changes no contents. Failure is harmless.
    unsafe {
        libc::madvise(start.add(skipped).cast_mut().cast(), pages * HUGE_PAGE, libc::MADV_HUGEPAGE);
    }
}

/// Whether an optional copy of this size is within the budget, and leaves as much again for what the job must have.
pub fn affords(bytes: usize) -> bool {
    /// The reserve covers a copy this small.
    const TRIFLE: usize = 1 << 20;
    if bytes <= TRIFLE {
        return true;
    }
    if bytes > OPTIONAL_BUDGET || !is_free(2 * bytes) {
        return false;
    }
    // Only a trial shows the process's own limits. It is larger than the reserve, so that failing does not use that up.
    let mut trial = Vec::<u8>::new();
    let granted = trial.try_reserve_exact(2 * bytes + reserve::BYTES).is_ok();
    std::hint::black_box(trial);
    granted
}

/// The bytes that one call holds in caches, across all the groups that it is working on.
#[derive(Default)]
pub struct Budget(AtomicUsize);

/// A share of a [`Budget`], which goes back when this is dropped.
pub struct Lease<'a> {
    budget: &'a Budget,
    bytes: usize,
}

impl Budget {
    pub fn lease(&self, bytes: usize) -> Option<Lease<'_>> {
        let grant = |held: usize| held.checked_add(bytes).filter(|&total| total <= OPTIONAL_BUDGET);
        self.0.fetch_update(Relaxed, Relaxed, grant).ok()?;
        let lease = Lease { budget: self, bytes };
        affords(bytes).then_some(lease)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_sizes_are_errors() {
        assert!(matches!(zeros::<f64>(1 << 50), Err(Error::OutOfMemory(_))));
        assert!(matches!(filled(1u8, usize::MAX), Err(Error::OutOfMemory(_))));
        assert!(matches!(collected(0..1u64 << 50), Err(Error::OutOfMemory(_))));
    }

    #[test]
    fn leases_share_one_budget() {
        let budget = Budget::default();
        let first = budget.lease(1 << 10);
        assert!(first.is_some());
        assert!(budget.lease(OPTIONAL_BUDGET).is_none());
        drop(first);
        assert_eq!(budget.0.load(Relaxed), 0);
    }
}
