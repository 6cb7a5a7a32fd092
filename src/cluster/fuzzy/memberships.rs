//! One panel's memberships, in float64 for data of either width.
//!
//! Everything is a ratio to the nearest distance, so that no scale of the data and no m overflows: with r = d²min / d²
//! and t = r^(1/(m-1)), a membership is u = t / Σt, and its pull on a centre is u^m = t·r / (Σt)^m.

use fearless_simd::prelude::*;

use crate::distance::kernel::Rows;
use crate::distance::metric::Metric;
use crate::distance::panel::Panel;
use crate::distance::tile::Measure;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::simd::math::powers;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Fills `wide` with some rows in float64, by way of `given`.
pub fn pack_wide<T: Float>(rows: Matrix<T>, ids: &[u32], given: &mut Panel<T>, wide: &mut Panel<f64>) {
    if !T::IS_SINGLE {
        return wide
            .pack(Matrix::new(bytemuck::cast_slice(rows.tail(0)), rows.stride()).columns_in(0..rows.columns()), ids);
    }
    given.pack(rows, ids);
    wide.set_ids(ids);
    wide.columns.resize(rows.columns(), Lanes::default());
    vectorized!(|_| for (wide, column) in wide.columns.iter_mut().zip(&given.columns) {
        let column = *column;
        for lane in 0..LANES {
            wide[lane] = column[lane].to_f64();
        }
    })
}

/// Each has a row per centre.
#[derive(Clone, Default)]
pub struct Memberships {
    pub squares: Vec<Lanes<f64>>,
    pub shares: Vec<Lanes<f64>>,
    /// The weighted m-th powers of `shares`.
    pub pulls: Vec<Lanes<f64>>,
}

impl Memberships {
    pub fn resize(&mut self, centres: usize) {
        for rows in [&mut self.squares, &mut self.shares, &mut self.pulls] {
            rows.resize(centres, Lanes::default());
        }
    }

    pub fn fill(&mut self, centres: Matrix<f64>, m: f64, panel: &Panel<f64>, weights: &Lanes<f64>) {
        self.resize(centres.rows());
        let measure = Measure { metric: Metric::SquaredEuclidean, depth: centres.columns(), guarded: false };
        measure.tile(Rows::all(centres), panel, &mut self.squares);
        vectorized!(|simd| self.share(simd, m, weights))
    }

    #[inline(always)]
    fn share<S: Simd>(&mut self, simd: S, m: f64, weights: &Lanes<f64>) {
        let (one, exponent) = (S::f64s::splat(simd, 1.0), (m - 1.0).recip());
        let (mut nearest, mut totals) = (Lanes::splat(f64::INFINITY), Lanes::splat(0.0));
        for squares in &self.squares {
            for lane in 0..LANES {
                nearest[lane] = nearest[lane].lesser(squares[lane]);
            }
        }
        for ((squares, shares), pulls) in self.squares.iter().zip(&mut self.shares).zip(&mut self.pulls) {
            for lane in Lanes::<f64>::vectors(simd) {
                let (square, nearest) = (squares.at(simd, lane), nearest.at(simd, lane));
                // A row on a centre belongs to it alone.
                pulls.store(lane, square.simd_gt(nearest).select(nearest / square, one));
            }
            if m == 2.0 {
                *shares = *pulls;
            } else {
                powers(simd, pulls, exponent, shares);
            }
            for lane in Lanes::<f64>::vectors(simd) {
                let (ratio, share) = (pulls.at(simd, lane), shares.at(simd, lane));
                // Subnormal products would be slow, and this little moves no centre.
                let share = share.simd_gt(1e-150).select(share, S::f64s::splat(simd, 0.0));
                shares.store(lane, share);
                pulls.store(lane, share * ratio);
                totals.store(lane, totals.at(simd, lane) + share);
            }
        }
        let mut scales = Lanes::default();
        totals.iter_mut().for_each(|total| *total = 1.0 / *total);
        powers(simd, &totals, m, &mut scales);
        for (shares, pulls) in self.shares.iter_mut().zip(&mut self.pulls) {
            for lane in 0..LANES {
                shares[lane] *= totals[lane];
                pulls[lane] *= scales[lane] * weights[lane];
            }
        }
    }

    /// Whether any membership of a row with weight differs by `tolerance` or more.
    pub fn differs(&self, other: &Self, weights: &Lanes<f64>, tolerance: f64) -> bool {
        vectorized!(|_| {
            let mut largest = Lanes::splat(0.0);
            for (shares, others) in self.shares.iter().zip(&other.shares) {
                for lane in 0..LANES {
                    largest[lane] = largest[lane].greater((shares[lane] - others[lane]).abs());
                }
            }
            largest.iter().zip(weights.iter()).any(|(&change, &weight)| weight > 0.0 && change >= tolerance)
        })
    }
}
