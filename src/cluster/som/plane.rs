//! A start that lays the grid flat across the data's two main directions, found by subspace iteration.

use super::grid::Grid;
use crate::distance::pair::{add_scaled, dot};
use crate::float::Float;
use crate::matrix::{Matrix, Weights};
use crate::random::Random;
use crate::vectorized;

/// Evenly spaced rows that set the plane. A start needs no more.
pub const ROWS: usize = 2048;
const ITERATIONS: usize = 12;

pub fn nodes<T: Float>(grid: Grid, rows: Matrix<T>, weights: Weights) -> Vec<f64> {
    let depth = rows.columns();
    let weighty: Vec<u32> = (0..rows.rows() as u32).filter(|&row| weights.of(row as usize) > 0.0).collect();
    let chosen: Vec<u32> = weighty.iter().copied().step_by(weighty.len().div_ceil(ROWS)).collect();
    let total: f64 = chosen.iter().map(|&row| weights.of(row as usize)).sum();
    let shares: Vec<f64> = chosen.iter().map(|&row| weights.of(row as usize) / total).collect();
    let mut sample: Vec<f64> = rows.gather(&chosen);
    let (mut mean, mut shift) = (sample[..depth].to_vec(), vec![0.0; depth]);
    sample.chunks_mut(depth).for_each(|row| add_scaled(row, -1.0, &mean));
    sample.chunks(depth).zip(&shares).for_each(|(row, &share)| add_scaled(&mut shift, share, row));
    sample.chunks_mut(depth).for_each(|row| add_scaled(row, -1.0, &shift));
    add_scaled(&mut mean, 1.0, &shift);
    // In units of the largest offset, so that fourth powers stay in range.
    let unit = sample.iter().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    sample.iter_mut().for_each(|value| *value /= unit);

    let mut random = Random::new(0, 0);
    let mut axes = [(); 2].map(|()| (0..depth).map(|_| random.unit() - 0.5).collect::<Vec<_>>());
    let mut variances = [0.0; 2];
    vectorized!(|simd| for _ in 0..ITERATIONS {
        let mut images = [vec![0.0; depth], vec![0.0; depth]];
        for (row, share) in sample.chunks(depth).zip(&shares) {
            for (image, axis) in images.iter_mut().zip(&axes) {
                add_scaled(image, share * dot(simd, row, axis), row);
            }
        }
        for which in 0..2 {
            if let ([first, second], 1) = (&mut images, which) {
                let overlap = dot(simd, second, first);
                add_scaled(second, -overlap, first);
            }
            variances[which] = dot(simd, &images[which], &images[which]).sqrt();
            images[which].iter_mut().for_each(|value| *value /= variances[which].max(f64::MIN_POSITIVE));
        }
        axes = images;
    });

    // The longer side takes the first direction. Evenly spread over ±√3σ, the nodes have the data's variance.
    let far = [
        (grid.rows - 1) as f64 * grid.row_height(),
        (grid.columns - 1) as f64 + 0.5 * grid.parity(grid.rows.min(2) - 1) as f64,
    ];
    let sides = if far[0] >= far[1] { [0, 1] } else { [1, 0] };
    let mut nodes = mean.repeat(grid.nodes());
    for (node, values) in nodes.chunks_mut(depth).enumerate() {
        for (which, side) in sides.into_iter().enumerate().filter(|&(_, side)| far[side] > 0.0) {
            let along = 2.0 * grid.position(node)[side] / far[side] - 1.0;
            add_scaled(values, along * (3.0 * variances[which]).sqrt() * unit, &axes[which]);
        }
    }
    nodes
}
