//! Per-cluster sums that follow rows as they move, and merge across blocks.
//!
//! Sums are of offsets from an anchor near the cluster, so data far from the origin keeps its digits. Subtracting a
//! row that leaves can cancel all that a sum holds, so each cluster also counts what has passed through it, and is
//! summed afresh when that dwarfs what is left.

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use crate::distance::pair::{squared_distance, squared_length, widen};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, ids};
use crate::parallel::{Context, blocks};
use crate::simd::prefetch_line;
use crate::vectorized;

/// The label of a row that is in no cluster.
pub const UNASSIGNED: u32 = u32::MAX;
/// A cluster is summed afresh when its traffic is this many times its content: about three digits lost.
const MAX_TRAFFIC: f64 = 1e3;

#[derive(Clone, Copy)]
pub struct Move {
    pub row: u32,
    pub from: u32,
    pub to: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    /// Of rows that have weight.
    count: f64,
    weight: f64,
    /// Weighted squared distances from the anchor.
    squares: f64,
    weight_traffic: f64,
    square_traffic: f64,
}

/// The sums of some consecutive clusters.
#[derive(Clone, Serialize, Deserialize)]
struct Sums {
    tallies: Vec<Tally>,
    offsets: Vec<f64>,
}

impl Sums {
    fn zero(clusters: usize, columns: usize) -> Self {
        Self { tallies: vec![Tally::default(); clusters], offsets: vec![0.0; clusters * columns] }
    }

    /// A negative `weight` takes the row out. The row `later` starts loading meanwhile.
    #[inline(always)]
    fn add<S: Simd, T: Float>(
        &mut self,
        simd: S,
        cluster: usize,
        anchor: &[f64],
        [row, later]: [&[T]; 2],
        weight: f64,
    ) {
        let offsets = &mut self.offsets[cluster * row.len()..][..row.len()];
        let ((row, row_rest), (anchor, anchor_rest)) = (row.as_chunks::<8>(), anchor.as_chunks::<8>());
        let (offsets, offsets_rest) = offsets.as_chunks_mut::<8>();
        let mut square = 0.0;
        prefetch_line(later, 8 * row.len());
        prefetch_line(later, later.len() - 1);
        if !row.is_empty() {
            let mut squares = f64x8::splat(simd, 0.0);
            for (part, ((row, anchor), sum)) in row.iter().zip(anchor).zip(offsets).enumerate() {
                prefetch_line(later, 8 * part);
                let offset = widen(simd, row) - widen(simd, anchor);
                squares += offset * offset;
                offset.mul_add(weight, widen(simd, sum)).store_array(sum);
            }
            square = squares.reduce_sum();
        }
        for column in 0..row_rest.len().min(7) {
            let offset = row_rest[column].to_f64() - anchor_rest[column];
            square += offset * offset;
            offsets_rest[column] += weight * offset;
        }
        let (square, count) = (weight * square, 1f64.copysign(weight));
        let change =
            Tally { count, weight, squares: square, weight_traffic: weight.abs(), square_traffic: square.abs() };
        self.tallies[cluster].merge(&change);
    }

    fn merge(&mut self, first: usize, other: &Self) {
        let columns = self.offsets.len() / self.tallies.len();
        self.tallies[first..].iter_mut().zip(&other.tallies).for_each(|(tally, other)| tally.merge(other));
        vectorized!(|_| for (sum, other) in self.offsets[first * columns..].iter_mut().zip(&other.offsets) {
            *sum += other;
        });
    }
}

impl Tally {
    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.weight += other.weight;
        self.squares += other.squares;
        self.weight_traffic += other.weight_traffic;
        self.square_traffic += other.square_traffic;
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Moments {
    columns: usize,
    anchors: Vec<f64>,
    sums: Sums,
    means: Vec<f64>,
    scatters: Vec<f64>,
}

impl Moments {
    /// Empty clusters, whose rows are expected near `centres`.
    pub fn new(centres: Matrix<f64>) -> Self {
        let (clusters, columns) = (centres.rows(), centres.columns());
        let anchors = centres.gather(&ids(0..clusters));
        let sums = Sums::zero(clusters, columns);
        Self { columns, means: anchors.clone(), anchors, sums, scatters: vec![0.0; clusters] }
    }

    /// The sums of rows that have `labels`. Every cluster must have a row.
    pub fn of<T: Float>(
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        labels: &[u32],
        clusters: usize,
    ) -> Result<Self> {
        let mut anchors = vec![0; clusters];
        (0..)
            .zip(labels)
            .filter(|&(_, &label)| label != UNASSIGNED)
            .for_each(|(row, &label)| anchors[label as usize] = row);
        let mut moments = Self::new(Matrix::new(&rows.gather(&anchors), rows.columns()));
        moments.apply(context, rows, weights, &arrivals(context, labels, |_| true)?, labels)?;
        Ok(moments)
    }

    pub fn clusters(&self) -> usize {
        self.scatters.len()
    }

    /// The rows with weight.
    pub fn count(&self, cluster: usize) -> usize {
        self.sums.tallies[cluster].count as usize
    }

