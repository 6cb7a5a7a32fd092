//! Rules targets out for a whole panel whose rows lie close together, which pays with few columns and many targets.
//!
//! If all rows are within r of a point m, and two targets are within D of m, then a target farther than D + 2r from m
//! is neither nearest nor second nearest to any row.

use fearless_simd::prelude::*;

use crate::distance::geometry::Measure;
use crate::distance::kernel::Rows;
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::memory;
use crate::parallel::blocks;
use crate::shortcuts::Shortcut;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// With more columns, a panel's rows lie too far apart to rule much out.
const MAX_COLUMNS: usize = 6;
/// Fewer targets are searched in less time than it takes to draw up a list.
const MIN_TARGETS: usize = 2 * LANES;
/// Makes upper bounds of r and D. Over so few columns float32 is off by less than 1e-6, and more costs nothing.
const ROUND_UP: f32 = 1.001;
/// Makes a lower bound of the distance from m to a target that was left out. It takes back less than `ROUND_UP` added,
/// so the bound stays beyond the two nearest targets.
const ROUND_DOWN: f32 = 0.9999;

pub fn pays(columns: usize, targets: usize) -> bool {
    columns <= MAX_COLUMNS && targets >= MIN_TARGETS
}

pub fn is_worthwhile(columns: usize, targets: usize) -> bool {
    columns <= MAX_COLUMNS && Shortcut::Shortlist.is_taken(pays(columns, targets))
}

/// All targets in panels; or none if there is no room, so that the search goes without a shortlist.
pub fn pack(targets: Matrix<f32>) -> Vec<Panel<f32>> {
    // With its id, a target is one value longer.
    if !memory::affords(targets.rows() * (targets.columns() + 1) * size_of::<f32>()) {
        return Vec::new();
    }
    let panels = blocks(targets.rows(), LANES).map(|block| Panel::of(targets, &ids(block)));
    memory::collected(panels).unwrap_or_default()
}

#[derive(Default)]
pub struct Shortlist {
    pub targets: Vec<u32>,
    /// From m to each panel of targets.
    squares: Vec<Lanes<f32>>,
}

impl Shortlist {
    /// Lists the targets that matter to `rows`, and returns a squared distance that all others exceed for every row.
    pub fn draw_up(&mut self, targets: &[Panel<f32>], rows: &Panel<f32>) -> Result<f32> {
        let depth = rows.columns.len();
        let measure = Measure::squares(depth);
        let middle = middle_of_box(rows);
        let middle = Rows::all(Matrix::new(&middle[..depth], depth));

        let mut row_squares = [Lanes::default()];
        measure.tile(middle, rows, &mut row_squares);
        memory::resize(&mut self.squares, targets.len(), Lanes::default())?;
        for (panel, squares) in targets.iter().zip(self.squares.chunks_mut(1)) {
            measure.tile(middle, panel, squares);
            squares[0][panel.ids.len()..].fill(f32::INFINITY);
        }

        self.targets.clear();
        memory::make_room(&mut self.targets, targets.len() * LANES)?;
        Ok(vectorized!(|simd| {
            let (_, farthest_row) = row_squares[0].range(simd, rows.ids.len());
            let radius = farthest_row.sqrt() * ROUND_UP + f32::UNDERFLOW as f32;
            let second_target = second_least(simd, &self.squares).sqrt() * ROUND_UP;
            let limit = second_target + 2.0 * radius;
            self.list_within(simd, targets, limit);
            let beyond = limit * ROUND_DOWN - radius;
            f32::MAX.lesser(beyond.powi(2))
        }))
    }

    /// Lists the targets within `limit` of m.
    #[inline(always)]
    fn list_within<S: Simd>(&mut self, simd: S, targets: &[Panel<f32>], limit: f32) {
        let limit = Lanes::splat(limit * limit);
        for (panel, squares) in targets.iter().zip(&self.squares) {
            // A NaN keeps the target in.
            let near = !limit.below(simd, squares) & first_lanes(panel.ids.len());
            for lane in set_bits(near) {
                self.targets.push(panel.ids[lane]);
            }
        }
    }
}

/// The point m: the middle of the box around the rows.
fn middle_of_box(rows: &Panel<f32>) -> [f32; MAX_COLUMNS] {
    let mut middle = [0.0; MAX_COLUMNS];
    vectorized!(|simd| for (middle, column) in middle.iter_mut().zip(&rows.columns) {
        let (low, high) = column.range(simd, rows.ids.len());
        *middle = 0.5 * (low + high);
    });
    middle
}

/// At least the second least of all values: each lane of a vector keeps only its own least.
#[inline(always)]
fn second_least<S: Simd>(simd: S, values: &[Lanes<f32>]) -> f32 {
    let infinite = S::f32s::splat(simd, f32::INFINITY);
    let mut least = infinite;
    for lanes in values {
        for lane in Lanes::<f32>::vectors(simd) {
            least = least.min(lanes.at(simd, lane));
        }
    }
    let others = least.simd_gt(least.reduce_min()).select(least, infinite);
    others.reduce_min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distance::search::samples::{ROWS, Sample, TARGETS};

    #[test]
    fn targets_left_out_are_beyond_the_bound_and_never_nearest() {
        let mut left_out = 0;
        for sample in [1, 2, MAX_COLUMNS].into_iter().flat_map(Sample::of_each_kind) {
            let depth = sample.rows().columns();
            let rows = sample.frame.narrow_all(sample.rows()).unwrap();
            let rows = Matrix::new(&rows, depth);
            let targets = sample.frame.narrow_all(sample.targets()).unwrap();
            let targets = Matrix::new(&targets, depth);
            let panels = pack(targets);
            let mut order = ids(0..ROWS);
            order.sort_by(|&a, &b| rows.row(a as usize)[0].total_cmp(&rows.row(b as usize)[0]));
            for close in [1, 5, ROWS].into_iter().flat_map(|count| order.chunks(count)) {
                let mut shortlist = Shortlist::default();
                let beyond = shortlist.draw_up(&panels, &Panel::of(rows, close)).unwrap();
                for row in close.iter().map(|&row| row as usize) {
                    let nearest = sample.sorted_distances(row)[0];
                    for target in (0..TARGETS).filter(|&target| !shortlist.targets.contains(&(target as u32))) {
                        let pairs = rows.row(row).iter().zip(targets.row(target));
                        let square: f64 = pairs.map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum();
                        assert!(square > f64::from(beyond), "{:?}: {row}, {target}", sample.kind);
                        assert!(sample.distance(row, target) > nearest, "{:?}: {row}, {target}", sample.kind);
                        left_out += 1;
                    }
                }
            }
        }
        assert!(left_out > 0);
    }
}
