//! The raw sums of clusters, and the parallel pass that adds moves to them.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use super::Move;
use crate::distance::kernel::pair::widen;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights};
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::simd::prefetch_line;
use crate::vectorized;

/// A task has at least this many moves for each cluster, which keeps its partial sums small beside the data.
const TASK_MOVES_PER_CLUSTER: usize = 32;
/// It also has enough to hide the hand-out: this many moves, or fewer if their rows hold this many values.
const TASK_MOVES: usize = 4096;
const TASK_VALUES: usize = 1 << 18;
/// Many long sums make for few tasks, so those split by cluster too. Each part reads all moves, which pays only with
/// this many columns and clusters for each, and up to a limit.
const COLUMNS_PER_PART: usize = 32;
const CLUSTERS_PER_PART: usize = 8;
const MAX_PARTS: usize = 16;
/// Rows are asked for this many values early, which covers the wait for memory, but within these numbers of rows.
const VALUES_AHEAD: usize = 256;
const MIN_ROWS_AHEAD: usize = 2;
const MAX_ROWS_AHEAD: usize = 24;
/// A value of a scattered row costs about as much as this many kernel terms.
const TERMS_PER_VALUE: usize = 32;
/// A move's bookkeeping costs about as much as this many values.
const VALUES_PER_MOVE: usize = 16;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Of rows that have weight.
    pub count: f64,
    pub weight: f64,
    /// Weighted squared distances from the anchor.
    pub squares: f64,
    /// The weight and the squares of all rows that came or left.
    pub weight_traffic: f64,
    pub square_traffic: f64,
}

impl Tally {
    /// Of one row, at the squared distance `square` from the anchor.
    #[inline(always)]
    fn of_row(weight: f64, square: f64) -> Self {
        let squares = weight * square;
        let count = 1f64.copysign(weight);
        Self { count, weight, squares, weight_traffic: weight.abs(), square_traffic: squares.abs() }
    }

    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.weight += other.weight;
        self.squares += other.squares;
        self.weight_traffic += other.weight_traffic;
        self.square_traffic += other.square_traffic;
    }
}

/// The sums of some consecutive clusters.
#[derive(Serialize, Deserialize)]
pub struct Sums {
    pub tallies: Vec<Tally>,
    /// Weighted offsets from the anchors, cluster after cluster.
    pub offsets: Vec<f64>,
}

impl Sums {
    pub fn zero(clusters: usize, columns: usize) -> Result<Self> {
        Ok(Self { tallies: memory::filled(Tally::default(), clusters)?, offsets: memory::zeros(clusters * columns)? })
    }

    pub fn copied(&self) -> Result<Self> {
        Ok(Self { tallies: memory::copied(&self.tallies)?, offsets: memory::copied(&self.offsets)? })
    }

    /// Adds `moves`, and returns which clusters they touched.
    pub fn add_moves<T: Float>(&mut self, context: &Context, pass: Pass<T>, moves: &[Vec<Move>]) -> Result<Vec<bool>> {
        let count: usize = moves.iter().map(Vec::len).sum();
        let context = context.sized(count * pass.terms_per_move());
        let tasks = pass.tasks(moves)?;
        let parts = context.map(&tasks, |task| pass.run(&context, task))?;

        let mut touched = memory::filled(false, self.tallies.len())?;
        let mut pacer = context.pacer(self.offsets.len());
        for (task, part) in tasks.iter().zip(&parts) {
            pacer.step()?;
            self.merge(task.clusters.start, part);
            for (touched, tally) in touched[task.clusters.clone()].iter_mut().zip(&part.tallies) {
                *touched |= tally.weight_traffic > 0.0;
            }
        }
        Ok(touched)
    }

    /// A negative `weight` takes the row out. The row `later` starts loading meanwhile.
    #[inline(always)]
    fn add<S: Simd, T: Float>(&mut self, simd: S, cluster: usize, anchor: &[f64], row: &[T], later: &[T], weight: f64) {
        let offsets = &mut self.offsets[cluster * row.len()..][..row.len()];
        let (row, row_rest) = row.as_chunks::<8>();
        let (anchor, anchor_rest) = anchor.as_chunks::<8>();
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
        // The bound lets the compiler unroll this.
        for column in 0..row_rest.len().min(7) {
            let offset = row_rest[column].to_f64() - anchor_rest[column];
            square += offset * offset;
            offsets_rest[column] += weight * offset;
        }
        self.tallies[cluster].merge(&Tally::of_row(weight, square));
    }

