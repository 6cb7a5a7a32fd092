//! Checked rows in the coordinates and float width that their metric needs.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::measure::Measure;
use super::plan::Plan;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::memory;

pub struct Points<'a, T: Float> {
    pub plan: Plan<'a>,
    /// The rows as given. Close calls go back to them.
    pub original: Table<'a>,
    values: Cow<'a, [T]>,
    stored_columns: usize,
    has_blanks: OnceLock<bool>,
}

impl<'a, T: Float> Points<'a, T> {
    pub(super) fn new(plan: Plan<'a>, original: Table<'a>, values: Cow<'a, [T]>) -> Self {
        Self { plan, original, values, stored_columns: plan.stored_columns(original), has_blanks: OnceLock::new() }
    }

    #[inline]
    pub fn measure(&self) -> &Measure<'a> {
        &self.plan.measure
    }

    /// Every stored coordinate.
    #[inline]
    pub fn stored(&self) -> Matrix<'_, T> {
        Matrix::new(&self.values, self.stored_columns)
    }

    /// The coordinates that the kernel reads.
    #[inline]
    pub fn coordinates(&self) -> Matrix<'_, T> {
        self.stored().columns_in(0..self.measure().depth)
    }

    /// How far the stored coordinates of a row may lie from its true ones.
    pub fn rounding(&self) -> f64 {
        self.plan.rounding::<T>()
    }

    /// Whether a row has no direction under a metric of directions, which puts it at distance 1 from all others.
    #[inline]
    pub fn is_blank(&self, row: usize) -> bool {
        self.measure().compares_directions() && self.values[(row + 1) * self.stored_columns - 1] != T::ZERO
    }

    /// Whether the measure may fail to put a row at distance 0 from itself.
    #[inline]
    pub fn may_miss_itself(&self, row: usize) -> bool {
        self.measure().allows.apart_from_itself || self.is_blank(row)
    }

    pub fn has_blanks(&self) -> bool {
        let any_blank = || (0..self.original.rows()).any(|row| self.is_blank(row));
        self.measure().compares_directions() && *self.has_blanks.get_or_init(any_blank)
    }

    /// `weights` with blank rows at zero, if there are such rows.
    pub fn without_blanks(&self, weights: Weights) -> Result<Option<Vec<f64>>> {
        let weight = |row| if self.is_blank(row) { 0.0 } else { weights.of(row) };
        self.has_blanks().then(|| memory::collected((0..self.original.rows()).map(weight))).transpose()
    }

    /// Fills `out` with the stored coordinates of some rows, never rounded to float32.
    pub fn exact_rows(&self, ids: &[u32], out: &mut Vec<f64>) -> Result<()> {
        memory::resize(out, ids.len() * self.stored_columns, 0.0)?;
        self.plan.embed(self.original, ids.iter().map(|&id| id as usize), out);
        Ok(())
    }

    /// The same rows under [`Measure::squared`].
    pub fn squared(&self) -> Points<'_, T> {
        let mut plan: Plan = self.plan;
        plan.measure = plan.measure.squared();
        Points::new(plan, self.original, Cow::Borrowed(&self.values))
    }
}
