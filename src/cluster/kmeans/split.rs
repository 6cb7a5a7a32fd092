//! What cutting one cluster in two would gain, judged on some of its rows.
//!
//! With two centres, the nearer one is a matter of which side of a plane a row lies on, so a step of 2-means is one dot
//! product a row.

use crate::cluster::assignment::{Assigner, Assignment};
use crate::distance::kernel::pair::{add_scaled, dot, squared_distance};
use crate::error::Result;
use crate::float::Float;
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;
use crate::vectorized;

/// More rows find fewer false gains.
const SAMPLE_ROWS: usize = 256;
/// Steps of 2-means. The fit's own steps finish a cut that is taken.
const STEPS: usize = 4;
/// Random starts for the second centre, beside the farthest row. The one whose first step gains most goes on.
const TRIALS: usize = 2;
/// A cut that gains less than this share of what is needed will not get there in further steps.
const HOPELESS: f64 = 0.25;
/// A step that raises the gain by less than this factor is the last.
const PROGRESS: f64 = 1.001;
/// A half with more than this share of the weight leaves the other too few of float32's digits.
const NEARLY_ALL: f32 = 0.999_99;
/// Steps toward the main direction of noisy rows, which stands out from the next by little.
const POWER_STEPS: usize = 16;

/// Some rows, in sum.
pub struct Part {
    pub weight: f64,
    pub mean: Vec<f64>,
}

pub struct Split {
    pub cluster: usize,
    pub gain: f64,
    pub halves: [Part; 2],
}

/// Rows as offsets from their cluster's mean, in units of its spread, and their shares of its weight.
#[derive(Default)]
pub struct Sample {
    offsets: Vec<f32>,
    shares: Vec<f32>,
    /// The squared length of each offset.
    squares: Vec<f32>,
    mean: Vec<f32>,
    /// A buffer: the running total of the chances of all the cluster's rows.
    chances: Vec<f64>,
}

/// Two centres within a sample.
struct Cut {
    near: Vec<f32>,
    far: Vec<f32>,
    far_share: f32,
    /// The share of the cluster's scatter that lies between the centres.
    gain: f64,
}

impl Sample {
    fn rows(&self) -> impl Iterator<Item = (&[f32], f32)> {
        self.offsets.chunks_exact(self.mean.len()).zip(self.shares.iter().copied())
    }

    fn row(&self, place: usize) -> &[f32] {
        &self.offsets[place * self.mean.len()..][..self.mean.len()]
    }

    /// A step of 2-means from these centres.
    fn step(&self, near: &[f32], far: &[f32]) -> Cut {
        let normal: Vec<f32> = far.iter().zip(near).map(|(far, near)| far - near).collect();
        let plane = vectorized!(|simd| 0.5 * (dot(simd, far, far) - dot(simd, near, near)));
        self.cut(&normal, plane)
    }

    /// Parts the rows by whether their product with `normal` exceeds `plane`.
    fn cut(&self, normal: &[f32], plane: f32) -> Cut {
        let mut far_sum = vec![0.0; normal.len()];
        let mut far_share = 0.0;
        vectorized!(|simd| for (row, share) in self.rows() {
            let share = if dot(simd, row, normal) > plane { share } else { 0.0 };
            add_scaled(&mut far_sum, share, row);
            far_share += share;
        });
        let near: Vec<f32> =
            self.mean.iter().zip(&far_sum).map(|(mean, sum)| (mean - sum) / (1.0 - far_share)).collect();
        let far: Vec<f32> = far_sum.iter().map(|sum| sum / far_share).collect();
        // Splitting undoes the merge of the two halves.
        let between =
            f64::from(far_share * (1.0 - far_share)) * vectorized!(|simd| squared_distance(simd, &near, &far));
        let gain = if far_share > 0.0 && far_share < NEARLY_ALL { between.min(1.0) } else { 0.0 };
        Cut { near, far, far_share, gain }
    }

    /// The best first step from the mean and one row: the farthest, or one drawn by its cost.
    fn cut_from_a_row(&self, random: &mut Random) -> Cut {
        let costs = || self.shares.iter().zip(&self.squares).map(|(share, square)| f64::from(share * square));
        let total: f64 = costs().sum();
        let farthest = (0..self.squares.len()).max_by(|&a, &b| self.squares[a].total_cmp(&self.squares[b]));
        let farthest = farthest.expect("a cluster with scatter has rows");
        let mut best = self.step(&self.mean, self.row(farthest));
        for _ in 0..TRIALS {
            let mut left = random.unit() * total;
            let drawn = costs().position(|cost| {
                left -= cost;
                left <= 0.0
            });
            let cut = self.step(&self.mean, self.row(drawn.unwrap_or(farthest)));
            best = if cut.gain > best.gain { cut } else { best };
        }
        best
    }

    /// A cut across the direction in which the rows vary most, found by power iteration.
    fn cut_across_main_direction(&self, random: &mut Random) -> Cut {
        let mut direction: Vec<f32> = self.mean.iter().map(|_| random.unit() as f32 - 0.5).collect();
        let mut image = vec![0.0; direction.len()];
        vectorized!(|simd| for _ in 0..POWER_STEPS {
            image.fill(0.0);
            for (row, share) in self.rows() {
                add_scaled(&mut image, share * dot(simd, row, &direction), row);
            }
            let length = dot(simd, &image, &image).sqrt().max(f32::MIN_POSITIVE);
            direction.iter_mut().zip(&image).for_each(|(direction, image)| *direction = image / length);
        });
        self.cut(&direction, vectorized!(|simd| dot(simd, &self.mean, &direction)))
    }
}

