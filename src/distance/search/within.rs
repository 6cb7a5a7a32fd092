//! Whether two rows are within a radius, exactly as plain float64 arithmetic would say.
//!
//! Bytes, then the working width, then float64 look at a row in turn, and each passes it on if any of its pairs lies
//! too near the radius for its error bound.

use super::frame::Frame;
use super::sketch::{self, Sketch};
use crate::distance::geometry::{Measure, Points};
use crate::distance::kernel::Rows;
use crate::distance::kernel::panel::Panel;
use crate::distance::source::Source;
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

    /// About how many kernel terms a pair takes.
    fn cost(&self) -> usize;
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    panel: Panel<T>,
    tile: Vec<Lanes<T>>,
    bytes: Panel<i32>,
    pub reference: Reference,
    /// The queries that bytes left open, and their places among all.
    open_queries: Vec<u32>,
    open_places: Vec<usize>,
}

/// For distances that are given, and so exact as they stand.
pub struct AsGiven<'a, T> {
    pub source: &'a dyn Source<T>,
    pub radius: f64,
}

impl<T: Float> Within<T> for AsGiven<'_, T> {
    fn near(&self, queries: &[u32], rows: &[u32], scratch: &mut Scratch<T>, near: &mut [u64]) -> Result<()> {
        scratch.tile.resize(LANES, Lanes::default());
        self.source.pack(rows, &mut scratch.panel);
        self.source.tile(queries, &scratch.panel, &mut scratch.tile)?;
        let radius = Lanes::splat(self.radius);
        vectorized!(|simd| for (near, distances) in near.iter_mut().zip(&scratch.tile[..queries.len()]) {
            *near = !radius.below(simd, &Lanes(distances.map(T::to_f64))) & first_lanes(rows.len());
        });
        Ok(())
    }

    fn cost(&self) -> usize {
        self.source.cost()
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
        let length = points.measure().length(radius);
        let margin = points.measure().relative_error::<T>() * length + 2.0 * points.rounding() + T::UNDERFLOW;
        Self { inner: (length - margin).max(0.0), outer: length + margin }
    }
}

/// Buffers for distances as a plain float64 loop gives them.
#[derive(Default)]
pub struct Reference {
    panel: Panel<f64>,
    values: Vec<f64>,
}

impl Reference {
    /// From one of `queries` to up to 64 `listed` of `rows`.
    pub fn distances<T: Float>(
        &mut self,
        queries: &Points<T>,
        query: u32,
        rows: &Points<T>,
        listed: &[u32],
    ) -> Result<Lanes<f64>> {
        rows.exact_rows(listed, &mut self.values)?;
        self.panel.pack(Matrix::new(&self.values, rows.stored().columns()), &ids(0..listed.len()));
        let mut distances = self.panel_distances(queries, query)?;
        if std::ptr::eq(queries, rows)
            && let Some(own) = listed.iter().position(|&row| row == query)
        {
            distances[own] = 0.0;
        }
        Ok(distances)
    }

    /// From one of `queries` to a `point`, given by its coordinates.
    pub fn distance<T: Float>(
        &mut self,
        queries: &Points<T>,
        query: u32,
        point: impl Iterator<Item = f64>,
    ) -> Result<f64> {
        self.values.clear();
        self.values.extend(point);
        self.panel.pack(Matrix::new(&self.values, self.values.len()), &[0]);
        Ok(self.panel_distances(queries, query)?[0])
    }

    fn panel_distances<T: Float>(&mut self, queries: &Points<T>, query: u32) -> Result<Lanes<f64>> {
        let mut tile = [Lanes::default()];
        queries.exact_rows(&[query], &mut self.values)?;
        let measure = queries.measure();
        measure.reference_tile(Rows::all(Matrix::new(&self.values, self.values.len())), &self.panel, &mut tile);
        tile[0][..self.panel.ids.len()].iter_mut().for_each(|value| *value = measure.of_reference(*value));
        Ok(tile[0])
    }
}

/// For queries and rows that one plan has prepared.
pub struct Radius<'a, T: Float> {
    queries: &'a Points<'a, T>,
    rows: &'a Points<'a, T>,
    radius: f64,
    /// What the working width measures, and the shell in its units.
    measure: Measure<'a>,
    inner: Lanes<T>,
    outer: Lanes<T>,
    shell: Shell,
    bytes: Option<Bytes>,
}

/// The rows of one table rounded to bytes, for both sides of a tile.
pub struct Bytes {
    queries: Sketch,
    rows: Sketch,
    /// From lengths between coordinates to those between the rounded rows.
    scale: f64,
}

