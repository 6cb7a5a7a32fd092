//! 64 values side by side: the unit that all vector code works on, whatever the machine's vector length.

use std::ops::{Deref, DerefMut};

use fearless_simd::{mask32x16, prelude::*, u32x16};

use super::Vector;
use crate::float::Float;

/// A whole number of vectors on every instruction set, and one bit each in a `u64` mask.
pub const LANES: usize = 64;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Lanes<E>(pub [E; LANES]);

#[allow(unsafe_code)]
// SAFETY: all zeros are valid in each of the array's values.
unsafe impl<T: Float> bytemuck::Zeroable for Lanes<T> {}

#[allow(unsafe_code)]
// SAFETY: any bits are valid floats, and 64 of them are a whole number of cache lines, so there is no padding.
unsafe impl<T: Float> bytemuck::Pod for Lanes<T> {}

impl<E: Copy + Default> Default for Lanes<E> {
    #[inline(always)]
    fn default() -> Self {
        Self::splat(E::default())
    }
}

impl<E> Deref for Lanes<E> {
    type Target = [E; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<E> DerefMut for Lanes<E> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<E: Copy> Lanes<E> {
    #[inline(always)]
    pub fn splat(value: E) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn load<S: Simd, V: SimdBase<S, Element = E>>(&self, simd: S, lane: usize) -> V {
        V::from_slice(simd, &self.0[lane..lane + V::LEN])
    }

    #[inline(always)]
    pub fn store<S: Simd, V: SimdBase<S, Element = E>>(&mut self, lane: usize, vector: V) {
        vector.store_slice(&mut self.0[lane..lane + V::LEN]);
    }
}

impl<T: Float> Lanes<T> {
    /// The first lane of each vector.
    #[inline(always)]
    pub fn vectors<S: Simd>(_: S) -> impl Iterator<Item = usize> {
        (0..LANES / Vector::<T, S>::LEN).map(|vector| vector * Vector::<T, S>::LEN)
    }

    /// The widest vector that starts at `lane`.
    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, lane: usize) -> Vector<T, S> {
        self.load(simd, lane)
    }

    /// A bit for each lane that is less than its `limit`.
    #[inline(always)]
    pub fn below<S: Simd>(&self, simd: S, limit: &Self) -> u64 {
        let mut mask = 0;
        for lane in Self::vectors(simd) {
            mask |= self.at(simd, lane).simd_lt(limit.at(simd, lane)).to_bitmask() << lane;
        }
        mask
    }

    /// The least and the greatest of the first `count` lanes.
    #[inline(always)]
    pub fn range<S: Simd>(&self, simd: S, count: usize) -> (T, T) {
        let first = Vector::<T, S>::splat(simd, self[0]);
        let (mut low, mut high) = (first, first);
        for lane in Self::vectors(simd) {
            let used = <Vector<T, S> as SimdBase<S>>::Mask::from_bitmask(simd, first_lanes(count) >> lane);
            let values = used.select(self.at(simd, lane), first);
            (low, high) = (low.min(values), high.max(values));
        }
        (low.reduce_min(), high.reduce_max())
    }

    /// With zeros in all but the lanes of `mask`.
    #[inline(always)]
    pub fn only<S: Simd>(&self, simd: S, mask: u64) -> Self {
        let mut kept = Self::default();
        for lane in Self::vectors(simd) {
            let wanted = <Vector<T, S> as SimdBase<S>>::Mask::from_bitmask(simd, mask >> lane);
            kept.store(lane, wanted.select(self.at(simd, lane), Vector::<T, S>::splat(simd, T::ZERO)));
        }
        kept
    }

    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S) -> T {
        let mut sum = self.at(simd, 0);
        for vector in 1..LANES / Vector::<T, S>::LEN {
            sum += self.at(simd, vector * Vector::<T, S>::LEN);
        }
        sum.reduce_sum()
    }
}

/// The mask of lanes `0..count`.
#[inline(always)]
pub fn first_lanes(count: usize) -> u64 {
    if count >= LANES { u64::MAX } else { (1 << count) - 1 }
}

/// The lanes of a mask, lowest first.
#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % LANES);
            mask &= mask.wrapping_sub(1);
            lane
        },
    )
}

/// Writes `first` plus each set lane to the start of `out`, which has room for 16, and returns how many there are.
#[inline(always)]
pub fn list_rows<S: Simd>(simd: S, lanes: mask32x16<S>, first: u32, out: &mut [u32]) -> usize {
    let rows = u32x16::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) + first;
    rows.compress(lanes).store_slice(&mut out[..16]);
    lanes.to_bitmask().count_ones() as usize
}
