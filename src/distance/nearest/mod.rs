//! Each row's nearest target, exactly as plain float64 arithmetic would find it.
//!
//! Three tiers look at a row in turn: bytes ([`bytes`]), float32 ([`narrow`]) and float64 ([`exact`]). The first two
//! decide a row only when their error bounds leave one candidate, and pass the others on.

mod bytes;
mod exact;
mod narrow;
pub mod shortlist;

use self::bytes::ByteTier;
use self::narrow::Narrowed;
use super::frame::Frame;
use super::metric::Metric;
use super::pair::squared_distance;
use super::panel::{Panel, with_next};
use super::points::{Plan, Points, embed, in_planned_width, same_columns};
use super::sketch::{self, Sketch, TargetSketch};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, ids};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// Panels that skip the byte tier after one that it could hardly decide, as on data without structure.
const BYTE_REST: usize = 7;

/// The rows to choose among, in each tier's form.
pub struct Targets {
    /// Stored coordinates in float64.
    values: Vec<f64>,
    stored: usize,
    depth: usize,
    /// Empty where the float32 tier does not apply.
    narrow: Vec<f32>,
    /// `narrow` packed, where a shortlist pays.
    panels: Vec<Panel<f32>>,
    sketch: Option<TargetSketch>,
}

impl Targets {
    #[inline]
    pub fn coordinates(&self) -> Matrix<'_, f64> {
        Matrix::new(&self.values, self.stored).columns_in(0..self.depth)
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.stored
    }
}

/// What the search found for one panel of rows.
#[derive(Default)]
pub struct Found {
    pub labels: Lanes<i32>,
    /// A lower bound on how much farther the second nearest target is, in units of [`Searcher::scale`].
    pub lead: Lanes<f32>,
    /// The distance to the nearest target. Set only by a searcher that is not [`Searcher::filtered`].
    distances: Lanes<f64>,
    /// The second nearest target. Set only by the float64 tier.
    seconds: Lanes<i32>,
}

/// One thread's buffers.
#[derive(Default)]
pub struct Scratch<T: Float> {
    bytes: bytes::Scratch,
    narrow: narrow::Scratch<T>,
    exact: exact::Scratch,
    found: Found,
    pending: [Vec<u32>; 2],
}

pub struct Searcher<'a, T: Float> {
    pub points: &'a Points<'a, T>,
    frame: Frame<T>,
    sketch: Option<Sketch>,
    narrowed: Option<Narrowed>,
}

impl<'a, T: Float> Searcher<'a, T> {
    /// Prepares for about `searches` searches among about `targets` targets.
    pub fn new(context: &Context, points: &'a Points<'a, T>, targets: usize, searches: usize) -> Result<Self> {
        let mut searcher = Self { points, frame: Frame::new(points), sketch: None, narrowed: None };
        if searcher.filtered() && sketch::pays::<T>(points.coordinates(), targets, searches) {
            searcher.sketch = Some(Sketch::unsigned(context, &searcher.frame, points.coordinates())?);
        } else if searcher.filtered() && Narrowed::pays(points.coordinates(), searches) {
            searcher.narrowed = Some(Narrowed::new(context, &searcher.frame, points.coordinates())?);
        }
        Ok(searcher)
    }

    fn filtered(&self) -> bool {
        let metric = self.points.measure.metric;
        metric.follows_euclidean() && !metric.is_spherical()
    }

    pub fn rows(&self) -> usize {
        self.points.original.rows()
    }

    /// Multiplies a distance between coordinates into the units of [`Found::lead`].
    pub fn scale(&self) -> f64 {
        self.frame.scale.to_f64()
    }

    /// About how many kernel terms the search of one row costs.
    pub fn cost(&self, targets: usize) -> usize {
        let depth = self.points.measure.depth;
        (targets + 8) * (if self.sketch.is_some() { depth / 4 } else { depth } + 4)
    }

    /// `table` is in the same terms as the original rows, and holds checked values.
    pub fn targets(&self, table: Table) -> Targets {
        let metric = self.points.measure.metric;
        let (depth, stored) = metric.coordinates(table.columns());
        let mut values = vec![0.0; table.rows() * stored];
        embed(metric, table, 0.., &mut values);
        let mut targets = Targets { values, stored, depth, narrow: Vec::new(), panels: Vec::new(), sketch: None };
        let any_blank = metric.is_angular() && targets.values.chunks(stored).any(|target| target[depth] != 0.0);
        if self.filtered() && !any_blank {
            targets.narrow = self.frame.narrow_all(targets.coordinates());
            let narrow = Matrix::new(&targets.narrow, depth);
            if self.sketch.is_some() {
                targets.sketch = TargetSketch::new(narrow);
            } else if shortlist::pays(depth, narrow.rows()) {
                targets.panels = shortlist::pack(narrow);
            }
        }
        targets
    }

