//! Rows rounded to 8 bits, which the kernel compares up to four times faster.
//!
//! Each row keeps the length e of what rounding took from it. By the triangle inequality, the distance between two
//! rounded rows is within e + e' of the true one. [`estimates`] uses that for the nearest search, and [`sides`] for the
//! search within a radius.

mod estimates;
mod rounding;
mod sides;

use fearless_simd::prelude::*;

pub use self::estimates::{Bounds, Estimates, TargetSketch};
use self::rounding::{Encoding, Rounded, Rounder, VECTOR, words_per_row};
use super::frame::{CONVERSION_COST, Frame};
use crate::distance::kernel::Term;
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::{Context, rows_per_task};
use crate::shortcuts::Shortcut;
use crate::simd::bytes::{dot4, signed_limit};
use crate::simd::{Lanes, prefetch_line};
use crate::vectorized;

/// Covers the float32 roundings in |x|² + |y|² - 2x·y, relative to the result and to |x|².
const EXPANSION_ERROR: f32 = 64.0 * f32::ROUNDING as f32;
/// More columns could overflow the 32-bit sums.
const MAX_COLUMNS: usize = 32_768;

/// With fewer columns, turning a dot product into an estimate costs more than the bytes save.
const MIN_PAYING_COLUMNS: usize = 40;
/// Fewer rows do not repay rounding the targets.
const MIN_PAYING_ROWS: usize = 256;
/// The terms saved on a row outweigh working out its bounds from this many values in all targets on.
const MIN_TARGET_VALUES: usize = 4096;
/// They outweigh rounding the row if it meets this many targets over all searches.
const MIN_MEETINGS: usize = 96;
/// Among few targets, bytes still save reads from memory: if rows are this long, ...
const LONG_ROW: usize = 256;
/// ... are read this often, ...
const MANY_SEARCHES: usize = 8;
/// ... and are too large for the cache.
const UNCACHED_BYTES: usize = 16 << 20;

/// Whether the kernel terms or the reads from memory that are saved outweigh rounding the rows and the costlier ending.
pub fn is_worthwhile<T: Float>(rows: Matrix<T>, targets: usize, searches: usize) -> bool {
    let columns = rows.columns();
    let possible = signed_limit().is_some() && (VECTOR..=MAX_COLUMNS).contains(&columns);
    let saves_terms = targets * columns >= MIN_TARGET_VALUES && targets * searches >= MIN_MEETINGS;
    let saves_reads = columns >= LONG_ROW && searches >= MANY_SEARCHES && size_of_val(rows.tail(0)) >= UNCACHED_BYTES;
    let pays = columns >= MIN_PAYING_COLUMNS && rows.rows() >= MIN_PAYING_ROWS && (saves_terms || saves_reads);
    let bytes = rows.rows() * (columns + size_of::<Rounded>());
    possible && Shortcut::ByteFilter.is_taken(pays) && memory::affords(bytes)
}

/// All rows. The lanes of a tile must be unsigned, and its other side signed.
pub struct Sketch {
    encoding: Encoding,
    words: Vec<i32>,
    rounded: Vec<Rounded>,
}

/// The fields of [`Rounded`] for the rows of a panel.
#[derive(Clone, Copy, Default)]
struct RoundedLanes {
    steps: Lanes<f32>,
    squares: Lanes<f32>,
    errors: Lanes<f32>,
}

impl Sketch {
    /// `None` if there is no room for it.
    pub fn unsigned<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>) -> Result<Option<Self>> {
        Self::new(context, frame, rows, Encoding::UNSIGNED)
    }

    /// `None` if there is no room for it, or the machine has no use for it.
    pub fn signed<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>) -> Result<Option<Self>> {
        let Some(encoding) = Encoding::signed() else { return Ok(None) };
        Self::new(context, frame, rows, encoding)
    }

    fn new<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>, encoding: Encoding) -> Result<Option<Self>> {
        let row_words = words_per_row(rows.columns());
        let Ok(mut words) = memory::zeros(rows.rows() * row_words) else { return Ok(None) };
        let Ok(mut rounded) = memory::filled(Rounded::default(), rows.rows()) else { return Ok(None) };
        let size = rows_per_task(CONVERSION_COST * rows.columns());
        let tasks = words.chunks_mut(size * row_words).zip(rounded.chunks_mut(size)).enumerate();
        context.map(tasks, |(block, (words, rounded))| {
            let mut rounder = Rounder::new(rows.columns(), encoding);
            vectorized!(|simd| {
                for (place, (words, rounded)) in words.chunks_exact_mut(row_words).zip(rounded).enumerate() {
                    *rounded = round_row(simd, frame, &mut rounder, rows.row(block * size + place), words);
                }
            });
            Ok(())
        })?;
        Ok(Some(Self { encoding, words, rounded }))
    }

    /// Gives one row new `values`.
    pub fn renew<T: Float>(&mut self, frame: &Frame<T>, row: usize, values: &[T]) {
        let row_words = words_per_row(values.len());
        let mut rounder = Rounder::new(values.len(), self.encoding);
        let words = &mut self.words[row * row_words..][..row_words];
        self.rounded[row] = vectorized!(|simd| round_row(simd, frame, &mut rounder, values, words));
    }

    /// Packs the rows `ids`, and starts loading the `next`.
    fn pack(&self, [ids, next]: [&[u32]; 2], panel: &mut Panel<i32>) -> RoundedLanes {
        let mut lanes = RoundedLanes::default();
        for (lane, &id) in ids.iter().enumerate() {
            let rounded = self.rounded[id as usize];
            lanes.steps[lane] = rounded.step;
            lanes.squares[lane] = rounded.square;
            lanes.errors[lane] = rounded.error;
            if let Some(&next) = next.get(lane) {
                prefetch_line(&self.rounded, next as usize);
            }
        }
        vectorized!(|simd| pack_words(simd, panel, self.words(), [ids, next]));
        lanes
    }

    fn words(&self) -> Matrix<'_, i32> {
        Matrix::new(&self.words, self.words.len() / self.rounded.len())
    }
}

