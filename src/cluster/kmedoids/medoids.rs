//! A set of medoids with each row's nearest two, kept up to date as medoids are swapped.

use std::ops::Range;

use super::Problem;
use crate::distance::kernel::ranking::keep_two;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::all_ids;
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes};

/// A change of medoids must win by this share, which is more than sums in float64 round by. So searches cannot cycle.
pub const LEAST_IMPROVEMENT: f64 = 1e-11;
/// Computed distances may break the triangle inequality by this many roundings.
const ROUNDINGS_IN_A_REACH: f64 = 1e3;
/// Against few medoids, packing and ranking make a distance cost about this many times its terms.
const OVERHEAD: usize = 4;
/// A column's tasks are this many times shorter than usual, since each swap waits for the slowest.
const COLUMN_SPLIT: usize = 4;

/// The slots of a row's nearest and second nearest medoid, and the distances to them.
#[derive(Clone, Copy)]
pub struct Nearest<T> {
    pub slots: [u32; 2],
    pub distances: [T; 2],
}

impl<T: Float> Nearest<T> {
    /// Under a true metric, a candidate this far from the row's medoid is not among the row's nearest two.
    #[inline(always)]
    pub fn reach(&self) -> T {
        (self.distances[0] + self.distances[1]) * T::from_f64(1.0 + ROUNDINGS_IN_A_REACH * T::ROUNDING)
    }

    /// With a medoid that is nearer than the second.
    #[inline]
    fn with(self, slot: u32, distance: T) -> Self {
        if distance < self.distances[0] {
            Self { slots: [slot, self.slots[0]], distances: [distance, self.distances[0]] }
        } else {
            Self { slots: [self.slots[0], slot], distances: [self.distances[0], distance] }
        }
    }
}

pub struct Medoids<'a, T> {
    pub problem: &'a Problem<'a, T>,
    /// The medoid in each slot.
    pub rows: Vec<u32>,
    pub is_medoid: Vec<bool>,
    pub nearest: Vec<Nearest<T>>,
}

/// One candidate's distances to the rows that it would be among the nearest two of.
pub struct Column<T> {
    candidate: u32,
    /// In row order.
    neighbours: Vec<Neighbour<T>>,
}

#[derive(Clone, Copy, Default)]
struct Neighbour<T> {
    row: u32,
    distance: T,
}

#[derive(Default)]
struct Scratch<T: Float> {
    sweeper: Sweeper<T>,
    rows: Vec<u32>,
}

impl<'a, T: Float> Medoids<'a, T> {
    pub fn new(context: &Context, problem: &'a Problem<'a, T>, rows: Vec<u32>) -> Result<Self> {
        let count = problem.source.rows();
        let mut is_medoid = memory::filled(false, count)?;
        for &row in &rows {
            is_medoid[row as usize] = true;
        }
        let nearest = memory::filled(Nearest { slots: [0; 2], distances: [T::INFINITY; 2] }, count)?;
        let mut medoids = Self { problem, rows, is_medoid, nearest };
        medoids.search(context, &all_ids(count)?)?;
        Ok(medoids)
    }

    pub fn loss(&self) -> f64 {
        let distances = self.nearest.iter().map(|nearest| nearest.distances[0].to_f64());
        distances.enumerate().map(|(row, distance)| self.problem.weights.of(row) * distance).sum()
    }

    /// Of each row's nearest medoid.
    pub fn slots(&self) -> Result<Vec<u32>> {
        memory::collected(self.nearest.iter().map(|nearest| nearest.slots[0]))
    }

    /// Finds the nearest two of some rows afresh.
    fn search(&mut self, context: &Context, rows: &[u32]) -> Result<()> {
        let cost = self.problem.source.cost() * self.rows.len();
        let tasks = rows.chunks(rows_per_task(OVERHEAD * cost));
        let sized = context.sized(rows.len() * cost);
        let found = sized.map_with(tasks, |sweeper, rows| self.nearest_two(context, sweeper, rows))?;
        for (&row, nearest) in rows.iter().zip(found.into_iter().flatten()) {
            self.nearest[row as usize] = nearest;
        }
        Ok(())
    }

    fn nearest_two(&self, context: &Context, sweeper: &mut Sweeper<T>, rows: &[u32]) -> Result<Vec<Nearest<T>>> {
        let mut found = memory::with_capacity(rows.len())?;
        for rows in rows.chunks(LANES) {
            let mut slots = [Lanes::splat(u32::MAX); 2];
            let mut distances = [Lanes::splat(T::INFINITY); 2];
            sweeper.sweep(context, self.problem.source, &self.rows, rows, |first, _, tile| {
                keep_two(tile, first, &mut slots, &mut distances)
            })?;
            found.extend((0..rows.len()).map(|lane| Nearest {
                slots: [slots[0][lane], slots[1][lane]],
                distances: [distances[0][lane], distances[1][lane]],
            }));
        }
        Ok(found)
    }

