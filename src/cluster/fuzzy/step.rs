//! One fused pass over the rows: distances, memberships, and the sums that move the centres.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use super::memberships::{Fuzziness, Memberships, pack_wide};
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

/// Some rows, and their pulls on each centre.
type Pulled = (Panel<f64>, Vec<Lanes<f64>>);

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

    pub fn loss(&self) -> f64 {
        self.scatters.iter().sum()
    }

    pub fn objective(&self, m: f64) -> f64 {
        Fuzziness::new(m, self.pulls.len()).without_gain(self.loss())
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
    fn add_figures<S: Simd>(&mut self, simd: S, found: &Memberships, weights: &Lanes<f64>) {
        let mut crispness = Lanes::splat(0.0);
        for (total, shares) in self.scatters.iter_mut().zip(&found.shares) {
            let mut scatter = Lanes::default();
            for lane in 0..LANES {
                scatter[lane] = found.costs[lane] * shares[lane];
                crispness[lane] += weights[lane] * shares[lane] * shares[lane];
            }
            *total += scatter.sum(simd);
        }
        (self.crispness, self.weight) = (self.crispness + crispness.sum(simd), self.weight + weights.sum(simd));
    }

    #[inline(always)]
    fn add_pulls<S: Simd>(&mut self, simd: S, centres: Matrix<f64>, panels: &[Pulled]) {
        for (centre, total) in self.pulls.iter_mut().enumerate() {
            for (_, pulls) in panels {
                *total += pulls[centre].sum(simd);
            }
        }
        // Each column is a chain of dependent additions, and it takes eight to keep the processor busy.
        let mut first = 0;
        while first < centres.columns() {
            first += match centres.columns() - first {
                1 => self.add_offsets::<S, 1>(simd, centres, first, panels),
                2 => self.add_offsets::<S, 2>(simd, centres, first, panels),
                3 => self.add_offsets::<S, 3>(simd, centres, first, panels),
                4..8 => self.add_offsets::<S, 4>(simd, centres, first, panels),
                _ => self.add_offsets::<S, 8>(simd, centres, first, panels),
            };
        }
    }

    /// Adds `COLUMNS` columns from `first` on, and returns that count.
    #[inline(always)]
    fn add_offsets<S: Simd, const COLUMNS: usize>(
        &mut self,
        simd: S,
        centres: Matrix<f64>,
        first: usize,
        panels: &[Pulled],
    ) -> usize {
        for centre in 0..centres.rows() {
            let (values, mut sums) = (&centres.row(centre)[first..][..COLUMNS], [S::f64s::splat(simd, 0.0); COLUMNS]);
            for (panel, pulls) in panels {
                let (columns, pulls) = (&panel.columns[first..][..COLUMNS], &pulls[centre]);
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
        COLUMNS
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
    /// Whether to sum the scatters, crispness and weight, which no move needs.
    pub judged: bool,
}

#[derive(Default)]
struct Scratch<T: Float> {
    given: Panel<T>,
    panels: [Pulled; PANELS],
    found: Memberships,
    before: Memberships,
}

impl<'a> Step<'a> {
    pub fn new(centres: Matrix<'a, f64>, m: f64) -> Self {
        Self { centres, m, before: None, random: None, judged: false }
    }

    pub fn judging(centres: Matrix<'a, f64>, m: f64) -> Self {
        Self { judged: true, ..Self::new(centres, m) }
    }

    fn task_size(&self, rows: usize) -> usize {
        rows_per_task((self.centres.rows() + 4) * (self.centres.columns() + 8))
            .max(rows / TASKS)
            .next_multiple_of(PANELS * LANES)
    }

    pub fn sums<T: Float>(&self, context: &Context, rows: Matrix<T>, weights: Weights) -> Result<Sums> {
        let changed = AtomicBool::new(self.before.is_none());
        let fuzziness = Fuzziness::new(self.m, self.centres.rows());
        let parts =
            context.map_with(blocks(rows.rows(), self.task_size(rows.rows())), |scratch: &mut Scratch<T>, block| {
                let (mut sums, mut random) =
                    (Sums::zero(self.centres), self.random.map(|seed| Random::new(seed, block.start)));
                for (index, ids) in ids(block).chunks(PANELS * LANES).enumerate() {
                    if index % 16 == 15 {
                        context.check()?;
                    }
                    for (ids, (panel, pulls)) in ids.chunks(LANES).zip(&mut scratch.panels) {
                        let (found, mut lane_weights) = (&mut scratch.found, Lanes::splat(0.0));
                        lane_weights.iter_mut().zip(ids).for_each(|(weight, &row)| *weight = weights.of(row as usize));
                        pack_wide(rows, ids, &mut scratch.given, panel);
                        found.fill(self.centres, fuzziness, panel, &lane_weights);
                        if let Some(random) = &mut random {
                            self.randomize(found, &lane_weights, random);
                        }
                        if let Some((before, tolerance)) = self.before.filter(|_| !changed.load(Relaxed)) {
                            scratch.before.fill(before, fuzziness, panel, &lane_weights);
                            changed.fetch_or(found.differs(&scratch.before, &lane_weights, tolerance), Relaxed);
                        }
                        if self.judged {
                            vectorized!(|simd| sums.add_figures(simd, found, &lane_weights));
                        }
                        std::mem::swap(pulls, &mut found.pulls);
                    }
                    let panels = &scratch.panels[..ids.len().div_ceil(LANES)];
                    vectorized!(|simd| sums.add_pulls(simd, self.centres, panels));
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
        let fuzziness = Fuzziness::new(self.m, count);
        let size = rows_per_task((count + 4) * (rows.columns() + 16));
        context.map_with(
            blocks(rows.rows(), size).zip(out.chunks_mut(size * count)),
            |scratch: &mut Scratch<T>, (block, out)| {
                let (panel, found) = (&mut scratch.panels[0].0, &mut scratch.found);
                for (ids, out) in ids(block).chunks(LANES).zip(out.chunks_mut(LANES * count)) {
                    pack_wide(rows, ids, &mut scratch.given, panel);
                    found.fill(self.centres, fuzziness, panel, &Lanes::splat(0.0));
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
