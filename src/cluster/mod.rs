//! The clustering methods, and the steps that they share.

pub mod assignment;
pub mod dbscan;
pub mod kmeans;
pub mod restarts;
pub mod seeding;
