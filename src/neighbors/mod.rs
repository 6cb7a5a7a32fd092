//! Searches among nearby rows. One tree serves them all; without boxes it is a plain tiled scan.

pub mod boxes;
pub mod kth;
pub mod radius;
pub mod tree;
