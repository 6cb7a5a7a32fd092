//! Rows joined into ever larger sets. Every way to find a hierarchy yields [`Edge`]s, which [`merges`] puts in order.

pub mod condensed;
mod distinct;
pub mod forest;
pub mod linkage;
pub mod merges;
pub mod spanning;

/// Joins the sets that hold two rows.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub rows: [u32; 2],
    pub height: f64,
}
