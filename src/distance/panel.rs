//! Packing: up to 64 rows, transposed so that each row has a lane and each column is contiguous.

use fearless_simd::prelude::*;

use crate::float::Float;
use crate::matrix::Matrix;
use crate::simd::{LANES, Lanes, Vector, prefetch_line};
use crate::vectorized;

/// How many squares early a row is asked for.
const AHEAD: usize = 6;

/// Each panel's `ids` with the next one's.
pub fn with_next(ids: &[u32]) -> impl Iterator<Item = [&[u32]; 2]> {
    ids.chunks(LANES).zip(ids.chunks(LANES).skip(1).chain([&[][..]])).map(<[_; 2]>::from)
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
        let width = matrix.columns();
        self.columns.resize(width, Lanes::default());
        let (values, squares) = (matrix.tail(0), width.div_ceil(V::LEN));
        // Where each row starts: those of this panel, then those of the next.
        let mut starts = [0; 2 * LANES];
        for (starts, ids) in starts.chunks_mut(LANES).zip([ids, next]) {
            starts.iter_mut().zip(ids).for_each(|(start, &id)| *start = id as usize * matrix.stride());
        }
        let last = ids.iter().fold(0, |last, &id| last.max(id)) as usize * matrix.stride();
        // Rows are more streams than the processor follows by itself, and prefetches in a burst gain little, so
        // each load asks for one that is due a few squares on.
        let mut later =
            if squares <= 4 && !next.is_empty() { (LANES, 0) } else { (AHEAD / squares * V::LEN, AHEAD % squares) };
        for lane in (0..ids.len()).step_by(V::LEN) {
            let rows = &starts[lane..][..V::LEN];
            for (square, columns) in self.columns.chunks_mut(V::LEN).enumerate() {
                let (first, later_rows, later_first) =
                    (square * V::LEN, &starts[later.0.min(2 * LANES - V::LEN)..][..V::LEN], later.1 * V::LEN);
                later = if later.1 + 1 < squares { (later.0, later.1 + 1) } else { (later.0 + V::LEN, 0) };
                // Narrow rows are not worth a whole square, and the last rows end before a vector does.
                let overruns = |start: usize| start + first + V::LEN > values.len();
                if width <= V::LEN / 8 || (overruns(last) && rows.iter().any(|&start| overruns(start))) {
                    for (column, lanes) in (first..).zip(columns) {
                        for place in 0..V::LEN {
                            lanes[lane + place] = values[rows[place] + column];
                        }
                    }
                    continue;
                }
                let mut vectors = [V::splat(simd, E::default()); 16];
                for place in 0..V::LEN {
                    prefetch_line(values, later_rows[place] + later_first);
                    let start = rows[place] + first;
                    #[allow(unsafe_code)]
                    // SAFETY: either no row overruns `values`, or `last` does not, and no row starts after it.
                    let row = unsafe { values.get_unchecked(start..start + V::LEN) };
                    vectors[place] = V::from_slice(simd, row);
                }
                if later.1 == 0 && !next.is_empty() {
                    later_rows.iter().for_each(|start| prefetch_line(values, start + width - 1));
                }
                let vectors = transpose(vectors);
                for place in 0..V::LEN {
                    if let Some(column) = columns.get_mut(place) {
                        column.store(lane, vectors[place]);
                    }
                }
            }
        }
    }
}

/// Transposes the first `V::LEN` vectors, by log2(`V::LEN`) perfect shuffles.
#[inline(always)]
fn transpose<S: Simd, V: SimdBase<S>>(vectors: [V; 16]) -> [V; 16] {
    #[inline(always)]
    fn shuffle<S: Simd, V: SimdBase<S>>(vectors: [V; 16], span: usize) -> [V; 16] {
        let mut next = vectors;
        if span <= V::LEN {
            for pair in 0..V::LEN / 2 {
                (next[2 * pair], next[2 * pair + 1]) = vectors[pair].interleave(vectors[pair + V::LEN / 2]);
            }
        }
        next
    }
    shuffle(shuffle(shuffle(shuffle(vectors, 2), 4), 8), 16)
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
