//! Distances that the user has already worked out: a matrix, or a function of two row numbers.

use super::pairwise::symmetric;
use super::panel::Panel;
use super::scan::{LARGEST_VALUE, Magnitudes, scan};
use super::source::Source;
use crate::error::{Error, Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, ids, in_either_width};
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes, prefetch_line};
use crate::vectorized;

/// Reading a distance from memory takes about as long as this many kernel terms.
const READ_COST: usize = 32;

/// A square matrix of checked distances.
pub struct Precomputed<'a, T>(pub Matrix<'a, T>);

impl<T: Float> Source<T> for Precomputed<'_, T> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn cost(&self) -> usize {
        READ_COST
    }

    fn matrix(&self) -> Option<Matrix<'_, T>> {
        Some(self.0)
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        let lanes = &panel.ids[..];
        let first = lanes[0] as usize;
        let consecutive = lanes.len() == LANES && lanes.iter().zip(lanes[0]..).all(|(&id, next)| id == next);
        vectorized!(|_| for (&id, out) in ids.iter().zip(out) {
            let row = self.0.row(id as usize);
            if consecutive {
                out.copy_from_slice(&row[first..first + LANES]);
                // The diagonal may hold rounding noise.
                if let Some(own) = out.get_mut((id as usize).wrapping_sub(first)) {
                    *own = T::ZERO;
                }
            } else {
                for (out, &other) in out.iter_mut().zip(lanes) {
                    *out = if other == id { T::ZERO } else { row[other as usize] };
                }
            }
        });
        Ok(())
    }
}

/// All distances of another source, worked out once.
pub struct Cache<T> {
    values: Vec<T>,
    rows: usize,
    obeys_triangle_inequality: bool,
}

impl<T: Float> Cache<T> {
    /// `None` if it would take too much memory.
    pub fn new(context: &Context, source: &dyn Source<T>) -> Result<Option<Self>> {
        let rows = source.rows();
        if !memory::affords_cache((rows * rows).saturating_mul(size_of::<T>())) {
            return Ok(None);
        }
        let mut values = memory::zeros(rows * rows);
        symmetric(context, source, &mut values)?;
        Ok(Some(Self { values, rows, obeys_triangle_inequality: source.obeys_triangle_inequality() }))
    }
}

impl<T: Float> Source<T> for Cache<T> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cost(&self) -> usize {
        READ_COST
    }

    fn obeys_triangle_inequality(&self) -> bool {
        self.obeys_triangle_inequality
    }

    fn matrix(&self) -> Option<Matrix<'_, T>> {
        Some(Matrix::new(&self.values, self.rows))
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        Precomputed(Matrix::new(&self.values, self.rows)).tile(ids, panel, out)
    }
}

/// Fills a tile from the row numbers on its two sides.
pub type TileFunction<'a> = &'a (dyn Fn(&[u32], &[u32], &mut [Lanes<f64>]) -> Result<()> + Sync);

#[derive(Clone, Copy)]
pub struct Called<'a> {
    pub rows: usize,
    pub function: TileFunction<'a>,
}

impl Source<f64> for Called<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn cost(&self) -> usize {
        1 << 16
    }

    fn tile(&self, ids: &[u32], panel: &Panel<f64>, out: &mut [Lanes<f64>]) -> Result<()> {
        (self.function)(ids, &panel.ids, out)
    }
}

/// Refuses negative and unusable entries. A `square` matrix must also be symmetric with a zero diagonal, up to rounding.
pub fn check_distances(context: &Context, table: Table, square: bool) -> Result<()> {
    let (rows, columns) = (table.rows(), table.columns());
    ensure!(!square || rows == columns, "a precomputed distance matrix must be square, got shape ({rows}, {columns})");
    in_either_width!(Table, table, |matrix| {
        let summary = if square { compare_halves(context, matrix)? } else { Summary::UNKNOWN };
        if !summary.usable {
            scan(context, table, "X")?;
            refuse_negatives(context, matrix)?;
        }
        ensure!(
            !table.is_single() || summary.largest <= 1e30,
            "sums of distances over 1e30 overflow float32; pass float64"
        );
        if square { refuse_asymmetry(matrix, summary) } else { Ok(()) }
    })
}

#[derive(Clone, Copy)]
struct Summary {
    /// Whether all entries are finite and not negative.
    usable: bool,
    largest: f64,
    /// The largest difference across the diagonal, and the corner of the 64 by 64 square that holds it.
    gap: (f64, usize, usize),
}

