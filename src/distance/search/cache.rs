//! All distances of a source of one table, worked out once.

use super::pairwise::symmetric;
use crate::distance::kernel::panel::Panel;
use crate::distance::source::Source;
use crate::distance::source::matrix::Precomputed;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory::{self, Lease};
use crate::parallel::Context;
use crate::simd::Lanes;

pub struct Cache<'a, T> {
    values: Vec<T>,
    rows: usize,
    _lease: Lease<'a>,
    obeys_triangle_inequality: bool,
}

impl<'a, T: Float> Cache<'a, T> {
    /// `None` if it does not fit in the call's budget.
    pub fn new(context: &Context<'a>, source: &dyn Source<T>) -> Result<Option<Self>> {
        let rows = source.rows();
        let Some(lease) = context.caches().lease((rows * rows).saturating_mul(size_of::<T>())) else { return Ok(None) };
        let mut values = memory::zeros(rows * rows)?;
        symmetric(context, source, &mut values)?;
        Ok(Some(Self { values, rows, _lease: lease, obeys_triangle_inequality: source.obeys_triangle_inequality() }))
    }

    fn stored(&self) -> Precomputed<'_, T> {
        Precomputed { distances: Matrix::new(&self.values, self.rows), columns: None }
    }
}

impl<T: Float> Source<T> for Cache<'_, T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cost(&self) -> usize {
        self.stored().cost()
    }

    fn obeys_triangle_inequality(&self) -> bool {
        self.obeys_triangle_inequality
    }

    fn matrix(&self) -> Option<Matrix<'_, T>> {
        Some(self.stored().distances)
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        self.stored().tile(ids, panel, out)
    }
}
