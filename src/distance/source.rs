//! Where an algorithm gets the distances among one set of rows.

use super::kernel::Rows;
use super::panel::Panel;
use super::points::Points;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};

/// Rows in one tile: with the panel, it stays in the first-level cache.
pub const TILE_ROWS: usize = 32;

/// Symmetric distances among rows `0..rows()`, zero from a row to itself.
pub trait Source<T: Float>: Sync {
    fn rows(&self) -> usize;

    /// About how many kernel terms one distance costs.
    fn cost(&self) -> usize;

    fn obeys_triangle_inequality(&self) -> bool {
        false
    }

    /// The coordinates behind the distances, for shortcuts that need them.
    fn points(&self) -> Option<&Points<'_, T>> {
        None
    }

    /// All distances, where they are stored. The diagonal may hold rounding noise.
    fn matrix(&self) -> Option<Matrix<'_, T>> {
        None
    }

    /// Makes up to 64 rows the lanes of later tiles.
    fn pack(&self, ids: &[u32], panel: &mut Panel<T>) {
        panel.set_ids(ids);
        panel.columns.clear();
    }

    /// Writes the distance from each of `ids` to each packed row: `out[place][lane]`.
    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()>;
}

/// Some rows of a source, numbered by their places in the list.
pub struct Subset<'a, T>(pub &'a dyn Source<T>, pub &'a [u32]);

impl<T> Subset<'_, T> {
    fn translate(&self, places: &[u32]) -> Vec<u32> {
        places.iter().map(|&place| self.1[place as usize]).collect()
    }
}

impl<T: Float> Source<T> for Subset<'_, T> {
    fn rows(&self) -> usize {
        self.1.len()
    }

    fn cost(&self) -> usize {
        self.0.cost()
    }

    fn pack(&self, ids: &[u32], panel: &mut Panel<T>) {
        self.0.pack(&self.translate(ids), panel);
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        self.0.tile(&self.translate(ids), panel, out)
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
        for (index, ids) in ids.chunks(TILE_ROWS).enumerate() {
            if index % 64 == 63 {
                context.check()?;
            }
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
        mut reduce: impl FnMut(usize, std::ops::Range<usize>, &mut [Lanes<T>]),
    ) -> Result<()> {
        for (index, others) in others.chunks(LANES).enumerate() {
            if index % 32 == 31 {
                context.check()?;
            }
            source.pack(others, &mut self.panel);
            let lanes = index * LANES..index * LANES + others.len();
            self.against_panel(context, source, ids, |place, tile| reduce(place, lanes.clone(), tile))?;
        }
        Ok(())
    }
}

impl<T: Float> Source<T> for Points<'_, T> {
    fn rows(&self) -> usize {
        self.original.rows()
    }

    fn cost(&self) -> usize {
        self.measure.depth + 8
    }

    fn obeys_triangle_inequality(&self) -> bool {
        self.measure.metric.obeys_triangle_inequality()
    }

    fn points(&self) -> Option<&Points<'_, T>> {
        Some(self)
    }

    fn pack(&self, ids: &[u32], panel: &mut Panel<T>) {
        panel.pack(self.stored(), ids);
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        self.measure.tile(Rows::listed(self.stored(), ids), panel, out);
        if self.measure.metric.is_angular() {
            for (id, out) in ids.iter().zip(out).filter(|(id, _)| self.is_blank(**id as usize)) {
                panel.ids.iter().zip(out.iter_mut()).filter(|(other, _)| *other == id).for_each(|(_, d)| *d = T::ZERO);
            }
        }
        Ok(())
    }
}
