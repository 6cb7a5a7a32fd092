//! Rows that differ by less than their coordinates' rounding. Float32 leaves every pair of such a clump in doubt, and
//! settling them all would take quadratic time.

use crate::distance::geometry::Points;
use crate::distance::search::within::Shell;
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::random::Random;

/// Among 2√n rows drawn from n, this many ordered pairs are close if a row has about 16 others in its clump.
const MANY_PAIRS: usize = 64;
/// Fewer rows than this take little time even if all pairs are settled.
const FEW_ROWS: usize = 1024;

/// The same rows in float64, if the source has float32 points with large clumps.
pub fn widened<'a, T: Float>(context: &Context, source: &'a dyn Source<T>) -> Result<Option<Points<'a, f64>>> {
    let is_rounded = |points: &&Points<T>| T::IS_SINGLE && points.rounding() > 0.0 && source.rows() >= FEW_ROWS;
    let Some(points) = source.points().filter(is_rounded) else { return Ok(None) };
    let mut random = Random::new(0, 0);
    let mut drawn: Vec<u32> = (0..2 * source.rows().isqrt()).map(|_| random.below(source.rows()) as u32).collect();
    drawn.sort_unstable();
    drawn.dedup();
    // A search keeps what lies within a few shells of its limit.
    let limit = T::from_f64(points.measure().squared_at(4.0 * Shell::new(points, 0.0).outer));
    let mut close = 0;
    Sweeper::default().sweep(context, &points.squared(), &drawn, &drawn, |_, lanes, tile| {
        close += tile.iter().flat_map(|values| &values[..lanes.len()]).filter(|&&value| value <= limit).count();
    })?;
    // Each row is close to itself.
    (close >= drawn.len() + MANY_PAIRS).then(|| points.plan.points(context, points.original)).transpose()
}
