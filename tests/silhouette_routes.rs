//! Every silhouette route against the definition. From Python only the cheapest can be reached.

use covey::distance::metric::Metric;
use covey::distance::points::{Plan, Width};
use covey::matrix::{Matrix, Table};
use covey::parallel::unwatched;
use covey::random::Random;
use covey::score::silhouette::{Clusters, Route, silhouette};

const ROWS: usize = 900;
const COLUMNS: usize = 3;
const CLUSTERS: usize = 37;

fn distance(metric: Metric, a: &[f64], b: &[f64]) -> f64 {
    let gaps = a.iter().zip(b).map(|(a, b)| (a - b).abs());
    match metric {
        Metric::Manhattan => gaps.sum(),
        Metric::Euclidean => gaps.map(|gap| gap * gap).sum::<f64>().sqrt(),
        _ => gaps.map(|gap| gap * gap).sum(),
    }
}

fn check<T: Width>(metric: Metric, route: Route, tolerance: f64) {
    let mut random = Random::new(1, 0);
    // One large cluster, many small ones, and noise.
    let labels: Vec<u32> = (0..ROWS as u32)
        .map(|row| [0, row / 3 % CLUSTERS as u32, if row % 10 == 2 { u32::MAX } else { 1 }][row as usize % 3])
        .collect();
    let value = |at: usize| {
        f64::from((f64::from(labels[at / COLUMNS] % 100) * (at % COLUMNS) as f64 + 4.0 * random.unit()) as f32)
    };
    let values: Vec<f64> = (0..ROWS * COLUMNS).map(value).collect();
    let (rows, clusters) = (Matrix::new(&values, COLUMNS), Clusters::new(&labels, CLUSTERS));
    let samples = [clusters.groups.order.clone(), clusters.sample(100, 0)];
    for queries in samples.iter().take(if route == Route::Symmetric { 1 } else { 2 }) {
        let [parts, threaded] = [1, 3].map(|threads| {
            let job = unwatched(threads, |context| {
                let table = Table::Double(rows);
                let points = Plan::new(context, metric, &[("X", table)])?.points::<T>(context, table)?;
                silhouette(context, &points, &clusters, queries, Some(route))
            });
            job.unwrap()
        });
        assert_eq!(parts, threaded);
        for (&row, parts) in queries.iter().zip(parts) {
            let sum = |cluster| -> f64 {
                let members = clusters.groups.members(cluster).iter();
                members.map(|&other| distance(metric, rows.row(row as usize), rows.row(other as usize))).sum()
            };
            let (own, mean) =
                (labels[row as usize] as usize, |cluster| sum(cluster) / clusters.groups.span(cluster).len() as f64);
            let b = (0..CLUSTERS).filter(|&cluster| cluster != own).map(mean).fold(f64::INFINITY, f64::min);
            for (found, exact) in [(parts.own_sum, sum(own)), (parts.b, b), (mean(parts.neighbor as usize), b)] {
                assert!((found - exact).abs() <= tolerance * exact, "{route:?}, row {row}: {found} is not {exact}");
            }
        }
    }
}

#[test]
fn every_route_follows_the_definition() {
    for (metric, route) in [
        (Metric::Euclidean, Route::Direct),
        (Metric::Euclidean, Route::Symmetric),
        (Metric::Euclidean, Route::Pruned),
        (Metric::Manhattan, Route::Pruned),
        (Metric::Manhattan, Route::Sorted),
        (Metric::SquaredEuclidean, Route::Sums),
    ] {
        check::<f32>(metric, route, 2e-6);
        check::<f64>(metric, route, 1e-12);
    }
}
