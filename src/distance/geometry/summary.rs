//! What a metric learns from rows. Summaries of blocks merge (Chan, Golub and LeVeque 1979).

use crate::distance::kernel::pair::add_scaled;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, in_either_width};
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::vectorized;

/// Blocks whose summaries are held at once.
const MAX_BLOCKS: usize = 128;

/// How much of the rows' spread a metric needs, beside their ranges.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    None,
    Variances,
    Covariances,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub rows: u64,
    /// Of each column, leaving missing values out.
    pub lows: Vec<f64>,
    pub highs: Vec<f64>,
    /// Empty, as is `scatter`, where no spread is needed.
    pub means: Vec<f64>,
    /// Summed products of offsets from the means: one for each column, or a square with its upper triangle filled.
    pub scatter: Vec<f64>,
}

impl Summary {
    pub(super) fn of(context: &Context, table: Table, spread: Spread) -> Result<Self> {
        let columns = table.columns();
        // With this many rows, a block's covariances take less memory than the block.
        let least = if spread == Spread::Covariances { 4 * columns } else { 1 };
        let size = rows_per_task(32 * columns).max(table.rows().div_ceil(MAX_BLOCKS)).max(least);
        let parts = context.map(blocks(table.rows(), size), |rows| {
            in_either_width!(Table, table.rows_in(rows), |block| Self::of_block(context, block, spread))
        })?;
        let mut summary = Self::default();
        parts.into_iter().for_each(|part| summary.merge(part));
        Ok(summary)
    }

    fn of_block<T: Float>(context: &Context, block: Matrix<T>, spread: Spread) -> Result<Self> {
        let mut lows = memory::filled(f64::INFINITY, block.columns())?;
        let mut highs = memory::filled(f64::NEG_INFINITY, block.columns())?;
        vectorized!(|_| for row in 0..block.rows() {
            for ((low, high), value) in lows.iter_mut().zip(&mut highs).zip(block.row(row)) {
                *low = low.lesser(value.to_f64());
                *high = high.greater(value.to_f64());
            }
        });
        let mut summary = Self { rows: block.rows() as u64, lows, highs, ..Self::default() };
        if spread != Spread::None {
            summary.means = means(block, &summary.lows)?;
            summary.scatter = scatter(context, block, &summary.means, spread)?;
        }
        Ok(summary)
    }

    /// Both are of the same columns, for the same metric.
    pub fn merge(&mut self, other: Self) {
        if self.rows == 0 {
            *self = other;
            return;
        }
        self.lows.iter_mut().zip(other.lows).for_each(|(low, other)| *low = low.min(other));
        self.highs.iter_mut().zip(other.highs).for_each(|(high, other)| *high = high.max(other));
        let share = other.rows as f64 / (self.rows + other.rows) as f64;
        let gaps: Vec<f64> = other.means.iter().zip(&self.means).map(|(other, mean)| other - mean).collect();
        add_scaled(&mut self.means, share, &gaps);
        add_scaled(&mut self.scatter, 1.0, &other.scatter);
        add_products(&mut self.scatter, self.rows as f64 * share, &gaps);
        self.rows += other.rows;
    }

    pub fn columns(&self) -> usize {
        self.lows.len()
    }

    /// The point within the rows' ranges that is nearest to zero. Moving it to zero makes no value larger, so it costs
    /// no digits, and it saves those of rows that lie far out.
    pub(super) fn origin(&self) -> Vec<f64> {
        let nearest = |(&low, &high): (&f64, &f64)| if low <= high { 0f64.clamp(low, high) } else { 0.0 };
        self.lows.iter().zip(&self.highs).map(nearest).collect()
    }

    /// For a summary that was read from a file.
    pub(super) fn check_shape(&self, spread: Spread) -> Result<()> {
        let columns = self.columns();
        let expected = match spread {
            Spread::None => [0, 0],
            Spread::Variances => [columns, columns],
            Spread::Covariances => [columns, columns * columns],
        };
        let agrees = self.highs.len() == columns && [self.means.len(), self.scatter.len()] == expected;
        ensure!(agrees && columns > 0, "the parts of what the metric learned differ in size");
        Ok(())
    }
}

/// Summed as offsets from `lows`, so that a constant column's mean is its value.
fn means<T: Float>(block: Matrix<T>, lows: &[f64]) -> Result<Vec<f64>> {
    let mut sums = memory::zeros::<f64>(block.columns())?;
    vectorized!(|_| for row in 0..block.rows() {
        for ((sum, low), value) in sums.iter_mut().zip(lows).zip(block.row(row)) {
            *sum += value.to_f64() - low;
        }
    });
    sums.iter_mut().zip(lows).for_each(|(sum, low)| *sum = low + *sum / block.rows() as f64);
    Ok(sums)
}

fn scatter<T: Float>(context: &Context, block: Matrix<T>, means: &[f64], spread: Spread) -> Result<Vec<f64>> {
    let columns = block.columns();
    let mut scatter = memory::zeros(if spread == Spread::Covariances { columns * columns } else { columns })?;
    let mut offsets = memory::zeros::<f64>(columns)?;
    let mut pacer = context.pacer(8 * scatter.len());
    vectorized!(|_| {
        for row in 0..block.rows() {
            pacer.step()?;
            for ((offset, mean), value) in offsets.iter_mut().zip(means).zip(block.row(row)) {
                *offset = value.to_f64() - mean;
            }
            add_products(&mut scatter, 1.0, &offsets);
        }
        Ok(())
    })?;
    Ok(scatter)
}

/// Adds `weight` times the products of `offsets`, in the layout that `scatter` has.
#[inline(always)]
fn add_products(scatter: &mut [f64], weight: f64, offsets: &[f64]) {
    if scatter.len() == offsets.len() {
        scatter.iter_mut().zip(offsets).for_each(|(sum, offset)| *sum += weight * offset * offset);
        return;
    }
    for (column, sums) in scatter.chunks_exact_mut(offsets.len()).enumerate() {
        add_scaled(&mut sums[column..], weight * offsets[column], &offsets[column..]);
    }
}