    pub fn weight(&self, cluster: usize) -> f64 {
        self.sums.tallies[cluster].weight
    }

    pub fn heaviest(&self) -> usize {
        (0..self.clusters()).max_by(|&a, &b| self.weight(a).total_cmp(&self.weight(b))).unwrap_or_default()
    }

    /// An empty cluster's mean is finite but has no meaning.
    pub fn means(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.means, self.columns)
    }

    /// Fills `out` with a cluster's mean less `origin` from the column `first` on, to the precision of that difference.
    #[inline(always)]
    pub fn mean_from<T: Float>(&self, cluster: usize, (origin, first): (&[T], usize), out: &mut [f64]) {
        let (tally, start) = (&self.sums.tallies[cluster], cluster * self.columns + first);
        let per_weight = if tally.weight.is_normal() { tally.weight.recip() } else { 0.0 };
        let sums = self.anchors[start..].iter().zip(&self.sums.offsets[start..]);
        for ((out, origin), (anchor, sum)) in out.iter_mut().zip(&origin[first..]).zip(sums) {
            *out = (anchor - origin.to_f64()) + sum * per_weight;
        }
    }

    /// Fills `out` with all means less `origin`.
    pub fn means_from<T: Float>(&self, origin: &[T], out: &mut Vec<f64>) {
        out.resize(self.means.len(), 0.0);
        vectorized!(|_| for (cluster, out) in out.chunks_mut(self.columns).enumerate() {
            self.mean_from(cluster, (origin, 0), out);
        })
    }

    /// The weighted squared distances of a cluster's rows from their mean.
    pub fn scatter(&self, cluster: usize) -> f64 {
        self.scatters[cluster]
    }

    /// The weighted squared distances of all rows from their clusters' `centres`.
    pub fn inertia(&self, centres: Matrix<f64>) -> f64 {
        let about_centre = |cluster: usize| {
            let (weight, span) = (self.weight(cluster), cluster * self.columns..(cluster + 1) * self.columns);
            // From the anchor, because the stored mean is rounded at the data's own magnitude.
            let columns = centres.row(cluster).iter().zip(&self.anchors[span.clone()]).zip(&self.sums.offsets[span]);
            let gap: f64 = columns.map(|((centre, anchor), sum)| (centre - anchor - sum / weight).powi(2)).sum();
            self.scatters[cluster] + weight * gap
        };
        (0..self.clusters()).filter(|&cluster| self.count(cluster) > 0).map(about_centre).sum()
    }

    /// The weighted variance of all rows, summed over columns: the part between clusters, and the part within.
    pub fn variance(&self) -> (f64, f64) {
        let total: f64 = (0..self.clusters()).map(|cluster| self.weight(cluster)).sum();
        let (mut means, mut mean) = (Vec::new(), vec![0.0; self.columns]);
        self.means_from(self.means().row(self.heaviest()), &mut means);
        let shares =
            || means.chunks(self.columns).zip(&self.sums.tallies).map(|(own, tally)| (own, tally.weight / total));
        for (own, share) in shares() {
            mean.iter_mut().zip(own).for_each(|(mean, value)| *mean += share * value);
        }
        let mut between = 0.0;
        vectorized!(|simd| for (own, share) in shares() {
            between += share * squared_distance(simd, own, &mean);
        });
        (between, self.scatters.iter().sum::<f64>() / total)
    }

    /// Adds the sums of other rows, each cluster around the anchor of its heavier part.
    pub fn merge(&mut self, other: &mut Self) {
        for cluster in 0..self.clusters() {
            let span = cluster * self.columns..(cluster + 1) * self.columns;
            let (anchor, other_anchor) = (&mut self.anchors[span.clone()], &mut other.anchors[span.clone()]);
            let (sum, other_sum) = (&mut self.sums.offsets[span.clone()], &mut other.sums.offsets[span]);
            let (tally, lighter) = (&mut self.sums.tallies[cluster], &mut other.sums.tallies[cluster]);
            if lighter.weight > tally.weight {
                anchor.swap_with_slice(other_anchor);
                sum.swap_with_slice(other_sum);
                std::mem::swap(tally, lighter);
            }
            for column in 0..self.columns {
                let gap = other_anchor[column] - anchor[column];
                lighter.squares += gap * (2.0 * other_sum[column] + lighter.weight * gap);
                sum[column] += other_sum[column] + lighter.weight * gap;
            }
            tally.merge(lighter);
            self.settle(cluster);
        }
    }

    /// Follows `moves`, after which rows have `labels`.
    pub fn apply<T: Float>(
        &mut self,
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        moves: &[Vec<Move>],
        labels: &[u32],
    ) -> Result<()> {
        let touched = self.accumulate(context, rows, weights, moves)?;
        let doubtful: Vec<bool> =
            (0..self.clusters()).map(|cluster| touched[cluster] && !self.settle(cluster)).collect();
        if !doubtful.contains(&true) {
            return Ok(());
        }
        let members = arrivals(context, labels, |cluster| doubtful[cluster])?;
        // Anchored at its heaviest row, a cluster of duplicates has exactly that row as its mean.
        let mut heaviest = vec![0.0; self.clusters()];
        for &Move { row, to, .. } in members.iter().flatten() {
            if weights.of(row as usize) > heaviest[to as usize] {
                heaviest[to as usize] = weights.of(row as usize);
                self.clear(to as usize);
                let anchor = &mut self.anchors[to as usize * self.columns..];
                anchor.iter_mut().zip(rows.row(row as usize)).for_each(|(anchor, value)| *anchor = value.to_f64());
            }
        }
        self.accumulate(context, rows, weights, &members)?;
        for cluster in (0..self.clusters()).filter(|&cluster| doubtful[cluster]) {
            self.settle(cluster);
        }
        Ok(())
    }

