//! Labels all rows for a set of medoids, in the way that a prediction will.

use serde::{Deserialize, Serialize};

use crate::cluster::centres;
use crate::distance::search::nearest::Searcher;
use crate::distance::search::nearest::tables::{self, Nearest};
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::memory;
use crate::parallel::Context;

/// How well some medoids suit some rows. Verdicts on different rows merge.
#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub inertia: f64,
    /// Whether each medoid is the nearest for a row with weight.
    pub is_occupied: Vec<bool>,
}

impl Verdict {
    pub fn new(medoids: usize, labels: &[u32], distances: &[f64], weights: Weights) -> Self {
        let mut verdict = Self { inertia: 0.0, is_occupied: vec![false; medoids] };
        for (row, (&label, distance)) in labels.iter().zip(distances).enumerate() {
            verdict.inertia += weights.of(row) * distance;
            verdict.is_occupied[label as usize] |= weights.of(row) > 0.0;
        }
        verdict
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.inertia += other.inertia;
        self.is_occupied.iter_mut().zip(other.is_occupied).for_each(|(own, other)| *own |= other);
        self
    }
}

pub struct Labelling {
    /// Empty where the rows lie elsewhere.
    pub labels: Vec<u32>,
    pub verdict: Verdict,
}

pub fn label<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    weights: Weights,
    medoids: &[u32],
) -> Result<Labelling> {
    let mut distances = memory::zeros(source.rows())?;
    let labels = if let Some(points) = source.points() {
        let searcher = Searcher::new(context, points, medoids.len(), 1)?;
        let rows = points.original.gather(medoids)?;
        let rows = Table::Double(Matrix::new(&rows, points.original.columns()));
        let mut labels = centres::label(context, &searcher, rows, &mut distances)?;
        if points.measure().allows.apart_from_itself {
            // A prediction cannot know that a row is the medoid itself.
            for (slot, &medoid) in (0..).zip(medoids) {
                if std::mem::take(&mut distances[medoid as usize]) > 0.0 {
                    labels[medoid as usize] = slot;
                }
            }
        }
        labels
    } else {
        let mut labels = memory::zeros::<u32>(source.rows())?;
        let out = Nearest { labels: bytemuck::cast_slice_mut(&mut labels), distances: &mut distances };
        tables::of_source(&context.quiet(), source, medoids, out)?;
        labels
    };
    Ok(Labelling { verdict: Verdict::new(medoids.len(), &labels, &distances, weights), labels })
}
