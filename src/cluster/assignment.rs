//! Rows assigned to moving centres, with each cluster's sums: the step of k-means and of a batch SOM.
//!
//! A row's lead is how much nearer its centre is than any other. When centres move, the lead shrinks by at most its
//! own centre's drift plus the largest other drift, and a row is searched again only once the lead is used up
//! (Hamerly 2010, with the two bounds folded into one).

use fearless_simd::{f32x16, prelude::*};
use serde::{Deserialize, Serialize};

use super::centres::targets;
use crate::distance::nearest::{Scratch, Searcher, Targets};
use crate::distance::pair::squared_distance;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Weights, ids};
use crate::moments::{Moments, Move, UNASSIGNED};
use crate::parallel::{Context, rows_per_task};
use crate::simd::{LANES, list_rows, set_bits};
use crate::vectorized;

/// A row that lies far from its centre.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stray {
    pub square: f64,
    pub row: usize,
    pub label: u32,
}

/// Sorts the `count` farthest of `strays` to the front, and drops the others.
pub fn keep_farthest(mut strays: Vec<Stray>, count: usize) -> Vec<Stray> {
    let order = |a: &Stray, b: &Stray| b.square.total_cmp(&a.square).then(a.row.cmp(&b.row));
    if strays.len() > count {
        strays.select_nth_unstable_by(count, order);
        strays.truncate(count);
        strays.shrink_to_fit();
    }
    strays.sort_unstable_by(order);
    strays
}

/// Rows that each have their nearest centre, wherever the rows are kept.
pub trait Assigner {
    fn centres(&self) -> Matrix<'_, f64>;

    fn moments(&self) -> &Moments;

    /// Gives every row its nearest among the new `centres`, and returns whether any row moved.
    fn update(&mut self, context: &Context, centres: &[f64]) -> Result<bool>;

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

impl<'a, T: Float> Assignment<'a, T> {
    pub fn new(
        context: &Context,
        searcher: &'a Searcher<'a, T>,
        weights: Weights<'a>,
        centres: &[f64],
    ) -> Result<Self> {
        let (rows, centres) = (searcher.rows(), targets(searcher, centres));
        let (labels, moments) = (vec![UNASSIGNED; rows], Moments::new(centres.coordinates()));
        let mut assignment =
            Self { searcher, weights, labels, moments, centres, leads: vec![0.0; rows], searched: rows };
        assignment.search(context, None)?;
        Ok(assignment)
    }

    fn search(&mut self, context: &Context, erosion: Option<&[f32]>) -> Result<usize> {
        let (searcher, centres) = (self.searcher, &self.centres);
        let cost = searcher.cost(centres.count());
        // Larger than usual, since most rows are skipped and the rest should still fill panels.
        let size = rows_per_task(cost / 16).min((searcher.rows() / 16).next_multiple_of(LANES).max(512));
        let tasks = self.labels.chunks_mut(size).zip(self.leads.chunks_mut(size)).enumerate();
        let sized = context.sized(32 * searcher.rows() + self.searched * cost);
        let found =
            sized.map_with(tasks, |(scratch, stale): &mut (Scratch<T>, Vec<u32>), (block, (labels, leads))| {
                let first = block * size;
                match erosion {
                    Some(erosion) => erode(erosion, labels, leads, first, stale),
                    None => *stale = ids(first..first + labels.len()),
                }
                let mut moves = Vec::with_capacity(if erosion.is_some() { stale.len() / 8 } else { stale.len() });
                let mut batch = [Move { row: 0, from: 0, to: 0 }; LANES];
                searcher.find(context, centres, stale, scratch, &mut |ids, found, lanes| {
                    let (labels, leads, mut count) = (&mut *labels, &mut *leads, 0);
                    let mut record = |lane: usize, row: u32| {
                        let (place, to) = (row as usize - first, found.labels[lane] as u32);
                        let from = std::mem::replace(&mut labels[place], to);
                        (leads[place], batch[count % LANES]) = (found.lead[lane], Move { row, from, to });
                        count += usize::from(from != to);
                    };
                    if lanes == u64::MAX {
                        (0..LANES).zip(ids).for_each(|(lane, &row)| record(lane, row));
                    } else {
                        set_bits(lanes).for_each(|lane| record(lane, ids[lane]));
                    }
                    moves.extend_from_slice(&batch[..count]);
                })?;
                Ok((moves, stale.len()))
            })?;
        self.searched = found.iter().map(|(_, searched)| searched).sum();
        let moves: Vec<_> = found.into_iter().map(|(moves, _)| moves).collect();
        self.moments.apply(context, searcher.points.coordinates(), self.weights, &moves, &self.labels)?;
        Ok(moves.iter().map(Vec::len).sum())
    }
}

impl<T: Float> Assigner for Assignment<'_, T> {
    fn centres(&self) -> Matrix<'_, f64> {
        self.centres.coordinates()
    }

    fn moments(&self) -> &Moments {
        &self.moments
    }

    fn update(&mut self, context: &Context, centres: &[f64]) -> Result<bool> {
        let centres = targets(self.searcher, centres);
        let erosion = erosion(self.centres.coordinates(), centres.coordinates(), self.searcher.scale());
        self.centres = centres;
        Ok(self.search(context, Some(&erosion))? > 0)
    }

    fn strays(&self, context: &Context, count: usize) -> Result<Vec<Stray>> {
        let points = self.searcher.points;
        let (size, floor) = (rows_per_task(32 * points.measure.depth), (2.0 * points.rounding()).powi(2));
        let found = context.map(self.labels.chunks(size).enumerate(), |(block, labels)| {
            let mut squares = vec![0.0; labels.len()];
            self.searcher.squares(
                &self.centres,
                block * size,
                labels.iter().map(|&label| label as usize),
                &mut squares,
            );
            let all = squares.into_iter().zip(block * size..).map(|(square, row)| Stray {
                square,
                row,
                label: self.labels[row],
            });
            Ok(keep_farthest(
                all.filter(|stray| stray.square > floor && self.weights.of(stray.row) > 0.0).collect(),
                count,
            ))
        })?;
        Ok(keep_farthest(found.concat(), count))
    }

    fn force(&mut self, context: &Context, moves: &[(usize, u32)]) -> Result<()> {
        let moved = |&(row, to): &(usize, u32)| {
            self.leads[row] = 0.0;
            Move { row: row as u32, from: std::mem::replace(&mut self.labels[row], to), to }
        };
        let moves = [moves.iter().map(moved).collect()];
        self.moments.apply(context, self.searcher.points.coordinates(), self.weights, &moves, &self.labels)
    }
}

