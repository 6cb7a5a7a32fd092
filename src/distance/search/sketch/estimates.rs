//! Estimates of the distances from one panel of rows to all targets, and the bounds that follow from them.
//!
//! An estimate is |y|² - 2x·y for a rounded row x and a rounded target y: their squared distance, less what is the same
//! for all targets.

use fearless_simd::prelude::*;

use super::rounding::{Encoding, Rounder, words_per_row};
use super::{ByteProducts, EXPANSION_ERROR, RoundedLanes, Sketch};
use crate::distance::kernel::panel::Panel;
use crate::distance::kernel::ranking::Ranking;
use crate::distance::kernel::{Ending, Rows, sweep};
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::simd::{LANES, Lanes, set_bits};
use crate::vectorized;

/// The least and the greatest that a true distance can be.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: f32,
    pub high: f32,
}

/// What turns a dot product with one target into an estimate.
#[derive(Clone, Copy)]
struct Coefficients {
    /// -2 times the target's step.
    factor: f32,
    /// Its squared length.
    square: f32,
    /// What the rows' bias adds to the dot product.
    bias: i32,
}

/// The targets, as signed bytes.
pub struct TargetSketch {
    words: Vec<i32>,
    coefficients: Vec<Coefficients>,
    largest_error: f32,
    /// The largest ratio of error to length: the better bound when one target lies far out.
    error_ratio: f32,
}

impl TargetSketch {
    /// `None` if a target is out of range, or there is no room.
    pub fn new(targets: Matrix<f32>) -> Option<Self> {
        let columns = targets.columns();
        let row_words = words_per_row(columns);
        // The budget also keeps one sweep over all targets short enough to go without a check for cancellation.
        if !memory::affords(targets.rows() * (columns + size_of::<Lanes<f32>>())) {
            return None;
        }
        let mut rounder = Rounder::new(columns, Encoding::signed()?);
        let mut sketch = Self {
            words: memory::zeros(targets.rows() * row_words).ok()?,
            coefficients: memory::with_capacity(targets.rows()).ok()?,
            largest_error: 0.0,
            error_ratio: 0.0,
        };
        vectorized!(|simd| {
            for (target, words) in sketch.words.chunks_exact_mut(row_words).enumerate() {
                rounder.row[..columns].copy_from_slice(targets.row(target));
                let rounded = rounder.round(simd, words);
                if rounded.error.is_nan() {
                    return None;
                }
                let factor = -2.0 * rounded.step;
                sketch.coefficients.push(Coefficients { factor, square: rounded.square, bias: rounded.bias });
                sketch.largest_error = sketch.largest_error.max(rounded.error);
                sketch.error_ratio = sketch.error_ratio.max(rounded.error / rounded.square.sqrt());
            }
            Some(())
        })?;
        Some(sketch)
    }

    /// At least the error of any target that is no longer than `length`.
    #[inline(always)]
    fn error_up_to(&self, length: f32) -> f32 {
        self.largest_error.lesser(self.error_ratio * length)
    }
}

/// Turns dot products into estimates, and both ranks and stores them.
struct Expansion<'a> {
    targets: &'a [Coefficients],
    steps: Lanes<f32>,
    tile: &'a mut [Lanes<f32>],
    ranking: Ranking,
}

impl<S: Simd> Ending<S, S::i32s> for Expansion<'_> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, dot: S::i32s) {
        let target = self.targets[place];
        let scale = self.steps.at(dot.token(), lane) * target.factor;
        let estimate = (dot - target.bias).to_float::<S::f32s>().mul_add(scale, target.square);
        self.tile[place].store(lane, estimate);
        Ending::<S, S::f32s>::take(&mut self.ranking, place, lane, estimate);
    }
}

/// A target, with the lanes that may be near it.
#[derive(Clone, Copy, Default)]
pub struct Candidate {
    pub target: usize,
    pub lanes: u64,
}

/// One panel of rows against all targets.
#[derive(Default)]
pub struct Estimates {
    panel: Panel<i32>,
    rows: RoundedLanes,
    /// A row for each target.
    pub(super) tile: Vec<Lanes<f32>>,
    candidates: Vec<Candidate>,
}

