//! Packing: up to 64 rows, transposed so that each row has a lane and each column is contiguous.

use fearless_simd::prelude::*;

use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, Lanes, Vector, prefetch_line};
use crate::vectorized;

/// How many vectors of a row are asked for before they are needed.
const AHEAD: usize = 6;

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
        let (values, stride) = (matrix.tail(0), matrix.stride());
        for (group, ids) in ids.chunks(V::LEN).enumerate() {
            let (lane, mut padded) = (group * V::LEN, [ids[0]; 16]);
            let rows = &if ids.len() == V::LEN {
                ids
            } else {
                padded[..ids.len()].copy_from_slice(ids);
                &padded
            }[..V::LEN];
            // Narrow rows are not worth a whole square.
            if width <= V::LEN / 8 {
                for (column, lanes) in self.columns.iter_mut().enumerate() {
                    for place in 0..V::LEN {
                        lanes[lane + place] = values[rows[place] as usize * stride + column];
                    }
                }
                continue;
            }
            for (square, columns) in self.columns.chunks_mut(V::LEN).enumerate() {
                let values = &values[square * V::LEN..];
                let (mut vectors, room) = ([V::splat(simd, E::default()); 16], values.len().checked_sub(V::LEN));
                // These are more streams than the processor follows by itself, and it drops prefetches that come in a
                // burst, so each load has its own.
                let later = (square + AHEAD) * V::LEN < width;
                let next = next.get(lane..lane + V::LEN).filter(|_| square < AHEAD);
                let end = (width - 1 - square * V::LEN).min(V::LEN - 1);
                macro_rules! load {
                    ($($place:literal)+) => {$(
                        if let Some(&row) = rows.get($place) {
                            let start = row as usize * stride;
                            if later {
                                prefetch_line(values, start + AHEAD * V::LEN);
                            }
                            if let Some(next) = next {
                                prefetch_line(values, next[$place] as usize * stride);
                                prefetch_line(values, next[$place] as usize * stride + end);
                            }
                            vectors[$place] = if Some(start) <= room {
                                V::from_slice(simd, &values[start..][..V::LEN])
                            } else {
                                V::from_slice(simd, &padded_end(&values[start..])[..V::LEN])
                            };
                        }
                    )+};
                }
                load!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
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

/// The last rows of a matrix end before a vector does.
#[cold]
fn padded_end<E: Copy + Default>(values: &[E]) -> [E; 16] {
    let mut padded = [E::default(); 16];
    padded[..values.len()].copy_from_slice(values);
    padded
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
