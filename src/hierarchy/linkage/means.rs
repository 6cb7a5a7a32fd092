//! Clusters as their means, weights and variances, which is all that Ward's rule needs, and the average of squared
//! distances too. Under both, the cost of a pair is (square between means + both offsets) / (both divisors).

use fearless_simd::prelude::*;

use super::super::distinct::{Distinct, is_blank};
use super::Rule;
use super::rounds::{Clusters, Nearest};
use crate::distance::geometry::{Geometry, Measure, Name, Plan};
use crate::distance::kernel::Rows;
use crate::distance::kernel::pair::squared_distance;
use crate::distance::kernel::panel::Panel;
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table};
use crate::memory;
use crate::neighbors::boxes::{Gaps, Index};
use crate::neighbors::tree::Node;
use crate::parallel::{Context, steps};
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// The tree is built anew once only this share of its clusters is left, so that searches skip few empty lanes.
const LEAST_ALIVE: f64 = 0.75;
/// A box is ruled out only by more than the rounding of a sum over very many columns.
const SLACK: f64 = 1.0 + 1e-9;
/// A round's queries are cut into at least this many tasks, of at least so many queries.
const LEAST_TASKS: usize = 4;
const LEAST_QUERIES: usize = 4;

/// What each cluster is, by number.
struct Moments {
    /// The factor from the squared distance to the metric's, for the average; `None` for Ward's rule.
    per_square: Option<f64>,
    depth: usize,
    means: Vec<f64>,
    weights: Vec<f64>,
    /// The mean squared distance of its rows from its mean, for the average; 0 for Ward's rule.
    offsets: Vec<f64>,
}

impl Moments {
    fn means(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.means, self.depth)
    }

    fn divisor(&self, cluster: u32) -> f64 {
        0.5 / self.per_square.unwrap_or(self.weights[cluster as usize])
    }

    fn merge(&mut self, [kept, gone]: [usize; 2]) {
        let share = self.weights[gone] / (self.weights[kept] + self.weights[gone]);
        if self.per_square.is_some() {
            let square = vectorized!(|simd| squared_distance(simd, self.means().row(kept), self.means().row(gone)));
            self.offsets[kept] += share * (self.offsets[gone] - self.offsets[kept] + (1.0 - share) * square);
        }
        for column in 0..self.depth {
            let step = self.means[gone * self.depth + column] - self.means[kept * self.depth + column];
            self.means[kept * self.depth + column] += share * step;
        }
        self.weights[kept] += self.weights[gone];
    }
}

/// Up to 64 clusters, packed. An empty lane has an infinite offset.
struct Leaf {
    means: Panel<f64>,
    offsets: Lanes<f64>,
    divisors: Lanes<f64>,
}

/// A tree over the clusters that were alive when it was built.
struct Layout {
    index: Index<f64>,
    leaves: Vec<Leaf>,
    /// The largest of each node. Merges only lower them.
    divisors: Vec<f64>,
}

pub struct Means {
    moments: Moments,
    layout: Layout,
    /// Each cluster's place in the tree.
    places: Vec<u32>,
    alive: usize,
}

#[derive(Default)]
struct Scratch {
    queries: Panel<f64>,
    listed: Vec<u32>,
    tile: Vec<Lanes<f64>>,
    gaps: Gaps<f64>,
    /// Of the queries, and the cost of each one's nearest so far.
    offsets: Lanes<f64>,
    divisors: Lanes<f64>,
    costs: Lanes<f64>,
}

impl Means {
    /// `None` unless the rule and the metric allow it.
    pub fn new<T: Float>(
        context: &Context,
        source: &dyn Source<T>,
        distinct: &Distinct,
        rule: Rule,
    ) -> Result<Option<Self>> {
        let Some(points) = source.points() else { return Ok(None) };
        let per_square = points.measure().per_square();
        if !(rule == Rule::Ward || (rule == Rule::Average && per_square.is_some())) {
            return Ok(None);
        }
        let rows = &distinct.rows;
        let depth = points.measure().depth;
        let mut means = points.coordinates().gather(rows)?;
        move_to_origin(&mut means, depth)?;
        // A blank is like unit vectors in all directions: their mean is zero, and their variance 1.
        let offsets = memory::collected(rows.iter().map(|&row| f64::from(is_blank(source, row as usize))))?;
        let weights = memory::collected(rows.iter().map(|&row| distinct.weights().of(row as usize)))?;
        let moments = Moments { per_square, depth, means, weights, offsets };
        let mut places = memory::zeros(rows.len())?;
        let layout = Layout::new(context, &moments, memory::collected(0..rows.len() as u32)?, &mut places)?;
        Ok(Some(Self { moments, layout, places, alive: rows.len() }))
    }

