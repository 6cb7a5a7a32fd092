//! Gathers each query's nearest rows, until they reach a weight.
//!
//! The search ranks rows in the working width, and keeps all that rounding leaves in doubt. Float64 then settles those,
//! as it does in the radius search.

use fearless_simd::prelude::*;

use super::boxes::{Gaps, Index};
use super::tree::Node;
use crate::distance::geometry::Points;
use crate::distance::kernel::panel::Panel;
use crate::distance::search::within::{Bytes, Reference, Shell};
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::parallel::{Context, rows_per_task};
use crate::shortcuts::Shortcut;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// Marks a node whose rows lie in more than one component.
pub const MIXED: u32 = u32::MAX;
/// Leaves that skip the bytes after one where they spared less than a quarter of the queries, which is their cost.
const BYTE_REST: usize = 3;
/// With more neighbours than half a leaf, its bound would rule out too little.
const MOST_RANKED_IN_LANES: usize = LANES / 2;

/// The weight that reaches `min_samples`, a little less so that weights that add up to enough do so in any order.
pub fn needed_weight(min_samples: usize) -> f64 {
    min_samples as f64 * (1.0 - 1e-13)
}

#[derive(Clone, Copy)]
pub struct Neighbor {
    /// As the search ranks it, until it is settled; then its distance.
    pub value: f64,
    pub row: u32,
}

#[derive(Clone, Copy)]
pub struct Query {
    pub row: u32,
    /// Rows beyond this distance are of no use.
    pub reach: f64,
}

/// What a search is after.
#[derive(Clone, Copy)]
pub struct Wanted<'a, T> {
    pub weights: Weights<'a>,
    /// The weight that each query's rows must reach.
    pub weight: f64,
    pub foreign: Option<Foreign<'a, T>>,
}

/// Confines a search to the rows in other components than the query's, each at no less than its core distance.
#[derive(Clone, Copy)]
pub struct Foreign<'a, T> {
    pub component_of: &'a [u32],
    pub core_of: &'a [f64],
    /// The component of all of a node's rows, or [`MIXED`].
    pub node_components: &'a [u32],
    pub leaf_components: &'a [Lanes<u32>],
    /// As [`Gatherer::ranked`] gives them.
    pub leaf_cores: &'a [Lanes<T>],
}

/// The nearest rows of one query so far, with some that are yet to be sorted out.
#[derive(Default)]
struct Neighbors {
    found: Vec<Neighbor>,
    /// How many may gather before the next sorting out.
    room: usize,
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    /// The queries' rows, and their components if those matter.
    rows: Vec<u32>,
    components: Lanes<u32>,
    queries: Panel<T>,
    leaf: Panel<T>,
    leaf_bytes: Panel<i32>,
    resting: usize,
    tile: Vec<Lanes<T>>,
    gaps: Gaps<T>,
    neighbors: Vec<Neighbors>,
    /// For each lane, the value, the length between coordinates and the gap to a box from which on a row cannot count.
    value_limits: Lanes<T>,
    length_limits: Lanes<f64>,
    gap_limits: Lanes<T>,
    reference: Reference,
}

pub struct Gatherer<'a, T: Float> {
    source: &'a dyn Source<T>,
    /// The source's points, under the measure that ranks them fastest.
    squared: Option<Points<'a, T>>,
    pub index: Index<T>,
    /// Empty if there is no room to keep them packed.
    leaves: Vec<Panel<T>>,
    bytes: Option<Bytes>,
}

impl<'a, T: Float> Gatherer<'a, T> {
    /// For searches among these `rows` of a source.
    pub fn new(context: &Context, source: &'a dyn Source<T>, rows: Vec<u32>) -> Result<Self> {
        let points = source.points();
        let index = Index::new(context, points, rows)?;
        let leaves = points.map(|points| packed_leaves(context, points, &index.tree.order)).transpose()?;
        let bytes = points.map(|points| Bytes::of(context, points)).transpose()?.flatten();
        Ok(Self { source, squared: points.map(Points::squared), index, leaves: leaves.unwrap_or_default(), bytes })
    }

