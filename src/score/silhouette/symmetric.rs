//! Each pair once, credited to both rows.
//!
//! Rows are cut into blocks within clusters. In round r every block meets the one r places on, and the sums are merged
//! in block order after each round, so the result does not depend on the threads.

use std::ops::Range;

use super::direct::{add_lanes, add_rows};
use super::{Clusters, Parts};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Whether the table of rows by clusters is small: 32 MB, or 16 sums a row.
pub fn fits(rows: usize, clusters: usize) -> bool {
    clusters <= 16 || rows * clusters <= 4 << 20
}

pub fn silhouette<T: Float>(context: &Context, source: &dyn Source<T>, clusters: &Clusters) -> Result<Vec<Parts>> {
    let order = &clusters.groups.order;
    let mut table = vec![0.0; clusters.groups.count() * order.len()];
    meet(context, source, order, &[cut(clusters).concat()], &mut |cluster, place, sums| {
        add(&mut table[cluster * order.len() + place..], sums);
    })?;
    let mut parts = vec![Parts::START; order.len()];
    for (cluster, sums) in table.chunks(order.len()).enumerate() {
        for ((parts, &row), &sum) in parts.iter_mut().zip(order).zip(sums) {
            parts.take(clusters, row, cluster, sum);
        }
    }
    Ok(parts)
}

/// Each row's summed distance to its own cluster, in cluster order.
pub fn own_sums<T: Float>(context: &Context, source: &dyn Source<T>, clusters: &Clusters) -> Result<Vec<f64>> {
    let mut own = vec![0.0; clusters.groups.order.len()];
    meet(context, source, &clusters.groups.order, &cut(clusters), &mut |_, place, sums| add(&mut own[place..], sums))?;
    Ok(own)
}

fn add(totals: &mut [f64], sums: &[f64]) {
    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
}

#[derive(Clone)]
struct Block {
    cluster: usize,
    places: Range<usize>,
}

/// The blocks of each cluster.
fn cut(clusters: &Clusters) -> Vec<Vec<Block>> {
    let size = (clusters.groups.order.len() / 32).clamp(128, 512).next_multiple_of(LANES);
    let of_cluster = |cluster| {
        let span = clusters.groups.span(cluster);
        blocks(span.len(), size)
            .map(|at| Block { cluster, places: span.start + at.start..span.start + at.end })
            .collect()
    };
    (0..clusters.groups.count()).map(of_cluster).collect()
}

/// Measures all pairs within each circle of blocks. `credit` gets a cluster, and sums to it from a place on.
fn meet<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    order: &[u32],
    circles: &[Vec<Block>],
    credit: &mut dyn FnMut(usize, usize, &[f64]),
) -> Result<()> {
    let rounds = circles.iter().map(Vec::len).max().unwrap_or(0) / 2 + 1;
    context.begin("pairs", rounds);
    for round in 0..rounds {
        let mut pairs = Vec::new();
        for circle in circles.iter().filter(|circle| 2 * round <= circle.len()) {
            // Halfway round, each pair would come up twice.
            let count = if 2 * round == circle.len() { round } else { circle.len() };
            pairs.extend((0..count).map(|at| (&circle[at], &circle[(at + round) % circle.len()])));
        }
        let sums = context.map_with(&pairs, |sweeper, (a, b)| {
            both_sums(context, source, &order[a.places.clone()], &order[b.places.clone()], round == 0, sweeper)
        })?;
        for ((a, b), [from_a, from_b]) in pairs.into_iter().zip(sums) {
            credit(b.cluster, a.places.start, &from_a);
            credit(a.cluster, b.places.start, &from_b);
        }
        context.advance(1);
    }
    Ok(())
}

/// The summed distances from each of `a` to `b`, and back. For a block and itself, the two add up to the whole.
fn both_sums<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    a: &[u32],
    b: &[u32],
    same: bool,
    sweeper: &mut Sweeper<T>,
) -> Result<[Vec<f64>; 2]> {
    let (mut from_a, mut from_b) = (vec![0.0; a.len()], Vec::with_capacity(b.len()));
    for lanes in b.chunks(LANES) {
        let (before, mut sums) = (from_b.len(), Lanes::splat(0.0));
        source.pack(lanes, &mut sweeper.panel);
        sweeper.against_panel(context, source, if same { &a[..before + lanes.len()] } else { a }, |place, tile| {
            vectorized!(|_| add_lanes(tile, &mut sums));
            if !same || place < before {
                add_rows(tile, lanes.len(), &mut from_a[place..]);
            }
        })?;
        from_b.extend_from_slice(&sums[..lanes.len()]);
    }
    Ok([from_a, from_b])
}
