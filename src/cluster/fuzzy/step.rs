//! One fused pass over the rows: distances, memberships, and the sums that move the centres.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::memberships::{Memberships, pack_wide};
use crate::distance::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, ids};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::random::Random;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Panels that share one reduction across lanes.
const PANELS: usize = 2;
/// Tasks whose sums are held at once.
const TASKS: usize = 128;

/// Sums over rows. Those of different blocks of rows simply add.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sums {
    /// Per centre: the pulls, the pulls times the squared distances, and the pulls times the offsets from the centre.
    pub pulls: Vec<f64>,
    pub scatters: Vec<f64>,
    pub offsets: Vec<f64>,
    /// The weighted squared memberships, and the weights.
    pub crispness: f64,
    pub weight: f64,
    /// Whether a membership changed by the tolerance.
    pub changed: bool,
}

impl Sums {
    fn zero(centres: Matrix<f64>) -> Self {
        let (per_centre, offsets) = (vec![0.0; centres.rows()], vec![0.0; centres.rows() * centres.columns()]);
        Self { pulls: per_centre.clone(), scatters: per_centre, offsets, crispness: 0.0, weight: 0.0, changed: false }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (sums, others) in
            [(&mut self.pulls, other.pulls), (&mut self.scatters, other.scatters), (&mut self.offsets, other.offsets)]
        {
            sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
        }
        Self {
            crispness: self.crispness + other.crispness,
            weight: self.weight + other.weight,
            changed: self.changed || other.changed,
            ..self
        }
    }

    pub fn objective(&self) -> f64 {
        self.scatters.iter().sum()
    }

    /// A centre that nothing pulls on stays.
    pub fn moved(&self, centres: Matrix<f64>) -> Vec<f64> {
        let mut moved = centres.tail(0).to_vec();
        let parts = moved.chunks_mut(centres.columns()).zip(self.offsets.chunks(centres.columns())).zip(&self.pulls);
        for ((centre, offsets), pull) in parts.filter(|(_, pull)| pull.is_normal()) {
            centre.iter_mut().zip(offsets).for_each(|(centre, offset)| *centre += offset / pull);
        }
        moved
    }

    #[inline(always)]
    fn add_totals<S: Simd>(&mut self, simd: S, found: &Memberships, weights: &Lanes<f64>) {
        let mut crispness = Lanes::splat(0.0);
        for (centre, ((pulls, squares), shares)) in
            found.pulls.iter().zip(&found.squares).zip(&found.shares).enumerate()
        {
            let mut scatter = Lanes::default();
            for lane in 0..LANES {
                scatter[lane] = pulls[lane] * squares[lane];
                crispness[lane] += weights[lane] * shares[lane] * shares[lane];
            }
            self.pulls[centre] += pulls.sum(simd);
            self.scatters[centre] += scatter.sum(simd);
        }
        (self.crispness, self.weight) = (self.crispness + crispness.sum(simd), self.weight + weights.sum(simd));
    }

