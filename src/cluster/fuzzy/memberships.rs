//! One panel's memberships, in float64 for data of either width.
//!
//! A centre is the mean of all rows, each with a mass: its weight times the m-th power of its membership. Everything is
//! a ratio to the nearest distance, so that no scale of the data and no m overflows. With q = d² / d²min and
//! p = q^(-m/(m-1)), a membership is u = p·q / Σ(p·q), and u^m = p / (Σ(p·q))^m.

use std::slice::{from_mut, from_ref};

use fearless_simd::prelude::*;

use crate::distance::geometry::Measure;
use crate::distance::kernel::Rows;
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::Pacer;
use crate::simd::math::inverse_powers;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// A larger m changes the result less than its powers magnify rounding.
const LARGEST_M: f64 = 1e8;
/// Memberships are boosted once the m-th power of an even one lies this many digits below 1, well before it underflows.
const DIGITS_BEFORE_BOOST: f64 = 100.0;
/// One over the largest boosted mass. Sums of those stay finite, and one still holds a centre on its row.
const INVERSE_OF_LARGEST_MASS: f64 = 1e-200;
/// A membership below this share of the largest is zero: it moves no centre, and subnormal products would be slow.
const NEGLIGIBLE: f64 = 1e-150;
/// An exact factor that makes a subnormal square normal, since its inverse would overflow.
const LIFT: f64 = (1u64 << 60) as f64;
/// Centres that are measured in one step of a pacer: a fraction of a second even with 100,000 columns.
pub const CENTRES_PER_STEP: usize = 256;

/// What follows from m and the number of centres.
#[derive(Clone, Copy)]
pub struct Fuzziness {
    m: f64,
    /// Memberships are multiplied by this before they become masses, which moves no centre. It is the number of centres
    /// where m-th powers of even memberships would come near to underflow, and else 1.
    boost: f64,
    /// Caps a boosted mass.
    least_divisor: f64,
}

impl Fuzziness {
    pub fn new(m: f64, centres: usize) -> Self {
        let m = m.min(LARGEST_M);
        let centres = centres as f64;
        if m * centres.log10() < DIGITS_BEFORE_BOOST {
            return Self { m, boost: 1.0, least_divisor: 0.0 };
        }
        Self { m, boost: centres, least_divisor: INVERSE_OF_LARGEST_MASS.powf(m.recip()) }
    }

    /// Takes the boost out of a sum of masses, in halves because the whole may underflow when the result does not.
    pub fn without_boost(self, sum: f64) -> f64 {
        let half = self.boost.powf(-self.m / 2.0);
        sum * half * half
    }
}

/// Fills `wide` with some rows in float64, by way of `given`.
pub fn pack_wide<T: Float>(rows: Matrix<T>, ids: &[u32], given: &mut Panel<T>, wide: &mut Panel<f64>) -> Result<()> {
    memory::resize(&mut wide.columns, rows.columns(), Lanes::default())?;
    if !T::IS_SINGLE {
        wide.pack(rows.as_width(), ids);
        return Ok(());
    }
    memory::resize(&mut given.columns, rows.columns(), Lanes::default())?;
    given.pack(rows, ids);
    wide.set_ids(ids);
    vectorized!(|_| for (wide, column) in wide.columns.iter_mut().zip(&given.columns) {
        let column = *column;
        for lane in 0..LANES {
            wide[lane] = column[lane].to_f64();
        }
    });
    Ok(())
}

#[derive(Default)]
pub struct Memberships {
    /// By centre.
    pub shares: Vec<Lanes<f64>>,
    /// The weighted m-th powers of `shares` times the boost.
    pub masses: Vec<Lanes<f64>>,
    /// Each lane's part of the objective, which falls to the centres in proportion to `shares`.
    pub costs: Lanes<f64>,
}

impl Memberships {
    pub fn fill(
        &mut self,
        pacer: &mut Pacer,
        centres: Matrix<f64>,
        fuzziness: Fuzziness,
        panel: &Panel<f64>,
        weights: &Lanes<f64>,
    ) -> Result<()> {
        if self.shares.len() != centres.rows() || self.masses.len() != centres.rows() {
            memory::resize(&mut self.shares, centres.rows(), Lanes::default())?;
            memory::resize(&mut self.masses, centres.rows(), Lanes::default())?;
        }
        let measure = Measure::squares(centres.columns());
        for (index, squares) in self.shares.chunks_mut(CENTRES_PER_STEP).enumerate() {
            pacer.step()?;
            let first = index * CENTRES_PER_STEP;
            measure.tile(Rows::all(centres.rows_in(first..first + squares.len())), panel, squares);
        }
        vectorized!(|simd| self.share_out(simd, fuzziness, weights));
        Ok(())
    }

    /// Works in place: `shares` goes from squared distances to q to u, and `masses` from p to the masses.
    #[inline(always)]
    fn share_out<S: Simd>(&mut self, simd: S, Fuzziness { m, boost, least_divisor }: Fuzziness, weights: &Lanes<f64>) {
        let nearest = divide_by_least(simd, &mut self.shares);
        inverse_powers(simd, &self.shares, m / (m - 1.0), &mut self.masses);
        let totals = sum_of_products(simd, &self.shares, &self.masses);

        let mut divisors = Lanes::default();
        for lane in 0..LANES {
            divisors[lane] = (totals[lane] * boost.recip()).greater(least_divisor);
        }
        let mut mass_factors = Lanes::default();
        inverse_powers(simd, from_ref(&divisors), m, from_mut(&mut mass_factors));
        let mut share_factors = Lanes::default();
        for lane in 0..LANES {
            mass_factors[lane] *= weights[lane];
            self.costs[lane] = mass_factors[lane] * totals[lane] * nearest[lane];
            share_factors[lane] = totals[lane].recip();
        }

        let zero = S::f64s::splat(simd, 0.0);
        for (shares, masses) in self.shares.iter_mut().zip(&mut self.masses) {
            for lane in Lanes::<f64>::vectors(simd) {
                let power = masses.at(simd, lane);
                let product = shares.at(simd, lane) * power;
                let counts = product.simd_gt(NEGLIGIBLE);
                shares.store(lane, counts.select(product * share_factors.at(simd, lane), zero));
                masses.store(lane, counts.select(power * mass_factors.at(simd, lane), zero));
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

#[inline(always)]
fn sum_of_products<S: Simd>(simd: S, a: &[Lanes<f64>], b: &[Lanes<f64>]) -> Lanes<f64> {
    let mut sums = Lanes::splat(0.0);
    for (a, b) in a.iter().zip(b) {
        for lane in Lanes::<f64>::vectors(simd) {
            sums.store(lane, a.at(simd, lane).mul_add(b.at(simd, lane), sums.at(simd, lane)));
        }
    }
    sums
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
    let mut inverses = Lanes::<f64>::default();
    for lane in 0..LANES {
        inverses[lane] = (least[lane] * LIFT).recip();
    }
    for squares in squares {
        for lane in Lanes::<f64>::vectors(simd) {
            let square = squares.at(simd, lane);
            let ratio = (square * LIFT * inverses.at(simd, lane)).min(f64::MAX);
            let is_farther = square.simd_gt(least.at(simd, lane));
            squares.store(lane, is_farther.select(ratio, S::f64s::splat(simd, 1.0)));
        }
    }
    least
}
