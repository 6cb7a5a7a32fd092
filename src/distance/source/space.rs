//! The three ways in which a user can define distances, before they are checked.

use std::sync::Arc;

use super::Source;
use super::function::{Called, Function};
use super::matrix::{Precomputed, check_distances};
use crate::distance::geometry::{Geometry, Metric, Plan, Tables};
use crate::distance::scan::{Gaps, scan};
use crate::error::{Error, Result, ensure};
use crate::matrix::Table;
use crate::parallel::Context;

/// What `metric=` stands for.
#[derive(Clone, Copy)]
pub enum Distance<'a> {
    Prepared(&'a Geometry),
    /// A metric that learns anew from the tables of each job.
    Unlearned(&'a Arc<Metric>),
    /// The rows are distances. These columns are the targets, unless it is the square matrix of one table.
    Precomputed(Option<&'a [u32]>),
    Function(&'a dyn Function),
}

impl Distance<'_> {
    /// Runs `job` on the distances between `tables`.
    pub fn on<R>(self, context: &Context, tables: Tables, job: impl FnOnce(Space) -> Result<R>) -> Result<R> {
        let learned;
        job(match self {
            Self::Prepared(geometry) => Space::Points(tables, geometry),
            Self::Unlearned(metric) => {
                learned = Geometry::learned(context, metric, tables)?;
                Space::Points(tables, &learned)
            }
            Self::Precomputed(columns) => Space::Given(Given::Matrix(tables.rows, columns)),
            Self::Function(function) => Space::Given(Given::Function(tables, function)),
        })
    }
}

/// A [`Distance`] with the tables that it measures.
#[derive(Clone, Copy)]
pub enum Space<'a> {
    Points(Tables<'a>, &'a Geometry),
    Given(Given<'a>),
}

/// Distances that covey does not work out itself.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    Matrix(Table<'a>, Option<&'a [u32]>),
    Function(Tables<'a>, &'a dyn Function),
}

/// A source in whichever float width its distances have.
pub enum AnySource<'a> {
    Single(Box<dyn Source<f32> + 'a>),
    Double(Box<dyn Source<f64> + 'a>),
}

impl<'a> Given<'a> {
    pub fn check(self, context: &Context) -> Result<()> {
        match self {
            Self::Matrix(table, columns) => {
                let in_range = columns.unwrap_or_default().iter().all(|&column| (column as usize) < table.columns());
                ensure!(in_range, "the precomputed matrix needs a column for each training row");
                check_distances(context, table, columns.is_none())?;
            }
            Self::Function(tables, _) => {
                tables.columns()?;
                for (name, table) in tables.named() {
                    scan(context, table, name, Gaps::Refused)?;
                }
            }
        }
        Ok(())
    }

    pub fn source(self, context: &Context) -> Result<AnySource<'a>> {
        self.check(context)?;
        Ok(match self {
            Self::Matrix(Table::Single(distances), columns) => {
                AnySource::Single(Box::new(Precomputed { distances, columns }))
            }
            Self::Matrix(Table::Double(distances), columns) => {
                AnySource::Double(Box::new(Precomputed { distances, columns }))
            }
            Self::Function(tables, function) => AnySource::Double(Box::new(Called::checked(function, tables)?)),
        })
    }
}

impl<'a> Space<'a> {
    pub fn rows(&self) -> usize {
        match self {
            Self::Points(tables, _) | Self::Given(Given::Function(tables, _)) => tables.rows.rows(),
            Self::Given(Given::Matrix(table, _)) => table.rows(),
        }
    }

    pub fn geometry(&self) -> Option<&'a Geometry> {
        if let Self::Points(_, geometry) = self { Some(geometry) } else { None }
    }

    /// For methods that move centres.
    pub fn with_centres(self) -> Result<(Table<'a>, &'a Geometry)> {
        let Self::Points(tables, geometry) = self else {
            return Err(Error::Invalid("this method needs rows, not distances".into()));
        };
        geometry.require_centres()?;
        Ok((tables.rows, geometry))
    }

    /// Refuses what no method could use.
    pub fn check(self, context: &Context) -> Result<()> {
        match self {
            Self::Points(tables, geometry) => Plan::new(context, geometry, tables).map(drop),
            Self::Given(given) => given.check(context),
        }
    }
}

/// Checks a space of one table, and evaluates `$body`, a `Result`, with its source in the float width that suits it.
macro_rules! with_source {
    ($context:expr, $space:expr, |$source:ident| $body:expr) => {{
        use $crate::distance::geometry::{Plan, in_planned_width};
        use $crate::distance::source::space::{AnySource, Space};
        match $space {
            Space::Points(tables, geometry) => {
                let plan = Plan::new($context, geometry, tables)?;
                in_planned_width!(plan, |Planned| {
                    let $source = &plan.points::<Planned>($context, tables.rows)?;
                    $body
                })
            }
            Space::Given(given) => $crate::matrix::in_either_width!(AnySource, given.source($context)?, |boxed| {
                let $source = &*boxed;
                $body
            }),
        }
    }};
}
pub(crate) use with_source;
