//! From rows in the data's own units to the coordinates that the kernel reads, and back.

use std::sync::Arc;

use fearless_simd::Simd;

use super::directions;
use super::sphere::Sphere;
use crate::distance::kernel::pair::{add_scaled, squared_length};
use crate::distance::scan::Magnitudes;
use crate::float::Float;
use crate::matrix::{Table, in_either_width};
use crate::vectorized;

#[derive(Clone)]
pub enum Embedding {
    Identity,
    /// With one factor for each column.
    Scaled(Arc<Linear>),
    /// With a row of factors for each column.
    Whitened(Arc<Linear>),
    /// Unit vectors, and one more stored coordinate that is 1 for a blank: a row without direction.
    Direction {
        centred: bool,
    },
    Sphere(Sphere),
}

/// A shift, and then a linear map.
pub struct Linear {
    origin: Vec<f64>,
    factors: Vec<f64>,
    /// Of `factors`.
    gains: Magnitudes,
}

impl Linear {
    pub fn new(origin: Vec<f64>, factors: Vec<f64>) -> Self {
        let gains = vectorized!(|simd| Magnitudes::of(simd, &factors));
        Self { origin, factors, gains }
    }
}

impl Embedding {
    /// How many coordinates the kernel reads, for rows of so many `columns`.
    pub fn depth(&self, columns: usize) -> usize {
        if let Self::Sphere(_) = self { Sphere::DEPTH } else { columns }
    }

    /// How many are stored.
    #[inline]
    pub fn stored(&self, columns: usize) -> usize {
        match self {
            Self::Identity | Self::Scaled(_) | Self::Whitened(_) => columns,
            Self::Direction { .. } => columns + 1,
            Self::Sphere(_) => Sphere::STORED,
        }
    }

    fn linear(&self) -> Option<&Linear> {
        match self {
            Self::Scaled(linear) | Self::Whitened(linear) => Some(linear),
            Self::Identity | Self::Direction { .. } | Self::Sphere(_) => None,
        }
    }

    /// About how large the coordinates of values of these magnitudes are.
    pub fn magnified(&self, values: Magnitudes) -> Magnitudes {
        let Some(Linear { gains, .. }) = self.linear() else { return values };
        Magnitudes { largest: values.largest * gains.largest, smallest: values.smallest * gains.smallest }
    }

    /// About how many kernel terms one row takes.
    pub fn cost(&self, columns: usize) -> usize {
        let per_column = if let Self::Whitened(_) = self { 32 + 4 * columns } else { 32 };
        per_column * self.stored(columns)
    }

    /// Fills `out` with the stored coordinates of `rows`, worked out in float64.
    pub fn embed<T: Float>(&self, table: Table, rows: impl Iterator<Item = usize>, out: &mut [T]) {
        let stored = self.stored(table.columns());
        let mut buffer = Vec::new();
        in_either_width!(Table, table, |matrix| vectorized!(|simd| {
            for (row, out) in rows.zip(out.chunks_exact_mut(stored)) {
                self.embed_row(simd, matrix.row(row), &mut buffer, out);
            }
        }))
    }

    #[inline(always)]
    fn embed_row<S: Simd, T: Float, Out: Float>(&self, simd: S, row: &[T], buffer: &mut Vec<f64>, out: &mut [Out]) {
        match self {
            Self::Identity => out.iter_mut().zip(row).for_each(|(out, value)| *out = value.cast()),
            Self::Scaled(linear) => {
                for (((out, value), origin), scale) in out.iter_mut().zip(row).zip(&linear.origin).zip(&linear.factors)
                {
                    *out = Out::from_f64((value.to_f64() - origin) * scale);
                }
            }
            Self::Whitened(linear) => {
                buffer.clear();
                buffer.resize(row.len(), 0.0);
                for ((value, origin), factors) in row.iter().zip(&linear.origin).zip(linear.factors.chunks(row.len())) {
                    add_scaled(buffer, value.to_f64() - origin, factors);
                }
                out.iter_mut().zip(&*buffer).for_each(|(out, value)| *out = value.cast());
            }
            Self::Direction { centred: false } => directions::of_row(simd, row, out),
            Self::Direction { centred: true } => directions::of_centred_row(simd, row, buffer, out),
            Self::Sphere(sphere) => {
                out.copy_from_slice(&sphere.coordinates(row[0].to_f64(), row[1].to_f64()).map(Out::from_f64));
            }
        }
    }

    /// The way back from a mean of coordinates. Returns false, and leaves `row`, for a mean without direction.
    #[inline]
    pub fn invert(&self, mean: &[f64], row: &mut [f64]) -> bool {
        match self {
            Self::Identity => row.copy_from_slice(mean),
            Self::Scaled(linear) => {
                for (((value, mean), origin), &scale) in
                    row.iter_mut().zip(mean).zip(&linear.origin).zip(&linear.factors)
                {
                    // The origin of a constant column is its value.
                    *value = origin + if scale > 0.0 { mean / scale } else { 0.0 };
                }
            }
            Self::Direction { centred: false } => {
                let scale = vectorized!(|simd| squared_length(simd, mean)).sqrt().recip();
                if !scale.is_finite() {
                    return false;
                }
                row.iter_mut().zip(mean).for_each(|(value, mean)| *value = mean * scale);
            }
            Self::Whitened(_) | Self::Direction { centred: true } | Self::Sphere(_) => {
                unreachable!("no metric with this embedding allows centres")
            }
        }
        true
    }
}
