//! Finds each cluster's nearest by their [`Moments`]: a tree and coarse copies of the means rule clusters out, and
//! float64 measures the rest.

use fearless_simd::prelude::*;

use super::copies::{Bound, Bytes, Copies, Floats};
use super::moments::Moments;
use super::rounds::{self, Clusters, Nearest};
use super::{Edge, Rule};
use crate::distance::kernel::pair::squared_distance;
use crate::distance::kernel::panel::Panel;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::all_ids;
use crate::memory;
use crate::neighbors::boxes::{Gaps, Index};
use crate::neighbors::tree::Node;
use crate::parallel::{Context, steps};
use crate::shortcuts::Shortcut;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// The tree is built anew once only this share of its clusters is left, so that searches skip few empty lanes.
const LEAST_ALIVE: f64 = 0.75;
/// A box is ruled out only by more than the rounding of a sum over very many columns.
const SLACK: f64 = 1.0 + 1e-9;
/// From this many columns on, float32 saves more than measuring close calls twice costs.
const FLOAT32_COLUMNS: usize = 12;
/// A round's queries are cut into at least this many tasks, of at least so many queries.
const LEAST_TASKS: usize = 4;
const LEAST_QUERIES: usize = 4;

/// Cluster c starts as the row `rows[c]`.
pub fn edges(context: &Context, moments: Moments, rows: &[u32], rule: Rule) -> Result<Vec<Edge>> {
    if let Some(bytes) = moments.with_points(context, |means| Bytes::new(context, means))? {
        rounds::edges(context, Means::new(context, moments, bytes)?, rows, rule)
    } else if Shortcut::Float32Copy.is_taken(moments.depth >= FLOAT32_COLUMNS) {
        let copy = Floats::<f32>::new(moments.means())?;
        rounds::edges(context, Means::new(context, moments, copy)?, rows, rule)
    } else {
        let copy = Floats::<f64>::new(moments.means())?;
        rounds::edges(context, Means::new(context, moments, copy)?, rows, rule)
    }
}

/// Up to 64 clusters, packed. An empty lane has an infinite offset.
struct Leaf<C: Copies> {
    means: C::Packed,
    offsets: Lanes<f64>,
    divisors: Lanes<f64>,
}

/// A tree over the clusters that were alive when it was built.
struct Layout<C: Copies> {
    index: Index<f64>,
    leaves: Vec<Leaf<C>>,
    /// The largest of each node. Merges only lower them.
    divisors: Vec<f64>,
}

struct Means<C: Copies> {
    moments: Moments,
    copy: C,
    layout: Layout<C>,
    /// Each cluster's place in the tree.
    places: Vec<u32>,
    alive: usize,
}

#[derive(Default)]
struct Scratch<T: Float> {
    queries: Panel<f64>,
    listed: Vec<u32>,
    buffer: Panel<i32>,
    tile: Vec<Lanes<T>>,
    gaps: Gaps<f64>,
    /// Of the queries, and the cost of each one's nearest so far.
    offsets: Lanes<f64>,
    divisors: Lanes<f64>,
    costs: Lanes<f64>,
}

impl<C: Copies> Means<C> {
    fn new(context: &Context, moments: Moments, copy: C) -> Result<Self> {
        let alive = moments.means().rows();
        let mut places = memory::zeros(alive)?;
        let layout = Layout::new(context, &moments, &copy, all_ids(alive)?, &mut places)?;
        Ok(Self { moments, copy, layout, places, alive })
    }

