//! Scores panels of candidates against all medoids in one scan (Schubert and Rousseeuw 2021).
//!
//! A row at distance d from the candidate, and d1 and d2 from its nearest medoids, gains max(d1 - d, 0) whichever medoid
//! leaves, and loses clamp(d, d1, d2) - d1 if its own does. With rows grouped by medoid there is no branch or scatter.

use fearless_simd::prelude::*;

use super::medoids::Medoids;
use crate::distance::panel::Panel;
use crate::distance::source::TILE_ROWS;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Groups;
use crate::parallel::Context;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

#[derive(Clone, Copy)]
pub struct Score {
    pub candidate: u32,
    /// How much the loss falls if the candidate is added.
    pub gain: f64,
    /// The slot that is then missed least, and how the loss changes if the candidate takes it.
    pub slot: u32,
    pub change: f64,
}

impl Score {
    /// Best first; then the lowest row.
    pub fn by_change(&self, other: &Self) -> std::cmp::Ordering {
        self.change.total_cmp(&other.change).then(self.candidate.cmp(&other.candidate))
    }
}

/// The rows that count, grouped by medoid.
pub struct Scorer<T> {
    groups: Groups,
    /// For each of `groups.order`.
    entries: Vec<Entry<T>>,
    /// Per slot, its rows' greatest reach, and the loss if it is left empty.
    totals: Vec<(T, f64)>,
}

#[derive(Clone, Copy, Default)]
struct Entry<T> {
    distances: [T; 2],
    reach: T,
    weight: T,
}

impl<T: Float> Entry<T> {
    fn removal(&self) -> f64 {
        self.weight.to_f64() * (self.distances[1] - self.distances[0]).to_f64()
    }
}

#[derive(Default)]
struct Scratch<T: Float> {
    panel: Panel<T>,
    tile: Vec<Lanes<T>>,
    rows: Vec<u32>,
    entries: Vec<Entry<T>>,
}

#[derive(Clone, Default)]
struct Sums {
    gain: Lanes<f64>,
    loss: Lanes<f64>,
    least_loss: Lanes<f64>,
    slot: Lanes<u32>,
}

impl<T: Float> Scorer<T> {
    /// Scores are in units of the largest weight, so that any weights fit in `T`.
    pub fn new(medoids: &Medoids<T>) -> Self {
        let weights = medoids.problem.weights;
        let heaviest = weights.0.map_or(1.0, |weights| weights.iter().fold(0.0, |most, &weight| most.greater(weight)));
        let groups = Groups::new(&medoids.slots(), medoids.rows.len());
        let entry = |&row: &u32| {
            let nearest = medoids.nearest[row as usize];
            Entry {
                distances: nearest.distances,
                reach: nearest.reach(),
                weight: T::from_f64(weights.of(row as usize) / heaviest),
            }
        };
        let entries: Vec<_> = groups.order.iter().map(entry).collect();
        let total = |slot| {
            entries[groups.span(slot)]
                .iter()
                .fold((T::ZERO, 0.0), |(reach, loss), entry| (reach.greater(entry.reach), loss + entry.removal()))
        };
        Self { totals: (0..groups.count()).map(total).collect(), groups, entries }
    }

