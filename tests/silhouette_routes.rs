//! Every silhouette route against the definition. From Python only the cheapest can be reached.

use covey::distance::geometry::{Geometry, Name, Plan, Tables};
use covey::matrix::{Matrix, Table, Width};
use covey::parallel::unwatched;
use covey::random::Random;
use covey::score::labels::UNCLUSTERED;
use covey::score::silhouette::{Clusters, Parts, Route, silhouette};

const ROWS: usize = 900;
const COLUMNS: usize = 3;
const CLUSTERS: usize = 37;
const SAMPLED_ROWS: usize = 100;
/// Wide enough for neighbouring clusters to overlap.
const CLUSTER_SIDE: f64 = 4.0;
const SINGLE_TOLERANCE: f64 = 2e-6;
const DOUBLE_TOLERANCE: f64 = 1e-12;

/// Two large clusters, many small ones, and noise.
fn label(row: usize) -> u32 {
    match row % 3 {
        0 => 0,
        1 => (row / 3 % CLUSTERS) as u32,
        _ if row % 10 == 2 => UNCLUSTERED,
        _ => 1,
    }
}

/// Clusters along a line, in values that both float widths hold exactly.
fn values(labels: &[u32]) -> Vec<f64> {
    let mut random = Random::new(1, 0);
    let mut values = Vec::new();
    for &label in labels {
        let position = f64::from(label.min(CLUSTERS as u32));
        for column in 0..COLUMNS {
            let value = position * column as f64 + CLUSTER_SIDE * random.unit();
            values.push(f64::from(value as f32));
        }
    }
    values
}

struct Case<'a> {
    metric: Name,
    route: Route,
    rows: Matrix<'a, f64>,
    clusters: &'a Clusters<'a>,
}

impl Case<'_> {
    fn distance(&self, a: u32, b: u32) -> f64 {
        let pairs = self.rows.row(a as usize).iter().zip(self.rows.row(b as usize));
        let gaps = pairs.map(|(a, b)| (a - b).abs());
        match self.metric {
            Name::Manhattan => gaps.sum(),
            Name::Euclidean => gaps.map(|gap| gap * gap).sum::<f64>().sqrt(),
            _ => gaps.map(|gap| gap * gap).sum(),
        }
    }

    fn summed_distance(&self, row: u32, cluster: usize) -> f64 {
        self.clusters.groups.members(cluster).iter().map(|&other| self.distance(row, other)).sum()
    }

    fn mean_distance(&self, row: u32, cluster: usize) -> f64 {
        self.summed_distance(row, cluster) / self.clusters.groups.span(cluster).len() as f64
    }

    fn run<T: Width>(&self, threads: usize, queries: &[u32]) -> Vec<Parts> {
        let table = Table::Double(self.rows);
        let geometry = Geometry::plain(self.metric);
        let parts = unwatched(threads, |context| {
            let points = Plan::new(context, &geometry, Tables::one(table))?.points::<T>(context, table)?;
            silhouette(context, &points, self.clusters, queries, Some(self.route))
        });
        parts.unwrap()
    }

    fn check<T: Width>(&self, queries: &[u32]) {
        let tolerance = if T::IS_SINGLE { SINGLE_TOLERANCE } else { DOUBLE_TOLERANCE };
        let parts = self.run::<T>(1, queries);
        assert_eq!(parts, self.run::<T>(3, queries));
        for (&row, parts) in queries.iter().zip(parts) {
            let assert_close = |found: f64, exact: f64| {
                let route = self.route;
                assert!((found - exact).abs() <= tolerance * exact, "{route:?}, row {row}: {found} is not {exact}");
            };
            let own = self.clusters.labels[row as usize] as usize;
            let others = (0..CLUSTERS).filter(|&cluster| cluster != own);
            let b = others.map(|cluster| self.mean_distance(row, cluster)).fold(f64::INFINITY, f64::min);
            assert_close(parts.own_sum, self.summed_distance(row, own));
            assert_close(parts.b, b);
            assert_close(self.mean_distance(row, parts.neighbor as usize), b);
        }
    }
}

#[test]
fn every_route_follows_the_definition() {
    let labels: Vec<u32> = (0..ROWS).map(label).collect();
    let values = values(&labels);
    let clusters = Clusters::new(&labels, CLUSTERS).unwrap();
    let sample = clusters.sample(SAMPLED_ROWS, 0).unwrap();
    for (metric, route) in [
        (Name::Euclidean, Route::Direct),
        (Name::Euclidean, Route::Symmetric),
        (Name::Euclidean, Route::Pruned),
        (Name::Manhattan, Route::Pruned),
        (Name::Manhattan, Route::Sorted),
        (Name::Sqeuclidean, Route::Sums),
    ] {
        let case = Case { metric, route, rows: Matrix::new(&values, COLUMNS), clusters: &clusters };
        case.check::<f32>(&clusters.groups.order);
        case.check::<f64>(&clusters.groups.order);
        // The symmetric route has no way to leave rows out.
        if route != Route::Symmetric {
            case.check::<f32>(&sample);
            case.check::<f64>(&sample);
        }
    }
}