    fn search(&self, context: &Context, queries: &[u32], scratch: &mut Scratch<C::Square>) -> Result<Vec<Nearest>> {
        scratch.tile.resize(LANES, Lanes::default());
        scratch.queries.pack(self.moments.means(), queries);
        scratch.costs = Lanes::splat(f64::INFINITY);
        for (lane, &query) in queries.iter().enumerate() {
            scratch.offsets[lane] = self.moments.offsets[query as usize];
            scratch.divisors[lane] = self.moments.divisor(query);
        }
        let mut found = vec![Nearest::NONE; queries.len()];
        let home = self.places[queries[queries.len() / 2] as usize] as usize / LANES;
        let mut pacer = context.pacer(LANES * LANES * self.moments.depth);
        self.layout.index.tree.walk(&mut pacer, home, first_lanes(queries.len()), |node, lanes| {
            let lanes = self.score(node, lanes, scratch);
            if lanes != 0 && node.children().is_none() {
                self.measure_leaf(node.first, queries, lanes, scratch, &mut found);
            }
            Ok(lanes)
        })?;
        Ok(found)
    }

    /// The `lanes` for which a node may hold a cluster that is as near as any so far.
    fn score(&self, node: Node, lanes: u64, scratch: &mut Scratch<C::Square>) -> u64 {
        let Some(boxes) = self.layout.index.boxes.as_ref().filter(|boxes| boxes.worth_testing(node)) else {
            return lanes;
        };
        boxes.gaps(node, &scratch.queries, &mut scratch.gaps);
        let divisor = self.layout.divisors[node.index()];
        vectorized!(|simd| {
            let mut limits = Lanes::default();
            for lane in Lanes::<f64>::vectors(simd) {
                let most = scratch.costs.at(simd, lane) * (scratch.divisors.at(simd, lane) + divisor);
                limits.store(lane, most * SLACK - scratch.offsets.at(simd, lane));
            }
            lanes & !limits.below(simd, &scratch.gaps.near)
        })
    }

    fn measure_leaf(
        &self,
        number: usize,
        queries: &[u32],
        lanes: u64,
        scratch: &mut Scratch<C::Square>,
        found: &mut [Nearest],
    ) {
        let leaf = &self.layout.leaves[number];
        let means = self.moments.means();
        scratch.listed.clear();
        scratch.listed.extend(set_bits(lanes).map(|lane| queries[lane]));
        self.copy.squares(&scratch.listed, &leaf.means, &mut scratch.buffer, &mut scratch.tile);
        let Bound { factor, error } = self.copy.bound();
        let clusters = self.layout.index.tree.rows(Node::leaf(number));
        vectorized!(|simd| for (lane, squares) in set_bits(lanes).zip(&scratch.tile) {
            let query = queries[lane];
            let [offset, divisor] = [scratch.offsets[lane], scratch.divisors[lane]];
            let least = Lanes(squares.map(|square| square.to_f64() * factor - error));
            for at in
                set_bits(leaf.within(simd, &least, offset, divisor, found[lane].cost) & first_lanes(clusters.len()))
            {
                let cluster = clusters[at];
                let cost_at = |square: f64| (square + (leaf.offsets[at] + offset)) / (leaf.divisors[at] + divisor);
                if cluster != query && cost_at(least[at]) <= found[lane].cost {
                    let square = squared_distance(simd, means.row(query as usize), means.row(cluster as usize));
                    found[lane].offer(query, Nearest { cluster, cost: cost_at(square) });
                }
            }
            scratch.costs[lane] = found[lane].cost;
        })
    }
}

impl<C: Copies> Leaf<C> {
    fn new(moments: &Moments, copy: &C, clusters: &[u32]) -> Result<Self> {
        let mut leaf =
            Self { means: copy.pack(clusters)?, offsets: Lanes::splat(f64::INFINITY), divisors: Lanes::splat(1.0) };
        for (lane, &cluster) in clusters.iter().enumerate() {
            leaf.offsets[lane] = moments.offsets[cluster as usize];
            leaf.divisors[lane] = moments.divisor(cluster);
        }
        Ok(leaf)
    }

    /// At least the lanes that are alive and within `cost` of a query with these `squares`, found without dividing.
    #[inline(always)]
    fn within<S: Simd>(&self, simd: S, squares: &Lanes<f64>, offset: f64, divisor: f64, cost: f64) -> u64 {
        let mut mask = 0;
        for lane in Lanes::<f64>::vectors(simd) {
            let most = ((self.divisors.at(simd, lane) + divisor) * (cost * SLACK)).min(f64::MAX);
            mask |= (squares.at(simd, lane) + self.offsets.at(simd, lane) + offset).simd_le(most).to_bitmask() << lane;
        }
        mask
    }
}

