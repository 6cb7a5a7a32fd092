//! The distance engine. Each module uses only those listed before it.

pub mod kernel;
pub mod scan;

pub mod geometry;

pub mod source;

pub mod search;

pub mod columns;
