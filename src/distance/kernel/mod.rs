//! The register kernel: the one loop that compares many rows with many rows (after Goto and van de Geijn 2008).
//!
//! Rows are read where they lie, one value at a time, and broadcast against the lanes of a packed panel. A pair's
//! terms are combined in column order, so its result depends on the two rows alone, not on where they stand in a
//! tile, and it is the same with the roles of the rows swapped.

pub mod formula;
pub mod pair;
pub mod panel;
pub mod ranking;
pub mod terms;

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::float::Float;
use crate::matrix::Matrix;
use crate::simd::Lanes;

/// Float sums restart after this many columns, which keeps float32 within its promised error on 16,384.
pub const RUN: usize = 256;

/// What the kernel sums over the columns of a pair.
pub trait Term<S: Simd>: Copy {
    type Element: Copy;
    type Vector: SimdBase<S, Element = Self::Element>;
    type Sum: Copy;
    /// Sums restart after this many columns and are then merged, which bounds their rounding error.
    const RUN: usize;
    /// A heavy term gains nothing from sharing loads, and would only grow the code.
    const HEAVY: bool = false;

    fn zero(self, simd: S) -> Self::Sum;
    fn add(self, sum: Self::Sum, column: usize, row: Self::Vector, lanes: Self::Vector) -> Self::Sum;
    fn merge(self, sum: Self::Sum, other: Self::Sum) -> Self::Sum;
}

/// What becomes of the sums while they are still in registers.
pub trait Ending<S: Simd, Sum> {
    /// Takes the sums of the `place`-th row against the vector of lanes that starts at `lane`.
    fn take(&mut self, place: usize, lane: usize, sum: Sum);
}

/// The rows that are broadcast: all of a matrix, or those listed.
#[derive(Clone, Copy)]
pub struct Rows<'a, E> {
    matrix: Matrix<'a, E>,
    ids: Option<&'a [u32]>,
}

impl<'a, E> Rows<'a, E> {
    #[inline(always)]
    pub fn all(matrix: Matrix<'a, E>) -> Self {
        Self { matrix, ids: None }
    }

    #[inline(always)]
    pub fn listed(matrix: Matrix<'a, E>, ids: &'a [u32]) -> Self {
        Self { matrix, ids: Some(ids) }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.ids.map_or(self.matrix.rows(), <[u32]>::len)
    }

    #[inline(always)]
    pub fn get(&self, place: usize) -> &'a [E] {
        self.matrix.row(self.ids.map_or(place, |ids| ids[place] as usize))
    }
}

impl<'a, T: Float> Rows<'a, T> {
    /// `U` is `T` under its own name.
    fn as_width<U: Float>(self) -> Rows<'a, U> {
        Rows { matrix: self.matrix.as_width(), ids: self.ids }
    }
}

/// Compares every row with the first `lanes` lanes of `columns`, rounded up to whole vectors.
///
/// Each lane meets the rows in order. Rows may be longer than `columns`; the rest is ignored.
#[inline(always)]
pub fn sweep<S: Simd, K: Term<S>>(
    simd: S,
    term: K,
    rows: Rows<K::Element>,
    columns: &[Lanes<K::Element>],
    lanes: usize,
    ending: &mut impl Ending<S, K::Sum>,
) {
    // Four rows by four vectors take half of 32 registers; with 16 registers there is room for two vectors.
    if const { K::HEAVY } {
        sweep_in_tiles::<S, K, 1, 2>(simd, term, rows, columns, lanes, ending);
    } else if const { size_of::<S::f32s>() == 64 || cfg!(target_arch = "aarch64") } {
        sweep_in_tiles::<S, K, 4, 4>(simd, term, rows, columns, lanes, ending);
    } else {
        sweep_in_tiles::<S, K, 4, 2>(simd, term, rows, columns, lanes, ending);
    }
}

#[inline(always)]
fn sweep_in_tiles<S: Simd, K: Term<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    term: K,
    rows: Rows<K::Element>,
    columns: &[Lanes<K::Element>],
    lanes: usize,
    ending: &mut impl Ending<S, K::Sum>,
) {
    let strip = VECTORS * K::Vector::LEN;
    for index in 0..crate::simd::LANES / strip {
        let lane = index * strip;
        if lane >= lanes {
            break;
        }
        if const { !K::HEAVY } && lanes - lane <= K::Vector::LEN {
            sweep_strip::<S, K, ROWS, 1>(simd, term, &rows, columns, lane, ending);
        } else {
            sweep_strip::<S, K, ROWS, VECTORS>(simd, term, &rows, columns, lane, ending);
        }
    }
}

#[inline(always)]
fn sweep_strip<S: Simd, K: Term<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    term: K,
    rows: &Rows<K::Element>,
    columns: &[Lanes<K::Element>],
    lane: usize,
    ending: &mut impl Ending<S, K::Sum>,
) {
    let count = rows.count();
    for tile in 0..count / ROWS {
        register_tile::<S, K, ROWS, VECTORS>(simd, term, rows, tile * ROWS, columns, lane, ending);
    }
    if const { ROWS > 1 } {
        for place in count - count % ROWS..count {
            register_tile::<S, K, 1, VECTORS>(simd, term, rows, place, columns, lane, ending);
        }
    }
}

#[inline(always)]
fn register_tile<S: Simd, K: Term<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    term: K,
    rows: &Rows<K::Element>,
    first: usize,
    columns: &[Lanes<K::Element>],
    lane: usize,
    ending: &mut impl Ending<S, K::Sum>,
) {
    let depth = columns.len();
    let mut sums = run::<S, K, ROWS, VECTORS>(simd, term, rows, first, columns, lane, 0..depth.min(K::RUN));
    if const { K::RUN < usize::MAX } {
        let mut start = K::RUN;
        while start < depth {
            let span = start..depth.min(start + K::RUN);
            let more = run::<S, K, ROWS, VECTORS>(simd, term, rows, first, columns, lane, span);
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    sums[row][vector] = term.merge(sums[row][vector], more[row][vector]);
                }
            }
            start += K::RUN;
        }
    }
    // Written out, because a loop that the compiler leaves rolled would push the sums out to memory.
    macro_rules! end_rows {
        ($($row:literal)+) => {$(
            if let Some(sums) = sums.get($row) {
                for vector in 0..VECTORS {
                    ending.take(first + $row, lane + vector * K::Vector::LEN, sums[vector]);
                }
            }
        )+};
    }
    const { assert!(ROWS <= 4) };
    end_rows!(0 1 2 3);
}

#[inline(always)]
fn run<S: Simd, K: Term<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    term: K,
    rows: &Rows<K::Element>,
    first: usize,
    columns: &[Lanes<K::Element>],
    lane: usize,
    span: Range<usize>,
) -> [[K::Sum; VECTORS]; ROWS] {
    let columns = &columns[span.clone()];
    let mut values: [&[K::Element]; ROWS] = [&[]; ROWS];
    for row in 0..ROWS {
        values[row] = &rows.get(first + row)[span.start..][..columns.len()];
    }
    let mut sums = [[term.zero(simd); VECTORS]; ROWS];
    for column in 0..columns.len() {
        for row in 0..ROWS {
            let value = K::Vector::splat(simd, values[row][column]);
            for vector in 0..VECTORS {
                let lanes = columns[column].load(simd, lane + vector * K::Vector::LEN);
                sums[row][vector] = term.add(sums[row][vector], span.start + column, value, lanes);
            }
        }
    }
    sums
}
