//! The sums over a contingency table from which the agreement scores follow.

use super::contingency::{Contingency, Dense};
use super::labels::Labels;
use crate::error::Result;
use crate::matrix::Weights;
use crate::parallel::Context;

/// Ordered pairs of different rows, by whether the first and the second labelling put them together (Hubert and
/// Arabie 1985).
pub fn pair_counts(context: &Context, sides: [Labels; 2], weights: Weights) -> Result<[[u128; 2]; 2]> {
    // Whole weights can stand for more rows than 32 bits count.
    fn weighted(sizes: impl Iterator<Item = f64>) -> u128 {
        sizes.map(|size| u128::from(size as u64)).map(|size| size * size - size).sum()
    }
    let counted = |sizes: &[u32]| {
        u128::from(sizes.iter().map(|&size| u64::from(size) * u64::from(size.wrapping_sub(1))).sum::<u64>())
    };
    let [all, both, first, second] = if let Some(Dense { counts, totals, .. }) = Dense::new(context, sides, weights)? {
        [&[sides[0].count() as u32], &counts[..], &totals[0], &totals[1]].map(counted)
    } else {
        let Contingency { sizes, cells, .. } = Contingency::sparsely(context, sides, weights)?;
        let [first, second] = sizes.each_ref().map(|sizes| weighted(sizes.iter().copied()));
        [weighted([sizes[0].iter().sum()].into_iter()), weighted(cells.iter().map(|&(_, count)| count)), first, second]
    };
    Ok([[all + both - first - second, second - both], [first - both, both]])
}

/// The mutual information and each side's entropy, in nats.
pub fn information(table: &Contingency) -> (f64, [f64; 2]) {
    let sizes = &table.sizes;
    let rows: f64 = sizes[0].iter().sum();
    let used = table.cells.iter().filter(|&&(_, count)| count > 0.0);
    let shared =
        used.map(|&([a, b], count)| term(count, sizes[0][a as usize], sizes[1][b as usize], rows)).sum::<f64>();
    let entropy = |sizes: &Vec<f64>| sizes.iter().map(|&size| term(size, size, size, rows)).sum::<f64>().abs();
    (if shared > 0.0 { shared } else { 0.0 }, sizes.each_ref().map(entropy))
}

/// What a cell of `count` rows adds to the mutual information.
fn term(count: f64, class: f64, other_class: f64, rows: f64) -> f64 {
    if count > 0.0 { count / rows * ((count * rows) / (class * other_class)).ln() } else { 0.0 }
}

/// The mean mutual information of random labellings with the same class sizes (Vinh, Epps and Bailey 2010).
pub fn expected_information(context: &Context, table: &Contingency) -> Result<f64> {
    // Classes of one size add the same, and there are fewer than √(2n) sizes.
    let [left, right] = [0, 1].map(|side| {
        let mut sizes = table.sizes[side].clone();
        sizes.sort_unstable_by(f64::total_cmp);
        sizes.chunk_by(|a, b| a == b).map(|equal| (equal[0], equal.len() as f64)).collect::<Vec<_>>()
    });
    let rows: f64 = left.iter().map(|(size, times)| size * times).sum();
    let sums = context.map(left, |(a, times)| {
        Ok(times * right.iter().map(|&(b, times)| times * expected_term(a, b, rows)).sum::<f64>())
    })?;
    Ok(sums.into_iter().sum())
}

/// Walks the hypergeometric distribution outward from its mode, until the rest is below rounding.
fn expected_term(a: f64, b: f64, rows: f64) -> f64 {
    let mode = ((a + 1.0) * (b + 1.0) / (rows + 2.0)).floor();
    let (mut total, mut sum) = (1.0, term(mode, a, b, rows));
    for step in [1.0, -1.0] {
        let (mut count, mut chance) = (mode, 1.0);
        while chance > 1e-18 {
            let rest = rows - a - b + count;
            chance *= if step > 0.0 {
                (a - count) * (b - count) / ((count + 1.0) * (rest + 1.0))
            } else {
                count * rest / ((a - count + 1.0) * (b - count + 1.0))
            };
            count += step;
            (total, sum) = (total + chance, sum + chance * term(count, a, b, rows));
        }
    }
    sum / total
}
