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
use super::sorted::{to_row_order, with_sorted_copy};
use crate::distance::points::{Points, Width};
use crate::distance::source::Source;
use crate::distance::within::{Given, Radius, Within};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, ids};
use crate::neighbors::boxes::{self, Boxes};
use crate::neighbors::radius::Search;
use crate::neighbors::tree::Tree;
use crate::parallel::Context;
use crate::simd::set_bits;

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

/// Narrow rows that take more memory than this are worth a sorted copy, since searches would seldom find them cached.
const SCATTERED_BYTES: usize = 16 << 20;
const NARROW: usize = 4;

impl Dbscan {
    pub fn fit<T: Width>(&self, context: &Context, source: &dyn Source<T>, weights: Weights) -> Result<Fit> {
        let rows = source.rows();
        let indexed = source.points().filter(|points| boxes::supports(points.measure.metric));
        ensure!(
            self.algorithm != Algorithm::KdTree || indexed.is_some(),
            "algorithm='kd_tree' cannot search under this metric; use algorithm='auto'"
        );
        let scattered = |points: &&Points<T>| {
            let bytes = size_of_val(points.stored().tail(0));
            self.algorithm != Algorithm::Brute && points.measure.depth <= NARROW && bytes >= SCATTERED_BYTES
        };
        let Some(points) = indexed.filter(scattered) else {
            return self.search(context, source, weights, self.index(context, source, ids(0..rows))?, None);
        };
        with_sorted_copy(context, points, weights, |points, weights, order| {
            let index = boxes::around(context, points, Tree { order: ids(0..rows) })?;
            let Fit { mut labels, cores, clusters } = self.search(context, points, weights, index, Some(order))?;
            let mut is_core = vec![0u64; rows.div_ceil(64)];
            cores
                .into_iter()
                .map(|core| order[core as usize] as usize)
                .for_each(|row| is_core[row / 64] |= 1 << (row % 64));
            let cores = (0..)
                .step_by(64)
                .zip(is_core)
                .flat_map(|(first, bits)| set_bits(bits).map(move |at| first + at as u32));
            to_row_order(&mut labels, order);
            Ok(Fit { labels, cores: cores.collect(), clusters })
        })
    }

    fn index<T: Float>(
        &self,
        context: &Context,
        source: &dyn Source<T>,
        rows: Vec<u32>,
    ) -> Result<(Tree, Option<Boxes<T>>)> {
        match source.points() {
            Some(points) => boxes::build(context, points, rows, self.algorithm != Algorithm::Brute),
            None => Ok((Tree { order: rows }, None)),
        }
    }

    /// `ranks` says in which order the rows count as lowest, if not in their own.
    fn search<T: Float>(
        &self,
        context: &Context,
        source: &dyn Source<T>,
        weights: Weights,
        (mut tree, mut boxes): (Tree, Option<Boxes<T>>),
        ranks: Option<&[u32]>,
    ) -> Result<Fit> {
        let (rows, points) = (source.rows(), source.points());
        let radius = points.map(|points| Radius::among(context, points, self.eps)).transpose()?;
        let given = Given(source, self.eps);
        let within = radius.as_ref().map_or(&given as &dyn Within<T>, |radius| radius);

        let search = Search::new(&tree, within, self.eps, boxes.as_ref().zip(points));
        let count::Kinds { cores, others } = count::classify(context, &search, weights, self.min_samples)?;
        let mut labels = vec![NOISE; rows];
        if cores.is_empty() {
            return Ok(Fit { labels, cores, clusters: 0 });
        }
        if cores.len() < rows {
            (tree, boxes) = self.index(context, source, cores)?;
        }
        let search = Search::new(&tree, within, self.eps, boxes.as_ref().zip(points));
        let clusters = link::label_cores(context, &search, within, ranks, &mut labels)?;
        let cores = (0..rows as u32).filter(|&row| labels[row as usize] != NOISE).collect();
        let lowest = tree.fold(context, |row| labels[row as usize], u32::min)?;
        for (row, label) in others.iter().zip(border::lowest_labels(context, &search, (&labels, &lowest), &others)?) {
            labels[*row as usize] = label;
        }
        Ok(Fit { labels, cores, clusters })
    }
}
