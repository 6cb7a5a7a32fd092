//! Keeping each lane's two smallest values.

use fearless_simd::prelude::*;

use crate::distance::kernel::Ending;
use crate::float::Float;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// The two least values of each lane.
pub struct Ranking {
    pub best: Lanes<f32>,
    /// At most `f32::MAX`, so that it is a lower bound even where a sum overflowed.
    pub second: Lanes<f32>,
    /// The place of the row that gave `best`.
    pub labels: Lanes<i32>,
}

impl Default for Ranking {
    #[inline(always)]
    fn default() -> Self {
        Self { best: Lanes::splat(f32::MAX), second: Lanes::splat(f32::MAX), labels: Lanes::splat(0) }
    }
}

impl Ranking {
    /// Takes in the ranking of `later` rows, whose places count from `first`. A NaN there stays, as it would in a sweep.
    pub fn merge(&mut self, later: &Self, first: usize) {
        for lane in 0..LANES {
            if later.best[lane] < self.best[lane] {
                self.labels[lane] = first as i32 + later.labels[lane];
            }
            let beaten = later.best[lane].greater(self.best[lane]);
            self.second[lane] = later.second[lane].lesser(self.second[lane]).lesser(beaten);
            self.best[lane] = later.best[lane].lesser(self.best[lane]);
        }
    }
}

impl<S: Simd> Ending<S, S::f32s> for Ranking {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, value: S::f32s) {
        let simd = value.token();
        let best = self.best.at(simd, lane);
        let second = self.second.at(simd, lane);
        let label = value.simd_lt(best).select(S::i32s::splat(simd, place as i32), self.labels.load(simd, lane));
        self.labels.store(lane, label);
        self.second.store(lane, second.min(best.max(value)));
        self.best.store(lane, best.min(value));
    }
}

/// The same for a stored tile whose first row has the number `first`, keeping both numbers. Ties go to the lowest.
pub fn keep_two<T: Float>(tile: &[Lanes<T>], first: usize, slots: &mut [Lanes<u32>; 2], distances: &mut [Lanes<T>; 2]) {
    vectorized!(|_| {
        // Copies, which can stay in registers.
        let [mut best_slot, mut second_slot] = *slots;
        let [mut best, mut second] = *distances;
        for (slot, new) in (first as u32..).zip(tile) {
            for lane in 0..LANES {
                let runner_up = if new[lane] < second[lane] { slot } else { second_slot[lane] };
                second_slot[lane] = if new[lane] < best[lane] { best_slot[lane] } else { runner_up };
                best_slot[lane] = if new[lane] < best[lane] { slot } else { best_slot[lane] };
                second[lane] = second[lane].lesser(best[lane].greater(new[lane]));
                best[lane] = best[lane].lesser(new[lane]);
            }
        }
        *slots = [best_slot, second_slot];
        *distances = [best, second];
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn ranked(tile: &[Lanes<f32>]) -> Ranking {
        let mut labels = [Lanes::splat(0); 2];
        let mut values = [Lanes::splat(f32::MAX); 2];
        keep_two(tile, 0, &mut labels, &mut values);
        Ranking { best: values[0], second: values[1], labels: Lanes(labels[0].map(|label| label as i32)) }
    }

    #[test]
    fn merged_blocks_rank_as_the_whole_does() {
        let mut random = Random::new(3, 0);
        let tile: Vec<_> = (0..10).map(|_| Lanes(std::array::from_fn(|_| random.below(12) as f32))).collect();
        let mut merged = Ranking::default();
        for (index, block) in tile.chunks(3).enumerate() {
            merged.merge(&ranked(block), 3 * index);
        }
        let whole = ranked(&tile);
        assert_eq!(*merged.labels, *whole.labels);
        assert_eq!(*merged.best, *whole.best);
        assert_eq!(*merged.second, *whole.second);
    }
}
