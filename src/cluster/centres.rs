//! What k-means, fuzzy c-means and maps share about centres that move.

use super::seeding;
use crate::distance::nearest::{Searcher, Targets};
use crate::distance::pair::squared_length;
use crate::distance::points::Points;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::parallel::Context;
use crate::random::Random;
use crate::vectorized;

#[derive(Clone, Debug)]
pub enum Start {
    PlusPlus,
    Random,
    Given(Vec<f64>),
}

impl Start {
    pub fn centres<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        count: usize,
        random: &mut Random,
    ) -> Result<Vec<f64>> {
        let rows = searcher.points.coordinates();
        Ok(match self {
            Self::PlusPlus => rows.gather(&seeding::for_means(context, searcher, weights, count, random)?),
            Self::Random => rows.gather(&random.distinct_rows(rows.rows(), count, weights)),
            Self::Given(centres) => centres.clone(),
        })
    }
}

pub const NO_DIRECTION: &str = "every row is zero, so none has a direction for metric='cosine'";

/// Rows without direction cannot pull on a centre. Returns weights that say so, if there are such rows.
pub fn directed_weights<T: Float>(points: &Points<T>, weights: Weights) -> Result<Option<Vec<f64>>> {
    let kept = points.without_blanks(weights);
    let any_left = kept.as_ref().is_none_or(|kept| kept.iter().any(|&weight| weight > 0.0));
    ensure!(any_left, "{NO_DIRECTION}");
    Ok(kept)
}

/// The weight of the rows without direction.
pub fn blank_weight<T: Float>(points: &Points<T>, weights: Weights) -> f64 {
    let rows = 0..if points.has_blanks() { points.original.rows() } else { 0 };
    rows.filter(|&row| points.is_blank(row)).map(|row| weights.of(row)).sum()
}

/// Sets `centre` to `mean` as the model will store it: in the data's float width, and a unit vector under cosine.
/// A mean without direction leaves the centre where it is.
#[inline(always)]
pub fn place<T: Float>(points: &Points<T>, mean: &[f64], centre: &mut [f64]) {
    let angular = points.measure.metric.is_angular();
    let scale = if angular { vectorized!(|simd| squared_length(simd, mean)).sqrt().recip() } else { 1.0 };
    if scale.is_finite() {
        let original = points.original;
        centre.iter_mut().zip(mean).for_each(|(centre, mean)| *centre = original.round(mean * scale));
    }
}

/// All centres as the model will store them.
pub fn placed<T: Float>(points: &Points<T>, means: &[f64]) -> Vec<f64> {
    let (mut centres, columns) = (means.to_vec(), points.measure.depth);
    centres.chunks_mut(columns).zip(means.chunks(columns)).for_each(|(centre, mean)| place(points, mean, centre));
    centres
}

pub fn targets<T: Float>(searcher: &Searcher<T>, centres: &[f64]) -> Targets {
    searcher.targets(Table::Double(Matrix::new(centres, searcher.points.original.columns())))
}

/// Each row's nearest centre.
pub fn labels<T: Float>(context: &Context, searcher: &Searcher<T>, centres: &[f64]) -> Result<Vec<u32>> {
    let mut labels = vec![0; searcher.rows()];
    searcher.label_all(&context.quiet(), &targets(searcher, centres), &mut labels, &mut [])?;
    Ok(labels.into_iter().map(|label| label as u32).collect())
}
