//! Searches over all pairs: every distance, the nearest target, and the targets within a radius.
//!
//! The filters ([`frame`], [`sketch`]) may only rule candidates out, within a stated error bound.

pub mod cache;
pub mod frame;
pub mod nearest;
pub mod pairwise;
#[cfg(test)]
mod samples;
pub mod sketch;
pub mod within;
