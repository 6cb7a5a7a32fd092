//! Random draws from a stream that is the same on every platform.

use crate::error::Result;
use crate::matrix::Weights;
use crate::memory;

pub struct Random(oorandom::Rand64);

impl Random {
    /// Each `stream` of one seed is independent, so restarts can run in any order.
    pub fn new(seed: u64, stream: usize) -> Self {
        let mut generator = oorandom::Rand64::new(u128::from(seed) << 64 | stream as u128);
        // The first outputs of neighbouring seeds are alike.
        for _ in 0..4 {
            generator.rand_u64();
        }
        Self(generator)
    }

    /// Uniform in [0, 1).
    pub fn unit(&mut self) -> f64 {
        self.0.rand_float()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.rand_range(0..end as u64) as usize
    }

    /// Moves `count` of `items`, chosen at random, to the front.
    pub fn choose<'a, E>(&mut self, items: &'a mut [E], count: usize) -> &'a [E] {
        for place in 0..count {
            items.swap(place, place + self.below(items.len() - place));
        }
        &items[..count]
    }

    pub fn shuffle<E>(&mut self, items: &mut [E]) {
        self.choose(items, items.len());
    }

    /// A seed for streams of their own.
    pub fn seed(&mut self) -> u64 {
        self.0.rand_range(0..u64::MAX)
    }

    /// `count` different rows, by weight (Efraimidis and Spirakis 2006). Rows without weight come last.
    pub fn distinct_rows(&mut self, rows: usize, count: usize, weights: Weights) -> Result<Vec<u32>> {
        let mut key = |row| {
            let draw = self.unit();
            if weights.0.is_some() { (-(1.0 - draw).ln() + f64::MIN_POSITIVE) / weights.of(row) } else { draw }
        };
        let mut keys = memory::collected((0..rows).map(|row| (key(row), row as u32)))?;
        let order = |a: &(f64, u32), b: &(f64, u32)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
        keys.select_nth_unstable_by(count - 1, order);
        keys[..count].sort_unstable_by(order);
        memory::collected(keys[..count].iter().map(|&(_, row)| row))
    }
}
