//! Rows with equal coordinates. No box can tell them apart, so a tree search takes each such group as one heavy row.

use std::hash::Hasher;

use rustc_hash::{FxHashMap, FxHasher};

use crate::distance::geometry::Points;
use crate::distance::search::within::Reference;
use crate::error::{Error, Result};
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::{Context, blocks, rows_per_task};
use crate::random::Random;
use crate::shortcuts::Shortcut;
use crate::simd::LANES;

/// Merging pays once a row has about this many copies, since a leaf is searched whole.
const MANY_COPIES: usize = LANES / 2;
/// Fewer rows than this take little time even as all pairs.
const FEW_ROWS: usize = 4096;
/// Hashing or comparing a coordinate takes about as long as this many kernel terms.
const HASH_COST: usize = 64;

pub struct Repeats {
    /// The first row of each group, in order.
    pub firsts: Vec<u32>,
    /// For each row, the first of its group.
    pub first_of: Vec<u32>,
}

impl Repeats {
    /// `None` if few rows repeat. All blank rows form one group.
    pub fn find<T: Float>(context: &Context, points: &Points<T>) -> Result<Option<Self>> {
        if Shortcut::MergedRepeats.is_taken(seem_many(points)?) { Self::however_few(context, points) } else { Ok(None) }
    }

    /// Like [`Self::find`], for a method that even one large group would slow down.
    pub fn however_few<T: Float>(context: &Context, points: &Points<T>) -> Result<Option<Self>> {
        let repeats = Self::by_hash(context, points)?;
        let any_repeats = repeats.firsts.len() < repeats.first_of.len();
        Ok((any_repeats && repeats.are_equal(context, points)?).then_some(repeats))
    }

    fn by_hash<T: Float>(context: &Context, points: &Points<T>) -> Result<Self> {
        let rows = points.original.rows();
        let size = task_rows(points);
        let mut hashes = memory::zeros::<u64>(rows)?;
        context.map_with(hashes.chunks_mut(size).enumerate(), |buffer, (block, hashes)| {
            for (row, out) in (block * size..).zip(hashes) {
                *out = hash(points, row as u32, buffer)?;
            }
            Ok(())
        })?;
        let mut seen = FxHashMap::default();
        let mut repeats = Self { firsts: Vec::new(), first_of: memory::with_capacity(rows)? };
        for block in blocks(rows, size) {
            context.check()?;
            seen.try_reserve(size).map_err(|_| Error::OutOfMemory("cannot allocate a table of rows".into()))?;
            for row in block {
                let first = *seen.entry(hashes[row]).or_insert(row as u32);
                repeats.first_of.push(first);
                if first as usize == row {
                    memory::push(&mut repeats.firsts, first)?;
                }
            }
        }
        Ok(repeats)
    }

    /// False if two different rows share a hash.
    fn are_equal<T: Float>(&self, context: &Context, points: &Points<T>) -> Result<bool> {
        let found = context.map_with(blocks(self.first_of.len(), task_rows(points)), |pair: &mut Vec<f64>, rows| {
            for row in rows.filter(|&row| self.first_of[row] as usize != row) {
                points.exact_rows(&[row as u32, self.first_of[row]], pair)?;
                let (own, first) = pair.split_at(pair.len() / 2);
                if own.iter().zip(first).any(|(&a, &b)| canonical(a).to_bits() != canonical(b).to_bits()) {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        Ok(!found.contains(&false))
    }

    /// For each row: its group's weight if it is the first, and else 0.
    pub fn summed(&self, weights: Weights) -> Result<Vec<f64>> {
        let mut sums = memory::zeros::<f64>(self.first_of.len())?;
        for (row, &first) in self.first_of.iter().enumerate() {
            sums[first as usize] += weights.of(row);
        }
        Ok(sums)
    }

    /// Gives each row the value of the first of its group.
    pub fn share<V: Copy>(&self, values: &mut [V]) {
        for (row, &first) in self.first_of.iter().enumerate() {
            values[row] = values[first as usize];
        }
    }
}

fn task_rows<T: Float>(points: &Points<T>) -> usize {
    rows_per_task(HASH_COST * points.stored().columns())
}

#[derive(Default)]
struct Buffers {
    values: Vec<f64>,
    reference: Reference,
}

fn hash<T: Float>(points: &Points<T>, row: u32, Buffers { values, reference }: &mut Buffers) -> Result<u64> {
    points.exact_rows(&[row], values)?;
    let mut hasher = FxHasher::default();
    if points.measure().allows.apart_from_itself && reference.distance(points, row, values.iter().copied())? != 0.0 {
        // It lies apart from its copies, so it is in no group.
        hasher.write_u32(row);
    }
    values.iter_mut().for_each(|value| *value = canonical(*value));
    hasher.write(bytemuck::cast_slice(values));
    Ok(hasher.finish())
}

/// With the same bits for both zeros, and for all missing values.
fn canonical(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }
}

/// Among 2√n rows drawn from n, two pairs are equal for each copy that a row has on average.
fn seem_many<T: Float>(points: &Points<T>) -> Result<bool> {
    let rows = points.original.rows();
    if rows < FEW_ROWS {
        return Ok(false);
    }
    let mut random = Random::new(0, 0);
    let mut buffer = Buffers::default();
    let drawn = (0..2 * rows.isqrt()).map(|_| hash(points, random.below(rows) as u32, &mut buffer));
    let mut hashes = drawn.collect::<Result<Vec<u64>>>()?;
    hashes.sort_unstable();
    let equal_pairs: usize = hashes.chunk_by(|a, b| a == b).map(|equal| equal.len() * (equal.len() - 1) / 2).sum();
    Ok(equal_pairs >= 2 * MANY_COPIES)
}
