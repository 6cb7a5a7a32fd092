//! Each pair once, credited to both rows.
//!
//! Rows, sorted by cluster, are cut into blocks. In round r every block meets the one r places on, and the sums are merged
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

/// Whether the table of rows by clusters is small: 32 MB plus, per row, as many sums as it has `columns`, or 16.
pub fn fits(rows: usize, clusters: usize, columns: usize) -> bool {
    rows * clusters <= (4 << 20) + rows * columns.max(16)
}

pub fn silhouette<T: Float>(context: &Context, source: &dyn Source<T>, clusters: &Clusters) -> Result<Vec<Parts>> {
    let order = &clusters.groups.order;
    let mut table = vec![0.0; clusters.groups.count() * order.len()];
    meet(context, source, order, &[cut(clusters, 0..order.len())], &mut |cluster, place, sums| {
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
    let circles: Vec<_> =
        (0..clusters.groups.count()).map(|cluster| cut(clusters, clusters.groups.span(cluster))).collect();
    meet(context, source, &clusters.groups.order, &circles, &mut |_, place, sums| add(&mut own[place..], sums))?;
    Ok(own)
}

fn add(totals: &mut [f64], sums: &[f64]) {
    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
}

struct Block {
    places: Range<usize>,
    /// Each cluster that it reaches into, with its rows counted from the block's start.
    runs: Vec<(usize, Range<usize>)>,
}

impl Block {
    /// The runs that overlap some of its `rows`: each one's number, and the overlap counted from their start.
    fn runs_in(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let first = self.runs.partition_point(|(_, run)| run.end <= rows.start);
        let overlapping = (first..).zip(&self.runs[first..]).take_while(move |(_, (_, run))| run.start < rows.end);
        overlapping
            .map(move |(at, (_, run))| (at, run.start.saturating_sub(rows.start)..run.end.min(rows.end) - rows.start))
    }
}

fn cut(clusters: &Clusters, span: Range<usize>) -> Vec<Block> {
    let size = (clusters.groups.order.len() / 32).clamp(128, 512).next_multiple_of(LANES);
    let cluster_at = |place: usize| clusters.labels[clusters.groups.order[place] as usize] as usize;
    let block = |at: Range<usize>| {
        let Range { start, end } = span.start + at.start..span.start + at.end;
        let run = |cluster| {
            let own = clusters.groups.span(cluster);
            (cluster, own.start.saturating_sub(start)..own.end.min(end) - start)
        };
        Block { places: start..end, runs: (cluster_at(start)..=cluster_at(end - 1)).map(run).collect() }
    };
    blocks(span.len(), size).map(block).collect()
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
        let sums = context.map_with(&pairs, |sweeper, (a, b)| both_sums(context, source, order, [a, b], sweeper))?;
        for ((a, b), [from_a, from_b]) in pairs.into_iter().zip(sums) {
            for (from, to, sums) in [(a, b, from_a), (b, a, from_b)] {
                for (&(cluster, _), sums) in to.runs.iter().zip(sums.chunks(from.places.len())) {
                    credit(cluster, from.places.start, sums);
                }
            }
        }
        context.advance(1);
    }
    Ok(())
}

/// For each run of `b`, the summed distance to it from each row of `a`; and the same the other way. For a block and
/// itself, the two add up to the whole.
fn both_sums<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    order: &[u32],
    [a, b]: [&Block; 2],
    sweeper: &mut Sweeper<T>,
) -> Result<[Vec<f64>; 2]> {
    let (rows, others, same) = (&order[a.places.clone()], &order[b.places.clone()], a.places == b.places);
    let (mut from_a, mut from_b) = (vec![0.0; b.runs.len() * rows.len()], vec![0.0; a.runs.len() * others.len()]);
    for lanes in blocks(others.len(), LANES) {
        let mut sums = Lanes::splat(0.0);
        source.pack(&others[lanes.clone()], &mut sweeper.panel);
        let met = if same { &rows[..lanes.end] } else { rows };
        sweeper.against_panel(context, source, met, |place, tile| {
            for (run, part) in a.runs_in(place..place + tile.len()) {
                vectorized!(|_| add_lanes(&tile[part.clone()], &mut sums));
                if place + part.end == a.runs[run].1.end.min(met.len()) {
                    from_b[run * others.len()..][lanes.clone()]
                        .copy_from_slice(&std::mem::take(&mut sums)[..lanes.len()]);
                }
            }
            for (run, part) in b.runs_in(lanes.clone()).filter(|_| !same || place < lanes.start) {
                add_rows(tile, part, &mut from_a[run * rows.len() + place..]);
            }
        })?;
    }
    Ok([from_a, from_b])
}
