//! Kohonen's batch rule: each node becomes the mean of all rows, weighted by the pull of their nearest nodes on it.
//! That needs only the per-node sums, smoothed over the grid.

use super::grid::{Grid, Neighborhood, Pulls};
use crate::distance::pair::add_scaled;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::moments::Moments;
use crate::parallel::Context;
use crate::vectorized;

/// The new nodes. One that nothing pulls on stays as it is in `nodes`.
pub fn smoothed(
    context: &Context,
    grid: Grid,
    (neighborhood, sigma): (Neighborhood, f64),
    moments: &Moments,
    nodes: &[f64],
) -> Result<Vec<f64>> {
    // Each node's summed offsets from a point amid the data, and then its weight.
    let (origin, mut means) = (moments.means().row(moments.heaviest()), Vec::new());
    let (depth, width) = (origin.len(), origin.len() + 1);
    moments.means_from(origin, &mut means);
    let mut sums = vec![0.0; grid.nodes() * width];
    for (node, (sum, mean)) in sums.chunks_mut(width).zip(means.chunks(depth)).enumerate() {
        let weight = moments.weight(node);
        sum.iter_mut().zip(mean).for_each(|(sum, mean)| *sum = weight * mean);
        sum[depth] = weight;
    }
    let context = context.sized(8 * sums.len() * (grid.rows + grid.columns));
    let pull = |square| neighborhood.pull(square, sigma);
    let sums = match neighborhood {
        Neighborhood::Gaussian => separably(&context, grid, Matrix::new(&sums, width), pull)?,
        Neighborhood::Bubble => directly(&context, grid, Matrix::new(&sums, width), pull)?,
    };
    let mut nodes = nodes.to_vec();
    vectorized!(|_| for (node, sum) in nodes.chunks_mut(depth).zip(sums.chunks(width)) {
        if sum[depth].is_normal() {
            for ((node, origin), offset) in node.iter_mut().zip(origin).zip(sum) {
                *node = origin + offset / sum[depth];
            }
        }
    });
    Ok(nodes)
}

/// Adds to `out` the rows of `sources`, each times its factor.
#[inline(always)]
fn blend<'a>(out: &mut [f64], sources: impl Iterator<Item = (f64, &'a [f64])>) {
    for (factor, source) in sources {
        if factor > 0.0 {
            add_scaled(out, factor, source);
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
