//! Rows assigned to moving centres, with each cluster's sums: the step of k-means and of a batch SOM.

use serde::{Deserialize, Serialize};

use super::centres::Centres;
use super::leads::{erode, erosion};
use crate::distance::kernel::pair::squared_distance;
use crate::distance::search::nearest::{Scratch, Searcher, Targets};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, ids};
use crate::memory;
use crate::moments::{Moments, Move, UNASSIGNED};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, set_bits};
use crate::vectorized;

/// Tasks are sized as if one row in this many were searched: most are skipped, and the rest should still fill panels.
const ROWS_PER_SEARCHED: usize = 16;
/// Few rows are still cut into this many tasks, for balance, as long as each fills some panels.
const MIN_TASKS: usize = 16;
const MIN_TASK_ROWS: usize = 512;
/// After the first step, seldom more than one in this many searched rows changes its cluster.
const SEARCHED_PER_MOVE: usize = 8;
/// Work on a single value, outside a tile, costs about as much as this many kernel terms.
const TERMS_PER_VALUE: usize = 32;

/// A row that lies far from its centre.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stray {
    pub square: f64,
    pub row: usize,
    pub label: u32,
}

/// Sorts the `count` farthest of `strays` to the front, and drops the others.
pub fn keep_farthest(mut strays: Vec<Stray>, count: usize) -> Vec<Stray> {
    drop_nearest(&mut strays, count);
    strays.sort_unstable_by(farthest_first);
    strays
}

fn drop_nearest(strays: &mut Vec<Stray>, kept: usize) {
    if strays.len() > kept {
        strays.select_nth_unstable_by(kept, farthest_first);
        strays.truncate(kept);
    }
}

fn farthest_first(a: &Stray, b: &Stray) -> std::cmp::Ordering {
    b.square.total_cmp(&a.square).then(a.row.cmp(&b.row))
}

/// What an update changed.
pub struct Change {
    pub any_row_moved: bool,
    /// The summed squares of the centres' moves, between coordinates.
    pub shift: f64,
}

/// How far each centre has moved, squared.
pub fn squared_moves(old: Matrix<f64>, new: Matrix<f64>) -> Result<Vec<f64>> {
    let mut squares = memory::zeros(old.rows())?;
    vectorized!(|simd| for (centre, square) in squares.iter_mut().enumerate() {
        *square = squared_distance(simd, old.row(centre), new.row(centre));
    });
    Ok(squares)
}

/// Rows that each have their nearest centre, wherever the rows are kept.
pub trait Assigner {
    /// Their coordinates.
    fn centres(&self) -> Matrix<'_, f64>;

    fn moments(&self) -> &Moments;

    /// Gives every row its nearest among the new `centres`.
    fn update(&mut self, context: &Context, centres: &Centres) -> Result<Change>;

    /// Up to `count` rows with weight that lie farthest from their centres, farthest first.
    fn strays(&self, context: &Context, count: usize) -> Result<Vec<Stray>>;

    /// Puts rows in other clusters than their nearest, until the next update.
    fn force(&mut self, context: &Context, moves: &[(usize, u32)]) -> Result<()>;
}

pub struct Assignment<'a, T: Float> {
    pub searcher: &'a Searcher<'a, T>,
    pub weights: Weights<'a>,
    pub labels: Vec<u32>,
    moments: Moments,
    /// The centres that `labels` belong to.
    centres: Targets,
    leads: Vec<f32>,
    /// How many rows the last step searched.
    searched: usize,
}

/// The consecutive rows of one task.
struct Block<'a> {
    first: usize,
    labels: &'a mut [u32],
    leads: &'a mut [f32],
}

#[derive(Default)]
struct Buffers<T: Float> {
    search: Scratch<T>,
    /// The rows that need a search.
    stale: Vec<u32>,
}

/// What came of searching a block.
struct Searched {
    rows: usize,
    moves: Vec<Move>,
}

impl Block<'_> {
    /// Searches the rows whose leads the `erosion` uses up, or without one all rows.
    fn search<T: Float>(
        self,
        context: &Context,
        searcher: &Searcher<T>,
        centres: &Targets,
        erosion: Option<&[f32]>,
        Buffers { search, stale }: &mut Buffers<T>,
    ) -> Result<Searched> {
        let Self { first, labels, leads } = self;
        match erosion {
            Some(erosion) => erode(erosion, labels, leads, first, stale),
            None => *stale = ids(first..first + labels.len()),
        }
        let expected = if erosion.is_some() { stale.len() / SEARCHED_PER_MOVE } else { stale.len() };
        let mut moves = Vec::with_capacity(expected);
        let mut panel_moves = [Move::default(); LANES];
        searcher.find(context, centres, stale, search, &mut |ids, found, lanes| {
            // Local slices stay in registers.
            let labels = &mut *labels;
            let leads = &mut *leads;
            let mut count = 0;
            let mut record = |lane: usize, row: u32| {
                let place = row as usize - first;
                let to = found.labels[lane] as u32;
                let from = std::mem::replace(&mut labels[place], to);
                leads[place] = found.lead[lane];
                // Always written and seldom counted, since a branch would be mispredicted.
                panel_moves[count % LANES] = Move { row, from, to };
                count += usize::from(from != to);
            };
            if lanes == u64::MAX {
                (0..LANES).zip(ids).for_each(|(lane, &row)| record(lane, row));
            } else {
                set_bits(lanes).for_each(|lane| record(lane, ids[lane]));
            }
            moves.extend_from_slice(&panel_moves[..count]);
        })?;
        Ok(Searched { rows: stale.len(), moves })
    }
}

