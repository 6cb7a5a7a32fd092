//! Distances of near pairs alone, as lists of neighbours. A pair that is not listed is far.

use super::NEGATIVE_BY_ROUNDING;
use super::matrix::{check_diagonal, check_symmetry, negative_distance};
use crate::error::{Error, Place, Result, ensure};
use crate::parallel::{Context, blocks, rows_per_task};

/// Looking a neighbour up in another row's list takes about as long as this many kernel terms.
pub const LOOK_UP_COST: usize = 256;

/// A checked sparse matrix in compressed rows.
#[derive(Clone, Copy)]
pub struct Graph<'a> {
    /// Where each row's list begins, and where the last ends.
    starts: &'a [i64],
    /// Rising within a row.
    neighbors: &'a [i32],
    distances: &'a [f64],
    largest: f64,
}

impl<'a> Graph<'a> {
    pub fn new(
        context: &Context,
        starts: &'a [i64],
        neighbors: &'a [i32],
        distances: &'a [f64],
        columns: usize,
    ) -> Result<Self> {
        let spans_all = starts.first() == Some(&0) && starts.last() == Some(&(neighbors.len() as i64));
        let sound = spans_all && starts.is_sorted() && neighbors.len() == distances.len();
        ensure!(sound, "the index arrays of the sparse matrix are broken");
        let largest = distances.iter().copied().filter(|distance| distance.is_finite()).fold(0.0, f64::max);
        let graph = Self { starts, neighbors, distances, largest };
        graph.for_each_row(context, |row| graph.check_row(row, columns))?;
        Ok(graph)
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// A row's neighbours, each with its distance.
    pub fn list(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        let neighbors = self.neighbors[span.clone()].iter().map(|&neighbor| neighbor as usize);
        neighbors.zip(self.distances[span].iter().copied())
    }

    /// The distance that `row` lists for `neighbor`.
    pub fn listed(&self, row: usize, neighbor: usize) -> Option<f64> {
        let span = self.starts[row] as usize..self.starts[row + 1] as usize;
        let place = self.neighbors[span.clone()].binary_search(&(neighbor as i32)).ok()?;
        Some(self.distances[span][place])
    }

    /// How many rows make a task.
    pub fn task_rows(&self) -> usize {
        rows_per_task(LOOK_UP_COST * (1 + self.neighbors.len() / self.rows().max(1)))
    }

    fn for_each_row(&self, context: &Context, check: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        context.map(blocks(self.rows(), self.task_rows()), |mut rows| rows.try_for_each(&check)).map(drop)
    }

    fn check_row(&self, row: usize, columns: usize) -> Result<()> {
        let mut least_next = 0;
        for (neighbor, distance) in self.list(row) {
            ensure!((least_next..columns).contains(&neighbor), "the index arrays of the sparse matrix are broken");
            least_next = neighbor + 1;
            if distance.is_nan() {
                let advice = "leave out the pairs that have no distance";
                return Err(Error::flawed("X", row, Place::Column(neighbor), "X contains NaN".into(), advice));
            }
            if distance < -NEGATIVE_BY_ROUNDING * self.largest.max(1.0) {
                return Err(negative_distance(row, neighbor, distance));
            }
        }
        Ok(())
    }

    /// For the graph of one table: refuses an entry that contradicts the one that lists the same pair the other way.
    pub fn check_pair(&self, row: usize, neighbor: usize, distances: [f64; 2]) -> Result<()> {
        if row == neighbor {
            check_diagonal(row, distances[0], self.largest)
        } else {
            check_symmetry(row, neighbor, distances, self.largest)
        }
    }
}
