//! Scores panels of candidates against all medoids in one scan (Schubert and Rousseeuw 2021).
//!
//! A row at distance d from the candidate, and d1 and d2 from its nearest medoids, gains max(d1 - d, 0) whichever medoid
//! leaves, and loses clamp(d, d1, d2) - d1 if its own does. With rows grouped by medoid there is no branch or scatter.

use fearless_simd::prelude::*;

use super::medoids::Medoids;
use crate::distance::kernel::pair::widen;
use crate::distance::kernel::panel::Panel;
use crate::distance::source::{Source, Sweeper, TILE_ROWS};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Matrix};
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// A matrix is transposed in pieces of this size, which stay in the second-level cache.
const SPAN_BYTES: usize = 256 << 10;
/// A span has at least this many rows for each slot, since the sums are widened and stored whenever the slot changes.
const SPAN_ROWS_PER_SLOT: usize = 8;
/// Rows that survive pruning are measured once there are this many: enough for full tiles, and still in the cache.
const ROWS_PER_BATCH: usize = 8 * LANES;
/// Vectors of candidates that are summed together: their gains and losses just fit in the registers.
const STRIP: usize = 4;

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

/// The rows that count, grouped by medoid. Without pruning they are grouped by span first, so that sums round alike with
/// a matrix and without one.
pub struct Scorer<T> {
    groups: Groups,
    /// How many consecutive rows are grouped together.
    span: usize,
    /// For each of `groups.order`.
    entries: Vec<Entry<T>>,
    /// By slot; only for pruning.
    clusters: Vec<Cluster<T>>,
}

/// What scoring needs to know of a row.
#[derive(Clone, Copy, Default)]
struct Entry<T> {
    distances: [T; 2],
    reach: T,
    weight: T,
    slot: u32,
}

impl<T: Float> Entry<T> {
    /// What the row loses if its medoid leaves and no candidate is near.
    fn removal_loss(&self) -> f64 {
        self.weight.to_f64() * (self.distances[1] - self.distances[0]).to_f64()
    }
}

/// The greatest reach and the summed removal loss of one medoid's rows.
struct Cluster<T> {
    reach: T,
    removal_loss: f64,
}

impl<T: Float> Cluster<T> {
    fn of(members: &[Entry<T>]) -> Self {
        let mut cluster = Self { reach: T::ZERO, removal_loss: 0.0 };
        for entry in members {
            cluster.reach = cluster.reach.greater(entry.reach);
            cluster.removal_loss += entry.removal_loss();
        }
        cluster
    }
}

#[derive(Default)]
struct Scratch<T: Float> {
    sweeper: Sweeper<T>,
    sums: Sums,
    batch: Batch<T>,
}

/// Rows that have survived pruning and wait to be measured: the first `count` of both lists.
#[derive(Default)]
struct Batch<T> {
    rows: Vec<u32>,
    entries: Vec<Entry<T>>,
    count: usize,
}

/// A lane for each candidate of a panel.
#[derive(Default)]
struct Sums {
    gain: Lanes<f64>,
    /// The slots that a candidate might take. The first wins a tie.
    open: Vec<usize>,
    /// By slot. Only the open ones have meaning.
    losses: Vec<Lanes<f64>>,
}

impl<T: Float> Scorer<T> {
    pub fn new(medoids: &Medoids<T>) -> Result<Self> {
        let slots = medoids.rows.len();
        let prunes = medoids.problem.coherent;
        let span = if prunes {
            medoids.nearest.len()
        } else {
            (SPAN_BYTES / size_of::<Lanes<T>>()).max(SPAN_ROWS_PER_SLOT * slots).next_multiple_of(TILE_ROWS)
        };
        let groups = group_by_span_and_slot(medoids, span)?;
        let entries = entries_of(medoids, &groups.order)?;
        let mut clusters = Vec::new();
        if prunes {
            clusters = memory::collected((0..slots).map(|slot| Cluster::of(&entries[groups.span(slot)])))?;
        }
        Ok(Self { groups, span, entries, clusters })
    }

