//! The float32 tier: direct differences in the frame, for input of either width.

use fearless_simd::Simd;

use super::shortlist::Shortlist;
use super::{Found, Searcher, Targets};
use crate::distance::kernel::panel::Panel;
use crate::distance::kernel::ranking::Ranking;
use crate::distance::kernel::terms::{FINE_RUN, FineSquares, RoughSquares};
use crate::distance::kernel::{Rows, sweep};
use crate::distance::search::frame::{CONVERSION_COST, Frame};
use crate::distance::search::sketch::Bounds;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::shortcuts::Shortcut;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// The u of [`Tolerance`].
const ROUNDING: f32 = f32::ROUNDING as f32;
/// Half a rounding for each addition, and a little for the products of errors.
const ROUNDINGS_PER_ADDITION: f32 = 0.51;
/// The three roundings of the distance that every pair has, and five for working out the bound.
const ROUNDINGS_OF_DISTANCE: f32 = 8.0;
/// The two roundings of the row's length, and one for that length's own error.
const ROUNDINGS_OF_LENGTH: f32 = 3.0;

/// Fewer searches do not repay making a float32 copy.
const MIN_COPY_SEARCHES: usize = 8;
/// Fewer rows stay in the cache as they are.
const MIN_COPY_ROWS: usize = 4096;
const CACHE_LINE: usize = 64;
/// A panel meets this many values of targets in some ten milliseconds, between two checks for cancellation.
const VALUES_PER_CHECK: usize = 1 << 22;

/// How far a distance between narrowed rows can be from the true one.
///
/// With u = 2⁻²⁴, narrowing moves a row x by at most u|x|, and a target at distance d by at most u(|x| + d). A chain of
/// n additions and the root add (n/2 + 2)u·d. So the error is below (n/2 + 3)u·d + 2u|x|.
#[derive(Clone, Copy)]
pub struct Tolerance {
    relative: f32,
    absolute: f32,
}

impl Tolerance {
    pub fn new<T>(frame: &Frame<T>, additions: usize) -> Self {
        let roundings = additions as f32 * ROUNDINGS_PER_ADDITION + ROUNDINGS_OF_DISTANCE;
        Self { relative: roundings * ROUNDING, absolute: frame.absolute_error }
    }

    /// For the kernel, whose sums restart after each run of columns.
    fn of_kernel<T>(frame: &Frame<T>, depth: usize) -> Self {
        Self::new(frame, depth.min(FINE_RUN) + depth / FINE_RUN)
    }

    /// The true distances that a computed square allows, given the row's squared length.
    #[inline(always)]
    pub fn bounds(self, square: f32, row_square: f32) -> Bounds {
        let distance = square.sqrt();
        let absolute = ROUNDINGS_OF_LENGTH * ROUNDING * row_square.sqrt() + self.absolute;
        Bounds { low: distance * (1.0 - self.relative) - absolute, high: distance * (1.0 + self.relative) + absolute }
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
    pub fn is_worthwhile<T: Float>(rows: Matrix<T>, searches: usize) -> bool {
        let pays = searches >= MIN_COPY_SEARCHES && rows.rows() >= MIN_COPY_ROWS;
        let bytes = rows.rows() * rows.columns() * size_of::<f32>();
        !T::IS_SINGLE && Shortcut::Float32Copy.is_taken(pays) && memory::affords(bytes)
    }

    /// `None` if there is no room for it.
    pub fn new<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>) -> Result<Option<Self>> {
        let columns = rows.columns();
        let len = rows.rows() * columns;
        let padding = CACHE_LINE / size_of::<f32>();
        let Ok(mut values) = memory::zeros::<f32>(len + padding) else { return Ok(None) };
        let start = values.as_ptr().align_offset(CACHE_LINE).min(padding);
        let size = rows_per_task(CONVERSION_COST * columns);
        context.map(values[start..][..len].chunks_mut(size * columns).enumerate(), |(block, values)| {
            vectorized!(|_| for (place, out) in values.chunks_exact_mut(columns).enumerate() {
                frame.narrow_row(rows.row(block * size + place), out);
            });
            Ok(())
        })?;
        Ok(Some(Self { values, start, len, columns }))
    }

    pub fn rows(&self) -> Matrix<'_, f32> {
        Matrix::new(&self.values[self.start..][..self.len], self.columns)
    }
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    given: Panel<T>,
    narrowed: Panel<f32>,
    shortlist: Shortlist,
}

/// Returns the lanes whose nearest target is certain.
pub fn decide<T: Float>(
    context: &Context,
    searcher: &Searcher<T>,
    targets: &Targets,
    lists: [&[u32]; 2],
    scratch: &mut Scratch<T>,
    found: &mut Found,
) -> Result<u64> {
    pack(searcher, lists, scratch)?;
    let Scratch { narrowed: rows, shortlist, .. } = scratch;
    let tolerance = Tolerance::of_kernel(&searcher.frame, targets.depth);
    let all = Matrix::new(&targets.narrow, targets.depth);
    if targets.panels.is_empty() {
        return judge_all(context, all, rows, tolerance, found);
    }
    let beyond = shortlist.draw_up(&targets.panels, rows)?;
    let decided = judge(Rows::listed(all, &shortlist.targets), beyond, rows, tolerance, found);
    for label in found.labels.iter_mut() {
        *label = shortlist.targets[*label as usize] as i32;
    }
    Ok(decided)
}

