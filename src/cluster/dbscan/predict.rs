//! Labels for new rows: the lowest among the core rows within the radius.

use super::{NOISE, border, rows_to_search};
use crate::distance::geometry::{Geometry, Plan, Tables};
use crate::distance::search::within::{AsGiven, Radius};
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Table, all_ids};
use crate::memory;
use crate::neighbors::boxes::Index;
use crate::neighbors::radius::Search;
use crate::neighbors::repeats::Repeats;
use crate::neighbors::tree::Tree;
use crate::parallel::Context;

/// For a source whose targets are the core rows, which have these `labels`.
pub fn from_source<T: Float>(context: &Context, source: &dyn Source<T>, labels: &[u32], eps: f64) -> Result<Vec<u32>> {
    let index = Index::plain(all_ids(source.targets())?);
    let lowest = border::lowest_by_node(context, &index.tree, labels)?;
    let within = AsGiven { source, radius: eps };
    border::lowest_labels(context, &Search::new(&index, &within, eps, None), labels, &lowest, &all_ids(source.rows())?)
}

/// A fitted model's core rows, indexed once for any number of predictions. It works in float64, which holds rows of
/// either width exactly.
pub struct CoreIndex {
    geometry: Geometry,
    eps: f64,
    coordinates: Vec<f64>,
    has_gaps: bool,
    /// `None` if no core row can have a neighbour.
    index: Option<Index<f64>>,
    labels: Vec<u32>,
    lowest: Vec<u32>,
}

impl CoreIndex {
    pub fn new(context: &Context, geometry: &Geometry, cores: Table, labels: Vec<u32>, eps: f64) -> Result<Self> {
        let plan = Plan::new(context, geometry, Tables::one(cores))?;
        let points = plan.points::<f64>(context, cores)?;
        let rows = rows_to_search(&points, Repeats::find(context, &points)?.as_ref(), eps)?;
        let index = (!rows.is_empty()).then(|| Index::new(context, Some(&points), rows)).transpose()?;
        let lowest = index.as_ref().map(|index| border::lowest_by_node(context, &index.tree, &labels)).transpose()?;
        Ok(Self {
            geometry: geometry.clone(),
            eps,
            coordinates: memory::copied(points.stored().tail(0))?,
            has_gaps: plan.has_gaps,
            index,
            labels,
            lowest: lowest.unwrap_or_default(),
        })
    }

    /// `cores` is the table that the index was made from.
    pub fn predict(&self, context: &Context, cores: Table, table: Table) -> Result<Vec<u32>> {
        let mut plan = Plan::new(context, &self.geometry, Tables::one(table))?;
        if self.has_gaps {
            plan = plan.with_gaps();
        }
        let queries = plan.points::<f64>(context, table)?;
        let mut labels = memory::filled(NOISE, table.rows())?;
        let Some(index) = &self.index else { return Ok(labels) };

        let mut order = rows_to_search(&queries, None, self.eps)?;
        if index.boxes.is_some() && !plan.has_gaps {
            order = Tree::sorted(context, queries.coordinates(), order)?.order;
        }
        let cores = plan.restore(cores, &self.coordinates[..]);
        let within = Radius::new(&queries, &cores, self.eps);
        let search = Search::new(index, &within, self.eps, Some(&queries));
        let found = border::lowest_labels(context, &search, &self.labels, &self.lowest, &order)?;
        order.iter().zip(found).for_each(|(&row, label)| labels[row as usize] = label);
        Ok(labels)
    }
}
