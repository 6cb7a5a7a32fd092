//! Checks the tables of one call, and chooses the float width and the rule to measure them with.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use super::Geometry;
use super::design::{ColumnTerm, Norm, Rule};
use super::directions;
use super::embedding::Embedding;
use super::measure::{Arithmetic, Finish, Measure};
use super::minkowski::Minkowski;
use super::points::Points;
use super::summary::Summary;
use crate::distance::kernel::panel::Panel;
use crate::distance::scan::Magnitudes;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, Width};
use crate::memory;
use crate::parallel::{Context, rows_per_task};

/// Float32 serves data whose largest value is in this range; outside it, squares leave float32's own.
const SINGLE_RANGE: RangeInclusive<f64> = 1e-9..=1e15;
/// Beyond this many columns, float32 sums could miss the promised 2e-5.
const SINGLE_COLUMNS: usize = 16_384;
/// Squares of larger coordinates, summed over rows and columns and weighted, could overflow.
const LARGEST_COORDINATE: f64 = 1e125;

/// The rows of a call, and the targets that they are measured against unless that is themselves.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub rows: Table<'a>,
    pub targets: Option<Table<'a>>,
}

impl<'a> Tables<'a> {
    pub fn one(rows: Table<'a>) -> Self {
        Self { rows, targets: None }
    }

    pub fn two(rows: Table<'a>, targets: Table<'a>) -> Self {
        Self { rows, targets: Some(targets) }
    }

    pub fn targets(&self) -> Table<'a> {
        self.targets.unwrap_or(self.rows)
    }

    /// Each with its name in messages.
    pub fn named(self) -> impl Iterator<Item = (&'static str, Table<'a>)> {
        [("X", self.rows)].into_iter().chain(self.targets.map(|targets| ("Y", targets)))
    }

    /// Refuses tables that differ in it.
    pub fn columns(&self) -> Result<usize> {
        let columns = self.rows.columns();
        let others = self.targets().columns();
        ensure!(columns == others, "X has {columns} columns, but Y has {others}");
        Ok(columns)
    }
}

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub geometry: &'a Geometry,
    pub measure: Measure<'a>,
    /// Whether to compute in float32.
    pub single: bool,
    pub has_gaps: bool,
    /// The least magnitude of a coordinate that is not zero.
    smallest: f64,
}

/// Evaluates `$body` with `$width` as the float type that a [`Plan`] chose.
macro_rules! in_planned_width {
    ($plan:expr, |$width:ident| $body:expr) => {
        if $plan.single {
            type $width = f32;
            $body
        } else {
            type $width = f64;
            $body
        }
    };
}
pub(crate) use in_planned_width;

impl<'a> Plan<'a> {
    pub fn new(context: &Context, geometry: &'a Geometry, tables: Tables) -> Result<Self> {
        Self::for_named(context, geometry, tables.columns()?, tables.named())
    }

