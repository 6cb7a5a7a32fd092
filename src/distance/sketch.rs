//! Rows rounded to 8 bits, which the kernel compares up to four times faster.
//!
//! Each row keeps the length e of what rounding took from it. By the triangle inequality, the distance between two
//! rounded rows is within e + e' of the true one.

use fearless_simd::{f32x16, prelude::*};

use super::frame::Frame;
use super::ranking::Ranking;
use crate::distance::kernel::{Ending, Rows, Term, sweep};
use crate::distance::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::{Context, rows_per_task};
use crate::simd::bytes::{dot4, signed_limit};
use crate::simd::{LANES, Lanes, first_lanes, prefetch_line, set_bits};
use crate::vectorized;

/// Covers the float32 roundings in |x|² + |y|² - 2x·y, relative to the result and to |x|².
const EXPANSION_ERROR: f32 = 64.0 * f32::ROUNDING as f32;
/// Wider rows could overflow the 32-bit sums.
const MAX_COLUMNS: usize = 32_768;

/// Whether the kernel terms or the reads from memory that are saved outweigh rounding the rows and the costlier ending.
pub fn pays<T: Float>(rows: Matrix<T>, targets: usize, searches: usize) -> bool {
    let saves_terms = targets * rows.columns() >= 4096 && targets * searches >= 96;
    let saves_reads = rows.columns() >= 256 && searches >= 8 && size_of_val(rows.tail(0)) >= 16 << 20;
    signed_limit().is_some()
        && (40..=MAX_COLUMNS).contains(&rows.columns())
        && rows.rows() >= 256
        && (saves_terms || saves_reads)
}

/// A rounded row is `step` times its bytes.
#[derive(Clone, Copy, Default)]
struct Rounded {
    step: f32,
    /// Its squared length.
    square: f32,
    /// At least its distance from the true row; NaN if the row is out of range.
    error: f32,
    /// What the bias of an unsigned row adds to a dot product with this one.
    bias: i32,
}

/// Rounds rows to integers in `-limit..=limit`, stored plus `bias`, four to a word.
struct Rounder {
    row: Vec<f32>,
    bytes: Vec<u8>,
    limit: f32,
    bias: f32,
}

impl Rounder {
    fn new(columns: usize, limit: f32, bias: f32) -> Self {
        let padded = columns.next_multiple_of(16);
        Self { row: vec![0.0; padded], bytes: vec![0; padded], limit, bias }
    }

    /// Rounds `self.row`.
    #[inline(always)]
    fn round<S: Simd>(&mut self, simd: S, words: &mut [i32]) -> Rounded {
        let zero = f32x16::splat(simd, 0.0);
        let (vectors, mut largest) = (self.row.as_chunks::<16>().0, zero);
        for vector in vectors {
            largest = largest.max(f32x16::load_array_ref(simd, vector).abs());
        }
        let step = (largest.reduce_max() / self.limit).max(1e-18);
        // Adding this leaves the nearest integer, plus the bias, in the low bits.
        let (shifter, per_step) = (12_582_912.0 + self.bias, step.recip());
        let (mut sum, mut square, mut lost) = (zero, zero, zero);
        for (vector, bytes) in vectors.iter().zip(self.bytes.as_chunks_mut::<16>().0) {
            let vector = f32x16::load_array_ref(simd, vector);
            let shifted = vector.mul_add(per_step, shifter);
            let integers = shifted - shifter;
            let rest = integers.mul_add(-step, vector);
            (sum, square, lost) = (sum + integers, integers.mul_add(integers, square), rest.mul_add(rest, lost));
            let bits = shifted.to_bits();
            for lane in 0..16 {
                bytes[lane] = bits[lane] as u8;
            }
        }
        for (word, bytes) in words.iter_mut().zip(self.bytes.as_chunks::<4>().0) {
            *word = i32::from_le_bytes(*bytes);
        }
        let mut integer_square = 0.0;
        for lane in 0..16 {
            integer_square += square[lane] as f64;
        }
        let square = integer_square as f32 * step * step;
        let error = 1.01 * lost.reduce_sum().sqrt() + 4.0 * f32::ROUNDING as f32 * square.sqrt();
        Rounded {
            step,
            square,
            error: if square < 1e30 { error } else { f32::NAN },
            bias: 128 * sum.reduce_sum() as i32,
        }
    }
}

