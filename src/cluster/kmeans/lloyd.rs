//! Lloyd's algorithm (1982): assign rows to centres, move centres to means, repeat.

use super::{KMeans, Model};
use crate::cluster::assignment::Assigner;
use crate::cluster::centres::Centres;
use crate::cluster::fit::{Doubt, Fit};
use crate::distance::geometry::Points;
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;

/// Between calls, every row has its nearest centre.
pub struct Lloyd<'a, T: Float, A> {
    pub options: &'a KMeans,
    /// Rows of the kind that is clustered: they set the metric and the float width.
    pub points: &'a Points<'a, T>,
    pub assignment: A,
    pub centres: Centres,
    pub steps: usize,
}

impl<T: Float, A: Assigner> Lloyd<'_, T, A> {
    /// Steps until no row moves, the centres move by less than the tolerance, or the steps run out.
    pub fn converge(&mut self, context: &Context) -> Result<()> {
        let negligible = self.negligible_shift();
        while self.has_steps_left() {
            self.steps += 1;
            self.refill(context)?;
            self.move_centres();
            let change = self.assignment.update(context, &self.centres)?;
            let has_settled = change.shift <= negligible;
            if !change.any_row_moved && self.empty_clusters().next().is_none() {
                // The next step would change nothing. scikit-learn counts it.
                self.steps += usize::from(!has_settled && self.has_steps_left());
                break;
            }
            context.advance(1);
            if has_settled {
                break;
            }
        }
        Ok(())
    }

    pub fn has_steps_left(&self) -> bool {
        self.steps < self.options.max_steps
    }

    /// The tolerance, as a sum of squared moves: relative to the mean variance of a column.
    fn negligible_shift(&self) -> f64 {
        let (between, within) = self.assignment.moments().variance();
        let mut variance = between + within;
        if !self.options.start.is_given() {
            // k clusters shrink evenly spread rows by k² at most. More than that is outliers, which must not end the fit.
            variance = variance.min(within * (self.options.clusters as f64).powi(2));
        }
        // Unit vectors that stand still differ by their rounding.
        let rounding = self.options.clusters as f64 * self.points.rounding().powi(2);
        rounding.max(self.options.tolerance * variance / self.points.measure().depth as f64)
    }

    fn move_centres(&mut self) {
        let moments = self.assignment.moments();
        for cluster in (0..moments.clusters()).filter(|&cluster| moments.count(cluster) > 0) {
            self.centres.place(self.points, cluster, moments.means().row(cluster));
        }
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

    /// The weighted squared distances between the coordinates of rows and of their centres.
    pub fn squares(&self) -> f64 {
        self.assignment.moments().inertia(self.assignment.centres())
    }

    /// Its inertia leaves out the rows without direction.
    pub fn fit(&self, labels: Vec<u32>) -> Result<Fit<Model>> {
        let wanted = self.options.clusters;
        let found = wanted - self.empty_clusters().count();
        let doubt =
            if self.has_steps_left() { Doubt::TooFewRows { found, wanted } } else { Doubt::EmptyClusters { found } };
        let inertia = self.points.measure().cost_per_square() * self.squares();
        let model = Model { centres: self.centres.copied()?, inertia, steps: self.steps, occupied: found };
        Ok(Fit { model, labels, doubt: (found < wanted).then_some(doubt) })
    }
}