impl<'a, T: Float> Assignment<'a, T> {
    pub fn new(
        context: &Context,
        searcher: &'a Searcher<'a, T>,
        weights: Weights<'a>,
        centres: &Centres,
    ) -> Result<Self> {
        let rows = searcher.rows();
        let centres = searcher.targets(context, centres.table())?;
        let labels = memory::filled(UNASSIGNED, rows)?;
        let leads = memory::filled(0.0, rows)?;
        context.check()?;
        let moments = Moments::new(centres.coordinates())?;
        let mut assignment = Self { searcher, weights, labels, moments, centres, leads, searched: rows };
        assignment.search(context, None)?;
        Ok(assignment)
    }

    /// Brings labels, leads and sums up to date with the centres, and returns whether any row moved.
    fn search(&mut self, context: &Context, erosion: Option<&[f32]>) -> Result<bool> {
        let rows = self.searcher.rows();
        let cost = self.searcher.cost(self.centres.count());
        let balanced = (rows / MIN_TASKS).next_multiple_of(LANES).max(MIN_TASK_ROWS);
        let size = rows_per_task(cost / ROWS_PER_SEARCHED).min(balanced);
        let chunks = self.labels.chunks_mut(size).zip(self.leads.chunks_mut(size));
        let blocks = chunks.enumerate().map(|(index, (labels, leads))| Block { first: index * size, labels, leads });

        let terms = TERMS_PER_VALUE * rows + self.searched * cost;
        let searched = context
            .sized(terms)
            .map_with(blocks, |buffers, block| block.search(context, self.searcher, &self.centres, erosion, buffers))?;
        self.searched = searched.iter().map(|block| block.rows).sum();
        let moves = memory::collected(searched.into_iter().map(|block| block.moves))?;
        self.follow(context, &moves)?;
        Ok(moves.iter().any(|block| !block.is_empty()))
    }

    /// Brings the sums up to date with `moves`, which the labels already show.
    fn follow(&mut self, context: &Context, moves: &[Vec<Move>]) -> Result<()> {
        self.moments.apply(context, self.searcher.points.coordinates(), self.weights, moves, &self.labels)
    }

    /// The `count` farthest among one task's `rows`, in any order.
    fn strays_among(&self, rows: std::ops::Range<usize>, count: usize) -> Result<Vec<Stray>> {
        let labels = self.labels[rows.clone()].iter().map(|&label| label as usize);
        let mut squares = vec![0.0; rows.len()];
        self.searcher.squares(&self.centres, rows.start, labels, &mut squares);
        // A row that is this near lies on its centre, but for the rounding of both.
        let on_centre = (2.0 * self.searcher.points.rounding()).powi(2);
        let mut strays = Vec::new();
        for (row, square) in rows.zip(squares) {
            if square > on_centre && self.weights.of(row) > 0.0 {
                strays.push(Stray { square, row, label: self.labels[row] });
            }
        }
        drop_nearest(&mut strays, count);
        memory::copied(&strays)
    }
}

impl<T: Float> Assigner for Assignment<'_, T> {
    fn centres(&self) -> Matrix<'_, f64> {
        self.centres.coordinates()
    }

    fn moments(&self) -> &Moments {
        &self.moments
    }

    fn update(&mut self, context: &Context, centres: &Centres) -> Result<Change> {
        let centres = self.searcher.targets(context, centres.table())?;
        let squares = squared_moves(self.centres.coordinates(), centres.coordinates())?;
        let erosion = erosion(&squares, self.searcher.scale())?;
        self.centres = centres;
        let any_row_moved = self.search(context, Some(&erosion))?;
        Ok(Change { any_row_moved, shift: squares.iter().sum() })
    }

    fn strays(&self, context: &Context, count: usize) -> Result<Vec<Stray>> {
        let size = rows_per_task(TERMS_PER_VALUE * self.searcher.points.measure().depth);
        let parts = context.map(blocks(self.labels.len(), size), |rows| self.strays_among(rows, count))?;
        let mut strays = Vec::new();
        for part in parts {
            context.check()?;
            memory::make_room(&mut strays, part.len())?;
            strays.extend(part);
            // Waiting until half can go keeps the selections linear in all.
            if strays.len() > 2 * count {
                drop_nearest(&mut strays, count);
            }
        }
        Ok(keep_farthest(strays, count))
    }

    fn force(&mut self, context: &Context, moves: &[(usize, u32)]) -> Result<()> {
        let mut made = memory::with_capacity(moves.len())?;
        for &(row, to) in moves {
            made.push(Move { row: row as u32, from: self.labels[row], to });
            self.labels[row] = to;
            self.leads[row] = 0.0;
        }
        self.follow(context, &[made])
    }
}
