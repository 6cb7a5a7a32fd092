//! A set of medoids with each row's nearest two, kept up to date as medoids are swapped.

use super::Problem;
use crate::distance::ranking::keep_two;
use crate::distance::source::Sweeper;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::ids;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes};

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
        (self.distances[0] + self.distances[1]) * T::from_f64(1.0 + 1e3 * T::ROUNDING)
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
    near: Vec<(u32, T)>,
}

impl<'a, T: Float> Medoids<'a, T> {
    pub fn new(context: &Context, problem: &'a Problem<'a, T>, rows: Vec<u32>) -> Result<Self> {
        let count = problem.source.rows();
        let mut is_medoid = vec![false; count];
        rows.iter().for_each(|&row| is_medoid[row as usize] = true);
        let nearest = vec![Nearest { slots: [0; 2], distances: [T::INFINITY; 2] }; count];
        let mut medoids = Self { problem, rows, is_medoid, nearest };
        medoids.search(context, &ids(0..count))?;
        Ok(medoids)
    }

    pub fn loss(&self) -> f64 {
        self.nearest
            .iter()
            .enumerate()
            .map(|(row, near)| self.problem.weights.of(row) * near.distances[0].to_f64())
            .sum()
    }

    pub fn slots(&self) -> Vec<u32> {
        self.nearest.iter().map(|nearest| nearest.slots[0]).collect()
    }

    /// Finds the nearest two of some rows afresh.
    fn search(&mut self, context: &Context, rows: &[u32]) -> Result<()> {
        let (source, cost) = (self.problem.source, self.problem.source.cost() * self.rows.len());
        let found = context.sized(rows.len() * cost).map_with(
            rows.chunks(rows_per_task(4 * cost)),
            |sweeper: &mut Sweeper<T>, rows| {
                let mut found = Vec::with_capacity(rows.len());
                for rows in rows.chunks(LANES) {
                    let (mut slots, mut distances) = ([Lanes::splat(u32::MAX); 2], [Lanes::splat(T::INFINITY); 2]);
                    sweeper.sweep(context, source, &self.rows, rows, |first, _, tile| {
                        keep_two(tile, first, &mut slots, &mut distances)
                    })?;
                    found.extend((0..rows.len()).map(|lane| Nearest {
                        slots: [slots[0][lane], slots[1][lane]],
                        distances: [distances[0][lane], distances[1][lane]],
                    }));
                }
                Ok(found)
            },
        )?;
        rows.iter().zip(found.into_iter().flatten()).for_each(|(&row, found)| self.nearest[row as usize] = found);
        Ok(())
    }

    pub fn column(&self, context: &Context, candidate: u32) -> Result<Column<T>> {
        let source = self.problem.source;
        let mut gaps = vec![T::ZERO; self.rows.len()];
        if self.problem.coherent {
            Sweeper::default().sweep(context, source, &[candidate], &self.rows, |_, slots, tile| {
                gaps[slots.clone()].copy_from_slice(&tile[0][..slots.len()]);
            })?;
        }
        let context = context.sized(self.nearest.len() * 4 * source.cost());
        let size = rows_per_task(16 * source.cost());
        let parts = context.map_with(
            blocks(self.nearest.len(), size),
            |(sweeper, rows): &mut (Sweeper<T>, Vec<u32>), block| {
                rows.resize(block.len(), 0);
                let mut count = 0;
                for (row, nearest) in block.clone().zip(&self.nearest[block]) {
                    rows[count] = row as u32;
                    count += usize::from(gaps[nearest.slots[0] as usize] <= nearest.reach());
                }
                let (mut near, mut kept) = (vec![(0, T::ZERO); count], 0);
                sweeper.sweep(&context, source, &[candidate], &rows[..count], |_, places, tile| {
                    for (&row, &distance) in rows[places].iter().zip(tile[0].iter()) {
                        near[kept] = (row, distance);
                        kept += usize::from(distance < self.nearest[row as usize].distances[1]);
                    }
                })?;
                near.truncate(kept);
                Ok(near)
            },
        )?;
        Ok(Column { candidate, near: parts.concat() })
    }

    /// The slot where a candidate lowers the loss most, if it lowers it by more than rounding.
    pub fn best_slot(&self, column: &Column<T>) -> Option<usize> {
        let (mut gain, mut losses, mut near) = (0.0, vec![0.0; self.rows.len()], column.near.iter().peekable());
        for (row, &Nearest { slots, distances }) in self.nearest.iter().enumerate() {
            let (weight, mut next) = (self.problem.weights.of(row), distances[1]);
            if let Some(&(_, distance)) = near.next_if(|&&(listed, _)| listed as usize == row) {
                gain += weight * (distances[0].to_f64() - distance.to_f64()).max(0.0);
                next = distance.greater(distances[0]);
            }
            losses[slots[0] as usize] += weight * (next.to_f64() - distances[0].to_f64());
        }
        let slot = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b]))?;
        (losses[slot] < gain * (1.0 - 1e-11)).then_some(slot)
    }

    /// Puts a candidate in `slot`, which may be the next unused one.
    pub fn swap_in(&mut self, context: &Context, column: &Column<T>, slot: usize) -> Result<()> {
        if let Some(leaving) = self.rows.get_mut(slot) {
            self.is_medoid[std::mem::replace(leaving, column.candidate) as usize] = false;
        } else {
            self.rows.push(column.candidate);
        }
        self.is_medoid[column.candidate as usize] = true;
        let (slot, mut orphans) = (slot as u32, Vec::new());
        for (row, nearest) in self.nearest.iter().enumerate() {
            if (nearest.slots[0] == slot) | (nearest.slots[1] == slot) {
                orphans.push(row as u32);
            }
        }
        for &(row, distance) in &column.near {
            let Nearest { slots, distances } = &mut self.nearest[row as usize];
            (*slots, *distances) = if distance < distances[0] {
                ([slot, slots[0]], [distance, distances[0]])
            } else {
                ([slots[0], slot], [distances[0], distance])
            };
        }
        self.search(context, &orphans)
    }
}