#[inline(always)]
fn round_row<S: Simd, T: Float>(
    simd: S,
    frame: &Frame<T>,
    rounder: &mut Rounder,
    values: &[T],
    words: &mut [i32],
) -> Rounded {
    frame.narrow_row(values, &mut rounder.row);
    let mut rounded = rounder.round(simd, words);
    rounded.error += frame.absolute_error;
    rounded
}

#[inline(always)]
fn pack_words<S: Simd>(simd: S, panel: &mut Panel<i32>, rows: Matrix<i32>, lists: [&[u32]; 2]) {
    panel.pack_as::<S, S::i32s>(simd, rows, lists);
}

/// The dot product of rounded rows, which is exact.
#[derive(Clone, Copy)]
struct ByteProducts;

impl<S: Simd> Term<S> for ByteProducts {
    type Element = i32;
    type Vector = S::i32s;
    type Sum = S::i32s;
    const RUN: usize = usize::MAX;

    #[inline(always)]
    fn zero(self, simd: S) -> S::i32s {
        S::i32s::splat(simd, 0)
    }

    #[inline(always)]
    fn add(self, sum: S::i32s, _: usize, target: S::i32s, rows: S::i32s) -> S::i32s {
        dot4::<S>(sum, rows, target)
    }

    #[inline(always)]
    fn merge(self, sum: S::i32s, other: S::i32s) -> S::i32s {
        sum + other
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distance::search::samples::{Kind, ROWS, Sample, TARGETS};
    use crate::matrix::ids;
    use crate::parallel::unwatched;
    use crate::simd::{LANES, set_bits};

    /// None on a machine without byte instructions, where no sketch is ever made.
    fn samples() -> impl Iterator<Item = Sample> {
        [16, 41, 300].into_iter().flat_map(Sample::of_each_kind).filter(|_| signed_limit().is_some())
    }

    fn unsigned_rows(sample: &Sample) -> Sketch {
        unwatched(1, |context| Sketch::unsigned(context, &sample.frame, sample.rows())).unwrap().unwrap()
    }

    fn estimate(sample: &Sample) -> (Estimates, TargetSketch) {
        let values = sample.frame.narrow_all(sample.targets()).unwrap();
        let targets = TargetSketch::new(Matrix::new(&values, sample.targets().columns())).unwrap();
        let mut estimates = Estimates::default();
        estimates.fill(&unsigned_rows(sample), &targets, [&ids(0..ROWS), &[]]).unwrap();
        (estimates, targets)
    }

    #[test]
    fn bounds_hold_the_true_distance() {
        for sample in samples() {
            let (estimates, targets) = estimate(&sample);
            for row in 0..ROWS {
                for target in 0..TARGETS {
                    let Bounds { low, high } = estimates.bounds(&targets, row, estimates.tile[target][row]);
                    let allowed = f64::from(low)..=f64::from(high);
                    assert!(allowed.contains(&sample.distance(row, target)), "{:?}: {row}, {target}", sample.kind);
                }
            }
        }
    }

    #[test]
    fn every_target_within_reach_is_listed() {
        for sample in samples() {
            let (mut estimates, targets) = estimate(&sample);
            let reach = Lanes(std::array::from_fn(|row| (sample.sorted_distances(row)[2] as f32).next_up()));
            estimates.list(&targets, &reach, u64::MAX, None);
            let mut listed = [0; TARGETS];
            for candidate in estimates.candidates() {
                listed[candidate.target] = candidate.lanes;
            }
            for target in 0..TARGETS {
                for row in set_bits(!listed[target]) {
                    assert!(sample.distance(row, target) > f64::from(reach[row]), "{:?}: {row}, {target}", sample.kind);
                }
            }
            if matches!(sample.kind, Kind::Ordinary) {
                assert!(estimates.pairs() < ROWS * TARGETS / 2, "the sketch rules out too little");
            }
        }
    }

    #[test]
    fn no_pair_is_put_on_the_wrong_side_of_a_radius() {
        for sample in samples() {
            let rows = unsigned_rows(&sample);
            let queries =
                unwatched(1, |context| Sketch::signed(context, &sample.frame, sample.targets())).unwrap().unwrap();
            let all = ids(0..ROWS);
            for radius in sample.sorted_distances(0).into_iter().step_by(30) {
                let shell = ((radius as f32).next_down(), &Lanes::splat((radius as f32).next_up()));
                let mut inside = [0; LANES];
                let mut doubtful = [0; LANES];
                rows.within(&queries, (&all, &all), shell, &mut Panel::default(), [&mut inside, &mut doubtful]);
                for query in 0..LANES {
                    for row in set_bits(!doubtful[query]) {
                        let is_inside = inside[query] >> row & 1 == 1;
                        assert_eq!(is_inside, sample.distance(row, query) <= radius, "{:?}", sample.kind);
                    }
                }
            }
        }
    }
}
