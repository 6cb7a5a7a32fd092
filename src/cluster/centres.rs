//! What k-means, fuzzy c-means and maps share about centres that move.

use serde::{Deserialize, Serialize};

use super::checks::check_start;
use super::fit::Fit;
use super::seeding;
use crate::distance::geometry::Points;
use crate::distance::search::nearest::Searcher;
use crate::distance::search::nearest::tables::Nearest;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights, Width};
use crate::memory;
use crate::neighbors::nearest::wants_sorted_copy;
use crate::neighbors::sorted_copy::{to_row_order, with_sorted_copy};
use crate::parallel::Context;
use crate::random::Random;

/// Centres as a model stores them: in the data's own units, and exact in its float width. Rows are measured against
/// the coordinates of these very values, so a fit's labels are those that a prediction gives.
#[derive(Clone, Serialize, Deserialize)]
pub struct Centres {
    values: Vec<f64>,
    columns: usize,
}

impl Centres {
    /// The centres that stand for `means`, which are coordinates like those of `points`, row after row.
    pub fn of_means<T: Float>(points: &Points<T>, means: &[f64]) -> Result<Self> {
        let columns = points.original.columns();
        let mut centres = Self { values: memory::copied(means)?, columns };
        means.chunks(columns).enumerate().for_each(|(centre, mean)| centres.place(points, centre, mean));
        Ok(centres)
    }

    /// Rows of the data.
    pub fn of_rows(values: Vec<f64>, columns: usize) -> Self {
        Self { values, columns }
    }

    /// Moves one centre to a `mean` of coordinates. A mean without direction leaves it where it is.
    #[inline]
    pub fn place<T: Float>(&mut self, points: &Points<T>, centre: usize, mean: &[f64]) {
        let row = &mut self.values[centre * self.columns..][..self.columns];
        if points.plan.geometry.to_data_units(mean, row) && points.original.is_single() {
            row.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
    }

    pub fn copied(&self) -> Result<Self> {
        Ok(Self { values: memory::copied(&self.values)?, ..*self })
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn has_repeats(&self) -> bool {
        let mut rows: Vec<&[f64]> = self.values.chunks(self.columns).collect();
        rows.sort_unstable_by(|a, b| a.partial_cmp(b).expect("centres are finite"));
        rows.windows(2).any(|pair| pair[0] == pair[1])
    }

    pub fn table(&self) -> Table<'_> {
        Table::Double(Matrix::new(&self.values, self.columns))
    }

    pub fn into_values(self) -> Vec<f64> {
        self.values
    }
}

/// The coordinates, row after row, of rows in the data's own units.
pub fn coordinates_of<T: Float>(points: &Points<T>, rows: Table) -> Result<Vec<f64>> {
    let stored = points.stored().columns();
    let mut values = memory::zeros(rows.rows() * stored)?;
    points.plan.embed(rows, 0.., &mut values);
    let depth = points.measure().depth;
    if stored == depth {
        return Ok(values);
    }
    memory::joined(&values.chunks(stored).map(|row| &row[..depth]).collect::<Vec<_>>())
}

/// The coordinates of `count` rows that the user gave as a start.
pub fn given_start<T: Float>(context: &Context, points: &Points<T>, values: &[f64], count: usize) -> Result<Vec<f64>> {
    check_start(context, values, count, points.original)?;
    coordinates_of(points, Table::Double(Matrix::new(values, points.original.columns())))
}

#[derive(Clone, Debug)]
pub enum Start {
    PlusPlus,
    Random,
    /// In the data's own units.
    Given(Vec<f64>),
}

impl Start {
    pub fn is_given(&self) -> bool {
        matches!(self, Self::Given(_))
    }

    /// The coordinates of `count` centres.
    pub fn coordinates<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        count: usize,
        random: &mut Random,
    ) -> Result<Vec<f64>> {
        let rows = searcher.points.coordinates();
        match self {
            Self::PlusPlus => rows.gather(&seeding::for_means(context, searcher, weights, count, None, random)?),
            Self::Random => rows.gather(&random.distinct_rows(rows.rows(), count, weights)?),
            Self::Given(values) => given_start(context, searcher.points, values, count),
        }
    }
}

pub const NO_DIRECTION: &str = "every row is zero, so none has a direction for metric='cosine'";

/// Rows without direction cannot pull on a centre. Returns weights that say so, if there are such rows.
pub fn directed_weights<T: Float>(points: &Points<T>, weights: Weights) -> Result<Option<Vec<f64>>> {
    let kept = points.without_blanks(weights)?;
    let any_left = kept.as_ref().is_none_or(|kept| kept.iter().any(|&weight| weight > 0.0));
    ensure!(any_left, "{NO_DIRECTION}");
    Ok(kept)
}

/// The weight of the rows without direction.
pub fn blank_weight<T: Float>(points: &Points<T>, weights: Weights) -> f64 {
    let rows = 0..if points.has_blanks() { points.original.rows() } else { 0 };
    rows.filter(|&row| points.is_blank(row)).map(|row| weights.of(row)).sum()
}

/// Each row's nearest in `centres`, and the distance to it if `distances` has room.
pub fn label<T: Float>(
    context: &Context,
    searcher: &Searcher<T>,
    centres: Table,
    distances: &mut [f64],
) -> Result<Vec<u32>> {
    let mut labels = memory::filled(0u32, searcher.rows())?;
    let out = Nearest { labels: bytemuck::cast_slice_mut(&mut labels), distances };
    searcher.label_all(&context.quiet(), &searcher.targets(context, centres)?, out)?;
    Ok(labels)
}

/// Runs `fit` on the rows, sorted if that pays for so many `searches` among so many `centres`.
pub fn in_best_order<T: Width, Model>(
    context: &Context,
    points: &Points<T>,
    weights: Weights,
    centres: usize,
    searches: usize,
    fit: impl Fn(&Points<T>, Weights) -> Result<Fit<Model>>,
) -> Result<Fit<Model>> {
    if !wants_sorted_copy(points, centres, searches) {
        return fit(points, weights);
    }
    with_sorted_copy(context, points, weights, |points, weights, order| {
        let mut found = fit(points, weights)?;
        to_row_order(&mut found.labels, order)?;
        Ok(found)
    })
}
