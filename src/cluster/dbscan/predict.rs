//! A fitted model's core rows, indexed once for any number of predictions.

use super::border;
use crate::cluster::sorted::to_row_order;
use crate::distance::metric::Metric;
use crate::distance::points::{Plan, Points};
use crate::distance::within::Radius;
use crate::error::Result;
use crate::matrix::{Table, ids};
use crate::neighbors::boxes::{self, Boxes};
use crate::neighbors::radius::Search;
use crate::neighbors::tree::Tree;
use crate::parallel::Context;

/// In float64, which holds rows of either width exactly.
pub struct CoreIndex {
    plan: Plan,
    coordinates: Vec<f64>,
    tree: Tree,
    boxes: Option<Boxes<f64>>,
    labels: Vec<u32>,
    lowest: Vec<u32>,
}

impl CoreIndex {
    pub fn new(context: &Context, cores: Table, labels: Vec<u32>, metric: Metric) -> Result<Self> {
        let plan = Plan::new(context, metric, &[("components_", cores)])?;
        let points = plan.points::<f64>(context, cores)?;
        let (tree, boxes) = boxes::build(context, &points, ids(0..cores.rows()), true)?;
        let lowest = tree.fold(context, |row| labels[row as usize], u32::min)?;
        Ok(Self { plan, coordinates: points.stored().tail(0).to_vec(), tree, boxes, labels, lowest })
    }

    /// `cores` is the table that the index was made from.
    pub fn predict(&self, context: &Context, cores: Table, eps: f64, table: Table) -> Result<Vec<u32>> {
        let queries = Plan::new(context, self.plan.metric, &[("X", table)])?.points::<f64>(context, table)?;
        let cores: Points<f64> = self.plan.restore(cores, &self.coordinates);
        let within = Radius::new(&queries, &cores, eps);
        let search = Search::new(&self.tree, &within, eps, self.boxes.as_ref().map(|boxes| (boxes, &queries)));
        let order = Tree::sorted(context, queries.coordinates(), ids(0..table.rows()))?.order;
        let mut labels = border::lowest_labels(context, &search, (&self.labels, &self.lowest), &order)?;
        to_row_order(&mut labels, &order);
        Ok(labels)
    }
}
