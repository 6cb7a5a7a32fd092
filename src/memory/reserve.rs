//! Room for the small allocations that cannot fail without aborting the process.
//!
//! A block of untouched memory is held back. When the system refuses an allocation, the block is given up and the
//! allocation tried again. Running jobs then stop at their next check, and the next job takes a new block.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::error::{Error, Result};

/// More than the tasks of all threads allocate between two checks.
pub const BYTES: usize = 32 << 20;
const LAYOUT: Layout = Layout::new::<[u8; BYTES]>();

static BLOCK: AtomicPtr<u8> = AtomicPtr::new(null_mut());
static SPENT: AtomicBool = AtomicBool::new(false);

/// Fails from when the reserve was given up until it is renewed.
#[inline]
pub fn check() -> Result<()> {
    if SPENT.load(Relaxed) { Err(exhausted()) } else { Ok(()) }
}

#[cold]
fn exhausted() -> Error {
    Error::OutOfMemory("the process has run out of memory".into())
}

#[allow(unsafe_code)]
pub fn renew() -> Result<()> {
    if BLOCK.load(Relaxed).is_null() {
        // SAFETY: the layout is not empty.
        let block = unsafe { System.alloc(LAYOUT) };
        if block.is_null() {
            return Err(exhausted());
        }
        release(BLOCK.swap(block, Relaxed));
        SPENT.store(false, Relaxed);
    }
    Ok(())
}

#[allow(unsafe_code)]
fn release(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the block came from `renew`, and whoever swapped it out of `BLOCK` is its only owner.
        unsafe { System.dealloc(block, LAYOUT) }
    }
}

#[inline]
fn with_reserve(bytes: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let pointer = allocate();
    if !pointer.is_null() || bytes > BYTES {
        return pointer;
    }
    SPENT.store(true, Relaxed);
    release(BLOCK.swap(null_mut(), Relaxed));
    allocate()
}

/// The system's allocator, backed by the reserve.
pub struct Allocator;

#[allow(unsafe_code)]
// SAFETY: each call goes to `System` with its own arguments. A failed call changes nothing, so it can be repeated.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_reserve(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        with_reserve(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        with_reserve(size, || unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