/// Fills `scratch.narrowed`.
fn pack<T: Float>(searcher: &Searcher<T>, [ids, next]: [&[u32]; 2], scratch: &mut Scratch<T>) -> Result<()> {
    let Scratch { given, narrowed, .. } = scratch;
    let frame = &searcher.frame;
    let depth = frame.origin.len();
    narrowed.make_room(depth)?;
    if let Some(copy) = &searcher.narrowed {
        narrowed.pack_before(copy.rows(), [ids, next]);
        return Ok(());
    }
    given.make_room(depth)?;
    given.pack_before(searcher.points.coordinates(), [ids, next]);
    narrowed.set_ids(ids);
    narrowed.columns.resize(depth, Lanes::default());
    vectorized!(|_| {
        for ((out, column), &origin) in narrowed.columns.iter_mut().zip(&given.columns).zip(&frame.origin) {
            // Copies, which the compiler knows not to overlap `out`.
            let column = *column;
            let scale = frame.scale;
            for lane in 0..LANES {
                out[lane] = ((column[lane] - origin) * scale).cast();
            }
        }
    });
    Ok(())
}

/// Like [`judge`], for any number of targets.
fn judge_all(
    context: &Context,
    targets: Matrix<f32>,
    rows: &Panel<f32>,
    tolerance: Tolerance,
    found: &mut Found,
) -> Result<u64> {
    if targets.rows() * targets.columns() <= VALUES_PER_CHECK {
        return Ok(judge(Rows::all(targets), f32::MAX, rows, tolerance, found));
    }
    let mut ranking = Ranking::default();
    for block in blocks(targets.rows(), VALUES_PER_CHECK.div_ceil(targets.columns())) {
        context.check()?;
        let of_block = vectorized!(|simd| rank(simd, Rows::all(targets.rows_in(block.clone())), rows));
        ranking.merge(&of_block, block.start);
    }
    Ok(vectorized!(|simd| conclude(simd, &ranking, f32::MAX, rows, tolerance, found)))
}

/// Returns the lanes that are certain, given that all other targets are at a squared distance of more than `beyond`.
fn judge(targets: Rows<f32>, beyond: f32, rows: &Panel<f32>, tolerance: Tolerance, found: &mut Found) -> u64 {
    vectorized!(|simd| {
        let ranking = rank(simd, targets, rows);
        conclude(simd, &ranking, beyond, rows, tolerance, found)
    })
}

#[inline(always)]
fn rank<S: Simd>(simd: S, targets: Rows<f32>, rows: &Panel<f32>) -> Ranking {
    let mut ranking = Ranking::default();
    if rows.columns.len() <= FINE_RUN {
        sweep(simd, RoughSquares::default(), targets, &rows.columns, rows.ids.len(), &mut ranking);
    } else {
        sweep(simd, FineSquares::default(), targets, &rows.columns, rows.ids.len(), &mut ranking);
    }
    ranking
}

/// Writes each lane's best target and its lead, and returns the lanes that have one.
#[inline(always)]
fn conclude<S: Simd>(
    simd: S,
    ranking: &Ranking,
    beyond: f32,
    rows: &Panel<f32>,
    tolerance: Tolerance,
    found: &mut Found,
) -> u64 {
    let mut row_squares = Lanes::splat(0f32);
    for column in &rows.columns {
        for lane in 0..LANES {
            row_squares[lane] += column[lane] * column[lane];
        }
    }
    let mut lead = Lanes::default();
    for lane in 0..LANES {
        let second = tolerance.bounds(ranking.second[lane].lesser(beyond), row_squares[lane]).low;
        let best = tolerance.bounds(ranking.best[lane], row_squares[lane]).high;
        lead[lane] = second - best;
    }
    found.labels = ranking.labels;
    found.lead = lead;
    Lanes::splat(0.0).below(simd, &lead)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distance::search::samples::{Kind, ROWS, Sample};
    use crate::matrix::ids;
    use crate::parallel::unwatched;
    use crate::simd::set_bits;

    #[test]
    fn a_decided_row_has_its_nearest_target_and_at_least_its_lead() {
        for sample in [1, 3, 20, 300].into_iter().flat_map(Sample::of_each_kind) {
            let depth = sample.rows().columns();
            let copy = unwatched(1, |context| Narrowed::new(context, &sample.frame, sample.rows())).unwrap().unwrap();
            let rows = Panel::of(copy.rows(), &ids(0..ROWS));
            let targets = sample.frame.narrow_all(sample.targets()).unwrap();
            let tolerance = Tolerance::of_kernel(&sample.frame, depth);
            let mut found = Found::default();
            let decided = judge(Rows::all(Matrix::new(&targets, depth)), f32::MAX, &rows, tolerance, &mut found);
            for row in set_bits(decided) {
                let distances = sample.sorted_distances(row);
                assert_eq!(sample.distance(row, found.labels[row] as usize), distances[0], "{:?}", sample.kind);
                assert!(f64::from(found.lead[row]) <= distances[1] - distances[0], "{:?}", sample.kind);
            }
            if matches!(sample.kind, Kind::Ordinary | Kind::FarFromOrigin | Kind::Tiny) {
                assert!(decided.count_ones() as usize > ROWS / 2, "{:?}: too few rows are decided", sample.kind);
            }
        }
    }
}
