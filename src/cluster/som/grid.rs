//! Where a map's nodes lie, and how strongly they pull on each other. Node `row * columns + column` is one spacing
//! from those beside it; on a hexagonal grid, odd rows are shifted right by half a spacing.

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub rows: usize,
    pub columns: usize,
    pub hexagonal: bool,
    pub toroidal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Neighborhood {
    Gaussian,
    Bubble,
}

impl Neighborhood {
    /// At a squared grid distance. Pulls too weak to matter are zero, which keeps subnormal numbers out.
    pub fn pull(self, square: f64, sigma: f64) -> f64 {
        let spread = square / sigma / sigma;
        match self {
            Self::Gaussian if spread < 600.0 => (-0.5 * spread).exp(),
            Self::Bubble if spread <= 1.0 + 1e-9 => 1.0,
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

    /// Down, then across.
    pub fn position(&self, node: usize) -> [f64; 2] {
        let row = node / self.columns;
        [row as f64 * self.row_height(), (node % self.columns) as f64 + 0.5 * self.parity(row) as f64]
    }

    fn wrapped(&self, gap: f64, period: usize) -> f64 {
        if self.toroidal { gap.abs().min((period as f64 - gap.abs()).abs()) } else { gap.abs() }
    }

    pub fn square_down(&self, rows: isize) -> f64 {
        (self.wrapped(rows as f64, self.rows) * self.row_height()).powi(2)
    }

    /// To a node `columns` further right, from a row of one parity to a row of another.
    pub fn square_across(&self, columns: isize, [from, to]: [usize; 2]) -> f64 {
        self.wrapped(columns as f64 + 0.5 * (to as f64 - from as f64), self.columns).powi(2)
    }

    pub fn square(&self, from: usize, to: usize) -> f64 {
        let (rows, columns) = ([from, to].map(|node| node / self.columns), [from, to].map(|node| node % self.columns));
        self.square_down(rows[1] as isize - rows[0] as isize)
            + self.square_across(columns[1] as isize - columns[0] as isize, rows.map(|row| self.parity(row)))
    }
}

/// The pull at every offset between nodes, so that a node's pulls on one row of the grid are one slice.
pub struct Pulls<T> {
    grid: Grid,
    values: Vec<T>,
}

impl<T> Pulls<T> {
    pub fn new(grid: Grid, pull: impl Fn(f64) -> T) -> Self {
        let offsets = |len: usize| 1 - len as isize..len as isize;
        let mut values = Vec::new();
        for from in 0..=grid.parity(1) {
            for rows in offsets(grid.rows) {
                let parities = [from, grid.parity(from + rows.unsigned_abs())];
                values.extend(
                    offsets(grid.columns)
                        .map(|columns| pull(grid.square_down(rows) + grid.square_across(columns, parities))),
                );
            }
        }
        Self { grid, values }
    }

    /// The pulls between `node` and each row of the grid.
    #[inline]
    pub fn by_row(&self, node: usize) -> impl Iterator<Item = &[T]> + Clone {
        let Grid { rows, columns, .. } = self.grid;
        let (row, column) = (node / columns, node % columns);
        let first = self.grid.parity(row) * (2 * rows - 1) + rows - 1 - row;
        (first..first + rows)
            .map(move |line| &self.values[line * (2 * columns - 1) + columns - 1 - column..][..columns])
    }
}
