//! Clusters as their means, weights and variances, which is all that Ward's rule needs, and the average of squared
//! distances too. Under both, the cost of a pair is (square between means + both offsets) / (both divisors).
//!
//! A search rules clusters out on a copy of the means in the width `T`, and measures the rest in float64.

use fearless_simd::prelude::*;

use super::super::distinct::Distinct;
use super::Rule;
use super::rounds::{Clusters, Nearest};
use crate::distance::geometry::{Geometry, Measure, Name, Plan, Points};
use crate::distance::kernel::Rows;
use crate::distance::kernel::pair::squared_distance;
use crate::distance::kernel::panel::Panel;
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
/// The share of a square that is given up to cover the rounding of the copy.
const COPY_SLACK: f64 = 1e-3;
/// From this many columns on, float32 saves more than measuring close calls twice costs.
pub const FLOAT32_COLUMNS: usize = 12;
/// A round's queries are cut into at least this many tasks, of at least so many queries.
const LEAST_TASKS: usize = 4;
const LEAST_QUERIES: usize = 4;

/// Whether means suffice for a rule, which if it is Ward's has Euclidean distances.
pub fn suffice(rule: Rule, measure: &Measure) -> bool {
    rule == Rule::Ward || (rule == Rule::Average && measure.per_square().is_some())
}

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

/// The means, scaled so that none is longer than 1.
struct Narrowed<T> {
    values: Vec<T>,
    depth: usize,
    scale: f64,
    /// A true square is at least a computed one times `factor`, less `error`.
    factor: f64,
    error: f64,
}

impl<T: Float> Narrowed<T> {
    fn new(means: Matrix<f64>) -> Result<Self> {
        let depth = means.columns();
        let largest = means.tail(0).iter().fold(0.0, |largest: f64, value| largest.greater(value.abs()));
        let longest = (largest * (depth as f64).sqrt()).max(f64::UNDERFLOW);
        // Each mean is rounded twice. For any s, (a - b)² is at least (1 - s) a² - b² / s.
        let length_error = 4.0 * T::ROUNDING * longest;
        let kept = 1.0 - COPY_SLACK - 2.0 * Measure::squares(depth).relative_error::<T>();
        Ok(Self {
            values: memory::collected(means.tail(0).iter().map(|value| T::from_f64(value / longest)))?,
            depth,
            scale: longest.recip(),
            factor: kept.max(0.0) * longest * longest,
            error: length_error * length_error / COPY_SLACK,
        })
    }

    fn means(&self) -> Matrix<'_, T> {
        Matrix::new(&self.values, self.depth)
    }

    fn renew(&mut self, cluster: usize, mean: &[f64]) {
        let values = &mut self.values[cluster * self.depth..];
        values.iter_mut().zip(mean).for_each(|(value, mean)| *value = T::from_f64(mean * self.scale));
    }
}

/// Up to 64 clusters, packed. An empty lane has an infinite offset.
struct Leaf<T: Float> {
    means: Panel<T>,
    offsets: Lanes<f64>,
    divisors: Lanes<f64>,
}

/// A tree over the clusters that were alive when it was built.
struct Layout<T: Float> {
    index: Index<f64>,
    leaves: Vec<Leaf<T>>,
    /// The largest of each node. Merges only lower them.
    divisors: Vec<f64>,
}

pub struct Means<T: Float> {
    moments: Moments,
    copy: Narrowed<T>,
    layout: Layout<T>,
    /// Each cluster's place in the tree.
    places: Vec<u32>,
    alive: usize,
}

#[derive(Default)]
struct Scratch<T: Float> {
    queries: Panel<f64>,
    listed: Vec<u32>,
    tile: Vec<Lanes<T>>,
    gaps: Gaps<f64>,
    /// Of the queries, and the cost of each one's nearest so far.
    offsets: Lanes<f64>,
    divisors: Lanes<f64>,
    costs: Lanes<f64>,
}

