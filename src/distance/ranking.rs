//! Keeping each lane's two smallest values.

use fearless_simd::prelude::*;

use crate::distance::kernel::Ending;
use crate::float::Float;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

pub struct Ranking {
    pub best: Lanes<f32>,
    /// At most `f32::MAX`, so that it is a lower bound even where a sum overflowed.
    pub second: Lanes<f32>,
    pub labels: Lanes<i32>,
}

impl Default for Ranking {
    #[inline(always)]
    fn default() -> Self {
        Self { best: Lanes::splat(f32::MAX), second: Lanes::splat(f32::MAX), labels: Lanes::splat(0) }
    }
}

impl<S: Simd> Ending<S, S::f32s> for Ranking {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, value: S::f32s) {
        let simd = value.token();
        let (best, second) = (self.best.at(simd, lane), self.second.at(simd, lane));
        let label = value.simd_lt(best).select(S::i32s::splat(simd, place as i32), self.labels.load(simd, lane));
        self.labels.store(lane, label);
        self.second.store(lane, second.min(best.max(value)));
        self.best.store(lane, best.min(value));
    }
}

/// The same for a stored tile whose first row has the number `first`, keeping both numbers. Ties go to the lowest.
pub fn keep_two<T: Float>(tile: &[Lanes<T>], first: usize, slots: &mut [Lanes<u32>; 2], distances: &mut [Lanes<T>; 2]) {
    vectorized!(|_| {
        let ([mut best_slot, mut second_slot], [mut best, mut second]) = (*slots, *distances);
        for (slot, new) in (first as u32..).zip(tile) {
            for lane in 0..LANES {
                let runner_up = if new[lane] < second[lane] { slot } else { second_slot[lane] };
                second_slot[lane] = if new[lane] < best[lane] { best_slot[lane] } else { runner_up };
                best_slot[lane] = if new[lane] < best[lane] { slot } else { best_slot[lane] };
                second[lane] = second[lane].lesser(best[lane].greater(new[lane]));
                best[lane] = best[lane].lesser(new[lane]);
            }
        }
        (*slots, *distances) = ([best_slot, second_slot], [best, second]);
    })
}