    /// The scores of those `candidates` that are not medoids. They come a panel at a time.
    pub fn score<'c>(
        &self,
        context: &Context,
        medoids: &Medoids<T>,
        candidates: impl Iterator<Item = &'c [u32]> + Send,
    ) -> Result<Vec<Score>> {
        let panels =
            context.map_with(candidates, |scratch, panel| self.score_panel(context, medoids, panel, scratch))?;
        let mut scores: Vec<Score> = memory::joined(&panels)?;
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
        scratch.sums.reset(medoids.rows.len())?;
        medoids.problem.source.pack(candidates, &mut scratch.sweeper.panel);
        if medoids.problem.coherent {
            self.add_near_rows(context, medoids, scratch)?;
        } else {
            self.add_all_rows(context, medoids, candidates, scratch)?;
        }
        Ok(scratch.sums.scores(candidates))
    }

    fn add_all_rows(
        &self,
        context: &Context,
        medoids: &Medoids<T>,
        candidates: &[u32],
        Scratch { sweeper, sums, .. }: &mut Scratch<T>,
    ) -> Result<()> {
        let source = medoids.problem.source;
        for slot in 0..medoids.rows.len() {
            sums.open(slot, 0.0);
        }
        match source.matrix() {
            Some(matrix) => self.add_stored(matrix, candidates, &mut sweeper.panel, sums),
            None => sums.measure(context, source, sweeper, &self.groups.order, &self.entries),
        }
    }

    /// By symmetry, the candidates' own rows hold all their distances, and stream from memory.
    fn add_stored(&self, matrix: Matrix<T>, candidates: &[u32], panel: &mut Panel<T>, sums: &mut Sums) -> Result<()> {
        let missing = self.span.min(matrix.rows()).saturating_sub(panel.columns.len());
        memory::make_room(&mut panel.columns, missing)?;
        for span in blocks(matrix.rows(), self.span) {
            panel.pack(matrix.columns_in(span.clone()), candidates);
            // The diagonal may hold rounding noise.
            for (lane, &candidate) in candidates.iter().enumerate() {
                if span.contains(&(candidate as usize)) {
                    panel.columns[candidate as usize - span.start][lane] = T::ZERO;
                }
            }
            let rows = &self.groups.order[span.clone()];
            let entries = &self.entries[span.clone()];
            vectorized!(|simd| for (rows, entries) in rows.chunks(TILE_ROWS).zip(entries.chunks(TILE_ROWS)) {
                sums.add(simd, entries, |place| &panel.columns[rows[place] as usize - span.start]);
            });
        }
        Ok(())
    }

    /// Measures only the rows that a packed candidate might be among the nearest two of.
    fn add_near_rows(
        &self,
        context: &Context,
        medoids: &Medoids<T>,
        Scratch { sweeper, sums, batch }: &mut Scratch<T>,
    ) -> Result<()> {
        let source = medoids.problem.source;
        let gaps = gaps_to_panel(context, medoids, sweeper)?;
        // Of the slots that no candidate comes near, only the cheapest to empty can be chosen.
        let mut cheapest: Option<usize> = None;
        let mut least_loss = f64::INFINITY;
        batch.count = 0;
        for (slot, (&gap, cluster)) in gaps.iter().zip(&self.clusters).enumerate() {
            if gap > cluster.reach {
                if cheapest.is_none() || cluster.removal_loss < least_loss {
                    cheapest = Some(slot);
                    least_loss = cluster.removal_loss;
                }
                continue;
            }
            let entries = &self.entries[self.groups.span(slot)];
            let pruned_loss = batch.add_within_reach(self.groups.members(slot), entries, gap)?;
            sums.open(slot, pruned_loss);
            if batch.count >= ROWS_PER_BATCH {
                context.check()?;
                sums.measure(context, source, sweeper, &batch.rows[..batch.count], &batch.entries)?;
                batch.count = 0;
            }
        }
        if let Some(slot) = cheapest {
            sums.open(slot, least_loss);
        }
        sums.measure(context, source, sweeper, &batch.rows[..batch.count], &batch.entries)
    }
}

fn group_by_span_and_slot<T: Float>(medoids: &Medoids<T>, span: usize) -> Result<Groups> {
    let slots = medoids.rows.len();
    let mut keys = medoids.slots()?;
    for (index, keys) in keys.chunks_mut(span).enumerate() {
        for key in keys {
            *key += (index * slots) as u32;
        }
    }
    Groups::new(&keys, slots * keys.len().div_ceil(span))
}

/// Weights, and so scores, are in units of the largest weight, so that any weights fit in `T`.
fn entries_of<T: Float>(medoids: &Medoids<T>, rows: &[u32]) -> Result<Vec<Entry<T>>> {
    let weights = medoids.problem.weights;
    let heaviest = weights.0.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::greater));
    memory::collected(rows.iter().map(|&row| {
        let nearest = medoids.nearest[row as usize];
        let weight = T::from_f64(weights.of(row as usize) / heaviest);
        Entry { distances: nearest.distances, reach: nearest.reach(), weight, slot: nearest.slots[0] }
    }))
}

/// The distance from each medoid to the nearest packed candidate.
fn gaps_to_panel<T: Float>(context: &Context, medoids: &Medoids<T>, sweeper: &mut Sweeper<T>) -> Result<Vec<T>> {
    let lanes = sweeper.panel.ids.len();
    let mut gaps = memory::zeros(medoids.rows.len())?;
    sweeper.against_panel(context, medoids.problem.source, &medoids.rows, |first, tile| {
        vectorized!(|simd| for (gap, distances) in gaps[first..].iter_mut().zip(&*tile) {
            (*gap, _) = distances.range(simd, lanes);
        });
    })?;
    Ok(gaps)
}

