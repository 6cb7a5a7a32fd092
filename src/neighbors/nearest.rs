//! Each row's nearest target in any space. Narrow rows are sorted first, so that the search can rule out most targets
//! for a whole panel at once.

use super::sorted_copy::{self, to_row_order, with_sorted_copy};
use crate::distance::geometry::{Plan, Points, Tables, in_planned_width};
use crate::distance::scan::{Gaps, scan};
use crate::distance::search::nearest::shortlist;
use crate::distance::search::nearest::tables::{self, Nearest, Report};
use crate::distance::source::space::{AnySource, Space};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Table, Weights, all_ids, in_either_width};
use crate::parallel::Context;
use crate::shortcuts::Shortcut;

/// Sorting a row takes about as long as comparing it with this many targets.
const SORTING_COST: usize = 800;
/// With fewer rows than this, doubled for each column, a panel spans too much of the space.
const LEAST_ROWS: usize = 1024;
/// For a single search, rows are sorted in blocks that stay in the cache.
const BLOCK_ROWS: usize = 1 << 17;

fn sorting_pays(plan: &Plan, rows: Table, targets: usize, searches: usize) -> bool {
    plan.measure.allows_filters()
        && !plan.measure.compares_directions()
        && shortlist::pays(rows.columns(), targets)
        && targets * searches >= SORTING_COST
        && rows.rows() >= LEAST_ROWS << rows.columns()
}

/// Whether a method that searches all `points` so many times should work on a sorted copy.
pub fn wants_sorted_copy<T: Float>(points: &Points<T>, targets: usize, searches: usize) -> bool {
    sorted_copy::is_worthwhile(points, sorting_pays(&points.plan, points.original, targets, searches))
}

/// Checks the space, and fills `out`.
pub fn nearest(context: &Context, space: Space, report: Report, out: Nearest) -> Result<()> {
    match space {
        Space::Points(tables, geometry) => {
            let plan = tables::plan(context, geometry, tables, report)?;
            if Shortcut::SortedCopy.is_taken(sorting_pays(&plan, tables.rows, tables.targets().rows(), 1)) {
                in_sorted_blocks(context, plan, tables, out)
            } else {
                tables::of_points(context, plan, tables.rows, tables.targets(), out)
            }
        }
        Space::Given(given) => in_either_width!(AnySource, given.source(context)?, |source| {
            tables::of_source(context, &*source, &all_ids(source.targets())?, out)
        }),
    }
}

fn in_sorted_blocks(context: &Context, plan: Plan, tables: Tables, out: Nearest) -> Result<()> {
    if !plan.geometry.metric().allows_gaps() {
        // The plan may have left this to the search, which comes too late for sorting.
        scan(context, tables.rows, "X", Gaps::Refused)?;
    }
    let rows = tables.rows.rows();
    let size = rows.div_ceil(rows.div_ceil(BLOCK_ROWS));
    out.in_blocks(context, size, |_: &mut (), first, Nearest { labels, distances }| {
        let context = &context.quiet();
        let block = tables.rows.rows_in(first..first + labels.len());
        in_planned_width!(plan, |T| {
            with_sorted_copy(context, &plan.points::<T>(context, block)?, Weights(None), |sorted, _, order| {
                tables::of_points(context, plan, sorted.original, tables.targets(), Nearest { labels, distances })?;
                to_row_order(labels, order)?;
                to_row_order(distances, order)
            })
        })
    })
}
