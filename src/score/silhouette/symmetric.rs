//! Each pair once, credited to both rows.
//!
//! Rows, sorted by cluster, are cut into blocks, which stand in a circle. In round r every block meets the one r places
//! on, and the sums are merged in block order after each round, so the result does not depend on the threads.

use std::ops::Range;

use super::direct::{add_lanes, add_rows};
use super::{Clusters, Parts};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::memory;
use crate::parallel::steps;
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// A table of rows by clusters may always have this many sums, which take 32 MB.
const FREE_SUMS: usize = 4 << 20;
/// Beyond that it may be as large as the data, or have this many sums for each row.
const MIN_SUMS_PER_ROW: usize = 16;
/// Enough blocks to balance a few threads in each round, where there are the rows for it.
const MIN_BLOCKS: usize = 32;
/// Smaller blocks spend too much on packing and merging.
const MIN_BLOCK_ROWS: usize = 2 * LANES;
/// Larger blocks do not stay in the cache while they meet.
const MAX_BLOCK_ROWS: usize = 8 * LANES;
/// About how many kernel terms it costs to merge one sum into a table that is not cached.
const MERGING_COST: usize = 32;

/// Whether the table of rows by clusters is small enough.
pub fn fits(rows: usize, clusters: usize, columns: usize) -> bool {
    rows * clusters <= FREE_SUMS + rows * columns.max(MIN_SUMS_PER_ROW)
}

pub fn silhouette<T: Float>(context: &Context, source: &dyn Source<T>, clusters: &Clusters) -> Result<Vec<Parts>> {
    let order = &clusters.groups.order;
    let rows = order.len();
    let mut table = memory::zeros(clusters.groups.count() * rows)?;
    let circle = cut(clusters, 0..rows)?;
    meet_all(context, source, order, &[circle], &mut |cluster, place, sums| {
        add(&mut table[cluster * rows + place..], sums);
    })?;
    let mut parts = steps::filled(context, Parts::START, rows)?;
    for (cluster, sums) in table.chunks(rows).enumerate() {
        context.check()?;
        for ((parts, &row), &sum) in parts.iter_mut().zip(order).zip(sums) {
            parts.take(clusters, row, cluster, sum);
        }
    }
    Ok(parts)
}

/// Each row's summed distance to its own cluster, in cluster order.
pub fn own_sums<T: Float>(context: &Context, source: &dyn Source<T>, clusters: &Clusters) -> Result<Vec<f64>> {
    let groups = &clusters.groups;
    let mut circles = memory::with_capacity(groups.count())?;
    for step in steps::over(context, groups.count()) {
        for cluster in step? {
            circles.push(cut(clusters, groups.span(cluster))?);
        }
    }
    let mut own = memory::zeros(groups.order.len())?;
    meet_all(context, source, &groups.order, &circles, &mut |_, place, sums| add(&mut own[place..], sums))?;
    Ok(own)
}

fn add(totals: &mut [f64], sums: &[f64]) {
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total += sum;
    }
}

struct Block {
    /// In the order of the clusters.
    places: Range<usize>,
    segments: Vec<Segment>,
}

/// The part of a block that is in one cluster.
struct Segment {
    cluster: usize,
    /// Counted from the block's start.
    rows: Range<usize>,
}

/// The part of a range of a block's rows that is in one segment.
struct Overlap {
    segment: usize,
    /// Counted from the range's start.
    rows: Range<usize>,
}

/// The part of `range` that lies in `window`, counted from the window's start.
fn clipped(range: &Range<usize>, window: &Range<usize>) -> Range<usize> {
    range.start.saturating_sub(window.start)..range.end.min(window.end) - window.start
}

impl Block {
    fn new(clusters: &Clusters, places: Range<usize>) -> Result<Self> {
        let groups = &clusters.groups;
        let first = clusters.of(groups.order[places.start]);
        let last = clusters.of(groups.order[places.end - 1]);
        let segment = |cluster| Segment { cluster, rows: clipped(&groups.span(cluster), &places) };
        let segments = memory::collected((first..=last).map(segment))?;
        Ok(Self { places, segments })
    }

    fn overlaps(&self, rows: Range<usize>) -> impl Iterator<Item = Overlap> {
        let end = rows.end;
        let first = self.segments.partition_point(|segment| segment.rows.end <= rows.start);
        let numbered = (first..).zip(&self.segments[first..]);
        let reached = numbered.take_while(move |(_, segment)| segment.rows.start < end);
        reached.map(move |(number, segment)| Overlap { segment: number, rows: clipped(&segment.rows, &rows) })
    }
}