    /// The scores of those `candidates` that are not medoids. They come a panel at a time.
    pub fn score<'c>(
        &self,
        context: &Context,
        medoids: &Medoids<T>,
        candidates: impl Iterator<Item = &'c [u32]> + Send,
    ) -> Result<Vec<Score>> {
        let mut scores = context
            .map_with(candidates, |scratch, candidates| self.score_panel(context, medoids, candidates, scratch))?
            .concat();
        scores.retain(|score| !medoids.is_medoid[score.candidate as usize]);
        Ok(scores)
    }

    fn score_panel(
        &self,
        context: &Context,
        medoids: &Medoids<T>,
        candidates: &[u32],
        scratch: &mut Scratch<T>,
    ) -> Result<Vec<Score>> {
        let (source, Scratch { panel, tile, rows, entries }) = (medoids.problem.source, scratch);
        source.pack_for_all(candidates, panel);
        tile.resize(TILE_ROWS, Lanes::default());
        let mut sums = Sums { least_loss: Lanes::splat(f64::INFINITY), ..Sums::default() };
        let mut gaps = vec![T::ZERO; medoids.rows.len()];
        for (slots, gaps) in
            medoids.rows.chunks(TILE_ROWS).zip(gaps.chunks_mut(TILE_ROWS)).filter(|_| medoids.problem.coherent)
        {
            source.tile(slots, panel, tile)?;
            vectorized!(|simd| for (gap, distances) in gaps.iter_mut().zip(&*tile) {
                *gap = distances.range(simd, candidates.len()).0;
            });
        }
        // Of the slots that no candidate comes near, only the cheapest to empty can be chosen.
        let (mut cheapest, mut tiles) = ((f64::INFINITY, 0), 0);
        for (slot, (&gap, &(reach, removal))) in gaps.iter().zip(&self.totals).enumerate() {
            if gap > reach {
                cheapest = if removal < cheapest.0 { (removal, slot) } else { cheapest };
                continue;
            }
            let (mut near, mut near_entries) = (self.groups.members(slot), &self.entries[self.groups.span(slot)]);
            let mut unmeasured = 0.0;
            if gap > T::ZERO {
                let mut count = 0;
                rows.resize(near.len(), 0);
                entries.resize(near.len(), Entry::default());
                for (&row, entry) in near.iter().zip(near_entries) {
                    (rows[count], entries[count]) = (row, *entry);
                    count += usize::from(gap <= entry.reach);
                    unmeasured += entry.removal() * f64::from(gap > entry.reach);
                }
                // With one medoid every row is near, and the product above is of an infinity.
                unmeasured = if count == near.len() { 0.0 } else { unmeasured };
                (near, near_entries) = (&rows[..count], &entries[..count]);
            }
            for (near, entries) in near.chunks(TILE_ROWS).zip(near_entries.chunks(TILE_ROWS)) {
                tiles += 1;
                if tiles % 64 == 0 {
                    context.check()?;
                }
                source.tile(near, panel, tile)?;
                vectorized!(|simd| sums.add(simd, tile, entries));
            }
            sums.close(slot, unmeasured);
        }
        sums.close(cheapest.1, cheapest.0);
        let Sums { gain, least_loss, slot, .. } = sums;
        let score = |(lane, &candidate): (usize, &u32)| Score {
            candidate,
            gain: gain[lane],
            slot: slot[lane],
            change: least_loss[lane] - gain[lane],
        };
        Ok(candidates.iter().enumerate().map(score).collect())
    }
}

impl Sums {
    #[inline(always)]
    fn add<S: Simd, T: Float>(&mut self, simd: S, tile: &[Lanes<T>], entries: &[Entry<T>]) {
        let (zero, len) = (splat::<S, T>(simd, 0.0), Vector::<T, S>::LEN);
        let (mut all_gains, mut all_losses) = (Lanes::<T>::default(), Lanes::<T>::default());
        for strip in 0..LANES / (4 * len) {
            let (mut gains, mut losses) = ([zero; 4], [zero; 4]);
            for (distances, &Entry { distances: [first, second], weight, .. }) in tile.iter().zip(entries) {
                for vector in 0..4 {
                    let excess = distances.at(simd, (4 * strip + vector) * len).min(second) - first;
                    gains[vector] = excess.min(zero).mul_add(-weight, gains[vector]);
                    losses[vector] = excess.max(zero).mul_add(weight, losses[vector]);
                }
            }
            for vector in 0..4 {
                all_gains.store((4 * strip + vector) * len, gains[vector]);
                all_losses.store((4 * strip + vector) * len, losses[vector]);
            }
        }
        for lane in 0..LANES {
            self.gain[lane] += all_gains[lane].to_f64();
            self.loss[lane] += all_losses[lane].to_f64();
        }
    }

    /// Ends a slot, whose rows that were not measured lose `unmeasured`.
    fn close(&mut self, slot: usize, unmeasured: f64) {
        vectorized!(|_| for lane in 0..LANES {
            let loss = std::mem::take(&mut self.loss[lane]) + unmeasured;
            self.slot[lane] = if loss < self.least_loss[lane] { slot as u32 } else { self.slot[lane] };
            self.least_loss[lane] = self.least_loss[lane].lesser(loss);
        })
    }
}