impl<T: Float> Means<T> {
    /// Means must [`suffice`].
    pub fn new<U: Float>(context: &Context, points: &Points<U>, distinct: &Distinct) -> Result<Self> {
        let per_square = points.measure().per_square();
        let rows = &distinct.rows;
        let depth = points.measure().depth;
        let mut means = points.coordinates().gather(rows)?;
        context.check()?;
        move_to_origin(&mut means, depth)?;
        context.check()?;
        // A blank is like unit vectors in all directions: their mean is zero, and their variance 1.
        let offsets = memory::collected(rows.iter().map(|&row| f64::from(points.is_blank(row as usize))))?;
        let weights = memory::collected(rows.iter().map(|&row| distinct.weights().of(row as usize)))?;
        let moments = Moments { per_square, depth, means, weights, offsets };
        let copy = Narrowed::new(moments.means())?;
        context.check()?;
        let mut places = memory::zeros(rows.len())?;
        let layout = Layout::new(context, &moments, &copy, memory::collected(0..rows.len() as u32)?, &mut places)?;
        Ok(Self { moments, copy, layout, places, alive: rows.len() })
    }

    fn search(&self, context: &Context, queries: &[u32], scratch: &mut Scratch<T>) -> Result<Vec<Nearest>> {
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
    fn score(&self, node: Node, lanes: u64, scratch: &mut Scratch<T>) -> u64 {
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
        scratch: &mut Scratch<T>,
        found: &mut [Nearest],
    ) {
        let leaf = &self.layout.leaves[number];
        let means = self.moments.means();
        scratch.listed.clear();
        scratch.listed.extend(set_bits(lanes).map(|lane| queries[lane]));
        let rows = Rows::listed(self.copy.means(), &scratch.listed);
        Measure::squares(self.moments.depth).tile(rows, &leaf.means, &mut scratch.tile);
        vectorized!(|simd| for (lane, squares) in set_bits(lanes).zip(&scratch.tile) {
            let query = queries[lane];
            let [offset, divisor] = [scratch.offsets[lane], scratch.divisors[lane]];
            let least = Lanes(squares.map(|square| square.to_f64() * self.copy.factor - self.copy.error));
            for at in set_bits(leaf.within(simd, &least, offset, divisor, found[lane].cost)) {
                let cluster = leaf.means.ids[at];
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

impl<T: Float> Leaf<T> {
    fn new(moments: &Moments, copy: &Narrowed<T>, clusters: &[u32]) -> Result<Self> {
        let mut leaf =
            Self { means: Panel::default(), offsets: Lanes::splat(f64::INFINITY), divisors: Lanes::splat(1.0) };
        leaf.means.make_room(moments.depth)?;
        leaf.means.pack(copy.means(), clusters);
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

impl<T: Float> Layout<T> {
    fn new(
        context: &Context,
        moments: &Moments,
        copy: &Narrowed<T>,
        clusters: Vec<u32>,
        places: &mut [u32],
    ) -> Result<Self> {
        let geometry = Geometry::plain(Name::Sqeuclidean);
        let table = Table::Double(moments.means());
        let index = Index::new(context, Some(&Plan::unchecked(&geometry, table).points(context, table)?), clusters)?;
        (0..).zip(&index.tree.order).for_each(|(place, &cluster)| places[cluster as usize] = place);
        let leaves = context.map(index.tree.order.chunks(LANES), |clusters| Leaf::new(moments, copy, clusters))?;
        let divisors = index.tree.fold(context, |cluster| moments.divisor(cluster), f64::max)?;
        Ok(Self { index, leaves, divisors })
    }

    fn remove(&mut self, place: usize) {
        self.leaves[place / LANES].offsets[place % LANES] = f64::INFINITY;
    }

    fn renew(&mut self, place: usize, moments: &Moments, copy: &Narrowed<T>, cluster: u32) {
        let leaf = &mut self.leaves[place / LANES];
        let lane = place % LANES;
        let mean = moments.means().row(cluster as usize);
        leaf.means
            .columns
            .iter_mut()
            .zip(copy.means().row(cluster as usize))
            .for_each(|(column, &value)| column[lane] = value);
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

impl<T: Float> Clusters for Means<T> {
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
