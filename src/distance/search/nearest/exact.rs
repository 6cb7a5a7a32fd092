//! The float64 tier, which decides every row that reaches it. Ties go to the lowest index.

use super::{Found, Targets};
use crate::distance::geometry::Points;
use crate::distance::kernel::Rows;
use crate::distance::kernel::panel::Panel;
use crate::distance::kernel::ranking::keep_two;
use crate::distance::scan::{Gaps, LARGEST_VALUE, Magnitudes, scan};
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

/// Finds the two nearest targets of up to 64 `rows`.
pub fn decide<T: Float>(
    context: &Context,
    points: &Points<T>,
    targets: &Targets,
    rows: &[u32],
    scratch: &mut Scratch,
    found: &mut Found,
) -> Result<()> {
    context.check()?;
    points.exact_rows(rows, &mut scratch.rows)?;
    refuse_bad_values(context, points, &scratch.rows)?;
    scratch.panel.make_room(targets.stored)?;
    scratch.panel.pack(Matrix::new(&scratch.rows, targets.stored), &ids(0..rows.len()));
    scratch.tile.resize(TILE_ROWS.min(targets.count()), Lanes::default());

    let measure = points.measure();
    let all = Matrix::new(&targets.values, targets.stored);
    let mut labels = [Lanes::splat(0); 2];
    let mut distances = [Lanes::splat(f64::INFINITY); 2];
    let mut pacer = context.pacer(TILE_ROWS * LANES * measure.cost());
    for block in blocks(targets.count(), TILE_ROWS) {
        pacer.step()?;
        measure.reference_tile(Rows::all(all.rows_in(block.clone())), &scratch.panel, &mut scratch.tile);
        keep_two(&scratch.tile[..block.len()], block.start, &mut labels, &mut distances);
    }
    let [labels, seconds] = labels.map(|labels| Lanes(labels.map(|label| label as i32)));
    *found = Found { labels, lead: Lanes::splat(0.0), distances: distances[0], seconds };
    Ok(())
}

/// No other tier decides a row with a NaN, so looking at the `values` here lets callers skip a pass over the data.
fn refuse_bad_values<T: Float>(context: &Context, points: &Points<T>, values: &[f64]) -> Result<()> {
    let may_be_unchecked = points.plan.keeps_rows() && points.measure().allows_filters();
    if may_be_unchecked && vectorized!(|simd| Magnitudes::of(simd, values)).largest > LARGEST_VALUE {
        // The scan names the first bad value of the table, whichever thread meets one.
        scan(context, points.original, "X", Gaps::Refused)?;
    }
    Ok(())
}
