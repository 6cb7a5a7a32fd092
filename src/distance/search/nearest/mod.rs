//! Each row's nearest target, exactly as plain float64 arithmetic would find it.
//!
//! Three tiers look at a row in turn: bytes ([`bytes`]), float32 ([`narrow`]) and float64 ([`exact`]). The first two
//! decide a row only when their error bounds leave one candidate, and pass the others on.

mod bytes;
mod exact;
mod narrow;
pub mod shortlist;
pub mod tables;

use self::bytes::ByteTier;
use self::narrow::Narrowed;
use self::tables::Nearest;
use super::frame::Frame;
use super::sketch::{self, Sketch, TargetSketch};
use crate::distance::geometry::Points;
use crate::distance::kernel::pair::squared_distance;
use crate::distance::kernel::panel::{Panel, with_next};
use crate::distance::source::undefined_pair;
use crate::error::{Place, Result};
use crate::float::Float;
use crate::matrix::{Matrix, Table, ids};
use crate::memory;
use crate::parallel::{Context, rows_per_task};
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// Panels that skip the byte tier after one that it could hardly decide, as on data without structure.
const BYTE_REST: usize = 7;
/// Values of the targets that one task prepares: about a millisecond of work.
const VALUES_PER_TASK: usize = 1 << 20;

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

    /// Under a metric of directions: whether the target has none.
    fn is_blank(&self, target: usize) -> bool {
        self.values[target * self.stored + self.depth] != 0.0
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
        if searcher.filtered() && sketch::is_worthwhile(points.coordinates(), targets, searches) {
            searcher.sketch = Sketch::unsigned(context, &searcher.frame, points.coordinates())?;
        } else if searcher.filtered() && Narrowed::is_worthwhile(points.coordinates(), searches) {
            searcher.narrowed = Narrowed::new(context, &searcher.frame, points.coordinates())?;
        }
        Ok(searcher)
    }

    fn filtered(&self) -> bool {
        self.points.measure().allows_filters()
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
        let measure = self.points.measure();
        // Four bytes go where one float does. Packing the row costs as much as eight more targets.
        let per_target = if self.sketch.is_some() { measure.depth / 4 + 4 } else { measure.cost() - 4 };
        (targets + 8) * per_target
    }

    /// `table` is in the data's own units, and holds checked values.
    pub fn targets(&self, context: &Context, table: Table) -> Result<Targets> {
        let measure = self.points.measure();
        let depth = measure.depth;
        let stored = self.points.stored().columns();
        let mut values = memory::zeros(table.rows() * stored)?;
        let size = VALUES_PER_TASK.div_ceil(stored);
        context.map(values.chunks_mut(size * stored).enumerate(), |(block, values)| {
            self.points.plan.embed(table, block * size.., values);
            Ok(())
        })?;
        let mut targets = Targets { values, stored, depth, narrow: Vec::new(), panels: Vec::new(), sketch: None };
        let any_blank = measure.compares_directions() && (0..table.rows()).any(|target| targets.is_blank(target));
        if self.filtered() && !any_blank {
            targets.narrow = self.frame.narrow_all(targets.coordinates())?;
            context.check()?;
            let narrow = Matrix::new(&targets.narrow, depth);
            if self.sketch.is_some() {
                targets.sketch = TargetSketch::new(narrow);
            } else if shortlist::is_worthwhile(depth, narrow.rows()) {
                targets.panels = shortlist::pack(narrow);
            }
        }
        Ok(targets)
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
        let mut pacer = context.pacer(LANES * self.cost(targets.count()));
        // `decide` gets a panel's rows, and the next panel's so that it can ask for them early.
        type Decide<'d> = &'d mut dyn FnMut([&[u32]; 2], &mut Found) -> Result<u64>;
        let mut tier = |ids: &[u32], left: &mut Vec<u32>, decide: Decide| {
            left.clear();
            for [ids, next] in with_next(ids) {
                pacer.step()?;
                let all = first_lanes(ids.len());
                let decided = decide([ids, next], found)? & all;
                emit(ids, found, decided);
                left.extend(set_bits(all & !decided).map(|lane| ids[lane]));
            }
            Ok(())
        };
        let mut ids = ids;
        if let Some(byte_tier) = self.byte_tier(targets) {
            let mut resting = 0;
            tier(ids, after_bytes, &mut |lists, found| {
                if resting > 0 {
                    resting -= 1;
                    return Ok(0);
                }
                let decided = byte_tier.decide(lists, bytes, found);
                resting = if (decided.count_ones() as usize) < LANES / 4 { BYTE_REST } else { 0 };
                Ok(decided)
            })?;
            ids = after_bytes;
        }
        if !targets.narrow.is_empty() {
            tier(ids, after_floats, &mut |lists, found| narrow::decide(context, self, targets, lists, narrow, found))?;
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

    /// Finds every row's nearest target.
    pub fn label_all(&self, context: &Context, targets: &Targets, out: Nearest) -> Result<()> {
        // The filters spare most rows most of their cost.
        let size = rows_per_task(self.cost(targets.count()) / 4);
        out.in_blocks(context, size, |scratch, first, mut out| {
            self.label_block(context, targets, first, scratch, &mut out)?;
            if self.filtered() {
                self.measure_block(targets, first, out);
            }
            Ok(())
        })
    }

    fn label_block(
        &self,
        context: &Context,
        targets: &Targets,
        first: usize,
        scratch: &mut Scratch<T>,
        Nearest { labels, distances }: &mut Nearest,
    ) -> Result<()> {
        let may_find_none = self.points.measure().allows.undefined_pairs;
        let mut without_target = None;
        self.find(context, targets, &ids(first..first + labels.len()), scratch, &mut |ids, found, lanes| {
            if may_find_none {
                let lane = set_bits(lanes).find(|&lane| found.distances[lane] == f64::INFINITY);
                without_target = without_target.or(lane.map(|lane| ids[lane]));
            }
            let is_whole_run = lanes == u64::MAX && ids[LANES - 1] - ids[0] == LANES as u32 - 1;
            if is_whole_run && distances.is_empty() {
                return labels[ids[0] as usize - first..][..LANES].copy_from_slice(&*found.labels);
            }
            for lane in set_bits(lanes) {
                let place = ids[lane] as usize - first;
                labels[place] = found.labels[lane];
                if let Some(distance) = distances.get_mut(place) {
                    *distance = found.distances[lane];
                }
            }
        })?;
        match without_target {
            Some(row) => Err(undefined_pair(row as usize, Place::Target(0), self.points.plan.geometry)),
            None => Ok(()),
        }
    }

    /// The filters find the nearest target without its distance.
    fn measure_block(&self, targets: &Targets, first: usize, Nearest { labels, distances }: Nearest) {
        self.squares(targets, first, labels.iter().map(|&label| label as usize), distances);
        let measure = self.points.measure();
        for ((row, &label), distance) in (first..).zip(&*labels).zip(distances) {
            let blank =
                measure.compares_directions() && (self.points.is_blank(row) || targets.is_blank(label as usize));
            *distance = if blank { 1.0 } else { measure.of_square(*distance) };
        }
    }
}