    /// A distance, as the search ranks it.
    pub fn ranked(&self, distance: f64) -> f64 {
        match self.source.points() {
            Some(points) if distance.is_finite() => points.measure().squared_at(points.measure().length(distance)),
            _ => distance,
        }
    }

    /// Gathers the neighbours of up to 64 `queries`, starting near the leaf `home`.
    pub fn gather(
        &self,
        context: &Context,
        wanted: Wanted<T>,
        queries: &[Query],
        home: usize,
        scratch: &mut Scratch<T>,
    ) -> Result<()> {
        self.begin(wanted, queries, scratch);
        self.bound_by_leaf(wanted, Node::leaf(home.min(self.index.tree.root().end - 1)), scratch);
        let mut pacer = context.pacer(LANES * LANES * self.source.cost());
        self.index.tree.walk(&mut pacer, home, first_lanes(queries.len()), |node, lanes| {
            let lanes = self.score(wanted, node, lanes, scratch);
            if lanes != 0 && node.children().is_none() {
                let open = self.screen(node, lanes, scratch);
                self.measure_leaf(wanted, node, open, scratch)?;
            }
            Ok(lanes)
        })
    }

    fn begin(&self, wanted: Wanted<T>, queries: &[Query], scratch: &mut Scratch<T>) {
        scratch.tile.resize(LANES, Lanes::default());
        scratch.neighbors.resize_with(LANES, Neighbors::default);
        scratch.rows.clear();
        scratch.resting = 0;
        for (lane, query) in queries.iter().enumerate() {
            scratch.rows.push(query.row);
            scratch.components[lane] = wanted.foreign.map_or(0, |foreign| foreign.component_of[query.row as usize]);
            scratch.neighbors[lane].found.clear();
            scratch.neighbors[lane].room = wanted.weight.ceil() as usize;
            self.set_limits(lane, self.in_doubt_with(self.ranked(query.reach))[1], scratch);
        }
        if let Some(points) = self.squared.as_ref().filter(|_| self.index.boxes.is_some()) {
            scratch.queries.pack(points.stored(), &scratch.rows);
        }
    }

    /// Limits all lanes at once by the rows of one leaf, which spares sorting that leaf out lane by lane.
    fn bound_by_leaf(&self, wanted: Wanted<T>, leaf: Node, scratch: &mut Scratch<T>) {
        let count = wanted.weight.ceil() as usize;
        let applies = self.index.boxes.is_some() && wanted.foreign.is_none() && count <= MOST_RANKED_IN_LANES;
        let Some(points) = self.squared.as_ref().filter(|_| applies) else { return };
        let rows = self.index.tree.rows(leaf);
        let is_whole = |lane: usize| u64::from(wanted.weights.of(rows[lane] as usize) >= 1.0) << lane;
        let listed = Listed::of(rows, (0..rows.len()).map(is_whole).sum());
        points.tile_with_undefined(listed.rows(), &scratch.queries, &mut scratch.tile);
        let bounds = vectorized!(|simd| nth_least(simd, &scratch.tile[..listed.count], count));
        for lane in 0..scratch.rows.len() {
            self.set_limits(lane, self.in_doubt_with(bounds[lane].to_f64())[1], scratch);
            scratch.neighbors[lane].room = 2 * count;
        }
    }

    /// The `lanes` for which a node may hold a neighbour.
    fn score(&self, wanted: Wanted<T>, node: Node, mut lanes: u64, scratch: &mut Scratch<T>) -> u64 {
        if let Some(component) = wanted.foreign.map(|foreign| foreign.node_components[node.index()])
            && component != MIXED
        {
            lanes &= !vectorized!(|simd| lanes_of(simd, &scratch.components, component));
        }
        let boxes = self.index.boxes.as_ref().filter(|boxes| lanes != 0 && boxes.worth_testing(node));
        let Some(boxes) = boxes else { return lanes };
        boxes.gaps(node, &scratch.queries, &mut scratch.gaps);
        lanes & vectorized!(|simd| scratch.gaps.near.below(simd, &scratch.gap_limits))
    }

