//! Scores that compare the spread within clusters to the distances between their means.

use super::labels::Encoded;
use super::silhouette::check_labels;
use crate::distance::metric::Metric;
use crate::distance::pair::squared_distance;
use crate::distance::points::{Plan, in_planned_width};
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Matrix, Table, Weights, ids};
use crate::moments::Moments;
use crate::parallel::Context;
use crate::simd::LANES;
use crate::vectorized;

#[derive(Clone, Copy)]
pub enum Dispersion {
    /// Caliński and Harabasz 1974.
    CalinskiHarabasz,
    /// Davies and Bouldin 1979.
    DaviesBouldin,
}

impl Dispersion {
    pub fn score(self, context: &Context, table: Table, labels: &Encoded) -> Result<f64> {
        let (rows, clusters) = (table.rows(), labels.classes.len());
        check_labels(labels.codes.len(), clusters, rows)?;
        let plan = Plan::new(context, Metric::Euclidean, &[("X", table)])?;
        in_planned_width!(plan, |T| {
            let points = plan.points::<T>(context, table)?;
            let moments = Moments::of(context, points.coordinates(), Weights(None), &labels.codes, clusters)?;
            match self {
                Self::DaviesBouldin => davies_bouldin(context, points.coordinates(), &labels.codes, &moments),
                Self::CalinskiHarabasz => Ok(match moments.variance() {
                    (_, 0.0) => 1.0,
                    (between, within) => between * (rows - clusters) as f64 / (within * (clusters - 1) as f64),
                }),
            }
        })
    }
}

fn davies_bouldin<T: Float>(context: &Context, rows: Matrix<T>, labels: &[u32], moments: &Moments) -> Result<f64> {
    let (groups, all) = (Groups::new(labels, moments.clusters()), ids(0..moments.clusters()));
    let radii = context.map(0..groups.count(), |cluster| {
        let (mean, mut sum) = (moments.means().row(cluster), 0.0);
        vectorized!(|simd| for &row in groups.members(cluster) {
            sum += squared_distance(simd, rows.row(row as usize), mean).sqrt();
        });
        Ok(sum / moments.weight(cluster))
    })?;
    let table = Table::Double(moments.means());
    let means = Plan::unchecked(Metric::Euclidean, table).points::<f64>(context, table)?;
    let worst = context.map_with(all.chunks(LANES), |sweeper: &mut Sweeper<f64>, own| {
        let mut worst = vec![0.0; own.len()];
        sweeper.sweep(context, &means, &all, own, |first, _, tile| {
            for (radius, gaps) in radii[first..].iter().zip(tile) {
                for ((worst, &own), &gap) in worst.iter_mut().zip(own).zip(gaps.iter()) {
                    *worst = if gap > 0.0 { worst.greater((radius + radii[own as usize]) / gap) } else { *worst };
                }
            }
        })?;
        Ok(worst)
    })?;
    Ok(worst.iter().flatten().sum::<f64>() / all.len() as f64)
}
