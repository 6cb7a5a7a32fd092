//! The rows that a hierarchy is built on: one of each group of equal rows, and none without weight.

use super::Edge;
use crate::distance::source::Source;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::memory;
use crate::neighbors::repeats::Repeats;
use crate::parallel::Context;

pub struct Distinct {
    pub rows: Vec<u32>,
    /// The first of each group of equal rows that weighs nothing. They follow others, and join nothing.
    pub weightless: Vec<u32>,
    /// For each row of the source; `None` if all are 1.
    weights: Option<Vec<f64>>,
    repeats: Option<Repeats>,
}

impl Distinct {
    pub fn new<T: Float>(context: &Context, source: &dyn Source<T>, weights: Weights) -> Result<Self> {
        let repeats = source.points().map(|points| Repeats::however_few(context, points)).transpose()?.flatten();
        let weights = match &repeats {
            Some(repeats) => Some(repeats.summed(weights)?),
            None => weights.0.map(memory::copied).transpose()?,
        };
        let mut distinct =
            Self { rows: memory::with_capacity(source.rows())?, weightless: Vec::new(), weights, repeats };
        for row in 0..source.rows() {
            if distinct.weights().of(row) > 0.0 {
                distinct.rows.push(row as u32);
            } else if distinct.first_of(row) == row {
                memory::push(&mut distinct.weightless, row as u32)?;
            }
        }
        Ok(distinct)
    }

    pub fn weights(&self) -> Weights<'_> {
        Weights(self.weights.as_deref())
    }

    pub fn first_of(&self, row: usize) -> usize {
        self.repeats.as_ref().map_or(row, |repeats| repeats.first_of[row] as usize)
    }

    /// Adds an edge from each repeat to the first of its group, at the greater of their distance and its `floor`.
    pub fn join_repeats<T: Float>(
        &self,
        source: &dyn Source<T>,
        floor: impl Fn(usize) -> f64,
        edges: &mut Vec<Edge>,
    ) -> Result<()> {
        for row in (0..source.rows()).filter(|&row| self.first_of(row) != row) {
            let first = self.first_of(row);
            let distance = f64::from(is_blank(source, row));
            memory::push(edges, Edge { rows: [first as u32, row as u32], height: distance.max(floor(first)) })?;
        }
        Ok(())
    }
}

/// Blank rows count as repeats of each other, though they lie 1 apart.
pub fn is_blank<T: Float>(source: &dyn Source<T>, row: usize) -> bool {
    source.points().is_some_and(|points| points.is_blank(row))
}
