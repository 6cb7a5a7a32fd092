//! Clusters as a condensed matrix of their distances, which merges update (Lance and Williams 1967).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::super::distinct::Distinct;
use super::Rule;
use super::rounds::{Clusters, Nearest};
use crate::distance::source::{Source, Sweeper};
use crate::error::{Error, Result};
use crate::float::Float;
use crate::memory;
use crate::parallel::{Context, blocks};
use crate::simd::{LANES, prefetch_line};

/// Reading an entry from memory takes about as long as this many kernel terms.
const ENTRY_COST: usize = 256;
/// Clusters that one task takes through the matrix together, so that their columns share pages and cache lines.
const TASK_CLUSTERS: usize = 512;
/// About how many reads from memory a core keeps under way.
const MISSES_AT_ONCE: usize = 32;
const UNPAIRED: u32 = u32::MAX;

pub struct Distances {
    rule: Rule,
    /// The bits of the costs of the pairs (a, b) with a < b, a after a. Threads write apart, but not in slices.
    entries: Vec<AtomicU64>,
    weights: Vec<f64>,
    alive: Vec<u32>,
    /// During a merge: the other of each cluster's pair.
    partners: Vec<u32>,
}

/// A cluster's cost to another, and what that other weighs.
#[derive(Clone, Copy)]
struct Side {
    cost: f64,
    weight: f64,
}

/// Two clusters that merge.
struct Pair {
    parts: [u32; 2],
    weights: [f64; 2],
    within: f64,
}

impl Distances {
    pub fn new<T: Float>(context: &Context, source: &dyn Source<T>, distinct: &Distinct, rule: Rule) -> Result<Self> {
        let rows = &distinct.rows;
        let pairs = rows.len() * (rows.len() - 1) / 2;
        let matrix = Self {
            rule,
            entries: memory::zeros(pairs).map_err(|_| too_large(rule, rows.len(), pairs))?,
            weights: memory::collected(rows.iter().map(|&row| distinct.weights().of(row as usize)))?,
            alive: memory::collected(0..rows.len() as u32)?,
            partners: memory::filled(UNPAIRED, rows.len())?,
        };
        context.begin("distances", rows.len());
        context.map_with(blocks(rows.len(), LANES), |sweeper: &mut Sweeper<T>, block| {
            let first = block.start;
            sweeper.sweep(context, source, &rows[block.clone()], &rows[first..], |place, lanes, tile| {
                for (a, distances) in (first + place..).zip(tile) {
                    let others = (first + lanes.start).max(a + 1)..first + lanes.end;
                    matrix.store_run(a, others.start, &distances[others.start - first - lanes.start..][..others.len()]);
                }
            })?;
            context.advance(block.len());
            Ok(())
        })?;
        Ok(matrix)
    }

    /// From the row `a` to consecutive later rows.
    fn store_run<T: Float>(&self, a: usize, first: usize, distances: &[T]) {
        for ((b, entry), distance) in (first..).zip(&self.entries[self.place(a, first)..]).zip(distances) {
            let mut cost = distance.to_f64();
            if self.rule == Rule::Ward {
                cost *= cost * 2.0 / (self.weights[a].recip() + self.weights[b].recip());
            }
            entry.store(cost.to_bits(), Relaxed);
        }
    }

    #[inline(always)]
    fn place(&self, low: usize, high: usize) -> usize {
        low * (2 * self.weights.len() - low - 1) / 2 + (high - low - 1)
    }

    #[inline(always)]
    fn entry(&self, a: u32, b: u32) -> &AtomicU64 {
        &self.entries[self.place(a.min(b) as usize, a.max(b) as usize)]
    }

    #[inline(always)]
    fn cost(&self, a: u32, b: u32) -> f64 {
        f64::from_bits(self.entry(a, b).load(Relaxed))
    }

    /// The cost to a merged pair that was `within` apart, of a cluster with this `weight` and these `sides` to it.
    /// Weights become shares first, since a tiny weight times a cost could underflow.
    #[inline(always)]
    fn combined(&self, [a, b]: [Side; 2], within: f64, weight: f64) -> f64 {
        match self.rule {
            Rule::Complete => a.cost.max(b.cost),
            Rule::Single => a.cost.min(b.cost),
            Rule::Average => {
                let share = |part: f64| part / (a.weight + b.weight);
                share(a.weight) * a.cost + share(b.weight) * b.cost
            }
            Rule::Ward => {
                let share = |part: f64| part / (a.weight + b.weight + weight);
                (share(a.weight + weight) * a.cost + share(b.weight + weight) * b.cost - share(weight) * within)
                    .max(0.0)
            }
        }
    }

    #[inline(always)]
    fn cost_to_pair(&self, cluster: u32, pair: &Pair) -> Side {
        let side = |part: usize| Side { cost: self.cost(cluster, pair.parts[part]), weight: pair.weights[part] };
        let weight = self.weights[cluster as usize];
        Side { cost: self.combined([side(0), side(1)], pair.within, weight), weight }
    }