    /// Searches for each of `ids`. `emit` gets every row once: a panel's ids, its results, and the lanes that count.
    pub fn find(
        &self,
        context: &Context,
        targets: &Targets,
        ids: &[u32],
        scratch: &mut Scratch<T>,
        emit: &mut dyn FnMut(&[u32], &Found, u64),
    ) -> Result<()> {
        let Scratch { bytes, narrow, exact, found, pending: [after_bytes, after_floats] } = scratch;
        // `decide` gets a panel's rows, and the next panel's so that it can ask for them early.
        let mut tier = |ids: &[u32], left: &mut Vec<u32>, decide: &mut dyn FnMut([&[u32]; 2], &mut Found) -> u64| {
            left.clear();
            for [ids, next] in with_next(ids) {
                let all = first_lanes(ids.len());
                let decided = decide([ids, next], found) & all;
                emit(ids, found, decided);
                left.extend(set_bits(all & !decided).map(|lane| ids[lane]));
            }
        };
        let mut ids = ids;
        if let Some(byte_tier) = self.byte_tier(targets) {
            let mut resting = 0;
            tier(ids, after_bytes, &mut |lists, found| {
                if resting > 0 {
                    resting -= 1;
                    return 0;
                }
                let decided = byte_tier.decide(lists, bytes, found);
                resting = if (decided.count_ones() as usize) < LANES / 4 { BYTE_REST } else { 0 };
                decided
            });
            ids = after_bytes;
        }
        if !targets.narrow.is_empty() {
            tier(ids, after_floats, &mut |lists, found| narrow::decide(self, targets, lists, narrow, found));
            ids = after_floats;
        }
        for ids in ids.chunks(LANES) {
            exact::decide(context, self.points, targets, ids, exact, found)?;
            emit(ids, found, first_lanes(ids.len()));
        }
        Ok(())
    }

    fn byte_tier<'b>(&'b self, targets: &'b Targets) -> Option<ByteTier<'b, T>> {
        Some(ByteTier {
            searcher: self,
            targets,
            row_bytes: self.sketch.as_ref()?,
            target_bytes: targets.sketch.as_ref()?,
        })
    }

    pub fn can_screen(&self) -> bool {
        self.sketch.is_some()
    }

    /// Calls `near` with a row, a target and their squared distance to float32 precision, for at least every pair
    /// within the row's squared `reach`. Rows that bytes cannot screen stay in `ids`, and the others are removed.
    pub fn screen(
        &self,
        targets: &Targets,
        ids: &mut Vec<u32>,
        reach: impl Fn(u32) -> f64,
        scratch: &mut Scratch<T>,
        mut near: impl FnMut(u32, usize, f64),
    ) {
        let Some(tier) = self.byte_tier(targets) else { return };
        let (left, unscale) = (&mut scratch.pending[0], self.scale().powi(-2));
        left.clear();
        for ids in ids.chunks(LANES) {
            let mut limits = Lanes::default();
            limits.iter_mut().zip(ids).for_each(|(limit, &id)| *limit = (reach(id).sqrt() * self.scale()) as f32);
            let take = |lane: usize, target, square| near(ids[lane], target, f64::from(square) * unscale);
            left.extend(set_bits(tier.screen(ids, &limits, &mut scratch.bytes, take)).map(|lane| ids[lane]));
        }
        std::mem::swap(ids, left);
    }

    /// Writes the squared distance between the coordinates of each row from `first` on and its labelled target.
    pub fn squares(&self, targets: &Targets, first: usize, labels: impl Iterator<Item = usize>, out: &mut [f64]) {
        let (rows, targets) = (self.points.coordinates(), targets.coordinates());
        vectorized!(|simd| {
            for (place, (label, out)) in labels.zip(out).enumerate() {
                *out = squared_distance(simd, rows.row(first + place), targets.row(label));
            }
        })
    }

