//! The clustering methods, and the steps that they share.

pub mod assignment;
pub mod centres;
pub mod checks;
pub mod dbscan;
pub mod fuzzy;
pub mod kmeans;
pub mod kmedoids;
pub mod restarts;
pub mod seeding;
pub mod som;
pub mod sorted;
pub mod spread;
