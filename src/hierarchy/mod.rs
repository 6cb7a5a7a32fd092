//! Rows joined into ever larger sets.

pub mod forest;