    /// Labels every row, and gives its distance too unless `distances` is empty.
    pub fn label_all(
        &self,
        context: &Context,
        targets: &Targets,
        labels: &mut [i32],
        distances: &mut [f64],
    ) -> Result<()> {
        let size = rows_per_task(self.cost(targets.count()) / 4);
        each_block(context, size, labels, distances, |scratch, rows, labels, distances| {
            self.find(context, targets, &ids(rows.clone()), scratch, &mut |ids, found, lanes| {
                let first = ids[0] as usize - rows.start;
                if lanes == u64::MAX && ids[LANES - 1] - ids[0] == LANES as u32 - 1 && distances.is_empty() {
                    return labels[first..first + LANES].copy_from_slice(&*found.labels);
                }
                for lane in set_bits(lanes) {
                    let place = ids[lane] as usize - rows.start;
                    labels[place] = found.labels[lane];
                    if let Some(distance) = distances.get_mut(place) {
                        *distance = found.distances[lane];
                    }
                }
            })?;
            if self.filtered() {
                self.squares(targets, rows.start, labels.iter().map(|&label| label as usize), distances);
                for ((row, &label), distance) in rows.clone().zip(&*labels).zip(distances) {
                    *distance = self.finish(targets, row, label as usize, *distance);
                }
            }
            Ok(())
        })
    }

    /// The distance that belongs to a squared distance between coordinates.
    fn finish(&self, targets: &Targets, row: usize, target: usize, square: f64) -> f64 {
        match self.points.measure.metric {
            Metric::Euclidean => square.sqrt(),
            Metric::SquaredEuclidean => square,
            _ if self.points.is_blank(row) || targets.values[target * targets.stored + targets.depth] != 0.0 => 1.0,
            _ => (0.5 * square).min(2.0),
        }
    }
}

/// Hands `search` each block of `size` rows with its part of the results. `distances` may be empty.
pub fn each_block<Buffers: Default>(
    context: &Context,
    size: usize,
    labels: &mut [i32],
    distances: &mut [f64],
    search: impl Fn(&mut Buffers, std::ops::Range<usize>, &mut [i32], &mut [f64]) -> Result<()> + Sync,
) -> Result<()> {
    let distances = distances.chunks_mut(size).chain(std::iter::repeat_with(Default::default));
    context.begin("nearest", labels.len());
    let tasks = blocks(labels.len(), size).zip(labels.chunks_mut(size)).zip(distances);
    context.map_with(tasks, |buffers, ((rows, labels), distances)| {
        search(buffers, rows, labels, distances).inspect(|()| context.advance(labels.len()))
    })?;
    Ok(())
}

/// Checks both tables and labels each row of `x` with its nearest in `y`. See [`Searcher::label_all`].
pub fn nearest_rows(
    context: &Context,
    metric: Metric,
    x: Table,
    y: Table,
    labels: &mut [i32],
    distances: &mut [f64],
) -> Result<()> {
    let tables = [("X", x), ("Y", y)];
    let plan = if metric == Metric::SquaredEuclidean || (metric == Metric::Euclidean && distances.is_empty()) {
        // The search itself notices bad values in `x`, which saves a pass over it.
        same_columns(&tables)?;
        Plan::new(context, metric, &tables[1..])?;
        Plan::unchecked(metric, x)
    } else {
        Plan::new(context, metric, &tables)?.for_nearest(x)
    };
    in_planned_width!(plan, |T| {
        let points = plan.points::<T>(context, x)?;
        let searcher = Searcher::new(context, &points, y.rows(), 1)?;
        searcher.label_all(context, &searcher.targets(y), labels, distances)
    })
}

/// Checks both tables and gives each row of `x` its nearest and second nearest in `y`.
pub fn two_nearest(context: &Context, metric: Metric, x: Table, y: Table, out: &mut [[i32; 2]]) -> Result<()> {
    let plan = Plan::new(context, metric, &[("X", x), ("Y", y)])?.for_nearest(x);
    in_planned_width!(plan, |T| {
        let points = plan.points::<T>(context, x)?;
        let (targets, size) =
            (Searcher::new(context, &points, 0, 0)?.targets(y), rows_per_task(y.rows() * y.columns()));
        context.map_with(blocks(x.rows(), size).zip(out.chunks_mut(size)), |(scratch, found), (rows, out)| {
            for (ids, out) in ids(rows).chunks(LANES).zip(out.chunks_mut(LANES)) {
                exact::decide(context, &points, &targets, ids, scratch, found)?;
                out.iter_mut().enumerate().for_each(|(lane, out)| *out = [found.labels[lane], found.seconds[lane]]);
            }
            Ok(())
        })
    })?;
    Ok(())
}