impl<T: Float> Batch<T> {
    /// Adds the `members` of a cluster that reach across `gap`, and returns the removal loss of the others.
    #[inline]
    fn add_within_reach(&mut self, members: &[u32], member_entries: &[Entry<T>], gap: T) -> Result<f64> {
        let needed = self.count + members.len();
        if self.rows.len() < needed {
            memory::resize(&mut self.entries, needed, Entry::default())?;
            memory::resize(&mut self.rows, needed, 0)?;
        }
        let rows = &mut self.rows[..];
        let entries = &mut self.entries[..];
        let mut count = self.count;
        let mut pruned_loss = 0.0;
        for (&row, entry) in members.iter().zip(member_entries) {
            rows[count] = row;
            entries[count] = *entry;
            count += usize::from(gap <= entry.reach);
            pruned_loss += entry.removal_loss() * f64::from(gap > entry.reach);
        }
        self.count = count;
        // With one medoid no row is pruned, and the product above is of an infinity.
        Ok(if count == needed { 0.0 } else { pruned_loss })
    }
}

impl Sums {
    fn reset(&mut self, slots: usize) -> Result<()> {
        self.gain = Lanes::default();
        self.open.clear();
        memory::make_room(&mut self.open, slots)?;
        memory::resize(&mut self.losses, slots, Lanes::default())
    }

    /// Begins a slot, whose rows that will not be measured lose `pruned_loss`.
    fn open(&mut self, slot: usize, pruned_loss: f64) {
        self.open.push(slot);
        self.losses[slot] = Lanes::splat(pruned_loss);
    }

    /// Adds `rows`, whose distances from the packed candidates come from `source`.
    fn measure<T: Float>(
        &mut self,
        context: &Context,
        source: &dyn Source<T>,
        sweeper: &mut Sweeper<T>,
        rows: &[u32],
        entries: &[Entry<T>],
    ) -> Result<()> {
        sweeper.against_panel(context, source, rows, |first, tile| {
            vectorized!(|simd| self.add(simd, &entries[first..][..tile.len()], |place| &tile[place]));
        })
    }

    /// Adds a few rows, whose `distances` from the candidates are found by their places.
    #[inline(always)]
    fn add<'d, S: Simd, T: Float>(&mut self, simd: S, entries: &[Entry<T>], distances: impl Fn(usize) -> &'d Lanes<T>) {
        let zero = splat::<S, T>(simd, 0.0);
        let len = Vector::<T, S>::LEN;
        for strip in 0..LANES / (STRIP * len) {
            let mut gains = [zero; STRIP];
            let mut losses = [zero; STRIP];
            for (place, &Entry { distances: [first, second], weight, slot, .. }) in entries.iter().enumerate() {
                let distances = distances(place);
                for vector in 0..STRIP {
                    let excess = distances.at(simd, (STRIP * strip + vector) * len).min(second) - first;
                    gains[vector] = excess.min(zero).mul_add(-weight, gains[vector]);
                    losses[vector] = excess.max(zero).mul_add(weight, losses[vector]);
                }
                let is_last_of_slot = entries.get(place + 1).is_none_or(|next| next.slot != slot);
                if is_last_of_slot {
                    add_widened::<S, T>(simd, &mut self.losses[slot as usize], strip, losses);
                    losses = [zero; STRIP];
                }
            }
            add_widened::<S, T>(simd, &mut self.gain, strip, gains);
        }
    }

    fn scores(&self, candidates: &[u32]) -> Vec<Score> {
        let (least, slots) = vectorized!(|_| {
            let mut least = Lanes::splat(f64::INFINITY);
            let mut slots = Lanes::splat(0);
            for &slot in &self.open {
                let losses = &self.losses[slot];
                for lane in 0..LANES {
                    slots[lane] = if losses[lane] < least[lane] { slot } else { slots[lane] };
                    least[lane] = least[lane].lesser(losses[lane]);
                }
            }
            (least, slots)
        });
        let score = |(lane, &candidate): (usize, &u32)| Score {
            candidate,
            gain: self.gain[lane],
            slot: slots[lane] as u32,
            change: least[lane] - self.gain[lane],
        };
        candidates.iter().enumerate().map(score).collect()
    }
}

/// Adds one strip's `vectors` to its lanes of `sums`.
#[inline(always)]
fn add_widened<S: Simd, T: Float>(simd: S, sums: &mut Lanes<f64>, strip: usize, vectors: [Vector<T, S>; STRIP]) {
    let len = Vector::<T, S>::LEN;
    let mut values = Lanes::<T>::default();
    for vector in 0..STRIP {
        values.store(vector * len, vectors[vector]);
    }
    let (sums, _) = sums[STRIP * strip * len..][..STRIP * len].as_chunks_mut::<8>();
    let (values, _) = values.as_chunks::<8>();
    for (sums, values) in sums.iter_mut().zip(values) {
        (widen(simd, sums) + widen(simd, values)).store_array(sums);
    }
}
