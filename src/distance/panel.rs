//! Packing: up to 64 rows, transposed so that each row has a lane and each column is contiguous.

use fearless_simd::prelude::*;

use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, Lanes, Vector, prefetch};
use crate::vectorized;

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
        vectorized!(|simd| self.pack_floats(simd, matrix, ids))
    }

    #[inline(always)]
    fn pack_floats<S: Simd>(&mut self, simd: S, matrix: Matrix<T>, ids: &[u32]) {
        self.pack_as::<S, Vector<T, S>>(simd, matrix, ids);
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
    pub fn pack_as<S: Simd, V: SimdBase<S, Element = E>>(&mut self, simd: S, matrix: Matrix<E>, ids: &[u32]) {
        self.set_ids(ids);
        let width = matrix.columns();
        self.columns.resize(width, Lanes::default());
        let loaded = width.next_multiple_of(V::LEN);
        for (group, ids) in ids.chunks(V::LEN).enumerate() {
            let lane = group * V::LEN;
            let mut rows: [&[E]; 16] = [&[]; 16];
            let mut loads_fit = true;
            for place in 0..V::LEN {
                rows[place] = matrix.tail(ids[place.min(ids.len() - 1)] as usize);
                loads_fit &= rows[place].len() >= loaded;
            }
            // Narrow rows are not worth a whole square, and the last rows end before a vector does.
            if width <= V::LEN / 8 || !loads_fit {
                for (column, lanes) in self.columns.iter_mut().enumerate() {
                    for place in 0..V::LEN {
                        lanes[lane + place] = rows[place][column];
                    }
                }
                continue;
            }
            for (square, columns) in self.columns.chunks_mut(V::LEN).enumerate() {
                let mut vectors = [V::from_slice(simd, &rows[0][square * V::LEN..][..V::LEN]); 16];
                for place in 1..V::LEN {
                    vectors[place] = V::from_slice(simd, &rows[place][square * V::LEN..][..V::LEN]);
                }
                // These are more streams than the processor follows by itself.
                let ahead = (square + 6) * V::LEN;
                if ahead < width {
                    for place in 0..V::LEN {
                        prefetch(&rows[place][ahead..=ahead]);
                    }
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

/// Fills `out` with the columns of `matrix`, one after another.
pub fn transposed<T: Float>(context: &Context, matrix: Matrix<T>, out: &mut [T]) -> Result<()> {
    let (width, all) = (matrix.rows(), ids(0..matrix.rows()));
    let tasks = blocks(matrix.columns(), 1024).zip(out.chunks_mut(1024 * width));
    context.map_with(tasks, |panel: &mut Panel<T>, (columns, out)| {
        if width <= 8 {
            for row in 0..width {
                let values = &matrix.row(row)[columns.clone()];
                out.chunks_exact_mut(width).zip(values).for_each(|(out, &value)| out[row] = value);
            }
            return Ok(());
        }
        for (columns, out) in
            columns.clone().step_by(128).map(|at| at..columns.end.min(at + 128)).zip(out.chunks_mut(128 * width))
        {
            for ids in all.chunks(LANES) {
                panel.pack(matrix.columns_in(columns.clone()), ids);
                for (out, column) in out.chunks_exact_mut(width).zip(&panel.columns) {
                    out[ids[0] as usize..][..ids.len()].copy_from_slice(&column[..ids.len()]);
                }
            }
        }
        Ok(())
    })?;
    Ok(())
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
