//! Searches among nearby rows. One tree serves them all; without boxes it is a plain tiled scan.

pub mod boxes;
pub mod clumps;
pub mod gather;
pub mod kth;
pub mod nearest;
pub mod radius;
pub mod repeats;
pub mod sorted_copy;
mod split;
pub mod tree;
