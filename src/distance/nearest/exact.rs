//! The float64 tier, which decides every row that reaches it. Ties go to the lowest index.

use super::{Found, Targets};
use crate::distance::kernel::Rows;
use crate::distance::panel::Panel;
use crate::distance::points::Points;
use crate::distance::ranking::keep_two;
use crate::distance::scan::{LARGEST_VALUE, Magnitudes, scan};
use crate::distance::source::TILE_ROWS;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::parallel::{Context, blocks};
use crate::simd::Lanes;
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
    let (mut labels, mut distances) = ([Lanes::splat(0); 2], [Lanes::splat(f64::INFINITY); 2]);
    for block in blocks(targets.count(), TILE_ROWS) {
        let values = &targets.values[block.start * targets.stored..block.end * targets.stored];
        points.measure.reference_tile(
            Rows::all(Matrix::new(values, targets.stored)),
            &scratch.panel,
            &mut scratch.tile,
        );
        keep_two(&scratch.tile[..block.len()], block.start, &mut labels, &mut distances);
    }
    let [labels, seconds] = labels.map(|labels| Lanes(labels.map(|label| label as i32)));
    *found = Found { labels, lead: Lanes::splat(0.0), distances: distances[0], seconds };
    Ok(())
}
