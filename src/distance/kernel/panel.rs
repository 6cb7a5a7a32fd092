//! Packing: up to 64 rows, transposed so that each row has a lane and each column is contiguous.
//!
//! It goes by *squares*: one vector from each of as many rows as a vector has lanes, transposed in registers.

use fearless_simd::prelude::*;

use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::simd::{LANES, Lanes, Vector, prefetch_line};
use crate::vectorized;

/// How many squares early a row is asked for.
const SQUARES_AHEAD: usize = 6;
/// With rows of up to this many vectors, a panel is packed too soon to wait for its own rows, so it asks for the next's.
const SHORT_ROW_VECTORS: usize = 4;
/// Rows that fill no more than one in this many lanes of a vector are not worth a whole square.
const SPARSE_SQUARE: usize = 8;
/// The most lanes that a vector has on any instruction set.
const MAX_VECTOR: usize = 16;

/// Each panel's `ids` with the next one's.
pub fn with_next(ids: &[u32]) -> impl Iterator<Item = [&[u32]; 2]> {
    let nexts = ids.chunks(LANES).skip(1).chain([&[][..]]);
    ids.chunks(LANES).zip(nexts).map(|(ids, next)| [ids, next])
}

/// Lanes past the last row hold finite values of no meaning.
#[derive(Clone, Default)]
pub struct Panel<E: Copy + Default> {
    pub columns: Vec<Lanes<E>>,
    /// The row in each lane.
    pub ids: Vec<u32>,
}

impl<T: Float> Panel<T> {
    pub fn of(matrix: Matrix<T>, ids: &[u32]) -> Self {
        let mut panel = Self::default();
        panel.pack(matrix, ids);
        panel
    }

    pub fn pack(&mut self, matrix: Matrix<T>, ids: &[u32]) {
        self.pack_before(matrix, [ids, &[]]);
    }

    /// Packs the first list of rows, and starts loading the second, which will be packed next.
    pub fn pack_before(&mut self, matrix: Matrix<T>, lists: [&[u32]; 2]) {
        vectorized!(|simd| self.pack_floats(simd, matrix, lists))
    }

    #[inline(always)]
    fn pack_floats<S: Simd>(&mut self, simd: S, matrix: Matrix<T>, lists: [&[u32]; 2]) {
        self.pack_as::<S, Vector<T, S>>(simd, matrix, lists);
    }
}

impl<E: Copy + Default> Panel<E> {
    /// After this, packing rows of so many columns allocates nothing that grows with them.
    #[inline]
    pub fn make_room(&mut self, columns: usize) -> Result<()> {
        let missing = columns.saturating_sub(self.columns.len());
        memory::make_room(&mut self.columns, missing)
    }

    pub fn set_ids(&mut self, ids: &[u32]) {
        assert!(ids.len() <= LANES);
        self.ids.clear();
        self.ids.extend_from_slice(ids);
    }

    /// Packs by transposing squares of vectors `V`.
    #[inline(always)]
    pub fn pack_as<S: Simd, V: SimdBase<S, Element = E>>(
        &mut self,
        simd: S,
        matrix: Matrix<E>,
        [ids, next]: [&[u32]; 2],
    ) {
        self.set_ids(ids);
        let column_count = matrix.columns();
        self.columns.resize(column_count, Lanes::default());
        let values = matrix.tail(0);
        let starts = row_starts([ids, next], matrix.stride());
        let last_start = ids.iter().fold(0, |last, &id| last.max(id)) as usize * matrix.stride();
        let has_few_columns = column_count <= V::LEN / SPARSE_SQUARE;
        let mut lookahead = Lookahead::new(column_count, V::LEN, !next.is_empty());

        for lane in (0..ids.len()).step_by(V::LEN) {
            let rows = &starts[lane..][..V::LEN];
            for (square, columns) in self.columns.chunks_mut(V::LEN).enumerate() {
                let first_column = square * V::LEN;
                let later = lookahead.advance(&starts, V::LEN);
                // The last rows of a matrix end before a vector does.
                let overruns = |start: usize| start + first_column + V::LEN > values.len();
                if has_few_columns || (overruns(last_start) && rows.iter().any(|&start| overruns(start))) {
                    for (column, lanes) in (first_column..).zip(columns) {
                        for place in 0..V::LEN {
                            lanes[lane + place] = values[rows[place] + column];
                        }
                    }
                    continue;
                }
                let mut vectors = [V::splat(simd, E::default()); MAX_VECTOR];
                for place in 0..V::LEN {
                    prefetch_line(values, later.rows[place] + later.first_column);
                    let start = rows[place] + first_column;
                    #[allow(unsafe_code)]
                    // SAFETY: either none of `rows` overruns `values`, or `last_start` does not, and none is greater.
                    let row = unsafe { values.get_unchecked(start..start + V::LEN) };
                    vectors[place] = V::from_slice(simd, row);
                }
                // A row that starts within a cache line ends in one that no vector starts in.
                if later.ends_rows && !next.is_empty() {
                    later.rows.iter().for_each(|start| prefetch_line(values, start + column_count - 1));
                }
                store_square(transpose(vectors), lane, columns);
            }
        }
    }
}