    /// Writes the cost from a cluster to a merged `pair`. Of two merged pairs, the lower does that.
    #[inline(always)]
    fn update(&self, cluster: u32, pair: &Pair) {
        let partner = self.partners[cluster as usize];
        let cost = if partner == UNPAIRED {
            self.cost_to_pair(cluster, pair).cost
        } else if cluster < pair.parts[0] {
            let sides = [self.cost_to_pair(cluster, pair), self.cost_to_pair(partner, pair)];
            self.combined(sides, self.cost(cluster, partner), pair.weights[0] + pair.weights[1])
        } else {
            return;
        };
        self.entry(cluster, pair.parts[0]).store(cost.to_bits(), Relaxed);
    }

    /// Each entry is reached along its row: that of the cluster for later pairs, and that of the pair for earlier ones.
    fn update_all(&self, context: &Context, clusters: &[u32], pairs: &[Pair]) -> Result<()> {
        let earlier = |cluster: u32| pairs.partition_point(|pair| pair.parts[0] < cluster);
        for (place, &cluster) in clusters.iter().enumerate() {
            let ahead = clusters.get(place + rows_ahead(pairs.len())).copied().unwrap_or(cluster);
            for pair in &pairs[earlier(cluster)..] {
                pair.parts.into_iter().for_each(|part| self.prefetch(ahead, part));
                self.update(cluster, pair);
            }
        }
        context.check()?;
        for pair in &pairs[..earlier(clusters[clusters.len() - 1])] {
            let later = &clusters[clusters.partition_point(|&cluster| cluster <= pair.parts[0])..];
            for (place, &cluster) in later.iter().enumerate() {
                self.prefetch(later.get(place + MISSES_AT_ONCE).copied().unwrap_or(cluster), pair.parts[1]);
                self.update(cluster, pair);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, a: u32, b: u32) {
        if a < b {
            prefetch_line(&self.entries, self.place(a as usize, b as usize));
        }
    }

    fn nearest_of(&self, context: &Context, queries: &[u32]) -> Result<Vec<Nearest>> {
        let mut found = vec![Nearest::NONE; queries.len()];
        let mut first_later = 0;
        for (place, &cluster) in self.alive.iter().enumerate() {
            first_later += usize::from(queries[first_later] == cluster);
            if first_later == queries.len() {
                break;
            }
            let row = self.row(cluster);
            let ahead = self.alive.get(place + rows_ahead(queries.len())).copied().unwrap_or(cluster);
            for (&query, nearest) in queries[first_later..].iter().zip(&mut found[first_later..]) {
                self.prefetch(ahead, query);
                nearest.offer(query, Nearest { cluster, cost: row(query) });
            }
        }
        for (&query, nearest) in queries.iter().zip(&mut found) {
            context.check()?;
            let row = self.row(query);
            for &cluster in &self.alive[self.alive.partition_point(|&cluster| cluster <= query)..] {
                nearest.offer(query, Nearest { cluster, cost: row(cluster) });
            }
        }
        Ok(found)
    }

    /// The costs from a cluster to later ones.
    #[inline(always)]
    fn row(&self, cluster: u32) -> impl Fn(u32) -> f64 {
        let entries = &self.entries[self.place(cluster as usize, cluster as usize + 1)..];
        move |later| f64::from_bits(entries[(later - cluster - 1) as usize].load(Relaxed))
    }
}

/// How many rows ahead to ask for entries, where so many are read from each row.
fn rows_ahead(entries: usize) -> usize {
    MISSES_AT_ONCE.div_ceil(entries.max(1))
}

impl Clusters for Distances {
    fn nearest(&mut self, context: &Context, queries: &[u32]) -> Result<Vec<Nearest>> {
        let context = context.sized(queries.len() * self.alive.len() * ENTRY_COST);
        let size = queries.len().div_ceil(4).clamp(1, TASK_CLUSTERS);
        memory::joined(&context.map(queries.chunks(size), |queries| self.nearest_of(&context, queries))?)
    }

    fn merge(&mut self, context: &Context, pairs: &[[u32; 2]]) -> Result<()> {
        for &[kept, gone] in pairs {
            self.partners[kept as usize] = gone;
            self.partners[gone as usize] = kept;
        }
        self.alive.retain(|&cluster| self.partners[cluster as usize] > cluster);
        let context = context.sized(pairs.len() * self.alive.len() * ENTRY_COST);
        let described = memory::collected(pairs.iter().map(|&parts| Pair {
            parts,
            weights: parts.map(|part| self.weights[part as usize]),
            within: self.cost(parts[0], parts[1]),
        }))?;
        context.map(self.alive.chunks(TASK_CLUSTERS), |clusters| self.update_all(&context, clusters, &described))?;
        for &[kept, gone] in pairs {
            self.weights[kept as usize] += self.weights[gone as usize];
            self.partners[kept as usize] = UNPAIRED;
        }
        Ok(())
    }
}

fn too_large(rule: Rule, rows: usize, pairs: usize) -> Error {
    Error::OutOfMemory(format!(
        "'{}' linkage under this metric keeps the distances of all pairs of {rows} rows, and their {:.1} GB do not fit; \
         'ward' on rows, 'single', and 'average' under 'cosine' or 'sqeuclidean' take linear memory",
        <&str>::from(rule),
        pairs as f64 * 8e-9,
    ))
}
