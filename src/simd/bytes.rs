//! Dot products of bytes, four to a 32-bit lane.

use fearless_simd::prelude::*;

/// The largest signed factor that [`dot4`] takes here, or `None` where it is no faster than floats.
pub fn signed_limit() -> Option<f32> {
    match super::level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(_) => Some(127.0),
        // AVX2 adds pairs of products in 16 bits, and 2 * 255 * 63 just fits.
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(_) => Some(63.0),
        _ => None,
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{i32x8, i32x16, kernel, prelude::*};

    kernel!(
        #[inline(always)]
        pub fn avx512(simd: Avx512, sum: &mut [i32], unsigned: &[i32], signed: &[i32]) {
            let sums = _mm512_dpbusd_epi32(
                i32x16::from_slice(simd, sum).into(),
                i32x16::from_slice(simd, unsigned).into(),
                i32x16::from_slice(simd, signed).into(),
            );
            i32x16::simd_from(simd, sums).store_slice(sum);
        }
    );

    kernel!(
        #[inline(always)]
        pub fn avx2(simd: Avx2, sum: &mut [i32], unsigned: &[i32], signed: &[i32]) {
            let pairs =
                _mm256_maddubs_epi16(i32x8::from_slice(simd, unsigned).into(), i32x8::from_slice(simd, signed).into());
            let fours = i32x8::simd_from(simd, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            (i32x8::from_slice(simd, sum) + fours).store_slice(sum);
        }
    );
}

/// Adds to each lane of `sum` the four products of its `unsigned` and `signed` bytes.
#[inline(always)]
pub fn dot4<S: Simd>(mut sum: S::i32s, unsigned: S::i32s, signed: S::i32s) -> S::i32s {
    match sum.token().level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(simd) => {
            x86::avx512(simd, sum.as_mut_slice(), unsigned.as_slice(), signed.as_slice())
        }
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(simd) => x86::avx2(simd, sum.as_mut_slice(), unsigned.as_slice(), signed.as_slice()),
        _ => {
            for shift in [0, 8, 16, 24] {
                sum += ((unsigned >> shift) & 0xff) * ((signed << (24 - shift)) >> 24);
            }
        }
    }
    sum
}
