//! The three ways in which a user can define distances, each checked and turned into a [`Source`].

use super::metric::Metric;
use super::points::Plan;
use super::precomputed::{TileFunction, check_distances};
use super::scan::scan;
#[cfg(doc)]
use super::source::Source;
use crate::error::{Error, Result};
use crate::matrix::Table;
use crate::parallel::Context;

#[derive(Clone, Copy)]
pub enum Space<'a> {
    Points(Table<'a>, Metric),
    Matrix(Table<'a>),
    /// A function of the table's row numbers.
    Called(Table<'a>, TileFunction<'a>),
}

impl<'a> Space<'a> {
    /// For methods that move centres, and so need coordinates.
    pub fn points(self) -> Result<(Table<'a>, Metric)> {
        let Self::Points(table, metric) = self else {
            return Err(Error::Invalid("this method needs rows, not distances".into()));
        };
        Ok((table, metric))
    }

    pub fn rows(&self) -> usize {
        let (Self::Points(table, _) | Self::Matrix(table) | Self::Called(table, _)) = self;
        table.rows()
    }

    /// Refuses what no method could use.
    pub fn check(self, context: &Context) -> Result<()> {
        match self {
            Self::Points(table, metric) => Plan::new(context, metric, &[("X", table)]).map(drop),
            Self::Matrix(table) => check_distances(context, table, true),
            Self::Called(table, _) => scan(context, table, "X").map(drop),
        }
    }

    /// Runs `job` on the space of some consecutive rows.
    pub fn within<R>(self, rows: std::ops::Range<usize>, job: impl FnOnce(Space) -> R) -> R {
        let shift = |ids: &[u32]| ids.iter().map(|id| id + rows.start as u32).collect::<Vec<_>>();
        match self {
            Self::Points(table, metric) => job(Space::Points(table.rows_in(rows), metric)),
            Self::Matrix(table) => job(Space::Matrix(table.rows_in(rows))),
            Self::Called(table, function) => job(Space::Called(table.rows_in(rows.clone()), &|left, right, out| {
                function(&shift(left), &shift(right), out)
            })),
        }
    }
}

/// Checks a space and evaluates `$body`, a `Result`, with its source in the float width that suits it.
macro_rules! with_source {
    ($context:expr, $space:expr, |$source:ident| $body:expr) => {{
        use $crate::distance::{points::Plan, precomputed, space::Space};
        match $space {
            Space::Points(table, metric) => {
                let plan = Plan::new($context, metric, &[("X", table)])?;
                $crate::distance::points::in_planned_width!(plan, |Planned| {
                    let $source = &plan.points::<Planned>($context, table)?;
                    $body
                })
            }
            Space::Matrix(table) => {
                $space.check($context)?;
                use $crate::matrix::Table;
                $crate::matrix::in_either_width!(Table, table, |matrix| {
                    let $source = &precomputed::Precomputed(matrix);
                    $body
                })
            }
            Space::Called(table, function) => {
                $space.check($context)?;
                let $source = &precomputed::Called { rows: table.rows(), function };
                $body
            }
        }
    }};
}
pub(crate) use with_source;
