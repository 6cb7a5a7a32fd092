//! Moves of single rows (Hartigan 1975; Telgarsky and Vattani 2010).
//!
//! A row pulls its own centre toward itself. On wide, noisy rows that pull outweighs the real differences between
//! centres, and Lloyd's algorithm stops at once. A move that counts the pull out goes on from there.

use super::lloyd::Lloyd;
use crate::cluster::assignment::{Assigner, Assignment};
use crate::distance::geometry::Measure;
use crate::distance::kernel::Rows;
use crate::distance::kernel::pair::{squared_distance, squared_length};
use crate::distance::kernel::panel::Panel;
use crate::distance::source::TILE_ROWS;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, all_ids, ids};
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// With fewer columns, moves gain little beside what their passes cost.
const FEW_COLUMNS: usize = 32;
/// A row's pull, beside the noise in the centres, goes as the root of columns over the cluster's rows. From this many
/// rows for each column on, Lloyd's algorithm finds what structure there is, and moves would only fit noise.
const ROWS_PER_COLUMN: usize = 1;
/// Where clusters explain less than this share of the variance, rows are mostly noise.
const LITTLE_EXPLAINED: f64 = 0.1;
/// Rows that show whether moves are worth their passes.
const SAMPLE: usize = 4 * LANES;
/// The share of the sample that must gain by a move.
const MANY: f64 = 0.1;
/// A pass that moves less than this share of the rows is the last.
const FEW: f64 = 0.002;

/// Whether the rows are wide, and mostly noise.
pub fn is_noisy<T: Float>(assignment: &Assignment<T>) -> bool {
    let (between, within) = assignment.moments().variance();
    assignment.centres().columns() >= FEW_COLUMNS && between < LITTLE_EXPLAINED * (between + within)
}

/// Whether rows are mostly noise, or many are held in their clusters by their own pull alone.
pub fn is_worthwhile<T: Float>(context: &Context, assignment: &Assignment<T>) -> Result<bool> {
    let rows = assignment.labels.len();
    let columns = assignment.centres().columns();
    if columns < FEW_COLUMNS || rows > ROWS_PER_COLUMN * columns * assignment.centres().rows() {
        return Ok(false);
    }
    if is_noisy(assignment) {
        return Ok(true);
    }
    let sample: Vec<u32> = (0..rows as u32).step_by(rows.div_ceil(SAMPLE)).collect();
    let held = Clusters::new(assignment)?.nominate(context, &sample)?.len();
    Ok(held as f64 >= MANY * sample.len() as f64)
}

/// Moves rows, with steps of Lloyd's algorithm in between, until few gain by it.
pub fn converge<T: Float>(context: &Context, lloyd: &mut Lloyd<T, Assignment<T>>) -> Result<()> {
    let all = all_ids(lloyd.assignment.labels.len())?;
    while lloyd.has_steps_left() {
        let mut clusters = Clusters::new(&lloyd.assignment)?;
        let nominated = clusters.nominate(context, &all)?;
        let moves = clusters.make_moves(context, nominated)?;
        if moves.is_empty() {
            break;
        }
        lloyd.assignment.force(context, &moves)?;
        lloyd.converge(context)?;
        if (moves.len() as f64) < FEW * all.len() as f64 {
            break;
        }
    }
    Ok(())
}

/// What decides how a cluster's cost changes when a row comes or goes.
#[derive(Clone, Copy)]
struct Mass {
    weight: f64,
    /// The squared length of the mean, if the centre is its direction.
    length: Option<f64>,
}

impl Mass {
    /// For a row at the squared distance `square` from the mean. A negative `weight` takes it out.
    #[inline(always)]
    fn change(self, weight: f64, square: f64) -> f64 {
        let Some(length) = self.length else { return weight * self.weight / (self.weight + weight) * square };
        // The cost of unit vectors is their weight less the length of their sum.
        let sum_before = self.weight * self.weight * length;
        let sum_after = sum_before + weight * self.weight * (1.0 + length - square) + weight * weight;
        weight - (sum_after.greater(0.0).sqrt() - sum_before.sqrt())
    }
}

/// The clusters' means, which follow each move at once.
struct Clusters<'a, T: Float> {
    assignment: &'a Assignment<'a, T>,
    means: Vec<f64>,
    masses: Vec<Mass>,
    counts: Vec<usize>,
}

impl<'a, T: Float> Clusters<'a, T> {
    fn new(assignment: &'a Assignment<'a, T>) -> Result<Self> {
        let moments = assignment.moments();
        let of_directions = assignment.searcher.points.measure().compares_directions();
        let mass = |cluster| Mass {
            weight: moments.weight(cluster),
            length: of_directions.then(|| vectorized!(|simd| squared_length(simd, moments.means().row(cluster)))),
        };
        Ok(Self {
            assignment,
            means: memory::copied(moments.means().tail(0))?,
            masses: (0..moments.clusters()).map(mass).collect(),
            counts: (0..moments.clusters()).map(|cluster| moments.count(cluster)).collect(),
        })
    }