impl Bytes {
    /// `None` unless they are worth it for a search of all rows among themselves.
    pub fn of<T: Float>(context: &Context, points: &Points<T>) -> Result<Option<Self>> {
        let matrix = points.coordinates();
        let applies = points.measure().allows_filters() && !points.has_blanks();
        if !applies || !sketch::is_worthwhile(matrix, matrix.rows(), 1) {
            return Ok(None);
        }
        let frame = Frame::new(points);
        let queries = Sketch::signed(context, &frame, matrix)?;
        let rows = Sketch::unsigned(context, &frame, matrix)?;
        Ok(queries.zip(rows).map(|(queries, rows)| Self { queries, rows, scale: frame.scale.to_f64() }))
    }

    /// For each query: the `rows` that may lie within its own length.
    pub fn maybe_within(
        &self,
        queries: &[u32],
        lengths: impl Iterator<Item = f64>,
        rows: &[u32],
        panel: &mut Panel<i32>,
    ) -> [u64; LANES] {
        let mut outer = Lanes::default();
        outer.iter_mut().zip(lengths).for_each(|(outer, length)| *outer = ((length * self.scale) as f32).next_up());
        let mut doubtful = [0; LANES];
        self.rows.within(&self.queries, (queries, rows), (-1.0, &outer), panel, [&mut [0; LANES], &mut doubtful]);
        doubtful
    }
}

impl<'a, T: Float> Radius<'a, T> {
    pub fn new(queries: &'a Points<'a, T>, rows: &'a Points<'a, T>, radius: f64) -> Self {
        let shell = Shell::new(rows, radius);
        let limit = |length| Lanes::splat(T::from_f64(rows.measure().squared_at(length)));
        let measure = rows.measure().squared();
        Self {
            queries,
            rows,
            radius,
            measure,
            inner: limit(shell.inner),
            outer: limit(shell.outer),
            shell,
            bytes: None,
        }
    }

    /// For a search of all rows among themselves, which is worth rounding them to bytes.
    pub fn among(context: &Context, points: &'a Points<'a, T>, radius: f64) -> Result<Self> {
        Ok(Self { bytes: Bytes::of(context, points)?, ..Self::new(points, points, radius) })
    }

    /// The `lanes` of `rows` that float64 puts within the radius.
    fn settle(&self, query: u32, rows: &[u32], lanes: u64, reference: &mut Reference) -> Result<u64> {
        let listed: Vec<u32> = set_bits(lanes).map(|lane| rows[lane]).collect();
        let distances = reference.distances(self.queries, query, self.rows, &listed)?;
        let near = set_bits(lanes).zip(distances.iter()).filter(|&(_, &distance)| distance <= self.radius);
        Ok(near.fold(0, |mask, (lane, _)| mask | 1 << lane))
    }
}

impl<T: Float> Within<T> for Radius<'_, T> {
    fn near(&self, queries: &[u32], rows: &[u32], scratch: &mut Scratch<T>, near: &mut [u64]) -> Result<()> {
        let Scratch { panel, tile, bytes, reference, open_queries, open_places } = scratch;
        let mut doubts = [0; LANES];
        let mut queries = queries;
        if let Some(sketches) = &self.bytes {
            let [inner, outer] = [self.shell.inner, self.shell.outer].map(|length| (length * sketches.scale) as f32);
            sketches.rows.within(
                &sketches.queries,
                (queries, rows),
                (inner, &Lanes::splat(outer)),
                bytes,
                [near, &mut doubts],
            );
            open_places.clear();
            open_places.extend((0..queries.len()).filter(|&place| doubts[place] != 0));
            open_queries.clear();
            open_queries.extend(open_places.iter().map(|&place| queries[place]));
            queries = open_queries;
        }
        if queries.is_empty() {
            return Ok(());
        }
        let place = |open: usize| if self.bytes.is_some() { open_places[open] } else { open };

        tile.resize(LANES, Lanes::default());
        panel.pack(self.rows.stored(), rows);
        self.measure.tile(Rows::listed(self.queries.stored(), queries), panel, tile);
        let used = first_lanes(rows.len());
        vectorized!(|simd| for (open, distances) in tile[..queries.len()].iter().enumerate() {
            let inside = distances.below(simd, &self.inner) & used;
            let outside = self.outer.below(simd, distances);
            near[place(open)] = inside;
            doubts[open] = !(inside | outside) & used;
        });
        if self.rows.measure().allows.apart_from_itself && std::ptr::eq(self.queries, self.rows) {
            for (open, query) in queries.iter().enumerate() {
                doubts[open] |= rows.iter().position(|row| row == query).map_or(0, |own| 1 << own);
            }
        }
        for (open, &query) in queries.iter().enumerate().filter(|&(open, _)| doubts[open] != 0) {
            near[place(open)] |= self.settle(query, rows, doubts[open], reference)?;
        }
        Ok(())
    }

    fn cost(&self) -> usize {
        self.measure.cost()
    }
}
