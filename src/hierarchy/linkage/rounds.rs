//! Merges all reciprocal nearest pairs in rounds (Sumengen and others 2021).
//!
//! A cluster whose nearest has merged searches again only once another points at it. That follows every
//! nearest-neighbour chain at once (Murtagh 1983), so a cluster that is the nearest of many costs no more than others.

use super::super::Edge;
use super::Rule;
use crate::error::Result;
use crate::memory;
use crate::parallel::Context;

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

/// Cluster c starts as the row `rows[c]`.
pub fn edges(context: &Context, mut clusters: impl Clusters, rows: &[u32], rule: Rule) -> Result<Vec<Edge>> {
    let new = State { nearest: Nearest::NONE, searched: 0, merged: 0, height: 0.0, is_gone: false, is_asked: true };
    let mut states = memory::filled(new, rows.len())?;
    let mut alive = memory::collected(0..rows.len() as u32)?;
    let mut edges = memory::with_capacity(rows.len())?;
    context.begin("merges", rows.len() - 1);
    let mut round = 0;
    while alive.len() > 1 {
        round += 1;
        let queries = memory::collected(alive.iter().copied().filter(|&cluster| states[cluster as usize].is_asked))?;
        for (&query, nearest) in queries.iter().zip(clusters.nearest(context, &queries)?) {
            states[query as usize] = State { nearest, searched: round, is_asked: false, ..states[query as usize] };
        }
        let mut pairs = Vec::new();
        for &cluster in &alive {
            if let Some(pair) = partner(&states, cluster).map(|other| [cluster.min(other), cluster.max(other)]) {
                let cost = states[cluster as usize].nearest.cost;
                let height = note_merge(&mut states, pair, if rule == Rule::Ward { cost.sqrt() } else { cost }, round);
                edges.push(Edge { rows: pair.map(|cluster| rows[cluster as usize]), height });
                memory::push(&mut pairs, pair)?;
            }
        }
        pairs.sort_unstable();
        clusters.merge(context, &pairs)?;
        context.advance(pairs.len());
        alive.retain(|&cluster| !states[cluster as usize].is_gone);
        ask_along_chains(&mut states, &alive);
    }
    Ok(edges)
}

/// Whether neither a cluster nor its nearest has merged since it searched.
fn is_current(states: &[State], cluster: u32) -> bool {
    let state = &states[cluster as usize];
    state.searched > state.merged && state.searched > states[state.nearest.cluster as usize].merged
}

/// The cluster's nearest, if that has none nearer.
fn partner(states: &[State], cluster: u32) -> Option<u32> {
    let Nearest { cluster: other, cost } = states[cluster as usize].nearest;
    let may_merge = is_current(states, cluster) && is_current(states, other);
    (may_merge && cost <= states[other as usize].nearest.cost).then_some(other)
}

/// Returns the height, which rounding must not put below those of the parts.
fn note_merge(states: &mut [State], pair: [u32; 2], height: f64, round: u32) -> f64 {
    let [kept, gone] = pair.map(|cluster| cluster as usize);
    let height = height.max(states[kept].height).max(states[gone].height);
    states[kept] = State { merged: round, height, is_asked: true, ..states[kept] };
    states[gone] = State { merged: round, is_gone: true, ..states[gone] };
    height
}

fn ask_along_chains(states: &mut [State], alive: &[u32]) {
    for &cluster in alive {
        let other = states[cluster as usize].nearest.cluster;
        if is_current(states, cluster) && !is_current(states, other) {
            states[other as usize].is_asked = true;
        }
    }
}
