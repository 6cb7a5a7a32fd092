//! A shift and a scale that put typical rows near 1, where float32 and bytes keep the most digits. To *narrow* a row is
//! to put it in the frame and round it to float32.
//!
//! The frame affects speed alone: a row that it suits badly gets wide error bounds and goes on to float64.

use fearless_simd::Simd;

use crate::distance::geometry::Points;
use crate::distance::scan::Magnitudes;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::vectorized;

/// Enough rows for a median that ignores outliers, few enough for tiny inputs.
const SAMPLE: usize = 9;
/// The largest power of two, up or down, in the scale of float32 rows: the scale itself must be a normal float32.
const MAX_SINGLE_EXPONENT: f64 = 100.0;
/// The same for float64 rows, where the scale's square must be normal too.
const MAX_DOUBLE_EXPONENT: f64 = 500.0;
/// About how many kernel terms it costs to read a value from memory, convert it and store it.
pub const CONVERSION_COST: usize = 16;

pub struct Frame<T> {
    pub origin: Vec<T>,
    /// A power of two, so scaling is exact.
    pub scale: T,
    /// An error that any distance in the frame may carry: from rounded coordinates, and from underflow.
    pub absolute_error: f32,
}

impl<T: Float> Frame<T> {
    pub fn new(points: &Points<T>) -> Self {
        let rows = points.coordinates();
        // The middle row of each of equal parts.
        let sample = std::array::from_fn(|part| rows.row((2 * part + 1) * rows.rows() / (2 * SAMPLE)));
        let mut origin = vec![T::ZERO; rows.columns()];
        let offsets = vectorized!(|simd| {
            write_medians(sample, &mut origin);
            largest_offsets(simd, sample, &origin)
        });
        let max_exponent = if T::IS_SINGLE { MAX_SINGLE_EXPONENT } else { MAX_DOUBLE_EXPONENT };
        let exponent = typical(offsets).log2().clamp(-max_exponent, max_exponent);
        let scale = 2f64.powi(-exponent as i32);
        let absolute_error = (scale * points.rounding() + f32::UNDERFLOW) as f32;
        Self { origin, scale: T::from_f64(scale), absolute_error }
    }

    #[inline(always)]
    pub fn narrow_row(&self, row: &[T], out: &mut [f32]) {
        for ((out, &value), &origin) in out.iter_mut().zip(row).zip(&self.origin) {
            *out = ((value - origin) * self.scale).cast();
        }
    }

    pub fn narrow_all(&self, rows: Matrix<f64>) -> Result<Vec<f32>> {
        let mut narrowed = memory::zeros(rows.rows() * rows.columns())?;
        let scale = self.scale.to_f64();
        vectorized!(|_| {
            for (row, out) in narrowed.chunks_exact_mut(rows.columns()).enumerate() {
                for ((out, value), origin) in out.iter_mut().zip(rows.row(row)).zip(&self.origin) {
                    *out = ((value - origin.to_f64()) * scale) as f32;
                }
            }
        });
        Ok(narrowed)
    }
}

#[inline(always)]
fn write_medians<T: Float>(sample: [&[T]; SAMPLE], out: &mut [T]) {
    // Nine slices of a known length let the loop vectorise.
    let [a, b, c, d, e, f, g, h, i] = sample.map(|row| &row[..out.len()]);
    for (at, out) in out.iter_mut().enumerate() {
        *out = median([a[at], b[at], c[at], d[at], e[at], f[at], g[at], h[at], i[at]]);
    }
}

/// How far each row lies from `origin`, in the column where that is farthest.
#[inline(always)]
fn largest_offsets<S: Simd, T: Float>(simd: S, sample: [&[T]; SAMPLE], origin: &[T]) -> [f64; SAMPLE] {
    let mut offsets = vec![T::ZERO; origin.len()];
    let mut largest = [0.0; SAMPLE];
    for (largest, row) in largest.iter_mut().zip(sample) {
        for ((offset, &value), &origin) in offsets.iter_mut().zip(row).zip(origin) {
            *offset = value - origin;
        }
        *largest = Magnitudes::of(simd, &offsets).largest;
    }
    largest
}

/// The median; or the largest, where most rows are equal; or 1, where all are.
fn typical(offsets: [f64; SAMPLE]) -> f64 {
    let largest = offsets.into_iter().fold(0.0, f64::max);
    [median(offsets), largest].into_iter().find(|size| size.is_normal()).unwrap_or(1.0)
}

/// The median of three medians of three, which takes no branch.
#[inline(always)]
fn median<T: Float>([a, b, c, d, e, f, g, h, i]: [T; SAMPLE]) -> T {
    middle(middle(a, d, g), middle(b, e, h), middle(c, f, i))
}

#[inline(always)]
fn middle<T: Float>(a: T, b: T, c: T) -> T {
    a.lesser(b).greater(a.greater(b).lesser(c))
}
