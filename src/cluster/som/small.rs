//! The start of a map so small that its nodes are meant as clusters.
//!
//! A shrinking neighbourhood leaves nodes stranded between clusters, and a small map has none to spare. So the nodes
//! start on the centres of k-means, laid on the grid so that near centres are neighbours.

use super::grid::Grid;
use super::plane::spaced_rows;
use crate::cluster::centres::coordinates_of;
use crate::cluster::kmeans::KMeans;
use crate::distance::geometry::Points;
use crate::distance::kernel::pair::squared_distance;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;
use crate::random::Random;
use crate::vectorized;

/// The most nodes of a small grid: up to 3 x 4, where nearly every node lies on an edge.
const MAX_NODES: usize = 12;
/// A single row of nodes is a list of clusters up to this length, and beyond it a curve.
const MAX_LINE: usize = 32;
/// Each further run of k-means makes a poor optimum rarer, and costs as much as the training.
const RESTARTS: usize = 2;
/// Random layouts to improve on. One that is stuck with a twist loses to another.
const LAYOUTS: usize = 4;

pub fn is_small(grid: Grid) -> bool {
    grid.nodes() <= if grid.rows.min(grid.columns) == 1 { MAX_LINE } else { MAX_NODES }
}

/// The nodes' coordinates; `None` if there are too few rows. Like the plane, it does not depend on the seed.
pub fn nodes<T: Float>(
    context: &Context,
    grid: Grid,
    points: &Points<T>,
    weights: Weights,
) -> Result<Option<Vec<f64>>> {
    let chosen = spaced_rows(points.original.rows(), weights);
    if chosen.len() < grid.nodes() {
        return Ok(None);
    }
    let rows = points.original.gather(&chosen)?;
    let rows = Table::Double(Matrix::new(&rows, points.original.columns()));
    let weights: Vec<f64> = chosen.iter().map(|&row| weights.of(row as usize)).collect();
    let kmeans = KMeans { restarts: RESTARTS, tolerance: 1e-4, ..KMeans::thorough(grid.nodes(), 0) };
    let fit = kmeans.fit_table(&context.quiet(), rows, points.plan.geometry, Weights(Some(&weights)))?;
    let centres = coordinates_of(points, fit.model.centres.table())?;
    let centres = Matrix::new(&centres, points.measure().depth);
    centres.gather(&Layouts::new(grid, centres).best()).map(Some)
}

/// A layout lists the centre on each node. Its strain is the summed distance between centres, each pair weighed by
/// how near their nodes are.
struct Layouts {
    count: usize,
    nearness: Vec<f64>,
    distances: Vec<f64>,
}

impl Layouts {
    fn new(grid: Grid, centres: Matrix<f64>) -> Self {
        let count = grid.nodes();
        let pairs = || (0..count * count).map(|at| (at / count, at % count));
        let distance = |(a, b)| vectorized!(|simd| squared_distance(simd, centres.row(a), centres.row(b))).sqrt();
        // It falls slowly, so that the whole layout is drawn into order, not only neighbours.
        let nearness = |(a, b)| if a == b { 0.0 } else { grid.square(a, b).recip() };
        Self { count, nearness: pairs().map(nearness).collect(), distances: pairs().map(distance).collect() }
    }

    fn best(&self) -> Vec<u32> {
        let mut random = Random::new(0, 0);
        let mut settled = || {
            let mut layout: Vec<u32> = (0..self.count as u32).collect();
            random.shuffle(&mut layout);
            while self.improve(&mut layout) {}
            (self.strain(&layout), layout)
        };
        let layouts = (0..LAYOUTS).map(|_| settled());
        layouts.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are layouts").1
    }

    /// The strain between `node`, if it held `centre`, and all nodes of `layout` but `other`.
    fn strain_on(&self, node: usize, centre: u32, other: usize, layout: &[u32]) -> f64 {
        let nearness = &self.nearness[node * self.count..];
        let distances = &self.distances[centre as usize * self.count..];
        (0..self.count).filter(|&at| at != other).map(|at| nearness[at] * distances[layout[at] as usize]).sum()
    }

    fn strain(&self, layout: &[u32]) -> f64 {
        (0..self.count).map(|node| self.strain_on(node, layout[node], node, layout)).sum()
    }

    /// Swaps the centres of two nodes wherever that lowers the strain, and returns whether any did.
    fn improve(&self, layout: &mut [u32]) -> bool {
        /// A gain must be more than rounding, or two swaps could undo each other for ever.
        const SURELY_LESS: f64 = 1.0 - 1e-9;
        let mut improved = false;
        for a in 0..self.count {
            for b in 0..a {
                let strain = |on_a, on_b| self.strain_on(a, on_a, b, layout) + self.strain_on(b, on_b, a, layout);
                if strain(layout[b], layout[a]) < SURELY_LESS * strain(layout[a], layout[b]) {
                    layout.swap(a, b);
                    improved = true;
                }
            }
        }
        improved
    }
}