    fn search(&self, context: &Context, queries: &[u32], scratch: &mut Scratch) -> Result<Vec<Nearest>> {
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
    fn score(&self, node: Node, lanes: u64, scratch: &mut Scratch) -> u64 {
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

    fn measure_leaf(&self, number: usize, queries: &[u32], lanes: u64, scratch: &mut Scratch, found: &mut [Nearest]) {
        let leaf = &self.layout.leaves[number];
        scratch.listed.clear();
        scratch.listed.extend(set_bits(lanes).map(|lane| queries[lane]));
        let rows = Rows::listed(self.moments.means(), &scratch.listed);
        Measure::squares(self.moments.depth).tile(rows, &leaf.means, &mut scratch.tile);
        vectorized!(|simd| for (lane, squares) in set_bits(lanes).zip(&scratch.tile) {
            let query = queries[lane];
            let [offset, divisor] = [scratch.offsets[lane], scratch.divisors[lane]];
            for at in set_bits(leaf.within(simd, squares, offset, divisor, scratch.costs[lane])) {
                let cost = (squares[at] + (leaf.offsets[at] + offset)) / (leaf.divisors[at] + divisor);
                let cluster = leaf.means.ids[at];
                if cluster != query {
                    found[lane].offer(query, Nearest { cluster, cost });
                }
            }
            scratch.costs[lane] = found[lane].cost;
        })
    }
}

impl Leaf {
    fn new(moments: &Moments, clusters: &[u32]) -> Result<Self> {
        let mut leaf =
            Self { means: Panel::default(), offsets: Lanes::splat(f64::INFINITY), divisors: Lanes::splat(1.0) };
        leaf.means.make_room(moments.depth)?;
        leaf.means.pack(moments.means(), clusters);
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

impl Layout {
    fn new(context: &Context, moments: &Moments, clusters: Vec<u32>, places: &mut [u32]) -> Result<Self> {
        let geometry = Geometry::plain(Name::Sqeuclidean);
        let table = Table::Double(moments.means());
        let index = Index::new(context, Some(&Plan::unchecked(&geometry, table).points(context, table)?), clusters)?;
        (0..).zip(&index.tree.order).for_each(|(place, &cluster)| places[cluster as usize] = place);
        let leaves = context.map(index.tree.order.chunks(LANES), |clusters| Leaf::new(moments, clusters))?;
        let divisors = index.tree.fold(context, |cluster| moments.divisor(cluster), f64::max)?;
        Ok(Self { index, leaves, divisors })
    }

    fn remove(&mut self, place: usize) {
        self.leaves[place / LANES].offsets[place % LANES] = f64::INFINITY;
    }

    fn renew(&mut self, place: usize, moments: &Moments, cluster: u32) {
        let leaf = &mut self.leaves[place / LANES];
        let lane = place % LANES;
        let mean = moments.means().row(cluster as usize);
        leaf.means.columns.iter_mut().zip(mean).for_each(|(column, &value)| column[lane] = value);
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

impl Clusters for Means {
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
            self.layout.remove(self.places[gone as usize] as usize);
            if !is_sparse {
                self.layout.renew(self.places[kept as usize] as usize, &self.moments, kept);
            }
        }
        if is_sparse {
            let alive = self.layout.alive()?;
            self.layout.leaves.clear();
            self.layout = Layout::new(context, &self.moments, alive, &mut self.places)?;
        }
        Ok(())
    }
}

/// Shifts each column that lies to one side of zero until it touches zero, so that means keep their digits.
fn move_to_origin(values: &mut [f64], depth: usize) -> Result<()> {
    let mut origin = memory::copied(&values[..depth])?;
    for row in values.chunks(depth) {
        for (origin, &value) in origin.iter_mut().zip(row) {
            *origin = 0f64.clamp(origin.lesser(value), origin.greater(value));
        }
    }
    for row in values.chunks_mut(depth) {
        row.iter_mut().zip(&origin).for_each(|(value, origin)| *value -= origin);
    }
    Ok(())
}
