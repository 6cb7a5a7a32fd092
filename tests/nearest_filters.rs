//! The whole nearest search against a plain float64 loop, with each filter forced. Forcing is process-wide, so this is
//! one test in a process of its own.

use covey::distance::geometry::{Geometry, Name, Tables};
use covey::distance::search::nearest::tables::{self, Nearest, Report};
use covey::matrix::{Matrix, Width};
use covey::parallel::unwatched;
use covey::random::Random;
use covey::shortcuts::Shortcut;

/// Makes a value from a uniform draw: ordinary, far from the origin, tied, and of very uneven size.
const KINDS: [fn(f64) -> f64; 4] =
    [|draw| draw, |draw| 1e5 + draw, |draw| (3.0 * draw).floor(), |draw| 1e12f64.powf(draw - 0.5)];

#[derive(Clone, Copy, Debug)]
struct Shape {
    rows: usize,
    targets: usize,
    columns: usize,
}

fn nearest<T: Width>(row: &[T], targets: Matrix<T>) -> i32 {
    let square =
        |target| -> f64 { row.iter().zip(targets.row(target)).map(|(a, b)| (a.to_f64() - b.to_f64()).powi(2)).sum() };
    let squares = (0..targets.rows()).map(square);
    let (first_least, _) = (0..).zip(squares).min_by(|(_, a), (_, b)| a.total_cmp(b)).unwrap();
    first_least
}

fn check<T: Width>(shape: Shape, kind: fn(f64) -> f64) {
    let mut random = Random::new(2, 0);
    let mut draw = |rows| -> Vec<T> { (0..rows * shape.columns).map(|_| T::from_f64(kind(random.unit()))).collect() };
    let rows = draw(shape.rows);
    let rows = Matrix::new(&rows, shape.columns);
    let targets = draw(shape.targets);
    let targets = Matrix::new(&targets, shape.columns);

    let geometry = Geometry::plain(Name::Euclidean);
    let both = Tables::two(T::table(rows), T::table(targets));
    let mut labels = vec![0; shape.rows];
    let search = unwatched(1, |context| {
        let plan = tables::plan(context, &geometry, both, Report::Nothing)?;
        tables::of_points(context, plan, both.rows, both.targets(), Nearest { labels: &mut labels, distances: &mut [] })
    });
    search.unwrap();
    for (row, label) in labels.into_iter().enumerate() {
        assert_eq!(label, nearest(rows.row(row), targets), "{shape:?}, row {row}");
    }
}

#[test]
fn no_filter_changes_a_label() {
    let usual = |columns| Shape { rows: 200, targets: 150, columns };
    for (shortcut, shape) in [
        (Shortcut::ByteFilter, usual(17)),
        (Shortcut::ByteFilter, usual(130)),
        (Shortcut::Float32Copy, usual(9)),
        (Shortcut::Shortlist, usual(2)),
    ] {
        shortcut.force(Some(true));
        for kind in KINDS {
            check::<f32>(shape, kind);
            check::<f64>(shape, kind);
        }
        shortcut.force(None);
    }
    // So many targets that the float32 tier ranks them in blocks.
    check::<f32>(Shape { rows: 8, targets: 70_000, columns: 100 }, KINDS[0]);
}
