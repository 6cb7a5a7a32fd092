//! A matrix of distances that the user has already worked out.

use super::{NEGATIVE_BY_ROUNDING, Source};
use crate::distance::kernel::panel::Panel;
use crate::distance::scan::{Gaps, LARGEST_VALUE, Magnitudes, scan};
use crate::error::{Error, Place, Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, ids, in_either_width};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes, prefetch_line};
use crate::vectorized;

/// Reading a distance from memory takes about as long as this many kernel terms.
const READ_COST: usize = 32;
/// As a share of the largest entry. Matrices from |x|² + |y|² - 2x·y in float32 are only this symmetric.
const ASYMMETRY: f64 = 1e-4;
/// The same for the diagonal, where the root of that form magnifies its rounding.
const DIAGONAL: f64 = 1e-3;
/// Sums of larger distances could overflow float32.
const LARGEST_SINGLE: f64 = 1e30;
/// Each row is read in runs this long, which memory serves far better than single cache lines.
const RUN: usize = 4 * LANES;

/// Checked distances.
pub struct Precomputed<'a, T> {
    pub distances: Matrix<'a, T>,
    /// The columns that are the targets. Without them, the matrix is of one table.
    pub columns: Option<&'a [u32]>,
}

impl<T: Float> Source<T> for Precomputed<'_, T> {
    fn rows(&self) -> usize {
        self.distances.rows()
    }

    fn targets(&self) -> usize {
        self.columns.map_or(self.rows(), <[u32]>::len)
    }

    fn cost(&self) -> usize {
        READ_COST
    }

    fn matrix(&self) -> Option<Matrix<'_, T>> {
        self.columns.is_none().then_some(self.distances)
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        let targets = &panel.ids[..];
        let first = targets[0] as usize;
        let consecutive = targets.len() == LANES && targets.iter().zip(targets[0]..).all(|(&id, next)| id == next);
        vectorized!(|_| for (&id, out) in ids.iter().zip(out) {
            let row = self.distances.row(id as usize);
            if let Some(columns) = self.columns {
                for (out, &target) in out.iter_mut().zip(targets) {
                    *out = row[columns[target as usize] as usize];
                }
            } else if consecutive {
                out.copy_from_slice(&row[first..first + LANES]);
                if let Some(own) = out.get_mut((id as usize).wrapping_sub(first)) {
                    *own = T::ZERO;
                }
            } else {
                for (out, &other) in out.iter_mut().zip(targets) {
                    *out = if other == id { T::ZERO } else { row[other as usize] };
                }
            }
            out.iter_mut().for_each(|distance| *distance = T::ZERO.greater(*distance));
        });
        Ok(())
    }
}

/// Refuses entries that are no distances. A `square` matrix must also be symmetric with a zero diagonal. All of this
/// is up to rounding. Returns whether rounding left any entry below zero.
pub fn check_distances(context: &Context, table: Table, square: bool) -> Result<bool> {
    let (rows, columns) = (table.rows(), table.columns());
    ensure!(!square || rows == columns, "a precomputed distance matrix must be square, got shape ({rows}, {columns})");
    in_either_width!(Table, table, |matrix| {
        let halves = if square { Some(compare_halves(context, matrix)?) } else { None };
        let (largest, has_negatives) = match halves {
            Some(halves) if halves.plainly_usable => (halves.largest, false),
            _ => {
                let largest = scan(context, table, "X", Gaps::Refused).map_err(as_distances)?.magnitudes.largest;
                (largest, refuse_negatives(context, matrix, largest)?)
            }
        };
        let overflows = table.is_single() && largest > LARGEST_SINGLE;
        ensure!(!overflows, "sums of distances over {LARGEST_SINGLE:e} overflow float32; pass float64");
        if let Some(halves) = halves {
            refuse_asymmetry(matrix, halves)?;
            refuse_diagonal(matrix, largest)?;
        }
        Ok(has_negatives)
    })
}

/// The advice for rows does not hold for distances.
fn as_distances(mut error: Error) -> Error {
    if let Error::Flawed(flaw) = &mut error {
        flaw.advice = format!("a precomputed matrix needs a distance of at most {LARGEST_VALUE:e} for every pair");
    }
    error
}

/// What a comparison of a matrix with its transpose found.
#[derive(Clone, Copy)]
struct Halves {
    /// Whether all entries are finite and not negative.
    plainly_usable: bool,
    largest: f64,
    /// The largest difference across the diagonal.
    asymmetry: f64,
    /// The first row and column of the block that holds it.
    corner: [usize; 2],
}

impl Halves {
    const EMPTY: Self = Self { plainly_usable: true, largest: 0.0, asymmetry: 0.0, corner: [0; 2] };

    fn join(self, other: Self) -> Self {
        Self {
            plainly_usable: self.plainly_usable && other.plainly_usable,
            largest: self.largest.max(other.largest),
            ..if other.asymmetry > self.asymmetry { other } else { self }
        }
    }
}

