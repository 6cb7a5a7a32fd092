//! Where a map's nodes lie, and how strongly they influence each other. Node `row * columns + column` is one spacing
//! from those beside it; on a hexagonal grid, odd rows are shifted right by half a spacing.

use std::ops::Range;

use crate::error::Result;
use crate::memory;
use crate::parallel::Context;

/// A Gaussian is zero from this squared distance on, in sigmas. Products of two stay clear of subnormal numbers.
const GAUSSIAN_EDGE: f64 = 600.0;
/// A bubble holds the nodes on its edge, however their distances round.
const BUBBLE_EDGE: f64 = 1.0 + 1e-9;
/// An exponential costs about as much as this many kernel terms.
const TERMS_PER_INFLUENCE: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub hexagonal: bool,
    pub toroidal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Neighborhood {
    Gaussian,
    Bubble,
}

impl Neighborhood {
    /// Kohonen's neighbourhood function, at a squared grid distance.
    pub fn influence(self, square: f64, sigma: f64) -> f64 {
        let in_sigmas = square / sigma / sigma;
        match self {
            Self::Gaussian if in_sigmas < GAUSSIAN_EDGE => (-0.5 * in_sigmas).exp(),
            Self::Bubble if in_sigmas <= BUBBLE_EDGE => 1.0,
            _ => 0.0,
        }
    }
}

impl Grid {
    pub fn nodes(&self) -> usize {
        self.rows * self.columns
    }

    pub fn row_height(&self) -> f64 {
        if self.hexagonal { 0.75f64.sqrt() } else { 1.0 }
    }

    /// 1 for a shifted row, else 0.
    pub fn parity(&self, row: usize) -> usize {
        row & usize::from(self.hexagonal)
    }

    /// How many kinds of row there are.
    pub fn parities(&self) -> usize {
        if self.hexagonal { 2 } else { 1 }
    }

    /// Down, then across.
    pub fn position(&self, node: usize) -> [f64; 2] {
        let row = node / self.columns;
        let column = node % self.columns;
        [row as f64 * self.row_height(), column as f64 + 0.5 * self.parity(row) as f64]
    }

    /// The greatest position down, and the greatest across.
    pub fn extents(&self) -> [f64; 2] {
        let shift = if self.hexagonal && self.rows > 1 { 0.5 } else { 0.0 };
        [(self.rows - 1) as f64 * self.row_height(), (self.columns - 1) as f64 + shift]
    }

    /// The length of a gap, on a torus the shorter way round.
    fn wrapped(&self, gap: f64, period: usize) -> f64 {
        let direct = gap.abs();
        if self.toroidal { direct.min((period as f64 - direct).abs()) } else { direct }
    }

    pub fn square_down(&self, rows: isize) -> f64 {
        (self.wrapped(rows as f64, self.rows) * self.row_height()).powi(2)
    }

    /// To a node `columns` further right.
    pub fn square_across(&self, columns: isize, from_parity: usize, to_parity: usize) -> f64 {
        let shift = 0.5 * (to_parity as f64 - from_parity as f64);
        self.wrapped(columns as f64 + shift, self.columns).powi(2)
    }

    /// The squared distance between two nodes.
    pub fn square(&self, from: usize, to: usize) -> f64 {
        let from_row = from / self.columns;
        let to_row = to / self.columns;
        let down = to_row as isize - from_row as isize;
        let across = (to % self.columns) as isize - (from % self.columns) as isize;
        self.square_down(down) + self.square_across(across, self.parity(from_row), self.parity(to_row))
    }
}

/// All differences between two of `len` places.
pub fn offsets(len: usize) -> Range<isize> {
    1 - len as isize..len as isize
}

/// The influence at every offset between nodes, so that a node's influences on one row of the grid are one slice.
pub struct Influences<T> {
    grid: Grid,
    /// By the parity of the node's row, then the offset down, then the offset across.
    values: Vec<T>,
}

impl<T> Influences<T> {
    /// `influence` takes a squared distance.
    pub fn new(context: &Context, grid: Grid, influence: impl Fn(f64) -> T) -> Result<Self> {
        let line_length = offsets(grid.columns).len();
        let mut values = memory::with_capacity(grid.parities() * offsets(grid.rows).len() * line_length)?;
        let mut pacer = context.pacer(TERMS_PER_INFLUENCE * line_length);
        for from_parity in 0..grid.parities() {
            for down in offsets(grid.rows) {
                pacer.step()?;
                let to_parity = grid.parity(from_parity + down.unsigned_abs());
                let square = |across| grid.square_down(down) + grid.square_across(across, from_parity, to_parity);
                values.extend(offsets(grid.columns).map(square).map(&influence));
            }
        }
        Ok(Self { grid, values })
    }

    /// The influences between `node` and each row of the grid.
    #[inline]
    pub fn by_row(&self, node: usize) -> impl Iterator<Item = &[T]> + Clone {
        let Grid { rows, columns, .. } = self.grid;
        let row = node / columns;
        let first_line = self.grid.parity(row) * (2 * rows - 1) + rows - 1 - row;
        let first_in_line = columns - 1 - node % columns;
        let line_length = 2 * columns - 1;
        (first_line..first_line + rows).map(move |line| &self.values[line * line_length + first_in_line..][..columns])
    }
}
