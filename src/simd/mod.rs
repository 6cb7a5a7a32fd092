//! Chooses the instruction set, and adds what `fearless_simd` lacks.
//!
//! Vector code is written once, inside [`vectorized!`]. Whatever it calls must be `#[inline(always)]`, closures
//! too: a call that is not inlined falls back to the baseline instruction set.

pub mod bytes;
mod lanes;
pub mod math;

use std::sync::LazyLock;

use fearless_simd::{Level, SimdFloatElement};
pub use lanes::{LANES, Lanes, first_lanes, list_rows, set_bits};

use crate::error::{Result, ensure};

/// The widest vector of `T` in instruction set `S`.
pub type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

static CAP: LazyLock<String> = LazyLock::new(|| std::env::var("COVEY_SIMD").unwrap_or_default().to_lowercase());

static LEVEL: LazyLock<Level> = LazyLock::new(|| match CAP.as_str() {
    "baseline" => Level::baseline(),
    #[cfg(target_arch = "x86_64")]
    "avx2" => Level::new().as_avx2().map_or(Level::baseline(), Level::Avx2),
    _ => Level::new(),
});

#[inline]
pub fn level() -> Level {
    *LEVEL
}

/// The name of the instruction set in use. Fails if `COVEY_SIMD` names none.
pub fn instruction_set() -> Result<&'static str> {
    ensure!(
        ["", "avx512", "avx2", "neon", "baseline"].contains(&CAP.as_str()),
        "COVEY_SIMD is {:?}; use avx512, avx2, neon or baseline, or unset it",
        *CAP
    );
    Ok(match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "neon",
        _ => "baseline",
    })
}

/// Compiles `$body` once per instruction set, and runs the chosen one with `$simd` as its token.
#[cfg(target_arch = "x86_64")]
#[macro_export]
macro_rules! vectorized {
    (|$simd:pat_param| $body:expr) => {
        // `fearless_simd::dispatch!` would add an SSE4.2 copy, which costs build time and gains nothing here.
        match $crate::simd::level() {
            fearless_simd::Level::Avx512(token) => $crate::vectorized!(@enter token, $simd, $body),
            fearless_simd::Level::Avx2(token) => $crate::vectorized!(@enter token, $simd, $body),
            level => $crate::vectorized!(@enter level.as_sse2().expect("x86-64 has SSE2"), $simd, $body),
        }
    };
    (@enter $token:expr, $simd:pat_param, $body:expr) => {{
        let token = $token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || {
            let $simd = token;
            $body
        })
    }};
}

/// Compiles `$body` once per instruction set, and runs the chosen one with `$simd` as its token.
#[cfg(not(target_arch = "x86_64"))]
#[macro_export]
macro_rules! vectorized {
    (|$simd:pat_param| $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}

/// Starts loading `values` into the cache, for reads that the processor cannot foresee.
#[inline(always)]
pub fn prefetch<E>(values: &[E]) {
    let lines = (values.as_ptr().addr() % 64 + size_of_val(values)).div_ceil(64);
    (0..lines).for_each(|line| prefetch_line(values, line * (64 / size_of::<E>())));
}

/// Starts loading the cache line of one value, which may lie past the end.
#[inline(always)]
pub fn prefetch_line<E>(values: &[E], place: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 processor has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().wrapping_add(place).cast());
    }
    let _ = (values, place);
}