    /// The `lanes` for which bytes do not rule a leaf out.
    fn screen(&self, leaf: Node, lanes: u64, scratch: &mut Scratch<T>) -> u64 {
        let Some(bytes) = &self.bytes else { return lanes };
        if scratch.resting > 0 {
            scratch.resting -= 1;
            return lanes;
        }
        let listed = Listed::of(&scratch.rows, lanes);
        let lengths = set_bits(lanes).map(|lane| scratch.length_limits[lane]);
        let open = bytes.maybe_within(listed.rows(), lengths, self.index.tree.rows(leaf), &mut scratch.leaf_bytes);
        let open = set_bits(lanes).zip(open).fold(0, |mask, (lane, rows)| mask | u64::from(rows != 0) << lane);
        if 4 * open.count_ones() > 3 * lanes.count_ones() {
            scratch.resting = BYTE_REST;
        }
        open
    }

    fn measure_leaf(&self, wanted: Wanted<T>, leaf: Node, lanes: u64, scratch: &mut Scratch<T>) -> Result<()> {
        if lanes == 0 {
            return Ok(());
        }
        let rows = self.index.tree.rows(leaf);
        let listed = Listed::of(&scratch.rows, lanes);
        if self.leaves.is_empty() {
            self.source.pack(rows, &mut scratch.leaf);
        }
        let panel = self.leaves.get(leaf.first).unwrap_or(&scratch.leaf);
        match &self.squared {
            Some(points) => points.tile_with_undefined(listed.rows(), panel, &mut scratch.tile),
            None => self.source.tile(listed.rows(), panel, &mut scratch.tile)?,
        }
        let nearer = vectorized!(|simd| nearer_rows(simd, wanted.foreign, leaf, lanes, scratch));
        for (place, lane) in set_bits(lanes).enumerate() {
            let nearer = nearer[place] & first_lanes(rows.len());
            if nearer == 0 {
                continue;
            }
            let values = &scratch.tile[place];
            let neighbors = &mut scratch.neighbors[lane];
            memory::make_room(&mut neighbors.found, LANES)?;
            neighbors.found.extend(set_bits(nearer).map(|at| Neighbor { value: values[at].to_f64(), row: rows[at] }));
            if neighbors.found.len() >= neighbors.room {
                self.tighten(wanted, lane, scratch);
            }
        }
        Ok(())
    }

    /// Drops the rows that cannot be among a lane's nearest, and lowers its limits.
    fn tighten(&self, wanted: Wanted<T>, lane: usize, scratch: &mut Scratch<T>) {
        let neighbors = &mut scratch.neighbors[lane];
        let [_, limit] = self.in_doubt_with(value_at(&mut neighbors.found, wanted.weights, wanted.weight));
        neighbors.found.retain(|neighbor| neighbor.value <= limit);
        // Half as many again, so that sorting out takes constant time a row.
        neighbors.room = neighbors.found.len() + neighbors.found.len().div_ceil(2);
        if limit < scratch.value_limits[lane].to_f64() {
            self.set_limits(lane, limit, scratch);
        }
    }

    fn set_limits(&self, lane: usize, value: f64, scratch: &mut Scratch<T>) {
        scratch.value_limits[lane] = T::from_f64(value);
        let Some(points) = &self.squared else { return };
        scratch.length_limits[lane] = Shell::new(points, value).outer;
        if let Some(boxes) = &self.index.boxes {
            scratch.gap_limits[lane] = boxes.units(scratch.length_limits[lane]);
        }
    }

