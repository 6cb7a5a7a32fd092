//! Borůvka's rounds: each component takes its lightest edge to another, until one is left.
//!
//! Of equal edges any will do, since a cycle can only be one of equal edges, and its last is dropped.

use super::super::Edge;
use super::super::forest::Forest;
use super::lists::Lists;
use crate::distance::source::{Source, undefined_pair};
use crate::error::{Place, Result};
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::gather::{Foreign, Gatherer, MIXED, Query, Scratch, Wanted};
use crate::parallel::{Context, steps};
use crate::simd::{LANES, Lanes};

/// Rows search in waves: one in so many, then one in so many, and then all. Each wave lowers the components' bounds for
/// the next, and yet no result depends on which thread is faster.
const WAVES: [usize; 3] = [256, 16, 1];
/// Rows whose lists one task reads.
const TASK_ROWS: usize = 1 << 13;
const NO_EDGE: Edge = Edge { rows: [0; 2], height: f64::INFINITY };

/// What is known of one row's edges to other components.
#[derive(Clone, Copy)]
struct Outlook {
    lightest: Edge,
    /// No edge that has yet to be seen weighs less.
    floor: f64,
    /// Once none of its list is in another component, none ever is.
    has_list: bool,
}

struct Rounds<'a, T: Float> {
    gatherer: &'a Gatherer<'a, T>,
    lists: Lists,
    cores: &'a [f64],
    leaf_cores: Vec<Lanes<T>>,
    /// By place in the tree.
    outlooks: Vec<Outlook>,
    /// By row: the lowest place in its component.
    component_of: Vec<u32>,
    /// By place, in leaves.
    leaf_components: Vec<Lanes<u32>>,
    /// By component.
    lightest: Vec<Edge>,
}

/// The edges among the rows of the `gatherer`, whose `lists` are in the order of its tree.
pub fn edges<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    gatherer: &Gatherer<T>,
    lists: Lists,
    cores: &[f64],
) -> Result<Vec<Edge>> {
    let order = &gatherer.index.tree.order;
    let forest = Forest::new(order.len())?;
    let mut rounds = Rounds::new(context, gatherer, lists, cores)?;
    let mut edges = memory::with_capacity(source.rows())?;
    context.begin("spanning tree", order.len() - 1);
    while edges.len() + 1 < order.len() {
        rounds.number_components(context, &forest)?;
        rounds.read_lists(context)?;
        rounds.search(context)?;
        let before = edges.len();
        rounds.join(context, &forest, &mut edges)?;
        if edges.len() == before {
            let other = (0..order.len()).find(|&place| forest.root(place) != 0).unwrap_or_default();
            let points = source.points().expect("given distances are finite");
            return Err(undefined_pair(
                order[0] as usize,
                Place::OtherRow(order[other] as usize),
                points.plan.geometry,
            ));
        }
        context.advance(edges.len() - before);
    }
    Ok(edges)
}

impl<'a, T: Float> Rounds<'a, T> {
    fn new(context: &Context, gatherer: &'a Gatherer<'a, T>, lists: Lists, cores: &'a [f64]) -> Result<Self> {
        let order = &gatherer.index.tree.order;
        let leaves = order.len().div_ceil(LANES);
        let outlook = |place: usize| {
            let radius = lists.of(place).last().map_or(0.0, |neighbor| neighbor.value);
            Outlook { lightest: NO_EDGE, floor: radius.max(cores[order[place] as usize]), has_list: true }
        };
        let core = |place: usize| order.get(place).map_or(0.0, |&row| gatherer.ranked(cores[row as usize]));
        let leaf_cores = |leaf: usize| Lanes(std::array::from_fn(|lane| T::from_f64(core(leaf * LANES + lane))));
        Ok(Self {
            gatherer,
            cores,
            leaf_cores: steps::tabulate(context, leaves, leaf_cores)?,
            outlooks: steps::tabulate(context, order.len(), outlook)?,
            component_of: memory::zeros(cores.len())?,
            leaf_components: memory::filled(Lanes::default(), leaves)?,
            lightest: memory::filled(NO_EDGE, order.len())?,
            lists,
        })
    }