impl Summary {
    const UNKNOWN: Self = Self { usable: false, largest: 0.0, gap: (0.0, 0, 0) };

    fn join(self, other: Self) -> Self {
        let gap = if other.gap.0 > self.gap.0 { other.gap } else { self.gap };
        Self { usable: self.usable && other.usable, largest: self.largest.max(other.largest), gap }
    }
}

/// Reads each entry once, in squares that are transposed onto their mirror images.
fn compare_halves<T: Float>(context: &Context, matrix: Matrix<T>) -> Result<Summary> {
    /// Each row is read in runs this long, which memory serves far better than single cache lines.
    const RUN: usize = 4 * LANES;
    let (size, start) = (matrix.rows(), Summary { usable: true, ..Summary::UNKNOWN });
    let parts = context.map_with(blocks(size, RUN), |panel: &mut Panel<T>, band| {
        let mut summary = start;
        for below in blocks(size, LANES).skip(band.start / LANES) {
            panel.pack(matrix.columns_in(band.clone()), &ids(below.clone()));
            let (mut gaps, mut highs, mut lows) = (Lanes::splat(T::ZERO), Lanes::splat(T::ZERO), Lanes::splat(T::ZERO));
            let (mut mirrored, mut flaws) = (Lanes::default(), Lanes::splat(T::ZERO));
            vectorized!(|_| for (row, column) in band.clone().zip(&panel.columns) {
                let values = &matrix.row(row)[below.clone()];
                (0..size_of::<T>()).for_each(|line| prefetch_line(values, LANES + line * LANES / size_of::<T>()));
                if let Ok(values) = values.try_into() {
                    mirrored = Lanes(values);
                } else {
                    mirrored = *column;
                    mirrored[..values.len()].copy_from_slice(values);
                }
                for lane in 0..LANES {
                    let (a, b) = (column[lane], mirrored[lane]);
                    gaps[lane] = gaps[lane].greater(a - b).greater(b - a);
                    (highs[lane], lows[lane]) = (highs[lane].greater(a.greater(b)), lows[lane].lesser(a.lesser(b)));
                    // NaN from here on if either is NaN or infinite.
                    flaws[lane] += (a - b) * T::ZERO;
                }
            });
            let lanes = ..below.len();
            let [gap, largest, lowest, flaw] =
                [gaps, highs, lows, flaws].map(|all| vectorized!(|simd| Magnitudes::of(simd, &all[lanes]).largest));
            let usable = lowest == 0.0 && flaw == 0.0 && largest <= LARGEST_VALUE;
            summary = summary.join(Summary { usable, largest, gap: (gap, band.start, below.start) });
        }
        Ok(summary)
    })?;
    Ok(parts.into_iter().fold(start, Summary::join))
}

fn refuse_negatives<T: Float>(context: &Context, matrix: Matrix<T>) -> Result<()> {
    context.map(blocks(matrix.rows(), rows_per_task(16 * matrix.columns())), |rows| {
        for row in rows {
            if let Some(column) = matrix.row(row).iter().position(|&distance| distance < T::ZERO) {
                return Err(Error::Invalid(format!(
                    "Negative values in data: the precomputed matrix has the negative distance {} in row {row}, column {column}",
                    matrix.row(row)[column]
                )));
            }
        }
        Ok(())
    })?;
    Ok(())
}

fn refuse_asymmetry<T: Float>(
    matrix: Matrix<T>,
    Summary { largest, gap: (gap, top, left), .. }: Summary,
) -> Result<()> {
    // Matrices from |x|² + |y|² - 2x·y in float32 are only this symmetric, even once widened.
    let allowed = 1e-4 * largest;
    let at = |row: usize, column: usize| matrix.row(row)[column].to_f64();
    if gap > allowed {
        for row in top..matrix.rows() {
            for column in left..matrix.rows().min(left + LANES) {
                let (a, b) = (at(row, column), at(column, row));
                ensure!(
                    (a - b).abs() <= allowed,
                    "the precomputed matrix is not symmetric: X[{row}, {column}] is {a} but X[{column}, {row}] is {b}"
                );
            }
        }
    }
    for row in 0..matrix.rows() {
        let own = at(row, row);
        ensure!(
            own <= 10.0 * allowed,
            "the precomputed matrix has {own} on its diagonal in row {row}; it must hold distances, not similarities"
        );
    }
    Ok(())
}