    fn rows(&self) -> Matrix<'a, T> {
        self.assignment.searcher.points.coordinates()
    }

    /// Those of `rows` that seem to gain by a move, each with its best cluster. The working width may be wrong here.
    fn nominate(&self, context: &Context, rows: &[u32]) -> Result<Vec<(usize, u32)>> {
        let columns = self.rows().columns();
        let means: Vec<T> = Matrix::new(&self.means, columns).gather(&ids(0..self.masses.len()))?;
        let means = Matrix::new(&means, columns);
        let cost = self.means.len();
        let tasks = rows.chunks(rows_per_task(cost));
        let found = context.sized(rows.len() * cost).map_with(tasks, |panel: &mut Panel<T>, rows| {
            let mut nominated = Vec::new();
            for rows in rows.chunks(LANES) {
                panel.pack(self.rows(), rows);
                self.nominate_panel(means, panel, &mut nominated);
            }
            Ok(nominated)
        })?;
        memory::joined(&found)
    }

    fn nominate_panel(&self, means: Matrix<T>, panel: &Panel<T>, nominated: &mut Vec<(usize, u32)>) {
        let mut own = Lanes::splat(usize::MAX);
        let mut weights = Lanes::splat(0.0);
        for (lane, &row) in panel.ids.iter().enumerate() {
            own[lane] = self.assignment.labels[row as usize] as usize;
            weights[lane] = self.assignment.weights.of(row as usize);
        }
        let mut own_squares = Lanes::splat(0.0);
        let mut least = Lanes::splat(f64::INFINITY);
        let mut best = Lanes::splat(0);
        let mut tile = [Lanes::default(); TILE_ROWS];
        for clusters in blocks(means.rows(), TILE_ROWS) {
            Measure::squares(means.columns()).tile(Rows::all(means.rows_in(clusters.clone())), panel, &mut tile);
            vectorized!(|_| for (cluster, squares) in clusters.zip(&tile) {
                let mass = self.masses[cluster];
                for lane in 0..LANES {
                    let square = squares[lane].to_f64();
                    let joining = if own[lane] == cluster { f64::INFINITY } else { mass.change(weights[lane], square) };
                    own_squares[lane] = if own[lane] == cluster { square } else { own_squares[lane] };
                    best[lane] = if joining < least[lane] { cluster } else { best[lane] };
                    least[lane] = least[lane].lesser(joining);
                }
            });
        }
        for (lane, &row) in panel.ids.iter().enumerate() {
            let leaving = self.masses[own[lane]].change(-weights[lane], own_squares[lane]);
            if self.counts[own[lane]] > 1 && leaving + least[lane] < 0.0 {
                nominated.push((row as usize, best[lane] as u32));
            }
        }
    }

    /// Makes, one after another, those of the `nominated` moves that still gain in float64, and returns them.
    fn make_moves(&mut self, context: &Context, nominated: Vec<(usize, u32)>) -> Result<Vec<(usize, u32)>> {
        let mut made = memory::with_capacity(nominated.len())?;
        let mut pacer = context.pacer(16 * self.rows().columns());
        for (row, to) in nominated {
            pacer.step()?;
            let from = self.assignment.labels[row] as usize;
            let weight = self.assignment.weights.of(row);
            let can_leave = self.counts[from] > 1 && weight < self.masses[from].weight;
            if can_leave && self.change(from, row, -weight) + self.change(to as usize, row, weight) < 0.0 {
                self.add(from, row, -weight);
                self.add(to as usize, row, weight);
                self.counts[from] -= 1;
                self.counts[to as usize] += 1;
                made.push((row, to));
            }
        }
        Ok(made)
    }

    fn change(&self, cluster: usize, row: usize, weight: f64) -> f64 {
        let mean = Matrix::new(&self.means, self.rows().columns()).row(cluster);
        self.masses[cluster].change(weight, vectorized!(|simd| squared_distance(simd, self.rows().row(row), mean)))
    }

    fn add(&mut self, cluster: usize, row: usize, weight: f64) {
        let values = self.rows().row(row);
        let mean = &mut self.means[cluster * values.len()..][..values.len()];
        let mass = &mut self.masses[cluster];
        mass.weight += weight;
        let share = weight / mass.weight;
        vectorized!(|simd| {
            mean.iter_mut().zip(values).for_each(|(mean, value)| *mean += share * (value.to_f64() - *mean));
            if let Some(length) = &mut mass.length {
                *length = squared_length(simd, mean);
            }
        });
    }
}
