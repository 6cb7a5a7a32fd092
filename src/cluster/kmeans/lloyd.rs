//! Lloyd's algorithm (1982): assign rows to centres, move centres to means, repeat.

use super::{Fit, KMeans, Start};
use crate::cluster::assignment::Assignment;
use crate::cluster::centres::{place, placed};
use crate::distance::kernel::squared_distance;
use crate::distance::nearest::Searcher;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::moments::Move;
use crate::parallel::{Context, rows_per_task};
use crate::vectorized;

/// Between calls, every row has its nearest centre.
pub struct Lloyd<'a, T: Float> {
    pub options: &'a KMeans,
    pub assignment: Assignment<'a, T>,
    pub centres: Vec<f64>,
    pub steps: usize,
}

impl<'a, T: Float> Lloyd<'a, T> {
    pub fn new(
        context: &Context,
        options: &'a KMeans,
        searcher: &'a Searcher<'a, T>,
        weights: Weights<'a>,
        start: Vec<f64>,
    ) -> Result<Self> {
        let centres = placed(searcher.points, &start);
        Ok(Self { options, assignment: Assignment::new(context, searcher, weights, &centres)?, centres, steps: 0 })
    }

    /// Steps until no row moves, the centres move by less than the tolerance, or the steps run out.
    pub fn converge(&mut self, context: &Context) -> Result<()> {
        let negligible = self.negligible_shift();
        while self.steps < self.options.max_steps {
            self.steps += 1;
            self.refill(context)?;
            let shift = self.move_centres();
            if self.assignment.update(context, &self.centres)? == 0 && self.empty_clusters().next().is_none() {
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
        let (between, within) = self.assignment.moments.variance();
        let mut variance = between + within;
        if !matches!(self.options.start, Start::Given(_)) {
            // k clusters shrink evenly spread rows by k² at most. More than that is outliers, which must not end the fit.
            variance = variance.min(within * (self.options.clusters as f64).powi(2));
        }
        self.options.tolerance * variance / self.assignment.searcher.points.measure.depth as f64
    }

    /// Returns the sum of squared moves.
    fn move_centres(&mut self) -> f64 {
        let Assignment { searcher, moments, centres: old, .. } = &self.assignment;
        let mut shift = 0.0;
        vectorized!(|simd| for (cluster, centre) in self.centres.chunks_mut(moments.means().columns()).enumerate() {
            if moments.count(cluster) > 0 {
                place(searcher.points, moments.means().row(cluster), centre);
                shift += squared_distance(simd, centre, old.coordinates().row(cluster));
            }
        });
        // Unit vectors that stand still differ by their rounding.
        if shift <= moments.clusters() as f64 * searcher.points.rounding().powi(2) { 0.0 } else { shift }
    }

    fn empty_clusters(&self) -> impl Iterator<Item = usize> {
        (0..self.options.clusters).filter(|&cluster| self.assignment.moments.count(cluster) == 0)
    }

    /// Gives each empty cluster one of the rows that lie farthest from their centres.
    fn refill(&mut self, context: &Context) -> Result<()> {
        let mut empty: Vec<usize> = self.empty_clusters().collect();
        if empty.is_empty() {
            return Ok(());
        }
        empty.reverse();
        let Assignment { searcher, weights, labels, moments, centres, .. } = &self.assignment;
        let size = rows_per_task(32 * searcher.points.measure.depth);
        let floor = (2.0 * searcher.points.rounding()).powi(2);
        // Each cluster can refuse at most one row, its last.
        let wanted = self.options.clusters;
        let farthest_first = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let keep_farthest = |mut rows: Vec<(f64, usize)>| {
            if rows.len() > wanted {
                rows.select_nth_unstable_by(wanted, farthest_first);
                rows.truncate(wanted);
                rows.shrink_to_fit();
            }
            rows
        };
        let far = context.map(labels.chunks(size).enumerate(), |(block, labels)| {
            let mut squares = vec![0.0; labels.len()];
            searcher.squares(centres, block * size, labels.iter().map(|&label| label as usize), &mut squares);
            let rows = squares.into_iter().zip(block * size..);
            Ok(keep_farthest(rows.filter(|&(square, row)| square > floor && weights.of(row) > 0.0).collect()))
        })?;
        let mut far = keep_farthest(far.concat());
        far.sort_unstable_by(farthest_first);
        let mut counts: Vec<usize> = (0..wanted).map(|cluster| moments.count(cluster)).collect();
        let mut moves = Vec::new();
        for (_, row) in far {
            let count = &mut counts[labels[row] as usize];
            if let Some(to) = empty.pop_if(|_| *count > 1) {
                *count -= 1;
                moves.push(Move { row: row as u32, from: labels[row], to: to as u32 });
            }
        }
        self.assignment.force(context, moves)
    }

    pub fn inertia(&self) -> f64 {
        self.assignment.moments.inertia(self.assignment.centres.coordinates())
    }

    pub fn fit(&self, labels: Vec<u32>) -> Fit {
        let occupied = self.options.clusters - self.empty_clusters().count();
        Fit { centres: self.centres.clone(), labels, inertia: self.inertia(), steps: self.steps, occupied }
    }

    pub fn into_fit(mut self) -> Fit {
        let labels = std::mem::take(&mut self.assignment.labels);
        self.fit(labels)
    }
}
