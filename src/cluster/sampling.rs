//! Priority sampling (Duffield, Lund and Thorup 2007): a row's priority is its weight over a uniform draw, and the
//! highest priorities are the sample. Samples of blocks merge, and sums over a sample estimate those over all rows.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::random::Random;

/// Rows that one task draws for. Most of so many are turned away by one comparison.
const TASK_ROWS: usize = 1 << 18;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Drawn {
    pub row: usize,
    pub weight: f64,
    pub priority: f64,
}

/// Sorts the `count` items of highest priority to the front, and drops the others.
pub fn keep_highest<E>(items: &mut Vec<E>, count: usize, drawn: impl Fn(&E) -> &Drawn) {
    let order = |a: &E, b: &E| drawn(b).priority.total_cmp(&drawn(a).priority).then(drawn(a).row.cmp(&drawn(b).row));
    if items.len() > count {
        items.select_nth_unstable_by(count, order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}

/// The `count` highest among `rows` rows, which are numbered from `first` on. `weight` takes a place among them.
pub fn draw(
    context: &Context,
    first: usize,
    rows: usize,
    weight: impl Fn(usize) -> f64 + Sync,
    count: usize,
    seed: u64,
) -> Result<Vec<Drawn>> {
    let parts = context.sized(64 * rows).map(blocks(rows, TASK_ROWS), |places| {
        let mut random = Random::new(seed, first + places.start);
        let mut kept = memory::with_capacity(places.len().min(2 * count))?;
        let mut threshold = -1.0;
        for place in places {
            let weight = weight(place);
            let uniform = 1.0 - random.unit();
            if weight > threshold * uniform {
                kept.push(Drawn { row: first + place, weight, priority: weight / uniform });
            }
            if kept.len() == 2 * count {
                let by_priority = |a: &Drawn, b: &Drawn| b.priority.total_cmp(&a.priority);
                threshold = kept.select_nth_unstable_by(count - 1, by_priority).1.priority;
                kept.truncate(count);
            }
        }
        Ok(kept)
    })?;
    let mut drawn = memory::joined(&parts)?;
    keep_highest(&mut drawn, count, |drawn| drawn);
    Ok(drawn)
}