/// For each cluster, the most by which its rows' leads can have shrunk.
fn erosion(old: Matrix<f64>, new: Matrix<f64>, scale: f64) -> Vec<f32> {
    let mut drifts = vec![0.0; old.rows()];
    vectorized!(|simd| for (centre, drift) in drifts.iter_mut().enumerate() {
        *drift = squared_distance(simd, old.row(centre), new.row(centre)).sqrt() * scale;
    });
    let (largest, second) = drifts.iter().fold((0f64, 0f64), |(a, b), &drift| (a.max(drift), b.max(a.min(drift))));
    drifts
        .iter()
        .map(|&drift| ((drift + if drift == largest { second } else { largest }) * (1.0 + 1e-6)) as f32)
        .collect()
}

/// Writes each label's entry of `table`. A table that fits in one vector is read by shuffles.
#[inline(always)]
fn look_up<S: Simd>(simd: S, table: &[f32], labels: &[u32], out: &mut [f32]) {
    let mut done = 0;
    if table.len() <= S::f32s::LEN {
        let table = S::f32s::from_fn(simd, |lane| table[lane.min(table.len() - 1)]);
        for (labels, out) in labels.chunks_exact(S::f32s::LEN).zip(out.chunks_exact_mut(S::f32s::LEN)) {
            let bytes = S::u32s::from_slice(simd, labels) * 0x0404_0404 + 0x0302_0100;
            table.swizzle_dyn(bytes.to_bytes()).store_slice(out);
            done += S::f32s::LEN;
        }
    }
    out[done..].iter_mut().zip(&labels[done..]).for_each(|(out, &label)| *out = table[label as usize]);
}

/// Shrinks the leads, and lists in `stale` the rows that have none left.
fn erode(erosion: &[f32], labels: &[u32], leads: &mut [f32], first: usize, stale: &mut Vec<u32>) {
    const RUN: usize = 16 * LANES;
    let (mut losses, mut count) = ([0.0; RUN], 0);
    stale.resize(labels.len() + LANES, 0);
    vectorized!(|simd| for (run, (labels, leads)) in labels.chunks(RUN).zip(leads.chunks_mut(RUN)).enumerate() {
        look_up(simd, erosion, labels, &mut losses);
        // The factor makes up for rounding, so that a lead never grows by it.
        leads.iter_mut().zip(&losses).for_each(|(lead, loss)| *lead = (*lead - loss) * (1.0 - 2.0 * f32::EPSILON));
        let (sixteens, rest) = leads.as_chunks::<16>();
        let mut row = (first + run * RUN) as u32;
        for leads in sixteens {
            let used_up = !f32x16::load_array_ref(simd, leads).simd_gt(0.0);
            count += list_rows(simd, used_up, row, &mut stale[count..]);
            row += 16;
        }
        for (row, lead) in (row..).zip(rest) {
            stale[count] = row;
            count += usize::from(*lead <= 0.0);
        }
    });
    stale.truncate(count);
}
