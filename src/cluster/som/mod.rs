//! Self-organizing maps (Kohonen 2013).

mod batch;
mod collapse;
mod grid;
mod online;
mod plane;
pub mod readings;
mod small;

pub use self::grid::{Grid, Neighborhood};
pub use self::plane::ROWS as PLANE_ROWS;
use super::assignment::{Assigner, Assignment};
use super::centres::{self, Centres, directed_weights, given_start, in_best_order};
use super::checks::{check_clusters, check_total_weight};
use super::fit::{Doubt, Fit, Method};
use super::kmeans::KMeans;
use crate::distance::geometry::{Geometry, Plan, Points, Tables, in_planned_width};
use crate::distance::search::nearest::Searcher;
use crate::distance::source::space::Space;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Weights, Width, all_ids, ids};
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;

/// The last width of a Gaussian, which balances a close fit against an ordered map.
const FINAL_SIGMA: f64 = 0.7;
/// For a small map: a neighbour then pulls with 4e-6 of its weight, which leaves each node amid its own rows.
const FINAL_SIGMA_OF_SMALL: f64 = 0.2;

#[derive(Clone, Debug)]
pub enum Start {
    Plane,
    Random,
    /// In the data's own units.
    Given(Vec<f64>),
}

#[derive(Clone, Debug)]
pub struct Som {
    pub grid: Grid,
    pub online: bool,
    pub epochs: usize,
    /// The neighbourhood's width at the start and at the end; `None` for widths that suit the grid.
    pub sigma: Option<[f64; 2]>,
    pub learning_rate: f64,
    pub neighborhood: Neighborhood,
    pub start: Start,
    /// Groups of nodes to find, if any.
    pub clusters: Option<usize>,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Model {
    pub nodes: Centres,
    /// Each node's group; without groups, its own number.
    pub node_labels: Vec<u32>,
}

impl Method for Som {
    type Model = Model;

    fn clusters(&self) -> usize {
        self.clusters.unwrap_or(0)
    }

    fn pairs(&self, rows: f64) -> f64 {
        2.0 * rows * (self.grid.nodes() + 16) as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        let (table, geometry) = space.with_centres()?;
        check_clusters(Method::clusters(self), table.rows())?;
        let plan = Plan::new(context, geometry, Tables::one(table))?;
        let trained = in_planned_width!(plan, |T| self.train(context, &plan.points::<T>(context, table)?, weights))?;
        let mut hits = vec![0.0; self.grid.nodes()];
        trained.labels.iter().enumerate().for_each(|(row, &node)| hits[node as usize] += weights.of(row));
        self.group_nodes(context, geometry, trained, &hits)
    }
}

impl Som {
    /// The labels are each row's nearest node.
    fn train<T: Width>(&self, context: &Context, points: &Points<T>, weights: Weights) -> Result<Fit<Centres>> {
        let directed = directed_weights(points, weights)?;
        let weights = Weights(directed.as_deref().or(weights.0));
        let mut random = Random::new(self.seed, 0);
        let start = self.first_nodes(context, points, weights, &mut random)?;
        if self.online {
            context.begin("epochs", self.epochs);
            let start = centres::coordinates_of(points, start.table())?;
            let nodes =
                Centres::of_means(points, &online::train(context, self, points, weights, &start, &mut random)?)?;
            let searcher = Searcher::new(context, points, self.grid.nodes(), 1)?;
            let labels = centres::label(context, &searcher, nodes.table(), &mut [])?;
            return Ok(Fit { model: nodes, labels, doubt: None });
        }
        // Nodes move so far that bounds save few searches, and sorting pays twice as soon.
        in_best_order(context, points, weights, self.grid.nodes(), 2 * self.epochs, |points, weights| {
            let searcher = Searcher::new(context, points, self.grid.nodes(), self.epochs)?;
            let mut assignment = Assignment::new(context, &searcher, weights, &start)?;
            let trained = self.train_batch(context, points, &mut assignment)?;
            Ok(Fit { labels: assignment.labels, ..trained })
        })
    }

