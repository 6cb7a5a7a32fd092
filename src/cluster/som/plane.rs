//! A start that lays the grid flat across the data's two main directions, found by subspace iteration.

use fearless_simd::Simd;

use super::grid::Grid;
use crate::distance::kernel::pair::{add_scaled, dot};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights};
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;
use crate::vectorized;

/// Evenly spaced rows that set the plane. A start needs no more.
pub const ROWS: usize = 2048;
/// Directions that have not parted by then have much the same variance, and either will do.
const ITERATIONS: usize = 12;

/// Up to [`ROWS`] of the rows that have weight.
pub fn spaced_rows(rows: usize, weights: Weights) -> Vec<u32> {
    let with_weight = (0..rows as u32).filter(|&row| weights.of(row as usize) > 0.0);
    let spacing = with_weight.clone().count().div_ceil(ROWS);
    with_weight.step_by(spacing).collect()
}

pub fn nodes<T: Float>(context: &Context, grid: Grid, rows: Matrix<T>, weights: Weights) -> Result<Vec<f64>> {
    let sample = Sample::new(context, rows, weights)?;
    let axes = sample.main_axes(context)?;

    let extents = grid.extents();
    // The longer side takes the first axis.
    let sides = if extents[0] >= extents[1] { [0, 1] } else { [1, 0] };
    let mut nodes = memory::zeros(grid.nodes() * rows.columns())?;
    let mut pacer = context.pacer(rows.columns());
    for (node, values) in nodes.chunks_mut(rows.columns()).enumerate() {
        pacer.step()?;
        values.copy_from_slice(&sample.mean);
        for (axis, side) in axes.iter().zip(sides) {
            if extents[side] > 0.0 {
                let along = 2.0 * grid.position(node)[side] / extents[side] - 1.0;
                // Evenly spaced over ±√3σ, the nodes have the data's variance.
                add_scaled(values, along * (3.0 * axis.variance).sqrt() * sample.unit, &axis.direction);
            }
        }
    }
    Ok(nodes)
}

struct Axis {
    direction: Vec<f64>,
    variance: f64,
}

impl Axis {
    fn zero(depth: usize) -> Result<Self> {
        Ok(Self { direction: memory::zeros(depth)?, variance: 0.0 })
    }

    fn random(depth: usize, random: &mut Random) -> Result<Self> {
        Ok(Self { direction: memory::collected((0..depth).map(|_| random.unit() - 0.5))?, variance: 0.0 })
    }

    /// For the covariance matrix times a unit vector, whose length tends to the variance along it.
    #[inline(always)]
    fn normalize<S: Simd>(&mut self, simd: S) {
        self.variance = dot(simd, &self.direction, &self.direction).sqrt();
        let length = self.variance.max(f64::MIN_POSITIVE);
        for value in &mut self.direction {
            *value /= length;
        }
    }
}

/// The rows that set the plane.
struct Sample {
    mean: Vec<f64>,
    /// From the mean, row after row.
    offsets: Vec<f64>,
    /// The unit of `offsets`: the largest of them, so that fourth powers stay in range.
    unit: f64,
    /// Each row's share of the weight.
    shares: Vec<f64>,
}

impl Sample {
    fn new<T: Float>(context: &Context, rows: Matrix<T>, weights: Weights) -> Result<Self> {
        let depth = rows.columns();
        let chosen = spaced_rows(rows.rows(), weights);
        let total: f64 = chosen.iter().map(|&row| weights.of(row as usize)).sum();
        let shares: Vec<f64> = chosen.iter().map(|&row| weights.of(row as usize) / total).collect();
        let mut pacer = context.pacer(depth);

        // By way of offsets from the first row, which keep their digits far from the origin.
        let first: Vec<f64> = rows.gather(&chosen[..1])?;
        let mut offsets = memory::zeros::<f64>(chosen.len() * depth)?;
        let mut mean_offset = memory::zeros(depth)?;
        for ((offsets, &row), &share) in offsets.chunks_mut(depth).zip(&chosen).zip(&shares) {
            pacer.step()?;
            for ((offset, value), first) in offsets.iter_mut().zip(rows.row(row as usize)).zip(&first) {
                *offset = value.to_f64() - first;
            }
            add_scaled(&mut mean_offset, share, offsets);
        }
        let mut mean = first;
        add_scaled(&mut mean, 1.0, &mean_offset);

        let mut unit = f64::MIN_POSITIVE;
        for offsets in offsets.chunks_mut(depth) {
            pacer.step()?;
            add_scaled(offsets, -1.0, &mean_offset);
            unit = offsets.iter().fold(unit, |largest, offset| largest.max(offset.abs()));
        }
        for offsets in offsets.chunks_mut(depth) {
            pacer.step()?;
            offsets.iter_mut().for_each(|offset| *offset /= unit);
        }
        Ok(Self { mean, offsets, unit, shares })
    }

    fn main_axes(&self, context: &Context) -> Result<[Axis; 2]> {
        let depth = self.mean.len();
        let mut random = Random::new(0, 0);
        let mut axes = [Axis::random(depth, &mut random)?, Axis::random(depth, &mut random)?];
        for _ in 0..ITERATIONS {
            context.check()?;
            axes = self.times_covariance(context, &axes)?;
            let [first, second] = &mut axes;
            vectorized!(|simd| {
                first.normalize(simd);
                let overlap = dot(simd, &second.direction, &first.direction);
                add_scaled(&mut second.direction, -overlap, &first.direction);
                second.normalize(simd);
            });
        }
        Ok(axes)
    }

    fn times_covariance(&self, context: &Context, axes: &[Axis; 2]) -> Result<[Axis; 2]> {
        let depth = self.mean.len();
        let mut images = [Axis::zero(depth)?, Axis::zero(depth)?];
        let mut pacer = context.pacer(depth);
        vectorized!(|simd| {
            for (row, share) in self.offsets.chunks(depth).zip(&self.shares) {
                pacer.step()?;
                for (image, axis) in images.iter_mut().zip(axes) {
                    add_scaled(&mut image.direction, share * dot(simd, row, &axis.direction), row);
                }
            }
            Ok(())
        })?;
        Ok(images)
    }
}
