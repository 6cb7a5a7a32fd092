//! The sums over rows that move the centres and judge them.

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::memberships::{Fuzziness, Memberships};
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::Pacer;
use crate::simd::{LANES, Lanes};

/// Each column is a chain of dependent additions, and it takes this many to keep the processor busy.
pub const COLUMNS_AT_ONCE: usize = 8;

/// A panel of rows, with their masses at each centre.
#[derive(Default)]
pub struct Weighed {
    pub rows: Panel<f64>,
    pub masses: Vec<Lanes<f64>>,
}

/// Those of different blocks of rows simply add.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    /// Per centre: the masses, and the masses times the squared distances and times the offsets from the centre.
    pub masses: Vec<f64>,
    pub scatters: Vec<f64>,
    pub offsets: Vec<f64>,
    /// The weighted squared memberships.
    pub crispness: f64,
    pub weight: f64,
    /// Whether a membership changed by the tolerance.
    pub changed: bool,
}

impl Sums {
    pub(super) fn zero(centres: Matrix<f64>) -> Result<Self> {
        Ok(Self {
            masses: memory::zeros(centres.rows())?,
            scatters: memory::zeros(centres.rows())?,
            offsets: memory::zeros(centres.rows() * centres.columns())?,
            crispness: 0.0,
            weight: 0.0,
            changed: false,
        })
    }

    pub fn merge(mut self, other: Self) -> Self {
        add_each(&mut self.masses, &other.masses);
        add_each(&mut self.scatters, &other.scatters);
        add_each(&mut self.offsets, &other.offsets);
        self.crispness += other.crispness;
        self.weight += other.weight;
        self.changed |= other.changed;
        self
    }

    pub fn loss(&self) -> f64 {
        self.scatters.iter().sum()
    }

    pub fn objective(&self, m: f64) -> f64 {
        Fuzziness::new(m, self.masses.len()).without_boost(self.loss())
    }

    /// The means around `centres`. A centre without mass stays.
    pub fn means(&self, centres: Matrix<f64>) -> Result<Vec<f64>> {
        let mut means = memory::copied(centres.tail(0))?;
        let offsets = Matrix::new(&self.offsets, centres.columns());
        for (centre, mean) in means.chunks_mut(centres.columns()).enumerate() {
            let mass = self.masses[centre];
            if mass.is_normal() {
                for (value, offset) in mean.iter_mut().zip(offsets.row(centre)) {
                    *value += offset / mass;
                }
            }
        }
        Ok(means)
    }

    /// Adds to what judges the centres: the scatters, crispness and weight.
    #[inline(always)]
    pub(super) fn add_judgement<S: Simd>(&mut self, simd: S, memberships: &Memberships, weights: &Lanes<f64>) {
        let mut crispness = Lanes::splat(0.0);
        for (total, shares) in self.scatters.iter_mut().zip(&memberships.shares) {
            let mut scatter = Lanes::default();
            for lane in 0..LANES {
                scatter[lane] = memberships.costs[lane] * shares[lane];
                crispness[lane] += weights[lane] * shares[lane] * shares[lane];
            }
            *total += scatter.sum(simd);
        }
        self.crispness += crispness.sum(simd);
        self.weight += weights.sum(simd);
    }

    /// Adds to what moves the centres: the masses and offsets.
    #[inline(always)]
    pub(super) fn add_masses<S: Simd>(
        &mut self,
        simd: S,
        pacer: &mut Pacer,
        centres: Matrix<f64>,
        panels: &[Weighed],
    ) -> Result<()> {
        for (centre, total) in self.masses.iter_mut().enumerate() {
            for panel in panels {
                *total += panel.masses[centre].sum(simd);
            }
        }
        let mut first = 0;
        while first < centres.columns() {
            pacer.step()?;
            first += match centres.columns() - first {
                1 => self.add_offsets::<S, 1>(simd, centres, first, panels),
                2 => self.add_offsets::<S, 2>(simd, centres, first, panels),
                3 => self.add_offsets::<S, 3>(simd, centres, first, panels),
                4..COLUMNS_AT_ONCE => self.add_offsets::<S, 4>(simd, centres, first, panels),
                _ => self.add_offsets::<S, COLUMNS_AT_ONCE>(simd, centres, first, panels),
            };
        }
        Ok(())
    }

    /// Adds `COLUMNS` columns from `first` on, and returns that count.
    #[inline(always)]
    fn add_offsets<S: Simd, const COLUMNS: usize>(
        &mut self,
        simd: S,
        centres: Matrix<f64>,
        first: usize,
        panels: &[Weighed],
    ) -> usize {
        for centre in 0..centres.rows() {
            let values = &centres.row(centre)[first..][..COLUMNS];
            let mut sums = [S::f64s::splat(simd, 0.0); COLUMNS];
            for panel in panels {
                let columns = &panel.rows.columns[first..][..COLUMNS];
                let masses = &panel.masses[centre];
                for lane in Lanes::<f64>::vectors(simd) {
                    for column in 0..COLUMNS {
                        let offset = columns[column].at(simd, lane) - values[column];
                        sums[column] = offset.mul_add(masses.at(simd, lane), sums[column]);
                    }
                }
            }
            let offsets = &mut self.offsets[centre * centres.columns() + first..][..COLUMNS];
            for column in 0..COLUMNS {
                offsets[column] += sums[column].reduce_sum();
            }
        }
        COLUMNS
    }
}

fn add_each(sums: &mut [f64], others: &[f64]) {
    for (sum, other) in sums.iter_mut().zip(others) {
        *sum += other;
    }
}