    /// The range of computed values whose true order with `value` is open, since either may be off by the shell.
    fn in_doubt_with(&self, value: f64) -> [f64; 2] {
        let Some(points) = self.squared.as_ref().filter(|_| value.is_finite()) else { return [value; 2] };
        let Shell { inner, outer } = Shell::new(points, value);
        let margin = 0.5 * (outer - inner);
        [(inner - margin).max(0.0), outer + margin].map(|length| points.measure().squared_at(length))
    }

    /// About how many kernel terms it takes to sort and settle one lane.
    pub fn settling_cost(&self, wanted: Wanted<T>) -> usize {
        (wanted.weight as usize).saturating_mul(LANES * self.source.cost())
    }

    /// The float64 distance within which a lane's rows reach the wanted weight; infinite if they never do.
    pub fn distance(&self, wanted: Wanted<T>, lane: usize, scratch: &mut Scratch<T>) -> Result<f64> {
        let found = &mut scratch.neighbors[lane].found;
        let value = value_at(found, wanted.weights, wanted.weight);
        if self.squared.is_none() || value.is_infinite() {
            return Ok(value);
        }
        let [low, high] = self.in_doubt_with(value);
        let surely_nearer = found.iter().filter(|neighbor| neighbor.value < low);
        let missing =
            wanted.weight - surely_nearer.map(|neighbor| wanted.weights.of(neighbor.row as usize)).sum::<f64>();
        found.retain(|neighbor| (low..=high).contains(&neighbor.value));
        self.settle(wanted, scratch.rows[lane], found, &mut scratch.reference)?;
        Ok(value_at(found, wanted.weights, missing))
    }

    /// A lane's rows with their float64 distances, nearest first, up to the one with which they reach the wanted weight.
    pub fn nearest<'s>(&self, wanted: Wanted<T>, lane: usize, scratch: &'s mut Scratch<T>) -> Result<&'s [Neighbor]> {
        let found = &mut scratch.neighbors[lane].found;
        if found.is_empty() {
            return Ok(found);
        }
        // Sorted now, they are all but sorted after they are settled.
        found.sort_unstable_by_key(order_of);
        if let Some(count) = count_to(found, wanted.weights, wanted.weight) {
            let [_, high] = self.in_doubt_with(found[count - 1].value);
            found.truncate(found.partition_point(|neighbor| neighbor.value <= high));
        }
        self.settle(wanted, scratch.rows[lane], found, &mut scratch.reference)?;
        found.sort_unstable_by_key(|neighbor| (order_of(neighbor), neighbor.row));
        Ok(&found[..count_to(found, wanted.weights, wanted.weight).unwrap_or(found.len())])
    }

    fn settle(&self, wanted: Wanted<T>, query: u32, found: &mut [Neighbor], reference: &mut Reference) -> Result<()> {
        for neighbors in found.chunks_mut(LANES) {
            if let Some(points) = self.source.points() {
                let rows = Lanes(std::array::from_fn(|at| neighbors.get(at).map_or(0, |neighbor| neighbor.row)));
                let distances = reference.distances(points, query, points, &rows[..neighbors.len()])?;
                neighbors.iter_mut().zip(distances.iter()).for_each(|(neighbor, &distance)| neighbor.value = distance);
            }
            if let Some(Foreign { core_of, .. }) = wanted.foreign {
                neighbors
                    .iter_mut()
                    .for_each(|neighbor| neighbor.value = neighbor.value.max(core_of[neighbor.row as usize]));
            }
        }
        Ok(())
    }
}

fn packed_leaves<T: Float>(context: &Context, points: &Points<T>, order: &[u32]) -> Result<Vec<Panel<T>>> {
    let columns = points.stored().columns();
    if !Shortcut::PackedLeaves.is_taken(true) || !memory::affords(order.len() * (columns + 1) * size_of::<T>()) {
        return Ok(Vec::new());
    }
    let pack = |rows: &[u32]| {
        let mut panel = Panel::default();
        panel.make_room(columns)?;
        panel.pack(points.stored(), rows);
        Ok(panel)
    };
    let tasks = order.chunks(rows_per_task(LANES * columns));
    let parts = context.map(tasks, |rows| rows.chunks(LANES).map(pack).collect::<Result<Vec<_>>>())?;
    memory::collected(parts.into_iter().flatten())
}

