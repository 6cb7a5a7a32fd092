//! Disjoint sets that many threads can join at once (after Anderson and Woll 1991).
//!
//! A parent is always lower than its child, so there are no cycles, and a stale read only shows an older ancestor.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::error::Result;
use crate::memory;

pub struct Forest(Vec<AtomicU32>);

impl Forest {
    pub fn new(len: usize) -> Result<Self> {
        memory::collected((0..len as u32).map(AtomicU32::new)).map(Self)
    }

    #[inline]
    pub fn root(&self, mut item: usize) -> usize {
        loop {
            let parent = self.0[item].load(Relaxed) as usize;
            let above = self.0[parent].load(Relaxed);
            if above as usize == parent {
                return parent;
            }
            self.0[item].store(above, Relaxed);
            item = above as usize;
        }
    }

    pub fn join(&self, mut a: usize, mut b: usize) {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (low, high) = (a.min(b) as u32, a.max(b) as u32);
            if a == b || self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok() {
                return;
            }
        }
    }
}
