//! One block's share of the silhouette of rows that lie in many blocks.

use super::Clusters;
use super::direct::add_lanes;
use super::means::{self, Means};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes};
use crate::vectorized;

/// Fills `out` with each query's summed distance to each cluster. Queries that lie close together share a `region`.
pub fn cluster_sums<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    clusters: &Clusters,
    (queries, regions): (&[u32], &[u32]),
    mut out: &mut [f64],
) -> Result<()> {
    let count = clusters.groups.count();
    if let Some(points) = source.points().filter(|points| means::give_sums(points.measure.metric)) {
        let (means, mut scratch, mut left) = (Means::new(context, points, clusters)?, Default::default(), queries);
        for run in regions.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(4 * LANES)) {
            context.check()?;
            means.sums(clusters, &left[..run.len()], &mut scratch, |place, cluster, sum| {
                out[place * count + cluster] = sum
            });
            (left, out) = (&left[run.len()..], &mut out[run.len() * count..]);
        }
        return Ok(());
    }
    context.map_with(
        queries.chunks(LANES).zip(out.chunks_mut(LANES * count)),
        |sweeper: &mut Sweeper<T>, (queries, out)| {
            source.pack(queries, &mut sweeper.panel);
            for cluster in 0..count {
                let mut sums = Lanes::splat(0.0);
                let add = |_, tile: &mut [Lanes<T>]| vectorized!(|_| add_lanes(tile, &mut sums));
                sweeper.against_panel(context, source, clusters.groups.members(cluster), add)?;
                out.chunks_mut(count).zip(sums.iter()).for_each(|(out, &sum)| out[cluster] = sum);
            }
            Ok(())
        },
    )?;
    Ok(())
}
