use super::*;
use crate::parallel::unwatched;
use crate::random::Random;

const ROWS: usize = 600;
const CLUSTERS: usize = 17;
/// Less than a vector, vectors and a rest, and enough for tasks to split by cluster.
const COLUMNS: [usize; 3] = [3, 19, 70];

struct Data {
    values: Vec<f64>,
    columns: usize,
    weights: Vec<f64>,
    labels: Vec<u32>,
}

impl Data {
    /// Rows far from the origin, some without weight.
    fn new(columns: usize) -> Self {
        let mut random = Random::new(columns as u64, 0);
        let values = (0..ROWS * columns).map(|_| 1e4 + random.unit()).collect();
        let weights = (0..ROWS).map(|row| if row % 5 == 0 { 0.0 } else { 0.1 + random.unit() }).collect();
        let labels = (0..ROWS).map(|row| (row % CLUSTERS) as u32).collect();
        Self { values, columns, weights, labels }
    }

    fn rows(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.values, self.columns)
    }

    fn moments(&self, part: std::ops::Range<usize>) -> Moments {
        let rows = self.rows().rows_in(part.clone());
        let weights = Weights(Some(&self.weights[part.clone()]));
        unwatched(2, |context| Moments::of(context, rows, weights, &self.labels[part.clone()], CLUSTERS)).unwrap()
    }

    fn relabel(&mut self, moments: &mut Moments, changes: impl Iterator<Item = (usize, u32)>) {
        let mut moves = Vec::new();
        for (row, to) in changes {
            moves.push(Move { row: row as u32, from: self.labels[row], to });
            self.labels[row] = to;
        }
        let moves = [moves];
        let weights = Weights(Some(&self.weights));
        unwatched(2, |context| moments.apply(context, self.rows(), weights, &moves, &self.labels)).unwrap();
    }

    fn weight(&self, members: &[usize]) -> f64 {
        members.iter().map(|&row| self.weights[row]).sum()
    }

    fn mean(&self, members: &[usize]) -> Vec<f64> {
        let sum = |column| members.iter().map(|&row| self.weights[row] * self.rows().row(row)[column]).sum::<f64>();
        (0..self.columns).map(|column| sum(column) / self.weight(members)).collect()
    }

    fn squares(&self, members: &[usize], centre: &[f64]) -> f64 {
        let square = |row| self.rows().row(row).iter().zip(centre).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        members.iter().map(|&row| self.weights[row] * square(row)).sum()
    }

    /// Compares all that `moments` tell with the definitions.
    fn check(&self, moments: &Moments) {
        let all: Vec<usize> = (0..ROWS).filter(|&row| self.weights[row] > 0.0).collect();
        let centres = self.rows().rows_in(0..CLUSTERS);
        let mut inertia = 0.0;
        let mut scatter = 0.0;
        for cluster in 0..CLUSTERS {
            let members: Vec<usize> = all.iter().copied().filter(|&row| self.labels[row] == cluster as u32).collect();
            assert_eq!(moments.count(cluster), members.len());
            assert_close(moments.weight(cluster), self.weight(&members));
            if members.is_empty() {
                continue;
            }
            let mean = self.mean(&members);
            for (found, exact) in moments.means().row(cluster).iter().zip(&mean) {
                assert!((found - exact).abs() < 1e-10, "{found} is not {exact}");
            }
            assert_close(moments.scatter(cluster), self.squares(&members, &mean));
            scatter += self.squares(&members, &mean);
            inertia += self.squares(&members, centres.row(cluster));
        }
        assert_close(moments.inertia(centres), inertia);
        let (between, within) = moments.variance();
        assert_close(within, scatter / self.weight(&all));
        assert_close(between + within, self.squares(&all, &self.mean(&all)) / self.weight(&all));
    }
}

#[track_caller]
fn assert_close(found: f64, exact: f64) {
    assert!((found - exact).abs() <= 1e-10 * exact.abs(), "{found} is not {exact}");
}

#[test]
fn sums_follow_the_definitions() {
    for data in COLUMNS.map(Data::new) {
        data.check(&data.moments(0..ROWS));
    }
}

#[test]
fn rows_without_weights_count_once() {
    let data = Data { weights: vec![1.0; ROWS], ..Data::new(9) };
    let moments = unwatched(1, |context| Moments::of(context, data.rows(), Weights(None), &data.labels, CLUSTERS));
    data.check(&moments.unwrap());
}

#[test]
fn sums_follow_rows_that_move_until_a_cluster_is_empty() {
    for mut data in COLUMNS.map(Data::new) {
        let mut moments = data.moments(0..ROWS);
        let mut random = Random::new(0, 0);
        for first in 0..4 {
            data.relabel(&mut moments, (first..ROWS).step_by(3).map(|row| (row, random.below(CLUSTERS) as u32)));
            data.check(&moments);
        }
        let members: Vec<usize> = (0..ROWS).filter(|&row| data.labels[row] == 0).collect();
        data.relabel(&mut moments, members.into_iter().map(|row| (row, 1)));
        data.check(&moments);
    }
}

#[test]
fn a_heavy_outlier_that_leaves_takes_no_digits_with_it() {
    let mut data = Data::new(3);
    data.values[3] = 1e12;
    data.weights[1] = 1e15;
    let mut moments = data.moments(0..ROWS);
    data.relabel(&mut moments, [(1, UNASSIGNED)].into_iter());
    data.weights[1] = 0.0;
    data.check(&moments);
}

#[test]
fn merged_blocks_equal_the_whole_whichever_is_heavier() {
    for data in COLUMNS.map(Data::new) {
        for cut in [50, ROWS - 50] {
            let mut moments = data.moments(0..cut);
            moments.merge(&mut data.moments(cut..ROWS));
            data.check(&moments);
        }
    }
}