    /// Trains on from the nodes that `assignment` has been given, on rows that are like `points`. Gives no labels.
    pub fn train_batch<T: Float>(
        &self,
        context: &Context,
        points: &Points<T>,
        assignment: &mut dyn Assigner,
    ) -> Result<Fit<Centres>> {
        check_total_weight((0..self.grid.nodes()).map(|node| assignment.moments().weight(node)).sum())?;
        context.begin("epochs", self.epochs);
        let sigma_at = self.sigma_schedule();
        let mut epoch = 0;
        loop {
            let progress = if self.epochs == 1 { 1.0 } else { epoch as f64 / (self.epochs - 1) as f64 };
            let mut means = assignment.centres().gather(&ids(0..self.grid.nodes()))?;
            batch::smooth(context, self.grid, self.neighborhood, sigma_at(progress), assignment.moments(), &mut means)?;
            context.check()?;
            let nodes = Centres::of_means(points, &means)?;
            assignment.update(context, &nodes)?;
            context.advance(1);
            epoch += 1;

            let strays = collapse::strays(context, assignment)?;
            let has_collapsed = !strays.is_empty();
            if epoch == self.epochs {
                return Ok(Fit { model: nodes, labels: Vec::new(), doubt: has_collapsed.then_some(Doubt::Collapsed) });
            }
            if has_collapsed {
                let unfolded = collapse::unfolded(context, self.grid, assignment, &strays)?;
                assignment.update(context, &Centres::of_means(points, &unfolded)?)?;
            }
        }
    }

    pub fn first_nodes<T: Float>(
        &self,
        context: &Context,
        points: &Points<T>,
        weights: Weights,
        random: &mut Random,
    ) -> Result<Centres> {
        let rows = points.coordinates();
        let count = self.grid.nodes();
        let from_kmeans =
            if self.starts_from_kmeans() { small::nodes(context, self.grid, points, weights)? } else { None };
        let coordinates = match (&self.start, from_kmeans) {
            (_, Some(coordinates)) => coordinates,
            (Start::Plane, None) => plane::nodes(context, self.grid, rows, weights)?,
            (Start::Random, None) => {
                let weighty = (0..rows.rows()).filter(|&row| weights.of(row) > 0.0).count();
                let drawn = random.distinct_rows(rows.rows(), weighty.min(count), weights)?;
                rows.gather(&memory::collected(drawn.into_iter().cycle().take(count))?)?
            }
            (Start::Given(values), None) => given_start(context, points, values, count)?,
        };
        context.check()?;
        Centres::of_means(points, &coordinates)
    }

    fn starts_from_kmeans(&self) -> bool {
        self.sigma.is_none() && matches!(self.start, Start::Plane) && small::is_small(self.grid)
    }

    /// The width of the neighbourhood, which falls geometrically as the progress goes from 0 to 1.
    fn sigma_schedule(&self) -> impl Fn(f64) -> f64 + use<> {
        let [first, last] = self.sigma.unwrap_or_else(|| self.suitable_sigma());
        move |progress| first * (last / first).powf(progress)
    }

    fn suitable_sigma(&self) -> [f64; 2] {
        let last = match self.neighborhood {
            _ if small::is_small(self.grid) => FINAL_SIGMA_OF_SMALL,
            Neighborhood::Gaussian => FINAL_SIGMA,
            // The least bubble that holds a neighbour.
            Neighborhood::Bubble => 1.0,
        };
        let first = match self.start {
            _ if self.starts_from_kmeans() => last,
            // Given nodes are in order already.
            Start::Given(_) if small::is_small(self.grid) => last,
            Start::Given(_) => 1.0,
            Start::Plane | Start::Random => self.grid.rows.max(self.grid.columns) as f64 / 2.0,
        };
        [first.max(last), last]
    }

    /// Groups the nodes by k-means, weighted by their `hits`, and gives each row its node's group.
    pub fn group_nodes(
        &self,
        context: &Context,
        geometry: &Geometry,
        trained: Fit<Centres>,
        hits: &[f64],
    ) -> Result<Fit<Model>> {
        let Fit { model: nodes, mut labels, doubt } = trained;
        let Some(wanted) = self.clusters else {
            return Ok(Fit { model: Model { node_labels: all_ids(nodes.count())?, nodes }, labels, doubt });
        };
        let kmeans = KMeans::thorough(wanted, self.seed);
        let groups = kmeans.fit_table(&context.quiet(), nodes.table(), geometry, Weights(Some(hits)))?;
        // Numbered in grid order, since rounding decides which of several equal restarts wins.
        let mut numbers = vec![None; wanted];
        let mut unused = 0..;
        let mut number =
            |&group: &u32| *numbers[group as usize].get_or_insert_with(|| unused.next().unwrap_or_default());
        let node_labels: Vec<u32> = groups.labels.iter().map(&mut number).collect();
        labels.iter_mut().for_each(|label| *label = node_labels[*label as usize]);

        let found = groups.model.occupied;
        let doubt = doubt.or((found < wanted).then_some(Doubt::TooFewNodes { found, wanted }));
        Ok(Fit { model: Model { nodes, node_labels }, labels, doubt })
    }
}
