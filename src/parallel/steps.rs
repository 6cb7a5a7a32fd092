//! Serial work over very many items, in steps between which the job can be cancelled.

use std::cmp::Ordering;
use std::ops::Range;

use crate::error::Result;
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::random::Random;

/// Some milliseconds of work, even if every item misses the cache.
const ITEMS_PER_STEP: usize = 1 << 16;
/// The standard library sorts this many items in some tens of milliseconds.
const SORTED_AT_ONCE: usize = 1 << 20;
/// The median of this many items splits the rest nearly in half.
const PIVOT_SAMPLE: usize = 63;

/// `0..len` in consecutive pieces, each of which is an error if the job is cancelled.
pub fn over(context: &Context, len: usize) -> impl Iterator<Item = Result<Range<usize>>> {
    blocks(len, ITEMS_PER_STEP).map(|step| context.check().map(|()| step))
}

/// The `item` for each place in `0..len`.
pub fn tabulate<E>(context: &Context, len: usize, mut item: impl FnMut(usize) -> E) -> Result<Vec<E>> {
    let mut items = memory::with_capacity(len)?;
    for step in over(context, len) {
        items.extend(step?.map(&mut item));
    }
    Ok(items)
}

pub fn filled<E: Copy>(context: &Context, value: E, len: usize) -> Result<Vec<E>> {
    tabulate(context, len, |_| value)
}

/// The sum of the `term` for each of `items`, in order.
pub fn sum<E>(context: &Context, items: &[E], term: impl Fn(&E) -> f64) -> Result<f64> {
    let mut sum = 0.0;
    for step in over(context, items.len()) {
        for item in &items[step?] {
            sum += term(item);
        }
    }
    Ok(sum)
}

/// Sorts in place. Equal items come in any order.
pub fn sort<E: Copy>(context: &Context, items: &mut [E], order: impl Fn(&E, &E) -> Ordering + Copy) -> Result<()> {
    sort_in_pieces(context, items, SORTED_AT_ONCE, order)
}

/// Quicksort, down to pieces of at most `piece` items.
fn sort_in_pieces<E: Copy>(
    context: &Context,
    items: &mut [E],
    piece: usize,
    order: impl Fn(&E, &E) -> Ordering + Copy,
) -> Result<()> {
    if items.len() <= piece {
        items.sort_unstable_by(order);
        return Ok(());
    }
    if is_sorted(context, items, order)? {
        return Ok(());
    }
    let pivot = choose_pivot(items, order);
    let mut split = move_to_front(context, items, |item| order(item, &pivot).is_lt())?;
    if split == 0 {
        // The pivot is the least, so its equals are the front, and need no sorting.
        split = move_to_front(context, items, |item| order(item, &pivot).is_le())?;
    } else {
        sort_in_pieces(context, &mut items[..split], piece, order)?;
    }
    context.check()?;
    sort_in_pieces(context, &mut items[split..], piece, order)
}

fn is_sorted<E>(context: &Context, items: &[E], order: impl Fn(&E, &E) -> Ordering) -> Result<bool> {
    for step in over(context, items.len() - 1) {
        if step?.any(|place| order(&items[place], &items[place + 1]).is_gt()) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Drawn at random, since evenly spaced items could all be alike in data that has a period.
fn choose_pivot<E: Copy>(items: &[E], order: impl Fn(&E, &E) -> Ordering) -> E {
    let mut random = Random::new(0, items.len());
    let mut sample: [E; PIVOT_SAMPLE] = std::array::from_fn(|_| items[random.below(items.len())]);
    *sample.select_nth_unstable_by(PIVOT_SAMPLE / 2, order).1
}

/// Returns how many items are `wanted`. It swaps every item, since a branch could not be foreseen.
fn move_to_front<E>(context: &Context, items: &mut [E], wanted: impl Fn(&E) -> bool) -> Result<usize> {
    let mut front = 0;
    for step in over(context, items.len()) {
        for place in step? {
            let is_wanted = wanted(&items[place]);
            items.swap(front, place);
            front += usize::from(is_wanted);
        }
    }
    Ok(front)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parallel::unwatched;

    #[test]
    fn sorting_in_pieces_agrees_with_sorting_at_once() {
        let mut random = Random::new(1, 0);
        for distinct in [1, 2, 7, 1 << 30] {
            let mut items: Vec<usize> = (0..5000).map(|_| random.below(distinct)).collect();
            let mut expected = items.clone();
            expected.sort();
            unwatched(1, |context| sort_in_pieces(context, &mut items, 20, usize::cmp)).unwrap();
            assert_eq!(items, expected);
        }
    }
}