pub struct Splitter<'a, T: Float> {
    pub assignment: &'a Assignment<'a, T>,
    pub least_gain: f64,
    /// Whether each row is mostly noise, so that a start from one row leads nowhere.
    pub is_noisy: bool,
}

impl<T: Float> Splitter<'_, T> {
    /// `None` if the cut would not gain enough.
    pub fn split(
        &self,
        context: &Context,
        cluster: usize,
        members: &[u32],
        random: &mut Random,
        sample: &mut Sample,
    ) -> Result<Option<Split>> {
        let moments = self.assignment.moments();
        let scatter = moments.scatter(cluster);
        let spread = (scatter / moments.weight(cluster)).sqrt();
        let drawn = self.draw(context, cluster, members, random, &mut sample.chances)?;
        self.fill(sample, cluster, &drawn, spread)?;

        let mut cut =
            if self.is_noisy { sample.cut_across_main_direction(random) } else { sample.cut_from_a_row(random) };
        for step in 1..STEPS {
            let before = cut.gain;
            cut = sample.step(&cut.near, &cut.far);
            if cut.gain <= before * PROGRESS || (step > 1 && cut.gain * scatter < HOPELESS * self.least_gain) {
                break;
            }
        }
        let half = |offsets: &[f32], share: f32| Part {
            weight: f64::from(share) * moments.weight(cluster),
            mean: offsets
                .iter()
                .zip(moments.means().row(cluster))
                .map(|(&offset, mean)| mean + f64::from(offset) * spread)
                .collect(),
        };
        let gain = cut.gain * scatter;
        let halves = || [half(&cut.near, 1.0 - cut.far_share), half(&cut.far, cut.far_share)];
        Ok((gain > self.least_gain).then(|| Split { cluster, gain, halves: halves() }))
    }

    /// Rows with the weights that they stand for. Half of a row's chance goes by its weight and half by its cost
    /// (Bachem, Lucic and Krause 2018), so a small far group cannot be missed.
    fn draw(
        &self,
        context: &Context,
        cluster: usize,
        members: &[u32],
        random: &mut Random,
        chances: &mut Vec<f64>,
    ) -> Result<Vec<(usize, f64)>> {
        let weights = self.assignment.weights;
        if members.len() <= SAMPLE_ROWS {
            let all = members.iter().map(|&row| (row as usize, weights.of(row as usize)));
            return Ok(all.filter(|&(_, weight)| weight > 0.0).collect());
        }
        let rows = self.assignment.searcher.points.coordinates();
        let moments = self.assignment.moments();
        let mean = moments.means().row(cluster);
        let per_weight = moments.weight(cluster).recip();
        let per_scatter = moments.scatter(cluster).recip();
        memory::resize(chances, members.len(), 0.0)?;
        let mut total = 0.0;
        let mut pacer = context.pacer(16 * rows.columns());
        vectorized!(|simd| {
            for (place, (&row, running)) in members.iter().zip(chances.iter_mut()).enumerate() {
                pacer.step()?;
                /// Far enough ahead for memory to answer in time.
                const AHEAD: usize = 16;
                members.get(place + AHEAD).inspect(|&&later| rows.prefetch(later as usize));
                let square = squared_distance(simd, rows.row(row as usize), mean);
                total += weights.of(row as usize) * (per_weight + square * per_scatter);
                *running = total;
            }
            Ok(())
        })?;
        // Evenly spaced draws, which hit every row whose chance is a whole step.
        let offset = random.unit();
        let draw = |step: usize| {
            let target = (step as f64 + offset) / SAMPLE_ROWS as f64 * total;
            let place = chances.partition_point(|&running| running <= target).min(members.len() - 1);
            let chance = chances[place] - place.checked_sub(1).map_or(0.0, |before| chances[before]);
            let row = members[place] as usize;
            (row, weights.of(row) / chance.max(f64::MIN_POSITIVE))
        };
        Ok((0..SAMPLE_ROWS).map(draw).collect())
    }

    fn fill(&self, sample: &mut Sample, cluster: usize, drawn: &[(usize, f64)], spread: f64) -> Result<()> {
        let rows = self.assignment.searcher.points.coordinates();
        let mean = self.assignment.moments().means().row(cluster);
        let total: f64 = drawn.iter().map(|(_, weight)| weight).sum();
        sample.shares = drawn.iter().map(|(_, weight)| (weight / total) as f32).collect();
        sample.squares.clear();
        sample.mean = vec![0.0; mean.len()];
        memory::resize(&mut sample.offsets, drawn.len() * mean.len(), 0.0)?;
        let outs = sample.offsets.chunks_exact_mut(mean.len());
        vectorized!(|simd| for ((out, &(row, _)), &share) in outs.zip(drawn).zip(&sample.shares) {
            for ((out, value), mean) in out.iter_mut().zip(rows.row(row)).zip(mean) {
                *out = ((value.to_f64() - mean) * spread.recip()) as f32;
            }
            add_scaled(&mut sample.mean, share, out);
            sample.squares.push(dot(simd, out, out));
        });
        Ok(())
    }
}
