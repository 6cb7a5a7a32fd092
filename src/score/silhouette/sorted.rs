//! Manhattan distances add up column by column, and along a sorted column the summed distance to a cluster's rows on
//! one side grows by the gap times their number. One walk up and one down add only positive terms, so nothing cancels.

use fearless_simd::{f64x8, prelude::*};

use super::{Clusters, Parts};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Matrix;
use crate::parallel::{Context, blocks};
use crate::vectorized;

/// Clusters in one walk: their sums for a row fill a cache line.
const WALKED: usize = 8;
/// Walks whose sums are held at once.
const BATCH: usize = 4;

#[derive(Clone, Copy)]
struct Entry {
    value: f64,

    row: u32,
    cluster: u32,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Sums([f64; WALKED]);

pub fn silhouette<T: Float>(
    context: &Context,
    rows: Matrix<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<Vec<Parts>> {
    let (labels, count) = (clusters.labels, clusters.groups.count());
    let columns = context.map(0..rows.columns(), |column| {
        let entry = |row: usize| Entry { value: rows.row(row)[column].to_f64(), row: row as u32, cluster: labels[row] };
        let mut entries = Vec::with_capacity(clusters.groups.order.len());
        entries.extend((0..rows.rows()).filter(|&row| labels[row] != u32::MAX).map(entry));
        entries.sort_unstable_by(|a: &Entry, b| a.value.partial_cmp(&b.value).unwrap_or(std::cmp::Ordering::Equal));
        Ok(entries)
    })?;
    let mut parts = vec![Parts::START; queries.len()];
    let mut tables = vec![Vec::new(); BATCH];
    context.begin("silhouette", count);
    for batch in blocks(count, WALKED * BATCH) {
        context.map(batch.clone().step_by(WALKED).zip(&mut tables), |(first, table)| {
            table.clear();
            table.resize(rows.rows(), Sums([0.0; WALKED]));
            for entries in &columns {
                context.check()?;
                vectorized!(|simd| {
                    walk(simd, entries.iter(), entries[0].value, first, table);
                    walk(simd, entries.iter().rev(), entries[entries.len() - 1].value, first, table);
                });
            }
            Ok(())
        })?;
        context.map(queries.chunks(2048).zip(parts.chunks_mut(2048)), |(queries, parts)| {
            for (&row, parts) in queries.iter().zip(parts) {
                for (at, cluster) in batch.clone().enumerate() {
                    parts.take(clusters, row, cluster, tables[at / WALKED][row as usize].0[at % WALKED]);
                }
            }
            Ok(())
        })?;
        context.advance(batch.len());
    }
    Ok(parts)
}

/// Adds to each row's sums its distances to the rows already passed, for the clusters from `first` on.
#[inline(always)]
fn walk<'a, S: Simd>(simd: S, entries: impl Iterator<Item = &'a Entry>, start: f64, first: usize, table: &mut [Sums]) {
    let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
    let walked = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]) + first as f64;
    let (mut passed, mut sums, mut previous) = (zero, zero, start);
    for entry in entries {
        sums += passed * (entry.value - previous).abs();
        let total = &mut table[entry.row as usize].0;
        (f64x8::load_array_ref(simd, total) + sums).store_array(total);
        passed += walked.simd_eq(f64::from(entry.cluster)).select(one, zero);
        previous = entry.value;
    }
}