/// Cuts a `span` of the clusters' order into a circle of blocks.
fn cut(clusters: &Clusters, span: Range<usize>) -> Result<Vec<Block>> {
    let rows = clusters.groups.order.len();
    let size = (rows / MIN_BLOCKS).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS).next_multiple_of(LANES);
    let mut circle = memory::with_capacity(span.len().div_ceil(size))?;
    for block in blocks(span.len(), size) {
        circle.push(Block::new(clusters, span.start + block.start..span.start + block.end)?);
    }
    Ok(circle)
}

/// Takes a cluster, a place in the clusters' order, and sums of distances to that cluster for the rows from there on.
type Credit<'a> = &'a mut dyn FnMut(usize, usize, &[f64]);

/// Measures all pairs within each circle.
fn meet_all<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    order: &[u32],
    circles: &[Vec<Block>],
    credit: Credit,
) -> Result<()> {
    let rounds = circles.iter().map(Vec::len).max().unwrap_or(0) / 2 + 1;
    context.begin("pairs", rounds);
    for round in 0..rounds {
        let meetings = meetings(circles, round)?;
        let sums = context.map_with(&meetings, |sweeper, meeting| meeting.measure(context, source, order, sweeper))?;
        let mut pacer = context.pacer(MAX_BLOCK_ROWS * MERGING_COST);
        for (Meeting { a, b }, sums) in meetings.into_iter().zip(sums) {
            for (from, to, sums) in [(a, b, sums.from_a), (b, a, sums.from_b)] {
                for (segment, sums) in to.segments.iter().zip(sums.chunks(from.places.len())) {
                    pacer.step()?;
                    credit(segment.cluster, from.places.start, sums);
                }
            }
        }
        context.advance(1);
    }
    Ok(())
}

fn meetings(circles: &[Vec<Block>], round: usize) -> Result<Vec<Meeting<'_>>> {
    let mut meetings = Vec::new();
    for circle in circles.iter().filter(|circle| 2 * round <= circle.len()) {
        // Halfway round, each pair would come up twice.
        let count = if 2 * round == circle.len() { round } else { circle.len() };
        for place in 0..count {
            memory::push(&mut meetings, Meeting { a: &circle[place], b: &circle[(place + round) % circle.len()] })?;
        }
    }
    Ok(meetings)
}

struct Meeting<'a> {
    a: &'a Block,
    b: &'a Block,
}

/// For a block and itself, the two add up to the whole.
struct MeetingSums {
    /// For each segment of `b`, the summed distance to it from each row of `a`.
    from_a: Vec<f64>,
    /// The same the other way.
    from_b: Vec<f64>,
}

impl Meeting<'_> {
    /// The rows of `b` fill the lanes, and those of `a` stream past them.
    fn measure<T: Float>(
        &self,
        context: &Context,
        source: &dyn Source<T>,
        order: &[u32],
        sweeper: &mut Sweeper<T>,
    ) -> Result<MeetingSums> {
        let Self { a, b } = *self;
        let a_rows = &order[a.places.clone()];
        let b_rows = &order[b.places.clone()];
        let meets_itself = a.places == b.places;
        let mut from_a = memory::zeros(b.segments.len() * a_rows.len())?;
        let mut from_b = memory::zeros(a.segments.len() * b_rows.len())?;
        for lanes in blocks(b_rows.len(), LANES) {
            source.pack(&b_rows[lanes.clone()], &mut sweeper.panel);
            // Within one block, the rows after this panel meet it when they are in the lanes themselves.
            let streamed = if meets_itself { &a_rows[..lanes.end] } else { a_rows };
            let mut lane_sums = Lanes::splat(0.0);
            sweeper.against_panel(context, source, streamed, |place, tile| {
                for Overlap { segment, rows } in a.overlaps(place..place + tile.len()) {
                    vectorized!(|_| add_lanes(&tile[rows.clone()], &mut lane_sums));
                    let ends_segment = place + rows.end == a.segments[segment].rows.end.min(streamed.len());
                    if ends_segment {
                        from_b[segment * b_rows.len()..][lanes.clone()].copy_from_slice(&lane_sums[..lanes.len()]);
                        lane_sums = Lanes::splat(0.0);
                    }
                }
                // The pairs within the panel are there in both orders, so the lanes' sums already hold them all.
                if meets_itself && place >= lanes.start {
                    return;
                }
                for Overlap { segment, rows } in b.overlaps(lanes.clone()) {
                    add_rows(tile, rows, &mut from_a[segment * a_rows.len() + place..]);
                }
            })?;
        }
        Ok(MeetingSums { from_a, from_b })
    }
}