/// Reads each entry once, in blocks that are transposed onto their mirror images.
fn compare_halves<T: Float>(context: &Context, matrix: Matrix<T>) -> Result<Halves> {
    let parts = context.map_with(blocks(matrix.rows(), RUN), |panel: &mut Panel<T>, band| {
        let mut halves = Halves::EMPTY;
        for below in blocks(matrix.rows(), LANES).skip(band.start / LANES) {
            panel.pack(matrix.columns_in(band.clone()), &ids(below.clone()));
            let block = matrix.rows_in(band.clone()).columns_in(below.clone());
            halves = halves.join(Halves { corner: [band.start, below.start], ..compare_block(block, panel) });
        }
        Ok(halves)
    })?;
    Ok(parts.into_iter().fold(Halves::EMPTY, Halves::join))
}

fn compare_block<T: Float>(block: Matrix<T>, mirror: &Panel<T>) -> Halves {
    let [mut gaps, mut highs, mut lows, mut flaws] = [Lanes::splat(T::ZERO); 4];
    vectorized!(|_| for (row, mirrored) in mirror.columns.iter().enumerate() {
        let values = block.row(row);
        // The same row of the next block, which takes as many cache lines as a value has bytes.
        (0..size_of::<T>()).for_each(|line| prefetch_line(values, LANES + line * LANES / size_of::<T>()));
        let own = values.try_into().map_or_else(
            |_| {
                let mut padded = *mirrored;
                padded[..values.len()].copy_from_slice(values);
                padded
            },
            Lanes,
        );
        for lane in 0..LANES {
            let (a, b) = (mirrored[lane], own[lane]);
            gaps[lane] = gaps[lane].greater(a - b).greater(b - a);
            highs[lane] = highs[lane].greater(a.greater(b));
            lows[lane] = lows[lane].lesser(a.lesser(b));
            // NaN from here on if either is NaN or infinite.
            flaws[lane] += (a - b) * T::ZERO;
        }
    });
    let largest_of = |lanes: Lanes<T>| vectorized!(|simd| Magnitudes::of(simd, &lanes[..block.columns()]).largest);
    let largest = largest_of(highs);
    let plainly_usable = largest_of(lows) == 0.0 && largest_of(flaws) == 0.0 && largest <= LARGEST_VALUE;
    Halves { plainly_usable, largest, asymmetry: largest_of(gaps), corner: [0; 2] }
}

/// Returns whether there are entries that are negative by rounding alone.
fn refuse_negatives<T: Float>(context: &Context, matrix: Matrix<T>, largest: f64) -> Result<bool> {
    let floor = -NEGATIVE_BY_ROUNDING * largest.max(1.0);
    let found = context.map(blocks(matrix.rows(), rows_per_task(16 * matrix.columns())), |rows| {
        let mut any_negative = false;
        for row in rows {
            let distances = matrix.row(row);
            if !vectorized!(|_| distances.iter().fold(false, |any, &distance| any | (distance < T::ZERO))) {
                continue;
            }
            any_negative = true;
            if let Some(column) = distances.iter().position(|distance| distance.to_f64() < floor) {
                return Err(negative_distance(row, column, distances[column].to_f64()));
            }
        }
        Ok(any_negative)
    })?;
    Ok(found.contains(&true))
}

pub(super) fn negative_distance(row: usize, column: usize, distance: f64) -> Error {
    // scikit-learn's checks look for the first four words.
    let finding = format!("Negative values in data: the precomputed matrix has the negative distance {distance}");
    Error::flawed("X", row, Place::Column(column), finding, "it must hold distances, not similarities")
}

fn refuse_asymmetry<T: Float>(matrix: Matrix<T>, halves: Halves) -> Result<()> {
    if halves.asymmetry <= allowed_asymmetry(halves.largest) {
        return Ok(());
    }
    let [top, left] = halves.corner;
    for row in top..matrix.rows() {
        for column in left..matrix.rows().min(left + LANES) {
            let distances = [matrix.row(row)[column], matrix.row(column)[row]].map(T::to_f64);
            check_symmetry(row, column, distances, halves.largest)?;
        }
    }
    Ok(())
}

fn allowed_asymmetry(largest: f64) -> f64 {
    ASYMMETRY * largest
}

pub(super) fn check_symmetry(row: usize, column: usize, [there, back]: [f64; 2], largest: f64) -> Result<()> {
    ensure!(
        there == back || (there - back).abs() <= allowed_asymmetry(largest),
        "the precomputed matrix is not symmetric: X[{row}, {column}] is {there} but X[{column}, {row}] is {back}"
    );
    Ok(())
}

fn refuse_diagonal<T: Float>(matrix: Matrix<T>, largest: f64) -> Result<()> {
    (0..matrix.rows()).try_for_each(|row| check_diagonal(row, matrix.row(row)[row].to_f64(), largest))
}

pub(super) fn check_diagonal(row: usize, own: f64, largest: f64) -> Result<()> {
    if own <= DIAGONAL * largest {
        return Ok(());
    }
    let finding = format!("the precomputed matrix has {own} on its diagonal");
    Err(Error::flawed("X", row, Place::WholeRow, finding, "it must hold distances, not similarities"))
}
