//! Borrowed row-major tables, and the weights of their rows.

use std::ops::Range;

use crate::error::{Error, Place, Result, ensure};
use crate::float::Float;
use crate::memory;

/// Rows are numbered in 32 bits, which halves the size of every index list.
pub const MAX_ROWS: usize = i32::MAX as usize;

#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    values: &'a [T],
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    #[inline(always)]
    pub fn new(values: &'a [T], columns: usize) -> Self {
        assert!(columns > 0 && values.len().is_multiple_of(columns));
        Self { values, rows: values.len() / columns, columns, stride: columns }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// How many values apart the rows start.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.stride
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.stride..][..self.columns]
    }

    /// Starts loading a row. Of a long one only the start, since the processor follows on from there.
    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        crate::simd::prefetch(&self.tail(row)[..self.columns.min(512 / size_of::<T>())]);
    }

    /// All values from the start of `row` on, so that a vector load can run past the row's end.
    #[inline(always)]
    pub fn tail(&self, row: usize) -> &'a [T] {
        &self.values[row * self.stride..]
    }

    pub fn rows_in(self, rows: Range<usize>) -> Self {
        Self { values: &self.values[rows.start * self.stride..rows.end * self.stride], rows: rows.len(), ..self }
    }

    #[inline(always)]
    pub fn columns_in(self, columns: Range<usize>) -> Self {
        assert!(columns.end <= self.columns);
        Self { values: &self.values[columns.start..], columns: columns.len(), ..self }
    }
}

impl<'a, T: Float> Matrix<'a, T> {
    /// For generic code that has found `U` to be `T`.
    pub fn as_width<U: Float>(self) -> Matrix<'a, U> {
        assert_eq!(T::IS_SINGLE, U::IS_SINGLE);
        Matrix {
            values: bytemuck::cast_slice(self.values),
            rows: self.rows,
            columns: self.columns,
            stride: self.stride,
        }
    }

    /// A dense copy of the given rows, in any float width.
    pub fn gather<U: Float>(&self, ids: &[u32]) -> Result<Vec<U>> {
        let mut values = memory::with_capacity(ids.len() * self.columns)?;
        for &id in ids {
            values.extend(self.row(id as usize).iter().map(|value| value.cast::<U>()));
        }
        Ok(values)
    }
}

/// A table as the user gave it, in either float width.
#[derive(Clone, Copy, Debug)]
pub enum Table<'a> {
    Single(Matrix<'a, f32>),
    Double(Matrix<'a, f64>),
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

/// Evaluates `$body` on whichever variant of a `Single`/`Double` enum is present.
macro_rules! in_either_width {
    ($kind:ident, $value:expr, |$inner:pat_param| $body:expr) => {
        match $value {
            $kind::Single($inner) => $body,
            $kind::Double($inner) => $body,
        }
    };
}
pub(crate) use in_either_width;

impl Table<'_> {
    pub fn rows(&self) -> usize {
        in_either_width!(Table, self, |matrix| matrix.rows())
    }

    pub fn columns(&self) -> usize {
        in_either_width!(Table, self, |matrix| matrix.columns())
    }

    pub fn rows_in(self, rows: Range<usize>) -> Self {
        match self {
            Self::Single(matrix) => Self::Single(matrix.rows_in(rows)),
            Self::Double(matrix) => Self::Double(matrix.rows_in(rows)),
        }
    }

    pub fn is_single(&self) -> bool {
        matches!(self, Self::Single(_))
    }

    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        in_either_width!(Table, self, |matrix| matrix.row(row)[column].to_f64())
    }

    /// Copies a row into `out`, in float64.
    #[inline(always)]
    pub fn read(&self, row: usize, out: &mut [f64]) {
        in_either_width!(Table, self, |matrix| {
            for (out, value) in out.iter_mut().zip(matrix.row(row)) {
                *out = value.to_f64();
            }
        })
    }

    pub fn gather(&self, ids: &[u32]) -> Result<Vec<f64>> {
        in_either_width!(Table, self, |matrix| matrix.gather(ids))
    }

    /// `value` as this table's float width would store it.
    pub fn round(&self, value: f64) -> f64 {
        if self.is_single() { f64::from(value as f32) } else { value }
    }
}

/// How much each row counts. Without a list, every row counts once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Weights<'a>(pub Option<&'a [f64]>);

impl<'a> Weights<'a> {
    /// Keeps every weighted sum of squares finite.
    const LIMIT: f64 = 1e40;

    pub fn checked(weights: Option<&'a [f64]>, rows: usize) -> Result<Self> {
        if let Some(weights) = weights {
            ensure!(weights.len() == rows, "sample_weight has {} entries, but there are {rows} rows", weights.len());
            for (row, weight) in weights.iter().enumerate() {
                if !(0.0..=Self::LIMIT).contains(weight) {
                    let finding = format!("sample_weight is {weight:?}");
                    let advice = "weights must be finite, non-negative and at most 1e40";
                    return Err(Error::flawed("sample_weight", row, Place::WholeRow, finding, advice));
                }
            }
            ensure!(weights.iter().any(|&weight| weight > 0.0), "sample_weight is zero for all rows");
        }
        Ok(Self(weights))
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> f64 {
        self.0.map_or(1.0, |weights| weights[row])
    }
}

/// The numbers of all rows of a table.
pub fn all_ids(rows: usize) -> Result<Vec<u32>> {
    memory::collected(0..rows as u32)
}

/// The numbers of a task's consecutive rows.
pub fn ids(rows: Range<usize>) -> Vec<u32> {
    (rows.start as u32..rows.end as u32).collect()
}

/// Rows sorted by label, each label's rows in their first order.
pub struct Groups {
    pub order: Vec<u32>,
    starts: Vec<usize>,
}

impl Groups {
    /// Rows whose label is `count` or more belong to no group.
    pub fn new(labels: &[u32], count: usize) -> Result<Self> {
        let mut starts = memory::zeros::<usize>(count + 1)?;
        for &label in labels.iter().filter(|&&label| (label as usize) < count) {
            starts[label as usize + 1] += 1;
        }
        for group in 0..count {
            starts[group + 1] += starts[group];
        }
        let mut order = memory::filled(0, starts[count])?;
        let mut next = memory::copied(&starts[..count])?;
        for (row, &label) in labels.iter().enumerate() {
            if let Some(place) = next.get_mut(label as usize) {
                order[*place] = row as u32;
                *place += 1;
            }
        }
        Ok(Self { order, starts })
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a group stands in `order`.
    pub fn span(&self, group: usize) -> Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }

    pub fn members(&self, group: usize) -> &[u32] {
        &self.order[self.span(group)]
    }
}
