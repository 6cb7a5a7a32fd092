//! Judging a clustering: against the data, or against other labels.

pub mod agreement;
pub mod contingency;
pub mod dispersion;
pub mod labels;
mod numbering;
pub mod silhouette;
