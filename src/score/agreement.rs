//! The sums over a contingency table from which the agreement scores follow.

use super::contingency::{Cell, Contingency, Dense};
use super::labels::Labels;
use crate::error::Result;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::steps;
use crate::parallel::{Context, Pacer};

/// A count that is this much less likely than the likeliest adds less than a rounding, and so do all beyond it.
const NEGLIGIBLE_CHANCE: f64 = 1e-18;
/// About how many kernel terms a logarithm and a few divisions cost.
const LOGARITHM_COST: usize = 500;

/// Ordered pairs of different rows.
struct Pairs {
    all: u128,
    together_in_first: u128,
    together_in_second: u128,
    together_in_both: u128,
}

impl Pairs {
    fn of_dense(table: &Dense, rows: usize) -> Self {
        // Rows are counted in 32 bits, so their pairs fit in 64, which vectorises.
        let within = |size: &u32| u64::from(*size) * u64::from(size.wrapping_sub(1));
        let within_each = |sizes: &[u32]| u128::from(sizes.iter().map(within).sum::<u64>());
        Self {
            all: within_each(&[rows as u32]),
            together_in_first: within_each(&table.totals[0]),
            together_in_second: within_each(&table.totals[1]),
            together_in_both: within_each(&table.counts),
        }
    }

    fn of_sparse(context: &Context, table: &Contingency) -> Result<Self> {
        Ok(Self {
            all: pairs_within(table.rows(context)?),
            together_in_first: pairs_within_each(context, &table.sizes[0], |&size| size)?,
            together_in_second: pairs_within_each(context, &table.sizes[1], |&size| size)?,
            together_in_both: pairs_within_each(context, &table.cells, |cell| cell.count)?,
        })
    }
}

/// Whole weights can stand for more rows than 32 bits count.
fn pairs_within(size: f64) -> u128 {
    let size = u128::from(size as u64);
    size * size - size
}

fn pairs_within_each<G>(context: &Context, groups: &[G], size: impl Fn(&G) -> f64) -> Result<u128> {
    let mut pairs = 0;
    for step in steps::over(context, groups.len()) {
        pairs += groups[step?].iter().map(&size).map(pairs_within).sum::<u128>();
    }
    Ok(pairs)
}

/// Ordered pairs of different rows, by whether the first and the second labelling put them together (Hubert and
/// Arabie 1985).
pub fn pair_counts(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<[[u128; 2]; 2]> {
    let pairs = match Dense::new(context, sides, weights)? {
        Some(dense) => Pairs::of_dense(&dense, sides[0].count()),
        None => Pairs::of_sparse(context, &Contingency::sparsely(context, sides, weights)?)?,
    };
    let both = pairs.together_in_both;
    let only_first = pairs.together_in_first - both;
    let only_second = pairs.together_in_second - both;
    let neither = pairs.all - only_first - only_second - both;
    Ok([[neither, only_second], [only_first, both]])
}

/// In nats.
pub struct Information {
    pub mutual: f64,
    /// Of each side.
    pub entropies: [f64; 2],
}

pub fn information(context: &Context, table: &Contingency) -> Result<Information> {
    let [first, second] = &table.sizes;
    let rows = table.rows(context)?;
    let of_cell = |cell: &Cell| term(cell.count, first[cell.row as usize], second[cell.column as usize], rows);
    let mutual = steps::sum(context, &table.cells, of_cell)?;
    // A labelling's entropy is its information about itself.
    let entropy = |sizes| steps::sum(context, sizes, |&size| term(size, size, size, rows)).map(f64::abs);
    Ok(Information {
        // Rounding can leave it just below zero.
        mutual: if mutual > 0.0 { mutual } else { 0.0 },
        entropies: [entropy(first)?, entropy(second)?],
    })
}

/// What a cell of `count` rows adds to the mutual information, where its two classes have the sizes `a` and `b`.
fn term(count: f64, a: f64, b: f64, rows: f64) -> f64 {
    if count > 0.0 { count / rows * ((count * rows) / (a * b)).ln() } else { 0.0 }
}

/// So many `classes` have the same `size`.
struct EqualClasses {
    size: f64,
    classes: f64,
}

/// The mean mutual information of random labellings with the same class sizes (Vinh, Epps and Bailey 2010).
pub fn expected_information(context: &Context, table: &Contingency) -> Result<f64> {
    // Classes of one size add the same, and there are fewer than √(2n) sizes.
    let first = group_by_size(context, &table.sizes[0])?;
    let second = group_by_size(context, &table.sizes[1])?;
    let rows: f64 = first.iter().map(|equal| equal.size * equal.classes).sum();
    let sums = context.map(first, |a| {
        let mut pacer = context.pacer(LOGARITHM_COST);
        let mut sum = 0.0;
        for b in &second {
            sum += b.classes * expected_term(&mut pacer, a.size, b.size, rows)?;
        }
        Ok(a.classes * sum)
    })?;
    Ok(sums.into_iter().sum())
}

fn group_by_size(context: &Context, sizes: &[f64]) -> Result<Vec<EqualClasses>> {
    let mut sizes = steps::tabulate(context, sizes.len(), |class| sizes[class])?;
    steps::sort(context, &mut sizes, f64::total_cmp)?;
    let mut groups = Vec::new();
    for equal in sizes.chunk_by(|a, b| a == b) {
        memory::push(&mut groups, EqualClasses { size: equal[0], classes: equal.len() as f64 })?;
    }
    Ok(groups)
}

/// The mean [`term`] of classes of the sizes `a` and `b`, whose overlap is hypergeometric.
///
/// It walks up and then down from the mode, with chances relative to the mode's, and so needs no factorials.
fn expected_term(pacer: &mut Pacer, a: f64, b: f64, rows: f64) -> Result<f64> {
    let mode = ((a + 1.0) * (b + 1.0) / (rows + 2.0)).floor();
    let mut total_chance = 1.0;
    let mut sum = term(mode, a, b, rows);
    for direction in [1.0, -1.0] {
        let mut count = mode;
        let mut chance = 1.0;
        while chance > NEGLIGIBLE_CHANCE {
            pacer.step()?;
            let in_neither = rows - a - b + count;
            chance *= if direction > 0.0 {
                (a - count) * (b - count) / ((count + 1.0) * (in_neither + 1.0))
            } else {
                count * in_neither / ((a - count + 1.0) * (b - count + 1.0))
            };
            count += direction;
            total_chance += chance;
            sum += chance * term(count, a, b, rows);
        }
    }
    Ok(sum / total_chance)
}
