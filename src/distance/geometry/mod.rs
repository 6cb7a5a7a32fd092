//! Metrics. Nothing outside this folder asks which metric it has: it asks what the metric [`Allows`].
//!
//! | stage | type | holds |
//! |---|---|---|
//! | asked for | [`Metric`] | a name and parameters, and the design that they select |
//! | learned | [`Summary`] | the training rows' ranges and spreads |
//! | prepared | [`Geometry`] | both, and the embedding that follows from them |
//!
//! A [`Plan`] checks the tables of one call, and turns their rows into [`Points`]: coordinates with a [`Measure`].

mod design;
mod directions;
mod embedding;
mod gower;
mod measure;
mod metric;
mod minkowski;
mod parameters;
mod plan;
mod points;
mod scaling;
mod sphere;
mod summary;
mod whitening;

use std::sync::Arc;

pub use self::design::{Allows, ColumnTerm, Norm};
use self::embedding::Embedding;
pub use self::measure::Measure;
pub use self::metric::{Metric, Name};
pub use self::parameters::{Kind, Parameters};
pub(crate) use self::plan::in_planned_width;
pub use self::plan::{Plan, Tables};
pub use self::points::Points;
pub use self::summary::Summary;
use crate::error::{Result, ensure};
use crate::parallel::Context;

/// A metric that is ready to measure rows.
#[derive(Clone)]
pub struct Geometry {
    metric: Arc<Metric>,
    summary: Option<Arc<Summary>>,
    embedding: Embedding,
}

impl Geometry {
    /// A metric that has no parameters and learns nothing.
    pub fn plain(name: Name) -> Self {
        let metric = Metric::new(name, Parameters::default()).expect("the default parameters are valid");
        Self::unlearned(&Arc::new(metric)).expect("this metric learns nothing")
    }

    /// `None` if the metric has to learn from rows first.
    pub fn unlearned(metric: &Arc<Metric>) -> Option<Self> {
        let embedding = metric.design.scaling.fixed()?;
        Some(Self { metric: metric.clone(), summary: None, embedding })
    }

    /// Learns from all of `tables`.
    pub fn learned(context: &Context, metric: &Arc<Metric>, tables: Tables) -> Result<Self> {
        match Self::unlearned(metric) {
            Some(geometry) => Ok(geometry),
            None => Self::new(context, metric, metric.summarize(context, tables)?),
        }
    }

    pub fn new(context: &Context, metric: &Arc<Metric>, summary: Summary) -> Result<Self> {
        metric.parameters.check_lengths(summary.columns())?;
        let embedding = metric.design.scaling.embedding(context, &summary)?;
        let metric = Arc::new(Metric::knowing(metric.name, metric.parameters.clone(), &summary)?);
        Ok(Self { metric, summary: Some(Arc::new(summary)), embedding })
    }

    pub fn metric(&self) -> &Arc<Metric> {
        &self.metric
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_deref()
    }

    /// Refuses a radius that can only be meant in other units.
    pub fn check_radius(&self, radius: f64) -> Result<()> {
        if let Embedding::Sphere(sphere) = self.embedding {
            sphere.check_radius(radius)?;
        }
        Ok(())
    }

    /// Writes the row, in the data's own units, that stands for a `mean` of coordinates, and returns whether there is
    /// one. The metric must allow centres.
    #[inline]
    pub fn to_data_units(&self, mean: &[f64], row: &mut [f64]) -> bool {
        self.embedding.invert(mean, row)
    }

    pub fn require_centres(&self) -> Result<()> {
        ensure!(self.metric.allows().centres, "this method moves centres, which this metric does not allow");
        Ok(())
    }
}
