//! The float64 tier, which decides every row that reaches it. Ties go to the lowest index.

use super::{Found, Targets};
use crate::distance::kernel::Rows;
use crate::distance::panel::Panel;
use crate::distance::points::Points;
use crate::distance::scan::{LARGEST_VALUE, Magnitudes, scan};
use crate::distance::source::TILE_ROWS;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

#[derive(Default)]
pub struct Scratch {
    rows: Vec<f64>,
    panel: Panel<f64>,
    tile: Vec<Lanes<f64>>,
}

pub fn decide<T: Float>(
    context: &Context,
    points: &Points<T>,
    targets: &Targets,
    rows: &[u32],
    scratch: &mut Scratch,
    found: &mut Found,
) -> Result<()> {
    context.check()?;
    points.exact_rows(rows, &mut scratch.rows);
    // No other tier decides a row with a NaN, so this check lets callers skip a pass over the data.
    if vectorized!(|simd| Magnitudes::of(simd, &scratch.rows)).largest > LARGEST_VALUE {
        scan(context, points.original, "X")?;
    }
    scratch.panel.pack(Matrix::new(&scratch.rows, targets.stored), &ids(0..rows.len()));
    scratch.tile.resize(TILE_ROWS.min(targets.count()), Lanes::default());
    let (mut best, mut labels) = (Lanes::splat(f64::INFINITY), Lanes::splat(0));
    for block in blocks(targets.count(), TILE_ROWS) {
        let values = &targets.values[block.start * targets.stored..block.end * targets.stored];
        points.measure.reference_tile(
            Rows::all(Matrix::new(values, targets.stored)),
            &scratch.panel,
            &mut scratch.tile,
        );
        keep_nearest(&scratch.tile[..block.len()], block.start, &mut best, &mut labels);
    }
    *found = Found { labels, lead: Lanes::splat(0.0), distances: best };
    Ok(())
}

fn keep_nearest(tile: &[Lanes<f64>], first: usize, best: &mut Lanes<f64>, labels: &mut Lanes<i32>) {
    vectorized!(|_| {
        let (mut nearest, mut chosen) = (*best, *labels);
        for (place, distances) in tile.iter().enumerate() {
            for lane in 0..LANES {
                chosen[lane] = if distances[lane] < nearest[lane] { (first + place) as i32 } else { chosen[lane] };
                nearest[lane] = nearest[lane].lesser(distances[lane]);
            }
        }
        (*best, *labels) = (nearest, chosen);
    })
}
