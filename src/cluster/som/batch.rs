//! Kohonen's batch rule: each node becomes the mean of all rows, weighted by the pull of their nearest nodes on it.
//! That needs only the per-node sums, smoothed over the grid.

use super::grid::{Grid, Neighborhood, Pulls};
use crate::distance::pair::add_scaled;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::moments::Moments;
use crate::parallel::{Context, blocks};
use crate::simd::LANES;
use crate::vectorized;

/// Columns that are smoothed together. With the weights they fill whole vectors, and stay in the cache.
const STRIP: usize = 63;

/// Moves the `nodes`. One that nothing pulls on stays as it is.
pub fn smooth(
    context: &Context,
    grid: Grid,
    (neighborhood, sigma): (Neighborhood, f64),
    moments: &Moments,
    nodes: &mut [f64],
) -> Result<()> {
    let (origin, pull) = (moments.means().row(moments.heaviest()), |square| neighborhood.pull(square, sigma));
    let (depth, per_column) = (origin.len(), 8 * grid.nodes() * (grid.rows + grid.columns));
    let mut strips: Vec<_> = blocks(depth, STRIP).map(|columns| (columns, Vec::new())).collect();
    for node in nodes.chunks_mut(depth) {
        strips.iter_mut().zip(node.chunks_mut(STRIP)).for_each(|((_, parts), part)| parts.push(part));
    }
    context.sized(per_column * depth).map_with(strips, |sums: &mut Vec<f64>, (columns, parts)| {
        // Each node's summed offsets from a point amid the data, and then its weight.
        let (last, width) = (columns.len(), columns.len() + 1);
        sums.resize(grid.nodes() * width, 0.0);
        vectorized!(|_| for (node, sum) in sums.chunks_mut(width).enumerate() {
            moments.mean_from(node, (origin, columns.start), &mut sum[..last]);
            sum[last] = 1.0;
            sum.iter_mut().for_each(|sum| *sum *= moments.weight(node));
        });
        let (context, sums) = (context.sized(per_column * width / depth.div_ceil(STRIP)), Matrix::new(sums, width));
        let sums = match neighborhood {
            Neighborhood::Gaussian => separably(&context, grid, sums, pull)?,
            Neighborhood::Bubble => directly(&context, grid, sums, pull)?,
        };
        vectorized!(|_| for (part, sum) in parts.into_iter().zip(sums.chunks(width)) {
            if sum[last].is_normal() {
                for ((value, origin), offset) in part.iter_mut().zip(&origin[columns.clone()]).zip(sum) {
                    *value = origin + offset / sum[last];
                }
            }
        });
        Ok(())
    })?;
    Ok(())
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

fn directly(context: &Context, grid: Grid, sums: Matrix<f64>, pull: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let (pulls, mut out) = (Pulls::new(grid, pull), vec![0.0; grid.nodes() * sums.columns()]);
    context.map(out.chunks_mut(sums.columns()).enumerate(), |(node, out)| {
        vectorized!(|_| blend(
            out,
            pulls.by_row(node).flatten().enumerate().map(|(other, &pull)| (pull, sums.row(other)))
        ));
        Ok(())
    })?;
    Ok(out)
}

/// A Gaussian is a product of one across and one down, so each node meets a row and a column, not the whole grid.
fn separably(context: &Context, grid: Grid, sums: Matrix<f64>, pull: impl Fn(f64) -> f64) -> Result<Vec<f64>> {
    let (Grid { rows, columns, .. }, width) = (grid, sums.columns());
    let offsets = |len: usize| 1 - len as isize..len as isize;
    let across = [[0, 0], [0, 1], [1, 0], [1, 1]]
        .map(|parities| offsets(columns).map(|at| pull(grid.square_across(at, parities))).collect::<Vec<_>>());
    let down: Vec<f64> = offsets(rows).map(|at| pull(grid.square_down(at))).collect();
    // Each row of the grid as rows of either parity see it.
    let mut seen = vec![0.0; (1 + grid.parity(1)) * grid.nodes() * width];
    context.map(seen.chunks_mut(columns * width).enumerate(), |(line, out)| {
        let (parity, row) = (line / rows, line % rows);
        vectorized!(|_| for (column, out) in out.chunks_mut(width).enumerate() {
            let pulls = &across[2 * parity + grid.parity(row)][columns - 1 - column..][..columns];
            blend(out, pulls.iter().enumerate().map(|(other, &pull)| (pull, sums.row(row * columns + other))));
        });
        Ok(())
    })?;
    let (seen, mut out) = (Matrix::new(&seen, columns * width), vec![0.0; grid.nodes() * width]);
    context.map(out.chunks_mut(columns * width).enumerate(), |(row, out)| {
        let pulls = down[rows - 1 - row..][..rows].iter().enumerate();
        vectorized!(|_| blend(out, pulls.map(|(other, &pull)| (pull, seen.row(grid.parity(row) * rows + other)))));
        Ok(())
    })?;
    Ok(out)
}
