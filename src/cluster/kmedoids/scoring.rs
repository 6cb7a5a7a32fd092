//! Scores panels of candidates against all medoids in one scan (Schubert and Rousseeuw 2021).
//!
//! A row at distance d from the candidate, and d1 and d2 from its nearest medoids, gains max(d1 - d, 0) whichever medoid
//! leaves, and loses clamp(d, d1, d2) - d1 if its own does. With rows grouped by medoid there is no branch or scatter.

use fearless_simd::prelude::*;

use super::medoids::Medoids;
use crate::distance::pair::widen;
use crate::distance::panel::Panel;
use crate::distance::source::{Source, Sweeper, TILE_ROWS};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Groups, Matrix};
use crate::parallel::{Context, blocks};
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// A matrix is transposed in pieces of this size, which stay in the second-level cache.
const SPAN_BYTES: usize = 256 << 10;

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
    /// Per slot, its rows' greatest reach, and the loss if it is left empty.
    totals: Vec<(T, f64)>,
}

#[derive(Clone, Copy, Default)]
struct Entry<T> {
    distances: [T; 2],
    reach: T,
    weight: T,
    slot: u32,
}

impl<T: Float> Entry<T> {
    fn removal(&self) -> f64 {
        self.weight.to_f64() * (self.distances[1] - self.distances[0]).to_f64()
    }
}

#[derive(Default)]
struct Scratch<T: Float> {
    sweeper: Sweeper<T>,
    sums: Sums,
    rows: Vec<u32>,
    entries: Vec<Entry<T>>,
}

#[derive(Default)]
struct Sums {
    gain: Lanes<f64>,
    /// The slots that a candidate might take. The first wins a tie.
    open: Vec<usize>,
    /// By slot. Only the open ones have meaning.
    losses: Vec<Lanes<f64>>,
}

impl<T: Float> Scorer<T> {
    /// Scores are in units of the largest weight, so that any weights fit in `T`.
    pub fn new(medoids: &Medoids<T>) -> Self {
        let weights = medoids.problem.weights;
        let heaviest = weights.0.map_or(1.0, |weights| weights.iter().fold(0.0, |most, &weight| most.greater(weight)));
        let (count, mut keys) = (medoids.rows.len(), medoids.slots());
        let span = if medoids.problem.coherent {
            keys.len()
        } else {
            (SPAN_BYTES / size_of::<Lanes<T>>()).max(8 * count).next_multiple_of(TILE_ROWS)
        };
        (0..)
            .zip(keys.chunks_mut(span))
            .for_each(|(at, keys)| keys.iter_mut().for_each(|key| *key += at * count as u32));
        let groups = Groups::new(&keys, count * keys.len().div_ceil(span));
        let entry = |&row: &u32| {
            let nearest = medoids.nearest[row as usize];
            Entry {
                distances: nearest.distances,
                reach: nearest.reach(),
                weight: T::from_f64(weights.of(row as usize) / heaviest),
                slot: nearest.slots[0],
            }
        };
        let entries: Vec<_> = groups.order.iter().map(entry).collect();
        let total = |slot| {
            entries[groups.span(slot)]
                .iter()
                .fold((T::ZERO, 0.0), |(reach, loss), entry| (reach.greater(entry.reach), loss + entry.removal()))
        };
        Self {
            totals: (0..if medoids.problem.coherent { count } else { 0 }).map(total).collect(),
            groups,
            span,
            entries,
        }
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
        let (source, Scratch { sweeper, sums, .. }) = (medoids.problem.source, &mut *scratch);
        sums.reset(medoids.rows.len());
        source.pack(candidates, &mut sweeper.panel);
        if medoids.problem.coherent {
            self.add_near_rows(context, medoids, scratch)?;
        } else {
            (0..medoids.rows.len()).for_each(|slot| sums.open(slot, 0.0));
            match source.matrix() {
                Some(matrix) => self.add_stored(matrix, candidates, &mut sweeper.panel, sums),
                None => sums.measure(context, source, sweeper, &self.groups.order, &self.entries)?,
            }
        }
        Ok(scratch.sums.scores(candidates))
    }

    /// By symmetry, the candidates' own rows hold all their distances, and stream from memory.
    fn add_stored(&self, matrix: Matrix<T>, candidates: &[u32], panel: &mut Panel<T>, sums: &mut Sums) {
        for span in blocks(matrix.rows(), self.span) {
            panel.pack(matrix.columns_in(span.clone()), candidates);
            for (lane, &own) in candidates.iter().enumerate().filter(|&(_, &own)| span.contains(&(own as usize))) {
                panel.columns[own as usize - span.start][lane] = T::ZERO;
            }
            let (rows, entries) = (&self.groups.order[span.clone()], &self.entries[span.clone()]);
            vectorized!(|simd| for (rows, entries) in rows.chunks(TILE_ROWS).zip(entries.chunks(TILE_ROWS)) {
                sums.add(simd, entries, |place| &panel.columns[rows[place] as usize - span.start]);
            });
        }
    }

