//! One panel's memberships, in float64 for data of either width.
//!
//! Everything is a ratio to the nearest distance, so that no scale of the data and no m overflows. With q = d² / d²min
//! and p = q^(-m/(m-1)), a membership is u = p·q / Σ(p·q), and its pull on a centre is u^m = p / (Σ(p·q))^m.

use std::slice::{from_mut, from_ref};

use fearless_simd::prelude::*;

use crate::distance::kernel::Rows;
use crate::distance::metric::Metric;
use crate::distance::panel::Panel;
use crate::distance::tile::Measure;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::simd::math::inverse_powers;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// A larger m changes the result less than its powers magnify rounding.
const LARGEST_M: f64 = 1e8;

/// What follows from m and the number of centres.
#[derive(Clone, Copy)]
pub struct Fuzziness {
    m: f64,
    /// Memberships are multiplied by this before they pull, which moves no centre. It is the number of centres where
    /// m-th powers of even memberships would come near to underflow, and else 1.
    gain: f64,
    /// Caps the gained pull of a row on a centre at 1e200, which still holds the centre there.
    least_divisor: f64,
}

impl Fuzziness {
    pub fn new(m: f64, centres: usize) -> Self {
        let (m, centres) = (m.min(LARGEST_M), centres as f64);
        if m * centres.log10() < 100.0 {
            return Self { m, gain: 1.0, least_divisor: 0.0 };
        }
        Self { m, gain: centres, least_divisor: 1e-200f64.powf(m.recip()) }
    }

    /// Takes the gain out of a sum of pulls, in halves because the whole may underflow when the result does not.
    pub fn without_gain(self, sum: f64) -> f64 {
        let half = self.gain.powf(-self.m / 2.0);
        sum * half * half
    }
}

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

#[derive(Clone, Default)]
pub struct Memberships {
    /// A row per centre.
    pub shares: Vec<Lanes<f64>>,
    /// The weighted m-th powers of `shares` times the gain.
    pub pulls: Vec<Lanes<f64>>,
    /// Each lane's part of the objective, which falls to the centres in proportion to `shares`.
    pub costs: Lanes<f64>,
}

impl Memberships {
    pub fn fill(&mut self, centres: Matrix<f64>, fuzziness: Fuzziness, panel: &Panel<f64>, weights: &Lanes<f64>) {
        self.shares.resize(centres.rows(), Lanes::default());
        self.pulls.resize(centres.rows(), Lanes::default());
        let measure = Measure { metric: Metric::SquaredEuclidean, depth: centres.columns(), guarded: false };
        measure.tile(Rows::all(centres), panel, &mut self.shares);
        vectorized!(|simd| self.share(simd, fuzziness, weights))
    }

    /// `shares` holds the squared distances at first, then q.
    #[inline(always)]
    fn share<S: Simd>(&mut self, simd: S, Fuzziness { m, gain, least_divisor }: Fuzziness, weights: &Lanes<f64>) {
        let nearest = divide_by_least(simd, &mut self.shares);
        inverse_powers(simd, &self.shares, m / (m - 1.0), &mut self.pulls);
        let (mut totals, mut scales) = (Lanes::splat(0.0), Lanes::default());
        for (ratios, powers) in self.shares.iter().zip(&self.pulls) {
            for lane in Lanes::<f64>::vectors(simd) {
                totals.store(lane, ratios.at(simd, lane).mul_add(powers.at(simd, lane), totals.at(simd, lane)));
            }
        }
        let mut divisors = totals;
        divisors.iter_mut().for_each(|total| *total = (*total * gain.recip()).greater(least_divisor));
        inverse_powers(simd, from_ref(&divisors), m, from_mut(&mut scales));
        for lane in 0..LANES {
            scales[lane] *= weights[lane];
            self.costs[lane] = scales[lane] * totals[lane] * nearest[lane];
            totals[lane] = totals[lane].recip();
        }
        for (shares, pulls) in self.shares.iter_mut().zip(&mut self.pulls) {
            for lane in Lanes::<f64>::vectors(simd) {
                let (power, zero) = (pulls.at(simd, lane), S::f64s::splat(simd, 0.0));
                let share = shares.at(simd, lane) * power;
                // Subnormal products would be slow, and this little moves no centre.
                let counts = share.simd_gt(1e-150);
                shares.store(lane, counts.select(share * totals.at(simd, lane), zero));
                pulls.store(lane, counts.select(power * scales.at(simd, lane), zero));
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

/// Divides each lane's squares by the least of them, which it returns. If that is zero, the others become the largest
/// float, so a row on a centre belongs to it alone.
#[inline(always)]
fn divide_by_least<S: Simd>(simd: S, squares: &mut [Lanes<f64>]) -> Lanes<f64> {
    let mut least = Lanes::splat(f64::INFINITY);
    for squares in squares.iter() {
        for lane in Lanes::<f64>::vectors(simd) {
            least.store(lane, least.at(simd, lane).min(squares.at(simd, lane)));
        }
    }
    // An exact factor on both sides, since the inverse of a subnormal square would overflow.
    const LIFT: f64 = (1u64 << 60) as f64;
    let mut inverses = least;
    inverses.iter_mut().for_each(|value| *value = (*value * LIFT).recip());
    for squares in squares {
        for lane in Lanes::<f64>::vectors(simd) {
            let square = squares.at(simd, lane);
            let ratio = (square * LIFT * inverses.at(simd, lane)).min(f64::MAX);
            squares.store(lane, square.simd_gt(least.at(simd, lane)).select(ratio, S::f64s::splat(simd, 1.0)));
        }
    }
    least
}