/// The rows in some lanes, without gaps.
struct Listed {
    rows: [u32; LANES],
    count: usize,
}

impl Listed {
    fn of(rows: &[u32], lanes: u64) -> Self {
        let mut listed = Self { rows: [0; LANES], count: lanes.count_ones() as usize };
        listed.rows.iter_mut().zip(set_bits(lanes)).for_each(|(listed, lane)| *listed = rows[lane]);
        listed
    }

    fn rows(&self) -> &[u32] {
        &self.rows[..self.count]
    }
}

/// For each of the `lanes` in turn: the rows of a measured leaf that count.
#[inline(always)]
fn nearer_rows<S: Simd, T: Float>(
    simd: S,
    foreign: Option<Foreign<T>>,
    leaf: Node,
    lanes: u64,
    scratch: &mut Scratch<T>,
) -> [u64; LANES] {
    let mut nearer = [0; LANES];
    for ((lane, values), nearer) in set_bits(lanes).zip(&mut scratch.tile).zip(&mut nearer) {
        let limit = Lanes::splat(scratch.value_limits[lane]);
        *nearer = values.below(simd, &limit);
        if let Some(foreign) = foreign.filter(|_| *nearer != 0) {
            for at in Lanes::<T>::vectors(simd) {
                values.store(at, values.at(simd, at).max(foreign.leaf_cores[leaf.first].at(simd, at)));
            }
            let own = lanes_of(simd, &foreign.leaf_components[leaf.first], scratch.components[lane]);
            *nearer &= values.below(simd, &limit) & !own;
        }
    }
    nearer
}

/// In each lane, the value that has `count - 1` before it; infinite if there are too few.
#[inline(always)]
fn nth_least<S: Simd, T: Float>(simd: S, tile: &[Lanes<T>], count: usize) -> Lanes<T> {
    let mut bounds = Lanes::default();
    for lane in Lanes::<T>::vectors(simd) {
        let mut least = [splat::<S, T>(simd, f64::INFINITY); MOST_RANKED_IN_LANES];
        for values in tile {
            let mut value = values.at(simd, lane);
            for kept in &mut least[..count] {
                [*kept, value] = [kept.min(value), kept.max(value)];
            }
        }
        bounds.store(lane, least[count - 1]);
    }
    bounds
}

#[inline(always)]
fn lanes_of<S: Simd>(simd: S, components: &Lanes<u32>, component: u32) -> u64 {
    let mut mask = 0;
    for lane in (0..LANES).step_by(S::u32s::LEN) {
        mask |= components.load::<S, S::u32s>(simd, lane).simd_eq(component).to_bitmask() << lane;
    }
    mask
}

/// The bits of magnitudes keep their order, and compare faster.
fn order_of(neighbor: &Neighbor) -> u64 {
    neighbor.value.abs().to_bits()
}

/// The least value up to which `found` has so much `weight`. Reorders `found`.
fn value_at(found: &mut [Neighbor], weights: Weights, weight: f64) -> f64 {
    if weights.0.is_some_and(|weights| found.iter().any(|neighbor| weights[neighbor.row as usize] != 1.0)) {
        found.sort_unstable_by_key(order_of);
        return count_to(found, weights, weight).map_or(f64::INFINITY, |count| found[count - 1].value);
    }
    let place = weight.ceil() as usize - 1;
    if place < found.len() { found.select_nth_unstable_by_key(place, order_of).1.value } else { f64::INFINITY }
}

/// How many of the first rows it takes to reach a `weight`.
pub fn count_to(sorted: &[Neighbor], weights: Weights, weight: f64) -> Option<usize> {
    let mut total = 0.0;
    let reaches = |neighbor: &Neighbor| {
        total += weights.of(neighbor.row as usize);
        total >= weight
    };
    sorted.iter().position(reaches).map(|place| place + 1)
}
