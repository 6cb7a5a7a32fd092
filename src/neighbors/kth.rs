//! The distance from a row to its k-th nearest, itself included: the least radius that makes it a core point.
//!
//! The search ranks rows in the working width, and keeps all that rounding leaves in doubt. Float64 then settles those,
//! as it does in the radius search.

use super::boxes::{Gaps, Index};
use super::repeats::Repeats;
use super::tree::Node;
use crate::distance::geometry::Points;
use crate::distance::kernel::panel::Panel;
use crate::distance::search::within::{Reference, Shell};
use crate::distance::source::Source;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Weights, all_ids};
use crate::memory;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// The weight that reaches `min_samples`, a little less so that weights that add up to enough do so in any order.
pub fn needed_weight(min_samples: usize) -> f64 {
    min_samples as f64 * (1.0 - 1e-13)
}

/// For every `step`-th row. It is infinite for a row that has too few distances.
pub fn kth_distances<T: Float>(context: &Context, source: &dyn Source<T>, k: usize, step: usize) -> Result<Vec<f64>> {
    let rows = source.rows();
    ensure!(k <= rows, "min_samples={k} is more than the number of rows (n_samples={rows})");
    let points = source.points();
    let repeats = points.map(|points| Repeats::find(context, points)).transpose()?.flatten();
    let first_of = |row: usize| repeats.as_ref().map_or(row, |repeats| repeats.first_of[row] as usize);
    let weights = repeats.as_ref().map(|repeats| repeats.summed(Weights(None))).transpose()?;
    let distinct = repeats.as_ref().map_or_else(|| all_ids(rows), |repeats| memory::copied(&repeats.firsts))?;
    let index = Index::new(context, points, distinct)?;

    let is_blank = |row: usize| points.is_some_and(|points| points.is_blank(row));
    let mut wanted = memory::filled(false, rows)?;
    (0..rows).step_by(step).for_each(|row| wanted[first_of(row)] = !is_blank(row));
    let order = &index.tree.order;
    let places = memory::collected((0..order.len()).filter(|&place| wanted[order[place] as usize]))?;

    let squared = points.map(Points::squared);
    let weights = Weights(weights.as_deref());
    let search = Search { source, squared: squared.as_ref(), index: &index, weights, k };
    context.begin("neighbours", places.len());
    let found = context.map_with(places.chunks(LANES), |scratch, places| {
        let queries: Vec<u32> = places.iter().map(|&place| order[place]).collect();
        search.run(context, &queries, places[0] / LANES, scratch)?;
        context.advance(queries.len());
        let Scratch { neighbors, reference, .. } = scratch;
        queries
            .iter()
            .zip(neighbors)
            .map(|(&query, found)| search.settle(query, found, reference))
            .collect::<Result<Vec<_>>>()
    })?;

    // A blank is at distance 1 from all rows but itself.
    let mut distances = memory::filled(f64::from(k > 1), rows)?;
    for (&place, distance) in places.iter().zip(found.into_iter().flatten()) {
        distances[order[place] as usize] = distance;
    }
    memory::collected((0..rows).step_by(step).map(|row| distances[first_of(row)]))
}

#[derive(Clone, Copy)]
struct Neighbor {
    /// As the search ranks it.
    value: f64,
    row: u32,
}

/// The nearest rows of one query so far, with some that are yet to be sorted out.
#[derive(Default)]
struct Neighbors {
    found: Vec<Neighbor>,
    /// How many may gather before the next sorting out.
    room: usize,
}

#[derive(Default)]
struct Scratch<T: Float> {
    queries: Panel<T>,
    leaf: Panel<T>,
    tile: Vec<Lanes<T>>,
    gaps: Gaps<T>,
    neighbors: Vec<Neighbors>,
    /// For each lane, the value and the gap to a box from which on a row cannot count.
    value_limits: Lanes<T>,
    gap_limits: Lanes<T>,
    reference: Reference,
}

struct Search<'a, T: Float> {
    source: &'a dyn Source<T>,
    /// The source's points, under the measure that ranks them fastest.
    squared: Option<&'a Points<'a, T>>,
    index: &'a Index<T>,
    weights: Weights<'a>,
    k: usize,
}