/// All rows. The lanes of a tile must be unsigned, and its other side signed.
pub struct Sketch {
    words: Vec<i32>,
    rounded: Vec<Rounded>,
}

/// The targets, as signed bytes.
pub struct TargetSketch {
    words: Vec<i32>,
    /// Per target: -2 times its step, its squared length, and what the rows' bias adds to a dot product.
    factors: Vec<(f32, f32, i32)>,
    largest_error: f32,
    /// The largest ratio of error to length: the better bound when one target lies far out.
    error_ratio: f32,
}

impl TargetSketch {
    /// `None` if a target is out of range.
    pub fn new(targets: Matrix<f32>) -> Option<Self> {
        let (columns, width) = (targets.columns(), targets.columns().div_ceil(4));
        let mut rounder = Rounder::new(columns, signed_limit()?, 0.0);
        let words = vec![0; targets.rows() * width];
        let mut sketch = Self { words, factors: Vec::new(), largest_error: 0.0, error_ratio: 0.0 };
        vectorized!(|simd| {
            for (target, words) in sketch.words.chunks_exact_mut(width).enumerate() {
                rounder.row[..columns].copy_from_slice(targets.row(target));
                let Rounded { step, square, error, bias } = rounder.round(simd, words);
                if error.is_nan() {
                    return None;
                }
                sketch.factors.push((-2.0 * step, square, bias));
                sketch.largest_error = sketch.largest_error.max(error);
                sketch.error_ratio = sketch.error_ratio.max(error / square.sqrt());
            }
            Some(())
        })?;
        Some(sketch)
    }
}

#[derive(Clone, Copy)]
struct Bytes;

impl<S: Simd> Term<S> for Bytes {
    type Element = i32;
    type Vector = S::i32s;
    type Sum = S::i32s;
    const RUN: usize = usize::MAX;

    #[inline(always)]
    fn zero(self, simd: S) -> S::i32s {
        S::i32s::splat(simd, 0)
    }

    #[inline(always)]
    fn add(self, sum: S::i32s, target: S::i32s, rows: S::i32s) -> S::i32s {
        dot4::<S>(sum, rows, target)
    }

    #[inline(always)]
    fn merge(self, sum: S::i32s, other: S::i32s) -> S::i32s {
        sum + other
    }
}

/// Turns dot products into |y|² - 2x·y, and both ranks and stores them.
struct Expansion<'a> {
    factors: &'a [(f32, f32, i32)],
    steps: Lanes<f32>,
    tile: &'a mut [Lanes<f32>],
    ranking: Ranking,
}

impl<S: Simd> Ending<S, S::i32s> for Expansion<'_> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, dot: S::i32s) {
        let (factor, square, bias) = self.factors[place];
        let estimate = (dot - bias).to_float::<S::f32s>().mul_add(self.steps.at(dot.token(), lane) * factor, square);
        self.tile[place].store(lane, estimate);
        Ending::<S, S::f32s>::take(&mut self.ranking, place, lane, estimate);
    }
}

/// Sorts pairs into those surely inside a shell and those surely outside it. A NaN leaves a pair in neither.
struct Sides<'a> {
    queries: &'a [u32],
    rounded: &'a [Rounded],
    lanes: [Lanes<f32>; 3],
    shell: [f32; 2],
    masks: &'a mut [[u64; 2]; LANES],
}