    fn clear(&mut self, cluster: usize) {
        self.sums.tallies[cluster] = Tally::default();
        self.sums.offsets[cluster * self.columns..][..self.columns].fill(0.0);
    }

    /// Works out a cluster's mean and scatter, and returns whether they kept their digits.
    fn settle(&mut self, cluster: usize) -> bool {
        if self.count(cluster) == 0 {
            self.clear(cluster);
            self.scatters[cluster] = 0.0;
            return true;
        }
        let (tally, span) = (self.sums.tallies[cluster], cluster * self.columns..(cluster + 1) * self.columns);
        let (mean, anchor) = (&mut self.means[span.clone()], &self.anchors[span.clone()]);
        let shift = vectorized!(|simd| {
            for (mean, sum) in mean.iter_mut().zip(&self.sums.offsets[span]) {
                *mean = sum / tally.weight;
            }
            let shift = squared_length(simd, mean);
            mean.iter_mut().zip(anchor).for_each(|(mean, anchor)| *mean += anchor);
            shift
        });
        self.scatters[cluster] = (tally.squares - tally.weight * shift).max(0.0);
        tally.weight_traffic <= MAX_TRAFFIC * tally.weight
            && tally.square_traffic <= MAX_TRAFFIC * self.scatters[cluster]
    }

    /// Adds `moves` to the sums, and returns which clusters they touched.
    fn accumulate<T: Float>(
        &mut self,
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        moves: &[Vec<Move>],
    ) -> Result<Vec<bool>> {
        let (clusters, columns) = (self.clusters(), self.columns);
        // Long segments keep the partial sums small beside the data. Many wide sums split by cluster as well.
        let (mut segments, mut start, mut length, mut total) = (Vec::new(), 0, 0, 0);
        for (index, block) in moves.iter().enumerate() {
            (length, total) = (length + block.len(), total + block.len());
            if length >= (32 * clusters).max(4096.min((1 << 18) / columns)) || index + 1 == moves.len() {
                segments.push(&moves[start..=index]);
                (start, length) = (index + 1, 0);
            }
        }
        let ranges = blocks(clusters, clusters.div_ceil((columns / 32).min(clusters / 8).clamp(1, 16)));
        let tasks: Vec<_> =
            segments.iter().flat_map(|&segment| ranges.clone().map(move |range| (segment, range))).collect();
        let (anchors, ahead) = (Matrix::new(&self.anchors, columns), (256 / columns).clamp(2, 24));
        let parts = context.sized(32 * total * (columns + 16)).map(tasks, |(segment, range)| {
            let mut sums = Sums::zero(range.len(), columns);
            let wanted = |step: &Move| range.contains(&(step.from as usize)) | range.contains(&(step.to as usize));
            // Only with the other moves left out can rows be asked for early enough.
            let own = (range.len() < clusters).then(|| [segment.iter().flatten().copied().filter(wanted).collect()]);
            let segment = own.as_ref().map_or(segment, |own| own);
            let mut later = segment.iter().flatten().skip(ahead);
            vectorized!(|simd| for block in segment {
                for &Move { row, from, to } in block {
                    let values = [row, later.next().map_or(row, |later| later.row)].map(|row| rows.row(row as usize));
                    let weight = weights.of(row as usize);
                    let (from, to) = (from as usize, to as usize);
                    if weight > 0.0 && range.contains(&from) {
                        sums.add(simd, from - range.start, anchors.row(from), values, -weight);
                    }
                    if weight > 0.0 && range.contains(&to) {
                        sums.add(simd, to - range.start, anchors.row(to), values, weight);
                    }
                }
            });
            Ok((range.start, sums))
        })?;
        let mut touched = vec![false; clusters];
        for (first, sums) in &parts {
            self.sums.merge(*first, sums);
            touched[*first..]
                .iter_mut()
                .zip(&sums.tallies)
                .for_each(|(touched, tally)| *touched |= tally.weight_traffic > 0.0);
        }
        Ok(touched)
    }
}

/// A move into its cluster for each row of the `wanted` clusters.
fn arrivals(context: &Context, labels: &[u32], wanted: impl Fn(usize) -> bool + Sync) -> Result<Vec<Vec<Move>>> {
    context.sized(32 * labels.len()).map(blocks(labels.len(), 1 << 12), |block| {
        let moves = block.map(|row| Move { row: row as u32, from: UNASSIGNED, to: labels[row] });
        Ok(moves.filter(|arrival| arrival.to != UNASSIGNED && wanted(arrival.to as usize)).collect())
    })
}
