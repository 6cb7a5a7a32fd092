//! Kohonen's batch rule: each node becomes the mean of all rows, weighted by the influence of their nearest nodes on it.
//! That needs only the per-node sums, smoothed over the grid.

use std::ops::Range;

use super::grid::{Grid, Influences, Neighborhood, offsets};
use crate::distance::kernel::pair::add_scaled;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::memory;
use crate::moments::Moments;
use crate::parallel::{Context, blocks};
use crate::simd::LANES;
use crate::vectorized;

/// Columns that are smoothed together. With the weights they fill whole vectors, and stay in the cache.
const STRIP: usize = LANES - 1;
/// Blending one value, in float64 and from memory, costs about as much as this many kernel terms.
const TERMS_PER_BLEND: usize = 8;

/// Some columns of all nodes.
struct Strip<'a> {
    columns: Range<usize>,
    nodes: Vec<&'a mut [f64]>,
}

/// Moves the `nodes`. One that no row has influence on stays as it is.
pub fn smooth(
    context: &Context,
    grid: Grid,
    neighborhood: Neighborhood,
    sigma: f64,
    moments: &Moments,
    nodes: &mut [f64],
) -> Result<()> {
    // Offsets from a point amid the data keep their digits.
    let origin = moments.means().row(moments.heaviest());
    let influence = |square| neighborhood.influence(square, sigma);
    let terms_per_column = TERMS_PER_BLEND * grid.nodes() * (grid.rows + grid.columns);
    let strips = cut_into_strips(nodes, origin.len())?;
    let strip_count = strips.len();
    context.sized(terms_per_column * origin.len()).map_with(strips, |buffer, strip| {
        let sums = strip.sums(moments, origin, buffer)?;
        // Many strips keep the threads busy by themselves.
        let context = context.sized(terms_per_column * sums.columns() / strip_count);
        let smoothed = match neighborhood {
            Neighborhood::Gaussian => separably(&context, grid, sums, influence)?,
            Neighborhood::Bubble => directly(&context, grid, sums, influence)?,
        };
        strip.move_to_means(origin, &smoothed);
        Ok(())
    })?;
    Ok(())
}

fn cut_into_strips(nodes: &mut [f64], depth: usize) -> Result<Vec<Strip<'_>>> {
    let mut strips = memory::with_capacity(depth.div_ceil(STRIP))?;
    for columns in blocks(depth, STRIP) {
        strips.push(Strip { columns, nodes: memory::with_capacity(nodes.len() / depth)? });
    }
    for node in nodes.chunks_mut(depth) {
        for (strip, part) in strips.iter_mut().zip(node.chunks_mut(STRIP)) {
            strip.nodes.push(part);
        }
    }
    Ok(strips)
}

impl Strip<'_> {
    /// For each node, its rows' summed offsets from `origin`, and then their weight.
    fn sums<'b>(&self, moments: &Moments, origin: &[f64], buffer: &'b mut Vec<f64>) -> Result<Matrix<'b, f64>> {
        let last = self.columns.len();
        memory::resize(buffer, self.nodes.len() * (last + 1), 0.0)?;
        vectorized!(|_| for (node, sums) in buffer.chunks_mut(last + 1).enumerate() {
            moments.mean_from(node, origin, self.columns.start, &mut sums[..last]);
            sums[last] = 1.0;
            let weight = moments.weight(node);
            for sum in sums {
                *sum *= weight;
            }
        });
        Ok(Matrix::new(buffer, last + 1))
    }

    fn move_to_means(self, origin: &[f64], sums: &[f64]) {
        let last = self.columns.len();
        let origin = &origin[self.columns];
        vectorized!(|_| for (node, sums) in self.nodes.into_iter().zip(sums.chunks(last + 1)) {
            let weight = sums[last];
            if weight.is_normal() {
                for ((value, origin), offset) in node.iter_mut().zip(origin).zip(sums) {
                    *value = origin + offset / weight;
                }
            }
        });
    }
}

/// Fills `out`, which holds zeros, with the sum of `sources`, each times its factor.
#[inline(always)]
fn blend<'a>(out: &mut [f64], sources: impl Iterator<Item = (f64, &'a [f64])> + Clone) {
    let sources = sources.filter(|&(factor, _)| factor > 0.0);
    let (whole, rest) = out.as_chunks_mut::<LANES>();
    for (part, out) in whole.iter_mut().enumerate() {
        let mut sums = [0.0; LANES];
        for (factor, source) in sources.clone() {
            add_scaled(&mut sums, factor, &source[part * LANES..][..LANES]);
        }
        *out = sums;
    }
    if !rest.is_empty() {
        for (factor, source) in sources {
            add_scaled(rest, factor, &source[whole.len() * LANES..]);
        }
    }
}

/// Each node meets every other.
fn directly(context: &Context, grid: Grid, sums: Matrix<f64>, influence: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let influences = Influences::new(context, grid, influence)?;
    let mut out = memory::zeros(grid.nodes() * sums.columns())?;
    context.map(out.chunks_mut(sums.columns()).enumerate(), |(node, out)| {
        vectorized!(|_| {
            let factors = influences.by_row(node).flatten();
            blend(out, factors.enumerate().map(|(other, &factor)| (factor, sums.row(other))));
        });
        Ok(())
    })?;
    Ok(out)
}

/// A Gaussian is a product of one across and one down, so each node meets a row and a column, not the whole grid.
fn separably(context: &Context, grid: Grid, sums: Matrix<f64>, influence: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let lines = smooth_across(context, grid, sums, &influence)?;
    smooth_down(context, grid, Matrix::new(&lines, grid.columns * sums.columns()), &influence)
}

/// Each row of the grid as unshifted rows see it; then, if there are any, as shifted rows do.
fn smooth_across(context: &Context, grid: Grid, sums: Matrix<f64>, influence: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let Grid { rows, columns, .. } = grid;
    let table = |from, to| memory::collected(offsets(columns).map(|at| influence(grid.square_across(at, from, to))));
    let by_parities = [[table(0, 0)?, table(0, 1)?], [table(1, 0)?, table(1, 1)?]];
    let mut lines = memory::zeros(grid.parities() * grid.nodes() * sums.columns())?;
    context.map(lines.chunks_mut(columns * sums.columns()).enumerate(), |(line, out)| {
        let row = line % rows;
        let table = &by_parities[line / rows][grid.parity(row)];
        let mut pacer = context.pacer(TERMS_PER_BLEND * out.len());
        vectorized!(|_| {
            for (column, out) in out.chunks_mut(sums.columns()).enumerate() {
                pacer.step()?;
                let factors = table[columns - 1 - column..][..columns].iter();
                blend(out, factors.enumerate().map(|(other, &factor)| (factor, sums.row(row * columns + other))));
            }
            Ok(())
        })
    })?;
    Ok(lines)
}

fn smooth_down(context: &Context, grid: Grid, lines: Matrix<f64>, influence: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let rows = grid.rows;
    let table = memory::collected(offsets(rows).map(|at| influence(grid.square_down(at))))?;
    let mut out = memory::zeros(rows * lines.columns())?;
    context.map(out.chunks_mut(lines.columns()).enumerate(), |(row, out)| {
        let first = grid.parity(row) * rows;
        let factors = table[rows - 1 - row..][..rows].iter();
        vectorized!(|_| blend(out, factors.enumerate().map(|(other, &factor)| (factor, lines.row(first + other)))));
        Ok(())
    })?;
    Ok(out)
}