    pub fn column(&self, context: &Context, candidate: u32) -> Result<Column<T>> {
        let gaps = self.gaps(context, candidate)?;
        let cost = OVERHEAD * self.problem.source.cost();
        let context = context.sized(self.nearest.len() * cost);
        let tasks = blocks(self.nearest.len(), rows_per_task(COLUMN_SPLIT * cost));
        let parts = context.map_with(tasks, |Scratch { sweeper, rows }, block| {
            self.list_within_reach(block, &gaps, rows);
            self.neighbours_among(&context, sweeper, candidate, rows)
        })?;
        Ok(Column { candidate, neighbours: memory::joined(&parts)? })
    }

    /// The distance from a candidate to each medoid; without pruning zero, which rules no row out.
    fn gaps(&self, context: &Context, candidate: u32) -> Result<Vec<T>> {
        let mut gaps = memory::zeros(self.rows.len())?;
        if self.problem.coherent {
            Sweeper::default().sweep(context, self.problem.source, &[candidate], &self.rows, |_, slots, tile| {
                gaps[slots.clone()].copy_from_slice(&tile[0][..slots.len()]);
            })?;
        }
        Ok(gaps)
    }

    /// Lists the rows of a block that a candidate with these `gaps` might be among the nearest two of.
    fn list_within_reach(&self, block: Range<usize>, gaps: &[T], rows: &mut Vec<u32>) {
        rows.resize(block.len(), 0);
        let mut count = 0;
        for (row, nearest) in block.clone().zip(&self.nearest[block]) {
            rows[count] = row as u32;
            count += usize::from(gaps[nearest.slots[0] as usize] <= nearest.reach());
        }
        rows.truncate(count);
    }

    fn neighbours_among(
        &self,
        context: &Context,
        sweeper: &mut Sweeper<T>,
        candidate: u32,
        rows: &[u32],
    ) -> Result<Vec<Neighbour<T>>> {
        let mut neighbours = memory::filled(Neighbour::default(), rows.len())?;
        let mut count = 0;
        sweeper.sweep(context, self.problem.source, &[candidate], rows, |_, places, tile| {
            for (&row, &distance) in rows[places].iter().zip(tile[0].iter()) {
                neighbours[count] = Neighbour { row, distance };
                count += usize::from(distance < self.nearest[row as usize].distances[1]);
            }
        })?;
        neighbours.truncate(count);
        Ok(neighbours)
    }

    /// The slot where a candidate lowers the loss most, if it lowers it by more than rounding.
    pub fn best_slot(&self, column: &Column<T>) -> Result<Option<usize>> {
        let mut gain = 0.0;
        let mut losses = memory::zeros::<f64>(self.rows.len())?;
        let mut neighbours = column.neighbours.iter().peekable();
        for (row, &Nearest { slots, distances: [first, second] }) in self.nearest.iter().enumerate() {
            let weight = self.problem.weights.of(row);
            // Where the row goes if its own medoid leaves, apart from what `gain` counts.
            let mut fallback = second;
            if let Some(neighbour) = neighbours.next_if(|neighbour| neighbour.row as usize == row) {
                gain += weight * (first.to_f64() - neighbour.distance.to_f64()).max(0.0);
                fallback = neighbour.distance.greater(first);
            }
            losses[slots[0] as usize] += weight * (fallback.to_f64() - first.to_f64());
        }
        let cheapest = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        Ok(cheapest.filter(|&slot| losses[slot] < gain * (1.0 - LEAST_IMPROVEMENT)))
    }

    /// Puts a candidate in `slot`, which may be the next unused one.
    pub fn swap_in(&mut self, context: &Context, column: &Column<T>, slot: usize) -> Result<()> {
        if slot < self.rows.len() {
            self.is_medoid[self.rows[slot] as usize] = false;
            self.rows[slot] = column.candidate;
        } else {
            memory::push(&mut self.rows, column.candidate)?;
        }
        self.is_medoid[column.candidate as usize] = true;
        let orphans = self.rows_near(slot as u32)?;
        for &Neighbour { row, distance } in &column.neighbours {
            let nearest = &mut self.nearest[row as usize];
            *nearest = nearest.with(slot as u32, distance);
        }
        self.search(context, &orphans)
    }

    /// The rows that have `slot` among their nearest two.
    fn rows_near(&self, slot: u32) -> Result<Vec<u32>> {
        let mut rows = Vec::new();
        for (row, nearest) in self.nearest.iter().enumerate() {
            if (nearest.slots[0] == slot) | (nearest.slots[1] == slot) {
                memory::push(&mut rows, row as u32)?;
            }
        }
        Ok(rows)
    }
}
