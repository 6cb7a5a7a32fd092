//! A shift and a scale that put typical rows near 1, where float32 and bytes keep the most digits.
//!
//! The frame affects speed alone: a row that it suits badly gets wide error bounds and goes on to float64.

use crate::distance::points::Points;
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
        let origin: Vec<T> =
            (0..matrix.columns()).map(|column| T::from_f64(median(sample.map(|row| row[column].to_f64())))).collect();
        let reach = |row: &[T]| row.iter().zip(&origin).fold(0.0, |most, (&a, &b)| (a - b).to_f64().abs().max(most));
        let reaches = sample.map(reach);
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
fn median(values: [f64; SAMPLE]) -> f64 {
    let middle = |a: f64, b: f64, c: f64| a.lesser(b).greater(a.greater(b).lesser(c));
    let [a, b, c] = [0, 1, 2].map(|at| middle(values[at], values[at + 3], values[at + 6]));
    middle(a, b, c)
}