impl<S: Simd> Ending<S, S::i32s> for Sides<'_> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, dot: S::i32s) {
        let (simd, query) = (dot.token(), self.rounded[self.queries[place] as usize]);
        let (squares, error) =
            (self.lanes[1].at(simd, lane) + query.square, self.lanes[2].at(simd, lane) + query.error);
        let scale = self.lanes[0].at(simd, lane) * (-2.0 * query.step);
        let (square, blur) =
            ((dot - query.bias).to_float::<S::f32s>().mul_add(scale, squares), squares * EXPANSION_ERROR);
        let (inner, outer) = (-error + self.shell[0], error + self.shell[1]);
        self.masks[place][0] |= (square + blur).simd_lt(inner * inner.abs()).to_bitmask() << lane;
        self.masks[place][1] |= (square - blur).simd_gt(outer * outer).to_bitmask() << lane;
    }
}

/// One panel of rows against all targets.
#[derive(Default)]
pub struct Estimates {
    panel: Panel<i32>,
    tile: Vec<Lanes<f32>>,
    squares: Lanes<f32>,
    errors: Lanes<f32>,
    /// Targets, each with the lanes that may be near it.
    candidates: Vec<(usize, u64)>,
}

impl Estimates {
    /// Estimates every pair, and ranks each lane's estimates.
    pub fn fill(&mut self, rows: &Sketch, targets: &TargetSketch, lists @ [ids, _]: [&[u32]; 2]) -> Ranking {
        let steps;
        [steps, self.squares, self.errors] = rows.pack(lists, &mut self.panel);
        self.tile.resize(targets.factors.len(), Lanes::default());
        let (tile, columns) = (&mut self.tile[..], &self.panel.columns[..]);
        vectorized!(|simd| {
            let mut ending = Expansion { factors: &targets.factors, steps, tile, ranking: Ranking::default() };
            sweep(simd, Bytes, Rows::all(Matrix::new(&targets.words, columns.len())), columns, ids.len(), &mut ending);
            ending.ranking
        })
    }

    pub fn candidates(&self) -> &[(usize, u64)] {
        &self.candidates
    }

    pub fn pairs(&self) -> usize {
        self.candidates.iter().map(|(_, lanes)| lanes.count_ones() as usize).sum()
    }

    /// At least the squared length of a lane's row in the frame.
    #[inline(always)]
    pub fn squared_length(&self, lane: usize) -> f32 {
        (self.squares[lane].sqrt() + self.errors[lane]).powi(2)
    }

    /// The lanes whose rows lost less than `reach` to rounding.
    pub fn sharper_than(&self, reach: &Lanes<f32>) -> u64 {
        vectorized!(|simd| self.errors.below(simd, reach))
    }

    /// The least and the greatest distance that a lane's estimate allows.
    #[inline(always)]
    pub fn bounds(&self, targets: &TargetSketch, lane: usize, estimate: f32) -> (f32, f32) {
        let (square, rounded) = (self.squares[lane], estimate + self.squares[lane]);
        let blur = EXPANSION_ERROR * (square + rounded.abs());
        let (low, high) = ((rounded - blur).greater(0.0).sqrt(), (rounded + blur).sqrt());
        let error = |distance: f32| {
            self.errors[lane] + targets.largest_error.lesser(targets.error_ratio * (square.sqrt() + distance))
        };
        (low - error(low), high + error(high))
    }

    /// Lists the pairs among `lanes` whose true distance may be within `reach`, but for each lane's `known` target.
    pub fn list(&mut self, targets: &TargetSketch, reach: &Lanes<f32>, lanes: u64, known: Option<&Lanes<i32>>) {
        if let Some(known) = known {
            set_bits(lanes).for_each(|lane| self.tile[known[lane] as usize][lane] = f32::INFINITY);
        }
        vectorized!(|simd| self.list_with(simd, targets, reach, lanes))
    }

