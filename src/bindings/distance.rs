//! Checks of tables, pairwise distances, and nearest rows.

use pyo3::prelude::*;

use super::arrays::{Array, PASS_COST, output};
use super::errors::named;
use super::metric::{Metric, Targets};
use super::runtime::Runner;
use crate::distance::columns::search_in_blocks;
use crate::distance::geometry::{Plan, Tables};
use crate::distance::scan::{Gaps, scan};
use crate::distance::search::nearest::tables::{self, Report};
use crate::distance::search::pairwise as all_pairs;
use crate::distance::search::within::Shell;
use crate::distance::source::matrix;
use crate::matrix::{Table, in_either_width};
use crate::neighbors;
use crate::parallel::Context;

fn pass_terms(table: Table) -> f64 {
    PASS_COST * (table.rows() * table.columns()) as f64
}

/// Refuses a table with values that are missing or too large.
#[pyfunction]
pub fn check_values(py: Python, x: Array, runner: &Runner) -> PyResult<()> {
    let table = x.table()?;
    runner.run(py, pass_terms(table), |context| scan(context, table, "X", Gaps::Refused).map(drop))
}

/// Refuses tables that no method could use under `metric`.
#[pyfunction]
pub fn check_rows(py: Python, metric: &Metric, x: Array, y: Targets, runner: &Runner) -> PyResult<()> {
    metric.run_on(py, runner, x.table()?, &y, 0.0, |context, space| space.check(context))
}

/// Returns whether rounding left any distance below zero.
#[pyfunction]
pub fn check_distances(py: Python, x: Array, square: bool, runner: &Runner) -> PyResult<bool> {
    let table = x.table()?;
    runner.run(py, pass_terms(table), |context| matrix::check_distances(context, table, square))
}

/// In float32 if all tables are.
#[pyfunction]
pub fn pairwise<'py>(
    py: Python<'py>,
    metric: &Metric,
    x: Array,
    y: Targets,
    runner: &Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let rows = x.table()?;
    let shape = [rows.rows(), y.count(rows.rows())?];
    let pairs = shape[0] as f64 * shape[1] as f64;
    if rows.is_single() && y.table()?.is_none_or(|targets| targets.is_single()) {
        output::<f32>(py, &shape, |out| {
            metric.run_on(py, runner, rows, &y, pairs, |context, space| all_pairs::pairwise(context, space, out))
        })
    } else {
        output::<f64>(py, &shape, |out| {
            metric.run_on(py, runner, rows, &y, pairs, |context, space| all_pairs::pairwise(context, space, out))
        })
    }
}

#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Nearest {
    labels: Py<PyAny>,
    /// Distances or costs; empty if neither was asked for.
    values: Py<PyAny>,
}

/// Each row's nearest in `y`. With `by_column`, `x` is transposed; that needs a metric that has learned.
#[pyfunction]
pub fn nearest(
    py: Python,
    metric: &Metric,
    x: Array,
    y: Targets,
    report: &str,
    by_column: bool,
    runner: &Runner,
) -> PyResult<Nearest> {
    let report: Report = named(report)?;
    let table = x.table()?;
    let rows = if by_column { table.columns() } else { table.rows() };
    let count = y.count(rows)?;
    let search = |out: tables::Nearest| {
        if !by_column {
            let pairs = rows as f64 * count as f64;
            return metric.run_on(py, runner, table, &y, pairs, |context, space| {
                neighbors::nearest::nearest(context, space, report, out)
            });
        }
        let targets = y.table()?;
        let terms = pass_terms(table) + rows as f64 * (count * (table.rows() + 16)) as f64;
        metric.run(py, runner, None, terms, |context, distance| {
            let search_block = |context: &Context, rows: Table, out: tables::Nearest| {
                distance.on(context, Tables { rows, targets }, |space| {
                    neighbors::nearest::nearest(context, space, report, out)
                })
            };
            in_either_width!(Table, table, |columns| search_in_blocks(context, columns, count, out, search_block))
        })
    };
    let mut values = py.None();
    let labels = output(py, &[rows], |labels| {
        let len = if report == Report::Nothing { 0 } else { rows };
        values = output(py, &[len], |distances| search(tables::Nearest { labels, distances }))?.unbind();
        Ok(())
    })?;
    Ok(Nearest { labels: labels.unbind(), values })
}

/// What it takes to cut space into cells.
#[pyclass(frozen, get_all, module = "covey._covey_core")]
pub struct Cells {
    coordinates: Py<PyAny>,
    /// The most by which any coordinate differs between rows within the radius, rounding included.
    reach: f64,
}

#[pyfunction]
pub fn cells(py: Python, metric: &Metric, x: Array, radius: f64, runner: &Runner) -> PyResult<Cells> {
    let table = x.table()?;
    let geometry = metric.geometry()?;
    geometry.check_radius(radius)?;
    let mut reach = 0.0;
    let coordinates =
        output(py, &[table.rows(), Plan::unchecked(geometry, table).measure.depth], |out: &mut [f64]| {
            runner.run(py, 0.0, |context| {
                let points = Plan::new(context, geometry, Tables::one(table))?.points(context, table)?;
                let rows = points.coordinates();
                out.chunks_mut(rows.columns()).enumerate().for_each(|(row, out)| out.copy_from_slice(rows.row(row)));
                reach = Shell::new(&points, radius).outer;
                Ok(())
            })
        })?;
    Ok(Cells { coordinates: coordinates.unbind(), reach })
}
