//! What cutting one cluster in two would gain, judged on some of its rows.
//!
//! With two centres, the nearer one is a matter of which side of a plane a row lies on, so a step of 2-means is one dot
//! product a row.

use crate::cluster::assignment::{Assigner, Assignment};
use crate::distance::pair::{add_scaled, dot};
use crate::float::Float;
use crate::random::Random;
use crate::vectorized;

/// More rows find fewer false gains.
const ROWS: usize = 256;
const STEPS: usize = 4;
/// Starts for the second centre. The one whose first step gains most goes on.
const TRIALS: usize = 2;
/// A cut that gains less than this share of what is needed will not get there in further steps.
const HOPELESS: f64 = 0.25;

pub struct Split {
    pub gain: f64,
    pub cluster: usize,
    pub halves: Vec<f64>,
}

/// Rows as offsets from their cluster's mean, in units of its spread, and their shares of its weight.
#[derive(Default)]
pub struct Sample {
    offsets: Vec<f32>,
    shares: Vec<f32>,
    mean: Vec<f32>,
}

impl Sample {
    /// Moves two centres to the means of their rows, and returns the variance between them.
    fn step(&self, centres: &mut [f32]) -> f64 {
        let (left, right) = centres.split_at_mut(self.mean.len());
        vectorized!(|simd| {
            let plane = 0.5 * (dot(simd, right, right) - dot(simd, left, left));
            left.iter_mut().zip(&*right).for_each(|(left, right)| *left = right - *left);
            right.fill(0.0);
            let mut share = 0.0;
            for (row, &weight) in self.offsets.chunks_exact(left.len()).zip(&self.shares) {
                let weight = if dot(simd, row, left) > plane { weight } else { 0.0 };
                add_scaled(right, weight, row);
                share += weight;
            }
            let mut square = 0.0;
            for ((left, right), mean) in left.iter_mut().zip(right).zip(&self.mean) {
                (*left, *right) = ((mean - *right) / (1.0 - share), *right / share);
                square += (*left - *right).powi(2);
            }
            // Splitting undoes the merge of the two halves.
            if share > 0.0 && share < 0.9999 { f64::from(share * (1.0 - share) * square) } else { 0.0 }
        })
    }
}

/// `None` if the cut would not gain more than `least`.
pub fn split<T: Float>(
    assignment: &Assignment<T>,
    (cluster, members): (usize, &[u32]),
    least: f64,
    random: &mut Random,
    sample: &mut Sample,
) -> Option<Split> {
    let (rows, weights, moments) = (assignment.searcher.points.coordinates(), assignment.weights, assignment.moments());
    let (mean, scatter, columns) = (moments.means().row(cluster), moments.scatter(cluster), rows.columns());
    let unit = (scatter / moments.weight(cluster)).sqrt();
    let mut members: Vec<usize> =
        members.iter().map(|&row| row as usize).filter(|&row| weights.of(row) > 0.0).collect();
    if members.len() > ROWS {
        members = (0..ROWS).map(|_| members[random.below(members.len())]).collect();
    }
    let (total, mut costs) =
        (members.iter().map(|&row| weights.of(row)).sum::<f64>(), Vec::with_capacity(members.len()));
    sample.shares.clear();
    sample.shares.extend(members.iter().map(|&row| (weights.of(row) / total) as f32));
    sample.offsets.resize(members.len() * columns, 0.0);
    sample.mean = vec![0.0; columns];
    vectorized!(|simd| for ((out, &row), &share) in
        sample.offsets.chunks_exact_mut(columns).zip(&members).zip(&sample.shares)
    {
        for ((out, value), mean) in out.iter_mut().zip(rows.row(row)).zip(mean) {
            *out = ((value.to_f64() - mean) * unit.recip()) as f32;
        }
        add_scaled(&mut sample.mean, share, out);
        costs.push(costs.last().unwrap_or(&0.0) + f64::from(share * dot(simd, out, out)));
    });
    let trial = |_| {
        let target = random.unit() * costs[costs.len() - 1];
        let far = costs.partition_point(|&cost| cost < target).min(costs.len() - 1);
        let mut centres = [&sample.mean, &sample.offsets[far * columns..][..columns]].concat();
        (sample.step(&mut centres), centres)
    };
    let (mut share, mut centres) = (0..TRIALS).map(trial).max_by(|a, b| a.0.total_cmp(&b.0))?;
    for step in 1..STEPS {
        let before = share;
        share = sample.step(&mut centres);
        if share <= before * 1.001 || (step > 1 && share * scatter < HOPELESS * least) {
            break;
        }
    }
    let halves = centres.iter().zip(mean.iter().cycle()).map(|(&offset, mean)| mean + f64::from(offset) * unit);
    (share * scatter > least).then(|| Split { gain: share.min(1.0) * scatter, cluster, halves: halves.collect() })
}
