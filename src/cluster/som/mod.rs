//! Self-organizing maps (Kohonen 2013).

mod batch;
mod collapse;
mod grid;
mod online;
mod plane;

pub use self::grid::{Grid, Neighborhood};
pub use self::plane::ROWS as PLANE_ROWS;
use super::assignment::{Assigner, Assignment};
use super::centres::{self, directed_weights, placed};
use super::checks::{check_clusters, check_pull, check_start};
use super::kmeans::KMeans;
use super::sorted::in_best_order;
use crate::distance::metric::Metric;
use crate::distance::nearest::Searcher;
use crate::distance::points::{Plan, Points, Width, in_planned_width};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;
use crate::random::Random;

#[derive(Clone, Debug)]
pub enum Start {
    Plane,
    Random,
    Given(Vec<f64>),
}

#[derive(Clone, Debug)]
pub struct Som {
    pub grid: Grid,
    pub online: bool,
    pub epochs: usize,
    /// The neighbourhood's width at the start and at the end.
    pub sigma: [f64; 2],
    pub learning_rate: f64,
    pub neighborhood: Neighborhood,
    pub start: Start,
    /// Groups of nodes to find, if any.
    pub clusters: Option<usize>,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Fit {
    pub nodes: Vec<f64>,
    /// Each node's group; without groups, its own number.
    pub node_labels: Vec<u32>,
    pub labels: Vec<u32>,
    /// The groups that hold rows.
    pub occupied: usize,
    /// Whether rows that differ all ended on equal nodes.
    pub collapsed: bool,
}

/// The nodes, and whether they have collapsed.
type Trained = (Vec<f64>, bool);

impl Som {
    /// `metric` is Euclidean or cosine.
    pub fn fit(&self, context: &Context, (table, metric): (Table, Metric), weights: Weights) -> Result<Fit> {
        check_clusters(self.clusters.unwrap_or(1), table.rows())?;
        let plan = Plan::new(context, metric, &[("X", table)])?;
        let ((nodes, collapsed), mut labels) =
            in_planned_width!(plan, |T| self.train(context, &plan.points::<T>(context, table)?, weights))?;
        let mut hits = vec![0.0; self.grid.nodes()];
        labels.iter().enumerate().for_each(|(row, &node)| hits[node as usize] += weights.of(row));
        let (node_labels, occupied) = self.group_nodes(context, Matrix::new(&nodes, table.columns()), metric, &hits)?;
        labels.iter_mut().for_each(|label| *label = node_labels[*label as usize]);
        Ok(Fit { nodes, node_labels, labels, occupied, collapsed })
    }

    /// Also returns each row's nearest node.
    fn train<T: Width>(&self, context: &Context, points: &Points<T>, weights: Weights) -> Result<(Trained, Vec<u32>)> {
        let kept = directed_weights(points, weights)?;
        let (weights, mut random) = (Weights(kept.as_deref().or(weights.0)), Random::new(self.seed, 0));
        let start = self.first_nodes(context, points, weights, &mut random)?;
        if self.online {
            context.begin("epochs", self.epochs);
            let nodes = placed(points, &online::train(context, self, points, weights, &start, &mut random)?);
            let labels = centres::labels(context, &Searcher::new(context, points, self.grid.nodes(), 1)?, &nodes)?;
            return Ok(((nodes, false), labels));
        }
        let train = |points: &Points<T>, weights: Weights| {
            let searcher = Searcher::new(context, points, self.grid.nodes(), self.epochs)?;
            let mut assignment = Assignment::new(context, &searcher, weights, &start)?;
            Ok((self.train_batch(context, points, &mut assignment, start)?, assignment.labels))
        };
        // Nodes move so far that bounds save few searches.
        in_best_order(context, (points, weights), (self.grid.nodes(), 2 * self.epochs), train, |found| &mut found.1)
    }

    /// Trains on from `nodes`, which `assignment` has been given. `points` sets the metric and the float width.
    pub fn train_batch<T: Float>(
        &self,
        context: &Context,
        points: &Points<T>,
        assignment: &mut dyn Assigner,
        mut nodes: Vec<f64>,
    ) -> Result<Trained> {
        check_pull((0..self.grid.nodes()).map(|node| assignment.moments().weight(node)).sum())?;
        context.begin("epochs", self.epochs);
        for epoch in 0..self.epochs {
            let progress = if self.epochs == 1 { 1.0 } else { epoch as f64 / (self.epochs - 1) as f64 };
            let pull = (self.neighborhood, self.sigma_at(progress));
            batch::smooth(context, self.grid, pull, assignment.moments(), &mut nodes)?;
            nodes = placed(points, &nodes);
            assignment.update(context, &nodes)?;
            context.advance(1);
            let strays = collapse::strays(context, assignment)?;
            if !strays.is_empty() {
                if epoch + 1 == self.epochs {
                    return Ok((nodes, true));
                }
                nodes = placed(points, &collapse::unfolded(context, self.grid, assignment, &strays)?);
                assignment.update(context, &nodes)?;
            }
        }
        Ok((nodes, false))
    }

    pub fn first_nodes<T: Float>(
        &self,
        context: &Context,
        points: &Points<T>,
        weights: Weights,
        random: &mut Random,
    ) -> Result<Vec<f64>> {
        let rows = points.coordinates();
        let nodes = match &self.start {
            Start::Plane => plane::nodes(self.grid, rows, weights),
            Start::Random => {
                let weighty = (0..rows.rows()).filter(|&row| weights.of(row) > 0.0).count();
                let drawn = random.distinct_rows(rows.rows(), weighty.min(self.grid.nodes()), weights);
                rows.gather(&drawn.into_iter().cycle().take(self.grid.nodes()).collect::<Vec<_>>())
            }
            Start::Given(nodes) => {
                check_start(context, nodes, self.grid.nodes(), points.original).map(|()| nodes.clone())?
            }
        };
        Ok(placed(points, &nodes))
    }

    /// Falls geometrically as `progress` goes from 0 to 1.
    fn sigma_at(&self, progress: f64) -> f64 {
        self.sigma[0] * (self.sigma[1] / self.sigma[0]).powf(progress)
    }

    /// k-means on the nodes, weighted by their hits. Returns each node's group, and how many groups have hits.
    pub fn group_nodes(
        &self,
        context: &Context,
        nodes: Matrix<f64>,
        metric: Metric,
        hits: &[f64],
    ) -> Result<(Vec<u32>, usize)> {
        let Some(clusters) = self.clusters else { return Ok(((0..nodes.rows() as u32).collect(), nodes.rows())) };
        check_clusters(clusters, nodes.rows())?;
        let kmeans = KMeans::thorough(clusters, self.seed);
        let fit = kmeans.fit(&context.quiet(), (Table::Double(nodes), metric), Weights(Some(hits)))?;
        // Numbered in grid order, since rounding decides which of several equal restarts wins.
        let (mut numbers, mut count) = (vec![None; clusters], 0);
        let mut number = |group: u32| {
            *numbers[group as usize].get_or_insert_with(|| {
                count += 1;
                count - 1
            })
        };
        Ok((fit.labels.into_iter().map(&mut number).collect(), fit.occupied))
    }
}
