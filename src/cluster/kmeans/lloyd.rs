//! Lloyd's algorithm (1982): assign rows to centres, move centres to means, repeat.

use super::{Fit, KMeans, Start};
use crate::cluster::assignment::Assigner;
use crate::cluster::centres::place;
use crate::distance::pair::squared_distance;
use crate::distance::points::Points;
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::vectorized;

/// Between calls, every row has its nearest centre.
pub struct Lloyd<'a, T: Float, A> {
    pub options: &'a KMeans,
    /// Rows of the kind that is clustered: they set the metric and the float width.
    pub points: &'a Points<'a, T>,
    pub assignment: A,
    pub centres: Vec<f64>,
    pub steps: usize,
}

impl<T: Float, A: Assigner> Lloyd<'_, T, A> {
    /// Steps until no row moves, the centres move by less than the tolerance, or the steps run out.
    pub fn converge(&mut self, context: &Context) -> Result<()> {
        let negligible = self.negligible_shift();
        while self.steps < self.options.max_steps {
            self.steps += 1;
            self.refill(context)?;
            let shift = self.move_centres();
            if !self.assignment.update(context, &self.centres)? && self.empty_clusters().next().is_none() {
                // The next step would change nothing. scikit-learn counts it.
                self.steps += usize::from(shift > negligible && self.steps < self.options.max_steps);
                break;
            }
            context.advance(1);
            if shift <= negligible {
                break;
            }
        }
        Ok(())
    }

    /// The tolerance, as a sum of squared moves: relative to the mean variance of a column.
    fn negligible_shift(&self) -> f64 {
        let (between, within) = self.assignment.moments().variance();
        let mut variance = between + within;
        if !matches!(self.options.start, Start::Given(_)) {
            // k clusters shrink evenly spread rows by k² at most. More than that is outliers, which must not end the fit.
            variance = variance.min(within * (self.options.clusters as f64).powi(2));
        }
        self.options.tolerance * variance / self.points.measure.depth as f64
    }

    /// Returns the sum of squared moves.
    fn move_centres(&mut self) -> f64 {
        let (moments, old) = (self.assignment.moments(), self.assignment.centres());
        let mut shift = 0.0;
        vectorized!(|simd| for (cluster, centre) in self.centres.chunks_mut(moments.means().columns()).enumerate() {
            if moments.count(cluster) > 0 {
                place(self.points, moments.means().row(cluster), centre);
                shift += squared_distance(simd, centre, old.row(cluster));
            }
        });
        // Unit vectors that stand still differ by their rounding.
        if shift <= moments.clusters() as f64 * self.points.rounding().powi(2) { 0.0 } else { shift }
    }

    fn empty_clusters(&self) -> impl Iterator<Item = usize> {
        (0..self.options.clusters).filter(|&cluster| self.assignment.moments().count(cluster) == 0)
    }

    /// Gives each empty cluster one of the rows that lie farthest from their centres.
    fn refill(&mut self, context: &Context) -> Result<()> {
        let mut empty: Vec<usize> = self.empty_clusters().collect();
        if empty.is_empty() {
            return Ok(());
        }
        empty.reverse();
        // Each cluster can refuse at most one row, its last.
        let clusters = self.options.clusters;
        let mut counts: Vec<usize> = (0..clusters).map(|cluster| self.assignment.moments().count(cluster)).collect();
        let mut moves = Vec::new();
        for stray in self.assignment.strays(context, clusters)? {
            let count = &mut counts[stray.label as usize];
            if let Some(to) = empty.pop_if(|_| *count > 1) {
                *count -= 1;
                moves.push((stray.row, to as u32));
            }
        }
        self.assignment.force(context, &moves)
    }

    pub fn inertia(&self) -> f64 {
        self.assignment.moments().inertia(self.assignment.centres())
    }

    pub fn fit(&self, labels: Vec<u32>) -> Fit {
        let occupied = self.options.clusters - self.empty_clusters().count();
        Fit { centres: self.centres.clone(), labels, inertia: self.inertia(), steps: self.steps, occupied }
    }
}