impl<T: Float> Search<'_, T> {
    /// Gathers the neighbours of up to 64 `queries`, starting near the leaf `home`.
    fn run(&self, context: &Context, queries: &[u32], home: usize, scratch: &mut Scratch<T>) -> Result<()> {
        scratch.tile.resize(LANES, Lanes::default());
        scratch.neighbors.resize_with(LANES, Neighbors::default);
        for neighbors in &mut scratch.neighbors {
            neighbors.found.clear();
            neighbors.room = self.k;
        }
        scratch.value_limits = Lanes::splat(T::INFINITY);
        scratch.gap_limits = Lanes::splat(T::INFINITY);
        if let Some(points) = self.squared {
            scratch.queries.pack(points.coordinates(), queries);
        }
        let mut pacer = context.pacer(LANES * LANES * self.source.cost());
        self.index.tree.walk(&mut pacer, home, first_lanes(queries.len()), |node, lanes| {
            let lanes = self.score(node, lanes, scratch);
            if lanes != 0 && node.children().is_none() {
                self.measure_leaf(node, queries, lanes, scratch)?;
            }
            Ok(lanes)
        })
    }

    /// The `lanes` for which a node may hold a neighbour.
    fn score(&self, node: Node, lanes: u64, scratch: &mut Scratch<T>) -> u64 {
        let Some(boxes) = self.index.boxes.as_ref().filter(|boxes| boxes.worth_testing(node)) else { return lanes };
        boxes.gaps(node, &scratch.queries, &mut scratch.gaps);
        lanes & vectorized!(|simd| scratch.gaps.near.below(simd, &scratch.gap_limits))
    }

    fn measure_leaf(&self, leaf: Node, queries: &[u32], lanes: u64, scratch: &mut Scratch<T>) -> Result<()> {
        let rows = self.index.tree.rows(leaf);
        let listed: Vec<u32> = set_bits(lanes).map(|lane| queries[lane]).collect();
        self.source.pack(rows, &mut scratch.leaf);
        match self.squared {
            Some(points) => points.tile_with_undefined(&listed, &scratch.leaf, &mut scratch.tile),
            None => self.source.tile(&listed, &scratch.leaf, &mut scratch.tile)?,
        }
        for (place, lane) in set_bits(lanes).enumerate() {
            let values = &scratch.tile[place];
            let limit = Lanes::splat(scratch.value_limits[lane]);
            let nearer = vectorized!(|simd| values.below(simd, &limit)) & first_lanes(rows.len());
            let neighbors = &mut scratch.neighbors[lane];
            memory::make_room(&mut neighbors.found, LANES)?;
            neighbors.found.extend(set_bits(nearer).map(|at| Neighbor { value: values[at].to_f64(), row: rows[at] }));
            if neighbors.found.len() >= neighbors.room {
                self.tighten(lane, scratch);
            }
        }
        Ok(())
    }

    /// Drops the rows that cannot be among a lane's k nearest, and lowers its limits.
    fn tighten(&self, lane: usize, scratch: &mut Scratch<T>) {
        let neighbors = &mut scratch.neighbors[lane];
        let kth = self.kth_value(&mut neighbors.found, needed_weight(self.k));
        let [_, limit] = self.in_doubt_with(kth);
        neighbors.found.retain(|neighbor| neighbor.value <= limit);
        // Half as many again, so that sorting out takes constant time a row.
        neighbors.room = self.k.max(neighbors.found.len() + neighbors.found.len().div_ceil(2));
        scratch.value_limits[lane] = T::from_f64(limit);
        if let Some((boxes, points)) = self.index.boxes.as_ref().zip(self.squared) {
            scratch.gap_limits[lane] = boxes.units(Shell::new(points, limit).outer);
        }
    }

    /// The least value up to which `found` has the `needed` weight. Reorders `found`.
    fn kth_value(&self, found: &mut [Neighbor], needed: f64) -> f64 {
        // The bits of magnitudes keep their order, and compare faster.
        let key = |neighbor: &Neighbor| neighbor.value.abs().to_bits();
        let Some(weights) = self.weights.0 else {
            let place = needed.ceil() as usize - 1;
            return if place < found.len() {
                found.select_nth_unstable_by_key(place, key).1.value
            } else {
                f64::INFINITY
            };
        };
        found.sort_unstable_by_key(key);
        let mut total = 0.0;
        let reaches = |neighbor: &&Neighbor| {
            total += weights[neighbor.row as usize];
            total >= needed
        };
        found.iter().find(reaches).map_or(f64::INFINITY, |neighbor| neighbor.value)
    }

    /// The range of computed values whose true order with `value` is open, since either may be off by the shell.
    fn in_doubt_with(&self, value: f64) -> [f64; 2] {
        let Some(points) = self.squared.filter(|_| value.is_finite()) else { return [value; 2] };
        let Shell { inner, outer } = Shell::new(points, value);
        let margin = 0.5 * (outer - inner);
        [(inner - margin).max(0.0), outer + margin].map(|length| points.measure().squared_at(length))
    }

    /// The float64 distance of the k-th nearest.
    fn settle(&self, query: u32, neighbors: &mut Neighbors, reference: &mut Reference) -> Result<f64> {
        let mut needed = needed_weight(self.k);
        let kth = self.kth_value(&mut neighbors.found, needed);
        let Some(points) = self.source.points().filter(|_| kth.is_finite()) else { return Ok(kth) };
        let [low, high] = self.in_doubt_with(kth);
        let surely_nearer = neighbors.found.iter().filter(|neighbor| neighbor.value < low);
        needed -= surely_nearer.map(|neighbor| self.weights.of(neighbor.row as usize)).sum::<f64>();
        neighbors.found.retain(|neighbor| (low..=high).contains(&neighbor.value));
        for doubtful in neighbors.found.chunks_mut(LANES) {
            let rows: Vec<u32> = doubtful.iter().map(|neighbor| neighbor.row).collect();
            let distances = reference.distances(points, query, points, &rows)?;
            doubtful.iter_mut().zip(distances.iter()).for_each(|(neighbor, &distance)| neighbor.value = distance);
        }
        Ok(self.kth_value(&mut neighbors.found, needed))
    }
}