    /// Measures only the rows that a packed candidate might be among the nearest two of.
    fn add_near_rows(&self, context: &Context, medoids: &Medoids<T>, scratch: &mut Scratch<T>) -> Result<()> {
        let (source, Scratch { sweeper, sums, rows, entries }) = (medoids.problem.source, scratch);
        let (mut gaps, lanes) = (vec![T::ZERO; medoids.rows.len()], sweeper.panel.ids.len());
        sweeper.against_panel(context, source, &medoids.rows, |first, tile| {
            vectorized!(|simd| for (gap, distances) in gaps[first..].iter_mut().zip(&*tile) {
                *gap = distances.range(simd, lanes).0;
            });
        })?;
        // Of the slots that no candidate comes near, only the cheapest to empty can be chosen.
        let (mut cheapest, mut count) = (None, 0);
        for (slot, (&gap, &(reach, removal))) in gaps.iter().zip(&self.totals).enumerate() {
            if gap > reach {
                cheapest = cheapest.filter(|&(_, least)| least <= removal).or(Some((slot, removal)));
                continue;
            }
            let (members, before, mut unmeasured) = (self.groups.members(slot), count, 0.0);
            rows.resize(rows.len().max(count + members.len()), 0);
            entries.resize(rows.len(), Entry::default());
            let (rows, entries) = (&mut rows[..], &mut entries[..]);
            for (&row, entry) in members.iter().zip(&self.entries[self.groups.span(slot)]) {
                (rows[count], entries[count]) = (row, *entry);
                count += usize::from(gap <= entry.reach);
                unmeasured += entry.removal() * f64::from(gap > entry.reach);
            }
            // With one medoid every row is near, and the product above is of an infinity.
            sums.open(slot, if count - before == members.len() { 0.0 } else { unmeasured });
            if count >= 8 * LANES {
                context.check()?;
                sums.measure(context, source, sweeper, &rows[..count], entries)?;
                count = 0;
            }
        }
        cheapest.inspect(|&(slot, removal)| sums.open(slot, removal));
        sums.measure(context, source, sweeper, &rows[..count], entries)
    }
}

impl Sums {
    fn reset(&mut self, slots: usize) {
        self.gain = Lanes::default();
        self.open.clear();
        self.losses.resize(slots, Lanes::default());
    }

    /// Begins a slot, whose rows that will not be measured lose `unmeasured`.
    fn open(&mut self, slot: usize, unmeasured: f64) {
        self.open.push(slot);
        self.losses[slot] = Lanes::splat(unmeasured);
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
        let (zero, len) = (splat::<S, T>(simd, 0.0), Vector::<T, S>::LEN);
        for strip in 0..LANES / (4 * len) {
            let (mut gains, mut losses) = ([zero; 4], [zero; 4]);
            for (place, &Entry { distances: [first, second], weight, slot, .. }) in entries.iter().enumerate() {
                let distances = distances(place);
                for vector in 0..4 {
                    let excess = distances.at(simd, (4 * strip + vector) * len).min(second) - first;
                    gains[vector] = excess.min(zero).mul_add(-weight, gains[vector]);
                    losses[vector] = excess.max(zero).mul_add(weight, losses[vector]);
                }
                if entries.get(place + 1).is_none_or(|next| next.slot != slot) {
                    add_widened::<S, T>(&mut self.losses[slot as usize], strip, losses);
                    losses = [zero; 4];
                }
            }
            add_widened::<S, T>(&mut self.gain, strip, gains);
        }
    }

    fn scores(&self, candidates: &[u32]) -> Vec<Score> {
        let (least, slots) = vectorized!(|_| {
            let (mut least, mut slots) = (Lanes::splat(f64::INFINITY), Lanes::splat(0));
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

#[inline(always)]
fn add_widened<S: Simd, T: Float>(sums: &mut Lanes<f64>, strip: usize, vectors: [Vector<T, S>; 4]) {
    let (len, mut values) = (Vector::<T, S>::LEN, Lanes::<T>::default());
    for vector in 0..4 {
        values.store(vector * len, vectors[vector]);
    }
    let (sums, values) = (sums[4 * strip * len..][..4 * len].as_chunks_mut::<8>().0, values.as_chunks::<8>().0);
    for (sums, values) in sums.iter_mut().zip(values) {
        (widen(vectors[0].token(), sums) + widen(vectors[0].token(), values)).store_array(sums);
    }
}
