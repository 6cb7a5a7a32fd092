//! Checked rows in the coordinates and float width that their metric needs.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::metric::Metric;
use super::scan::{Magnitudes, scan};
use super::tile::Measure;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights, in_either_width};
use crate::parallel::{Context, rows_per_task};
use crate::vectorized;

/// Float32 serves data whose largest value is in this range; outside it, squares leave float32's own.
const SINGLE_RANGE: std::ops::RangeInclusive<f64> = 1e-9..=1e15;
/// Beyond this many columns, float32 sums could miss the promised 2e-5.
const SINGLE_COLUMNS: usize = 16_384;

pub struct Points<'a, T: Float> {
    pub measure: Measure,
    /// The rows as given. Close calls go back to them.
    pub original: Table<'a>,
    values: Cow<'a, [T]>,
    has_blanks: OnceLock<bool>,
}

/// A float width to compute in.
pub trait Width: Float {
    /// The table's own values, if it has this width.
    fn borrow(table: Table<'_>) -> Option<Matrix<'_, Self>>;

    fn table(matrix: Matrix<'_, Self>) -> Table<'_>;
}

impl Width for f32 {
    fn table(matrix: Matrix<'_, f32>) -> Table<'_> {
        Table::Single(matrix)
    }

    fn borrow(table: Table<'_>) -> Option<Matrix<'_, f32>> {
        if let Table::Single(matrix) = table { Some(matrix) } else { None }
    }
}

impl Width for f64 {
    fn table(matrix: Matrix<'_, f64>) -> Table<'_> {
        Table::Double(matrix)
    }

    fn borrow(table: Table<'_>) -> Option<Matrix<'_, f64>> {
        if let Table::Double(matrix) = table { Some(matrix) } else { None }
    }
}

/// What a scan of all the tables in one call decided.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub metric: Metric,
    /// Whether to compute in float32.
    pub single: bool,
    smallest: f64,
}

/// Evaluates `$body` with `$width` as the float type that a [`Plan`] chose.
macro_rules! in_planned_width {
    ($plan:expr, |$width:ident| $body:expr) => {
        if $plan.single {
            type $width = f32;
            $body
        } else {
            type $width = f64;
            $body
        }
    };
}
pub(crate) use in_planned_width;

impl Plan {
    /// Checks named tables that will be measured against each other.
    pub fn new(context: &Context, metric: Metric, tables: &[(&str, Table)]) -> Result<Self> {
        let columns = same_columns(tables)?;
        let mut magnitudes = Magnitudes::NONE;
        for &(name, table) in tables {
            magnitudes = magnitudes.join(scan(context, table, name)?);
            if metric.is_spherical() {
                ensure!(columns == 2, "this metric takes 2 columns (latitude, longitude), but {name} has {columns}");
                let mut place = [0.0; 2];
                for row in 0..table.rows() {
                    table.read(row, &mut place);
                    metric.check_place(name, row, place)?;
                }
            }
        }
        let any_scale = metric.is_angular() || matches!(metric, Metric::Hamming | Metric::Jaccard);
        if !any_scale {
            magnitudes.check_scale()?;
        }
        let single = tables.iter().all(|(_, table)| table.is_single())
            && (any_scale || magnitudes.largest == 0.0 || SINGLE_RANGE.contains(&magnitudes.largest))
            && columns <= SINGLE_COLUMNS
            && !metric.is_spherical()
            && !matches!(metric, Metric::Minkowski(..1.0));
        Ok(Self { metric, single, smallest: magnitudes.smallest })
    }

    /// For rows whose values the caller checks itself.
    pub fn unchecked(metric: Metric, table: Table) -> Self {
        Self { metric, single: table.is_single(), smallest: f64::INFINITY }
    }

    /// The plan for a nearest search, which works in any width but leaves Euclidean distances squared.
    pub fn for_nearest(self, table: Table) -> Self {
        let underflows = self.metric == Metric::Euclidean && self.smallest * f64::ROUNDING < f64::UNDERFLOW;
        Self {
            metric: if underflows { Metric::Minkowski(2.0) } else { self.metric },
            single: table.is_single(),
            ..self
        }
    }

    /// Borrows the table where its metric and width allow, and otherwise makes one copy.
    pub fn points<'a, T: Width>(&self, context: &Context, table: Table<'a>) -> Result<Points<'a, T>> {
        let (metric, stored) = (self.metric, self.metric.coordinates(table.columns()).1);
        if let Some(matrix) = self.unchanged(table) {
            return Ok(self.restore(table, matrix.tail(0)));
        }
        let mut values = crate::memory::zeros(table.rows() * stored);
        let rows = rows_per_task(32 * stored);
        context.map(values.chunks_mut(rows * stored).enumerate(), |(block, values)| {
            embed(metric, table, block * rows.., values);
            Ok(())
        })?;
        Ok(self.restore(table, values))
    }

    /// The table, if it holds its stored coordinates itself.
    fn unchanged<'a, T: Width>(&self, table: Table<'a>) -> Option<Matrix<'a, T>> {
        T::borrow(table).filter(|_| self.metric.coordinates(table.columns()).1 == table.columns())
    }

    /// The stored coordinates of a few rows. For rows that are read just once, this saves a copy of them all.
    pub fn stored<'a, T: Width>(&self, table: Table<'a>, buffer: &'a mut Vec<T>) -> Matrix<'a, T> {
        self.unchanged(table).unwrap_or_else(|| {
            let stored = self.metric.coordinates(table.columns()).1;
            buffer.resize(table.rows() * stored, T::ZERO);
            embed(self.metric, table, 0.., buffer);
            Matrix::new(buffer, stored)
        })
    }

    /// Points whose stored coordinates are already worked out.
    pub fn restore<'a, T: Float>(&self, original: Table<'a>, values: impl Into<Cow<'a, [T]>>) -> Points<'a, T> {
        let depth = self.metric.coordinates(original.columns()).0;
        // Two different values are at least one rounding of the smaller apart.
        let measure = Measure { metric: self.metric, depth, guarded: self.smallest * T::ROUNDING < T::UNDERFLOW };
        Points { measure, original, values: values.into(), has_blanks: OnceLock::new() }
    }
}

pub fn same_columns(tables: &[(&str, Table)]) -> Result<usize> {
    let (first, columns) = (tables[0].0, tables[0].1.columns());
    for (name, table) in tables {
        ensure!(table.columns() == columns, "{first} has {columns} columns, but {name} has {}", table.columns());
    }
    Ok(columns)
}

/// Fills `out` with the stored coordinates of `rows`, worked out in float64.
pub fn embed<T: Float>(metric: Metric, table: Table, rows: impl Iterator<Item = usize>, out: &mut [T]) {
    let (stored, mut wide) = (metric.coordinates(table.columns()).1, Vec::new());
    in_either_width!(Table, table, |matrix| vectorized!(|simd| {
        for (row, out) in rows.zip(out.chunks_exact_mut(stored)) {
            metric.embed(simd, matrix.row(row), &mut wide, out);
        }
    }))
}

impl<T: Float> Points<'_, T> {
    /// Every stored coordinate.
    #[inline]
    pub fn stored(&self) -> Matrix<'_, T> {
        Matrix::new(&self.values, self.measure.metric.coordinates(self.original.columns()).1)
    }

    /// The coordinates that the kernel reads.
    #[inline]
    pub fn coordinates(&self) -> Matrix<'_, T> {
        self.stored().columns_in(0..self.measure.depth)
    }

    /// How far the stored coordinates of a row may lie from its true ones.
    pub fn rounding(&self) -> f64 {
        let metric = self.measure.metric;
        if metric.is_angular() || metric.is_spherical() { 2.0 * T::ROUNDING + 1e-15 } else { 0.0 }
    }

    /// Whether a row has no direction under an angular metric, which puts it at distance 1 from all others.
    #[inline]
    pub fn is_blank(&self, row: usize) -> bool {
        let depth = self.measure.depth;
        self.measure.metric.is_angular() && self.values[row * (depth + 1) + depth] != T::ZERO
    }

    pub fn has_blanks(&self) -> bool {
        self.measure.metric.is_angular()
            && *self.has_blanks.get_or_init(|| (0..self.original.rows()).any(|row| self.is_blank(row)))
    }

    /// `weights` with blank rows at zero, if there are such rows.
    pub fn without_blanks(&self, weights: Weights) -> Option<Vec<f64>> {
        let weight = |row| if self.is_blank(row) { 0.0 } else { weights.of(row) };
        self.has_blanks().then(|| (0..self.original.rows()).map(weight).collect())
    }

    /// Fills `out` with the stored coordinates of some rows, never rounded to float32.
    pub fn exact_rows(&self, ids: &[u32], out: &mut Vec<f64>) {
        out.resize(ids.len() * self.stored().columns(), 0.0);
        embed(self.measure.metric, self.original, ids.iter().map(|&id| id as usize), out);
    }

    /// The same rows under another metric with the same coordinates.
    pub fn measured_by(&self, metric: Metric) -> Points<'_, T> {
        Points {
            measure: Measure { metric, ..self.measure },
            original: self.original,
            values: (&*self.values).into(),
            has_blanks: self.has_blanks.clone(),
        }
    }
}
