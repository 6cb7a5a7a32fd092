//! The distance from a row to its k-th nearest, itself included: the least radius that makes it a core point.

use super::boxes;
use super::tree::{Node, Tree};
use crate::distance::panel::Panel;
use crate::distance::source::{Source, Sweeper};
use crate::distance::within::{Shell, reference_distances};
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::ids;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// The nearest rows so far, with as many again that are yet to be sorted out.
#[derive(Default)]
struct Nearest<T> {
    found: Vec<(T, u32)>,
    /// The k-th nearest at the last sorting.
    kth: (T, u32),
}

impl<T: Float> Nearest<T> {
    fn clear(&mut self) {
        self.found.clear();
        self.kth = (T::INFINITY, 0);
    }

    fn sort_out(&mut self, k: usize) {
        // The bits of magnitudes keep their order, and compare faster.
        let by_distance = |a: &(T, u32), b: &(T, u32)| a.0.to_f64().abs().to_bits().cmp(&b.0.to_f64().abs().to_bits());
        self.kth = *self.found.select_nth_unstable_by(k - 1, by_distance).1;
        self.found.truncate(k);
    }
}

/// For every `step`-th row.
pub fn kth_distances<T: Float>(context: &Context, source: &dyn Source<T>, k: usize, step: usize) -> Result<Vec<f64>> {
    let rows = source.rows();
    ensure!(k <= rows, "min_samples={k} is more than the number of rows (n_samples={rows})");
    let (tree, boxes) = match source.points() {
        Some(points) => boxes::build(context, points, ids(0..rows), true)?,
        None => (Tree { order: ids(0..rows) }, None),
    };
    let pruning = boxes.as_ref().zip(source.points());
    let places: Vec<usize> = (0..rows).filter(|&place| (tree.order[place] as usize).is_multiple_of(step)).collect();
    context.begin("neighbours", places.len());
    let found = context.map_with(
        places.chunks(LANES),
        |(sweeper, panel, exact, nearest): &mut (Sweeper<T>, Panel<T>, _, Vec<Nearest<T>>), places| {
            let queries: Vec<u32> = places.iter().map(|&place| tree.order[place]).collect();
            nearest.resize_with(LANES, Nearest::default);
            nearest.iter_mut().for_each(Nearest::clear);
            let (mut reach, mut gaps) = (Lanes::splat(T::INFINITY), [Lanes::default(); 2]);
            pruning.inspect(|(_, points)| panel.pack(points.coordinates(), &queries));
            tree.walk(context, places[0] / LANES, first_lanes(queries.len()), |node: Node, mut lanes| {
                if let Some((boxes, _)) = pruning.filter(|(boxes, _)| boxes.worth_testing(node)) {
                    boxes.gaps(node, panel, &mut gaps);
                    lanes &= vectorized!(|simd| gaps[0].below(simd, &reach));
                }
                if lanes == 0 || node.children().is_some() {
                    return Ok(lanes);
                }
                let (listed, leaf): (Vec<_>, _) =
                    (set_bits(lanes).map(|lane| queries[lane]).collect(), tree.rows(node));
                let mut lanes = set_bits(lanes);
                sweeper.sweep(context, source, &listed, leaf, |_, _, tile| {
                    for (distances, lane) in tile.iter().zip(&mut lanes) {
                        let nearest = &mut nearest[lane];
                        let closer = vectorized!(|simd| distances.below(simd, &Lanes::splat(nearest.kth.0)));
                        nearest
                            .found
                            .extend(set_bits(closer & first_lanes(leaf.len())).map(|at| (distances[at], leaf[at])));
                        if nearest.found.len() >= k + k / 2 {
                            nearest.sort_out(k);
                            if let Some((boxes, points)) = pruning {
                                // Nothing is nearer than a duplicate.
                                let radius = nearest.kth.0.to_f64();
                                reach[lane] =
                                    boxes.units(if radius > 0.0 { Shell::new(points, radius).outer } else { 0.0 });
                            }
                        }
                    }
                })?;
                Ok(0)
            })?;
            context.advance(queries.len());
            let distances = queries.into_iter().zip(nearest).map(|(query, nearest)| {
                nearest.sort_out(k);
                let (distance, row) = nearest.kth;
                // Measured as DBSCAN will measure it, so that this radius does make the row a core point.
                let points =
                    source.points().filter(|points| distance > T::ZERO || points.rounding() > 0.0 && row != query);
                (
                    query,
                    points.map_or(distance.to_f64(), |points| {
                        reference_distances((points, query), (points, &[row]), exact)[0]
                    }),
                )
            });
            Ok(distances.collect::<Vec<_>>())
        },
    )?;
    let mut distances = vec![0.0; places.len()];
    found.into_iter().flatten().for_each(|(row, distance)| distances[row as usize / step] = distance);
    Ok(distances)
}
