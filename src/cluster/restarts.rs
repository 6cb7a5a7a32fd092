//! The best of several runs from different starts.

use crate::error::Result;
use crate::parallel::{Context, blocks};
use crate::random::Random;

/// Up to this many rows, whole runs side by side use threads better than the steps of one run do.
const FEW_ROWS: usize = 30_000;
/// Runs side by side: enough to balance, and few enough to hold all their results.
const RUNS_AT_ONCE: usize = 64;

/// The run with the lowest `loss`; the first of equals.
pub fn best_of<R: Send>(
    context: &Context,
    (runs, seed): (usize, u64),
    rows: usize,
    run: impl Fn(&Context, &mut Random) -> Result<R> + Sync,
    loss: impl Fn(&R) -> f64,
) -> Result<R> {
    if runs == 1 {
        return run(context, &mut Random::new(seed, 0));
    }
    context.begin("restarts", runs);
    let at_once = if rows <= FEW_ROWS { RUNS_AT_ONCE } else { 1 };
    let mut best: Option<R> = None;
    for batch in blocks(runs, at_once) {
        let results = context.map(batch, |index| {
            let result = run(&context.quiet(), &mut Random::new(seed, index))?;
            context.advance(1);
            Ok(result)
        })?;
        best = best.into_iter().chain(results).min_by(|a, b| loss(a).total_cmp(&loss(b)));
    }
    Ok(best.expect("there is at least one run"))
}
