//! Per-cluster sums that follow rows as they move, and merge across blocks.
//!
//! Sums are of offsets from an anchor near the cluster, so data far from the origin keeps its digits. Subtracting a
//! row that leaves can cancel all that a sum holds, so each cluster also counts what has passed through it, and is
//! summed afresh when that dwarfs what is left.

mod sums;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::sums::{Pass, Sums, Tally};
use crate::distance::kernel::pair::{add_scaled, squared_distance, squared_length};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, all_ids};
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::vectorized;

/// The label of a row that is in no cluster.
pub const UNASSIGNED: u32 = u32::MAX;
/// A cluster is summed afresh when its traffic is this many times its content: about three digits lost.
const MAX_TRAFFIC: f64 = 1e3;
/// Labels that one task turns into moves: few, since the tasks that sum moves take whole blocks.
const BLOCK_ROWS: usize = 4096;
/// Turning a label into a move costs about as much as this many kernel terms.
const TERMS_PER_LABEL: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Move {
    pub row: u32,
    pub from: u32,
    pub to: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Moments {
    columns: usize,
    anchors: Vec<f64>,
    sums: Sums,
    means: Vec<f64>,
    scatters: Vec<f64>,
}

impl Moments {
    /// Empty clusters, whose rows are expected near `centres`.
    pub fn new(centres: Matrix<f64>) -> Result<Self> {
        Self::anchored(centres.gather(&all_ids(centres.rows())?)?, centres.columns())
    }

    fn anchored(anchors: Vec<f64>, columns: usize) -> Result<Self> {
        let clusters = anchors.len() / columns;
        let sums = Sums::zero(clusters, columns)?;
        let means = memory::copied(&anchors)?;
        Ok(Self { columns, anchors, sums, means, scatters: memory::zeros(clusters)? })
    }

    /// The sums of rows that have `labels`. Every cluster must have a row.
    pub fn of<T: Float>(
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        labels: &[u32],
        clusters: usize,
    ) -> Result<Self> {
        let members = arrivals(context, labels, |_| true)?;
        let mut last_members = memory::zeros::<u32>(clusters)?;
        for block in &members {
            context.check()?;
            for member in block {
                last_members[member.to as usize] = member.row;
            }
        }
        let mut moments = Self::anchored(rows.gather(&last_members)?, rows.columns())?;
        moments.apply(context, rows, weights, &members, labels)?;
        Ok(moments)
    }

    pub fn copied(&self) -> Result<Self> {
        Ok(Self {
            columns: self.columns,
            anchors: memory::copied(&self.anchors)?,
            sums: self.sums.copied()?,
            means: memory::copied(&self.means)?,
            scatters: memory::copied(&self.scatters)?,
        })
    }

    pub fn clusters(&self) -> usize {
        self.scatters.len()
    }

    /// Where a cluster stands among the anchors, offsets and means.
    fn span(&self, cluster: usize) -> Range<usize> {
        cluster * self.columns..(cluster + 1) * self.columns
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
    pub fn mean_from<T: Float>(&self, cluster: usize, origin: &[T], first: usize, out: &mut [f64]) {
        let weight = self.weight(cluster);
        let per_weight = if weight.is_normal() { weight.recip() } else { 0.0 };
        let start = cluster * self.columns + first;
        let sums = self.anchors[start..].iter().zip(&self.sums.offsets[start..]);
        for ((out, origin), (anchor, sum)) in out.iter_mut().zip(&origin[first..]).zip(sums) {
            *out = (anchor - origin.to_f64()) + sum * per_weight;
        }
    }

    /// Fills `out` with all means less `origin`. The caller makes room, if that should be able to fail.
    pub fn means_from<T: Float>(&self, origin: &[T], out: &mut Vec<f64>) {
        out.resize(self.means.len(), 0.0);
        vectorized!(|_| for (cluster, out) in out.chunks_mut(self.columns).enumerate() {
            self.mean_from(cluster, origin, 0, out);
        })
    }

    /// The weighted squared distances of a cluster's rows from their mean.
    pub fn scatter(&self, cluster: usize) -> f64 {
        self.scatters[cluster]
    }

    /// The weighted squared distances of all rows from their clusters' `centres`.
    pub fn inertia(&self, centres: Matrix<f64>) -> f64 {
        let occupied = (0..self.clusters()).filter(|&cluster| self.count(cluster) > 0);
        occupied.map(|cluster| self.scatter_about(cluster, centres.row(cluster))).sum()
    }

    fn scatter_about(&self, cluster: usize, centre: &[f64]) -> f64 {
        let weight = self.weight(cluster);
        let anchor = &self.anchors[self.span(cluster)];
        let offsets = &self.sums.offsets[self.span(cluster)];
        // From the anchor, because the stored mean is rounded at the data's own magnitude.
        let mut square = 0.0;
        for ((centre, anchor), offset) in centre.iter().zip(anchor).zip(offsets) {
            square += (centre - anchor - offset / weight).powi(2);
        }
        self.scatters[cluster] + weight * square
    }

    /// The weighted variance of all rows, summed over columns: the part between clusters, and the part within.
    pub fn variance(&self) -> (f64, f64) {
        let total: f64 = (0..self.clusters()).map(|cluster| self.weight(cluster)).sum();
        let origin = self.means().row(self.heaviest());
        let mut mean = vec![0.0; self.columns];
        let mut grand_mean = vec![0.0; self.columns];
        let mut between = 0.0;
        vectorized!(|simd| {
            for cluster in 0..self.clusters() {
                self.mean_from(cluster, origin, 0, &mut mean);
                add_scaled(&mut grand_mean, self.weight(cluster) / total, &mean);
            }
            for cluster in 0..self.clusters() {
                self.mean_from(cluster, origin, 0, &mut mean);
                between += self.weight(cluster) / total * squared_distance(simd, &mean, &grand_mean);
            }
        });
        let within = self.scatters.iter().sum::<f64>() / total;
        (between, within)
    }

    /// Adds the sums of other rows, each cluster around the anchor of its heavier part. `other` is spoilt.
    pub fn merge(&mut self, other: &mut Self) {
        for cluster in 0..self.clusters() {
            if other.weight(cluster) > self.weight(cluster) {
                self.exchange(other, cluster);
            }
            self.absorb(other, cluster);
            self.settle(cluster);
        }
    }

    fn exchange(&mut self, other: &mut Self, cluster: usize) {
        let span = self.span(cluster);
        self.anchors[span.clone()].swap_with_slice(&mut other.anchors[span.clone()]);
        self.sums.offsets[span.clone()].swap_with_slice(&mut other.sums.offsets[span]);
        std::mem::swap(&mut self.sums.tallies[cluster], &mut other.sums.tallies[cluster]);
    }

    /// Moves `other`'s sums of a cluster to this anchor, and adds them.
    fn absorb(&mut self, other: &Self, cluster: usize) {
        let mut tally = other.sums.tallies[cluster];
        for at in self.span(cluster) {
            let gap = other.anchors[at] - self.anchors[at];
            let offset = other.sums.offsets[at];
            tally.squares += gap * (2.0 * offset + tally.weight * gap);
            self.sums.offsets[at] += offset + tally.weight * gap;
        }
        self.sums.tallies[cluster].merge(&tally);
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
        let inexact = self.add_moves(context, rows, weights, moves)?;
        if inexact.contains(&true) {
            let members = arrivals(context, labels, |cluster| inexact[cluster])?;
            self.restart_at_heaviest(context, rows, weights, &members)?;
            self.add_moves(context, rows, weights, &members)?;
        }
        Ok(())
    }

    /// Updates the clusters that `moves` touch, and returns which of them lost too many digits.
    fn add_moves<T: Float>(
        &mut self,
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        moves: &[Vec<Move>],
    ) -> Result<Vec<bool>> {
        let pass = Pass { rows, weights, anchors: Matrix::new(&self.anchors, self.columns) };
        let touched = self.sums.add_moves(context, pass, moves)?;
        let mut inexact = memory::filled(false, self.clusters())?;
        let mut pacer = context.pacer(self.columns);
        for cluster in (0..self.clusters()).filter(|&cluster| touched[cluster]) {
            pacer.step()?;
            self.settle(cluster);
            inexact[cluster] = !self.has_kept_digits(cluster);
        }
        Ok(inexact)
    }

    /// Empties the clusters of `members`. Anchored at its heaviest row, a cluster of duplicates has exactly that row as
    /// its mean.
    fn restart_at_heaviest<T: Float>(
        &mut self,
        context: &Context,
        rows: Matrix<T>,
        weights: Weights,
        members: &[Vec<Move>],
    ) -> Result<()> {
        let mut heaviest = memory::zeros::<f64>(self.clusters())?;
        let mut pacer = context.pacer(self.columns);
        for member in members.iter().flatten() {
            pacer.step()?;
            let cluster = member.to as usize;
            let weight = weights.of(member.row as usize);
            if weight > heaviest[cluster] {
                heaviest[cluster] = weight;
                self.clear(cluster);
                let span = self.span(cluster);
                for (anchor, value) in self.anchors[span].iter_mut().zip(rows.row(member.row as usize)) {
                    *anchor = value.to_f64();
                }
            }
        }
        Ok(())
    }

    fn clear(&mut self, cluster: usize) {
        let span = self.span(cluster);
        self.sums.offsets[span].fill(0.0);
        self.sums.tallies[cluster] = Tally::default();
    }

    /// Works out a cluster's mean and scatter from its sums.
    fn settle(&mut self, cluster: usize) {
        if self.count(cluster) == 0 {
            self.clear(cluster);
            self.scatters[cluster] = 0.0;
            return;
        }
        let tally = self.sums.tallies[cluster];
        let span = self.span(cluster);
        let anchor = &self.anchors[span.clone()];
        let offsets = &self.sums.offsets[span.clone()];
        let mean = &mut self.means[span];
        let square_to_anchor = vectorized!(|simd| {
            for (mean, offset) in mean.iter_mut().zip(offsets) {
                *mean = offset / tally.weight;
            }
            let square = squared_length(simd, mean);
            for (mean, anchor) in mean.iter_mut().zip(anchor) {
                *mean += anchor;
            }
            square
        });
        self.scatters[cluster] = (tally.squares - tally.weight * square_to_anchor).max(0.0);
    }

    fn has_kept_digits(&self, cluster: usize) -> bool {
        let tally = &self.sums.tallies[cluster];
        tally.weight_traffic <= MAX_TRAFFIC * tally.weight
            && tally.square_traffic <= MAX_TRAFFIC * self.scatters[cluster]
    }
}

/// A move into its cluster for each row of the `wanted` clusters.
fn arrivals(context: &Context, labels: &[u32], wanted: impl Fn(usize) -> bool + Sync) -> Result<Vec<Vec<Move>>> {
    context.sized(TERMS_PER_LABEL * labels.len()).map(blocks(labels.len(), BLOCK_ROWS), |block| {
        let moves = block.map(|row| Move { row: row as u32, from: UNASSIGNED, to: labels[row] });
        Ok(moves.filter(|arrival| arrival.to != UNASSIGNED && wanted(arrival.to as usize)).collect())
    })
}
