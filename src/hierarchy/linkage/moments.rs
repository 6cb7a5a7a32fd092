//! Clusters as their means, weights and variances, which is all that Ward's rule needs, and the average of squared
//! distances too. Under both, the cost of a pair is (square between means + both offsets) / (both divisors).

use super::super::distinct::Distinct;
use super::Rule;
use crate::distance::geometry::{Geometry, Measure, Name, Plan, Points};
use crate::distance::kernel::pair::squared_distance;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table};
use crate::memory;
use crate::parallel::Context;
use crate::vectorized;

/// Whether means suffice for a rule, which if it is Ward's has Euclidean distances.
pub fn suffice(rule: Rule, measure: &Measure) -> bool {
    rule == Rule::Ward || (rule == Rule::Average && measure.per_square().is_some())
}

/// What each cluster is, by number.
pub struct Moments {
    /// The factor from the squared distance to the metric's, for the average; `None` for Ward's rule.
    per_square: Option<f64>,
    pub depth: usize,
    means: Vec<f64>,
    weights: Vec<f64>,
    /// The mean squared distance of its rows from its mean, for the average; 0 for Ward's rule.
    pub offsets: Vec<f64>,
}

impl Moments {
    /// Means must [`suffice`].
    pub fn new<T: Float>(context: &Context, points: &Points<T>, distinct: &Distinct) -> Result<Self> {
        let rows = &distinct.rows;
        let depth = points.measure().depth;
        let mut means = points.coordinates().gather(rows)?;
        context.check()?;
        move_to_origin(&mut means, depth)?;
        context.check()?;
        // A blank is like unit vectors in all directions: their mean is zero, and their variance 1.
        let offsets = memory::collected(rows.iter().map(|&row| f64::from(points.is_blank(row as usize))))?;
        let weights = memory::collected(rows.iter().map(|&row| distinct.weights().of(row as usize)))?;
        Ok(Self { per_square: points.measure().per_square(), depth, means, weights, offsets })
    }

    /// Runs `job` on the means as points.
    pub fn with_points<R>(&self, context: &Context, job: impl FnOnce(&Points<f64>) -> Result<R>) -> Result<R> {
        let geometry = Geometry::plain(Name::Sqeuclidean);
        let table = Table::Double(self.means());
        job(&Plan::unchecked(&geometry, table).points(context, table)?)
    }

    pub fn means(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.means, self.depth)
    }

    pub fn divisor(&self, cluster: u32) -> f64 {
        0.5 / self.per_square.unwrap_or(self.weights[cluster as usize])
    }

    pub fn merge(&mut self, [kept, gone]: [usize; 2]) {
        let share = self.weights[gone] / (self.weights[kept] + self.weights[gone]);
        if self.per_square.is_some() {
            let square = vectorized!(|simd| squared_distance(simd, self.means().row(kept), self.means().row(gone)));
            self.offsets[kept] += share * (self.offsets[gone] - self.offsets[kept] + (1.0 - share) * square);
        }
        for column in 0..self.depth {
            let step = self.means[gone * self.depth + column] - self.means[kept * self.depth + column];
            self.means[kept * self.depth + column] += share * step;
        }
        self.weights[kept] += self.weights[gone];
    }
}

/// Shifts each column that lies to one side of zero until it touches zero, so that means keep their digits.
fn move_to_origin(values: &mut [f64], depth: usize) -> Result<()> {
    let mut origin = memory::copied(&values[..depth])?;
    for row in values.chunks(depth) {
        for (origin, &value) in origin.iter_mut().zip(row) {
            *origin = 0f64.clamp(origin.lesser(value), origin.greater(value));
        }
    }
    for row in values.chunks_mut(depth) {
        row.iter_mut().zip(&origin).for_each(|(value, origin)| *value -= origin);
    }
    Ok(())
}