/// Where each row starts: those of one panel, then those of the next. Unused lanes start at 0.
#[inline(always)]
fn row_starts(lists: [&[u32]; 2], stride: usize) -> [usize; 2 * LANES] {
    let mut starts = [0; 2 * LANES];
    for (starts, ids) in starts.chunks_mut(LANES).zip(lists) {
        for (start, &id) in starts.iter_mut().zip(ids) {
            *start = id as usize * stride;
        }
    }
    starts
}

/// Walks the squares in the order of packing, but ahead of it.
///
/// Rows are more streams than the processor follows by itself, and prefetches in a burst gain little, so each load asks
/// for one that is due later.
struct Lookahead {
    /// Lanes from 64 on are those of the next panel.
    lane: usize,
    square: usize,
    squares_per_row: usize,
}

/// A square that is due later.
struct LaterSquare<'a> {
    /// Where its rows start.
    rows: &'a [usize],
    first_column: usize,
    ends_rows: bool,
}

impl Lookahead {
    /// `side` is the number of lanes in a vector.
    #[inline(always)]
    fn new(columns: usize, side: usize, has_next_panel: bool) -> Self {
        let squares_per_row = columns.div_ceil(side);
        if squares_per_row <= SHORT_ROW_VECTORS && has_next_panel {
            return Self { lane: LANES, square: 0, squares_per_row };
        }
        Self { lane: SQUARES_AHEAD / squares_per_row * side, square: SQUARES_AHEAD % squares_per_row, squares_per_row }
    }

    #[inline(always)]
    fn advance<'a>(&mut self, starts: &'a [usize; 2 * LANES], side: usize) -> LaterSquare<'a> {
        let rows = &starts[self.lane.min(2 * LANES - side)..][..side];
        let first_column = self.square * side;
        let ends_rows = self.square + 1 >= self.squares_per_row;
        if ends_rows {
            self.lane += side;
            self.square = 0;
        } else {
            self.square += 1;
        }
        LaterSquare { rows, first_column, ends_rows }
    }
}

/// The last square of a row may have more vectors than there are `columns` left.
#[inline(always)]
fn store_square<S: Simd, E: Copy, V: SimdBase<S, Element = E>>(
    vectors: [V; MAX_VECTOR],
    lane: usize,
    columns: &mut [Lanes<E>],
) {
    for place in 0..V::LEN {
        if let Some(column) = columns.get_mut(place) {
            column.store(lane, vectors[place]);
        }
    }
}

/// Transposes the first `V::LEN` vectors, by log2(`V::LEN`) perfect shuffles.
#[inline(always)]
fn transpose<S: Simd, V: SimdBase<S>>(vectors: [V; MAX_VECTOR]) -> [V; MAX_VECTOR] {
    let vectors = shuffle(vectors, 2);
    let vectors = shuffle(vectors, 4);
    let vectors = shuffle(vectors, 8);
    shuffle(vectors, 16)
}

/// One perfect shuffle, if a vector has at least `min_lanes`.
#[inline(always)]
fn shuffle<S: Simd, V: SimdBase<S>>(vectors: [V; MAX_VECTOR], min_lanes: usize) -> [V; MAX_VECTOR] {
    let mut shuffled = vectors;
    if V::LEN >= min_lanes {
        for pair in 0..V::LEN / 2 {
            (shuffled[2 * pair], shuffled[2 * pair + 1]) = vectors[pair].interleave(vectors[pair + V::LEN / 2]);
        }
    }
    shuffled
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packs_every_shape<T: Float>() {
        for (rows, stride) in [1, 7, 64, 150].into_iter().flat_map(|rows| (1..140).map(move |stride| (rows, stride))) {
            let values: Vec<T> = (0..rows * stride).map(|at| T::from_f64(at as f64)).collect();
            let matrix = Matrix::new(&values, stride).columns_in(stride / 5..stride);
            let scattered: Vec<u32> = (0..rows).map(|at| (rows - 1 - at * 11 % rows) as u32).collect();
            let mut panel = Panel::default();
            for ids in scattered.chunks(LANES) {
                panel.pack_before(matrix, [ids, &scattered[..rows.min(LANES)]]);
                for (lane, &id) in ids.iter().enumerate() {
                    assert!(panel.columns.iter().map(|column| &column[lane]).eq(matrix.row(id as usize)));
                }
            }
        }
    }

    #[test]
    fn lanes_hold_their_rows_up_to_the_end_of_a_matrix() {
        packs_every_shape::<f32>();
        packs_every_shape::<f64>();
    }
}