    /// Adds `COLUMNS` columns from `first` on.
    #[inline(always)]
    fn add_offsets<S: Simd, const COLUMNS: usize>(
        &mut self,
        simd: S,
        centres: Matrix<f64>,
        first: usize,
        panels: &[(Panel<f64>, Memberships)],
    ) {
        for centre in 0..centres.rows() {
            let (values, mut sums) = (&centres.row(centre)[first..][..COLUMNS], [S::f64s::splat(simd, 0.0); COLUMNS]);
            for (panel, found) in panels {
                let (columns, pulls) = (&panel.columns[first..][..COLUMNS], &found.pulls[centre]);
                for lane in Lanes::<f64>::vectors(simd) {
                    for column in 0..COLUMNS {
                        sums[column] = (columns[column].at(simd, lane) - values[column])
                            .mul_add(pulls.at(simd, lane), sums[column]);
                    }
                }
            }
            let offsets = &mut self.offsets[centre * centres.columns() + first..][..COLUMNS];
            for column in 0..COLUMNS {
                offsets[column] += sums[column].reduce_sum();
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub centres: Matrix<'a, f64>,
    pub m: f64,
    /// The centres before, and the change in a membership that counts. Old memberships are worked out again only until
    /// one such change turns up, so none need be stored.
    pub before: Option<(Matrix<'a, f64>, f64)>,
    /// A seed, to use random memberships instead.
    pub random: Option<u64>,
}

#[derive(Default)]
struct Scratch<T: Float> {
    given: Panel<T>,
    panels: [(Panel<f64>, Memberships); PANELS],
    before: Memberships,
}

impl<'a> Step<'a> {
    pub fn new(centres: Matrix<'a, f64>, m: f64) -> Self {
        Self { centres, m, before: None, random: None }
    }

    fn task_size(&self, rows: usize) -> usize {
        rows_per_task((self.centres.rows() + 4) * (self.centres.columns() + 8))
            .max(rows / TASKS)
            .next_multiple_of(PANELS * LANES)
    }

    pub fn sums<T: Float>(&self, context: &Context, rows: Matrix<T>, weights: Weights) -> Result<Sums> {
        let changed = AtomicBool::new(self.before.is_none());
        let parts =
            context.map_with(blocks(rows.rows(), self.task_size(rows.rows())), |scratch: &mut Scratch<T>, block| {
                let (mut sums, mut random) =
                    (Sums::zero(self.centres), self.random.map(|seed| Random::new(seed, block.start)));
                for (index, ids) in ids(block).chunks(PANELS * LANES).enumerate() {
                    if index % 16 == 15 {
                        context.check()?;
                    }
                    for (ids, (panel, found)) in ids.chunks(LANES).zip(&mut scratch.panels) {
                        let mut lane_weights = Lanes::splat(0.0);
                        lane_weights.iter_mut().zip(ids).for_each(|(weight, &row)| *weight = weights.of(row as usize));
                        pack_wide(rows, ids, &mut scratch.given, panel);
                        found.fill(self.centres, self.m, panel, &lane_weights);
                        if let Some(random) = &mut random {
                            self.randomize(found, &lane_weights, random);
                        }
                        if let Some((before, tolerance)) = self.before.filter(|_| !changed.load(Relaxed)) {
                            scratch.before.fill(before, self.m, panel, &lane_weights);
                            changed.fetch_or(found.differs(&scratch.before, &lane_weights, tolerance), Relaxed);
                        }
                        vectorized!(|simd| sums.add_totals(simd, found, &lane_weights));
                    }
                    let (panels, columns) = (&scratch.panels[..ids.len().div_ceil(LANES)], rows.columns());
                    vectorized!(|simd| {
                        for group in 0..columns / 4 {
                            sums.add_offsets::<_, 4>(simd, self.centres, 4 * group, panels);
                        }
                        for column in columns - columns % 4..columns {
                            sums.add_offsets::<_, 1>(simd, self.centres, column, panels);
                        }
                    });
                }
                Ok(sums)
            })?;
        Ok(parts.into_iter().fold(Sums { changed: changed.into_inner(), ..Sums::zero(self.centres) }, Sums::merge))
    }

    fn randomize(&self, found: &mut Memberships, weights: &Lanes<f64>, random: &mut Random) {
        for (lane, weight) in weights.iter().enumerate() {
            found.pulls.iter_mut().for_each(|pulls| pulls[lane] = 1.0 - random.unit());
            let total: f64 = found.pulls.iter().map(|pulls| pulls[lane]).sum();
            found.pulls.iter_mut().for_each(|pulls| pulls[lane] = weight * (pulls[lane] / total).powf(self.m));
        }
    }

    /// Fills `out` with each row's memberships.
    pub fn memberships<T: Float>(&self, context: &Context, rows: Matrix<T>, out: &mut [T]) -> Result<()> {
        let count = self.centres.rows();
        let size = rows_per_task((count + 4) * (rows.columns() + 16));
        context.map_with(
            blocks(rows.rows(), size).zip(out.chunks_mut(size * count)),
            |scratch: &mut Scratch<T>, (block, out)| {
                let (panel, found) = &mut scratch.panels[0];
                for (ids, out) in ids(block).chunks(LANES).zip(out.chunks_mut(LANES * count)) {
                    pack_wide(rows, ids, &mut scratch.given, panel);
                    found.fill(self.centres, self.m, panel, &Lanes::splat(0.0));
                    for (lane, out) in out.chunks_exact_mut(count).enumerate() {
                        out.iter_mut().zip(&found.shares).for_each(|(out, shares)| *out = shares[lane % LANES].cast());
                    }
                }
                Ok(())
            },
        )?;
        Ok(())
    }
}
