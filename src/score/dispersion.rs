//! Scores that compare how far rows lie from their cluster's mean with the distances between their means.

use super::labels::{Encoded, UNCLUSTERED, check_clusters};
use crate::distance::geometry::{Geometry, Name, Plan, Points, Tables, in_planned_width};
use crate::distance::kernel::pair::squared_distance;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Matrix, Table, Weights, all_ids};
use crate::moments::Moments;
use crate::parallel::{Context, rows_per_task};
use crate::simd::LANES;
use crate::vectorized;

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Dispersion {
    /// Caliński and Harabasz 1974.
    CalinskiHarabasz,
    /// Davies and Bouldin 1979.
    DaviesBouldin,
}

impl Dispersion {
    pub fn score(self, context: &Context, table: Table, labels: &Encoded) -> Result<f64> {
        labels.check_for_score(table.rows())?;
        let clusters = labels.classes.len();
        let rows = labels.codes.iter().filter(|&&code| code != UNCLUSTERED).count();
        check_clusters(clusters, rows, false)?;
        let geometry = Geometry::plain(Name::Euclidean);
        let plan = Plan::new(context, &geometry, Tables::one(table))?;
        in_planned_width!(plan, |T| {
            let points = plan.points::<T>(context, table)?;
            let moments = Moments::of(context, points.coordinates(), Weights(None), &labels.codes, clusters)?;
            match self {
                Self::DaviesBouldin => davies_bouldin(context, points.coordinates(), &labels.codes, &moments),
                Self::CalinskiHarabasz => Ok(calinski_harabasz(&moments, rows)),
            }
        })
    }
}

/// The variance between clusters over that within them, each by its degrees of freedom.
fn calinski_harabasz(moments: &Moments, rows: usize) -> f64 {
    let clusters = moments.clusters();
    let (between, within) = moments.variance();
    if within == 0.0 {
        return 1.0;
    }
    between * (rows - clusters) as f64 / (within * (clusters - 1) as f64)
}

/// The mean of each cluster's similarity to the one that is most like it.
fn davies_bouldin<T: Float>(context: &Context, rows: Matrix<T>, labels: &[u32], moments: &Moments) -> Result<f64> {
    let groups = Groups::new(labels, moments.clusters())?;
    let radii = context.map(0..groups.count(), |cluster| {
        let sum = summed_distance(context, rows, groups.members(cluster), moments.means().row(cluster))?;
        Ok(sum / moments.weight(cluster))
    })?;
    let table = Table::Double(moments.means());
    let geometry = Geometry::plain(Name::Euclidean);
    let means = Plan::unchecked(&geometry, table).points::<f64>(context, table)?;
    let all = all_ids(moments.clusters())?;
    let largest = context.map_with(all.chunks(LANES), |sweeper, own| {
        largest_similarities(context, &means, &radii, &all, own, sweeper)
    })?;
    Ok(largest.iter().flatten().sum::<f64>() / all.len() as f64)
}

fn summed_distance<T: Float>(context: &Context, rows: Matrix<T>, members: &[u32], mean: &[f64]) -> Result<f64> {
    let mut sum = 0.0;
    for members in members.chunks(rows_per_task(rows.columns())) {
        context.check()?;
        vectorized!(|simd| for &row in members {
            sum += squared_distance(simd, rows.row(row as usize), mean).sqrt();
        });
    }
    Ok(sum)
}

/// For up to 64 clusters of `own`, among `all`. A similarity is the sum of two radii over the distance between the means.
fn largest_similarities(
    context: &Context,
    means: &Points<f64>,
    radii: &[f64],
    all: &[u32],
    own: &[u32],
    sweeper: &mut Sweeper<f64>,
) -> Result<Vec<f64>> {
    let own_radii: Vec<f64> = own.iter().map(|&cluster| radii[cluster as usize]).collect();
    let mut largest = vec![0.0; own.len()];
    sweeper.sweep(context, means, all, own, |first, _, tile| {
        for (radius, distances) in radii[first..].iter().zip(tile) {
            for ((largest, own_radius), &distance) in largest.iter_mut().zip(&own_radii).zip(distances.iter()) {
                // This leaves out the cluster itself, and any other with the same mean.
                *largest = if distance > 0.0 { largest.greater((radius + own_radius) / distance) } else { *largest };
            }
        }
    })?;
    Ok(largest)
}