    #[inline(always)]
    fn list_with<S: Simd>(&mut self, simd: S, targets: &TargetSketch, reach: &Lanes<f32>, lanes: u64) {
        let mut limits = Lanes::default();
        let shrink = (1.0 - targets.error_ratio).max(0.0);
        for lane in 0..LANES {
            let (square, reach) = (self.squares[lane], reach[lane] + self.errors[lane]);
            let rounded =
                (reach + targets.largest_error).lesser((reach + targets.error_ratio * square.sqrt()) / shrink);
            limits[lane] = rounded * rounded * (1.0 + 2.0 * EXPANSION_ERROR) - square * (1.0 - 2.0 * EXPANSION_ERROR);
        }
        self.candidates.resize(self.tile.len(), (0, 0));
        let mut count = 0;
        for (target, estimates) in self.tile.iter().enumerate() {
            let near = estimates.below(simd, &limits) & lanes;
            self.candidates[count] = (target, near);
            count += usize::from(near != 0);
        }
        self.candidates.truncate(count);
    }
}

impl Sketch {
    pub fn unsigned<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>) -> Result<Self> {
        Self::new(context, frame, rows, (127.0, 128.0))
    }

    pub fn signed<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>) -> Result<Self> {
        Self::new(context, frame, rows, (signed_limit().unwrap_or(1.0), 0.0))
    }

    fn new<T: Float>(context: &Context, frame: &Frame<T>, rows: Matrix<T>, (limit, bias): (f32, f32)) -> Result<Self> {
        let width = rows.columns().div_ceil(4);
        let (mut words, mut rounded) =
            (crate::memory::zeros(rows.rows() * width), vec![Rounded::default(); rows.rows()]);
        let size = rows_per_task(16 * rows.columns());
        let tasks = words.chunks_mut(size * width).zip(rounded.chunks_mut(size)).enumerate();
        context.map(tasks, |(block, (words, rounded))| {
            let mut rounder = Rounder::new(rows.columns(), limit, bias);
            vectorized!(|simd| {
                for (place, (words, rounded)) in words.chunks_exact_mut(width).zip(rounded).enumerate() {
                    frame.narrow_row(rows.row(block * size + place), &mut rounder.row);
                    *rounded = rounder.round(simd, words);
                    rounded.error += frame.slop;
                }
            });
            Ok(())
        })?;
        Ok(Self { words, rounded })
    }

    /// Packs rows, and returns their steps, squared lengths and errors.
    fn pack(&self, lists @ [ids, next]: [&[u32]; 2], panel: &mut Panel<i32>) -> [Lanes<f32>; 3] {
        #[inline(always)]
        fn pack<S: Simd>(simd: S, panel: &mut Panel<i32>, rows: Matrix<i32>, lists: [&[u32]; 2]) {
            panel.pack_as::<S, S::i32s>(simd, rows, lists);
        }
        let mut lanes = [Lanes::default(); 3];
        for (lane, &id) in ids.iter().enumerate() {
            let Rounded { step, square, error, .. } = self.rounded[id as usize];
            (lanes[0][lane], lanes[1][lane], lanes[2][lane]) = (step, square, error);
            next.get(lane).inspect(|&&next| prefetch_line(&self.rounded, next as usize));
        }
        vectorized!(|simd| pack(simd, panel, self.words(), lists));
        lanes
    }

    /// For each query of the `signed` sketch: the `rows` surely inside a `shell`, and those that are in doubt.
    pub fn within(
        &self,
        signed: &Self,
        (queries, rows): (&[u32], &[u32]),
        shell: [f32; 2],
        panel: &mut Panel<i32>,
        [inside, doubtful]: [&mut [u64]; 2],
    ) {
        let lanes = self.pack([rows, &[]], panel);
        let mut masks = [[0; 2]; LANES];
        vectorized!(|simd| {
            let mut ending = Sides { queries, rounded: &signed.rounded, lanes, shell, masks: &mut masks };
            sweep(simd, Bytes, Rows::listed(signed.words(), queries), &panel.columns, rows.len(), &mut ending);
        });
        let used = first_lanes(rows.len());
        for (place, [inner, outer]) in masks[..queries.len()].iter().enumerate() {
            (inside[place], doubtful[place]) = (inner & used, !(inner | outer) & used);
        }
    }

    fn words(&self) -> Matrix<'_, i32> {
        Matrix::new(&self.words, self.words.len() / self.rounded.len())
    }
}
