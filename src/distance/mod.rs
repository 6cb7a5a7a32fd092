//! The distance engine: pack rows into a panel, run the kernel, hand each tile to a reducer.

pub mod columns;
mod directions;
pub mod frame;
pub mod kernel;
pub mod metric;
pub mod nearest;
pub mod pair;
pub mod pairwise;
pub mod panel;
pub mod points;
pub mod precomputed;
pub mod ranking;
pub mod scan;
mod sketch;
pub mod source;
pub mod space;
pub mod terms;
pub mod tile;
pub mod within;
