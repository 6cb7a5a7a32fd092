//! Merges all reciprocal nearest pairs in rounds (Sumengen and others 2021).
//!
//! A cluster whose nearest has merged searches again only once another points at it. That follows every
//! nearest-neighbour chain at once (Murtagh 1983), so a cluster that is the nearest of many costs no more than others.

use super::super::Edge;
use super::Rule;
use crate::error::Result;
use crate::matrix::all_ids;
use crate::memory;
use crate::parallel::{Context, steps};

/// Clusters by number. One that merges into another is gone, and the other keeps its number.
pub trait Clusters {
    /// The nearest other cluster of each of `queries`, which are sorted.
    fn nearest(&mut self, context: &Context, queries: &[u32]) -> Result<Vec<Nearest>>;

    /// Merges the second of each pair into the first. They are sorted by the first.
    fn merge(&mut self, context: &Context, pairs: &[[u32; 2]]) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Nearest {
    pub cluster: u32,
    /// The height of their merge; under Ward's rule, its square.
    pub cost: f64,
}

impl Nearest {
    pub const NONE: Self = Self { cluster: u32::MAX, cost: f64::INFINITY };

    /// Takes `other` as the nearest of `query` if it is.
    #[inline(always)]
    pub fn offer(&mut self, query: u32, other: Self) {
        if other.cost <= self.cost && (other.cost < self.cost || lot(query, other.cluster) < lot(query, self.cluster)) {
            *self = other;
        }
    }
}

/// Breaks ties alike from both sides. If they went to the lowest number, all would point at one, and one pair would
/// merge in each round.
fn lot(a: u32, b: u32) -> u64 {
    // The odd constant is 2⁶⁴ over the golden ratio. Each step can be undone, so no two pairs draw the same lot.
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mix(mix(u64::from(a.min(b)) << 32 | u64::from(a.max(b))))
}

#[derive(Clone, Copy)]
struct State {
    nearest: Nearest,
    /// The round in which it last searched, and that in which it last took part in a merge.
    searched: u32,
    merged: u32,
    /// That of its last merge.
    height: f64,
    is_gone: bool,
    is_asked: bool,
}

/// A look at all clusters takes less time than one search for every so many of them.
const CLUSTERS_PER_SEARCH: usize = 256;

struct Chains<'a> {
    rule: Rule,
    rows: &'a [u32],
    states: Vec<State>,
    round: u32,
    /// What this round has come to: the pairs that merge, and the clusters that search in the next.
    pairs: Vec<[u32; 2]>,
    asked: Vec<u32>,
    edges: Vec<Edge>,
}

/// Cluster c starts as the row `rows[c]`.
pub fn edges(context: &Context, mut clusters: impl Clusters, rows: &[u32], rule: Rule) -> Result<Vec<Edge>> {
    let new = State { nearest: Nearest::NONE, searched: 0, merged: 0, height: 0.0, is_gone: false, is_asked: true };
    let mut chains = Chains {
        rule,
        rows,
        states: memory::filled(new, rows.len())?,
        round: 0,
        pairs: memory::with_capacity(rows.len() / 2)?,
        asked: all_ids(rows.len())?,
        edges: memory::with_capacity(rows.len())?,
    };
    let mut alive = all_ids(rows.len())?;
    let mut searches = 0;
    context.begin("merges", rows.len() - 1);
    while chains.edges.len() + 1 < rows.len() {
        let queries = chains.search(context, &mut clusters)?;
        searches += queries.len();
        if searches * CLUSTERS_PER_SEARCH >= alive.len() {
            searches = 0;
            alive.retain(|&cluster| !chains.states[cluster as usize].is_gone);
            chains.step_from_each(context, &alive)?;
        } else {
            queries.into_iter().for_each(|query| chains.follow(query));
        }
        chains.pairs.sort_unstable();
        clusters.merge(context, &chains.pairs)?;
        context.advance(chains.pairs.len());
    }
    Ok(chains.edges)
}

impl Chains<'_> {
    /// Begins a round, and returns the clusters that searched.
    fn search(&mut self, context: &Context, clusters: &mut impl Clusters) -> Result<Vec<u32>> {
        self.round += 1;
        self.pairs.clear();
        steps::sort(context, &mut self.asked, Ord::cmp)?;
        let queries = memory::copied(&self.asked)?;
        self.asked.clear();
        for (&query, nearest) in queries.iter().zip(clusters.nearest(context, &queries)?) {
            let state = &mut self.states[query as usize];
            *state = State { nearest, searched: self.round, is_asked: false, ..*state };
        }
        Ok(queries)
    }

    /// Twice, since a merge can put the nearest of an earlier cluster out of date.
    fn step_from_each(&mut self, context: &Context, alive: &[u32]) -> Result<()> {
        for places in steps::over(context, alive.len()).chain(steps::over(context, alive.len())) {
            for &cluster in &alive[places?] {
                self.step(cluster);
            }
        }
        Ok(())
    }

    /// Goes along a chain to its end: a merge, or a cluster that has to search.
    fn follow(&mut self, mut cluster: u32) {
        while let Some(next) = self.step(cluster) {
            cluster = next;
        }
    }

    /// Returns the cluster's nearest if the chain goes on from there.
    fn step(&mut self, cluster: u32) -> Option<u32> {
        if !self.is_current(cluster) {
            return None;
        }
        let Nearest { cluster: other, cost } = self.states[cluster as usize].nearest;
        if !self.is_current(other) {
            self.ask(other);
        } else if cost <= self.states[other as usize].nearest.cost {
            self.merge([cluster.min(other), cluster.max(other)], cost);
        } else {
            return Some(other);
        }
        None
    }

    /// Whether neither a cluster nor its nearest has merged since it searched.
    fn is_current(&self, cluster: u32) -> bool {
        let state = &self.states[cluster as usize];
        state.searched > state.merged && state.searched > self.states[state.nearest.cluster as usize].merged
    }

    fn ask(&mut self, cluster: u32) {
        if !std::mem::replace(&mut self.states[cluster as usize].is_asked, true) {
            self.asked.push(cluster);
        }
    }

    fn merge(&mut self, pair: [u32; 2], cost: f64) {
        let [kept, gone] = pair.map(|cluster| cluster as usize);
        let height = if self.rule == Rule::Ward { cost.sqrt() } else { cost };
        // Rounding must not put it below its parts.
        let height = height.max(self.states[kept].height).max(self.states[gone].height);
        self.states[kept] = State { merged: self.round, height, ..self.states[kept] };
        self.states[gone] = State { merged: self.round, is_gone: true, ..self.states[gone] };
        self.edges.push(Edge { rows: [self.rows[kept], self.rows[gone]], height });
        self.pairs.push(pair);
        self.ask(pair[0]);
    }
}
