//! Rules targets out for a whole panel whose rows lie close together, which pays with few columns and many targets.
//!
//! If all rows are within r of a point m, and two targets are within D of m, then a target farther than D + 2r from m
//! is neither nearest nor second nearest to any row.

use fearless_simd::prelude::*;

use crate::distance::kernel::Rows;
use crate::distance::metric::Metric;
use crate::distance::panel::Panel;
use crate::distance::tile::Measure;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

const MAX_COLUMNS: usize = 6;
const MIN_TARGETS: usize = 2 * LANES;

pub fn pays(columns: usize, targets: usize) -> bool {
    columns <= MAX_COLUMNS && targets >= MIN_TARGETS
}

pub fn pack(targets: Matrix<f32>) -> Vec<Panel<f32>> {
    ids(0..targets.rows()).chunks(LANES).map(|ids| Panel::of(targets, ids)).collect()
}

#[derive(Default)]
pub struct Shortlist {
    pub targets: Vec<u32>,
    squares: Vec<Lanes<f32>>,
}

impl Shortlist {
    /// Lists the targets that matter to `rows`, and returns a squared distance that all others exceed for every row.
    pub fn draw_up(&mut self, targets: &[Panel<f32>], rows: &Panel<f32>) -> f32 {
        let (depth, lanes) = (rows.columns.len(), rows.ids.len());
        let measure = Measure { metric: Metric::SquaredEuclidean, depth, guarded: false };
        let (mut middle, mut own) = ([0.0; MAX_COLUMNS], [Lanes::default()]);
        vectorized!(|simd| for (middle, column) in middle.iter_mut().zip(&rows.columns) {
            let (low, high) = column.range(simd, lanes);
            *middle = 0.5 * (low + high);
        });
        let middle = Rows::all(Matrix::new(&middle[..depth], depth));
        measure.tile(middle, rows, &mut own);
        self.squares.resize(targets.len(), Lanes::default());
        for (panel, squares) in targets.iter().zip(self.squares.chunks_mut(1)) {
            measure.tile(middle, panel, squares);
            squares[0][panel.ids.len()..].fill(f32::INFINITY);
        }
        self.targets.clear();
        vectorized!(|simd| {
            let radius = own[0].range(simd, lanes).1.sqrt() * 1.001 + 1e-17;
            let limit = second_least(simd, &self.squares).sqrt() * 1.001 + 2.0 * radius;
            let square = Lanes::splat(limit * limit);
            for (panel, squares) in targets.iter().zip(&self.squares) {
                // A NaN keeps the target in.
                let near = !square.below(simd, squares) & first_lanes(panel.ids.len());
                for lane in set_bits(near) {
                    self.targets.push(panel.ids[lane]);
                }
            }
            f32::MAX.lesser((limit * 0.9999 - radius).powi(2))
        })
    }
}

/// At least the second least of all values.
#[inline(always)]
fn second_least<S: Simd>(simd: S, values: &[Lanes<f32>]) -> f32 {
    let mut least = S::f32s::splat(simd, f32::INFINITY);
    for lanes in values {
        for lane in Lanes::<f32>::vectors(simd) {
            least = least.min(lanes.at(simd, lane));
        }
    }
    least.simd_gt(least.reduce_min()).select(least, S::f32s::splat(simd, f32::INFINITY)).reduce_min()
}
