//! CLARA (Kaufman and Rousseeuw 1990): swap within samples, and keep the medoids that suit all rows best.

use super::{Fit, KMedoids, Search, Start, candidates, labelling};
use crate::distance::source::{Source, Subset};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Weights;
use crate::parallel::Context;
use crate::random::Random;

/// Far more than the classic 40 + 2k, which a fast swap can afford and which finds small clusters.
pub fn sample_size(clusters: usize) -> usize {
    (20 * clusters).max(2048)
}

pub fn fit<T: Float>(context: &Context, options: &KMedoids, source: &dyn Source<T>, weights: Weights) -> Result<Fit> {
    let mut pool = candidates(source.rows(), weights, options.clusters);
    let size = sample_size(options.clusters).min(pool.len());
    let mut best: Option<Fit> = None;
    context.begin("samples", options.restarts);
    for index in 0..options.restarts {
        let mut random = Random::new(options.seed, index);
        let given = if let Start::Given(rows) = &options.start { &rows[..] } else { &[] };
        let kept = best.as_ref().map_or(&[][..], |best| &best.medoids);
        let mut rows = [random.choose(&mut pool, size), kept, given].concat();
        rows.sort_unstable();
        rows.dedup();
        let start = match &options.start {
            Start::Given(_) => {
                Start::Given(given.iter().map(|row| rows.partition_point(|other| other < row) as u32).collect())
            }
            start => start.clone(),
        };
        let seed = random.below(usize::MAX) as u64;
        let within = KMedoids { search: Search::FasterPam, start, restarts: 1, seed, ..*options };
        let sample_weights: Vec<f64> = rows.iter().map(|&row| weights.of(row as usize)).collect();
        let (places, ending) =
            within.search_rows(&context.quiet(), &Subset(source, &rows), Weights(Some(&sample_weights)))?;
        let medoids = places.into_iter().map(|place| rows[place as usize]).collect();
        let fit = labelling::label(&context.quiet(), source, weights, medoids, ending)?;
        best = best.into_iter().chain([fit]).min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        context.advance(1);
    }
    Ok(best.expect("there is at least one sample"))
}
