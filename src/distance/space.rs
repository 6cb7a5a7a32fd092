//! The three ways in which a user can define distances, each checked and turned into a [`Source`].

use super::metric::Metric;
use super::precomputed::Called;
#[cfg(doc)]
use super::source::Source;
use crate::error::{Error, Result};
use crate::matrix::Table;

#[derive(Clone, Copy)]
pub enum Space<'a> {
    Points(Table<'a>, Metric),
    Matrix(Table<'a>),
    Called(Called<'a>),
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
        match self {
            Self::Points(table, _) | Self::Matrix(table) => table.rows(),
            Self::Called(called) => called.rows,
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
                precomputed::check_distances($context, table, true)?;
                use $crate::matrix::Table;
                $crate::matrix::in_either_width!(Table, table, |matrix| {
                    let $source = &precomputed::Precomputed(matrix);
                    $body
                })
            }
            Space::Called(ref $source) => $body,
        }
    }};
}
pub(crate) use with_source;
