//! Manhattan distances add up column by column, and along a sorted column the summed distance to a cluster's rows on
//! one side grows by the gap times their number. One walk up and one down add only positive terms, so nothing cancels.
//! In a column of categories, that sum is the number of rows before the current run of equal values.

use std::cmp::Ordering;
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{Clusters, Parts};
use crate::distance::geometry::{ColumnTerm, Points};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::memory;
use crate::parallel::steps;
use crate::parallel::{Context, blocks};
use crate::score::labels::UNCLUSTERED;
use crate::vectorized;

/// Clusters in one walk: their sums for a row fill a cache line.
const WALKED: usize = 8;
/// Walks whose sums are held at once. More would keep more threads busy, at a cache line for each row.
const TABLES: usize = 4;
/// Queries in one task that reads the tables.
const QUERIES_PER_TASK: usize = 2048;

/// One value of a column.
#[derive(Clone, Copy)]
struct Entry {
    value: f64,
    row: u32,
    cluster: u32,
}

/// One row's summed distances to the clusters of one walk.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Sums([f64; WALKED]);

pub fn silhouette<T: Float>(
    context: &Context,
    points: &Points<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<Vec<Parts>> {
    let rows = points.coordinates();
    let terms = points.plan.column_terms().expect("this route is for sums over columns");
    let count = clusters.groups.count();
    let columns = context.map(0..rows.columns(), |column| sorted_column(context, rows, clusters, column))?;
    let mut parts = steps::filled(context, Parts::START, queries.len())?;
    let mut tables: [Vec<Sums>; TABLES] = Default::default();
    context.begin("silhouette", count);
    for batch in blocks(count, WALKED * TABLES) {
        context.map(batch.clone().step_by(WALKED).zip(&mut tables), |(first_cluster, table)| {
            clear(context, table, rows.rows())?;
            columns
                .iter()
                .zip(&terms)
                .try_for_each(|(column, &term)| add_column(context, column, term, first_cluster, table))
        })?;
        context.map(queries.chunks(QUERIES_PER_TASK).zip(parts.chunks_mut(QUERIES_PER_TASK)), |(queries, parts)| {
            read_tables(&tables, batch.clone(), clusters, queries, parts);
            Ok(())
        })?;
        context.advance(batch.len());
    }
    Ok(parts)
}

/// Without noise. The order of equal values changes no sum, since the gap between them is zero.
fn sorted_column<T: Float>(
    context: &Context,
    rows: Matrix<T>,
    clusters: &Clusters,
    column: usize,
) -> Result<Vec<Entry>> {
    let labels = clusters.labels;
    let entry = |row: usize| Entry { value: rows.row(row)[column].to_f64(), row: row as u32, cluster: labels[row] };
    let mut entries = memory::with_capacity(clusters.groups.order.len())?;
    for step in steps::over(context, rows.rows()) {
        entries.extend(step?.filter(|&row| labels[row] != UNCLUSTERED).map(entry));
    }
    steps::sort(context, &mut entries, |a: &Entry, b| a.value.partial_cmp(&b.value).unwrap_or(Ordering::Equal))?;
    Ok(entries)
}

/// Leaves zeros for so many `rows`.
fn clear(context: &Context, table: &mut Vec<Sums>, rows: usize) -> Result<()> {
    table.clear();
    memory::make_room(table, rows)?;
    for step in steps::over(context, rows) {
        table.resize(step?.end, Sums::default());
    }
    Ok(())
}

/// Adds to each row's sums its distances along one column, for the clusters from `first_cluster` on.
fn add_column(
    context: &Context,
    column: &[Entry],
    term: ColumnTerm,
    first_cluster: usize,
    table: &mut [Sums],
) -> Result<()> {
    let len = column.len();
    let mut up = Walk::new(term, first_cluster, column[0].value);
    for step in steps::over(context, len) {
        let entries = &column[step?];
        vectorized!(|simd| up.pass(simd, entries.iter(), table));
    }
    let mut down = Walk::new(term, first_cluster, column[len - 1].value);
    for step in steps::over(context, len) {
        let from_top = step?;
        let entries = &column[len - from_top.end..len - from_top.start];
        vectorized!(|simd| down.pass(simd, entries.iter().rev(), table));
    }
    Ok(())
}

/// A walk along a column in one direction, with a lane for each of its clusters.
struct Walk {
    term: ColumnTerm,
    clusters: [f64; WALKED],
    /// The value that it has reached.
    position: f64,
    /// How many rows lie behind it.
    passed: [f64; WALKED],
    /// The summed distance to those.
    sums: [f64; WALKED],
}

impl Walk {
    fn new(term: ColumnTerm, first_cluster: usize, position: f64) -> Self {
        let clusters = std::array::from_fn(|lane| (first_cluster + lane) as f64);
        Self { term, clusters, position, passed: [0.0; WALKED], sums: [0.0; WALKED] }
    }

    /// Adds to each entry's row its distances to the rows already passed.
    #[inline(always)]
    fn pass<'a, S: Simd>(&mut self, simd: S, entries: impl Iterator<Item = &'a Entry>, table: &mut [Sums]) {
        let zero = f64x8::splat(simd, 0.0);
        let one = f64x8::splat(simd, 1.0);
        let clusters = f64x8::load_array(simd, self.clusters);
        let mut position = self.position;
        let mut passed = f64x8::load_array(simd, self.passed);
        let mut sums = f64x8::load_array(simd, self.sums);
        for entry in entries {
            match self.term {
                ColumnTerm::Difference(scale) => sums += passed * ((entry.value - position).abs() * scale),
                ColumnTerm::Mismatch(weight) if entry.value != position => sums = passed * weight,
                ColumnTerm::Mismatch(_) => {}
            }
            let total = &mut table[entry.row as usize].0;
            (f64x8::load_array_ref(simd, total) + sums).store_array(total);
            passed += clusters.simd_eq(f64::from(entry.cluster)).select(one, zero);
            position = entry.value;
        }
        self.position = position;
        passed.store_array(&mut self.passed);
        sums.store_array(&mut self.sums);
    }
}

/// Gives each query its sums to a `batch` of clusters.
fn read_tables(tables: &[Vec<Sums>], batch: Range<usize>, clusters: &Clusters, queries: &[u32], parts: &mut [Parts]) {
    for (&row, parts) in queries.iter().zip(parts) {
        for (place, cluster) in batch.clone().enumerate() {
            let Sums(sums) = &tables[place / WALKED][row as usize];
            parts.take(clusters, row, cluster, sums[place % WALKED]);
        }
    }
}
