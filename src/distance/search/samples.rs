//! Seeded rows and targets of the kinds that strain the filters' error bounds, with their true distances.

use super::frame::Frame;
use crate::distance::geometry::{Geometry, Name, Plan};
use crate::matrix::{Matrix, Table};
use crate::parallel::unwatched;
use crate::random::Random;
use crate::simd::LANES;

/// One panel.
pub const ROWS: usize = LANES;
/// Two panels and a part of a third.
pub const TARGETS: usize = 150;

#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub enum Kind {
    Ordinary,
    FarFromOrigin,
    Tied,
    UnevenColumns,
    UnevenRows,
    Tiny,
}

impl Kind {
    /// `draw` is uniform in [0, 1).
    fn value(self, row: usize, column: usize, draw: f64) -> f64 {
        match self {
            Self::Ordinary => (row * column % 5) as f64 + draw,
            Self::FarFromOrigin => 1e9 + draw,
            Self::Tied => (3.0 * draw).floor(),
            Self::UnevenColumns => draw * 1e3f64.powi(column as i32 % 5 - 2),
            Self::UnevenRows => draw * 1e3f64.powi(row as i32 % 5 - 2),
            Self::Tiny => 1e-60 * draw,
        }
    }
}

pub struct Sample {
    pub kind: Kind,
    pub frame: Frame<f64>,
    columns: usize,
    /// The rows, and then the targets.
    values: Vec<f64>,
}

impl Sample {
    pub fn of_each_kind(columns: usize) -> impl Iterator<Item = Self> {
        <Kind as strum::VariantArray>::VARIANTS.iter().map(move |&kind| Self::new(kind, columns))
    }

    fn new(kind: Kind, columns: usize) -> Self {
        let mut random = Random::new(7, columns);
        let places = 0..(ROWS + TARGETS) * columns;
        let values: Vec<f64> = places.map(|at| kind.value(at / columns, at % columns, random.unit())).collect();
        let geometry = Geometry::plain(Name::Euclidean);
        let table = Table::Double(Matrix::new(&values[..ROWS * columns], columns));
        let plan = Plan::unchecked(&geometry, table);
        let frame = unwatched(1, |context| Ok(Frame::new(&plan.points::<f64>(context, table)?))).unwrap();
        Self { kind, frame, columns, values }
    }

    pub fn rows(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.values[..ROWS * self.columns], self.columns)
    }

    pub fn targets(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.values[ROWS * self.columns..], self.columns)
    }

    /// By a plain float64 loop, in the frame's units.
    pub fn distance(&self, row: usize, target: usize) -> f64 {
        let pairs = self.rows().row(row).iter().zip(self.targets().row(target));
        let square: f64 = pairs.map(|(a, b)| (a - b) * (a - b)).sum();
        square.sqrt() * self.frame.scale
    }

    /// A row's distances to all targets, least first.
    pub fn sorted_distances(&self, row: usize) -> Vec<f64> {
        let mut distances: Vec<f64> = (0..TARGETS).map(|target| self.distance(row, target)).collect();
        distances.sort_by(f64::total_cmp);
        distances
    }
}
