//! The definition as it stands: 64 rows in the lanes, and all clusters streamed past them.

use std::ops::Range;

use super::{Clusters, Parts};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, first_lanes};
use crate::vectorized;

pub fn silhouette<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    queries: &[u32],
) -> Result<Vec<Parts>> {
    let mut parts = vec![Parts::START; queries.len()];
    context.begin("silhouette", queries.len());
    let tasks = queries.chunks(LANES).zip(parts.chunks_mut(LANES));
    context.map_with(tasks, |sweeper: &mut Sweeper<T>, (queries, parts)| {
        let (mut cluster, mut sums, mut own) = (0, Lanes::splat(0.0), Lanes::splat(u32::MAX));
        own.iter_mut().zip(queries).for_each(|(own, &row)| *own = clusters.labels[row as usize]);
        let (mut own_sums, mut best, mut neighbors) = (Lanes::splat(0.0), Lanes::splat(f64::INFINITY), Lanes::splat(0));
        sweeper.sweep(context, source, &clusters.groups.order, queries, |mut place, _, tile| {
            let mut tile = &*tile;
            vectorized!(|_| while !tile.is_empty() {
                let left = clusters.groups.span(cluster).end - place;
                let run;
                (run, tile) = tile.split_at(left.min(tile.len()));
                add_lanes(run, &mut sums);
                place += run.len();
                if run.len() == left {
                    for lane in 0..LANES {
                        let is_own = own[lane] == cluster as u32;
                        let mean = if is_own { f64::INFINITY } else { sums[lane] / clusters.size(cluster) };
                        own_sums[lane] = if is_own { sums[lane] } else { own_sums[lane] };
                        neighbors[lane] = if mean < best[lane] { cluster as u32 } else { neighbors[lane] };
                        best[lane] = best[lane].lesser(mean);
                    }
                    (cluster, sums) = (cluster + 1, Lanes::splat(0.0));
                }
            })
        })?;
        for (lane, parts) in parts.iter_mut().enumerate() {
            *parts = Parts { own_sum: own_sums[lane], b: best[lane], neighbor: neighbors[lane] };
        }
        context.advance(queries.len());
        Ok(())
    })?;
    Ok(parts)
}

/// Adds a tile's rows to each lane's sum. Only the few rows of one tile are added in their own width.
#[inline(always)]
pub fn add_lanes<T: Float>(tile: &[Lanes<T>], sums: &mut Lanes<f64>) {
    let mut short = Lanes::splat(T::ZERO);
    for row in tile {
        for lane in 0..LANES {
            short[lane] += row[lane];
        }
    }
    for lane in 0..LANES {
        sums[lane] += short[lane].to_f64();
    }
}

/// Adds some `lanes` of a tile to each row's sum.
pub fn add_rows<T: Float>(tile: &[Lanes<T>], lanes: Range<usize>, sums: &mut [f64]) {
    let wanted = first_lanes(lanes.end) & !first_lanes(lanes.start);
    vectorized!(|simd| for (row, sum) in tile.iter().zip(sums) {
        *sum += if wanted == u64::MAX { row.sum(simd) } else { row.only(simd, wanted).sum(simd) }.to_f64();
    })
}
