//! DBSCAN (Ester, Kriegel, Sander and Xu 1996) in three searches, none of which stores neighbours: count, to find the
//! core rows; link them; give each other row the lowest label among the core rows that it reaches.
//!
//! Clusters are numbered by their lowest core row. The labels are then those of the usual sequential algorithm.

mod border;
mod count;
pub mod graph;
mod link;
pub mod predict;

use strum::EnumString;

use super::fit::{Doubt, Fit, Method};
use crate::distance::geometry::Points;
use crate::distance::search::within::{AsGiven, Radius, Within};
use crate::distance::source::Source;
use crate::distance::source::space::{Space, with_source};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, Width, all_ids};
use crate::memory;
use crate::neighbors::boxes::Index;
use crate::neighbors::gather::needed_weight;
use crate::neighbors::radius::Search;
use crate::neighbors::repeats::Repeats;
use crate::neighbors::sorted_copy::{self, to_row_order, with_sorted_copy};
use crate::neighbors::tree::Tree;
use crate::parallel::Context;

pub const NOISE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, EnumString)]
#[strum(serialize_all = "snake_case")]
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
pub struct Model {
    /// In order.
    pub cores: Vec<u32>,
    pub clusters: usize,
}

/// A label and a kind for each row.
struct Labelling {
    labels: Vec<u32>,
    is_core: Vec<bool>,
    clusters: usize,
}

impl Labelling {
    fn all_noise(rows: usize) -> Result<Self> {
        Ok(Self { labels: memory::filled(NOISE, rows)?, is_core: memory::filled(false, rows)?, clusters: 0 })
    }

    /// Numbers the clusters by their lowest core row.
    fn renumber(&mut self) -> Result<()> {
        let mut numbers = memory::filled(NOISE, self.clusters)?;
        let mut count = 0;
        for (&label, _) in self.labels.iter().zip(&self.is_core).filter(|&(_, &is_core)| is_core) {
            if numbers[label as usize] == NOISE {
                numbers[label as usize] = count;
                count += 1;
            }
        }
        self.labels.iter_mut().filter(|label| **label != NOISE).for_each(|label| *label = numbers[*label as usize]);
        Ok(())
    }

    fn into_fit(self) -> Result<Fit<Model>> {
        let cores = memory::collected((0..self.labels.len() as u32).filter(|&row| self.is_core[row as usize]))?;
        let doubt = cores.is_empty().then_some(Doubt::AllNoise);
        Ok(Fit { model: Model { cores, clusters: self.clusters }, labels: self.labels, doubt })
    }
}

/// Whether there are blank rows that have no neighbour, since they lie at distance 1 from all others.
fn has_lone_blanks<T: Float>(points: &Points<T>, eps: f64) -> bool {
    eps < 1.0 && points.has_blanks()
}

/// The rows that a search needs: one of each group of repeats, and no lone blanks.
fn rows_to_search<T: Float>(points: &Points<T>, repeats: Option<&Repeats>, eps: f64) -> Result<Vec<u32>> {
    let mut rows = repeats.map_or_else(|| all_ids(points.rows()), |repeats| memory::copied(&repeats.firsts))?;
    if has_lone_blanks(points, eps) {
        rows.retain(|&row| !points.is_blank(row as usize));
    }
    Ok(rows)
}

impl Method for Dbscan {
    type Model = Model;

    fn clusters(&self) -> usize {
        0
    }

    fn pairs(&self, rows: f64) -> f64 {
        rows * rows
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        with_source!(context, space, |source| self.label(context, source, weights))?.into_fit()
    }
}