    fn order(&self) -> &'a [u32] {
        &self.gatherer.index.tree.order
    }

    fn component_at(&self, place: usize) -> usize {
        self.leaf_components[place / LANES][place % LANES] as usize
    }

    fn number_components(&mut self, context: &Context, forest: &Forest) -> Result<()> {
        let order = self.order();
        for places in steps::over(context, order.len()) {
            for place in places? {
                let component = forest.root(place) as u32;
                self.component_of[order[place] as usize] = component;
                self.leaf_components[place / LANES][place % LANES] = component;
            }
        }
        Ok(())
    }

    /// Finds the lightest edge of each component among those that are known.
    fn read_lists(&mut self, context: &Context) -> Result<()> {
        let order = self.order();
        let Self { lists, cores, component_of, leaf_components, outlooks, .. } = self;
        context.map(outlooks.chunks_mut(TASK_ROWS).enumerate(), |(task, outlooks)| {
            for (place, outlook) in (task * TASK_ROWS..).zip(outlooks) {
                let own = leaf_components[place / LANES][place % LANES];
                let is_foreign = |row: u32| component_of[row as usize] != own;
                if outlook.lightest.height < f64::INFINITY && is_foreign(outlook.lightest.rows[1]) {
                    continue;
                }
                let listed = outlook.has_list.then(|| lists.lightest_edge(place, order[place], cores, is_foreign));
                outlook.lightest = listed.flatten().unwrap_or(NO_EDGE);
                outlook.has_list = outlook.lightest.height < f64::INFINITY;
            }
            Ok(())
        })?;
        for places in steps::over(context, order.len()) {
            places?.for_each(|place| self.offer(place));
        }
        Ok(())
    }

    fn offer(&mut self, place: usize) {
        let edge = self.outlooks[place].lightest;
        let component = self.component_at(place);
        if edge.height < self.lightest[component].height {
            self.lightest[component] = edge;
        }
    }

    /// Searches for every row that may have a lighter edge than its component knows.
    fn search(&mut self, context: &Context) -> Result<()> {
        let tree = &self.gatherer.index.tree;
        let shared = |a: u32, b: u32| if a == b { a } else { MIXED };
        let node_components = tree.fold(context, |row| self.component_of[row as usize], shared)?;
        let mut places = memory::collected((0..tree.order.len()).filter(|&place| self.is_open(place)))?;
        for stride in WAVES {
            places.retain(|&place| self.is_open(place));
            let wave = memory::collected(places.iter().copied().step_by(stride))?;
            let foreign = Foreign {
                component_of: &self.component_of,
                core_of: self.cores,
                node_components: &node_components,
                leaf_components: &self.leaf_components,
                leaf_cores: &self.leaf_cores,
            };
            let found = context
                .map_with(wave.chunks(LANES), |scratch, places| self.search_panel(context, foreign, places, scratch))?;
            for (&place, outlook) in wave.iter().zip(found.into_iter().flatten()) {
                self.outlooks[place] = outlook;
            }
            wave.into_iter().for_each(|place| self.offer(place));
        }
        Ok(())
    }

    fn is_open(&self, place: usize) -> bool {
        self.outlooks[place].floor < self.lightest[self.component_at(place)].height
    }

    fn search_panel(
        &self,
        context: &Context,
        foreign: Foreign<T>,
        places: &[usize],
        scratch: &mut Scratch<T>,
    ) -> Result<Vec<Outlook>> {
        let query =
            |&place: &usize| Query { row: self.order()[place], reach: self.lightest[self.component_at(place)].height };
        let queries: Vec<Query> = places.iter().map(query).collect();
        let wanted = Wanted { weights: Weights(None), weight: 1.0, foreign: Some(foreign) };
        self.gatherer.gather(context, wanted, &queries, places[places.len() / 2] / LANES, scratch)?;
        let mut outlooks = Vec::with_capacity(places.len());
        for (lane, (&place, query)) in places.iter().zip(&queries).enumerate() {
            let mut outlook = Outlook { floor: query.reach, ..self.outlooks[place] };
            let nearest = self.gatherer.nearest(wanted, lane, scratch)?.first();
            if let Some(nearest) = nearest.filter(|nearest| nearest.value < query.reach) {
                let height = nearest.value.max(self.cores[query.row as usize]);
                outlook.lightest = Edge { rows: [query.row, nearest.row], height };
                outlook.floor = height;
            }
            outlooks.push(outlook);
        }
        Ok(outlooks)
    }

    fn join(&mut self, context: &Context, forest: &Forest, edges: &mut Vec<Edge>) -> Result<()> {
        for components in steps::over(context, self.lightest.len()) {
            for component in components? {
                let edge = std::mem::replace(&mut self.lightest[component], NO_EDGE);
                if edge.height == f64::INFINITY {
                    continue;
                }
                let other = self.component_of[edge.rows[1] as usize] as usize;
                if forest.root(component) != forest.root(other) {
                    forest.join(component, other);
                    edges.push(edge);
                }
            }
        }
        Ok(())
    }
}
