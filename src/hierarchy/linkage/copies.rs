//! Coarse copies of the clusters' means, which tell cheaply how near two can be.

use crate::distance::geometry::{Measure, Points};
use crate::distance::kernel::Rows;
use crate::distance::kernel::pair::squared_distance;
use crate::distance::kernel::panel::Panel;
use crate::distance::search::frame::Frame;
use crate::distance::search::sketch::{self, Sketch};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// The share of a square that is given up to cover roundings.
const SLACK: f64 = 1e-3;
/// Of 64 sampled means, sharp bytes leave a query itself, its nearest, and a few more.
const MOST_IN_DOUBT: usize = 6;

/// A true square is at least a copy's times `factor`, less `error`.
#[derive(Clone, Copy)]
pub struct Bound {
    pub factor: f64,
    pub error: f64,
}

pub trait Copies: Sync {
    type Square: Float;
    /// What a leaf of the tree keeps of its clusters.
    type Packed: Send + Sync;

    fn bound(&self) -> Bound;

    fn pack(&self, clusters: &[u32]) -> Result<Self::Packed>;

    fn renew(&mut self, cluster: usize, mean: &[f64]);

    /// Brings a cluster's lane up to date.
    fn repack(&self, cluster: usize, lane: usize, packed: &mut Self::Packed);

    /// From each of `queries` to each packed cluster.
    fn squares(&self, queries: &[u32], packed: &Self::Packed, buffer: &mut Panel<i32>, out: &mut [Lanes<Self::Square>]);
}

/// The means in the width `T`, scaled so that none is longer than 1.
pub struct Floats<T> {
    values: Vec<T>,
    depth: usize,
    longest: f64,
}

impl<T: Float> Floats<T> {
    pub fn new(means: Matrix<f64>) -> Result<Self> {
        let largest = means.tail(0).iter().fold(0.0, |largest: f64, value| largest.greater(value.abs()));
        let longest = (largest * (means.columns() as f64).sqrt()).max(f64::UNDERFLOW);
        let values = memory::collected(means.tail(0).iter().map(|value| T::from_f64(value / longest)))?;
        Ok(Self { values, depth: means.columns(), longest })
    }

    fn means(&self) -> Matrix<'_, T> {
        Matrix::new(&self.values, self.depth)
    }
}

impl<T: Float> Copies for Floats<T> {
    type Square = T;
    type Packed = Panel<T>;

    fn bound(&self) -> Bound {
        // Each mean is rounded twice. For any s, (a - b)² is at least (1 - s) a² - b² / s.
        let length_error = 4.0 * T::ROUNDING * self.longest;
        let kept = 1.0 - SLACK - 2.0 * Measure::squares(self.depth).relative_error::<T>();
        Bound { factor: kept.max(0.0) * self.longest * self.longest, error: length_error * length_error / SLACK }
    }

    fn pack(&self, clusters: &[u32]) -> Result<Panel<T>> {
        let mut panel = Panel::default();
        panel.make_room(self.depth)?;
        panel.pack(self.means(), clusters);
        Ok(panel)
    }

    fn renew(&mut self, cluster: usize, mean: &[f64]) {
        let values = &mut self.values[cluster * self.depth..];
        values.iter_mut().zip(mean).for_each(|(value, mean)| *value = T::from_f64(mean / self.longest));
    }

    fn repack(&self, cluster: usize, lane: usize, panel: &mut Panel<T>) {
        panel.columns.iter_mut().zip(self.means().row(cluster)).for_each(|(column, &value)| column[lane] = value);
    }

    fn squares(&self, queries: &[u32], panel: &Panel<T>, _: &mut Panel<i32>, out: &mut [Lanes<T>]) {
        Measure::squares(self.depth).tile(Rows::listed(self.means(), queries), panel, out);
    }
}

/// The means in 8 bits, for both sides of a tile.
pub struct Bytes {
    frame: Frame<f64>,
    queries: Sketch,
    rows: Sketch,
}

impl Bytes {
    /// `None` unless they are worth it.
    pub fn new(context: &Context, means: &Points<f64>) -> Result<Option<Self>> {
        let matrix = means.coordinates();
        if !sketch::is_worthwhile(matrix, matrix.rows(), 1) {
            return Ok(None);
        }
        let frame = Frame::new(means);
        let sketches = Sketch::signed(context, &frame, matrix)?.zip(Sketch::unsigned(context, &frame, matrix)?);
        Ok(sketches.map(|(queries, rows)| Self { frame, queries, rows }).filter(|bytes| bytes.are_sharp(matrix)))
    }

    /// Whether they tell the nearest among a sample from the others. Within tight groups far apart they cannot.
    fn are_sharp(&self, means: Matrix<f64>) -> bool {
        let sample: Vec<u32> = (0..means.rows() as u32).step_by(means.rows().div_ceil(LANES)).collect();
        let mut least = vec![Lanes::default(); sample.len()];
        self.squares(&sample, &sample, &mut Panel::default(), &mut least);
        let mut in_doubt = 0;
        for (&query, least) in sample.iter().zip(&least) {
            let others = sample.iter().filter(|&&other| other != query);
            let square = |&other: &u32| {
                vectorized!(|simd| squared_distance(simd, means.row(query as usize), means.row(other as usize)))
            };
            let nearest = others.map(square).fold(f64::INFINITY, f64::min);
            in_doubt += least[..sample.len()]
                .iter()
                .filter(|&&least| f64::from(least) * self.bound().factor <= nearest)
                .count();
        }
        in_doubt <= MOST_IN_DOUBT * sample.len()
    }
}

impl Copies for Bytes {
    type Square = f32;
    type Packed = Vec<u32>;

    fn bound(&self) -> Bound {
        Bound { factor: (1.0 - SLACK) / (self.frame.scale * self.frame.scale), error: 0.0 }
    }

    fn pack(&self, clusters: &[u32]) -> Result<Vec<u32>> {
        memory::copied(clusters)
    }

    fn renew(&mut self, cluster: usize, mean: &[f64]) {
        self.queries.renew(&self.frame, cluster, mean);
        self.rows.renew(&self.frame, cluster, mean);
    }

    fn repack(&self, _: usize, _: usize, _: &mut Vec<u32>) {}

    fn squares(&self, queries: &[u32], clusters: &Vec<u32>, buffer: &mut Panel<i32>, out: &mut [Lanes<f32>]) {
        self.rows.least_squares(&self.queries, [queries, clusters], buffer, out);
    }
}
