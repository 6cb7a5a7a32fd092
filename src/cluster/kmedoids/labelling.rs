//! Labels all rows for a set of medoids, in the way that a prediction will.

use super::Ending;
use crate::distance::nearest::Searcher;
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights, ids};
use crate::parallel::{Context, blocks, rows_per_task};

#[derive(Clone)]
pub struct Fit {
    pub medoids: Vec<u32>,
    pub labels: Vec<u32>,
    pub inertia: f64,
    pub ending: Ending,
    /// The clusters that hold rows with weight.
    pub occupied: usize,
}

pub fn label<T: Float>(
    context: &Context,
    source: &dyn Source<T>,
    weights: Weights,
    medoids: Vec<u32>,
    ending: Ending,
) -> Result<Fit> {
    let (mut labels, mut distances) = (vec![0; source.rows()], vec![f64::INFINITY; source.rows()]);
    if let Some(points) = source.points() {
        let (searcher, rows) = (Searcher::new(context, points, medoids.len(), 1)?, points.original.gather(&medoids));
        let targets = searcher.targets(Table::Double(Matrix::new(&rows, points.original.columns())));
        searcher.label_all(&context.quiet(), &targets, &mut labels, &mut distances)?;
    } else {
        let size = rows_per_task(source.cost() * medoids.len());
        let tasks = blocks(source.rows(), size).zip(labels.chunks_mut(size).zip(distances.chunks_mut(size)));
        context.map_with(tasks, |sweeper: &mut Sweeper<T>, (rows, (labels, distances))| {
            sweeper.sweep(context, source, &ids(rows), &medoids, |first, slots, tile| {
                for (place, found) in (first..).zip(tile) {
                    for (slot, distance) in slots.clone().zip(found.iter()) {
                        if distance.to_f64() < distances[place] {
                            (labels[place], distances[place]) = (slot as i32, distance.to_f64());
                        }
                    }
                }
            })
        })?;
    }
    let labels: Vec<u32> = labels.into_iter().map(|label| label as u32).collect();
    let inertia = distances.iter().enumerate().map(|(row, distance)| weights.of(row) * distance).sum();
    Ok(Fit {
        occupied: crate::cluster::checks::occupied(&labels, weights, medoids.len()),
        medoids,
        labels,
        inertia,
        ending,
    })
}
