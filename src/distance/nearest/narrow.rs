//! The float32 tier: direct differences in the frame, for input of either width.
//!
//! With u = 2⁻²⁴, narrowing moves a row x by at most u|x|, and a target at distance d by at most u(|x| + d). Summing n
//! squares and taking the root adds (n/2 + 2)u·d. So the error is below (n/2 + 3)u·d + 2u|x|.

use fearless_simd::Simd;

use super::ranking::Ranking;
use super::{Found, Searcher, Targets};
use crate::distance::kernel::{Rows, sweep};
use crate::distance::panel::Panel;
use crate::distance::terms::RoughSquares;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

const ROUNDING: f32 = f32::ROUNDING as f32;

/// Returns the lanes whose nearest target is certain.
pub fn decide<T: Float>(
    searcher: &Searcher<T>,
    targets: &Targets,
    ids: &[u32],
    panel: &mut Panel<T>,
    columns: &mut Vec<Lanes<f32>>,
    found: &mut Found,
) -> u64 {
    let frame = &searcher.frame;
    panel.pack(searcher.points.coordinates(), ids);
    columns.resize(targets.depth, Lanes::default());
    let mut squares = Lanes::splat(0f32);
    vectorized!(|_| {
        let (mut sums, scale) = (Lanes::splat(0f32), frame.scale);
        for ((narrow, column), &origin) in columns.iter_mut().zip(&panel.columns).zip(&frame.origin) {
            let column = *column;
            for lane in 0..LANES {
                narrow[lane] = ((column[lane] - origin) * scale).cast();
                sums[lane] += narrow[lane] * narrow[lane];
            }
        }
        squares = sums;
    });
    rank(Matrix::new(&targets.narrow, targets.depth), columns, ids.len(), &squares, frame.slop, found)
}

fn rank(
    targets: Matrix<f32>,
    columns: &[Lanes<f32>],
    lanes: usize,
    squares: &Lanes<f32>,
    slop: f32,
    found: &mut Found,
) -> u64 {
    vectorized!(|simd| {
        let mut ranking = Ranking::new();
        sweep(simd, RoughSquares::default(), Rows::all(targets), columns, lanes, &mut ranking);
        bound(simd, &ranking, columns.len(), squares, slop, found)
    })
}

#[inline(always)]
fn bound<S: Simd>(simd: S, ranking: &Ranking, depth: usize, squares: &Lanes<f32>, slop: f32, found: &mut Found) -> u64 {
    // A few roundings more than the proof needs pay for this arithmetic itself.
    let relative = (depth as f32 * 0.51 + 8.0) * ROUNDING;
    let mut lead = Lanes::default();
    for lane in 0..LANES {
        let absolute = 3.0 * ROUNDING * squares[lane].sqrt() + slop;
        let (best, second) = (ranking.best[lane].sqrt(), ranking.second[lane].sqrt());
        lead[lane] = second * (1.0 - relative) - best * (1.0 + relative) - 2.0 * absolute;
    }
    (found.labels, found.lead) = (ranking.labels, lead);
    Lanes::splat(0.0).below(simd, &lead)
}
