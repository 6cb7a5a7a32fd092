//! Whether two rows are within a radius, exactly as plain float64 arithmetic would say.
//!
//! Bytes, then the working width, then float64 look at a row in turn, and each passes it on if any of its pairs lies
//! too near the radius for its error bound.

use super::frame::Frame;
use super::kernel::Rows;
use super::metric::Metric;
use super::panel::Panel;
use super::points::Points;
use super::sketch::{self, Sketch};
use super::source::Source;
use super::tile::Measure;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, ids};
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// Decides pairs of a query and a row.
pub trait Within<T: Float>: Sync {
    /// Sets `near[place]` to the lanes of up to 64 `rows` that are within the radius of `queries[place]`.
    fn near(&self, queries: &[u32], rows: &[u32], scratch: &mut Scratch<T>, near: &mut [u64]) -> Result<()>;
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    panel: Panel<T>,
    tile: Vec<Lanes<T>>,
    bytes: Panel<i32>,
    exact: (Panel<f64>, Vec<f64>),
    /// The queries still open, and their places.
    open: (Vec<u32>, Vec<usize>),
}

/// For distances that are given, and so exact as they stand.
pub struct Given<'a, T>(pub &'a dyn Source<T>, pub f64);

impl<T: Float> Within<T> for Given<'_, T> {
    fn near(&self, queries: &[u32], rows: &[u32], scratch: &mut Scratch<T>, near: &mut [u64]) -> Result<()> {
        scratch.tile.resize(LANES, Lanes::default());
        self.0.pack(rows, &mut scratch.panel);
        self.0.tile(queries, &scratch.panel, &mut scratch.tile)?;
        vectorized!(|simd| for (near, distances) in near.iter_mut().zip(&scratch.tile[..queries.len()]) {
            *near = !Lanes::splat(self.1).below(simd, &Lanes(distances.map(T::to_f64))) & first_lanes(rows.len());
        });
        Ok(())
    }
}

/// A radius, as lengths between coordinates: computed lengths below `inner` are within it, and above `outer` are not.
#[derive(Clone, Copy, Debug)]
pub struct Shell {
    pub inner: f64,
    pub outer: f64,
}

impl Shell {
    pub fn new<T: Float>(points: &Points<T>, radius: f64) -> Self {
        let Measure { metric, depth, .. } = points.measure;
        let length = metric.length(radius);
        let roundings = if matches!(metric, Metric::Minkowski(_)) { 64 * (depth + 16) } else { depth + 16 };
        let margin = roundings as f64 * T::ROUNDING * length + 2.0 * points.rounding() + T::UNDERFLOW;
        Self { inner: (length - margin).max(0.0), outer: length + margin }
    }
}

pub struct Radius<'a, T: Float> {
    queries: &'a Points<'a, T>,
    rows: &'a Points<'a, T>,
    radius: f64,
    /// What the working width measures, and the shell in its units.
    measure: Measure,
    limits: [Lanes<T>; 2],
    bytes: Option<Bytes>,
}

struct Bytes {
    queries: Sketch,
    rows: Sketch,
    shell: [f32; 2],
}

impl<'a, T: Float> Radius<'a, T> {
    pub fn new(queries: &'a Points<'a, T>, rows: &'a Points<'a, T>, radius: f64) -> Self {
        let (shell, metric) = (Shell::new(rows, radius), rows.measure.metric);
        // Squares, to save the root and the arcsine.
        let (metric, unit): (_, fn(f64) -> f64) = match metric {
            _ if metric.is_angular() => (metric, |length| 0.5 * length * length),
            _ if metric.follows_euclidean() => (Metric::SquaredEuclidean, |length| length * length),
            _ => (metric, |length| length),
        };
        let limits = [shell.inner, shell.outer].map(|length| Lanes::splat(T::from_f64(unit(length))));
        Self { queries, rows, radius, measure: Measure { metric, ..rows.measure }, limits, bytes: None }
    }

