//! The core of covey. Each module uses only those listed before it; see `docs/design.md`.

pub mod error;
pub mod float;
pub mod memory;
pub mod shortcuts;

pub mod simd;

pub mod matrix;
pub mod random;

pub mod parallel;

pub mod distance;

pub mod moments;
pub mod neighbors;

pub mod hierarchy;

pub mod cluster;
pub mod score;

#[cfg(feature = "python")]
mod bindings;