    /// Adds the sums of the clusters from `first` on.
    fn merge(&mut self, first: usize, other: &Self) {
        let columns = self.offsets.len() / self.tallies.len();
        for (tally, other) in self.tallies[first..].iter_mut().zip(&other.tallies) {
            tally.merge(other);
        }
        vectorized!(|_| for (sum, other) in self.offsets[first * columns..].iter_mut().zip(&other.offsets) {
            *sum += other;
        });
    }
}

/// What all tasks of a pass over moves read.
#[derive(Clone, Copy)]
pub struct Pass<'a, T> {
    pub rows: Matrix<'a, T>,
    pub weights: Weights<'a>,
    pub anchors: Matrix<'a, f64>,
}

/// What some blocks of moves do to some clusters.
struct Task<'a> {
    moves: &'a [Vec<Move>],
    clusters: Range<usize>,
}

impl<T: Float> Pass<'_, T> {
    fn terms_per_move(&self) -> usize {
        TERMS_PER_VALUE * (self.anchors.columns() + VALUES_PER_MOVE)
    }

    fn tasks<'m>(&self, moves: &'m [Vec<Move>]) -> Result<Vec<Task<'m>>> {
        let clusters = self.anchors.rows();
        let columns = self.anchors.columns();
        let enough_moves = (TASK_MOVES_PER_CLUSTER * clusters).max(TASK_MOVES.min(TASK_VALUES / columns));
        let parts = (columns / COLUMNS_PER_PART).min(clusters / CLUSTERS_PER_PART).clamp(1, MAX_PARTS);

        let mut tasks = Vec::new();
        let mut first = 0;
        let mut count = 0;
        for (last, block) in moves.iter().enumerate() {
            count += block.len();
            if count >= enough_moves || last + 1 == moves.len() {
                for clusters in blocks(clusters, clusters.div_ceil(parts)) {
                    memory::push(&mut tasks, Task { moves: &moves[first..=last], clusters })?;
                }
                first = last + 1;
                count = 0;
            }
        }
        Ok(tasks)
    }

    fn run(&self, context: &Context, task: &Task) -> Result<Sums> {
        if task.clusters.len() == self.anchors.rows() {
            return self.sum(context, task.moves, task.clusters.clone());
        }
        // Only with the other moves left out can rows be asked for early enough.
        let mut own = Vec::new();
        for step in task.moves.iter().flatten() {
            if task.clusters.contains(&(step.from as usize)) | task.clusters.contains(&(step.to as usize)) {
                memory::push(&mut own, *step)?;
            }
        }
        self.sum(context, &[own], task.clusters.clone())
    }

    fn sum(&self, context: &Context, moves: &[Vec<Move>], clusters: Range<usize>) -> Result<Sums> {
        let Self { rows, weights, anchors } = *self;
        let mut sums = Sums::zero(clusters.len(), anchors.columns())?;
        let ahead = (VALUES_AHEAD / anchors.columns()).clamp(MIN_ROWS_AHEAD, MAX_ROWS_AHEAD);
        let mut later_moves = moves.iter().flatten().skip(ahead);
        let mut pacer = context.pacer(self.terms_per_move());
        vectorized!(|simd| {
            for block in moves {
                for &Move { row, from, to } in block {
                    pacer.step()?;
                    let values = rows.row(row as usize);
                    let later = rows.row(later_moves.next().map_or(row, |later| later.row) as usize);
                    let weight = weights.of(row as usize);
                    let from = from as usize;
                    let to = to as usize;
                    if weight > 0.0 && clusters.contains(&from) {
                        sums.add(simd, from - clusters.start, anchors.row(from), values, later, -weight);
                    }
                    if weight > 0.0 && clusters.contains(&to) {
                        sums.add(simd, to - clusters.start, anchors.row(to), values, later, weight);
                    }
                }
            }
            Ok(())
        })?;
        Ok(sums)
    }
}