    fn for_named<'t>(
        context: &Context,
        geometry: &'a Geometry,
        columns: usize,
        tables: impl Iterator<Item = (&'static str, Table<'t>)>,
    ) -> Result<Self> {
        let Geometry { metric, embedding, .. } = geometry;
        metric.parameters.check_lengths(columns)?;
        let learned = geometry.summary().map_or(columns, Summary::columns);
        ensure!(columns == learned, "X has {columns} columns, but the metric learned from {learned}");

        let mut has_gaps = false;
        let mut magnitudes = Magnitudes::NONE;
        let mut all_single = true;
        for (name, table) in tables {
            let found = metric.scan(context, table, name)?;
            if let Embedding::Sphere(sphere) = embedding {
                sphere.check_places(name, table)?;
            }
            has_gaps |= found.has_gaps;
            magnitudes = magnitudes.join(found.magnitudes);
            all_single &= table.is_single();
        }
        let rule = metric.design.rule(has_gaps);
        if !rule.allows.any_scale {
            magnitudes.check_scale()?;
        }
        let Magnitudes { largest, smallest } = embedding.magnified(magnitudes);
        ensure!(largest <= LARGEST_COORDINATE, "the metric scales values up to {largest:e}, whose squares overflow");

        let in_range = rule.allows.any_scale || largest == 0.0 || SINGLE_RANGE.contains(&largest);
        let single = all_single && in_range && columns <= SINGLE_COLUMNS && rule.allows.float32;
        Ok(Self { geometry, measure: measure(rule, embedding, columns), single, has_gaps, smallest })
    }

    /// For complete rows whose values the caller has checked.
    pub fn unchecked(geometry: &'a Geometry, table: Table) -> Self {
        let rule = &geometry.metric.design.rule;
        let measure = measure(rule, &geometry.embedding, table.columns());
        let single = table.is_single() && rule.allows.float32;
        Self { geometry, measure, single, has_gaps: false, smallest: f64::INFINITY }
    }

    /// For meeting a table that was checked earlier, and has missing values.
    pub fn with_gaps(self) -> Self {
        let rule = self.geometry.metric.design.rule(true);
        let measure = Measure { arithmetic: &rule.arithmetic, allows: rule.allows, ..self.measure };
        Self { measure, single: self.single && rule.allows.float32, has_gaps: true, ..self }
    }

    /// For a nearest search, whose filters and float64 tier are right for float32 rows of any range.
    pub fn for_nearest(mut self, rows: Table) -> Self {
        static SCALED_ROOT: LazyLock<Arithmetic> = LazyLock::new(|| Arithmetic::Formula(Arc::new(Minkowski(2.0))));
        if self.measure.finish() == Some(Finish::Root) && self.may_underflow::<f64>() {
            self.measure.arithmetic = &SCALED_ROOT;
        }
        Self { single: rows.is_single() && self.measure.allows.float32, ..self }
    }

    /// A plan for the nearest search that leaves the rows unchecked, if the metric allows it. Its measure is
    /// [`Measure::squared`]. That search notices bad values itself, which saves a pass over the rows.
    pub fn for_nearest_unchecked(context: &Context, geometry: &'a Geometry, tables: Tables) -> Result<Option<Self>> {
        let mut plan = Self::unchecked(geometry, tables.rows);
        if !plan.measure.allows_filters() || !plan.keeps_rows() || geometry.metric.allows_gaps() {
            return Ok(None);
        }
        Self::for_named(context, geometry, tables.columns()?, [("Y", tables.targets())].into_iter())?;
        plan.measure = plan.measure.squared();
        Ok(Some(plan))
    }

    /// Two different values are at least one rounding of the smaller apart.
    fn may_underflow<T: Float>(&self) -> bool {
        self.smallest * T::ROUNDING < T::UNDERFLOW
    }

    /// If the distance is a sum of one term for each coordinate.
    pub fn column_terms(&self) -> Option<Vec<ColumnTerm>> {
        let Measure { allows, depth, .. } = self.measure;
        // Along one column, every norm is the Manhattan distance.
        if allows.convex && (allows.tree == Some(Norm::Sum) || depth == 1) {
            return Some(vec![ColumnTerm::Difference(1.0); depth]);
        }
        self.geometry.metric.design.column_terms.clone().filter(|_| !self.has_gaps)
    }

    /// Whether a row's coordinates are its values.
    pub fn keeps_rows(&self) -> bool {
        matches!(self.geometry.embedding, Embedding::Identity)
    }

    /// How many coordinates are stored for a row of `table`.
    #[inline]
    pub fn stored_columns(&self, table: Table) -> usize {
        self.geometry.embedding.stored(table.columns())
    }

    /// Fills `out` with the stored coordinates of some `rows`, worked out in float64.
    pub fn embed<T: Float>(&self, table: Table, rows: impl Iterator<Item = usize>, out: &mut [T]) {
        self.geometry.embedding.embed(table, rows, out);
    }

    /// Borrows the table where its metric and width allow, and otherwise makes one copy.
    pub fn points<'t, T: Width>(&self, context: &Context, table: Table<'t>) -> Result<Points<'t, T>>
    where
        'a: 't,
    {
        if let Some(matrix) = T::borrow(table).filter(|_| self.keeps_rows()) {
            return Ok(self.restore(table, matrix.tail(0)));
        }
        let stored = self.stored_columns(table);
        let mut values = memory::zeros(table.rows() * stored)?;
        let size = rows_per_task(self.geometry.embedding.cost(table.columns()));
        context.map(values.chunks_mut(size * stored).enumerate(), |(block, values)| {
            self.embed(table, block * size.., values);
            Ok(())
        })?;
        Ok(self.restore(table, values))
    }

    /// The stored coordinates of a few rows. For rows that are read just once, this saves a copy of them all.
    pub fn stored<'t, T: Width>(&self, table: Table<'t>, buffer: &'t mut Vec<T>) -> Result<Matrix<'t, T>> {
        if let Some(matrix) = T::borrow(table).filter(|_| self.keeps_rows()) {
            return Ok(matrix);
        }
        memory::resize(buffer, table.rows() * self.stored_columns(table), T::ZERO)?;
        self.embed(table, 0.., buffer);
        Ok(Matrix::new(buffer, self.stored_columns(table)))
    }

    /// If rows are better packed as they stand and then embedded in their panel: the function that does that.
    pub fn panel_embedding<T: Float>(&self) -> Option<impl Fn(&mut Panel<T>) + use<T>> {
        let Embedding::Direction { centred } = self.geometry.embedding else { return None };
        let embed = move |panel: &mut Panel<T>| directions::of_panel(&mut panel.columns, centred);
        (self.measure.depth <= directions::PANEL_COLUMNS).then_some(embed)
    }

    /// Points whose stored coordinates are already worked out.
    pub fn restore<'t, T: Float>(&self, original: Table<'t>, values: impl Into<Cow<'t, [T]>>) -> Points<'t, T>
    where
        'a: 't,
    {
        let measure = Measure { may_underflow: self.may_underflow::<T>(), ..self.measure };
        Points::new(Plan { measure, ..*self }, original, values.into())
    }

    /// How far coordinates in the width `T` may lie from the reference.
    pub fn rounding<T: Float>(&self) -> f64 {
        match self.geometry.embedding {
            Embedding::Identity | Embedding::Scaled(_) | Embedding::Whitened(_) => 0.0,
            // Storing a unit vector, and working it out in float64.
            Embedding::Direction { .. } | Embedding::Sphere(_) => 2.0 * T::ROUNDING + 1e-15,
        }
    }
}

fn measure<'a>(rule: &'a Rule, embedding: &Embedding, columns: usize) -> Measure<'a> {
    Measure { arithmetic: &rule.arithmetic, allows: rule.allows, depth: embedding.depth(columns), may_underflow: false }
}
