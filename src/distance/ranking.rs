//! The ending that keeps each lane's two smallest values.

use fearless_simd::prelude::*;

use crate::distance::kernel::Ending;
use crate::simd::Lanes;

pub struct Ranking {
    pub best: Lanes<f32>,
    /// At most `f32::MAX`, so that it is a lower bound even where a sum overflowed.
    pub second: Lanes<f32>,
    pub labels: Lanes<i32>,
}

impl Ranking {
    #[inline(always)]
    pub fn new() -> Self {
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