impl Dbscan {
    fn label<T: Width>(&self, context: &Context, source: &dyn Source<T>, weights: Weights) -> Result<Labelling> {
        let allows_tree = source.points().is_some_and(|points| points.measure().allows.tree.is_some());
        ensure!(
            self.algorithm != Algorithm::KdTree || allows_tree,
            "algorithm='kd_tree' cannot search under this metric; use algorithm='auto'"
        );
        let Some(points) = source.points() else {
            return self.search(context, source, weights, Index::plain(all_ids(source.rows())?), None);
        };
        points.plan.geometry.check_radius(self.eps)?;
        let repeats = Repeats::find(context, points)?;
        if repeats.is_some() || has_lone_blanks(points, self.eps) {
            return self.label_distinct_rows(context, points, weights, repeats.as_ref());
        }
        if self.algorithm != Algorithm::Brute && sorted_copy::suits_tree_search(points) {
            return self.label_sorted_copy(context, points, weights);
        }
        self.search(context, points, weights, self.index(context, points, all_ids(points.rows())?)?, None)
    }

    fn label_distinct_rows<T: Float>(
        &self,
        context: &Context,
        points: &Points<T>,
        weights: Weights,
        repeats: Option<&Repeats>,
    ) -> Result<Labelling> {
        let rows = rows_to_search(points, repeats, self.eps)?;
        let summed = repeats.map(|repeats| repeats.summed(weights)).transpose()?;
        let mut found = if rows.is_empty() {
            Labelling::all_noise(points.rows())?
        } else {
            let weights = Weights(summed.as_deref().or(weights.0));
            self.search(context, points, weights, self.index(context, points, rows)?, None)?
        };
        if let Some(repeats) = repeats {
            repeats.share(&mut found.labels);
            repeats.share(&mut found.is_core);
        }
        if has_lone_blanks(points, self.eps) {
            // A blank that is heavy enough alone is a cluster of its own.
            let needed = needed_weight(self.min_samples);
            for row in (0..points.rows()).filter(|&row| points.is_blank(row) && weights.of(row) >= needed) {
                found.labels[row] = found.clusters as u32;
                found.is_core[row] = true;
                found.clusters += 1;
            }
            found.renumber()?;
        }
        Ok(found)
    }

    fn label_sorted_copy<T: Width>(
        &self,
        context: &Context,
        points: &Points<T>,
        weights: Weights,
    ) -> Result<Labelling> {
        with_sorted_copy(context, points, weights, |points, weights, order| {
            let index = Index::around(context, points, Tree { order: all_ids(order.len())? })?;
            let mut found = self.search(context, points, weights, index, Some(order))?;
            to_row_order(&mut found.labels, order)?;
            to_row_order(&mut found.is_core, order)?;
            Ok(found)
        })
    }

    fn index<T: Float>(&self, context: &Context, source: &dyn Source<T>, rows: Vec<u32>) -> Result<Index<T>> {
        Index::new(context, source.points().filter(|_| self.algorithm != Algorithm::Brute), rows)
    }

    /// Labels the rows of `index`. `ranks` says in which order they count as lowest, if not in their own.
    fn search<T: Float>(
        &self,
        context: &Context,
        source: &dyn Source<T>,
        weights: Weights,
        mut index: Index<T>,
        ranks: Option<&[u32]>,
    ) -> Result<Labelling> {
        let points = source.points();
        let radius = points.map(|points| Radius::among(context, points, self.eps)).transpose()?;
        let as_given = AsGiven { source, radius: self.eps };
        let within = radius.as_ref().map_or(&as_given as &dyn Within<T>, |radius| radius);

        let among_all = Search::new(&index, within, self.eps, points);
        let count::Kinds { cores, others } = count::classify(context, &among_all, weights, self.min_samples)?;
        let mut found = Labelling::all_noise(source.rows())?;
        if cores.is_empty() {
            return Ok(found);
        }
        if cores.len() < index.tree.order.len() {
            index = self.index(context, source, cores)?;
        }

        let among_cores = Search::new(&index, within, self.eps, points);
        found.clusters = link::label_cores(context, &among_cores, ranks, &mut found.labels)?;
        found.is_core.iter_mut().zip(&found.labels).for_each(|(is_core, &label)| *is_core = label != NOISE);

        let lowest = border::lowest_by_node(context, &index.tree, &found.labels)?;
        let border_labels = border::lowest_labels(context, &among_cores, &found.labels, &lowest, &others)?;
        others.iter().zip(border_labels).for_each(|(&row, label)| found.labels[row as usize] = label);
        Ok(found)
    }
}
