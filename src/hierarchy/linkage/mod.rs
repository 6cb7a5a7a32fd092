//! Agglomerative clustering: the two nearest clusters merge, again and again.
//!
//! Single linkage is a spanning tree. The other rules are reducible: a merge brings no cluster nearer than its parts
//! were. So any two clusters that are each other's nearest may merge, and [`rounds`] merges many such pairs at once.

mod copies;
mod matrix;
mod means;
mod moments;
mod rounds;

use strum::{EnumString, IntoStaticStr};

use self::matrix::Distances;
use self::moments::Moments;
use super::distinct::Distinct;
use super::merges::{self, Merge};
use super::{Edge, spanning};
use crate::distance::geometry::Plan;
use crate::distance::scan::{Gaps, scan};
use crate::distance::source::Source;
use crate::distance::source::space::{Given, Space, with_source};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::Context;

/// How far apart two clusters are.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    /// The root of twice the growth in squared distances to the means that their merging brings.
    Ward,
    /// The mean distance between their rows.
    Average,
    Complete,
    Single,
}

pub fn merges(context: &Context, space: Space, weights: Weights, rule: Rule) -> Result<Vec<Merge>> {
    let edges = match space {
        // Heights are compared after many sums, so they are worked out in float64.
        Space::Points(tables, geometry) if rule != Rule::Single => {
            let points = Plan::new(context, geometry, tables)?.points::<f64>(context, tables.rows)?;
            ensure!(rule != Rule::Ward || points.measure().is_euclidean(), "{NOT_EUCLIDEAN}");
            edges(context, &points, weights, rule)
        }
        Space::Given(given @ Given::Matrix(distances, _)) if rule == Rule::Ward => {
            given.check(context)?;
            scan(context, distances, "X", Gaps::Refused)?.magnitudes.check_scale()?;
            with_source!(context, space, |source| edges(context, source, weights, rule))
        }
        _ => {
            ensure!(rule != Rule::Ward, "{NOT_EUCLIDEAN}");
            with_source!(context, space, |source| edges(context, source, weights, rule))
        }
    };
    merges::from_edges(context, &edges?)
}

const NOT_EUCLIDEAN: &str = "Ward's method needs Euclidean distances between complete rows; 'average' takes any metric";

fn edges<T: Float>(context: &Context, source: &dyn Source<T>, weights: Weights, rule: Rule) -> Result<Vec<Edge>> {
    let distinct = Distinct::new(context, source, weights)?;
    // These come first, so that they go before other edges of their height.
    let mut edges = Vec::new();
    spanning::attach_weightless(context, source, &distinct, &mut edges)?;
    distinct.join_repeats(source, |_| 0.0, &mut edges)?;
    let rows = &distinct.rows;
    let among_distinct = match source.points().filter(|points| moments::suffice(rule, points.measure())) {
        Some(points) => means::edges(context, Moments::new(context, points, &distinct)?, rows, rule)?,
        None if rule == Rule::Single => spanning::shortest_edges(context, source, &distinct)?,
        None => rounds::edges(context, Distances::new(context, source, &distinct, rule)?, rows, rule)?,
    };
    memory::joined(&[edges, among_distinct])
}