impl<C: Copies> Layout<C> {
    fn new(context: &Context, moments: &Moments, copy: &C, clusters: Vec<u32>, places: &mut [u32]) -> Result<Self> {
        let index = moments.with_points(context, |means| Index::new(context, Some(means), clusters))?;
        (0..).zip(&index.tree.order).for_each(|(place, &cluster)| places[cluster as usize] = place);
        let leaves = context.map(index.tree.order.chunks(LANES), |clusters| Leaf::new(moments, copy, clusters))?;
        let divisors = index.tree.fold(context, |cluster| moments.divisor(cluster), f64::max)?;
        Ok(Self { index, leaves, divisors })
    }

    fn remove(&mut self, place: usize) {
        self.leaves[place / LANES].offsets[place % LANES] = f64::INFINITY;
    }

    fn renew(&mut self, place: usize, moments: &Moments, copy: &C, cluster: u32) {
        let leaf = &mut self.leaves[place / LANES];
        let lane = place % LANES;
        let mean = moments.means().row(cluster as usize);
        copy.repack(cluster as usize, lane, &mut leaf.means);
        leaf.offsets[lane] = moments.offsets[cluster as usize];
        leaf.divisors[lane] = moments.divisor(cluster);
        if let Some(boxes) = &mut self.index.boxes {
            boxes.include(&self.index.tree, place / LANES, mean);
        }
    }

    fn alive(&self) -> Result<Vec<u32>> {
        let is_alive = |&(place, _): &(usize, &u32)| self.leaves[place / LANES].offsets[place % LANES].is_finite();
        memory::collected(self.index.tree.order.iter().enumerate().filter(is_alive).map(|(_, &cluster)| cluster))
    }
}

impl<C: Copies> Clusters for Means<C> {
    fn nearest(&mut self, context: &Context, queries: &[u32]) -> Result<Vec<Nearest>> {
        // In the tree's order, so that the queries of a panel lie close together.
        let mut order =
            memory::collected((0..queries.len() as u32).map(|at| [self.places[queries[at as usize] as usize], at]))?;
        steps::sort(context, &mut order, |a, b| a[0].cmp(&b[0]))?;
        let sorted = memory::collected(order.iter().map(|&[_, at]| queries[at as usize]))?;
        let size = queries.len().div_ceil(LEAST_TASKS).next_multiple_of(LEAST_QUERIES).clamp(LEAST_QUERIES, LANES);
        let context = context.sized(queries.len() * self.alive * self.moments.depth);
        let parts =
            context.map_with(sorted.chunks(size), |scratch, queries| self.search(&context, queries, scratch))?;
        let mut found = memory::filled(Nearest::NONE, queries.len())?;
        order.iter().zip(parts.into_iter().flatten()).for_each(|(&[_, at], nearest)| found[at as usize] = nearest);
        Ok(found)
    }

    fn merge(&mut self, context: &Context, pairs: &[[u32; 2]]) -> Result<()> {
        self.alive -= pairs.len();
        let is_sparse = (self.alive as f64) < LEAST_ALIVE * self.layout.index.tree.order.len() as f64;
        let mut pacer = context.pacer(LANES * (self.moments.depth + LANES));
        for &[kept, gone] in pairs {
            pacer.step()?;
            self.moments.merge([kept as usize, gone as usize]);
            self.copy.renew(kept as usize, self.moments.means().row(kept as usize));
            self.layout.remove(self.places[gone as usize] as usize);
            if !is_sparse {
                self.layout.renew(self.places[kept as usize] as usize, &self.moments, &self.copy, kept);
            }
        }
        if is_sparse {
            let alive = self.layout.alive()?;
            self.layout.leaves.clear();
            self.layout = Layout::new(context, &self.moments, &self.copy, alive, &mut self.places)?;
        }
        Ok(())
    }
}
