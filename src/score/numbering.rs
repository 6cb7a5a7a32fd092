//! Numbers labels of any kind by their first appearance.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::{Error, Result};
use crate::memory;

/// A hash map cannot be cancelled while it grows, so at this many labels the one map is split into shards.
const SPLIT_AT: usize = 1 << 20;
/// Enough shards for each to stay quick to grow with the most labels that there can be.
const SHARD_BITS: u32 = 10;
/// 2⁶⁴ over the golden ratio. The top bits of a product with it depend on all bits of a hash.
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Numbering<L> {
    /// Holds all labels until the split, and none after it.
    single: FxHashMap<L, u32>,
    shards: Vec<FxHashMap<L, u32>>,
    count: usize,
}

impl<L: Copy + Eq + Hash> Numbering<L> {
    pub fn new() -> Self {
        Self { single: FxHashMap::default(), shards: Vec::new(), count: 0 }
    }

    /// How many distinct labels it has seen.
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn number(&mut self, label: L) -> Result<u32> {
        match self.map_for(label).get(&label) {
            Some(&number) => Ok(number),
            None => self.add(label),
        }
    }

    /// Each label with its number, in no order.
    pub fn entries(self) -> impl Iterator<Item = (L, u32)> {
        self.single.into_iter().chain(self.shards.into_iter().flatten())
    }

    #[inline(always)]
    fn map_for(&mut self, label: L) -> &mut FxHashMap<L, u32> {
        if self.shards.is_empty() {
            return &mut self.single;
        }
        let shard = FxBuildHasher.hash_one(label).wrapping_mul(MIXER) >> (u64::BITS - SHARD_BITS);
        &mut self.shards[shard as usize]
    }

    fn add(&mut self, label: L) -> Result<u32> {
        if self.count == SPLIT_AT {
            self.split()?;
        }
        let number = self.count as u32;
        self.insert(label, number)?;
        self.count += 1;
        Ok(number)
    }

    fn split(&mut self) -> Result<()> {
        self.shards = memory::filled(FxHashMap::default(), 1 << SHARD_BITS)?;
        for (label, number) in std::mem::take(&mut self.single) {
            self.insert(label, number)?;
        }
        Ok(())
    }

    fn insert(&mut self, label: L, number: u32) -> Result<()> {
        let map = self.map_for(label);
        map.try_reserve(1).map_err(|_| Error::OutOfMemory("cannot allocate a table of the distinct labels".into()))?;
        map.insert(label, number);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_their_numbers_across_the_split() {
        let count = SPLIT_AT + 1000;
        let mut numbering = Numbering::new();
        for place in (0..count).chain((0..count).step_by(97)) {
            assert_eq!(numbering.number((place as u64) << 20), Ok(place as u32));
        }
        assert_eq!(numbering.entries().count(), count);
    }
}
