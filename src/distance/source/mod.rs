//! Where an algorithm gets its distances: from points, a matrix or a function.

pub mod function;
pub mod graph;
pub mod matrix;
mod points;
pub mod space;

use std::ops::Range;

pub use self::points::undefined_pair;
use super::geometry::Points;
use super::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};

/// Rows in one tile: with the panel, it stays in the first-level cache.
pub const TILE_ROWS: usize = 32;
/// A given distance may lie below zero by this share of the largest, or of 1: a few roundings of float32.
const NEGATIVE_BY_ROUNDING: f64 = 1e-6;

/// Finite distances, none negative, from rows `0..rows()` to targets `0..targets()`.
///
/// The methods that cluster or score take a source of one table. Its targets are its rows, and its distances are
/// symmetric and zero from a row to itself.
pub trait Source<T: Float>: Sync {
    fn rows(&self) -> usize;

    fn targets(&self) -> usize {
        self.rows()
    }

    /// About how many kernel terms one distance costs.
    fn cost(&self) -> usize;

    fn obeys_triangle_inequality(&self) -> bool {
        false
    }

    /// The coordinates behind the distances of one table, for shortcuts that need them.
    fn points(&self) -> Option<&Points<'_, T>> {
        None
    }

    /// All distances of one table, where they are stored. Those that should be zero may hold rounding noise.
    fn matrix(&self) -> Option<Matrix<'_, T>> {
        None
    }

    /// Makes up to 64 targets the lanes of later tiles.
    fn pack(&self, ids: &[u32], panel: &mut Panel<T>) {
        panel.set_ids(ids);
        panel.columns.clear();
    }

    /// Writes the distance from each of the rows `ids` to each packed target: `out[place][lane]`.
    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()>;
}

/// Some rows of a source, numbered by their places in the list.
pub struct Subset<'a, T> {
    pub whole: &'a dyn Source<T>,
    pub rows: &'a [u32],
}

impl<T> Subset<'_, T> {
    fn translate(&self, places: &[u32]) -> Vec<u32> {
        places.iter().map(|&place| self.rows[place as usize]).collect()
    }
}

impl<T: Float> Source<T> for Subset<'_, T> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn cost(&self) -> usize {
        self.whole.cost()
    }

    fn pack(&self, ids: &[u32], panel: &mut Panel<T>) {
        self.whole.pack(&self.translate(ids), panel);
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        self.whole.tile(&self.translate(ids), panel, out)
    }
}

/// One thread's buffers for sweeping a source.
#[derive(Default)]
pub struct Sweeper<T: Float> {
    pub panel: Panel<T>,
    tile: Vec<Lanes<T>>,
}

impl<T: Float> Sweeper<T> {
    /// Measures `ids` against the packed panel, and hands `reduce` each tile with its first row's place in `ids`.
    pub fn against_panel(
        &mut self,
        context: &Context,
        source: &dyn Source<T>,
        ids: &[u32],
        mut reduce: impl FnMut(usize, &mut [Lanes<T>]),
    ) -> Result<()> {
        self.tile.resize(self.tile.len().max(ids.len().min(TILE_ROWS)), Lanes::default());
        let mut pacer = context.pacer(TILE_ROWS * LANES * source.cost());
        for (index, ids) in ids.chunks(TILE_ROWS).enumerate() {
            pacer.step()?;
            source.tile(ids, &self.panel, &mut self.tile)?;
            reduce(index * TILE_ROWS, &mut self.tile[..ids.len()]);
        }
        Ok(())
    }

    /// Measures `ids` against `others`, and hands `reduce` each tile with its first row's place in `ids` and the
    /// places in `others` of its lanes.
    pub fn sweep(
        &mut self,
        context: &Context,
        source: &dyn Source<T>,
        ids: &[u32],
        others: &[u32],
        mut reduce: impl FnMut(usize, Range<usize>, &mut [Lanes<T>]),
    ) -> Result<()> {
        let mut pacer = context.pacer(ids.len().max(TILE_ROWS) * LANES * source.cost());
        for (index, others) in others.chunks(LANES).enumerate() {
            pacer.step()?;
            source.pack(others, &mut self.panel);
            let lanes = index * LANES..index * LANES + others.len();
            self.against_panel(context, source, ids, |place, tile| reduce(place, lanes.clone(), tile))?;
        }
        Ok(())
    }
}
