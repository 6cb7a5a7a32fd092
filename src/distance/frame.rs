//! A shift and a scale that put typical rows near 1, where float32 and bytes keep the most digits.
//!
//! The frame affects speed alone: a row that it suits badly gets wide error bounds and goes on to float64.

use crate::distance::points::Points;
use crate::distance::scan::Magnitudes;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::vectorized;

/// Enough rows for a median that ignores outliers, few enough for tiny inputs.
const SAMPLE: usize = 9;

pub struct Frame<T> {
    pub origin: Vec<T>,
    /// A power of two, so scaling is exact.
    pub scale: T,
    /// An error that any distance in the frame may carry: from rounded coordinates, and from underflow.
    pub slop: f32,
}

impl<T: Float> Frame<T> {
    pub fn new(points: &Points<T>) -> Self {
        let matrix = points.coordinates();
        let sample: [&[T]; SAMPLE] = std::array::from_fn(|at| matrix.row((2 * at + 1) * matrix.rows() / (2 * SAMPLE)));
        let (mut origin, mut offsets) = (vec![T::ZERO; matrix.columns()], vec![T::ZERO; matrix.columns()]);
        let mut reaches = [0.0; SAMPLE];
        vectorized!(|simd| {
            let [a, b, c, d, e, f, g, h, i] = sample.map(|row| &row[..origin.len()]);
            for (at, origin) in origin.iter_mut().enumerate() {
                *origin = median([a[at], b[at], c[at], d[at], e[at], f[at], g[at], h[at], i[at]]);
            }
            for (reach, row) in reaches.iter_mut().zip(sample) {
                offsets.iter_mut().zip(row.iter().zip(&origin)).for_each(|(offset, (&a, &b))| *offset = a - b);
                *reach = Magnitudes::of(simd, &offsets).largest;
            }
        });
        let typical =
            [median(reaches), reaches.into_iter().fold(0.0, f64::max)].into_iter().find(|size| size.is_normal());
        let limit = if T::IS_SINGLE { 100.0 } else { 500.0 };
        let scale = 2f64.powi(-typical.unwrap_or(1.0).log2().clamp(-limit, limit) as i32);
        Self { origin, scale: T::from_f64(scale), slop: (scale * points.rounding() + 1e-17) as f32 }
    }

    #[inline(always)]
    pub fn narrow_row(&self, row: &[T], out: &mut [f32]) {
        for ((out, &value), &origin) in out.iter_mut().zip(row).zip(&self.origin) {
            *out = ((value - origin) * self.scale).cast();
        }
    }

    pub fn narrow_all(&self, rows: Matrix<f64>) -> Vec<f32> {
        let mut narrow = vec![0.0; rows.rows() * rows.columns()];
        let scale = self.scale.to_f64();
        vectorized!(|_| {
            for (row, out) in narrow.chunks_exact_mut(rows.columns()).enumerate() {
                for ((out, value), origin) in out.iter_mut().zip(rows.row(row)).zip(&self.origin) {
                    *out = ((value - origin.to_f64()) * scale) as f32;
                }
            }
        });
        narrow
    }
}

/// The median of three medians of three, which takes no branch.
#[inline(always)]
fn median<T: Float>(values: [T; SAMPLE]) -> T {
    let middle = |a: T, b: T, c: T| a.lesser(b).greater(a.greater(b).lesser(c));
    let third = |at: usize| middle(values[at], values[at + 3], values[at + 6]);
    middle(third(0), third(1), third(2))
}
