//! One fused pass over the rows: distances, memberships, and the sums that move the centres.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::memberships::{CENTRES_PER_STEP, Fuzziness, Memberships, pack_wide};
use super::sums::{COLUMNS_AT_ONCE, Sums, Weighed};
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, ids};
use crate::memory;
use crate::parallel::{Context, Pacer, blocks, rows_per_task};
use crate::random::Random;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Panels that share one reduction across lanes.
const PANELS: usize = 2;
/// Every task's sums are held until the end, so there are no more tasks than about this.
const MAX_TASKS: usize = 128;
/// Packing a row costs about as much as this many more centres.
const PACKING_CENTRES: usize = 4;
/// Working out a membership, and writing it out, each cost about as much as this many more columns.
const MEMBERSHIP_COLUMNS: usize = 8;
const WRITING_COLUMNS: usize = 8;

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
    panels: [Weighed; PANELS],
    memberships: Memberships,
    old_memberships: Memberships,
}

impl<'a> Step<'a> {
    pub fn new(centres: Matrix<'a, f64>, m: f64) -> Self {
        Self { centres, m, before: None, random: None, judged: false }
    }

    pub fn judging(centres: Matrix<'a, f64>, m: f64) -> Self {
        Self { judged: true, ..Self::new(centres, m) }
    }

    pub fn sums<T: Float>(&self, context: &Context, rows: Matrix<T>, weights: Weights) -> Result<Sums> {
        let size = rows_per_task(self.terms_per_row(MEMBERSHIP_COLUMNS));
        let size = size.max(rows.rows() / MAX_TASKS).next_multiple_of(PANELS * LANES);
        let changed = AtomicBool::new(self.before.is_none());
        let parts = context.map_with(blocks(rows.rows(), size), |scratch, block| {
            self.sum_block(context, rows, weights, block, &changed, scratch)
        })?;

        let mut total = Sums::zero(self.centres)?;
        let mut pacer = context.pacer(total.offsets.len());
        for part in parts {
            pacer.step()?;
            total = total.merge(part);
        }
        total.changed = changed.into_inner();
        Ok(total)
    }

    fn sum_block<T: Float>(
        &self,
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        block: Range<usize>,
        changed: &AtomicBool,
        Scratch { given, panels, memberships, old_memberships }: &mut Scratch<T>,
    ) -> Result<Sums> {
        let fuzziness = Fuzziness::new(self.m, self.centres.rows());
        let mut pacer = self.pacer(context);
        let mut random = self.random.map(|seed| Random::new(seed, block.start));
        let mut sums = Sums::zero(self.centres)?;
        for ids in memory::collected(block.start as u32..block.end as u32)?.chunks(PANELS * LANES) {
            for (ids, panel) in ids.chunks(LANES).zip(panels.iter_mut()) {
                let weights = weights_in_lanes(weights, ids);
                pack_wide(rows, ids, given, &mut panel.rows)?;
                memberships.fill(&mut pacer, self.centres, fuzziness, &panel.rows, &weights)?;
                if let Some(random) = &mut random {
                    self.draw_masses(context, &mut memberships.masses, &weights, random)?;
                }
                if let Some((old_centres, tolerance)) = self.before.filter(|_| !changed.load(Relaxed)) {
                    old_memberships.fill(&mut pacer, old_centres, fuzziness, &panel.rows, &weights)?;
                    changed.fetch_or(memberships.differs(old_memberships, &weights, tolerance), Relaxed);
                }
                if self.judged {
                    vectorized!(|simd| sums.add_judgement(simd, memberships, &weights));
                }
                std::mem::swap(&mut panel.masses, &mut memberships.masses);
            }
            let filled = &panels[..ids.len().div_ceil(LANES)];
            vectorized!(|simd| sums.add_masses(simd, &mut pacer, self.centres, filled))?;
        }
        Ok(sums)
    }

    /// The masses of random memberships.
    fn draw_masses(
        &self,
        context: &Context,
        masses: &mut [Lanes<f64>],
        weights: &Lanes<f64>,
        random: &mut Random,
    ) -> Result<()> {
        let mut pacer = context.pacer(LANES * masses.len());
        for (lane, weight) in weights.iter().enumerate() {
            pacer.step()?;
            let mut total = 0.0;
            for masses in masses.iter_mut() {
                masses[lane] = 1.0 - random.unit();
                total += masses[lane];
            }
            for masses in masses.iter_mut() {
                masses[lane] = weight * (masses[lane] / total).powf(self.m);
            }
        }
        Ok(())
    }

    /// Fills `out` with each row's memberships.
    pub fn memberships<T: Float, Out: Float>(&self, context: &Context, rows: Matrix<T>, out: &mut [Out]) -> Result<()> {
        let size = rows_per_task(self.terms_per_row(MEMBERSHIP_COLUMNS + WRITING_COLUMNS));
        let tasks = blocks(rows.rows(), size).zip(out.chunks_mut(size * self.centres.rows()));
        context.map_with(tasks, |scratch, (block, out)| self.write_block(context, rows, block, out, scratch))?;
        Ok(())
    }

    fn write_block<T: Float, Out: Float>(
        &self,
        context: &Context,
        rows: Matrix<T>,
        block: Range<usize>,
        out: &mut [Out],
        Scratch { given, panels, memberships, .. }: &mut Scratch<T>,
    ) -> Result<()> {
        let count = self.centres.rows();
        let fuzziness = Fuzziness::new(self.m, count);
        let mut pacer = self.pacer(context);
        let panel = &mut panels[0].rows;
        for (ids, out) in ids(block).chunks(LANES).zip(out.chunks_mut(LANES * count)) {
            pack_wide(rows, ids, given, panel)?;
            memberships.fill(&mut pacer, self.centres, fuzziness, panel, &Lanes::splat(0.0))?;
            for (lane, out) in out.chunks_exact_mut(count).enumerate() {
                for (out, shares) in out.iter_mut().zip(&memberships.shares) {
                    // The remainder spares a bounds check.
                    *out = shares[lane % LANES].cast();
                }
            }
        }
        Ok(())
    }

    fn terms_per_row(&self, extra_columns: usize) -> usize {
        (self.centres.rows() + PACKING_CENTRES) * (self.centres.columns() + extra_columns)
    }

    /// Its steps measure some centres in all columns, or sum some columns for all centres.
    fn pacer<'c>(&self, context: &Context<'c>) -> Pacer<'c> {
        let measuring = self.centres.rows().min(CENTRES_PER_STEP) * (self.centres.columns() + MEMBERSHIP_COLUMNS);
        let summing = self.centres.rows() * PANELS * COLUMNS_AT_ONCE;
        context.pacer(LANES * measuring.max(summing))
    }
}

/// Unused lanes weigh nothing.
#[inline]
fn weights_in_lanes(weights: Weights, ids: &[u32]) -> Lanes<f64> {
    let mut lanes = Lanes::splat(0.0);
    for (weight, &row) in lanes.iter_mut().zip(ids) {
        *weight = weights.of(row as usize);
    }
    lanes
}
