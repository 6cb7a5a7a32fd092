//! DBSCAN (Ester, Kriegel, Sander and Xu 1996) in three searches, none of which stores neighbours: count, to find the
//! core rows; link them; give each other row the lowest label among the core rows that it reaches.
//!
//! Clusters are numbered by their lowest core row. The labels are then those of the usual sequential algorithm.

mod border;
mod count;
mod forest;
mod link;
mod predict;

pub use self::predict::CoreIndex;
use crate::distance::source::Source;
use crate::distance::within::{Given, Radius, Within};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, ids};
use crate::neighbors::boxes;
use crate::neighbors::radius::Search;
use crate::neighbors::tree::Tree;
use crate::parallel::Context;

pub const NOISE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Auto,
    KdTree,
    Brute,
}

#[derive(Clone, Copy, Debug)]
pub struct Dbscan {
    pub eps: f64,
    pub min_samples: usize,
    pub algorithm: Algorithm,
}

#[derive(Clone)]
pub struct Fit {
    pub labels: Vec<u32>,
    /// In order.
    pub cores: Vec<u32>,
    pub clusters: usize,
}

impl Dbscan {
    pub fn fit<T: Float>(&self, context: &Context, source: &dyn Source<T>, weights: Weights) -> Result<Fit> {
        let (rows, points) = (source.rows(), source.points());
        ensure!(
            self.algorithm != Algorithm::KdTree || points.is_some_and(|points| boxes::supports(points.measure.metric)),
            "algorithm='kd_tree' cannot search under this metric; use algorithm='auto'"
        );
        let radius = points.map(|points| Radius::among(context, points, self.eps)).transpose()?;
        let given = Given(source, self.eps);
        let within = radius.as_ref().map_or(&given as &dyn Within<T>, |radius| radius);
        let index = |rows| match points {
            Some(points) => boxes::build(context, points, rows, self.algorithm != Algorithm::Brute),
            None => Ok((Tree { order: rows }, None)),
        };

        let (mut tree, mut boxes) = index(ids(0..rows))?;
        let search = Search::new(&tree, within, self.eps, boxes.as_ref().zip(points));
        let count::Kinds { cores, others } = count::classify(context, &search, weights, self.min_samples)?;
        let mut labels = vec![NOISE; rows];
        if cores.is_empty() {
            return Ok(Fit { labels, cores, clusters: 0 });
        }
        if cores.len() < rows {
            (tree, boxes) = index(cores)?;
        }
        let search = Search::new(&tree, within, self.eps, boxes.as_ref().zip(points));
        let clusters = link::label_cores(context, &search, within, &mut labels)?;
        let cores = (0..rows as u32).filter(|&row| labels[row as usize] != NOISE).collect();
        let lowest = tree.fold(|row| labels[row as usize], u32::min);
        for (row, label) in others.iter().zip(border::lowest_labels(context, &search, (&labels, &lowest), &others)?) {
            labels[*row as usize] = label;
        }
        Ok(Fit { labels, cores, clusters })
    }
}