impl Estimates {
    /// Estimates every pair of the rows `ids` and a target, and ranks each lane's estimates. `None` if there is no room.
    pub fn fill(&mut self, rows: &Sketch, targets: &TargetSketch, [ids, next]: [&[u32]; 2]) -> Option<Ranking> {
        let count = targets.coefficients.len();
        memory::resize(&mut self.tile, count, Lanes::default()).ok()?;
        self.candidates.clear();
        memory::make_room(&mut self.candidates, count).ok()?;
        self.panel.make_room(rows.words().columns()).ok()?;
        self.rows = rows.pack([ids, next], &mut self.panel);

        let steps = self.rows.steps;
        let tile = &mut self.tile[..];
        let columns = &self.panel.columns[..];
        vectorized!(|simd| {
            let words = Rows::all(Matrix::new(&targets.words, columns.len()));
            let mut expansion = Expansion { targets: &targets.coefficients, steps, tile, ranking: Ranking::default() };
            sweep(simd, ByteProducts, words, columns, ids.len(), &mut expansion);
            Some(expansion.ranking)
        })
    }

    /// What [`Self::list`] found.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// How many pairs [`Self::list`] found.
    pub fn pairs(&self) -> usize {
        self.candidates.iter().map(|candidate| candidate.lanes.count_ones() as usize).sum()
    }

    /// At least the squared length of a lane's row in the frame.
    #[inline(always)]
    pub fn squared_length(&self, lane: usize) -> f32 {
        (self.rows.squares[lane].sqrt() + self.rows.errors[lane]).powi(2)
    }

    /// The lanes whose rows lost less than `reach` to rounding.
    pub fn sharper_than(&self, reach: &Lanes<f32>) -> u64 {
        vectorized!(|simd| self.rows.errors.below(simd, reach))
    }

    /// The distances that a lane's estimate allows.
    #[inline(always)]
    pub fn bounds(&self, targets: &TargetSketch, lane: usize, estimate: f32) -> Bounds {
        let row_square = self.rows.squares[lane];
        let row_error = self.rows.errors[lane];
        let square = estimate + row_square;
        let margin = EXPANSION_ERROR * (row_square + square.abs());
        // So far between the rounded rows. A target is no longer than the row and their distance together.
        let low = (square - margin).greater(0.0).sqrt();
        let high = (square + margin).sqrt();
        Bounds {
            low: low - (row_error + targets.error_up_to(row_square.sqrt() + low)),
            high: high + (row_error + targets.error_up_to(row_square.sqrt() + high)),
        }
    }

    /// Lists the pairs among `lanes` whose true distance may be within `reach`, but for each lane's `known` target.
    pub fn list(&mut self, targets: &TargetSketch, reach: &Lanes<f32>, lanes: u64, known: Option<&Lanes<i32>>) {
        if let Some(known) = known {
            for lane in set_bits(lanes) {
                self.tile[known[lane] as usize][lane] = f32::INFINITY;
            }
        }
        vectorized!(|simd| {
            let limits = self.limits(targets, reach);
            self.list_below(simd, &limits, lanes);
        })
    }

    /// The inverse of [`Self::bounds`]: for each lane, the estimate from which on a target is surely out of `reach`.
    #[inline(always)]
    fn limits(&self, targets: &TargetSketch, reach: &Lanes<f32>) -> Lanes<f32> {
        // Once for the estimate, and once for working out the limit.
        const MARGIN: f32 = 2.0 * EXPANSION_ERROR;
        let kept_share = (1.0 - targets.error_ratio).max(0.0);
        let mut limits = Lanes::default();
        for lane in 0..LANES {
            let row_square = self.rows.squares[lane];
            let reach = reach[lane] + self.rows.errors[lane];
            let by_largest_error = reach + targets.largest_error;
            let by_error_ratio = (reach + targets.error_ratio * row_square.sqrt()) / kept_share;
            let distance = by_largest_error.lesser(by_error_ratio);
            limits[lane] = distance * distance * (1.0 + MARGIN) - row_square * (1.0 - MARGIN);
        }
        limits
    }

    #[inline(always)]
    fn list_below<S: Simd>(&mut self, simd: S, limits: &Lanes<f32>, lanes: u64) {
        // Every target is written and only the near ones are kept, since a branch could not be foreseen.
        self.candidates.resize(self.tile.len(), Candidate::default());
        let mut kept = 0;
        for (target, estimates) in self.tile.iter().enumerate() {
            let near = estimates.below(simd, limits) & lanes;
            self.candidates[kept] = Candidate { target, lanes: near };
            kept += usize::from(near != 0);
        }
        self.candidates.truncate(kept);
    }
}
