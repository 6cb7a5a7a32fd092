//! Sorts rows into the order of a KD-tree, by splitting each node at the median of the column that varies most.

use std::cmp::Ordering;

use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;
use crate::simd::LANES;

/// Rows that choose a node's column. The choice affects speed alone.
const SAMPLE: usize = 24;
/// A median that this many of the sample share has enough ties to be worth keeping in order.
const MANY_TIES: usize = 4;
/// A subtree is one task if it has at most this many rows.
const TASK_ROWS: usize = 1 << 13;

/// How many of a node's leaves its left child has.
#[inline]
pub fn middle_leaf(leaves: usize) -> usize {
    leaves / 2
}

/// A row's values where they fit, so that no split has to fetch them; or else the one that is being split on.
#[derive(Clone, Copy)]
struct Record<T, const WIDTH: usize> {
    values: [T; WIDTH],
    row: u32,
}

#[allow(unsafe_code)]
// SAFETY: zero is a valid float and a valid row.
unsafe impl<T: Float, const WIDTH: usize> bytemuck::Zeroable for Record<T, WIDTH> {}

pub fn sort<T: Float>(context: &Context, rows: Matrix<T>, order: &mut [u32]) -> Result<()> {
    if order.len() <= LANES {
        return Ok(());
    }
    let mut random = Random::new(0, 0);
    let direction = (0..rows.columns()).map(|_| random.unit()).collect();
    match rows.columns() {
        2 => Splitter::<T, 2> { rows, direction }.sort(context, order),
        3 => Splitter::<T, 3> { rows, direction }.sort(context, order),
        4 => Splitter::<T, 4> { rows, direction }.sort(context, order),
        _ => Splitter::<T, 1> { rows, direction }.sort(context, order),
    }
}

struct Splitter<'a, T, const WIDTH: usize> {
    rows: Matrix<'a, T>,
    /// Rows that tie are ordered along this, so that those that also agree elsewhere stay on one side.
    direction: Vec<f64>,
}

type Halves<'a, T, const WIDTH: usize> = [&'a mut [Record<T, WIDTH>]; 2];

impl<T: Float, const WIDTH: usize> Splitter<'_, T, WIDTH> {
    fn sort(&self, context: &Context, order: &mut [u32]) -> Result<()> {
        let mut records: Vec<Record<T, WIDTH>> = memory::zeros(order.len())?;
        context.map(records.chunks_mut(TASK_ROWS).zip(order.chunks(TASK_ROWS)), |(records, ids)| {
            for (record, &row) in records.iter_mut().zip(ids) {
                *record = Record { values: std::array::from_fn(|column| self.rows.row(row as usize)[column]), row };
            }
            Ok(())
        })?;
        // At most a few hundred tasks, each of which then works within the cache.
        let task_rows = TASK_ROWS.max(order.len() / 128);
        let mut level = vec![&mut records[..]];
        while !level.is_empty() {
            let halves = context.map_with(level, |sums, records| {
                if records.len() > task_rows {
                    return Ok(self.split(records, sums));
                }
                self.split_down(records, sums);
                Ok(None)
            })?;
            level = halves.into_iter().flatten().flatten().collect();
        }
        order.iter_mut().zip(records).for_each(|(row, record)| *row = record.row);
        Ok(())
    }

    fn split_down(&self, records: &mut [Record<T, WIDTH>], sums: &mut Vec<[f64; 2]>) {
        for half in self.split(records, sums).into_iter().flatten() {
            self.split_down(half, sums);
        }
    }

    fn carries_rows(&self) -> bool {
        self.rows.columns() == WIDTH
    }

    /// `None` for a leaf.
    fn split<'a>(&self, records: &'a mut [Record<T, WIDTH>], sums: &mut Vec<[f64; 2]>) -> Option<Halves<'a, T, WIDTH>> {
        let middle = middle_leaf(records.len().div_ceil(LANES)) * LANES;
        if middle == 0 {
            return None;
        }
        let sample: [&[T]; SAMPLE] = std::array::from_fn(|at| {
            let record = &records[(2 * at + 1) * records.len() / (2 * SAMPLE)];
            if self.carries_rows() { &record.values[..] } else { self.rows.row(record.row as usize) }
        });
        let column = widest_column(sample, sums);
        let sampled = sample.map(|row| row[column]);
        if !self.carries_rows() {
            records.iter_mut().for_each(|record| record.values[0] = self.rows.row(record.row as usize)[column]);
        }
        let key = |record: &Record<T, WIDTH>| record.values[column.min(WIDTH - 1)];
        let median = key(records.select_nth_unstable_by(middle, |a, b| compare(key(a), key(b))).1);
        if sampled.iter().filter(|&&value| value == median).count() >= MANY_TIES {
            let (left, right) = records.split_at_mut(middle);
            let first_tie = partition(left, |record| key(record) != median);
            let end_of_ties = middle + partition(right, |record| key(record) == median);
            self.order_ties(&mut records[first_tie..end_of_ties], middle - first_tie);
        }
        Some(records.split_at_mut(middle).into())
    }

    fn order_ties(&self, ties: &mut [Record<T, WIDTH>], middle: usize) {
        let origin = self.rows.row(ties[0].row as usize);
        let along = |row: &[T]| -> f64 {
            row.iter()
                .zip(origin)
                .zip(&self.direction)
                .map(|((&value, &origin), factor)| (value - origin).to_f64() * factor)
                .sum()
        };
        if self.carries_rows() {
            ties.select_nth_unstable_by(middle, |a, b| compare(along(&a.values), along(&b.values)));
        } else {
            ties.iter_mut().for_each(|tie| tie.values[0] = T::from_f64(along(self.rows.row(tie.row as usize))));
            ties.select_nth_unstable_by(middle, |a, b| compare(a.values[0], b.values[0]));
        }
    }
}

/// Takes no branch where only `Less` is asked for, as in selection.
#[inline(always)]
fn compare<T: Float>(a: T, b: T) -> Ordering {
    if a < b { Ordering::Less } else { (a > b).cmp(&false) }
}

/// Moves the items that `go_first` to the front, and returns how many there are.
fn partition<E>(items: &mut [E], go_first: impl Fn(&E) -> bool) -> usize {
    let mut count = 0;
    for place in 0..items.len() {
        let goes = go_first(&items[place]);
        items.swap(count, place);
        count += usize::from(goes);
    }
    count
}

/// `sums` is a buffer for each column's summed offsets and squares.
fn widest_column<T: Float>(sample: [&[T]; SAMPLE], sums: &mut Vec<[f64; 2]>) -> usize {
    sums.clear();
    sums.resize(sample[0].len(), [0.0; 2]);
    for row in sample {
        for ([offsets, squares], (&value, &first)) in sums.iter_mut().zip(row.iter().zip(sample[0])) {
            let offset = (value - first).to_f64();
            *offsets += offset;
            *squares += offset * offset;
        }
    }
    let scatter = |column: usize| sums[column][1] - sums[column][0].powi(2) / SAMPLE as f64;
    (0..sums.len()).max_by(|&a, &b| scatter(a).total_cmp(&scatter(b))).unwrap_or_default()
}
