//! The float32 tier: direct differences in the frame, for input of either width.

use super::shortlist::Shortlist;
use super::{Found, Searcher, Targets};
use crate::distance::frame::Frame;
use crate::distance::kernel::{Rows, sweep};
use crate::distance::panel::Panel;
use crate::distance::ranking::Ranking;
use crate::distance::terms::{FINE_RUN, FineSquares, RoughSquares};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::{Context, rows_per_task};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// How far a distance between narrowed rows can be from the true one.
///
/// With u = 2⁻²⁴, narrowing moves a row x by at most u|x|, and a target at distance d by at most u(|x| + d). A chain of
/// n additions and the root add (n/2 + 2)u·d. So the error is below (n/2 + 3)u·d + 2u|x|. A few roundings more pay for
/// working out the bound itself.
#[derive(Clone, Copy)]
pub struct Tolerance {
    relative: f32,
    slop: f32,
}

impl Tolerance {
    const ROUNDING: f32 = f32::ROUNDING as f32;

    pub fn new<T>(frame: &Frame<T>, additions: usize) -> Self {
        Self { relative: (additions as f32 * 0.51 + 8.0) * Self::ROUNDING, slop: frame.slop }
    }

    /// The least and greatest true distance, given the computed square and the row's squared length.
    #[inline(always)]
    pub fn bounds(self, square: f32, row_square: f32) -> (f32, f32) {
        let (distance, absolute) = (square.sqrt(), 3.0 * Self::ROUNDING * row_square.sqrt() + self.slop);
        (distance * (1.0 - self.relative) - absolute, distance * (1.0 + self.relative) + absolute)
    }
}

/// Float64 rows narrowed once, so that repeated searches read half as much.
pub struct Narrowed {
    values: Vec<f32>,
    /// Where the first cache line begins.
    start: usize,
    len: usize,
    columns: usize,
}

impl Narrowed {
    pub fn pays<T: Float>(rows: Matrix<T>, searches: usize) -> bool {
        !T::IS_SINGLE && searches >= 8 && rows.rows() >= 4096
    }

    pub fn new<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>) -> Result<Self> {
        let (columns, len) = (rows.columns(), rows.rows() * rows.columns());
        let (mut values, size) = (crate::memory::zeros::<f32>(len + 16), rows_per_task(16 * columns));
        let start = values.as_ptr().align_offset(64).min(16);
        context.map(values[start..][..len].chunks_mut(size * columns).enumerate(), |(block, values)| {
            vectorized!(|_| for (place, out) in values.chunks_exact_mut(columns).enumerate() {
                frame.narrow_row(rows.row(block * size + place), out);
            });
            Ok(())
        })?;
        Ok(Self { values, start, len, columns })
    }

    pub fn rows(&self) -> Matrix<'_, f32> {
        Matrix::new(&self.values[self.start..][..self.len], self.columns)
    }
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    given: Panel<T>,
    narrow: Panel<f32>,
    shortlist: Shortlist,
}

/// Returns the lanes whose nearest target is certain.
pub fn decide<T: Float>(
    searcher: &Searcher<T>,
    targets: &Targets,
    lists @ [ids, _]: [&[u32]; 2],
    scratch: &mut Scratch<T>,
    found: &mut Found,
) -> u64 {
    let (frame, Scratch { given, narrow, shortlist }) = (&searcher.frame, scratch);
    if let Some(copy) = &searcher.narrowed {
        narrow.pack_before(copy.rows(), lists);
    } else {
        given.pack_before(searcher.points.coordinates(), lists);
        narrow.set_ids(ids);
        narrow.columns.resize(targets.depth, Lanes::default());
        vectorized!(|_| for ((narrow, column), &origin) in
            narrow.columns.iter_mut().zip(&given.columns).zip(&frame.origin)
        {
            let (column, scale) = (*column, frame.scale);
            for lane in 0..LANES {
                narrow[lane] = ((column[lane] - origin) * scale).cast();
            }
        });
    }
    let tolerance = Tolerance::new(frame, targets.depth.min(FINE_RUN) + targets.depth / FINE_RUN);
    let all = Matrix::new(&targets.narrow, targets.depth);
    if targets.panels.is_empty() {
        return rank(Rows::all(all), f32::MAX, narrow, tolerance, found);
    }
    let beyond = shortlist.draw_up(&targets.panels, narrow);
    let decided = rank(Rows::listed(all, &shortlist.targets), beyond, narrow, tolerance, found);
    found.labels.iter_mut().for_each(|label| *label = shortlist.targets[*label as usize] as i32);
    decided
}

/// All targets but these are at a squared distance of more than `beyond`.
fn rank(targets: Rows<f32>, beyond: f32, rows: &Panel<f32>, tolerance: Tolerance, found: &mut Found) -> u64 {
    vectorized!(|simd| {
        let (mut ranking, mut lead) = (Ranking::default(), Lanes::default());
        let mut squares = Lanes::splat(0f32);
        for column in &rows.columns {
            for lane in 0..LANES {
                squares[lane] += column[lane] * column[lane];
            }
        }
        if rows.columns.len() <= FINE_RUN {
            sweep(simd, RoughSquares::default(), targets, &rows.columns, rows.ids.len(), &mut ranking);
        } else {
            sweep(simd, FineSquares::default(), targets, &rows.columns, rows.ids.len(), &mut ranking);
        }
        for lane in 0..LANES {
            let second = tolerance.bounds(ranking.second[lane].lesser(beyond), squares[lane]).0;
            lead[lane] = second - tolerance.bounds(ranking.best[lane], squares[lane]).1;
        }
        (found.labels, found.lead) = (ranking.labels, lead);
        Lanes::splat(0.0).below(simd, &lead)
    })
}
