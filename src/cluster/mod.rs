//! The clustering methods, and the steps that they share.

pub mod agglomerative;
pub mod assignment;
pub mod centres;
pub mod checks;
pub mod dbscan;
pub mod fit;
pub mod fuzzy;
pub mod hdbscan;
pub mod kmeans;
pub mod kmedoids;
mod leads;
pub mod remote;
pub mod restarts;
pub mod sampling;
pub mod seeding;
pub mod som;
