//! Rows as unit vectors, worked out in float64, with one more coordinate that is 1 for a row without direction.
//!
//! Centring takes two steps, so that a constant row becomes exactly zero and a large offset costs no digits.

use fearless_simd::Simd;

use crate::distance::kernel::pair::{squared_length, total};
use crate::float::Float;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// A row whose squared length is below this may have lost digits to underflow, and is measured again times `BOOST`.
const TINY_SQUARE: f64 = 1e-280;
/// Lifts the least subnormal to where its square is normal, and keeps the square of any tiny row finite.
const BOOST: f64 = 1e200;
/// Up to this many columns, a row is summed in order, and so comes out the same to the bit alone and in a panel.
pub const PANEL_COLUMNS: usize = 7;

#[inline(always)]
fn per_length(square: f64) -> f64 {
    if square == 0.0 { 0.0 } else { square.sqrt().recip() }
}

/// `out` is one longer than `row`.
#[inline(always)]
pub fn of_row<S: Simd, T: Float, Out: Float>(simd: S, row: &[T], out: &mut [Out]) {
    let mut square = squared_length(simd, row);
    let mut boost = 1.0;
    if square < TINY_SQUARE {
        boost = BOOST;
        square = row.iter().map(|value| (value.to_f64() * boost).powi(2)).sum();
    }
    let scale = per_length(square);
    out.iter_mut().zip(row).for_each(|(out, value)| *out = Out::from_f64(value.to_f64() * boost * scale));
    out[row.len()] = Out::from(u8::from(square == 0.0));
}

/// `wide` is a buffer.
#[inline(always)]
pub fn of_centred_row<S: Simd, T: Float, Out: Float>(simd: S, row: &[T], wide: &mut Vec<f64>, out: &mut [Out]) {
    wide.clear();
    wide.extend(row.iter().map(|value| value.to_f64() - row[0].to_f64()));
    let mean = total(simd, wide) / wide.len() as f64;
    wide.iter_mut().for_each(|value| *value -= mean);
    of_row(simd, wide, out);
}

/// The same in place for a panel's columns, which is several times faster on rows of few columns.
pub fn of_panel<T: Float>(columns: &mut Vec<Lanes<T>>, centred: bool) {
    let mut blanks = Lanes::default();
    vectorized!(|simd| {
        let centre = if centred { Centre::of(columns) } else { Centre::ORIGIN };
        let mut boost = Lanes::splat(1.0);
        let mut squares = centre.squared_lengths(columns, &boost);
        if squares.below(simd, &Lanes::splat(TINY_SQUARE)) != 0 {
            for lane in 0..LANES {
                boost[lane] = if squares[lane] < TINY_SQUARE { BOOST } else { 1.0 };
            }
            squares = centre.squared_lengths(columns, &boost);
        }
        let mut scale = Lanes::splat(0.0);
        for lane in 0..LANES {
            scale[lane] = per_length(squares[lane]);
            blanks[lane] = T::from(u8::from(squares[lane] == 0.0));
        }
        for column in columns.iter_mut() {
            for lane in 0..LANES {
                column[lane] = T::from_f64(centre.offset(column, lane) * boost[lane] * scale[lane]);
            }
        }
    });
    columns.push(blanks);
}

/// What the two steps of centring take from each row of a panel.
struct Centre {
    first: Lanes<f64>,
    /// Of the values less `first`.
    mean: Lanes<f64>,
}

impl Centre {
    const ORIGIN: Self = Self { first: Lanes([0.0; LANES]), mean: Lanes([0.0; LANES]) };

    #[inline(always)]
    fn of<T: Float>(columns: &[Lanes<T>]) -> Self {
        let Self { mut first, mut mean } = Self::ORIGIN;
        for lane in 0..LANES {
            first[lane] = columns[0][lane].to_f64();
        }
        for column in columns {
            for lane in 0..LANES {
                mean[lane] += column[lane].to_f64() - first[lane];
            }
        }
        for lane in 0..LANES {
            mean[lane] /= columns.len() as f64;
        }
        Self { first, mean }
    }

    #[inline(always)]
    fn offset<T: Float>(&self, column: &Lanes<T>, lane: usize) -> f64 {
        column[lane].to_f64() - self.first[lane] - self.mean[lane]
    }

    #[inline(always)]
    fn squared_lengths<T: Float>(&self, columns: &[Lanes<T>], boost: &Lanes<f64>) -> Lanes<f64> {
        let mut squares = Lanes::splat(0.0);
        for column in columns {
            for lane in 0..LANES {
                squares[lane] += (self.offset(column, lane) * boost[lane]).powi(2);
            }
        }
        squares
    }
}