    /// For a search of all rows among themselves, which is worth rounding them to bytes.
    pub fn among(context: &Context, points: &'a Points<'a, T>, radius: f64) -> Result<Self> {
        let (mut within, matrix) = (Self::new(points, points, radius), points.coordinates());
        if points.measure.metric.follows_euclidean() && sketch::pays(matrix, matrix.rows(), 1) && !points.has_blanks() {
            let (frame, shell) = (Frame::new(points), Shell::new(points, radius));
            within.bytes = Some(Bytes {
                queries: Sketch::signed(context, &frame, matrix)?,
                rows: Sketch::unsigned(context, &frame, matrix)?,
                shell: [shell.inner, shell.outer].map(|length| (length * frame.scale.to_f64()) as f32),
            });
        }
        Ok(within)
    }

    /// The `lanes` of `rows` that float64 puts within the radius.
    fn settle(&self, query: u32, rows: &[u32], lanes: u64, scratch: &mut (Panel<f64>, Vec<f64>)) -> u64 {
        let listed: Vec<u32> = set_bits(lanes).map(|lane| rows[lane]).collect();
        let distances = reference_distances((self.queries, query), (self.rows, &listed), scratch);
        set_bits(lanes).zip(distances.iter()).fold(0, |near, (lane, &d)| near | u64::from(d <= self.radius) << lane)
    }
}

/// The distances from one query to up to 64 rows, as a plain float64 loop gives them.
pub fn reference_distances<T: Float>(
    (queries, query): (&Points<T>, u32),
    (rows, listed): (&Points<T>, &[u32]),
    (panel, values): &mut (Panel<f64>, Vec<f64>),
) -> Lanes<f64> {
    let (stored, mut tile) = (rows.stored().columns(), [Lanes::default()]);
    rows.exact_rows(listed, values);
    panel.pack(Matrix::new(values, stored), &ids(0..listed.len()));
    queries.exact_rows(&[query], values);
    rows.measure.reference_tile(Rows::all(Matrix::new(values, stored)), panel, &mut tile);
    if rows.measure.metric == Metric::Euclidean {
        tile[0][..listed.len()].iter_mut().for_each(|square| *square = square.sqrt());
    }
    tile[0]
}

impl<T: Float> Within<T> for Radius<'_, T> {
    fn near(&self, queries: &[u32], rows: &[u32], scratch: &mut Scratch<T>, near: &mut [u64]) -> Result<()> {
        let Scratch { panel, tile, bytes, exact, open: (open, places) } = scratch;
        let (used, mut doubts, mut queries) = (first_lanes(rows.len()), [0; LANES], queries);
        if let Some(sketches) = &self.bytes {
            sketches.rows.within(&sketches.queries, (queries, rows), sketches.shell, bytes, [near, &mut doubts]);
            places.clear();
            places.extend((0..queries.len()).filter(|&place| doubts[place] != 0));
            open.clear();
            open.extend(places.iter().map(|&place| queries[place]));
            queries = open;
        }
        if queries.is_empty() {
            return Ok(());
        }
        let place = |at: usize| if self.bytes.is_some() { places[at] } else { at };
        tile.resize(LANES, Lanes::default());
        panel.pack(self.rows.stored(), rows);
        self.measure.tile(Rows::listed(self.queries.stored(), queries), panel, tile);
        vectorized!(|simd| for (at, distances) in tile[..queries.len()].iter().enumerate() {
            let inside = distances.below(simd, &self.limits[0]) & used;
            (near[place(at)], doubts[at]) = (inside, !self.limits[1].below(simd, distances) & used & !inside);
        });
        for (at, &query) in queries.iter().enumerate().filter(|&(at, _)| doubts[at] != 0) {
            near[place(at)] |= self.settle(query, rows, doubts[at], exact);
        }
        Ok(())
    }
}
