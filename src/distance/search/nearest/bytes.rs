//! The byte tier: estimates every pair from a sketch, and measures the few that it cannot rule out.
//!
//! A row's *favourite* is the target with its least estimate, and its *rivals* are the others that may be as near. Each
//! step of [`ByteTier::decide`] costs more than the last, and looks only at the lanes that are still open.

use fearless_simd::Simd;

use super::narrow::Tolerance;
use super::{Found, Searcher, Targets};
use crate::distance::kernel::pair::{single_square, single_square_additions, squared_distance};
use crate::distance::kernel::ranking::Ranking;
use crate::distance::search::sketch::{Estimates, Sketch, TargetSketch};
use crate::float::Float;
use crate::memory;
use crate::simd::{LANES, Lanes, first_lanes, prefetch, set_bits};
use crate::vectorized;

/// Puts the reach a little beyond the favourite, so that the favourite still leads the targets that were not listed.
const REACH_MARGIN: f32 = 1.0001;
/// More than the relative error between two float64 sums in different orders, over the most columns that a sketch has.
const FLOAT64_MARGIN: f64 = 1e-11;
/// A column of a lone pair costs as much as this many terms in a tile, since it shares no loads.
const PAIR_COST_PER_COLUMN: usize = 4;
/// Finding a lone pair's rows and adding up its lanes costs about this many terms.
const PAIR_OVERHEAD: usize = 400;
/// Packing a row for the float32 tier costs as much as this many more targets.
const PACKING_TARGETS: usize = 8;
/// How many candidates early a target is asked for.
const PREFETCH_AHEAD: usize = 2;
/// Shorter targets arrive soon enough without asking.
const PREFETCH_COLUMNS: usize = 128;

#[derive(Default)]
pub struct Scratch {
    estimates: Estimates,
    /// A narrowed row for each lane that needs one.
    rows: Vec<f32>,
}

/// What is known so far of each lane's distances.
struct Standing {
    /// At least the distance to the favourite.
    reach: Lanes<f32>,
    /// At most the distance to any other target.
    runner_up: Lanes<f32>,
    /// The least square that was measured in float32.
    best: Lanes<f32>,
    /// The second least.
    second: Lanes<f32>,
}

impl Standing {
    fn new() -> Self {
        let unmeasured = Lanes::splat(f32::MAX);
        Self { reach: Lanes::default(), runner_up: Lanes::default(), best: unmeasured, second: unmeasured }
    }
}

/// The lanes whose lead is not positive, which includes NaN.
#[inline(always)]
fn without_lead<S: Simd>(simd: S, found: &Found) -> u64 {
    !Lanes::splat(0.0).below(simd, &found.lead)
}

pub struct ByteTier<'a, T: Float> {
    pub searcher: &'a Searcher<'a, T>,
    pub targets: &'a Targets,
    pub row_bytes: &'a Sketch,
    pub target_bytes: &'a TargetSketch,
}

impl<T: Float> ByteTier<'_, T> {
    /// Returns the lanes whose nearest target is certain.
    pub fn decide(&self, [ids, next]: [&[u32]; 2], scratch: &mut Scratch, found: &mut Found) -> u64 {
        let Some(ranking) = self.estimate([ids, next], scratch) else { return 0 };
        let mut standing = Standing::new();
        let mut open = first_lanes(ids.len());

        open &= self.compare_estimates(&ranking, &scratch.estimates, &mut standing, found);
        if open == 0 {
            return u64::MAX;
        }
        self.narrow_rows(ids, open, &mut scratch.rows);
        open &= self.measure_favourites(open, scratch, &mut standing, found);
        if open == 0 {
            return u64::MAX;
        }
        scratch.estimates.list(self.target_bytes, &standing.reach, open, Some(&found.labels));
        if self.next_tier_is_cheaper(scratch.estimates.pairs(), open) {
            return !open;
        }
        open &= self.measure_rivals(scratch, &mut standing, found);

        for lane in set_bits(open).filter(|&lane| standing.reach[lane] < f32::MAX) {
            let candidates = scratch.estimates.candidates().iter();
            let rivals = candidates.filter(|rival| rival.lanes >> lane & 1 == 1).map(|rival| rival.target);
            if let Some(target) = self.clear_winner(ids[lane], ranking.labels[lane] as usize, rivals) {
                found.labels[lane] = target as i32;
                found.lead[lane] = 0.0;
                open ^= 1 << lane;
            }
        }
        !open
    }

    /// Calls `near` with a lane, a target and their squared distance in the frame, for at least every pair within the
    /// lane's `reach`. Returns the lanes that it could not screen.
    pub fn screen(
        &self,
        ids: &[u32],
        reach: &Lanes<f32>,
        scratch: &mut Scratch,
        near: impl FnMut(usize, usize, f32),
    ) -> u64 {
        let all = first_lanes(ids.len());
        if self.estimate([ids, &[]], scratch).is_none() {
            return all;
        }
        let sharp = scratch.estimates.sharper_than(reach) & all;
        scratch.estimates.list(self.target_bytes, reach, sharp, None);
        let needed = scratch.estimates.candidates().iter().fold(0, |lanes, candidate| lanes | candidate.lanes);
        self.narrow_rows(ids, needed, &mut scratch.rows);
        self.measure_candidates(scratch, near);
        all & !sharp
    }

    /// `None` if there is no room for this tier's buffers, which leaves the rows to the next.
    #[inline(always)]
    fn estimate(&self, lists: [&[u32]; 2], scratch: &mut Scratch) -> Option<Ranking> {
        let missing = (LANES * self.targets.depth).saturating_sub(scratch.rows.len());
        memory::make_room(&mut scratch.rows, missing).ok()?;
        scratch.estimates.fill(self.row_bytes, self.target_bytes, lists)
    }

    /// Returns the lanes that the two least estimates leave open.
    fn compare_estimates(
        &self,
        ranking: &Ranking,
        estimates: &Estimates,
        standing: &mut Standing,
        found: &mut Found,
    ) -> u64 {
        let targets = self.target_bytes;
        found.labels = ranking.labels;
        vectorized!(|simd| {
            // Locals, which the compiler knows not to overlap what the loop reads.
            let mut runner_up = Lanes::default();
            let mut reach = Lanes::default();
            let mut lead = Lanes::default();
            for lane in 0..LANES {
                runner_up[lane] = estimates.bounds(targets, lane, ranking.second[lane]).low;
                reach[lane] = estimates.bounds(targets, lane, ranking.best[lane]).high;
                lead[lane] = runner_up[lane] - reach[lane];
            }
            standing.runner_up = runner_up;
            standing.reach = reach;
            found.lead = lead;
            without_lead(simd, found)
        })
    }

    /// A favourite's true distance rules out more than its estimate did. Returns the lanes that stay open.
    fn measure_favourites(&self, lanes: u64, scratch: &Scratch, standing: &mut Standing, found: &mut Found) -> u64 {
        let tolerance = self.tolerance();
        vectorized!(|simd| {
            for lane in set_bits(lanes) {
                standing.best[lane] = self.square(simd, &scratch.rows, lane, found.labels[lane] as usize);
            }
            for lane in 0..LANES {
                let measured = tolerance.bounds(standing.best[lane], scratch.estimates.squared_length(lane)).high;
                standing.reach[lane] = standing.reach[lane].lesser(measured * REACH_MARGIN);
                found.lead[lane] = standing.runner_up[lane] - standing.reach[lane];
            }
            without_lead(simd, found)
        })
    }

    /// Whether searching all targets for these `lanes` costs less than measuring so many lone `pairs`.
    fn next_tier_is_cheaper(&self, pairs: usize, lanes: u64) -> bool {
        let depth = self.targets.depth;
        let per_pair = PAIR_COST_PER_COLUMN * depth + PAIR_OVERHEAD;
        let per_search = (self.targets.count() + PACKING_TARGETS) * depth;
        pairs * per_pair > lanes.count_ones() as usize * per_search
    }

    /// Returns the lanes that float32 leaves open.
    fn measure_rivals(&self, scratch: &Scratch, standing: &mut Standing, found: &mut Found) -> u64 {
        let Standing { reach, best, second, .. } = standing;
        self.measure_candidates(scratch, |lane, target, square| {
            found.labels[lane] = if square < best[lane] { target as i32 } else { found.labels[lane] };
            second[lane] = second[lane].lesser(best[lane].greater(square));
            best[lane] = best[lane].lesser(square);
        });
        let tolerance = self.tolerance();
        vectorized!(|simd| {
            for lane in 0..LANES {
                let row_square = scratch.estimates.squared_length(lane);
                // The targets that were not listed are out of reach.
                let others = tolerance.bounds(second[lane], row_square).low.lesser(reach[lane]);
                let lead = others - tolerance.bounds(best[lane], row_square).high;
                found.lead[lane] = if found.lead[lane] > 0.0 { found.lead[lane] } else { lead };
            }
            without_lead(simd, found)
        })
    }

    /// The target that is nearest by more than float64 can be wrong. This saves a whole search for one close call.
    fn clear_winner(&self, row: u32, favourite: usize, rivals: impl Iterator<Item = usize>) -> Option<usize> {
        let points = self.searcher.points;
        let row = points.coordinates().row(row as usize);
        let targets = self.targets.coordinates();
        let distance_to = |target| vectorized!(|simd| squared_distance(simd, row, targets.row(target))).sqrt();
        let mut winner = favourite;
        let mut least = distance_to(favourite);
        let mut second = f64::INFINITY;
        for rival in rivals {
            let distance = distance_to(rival);
            second = second.lesser(least.greater(distance));
            if distance < least {
                winner = rival;
                least = distance;
            }
        }
        let limit = least * (1.0 + FLOAT64_MARGIN) + 2.0 * points.rounding() + f64::UNDERFLOW;
        (second > limit).then_some(winner)
    }

    /// Narrows the rows of some `lanes`, each to its own place in `out`.
    fn narrow_rows(&self, ids: &[u32], lanes: u64, out: &mut Vec<f32>) {
        let rows = self.searcher.points.coordinates();
        let depth = self.targets.depth;
        for lane in set_bits(lanes) {
            rows.prefetch(ids[lane] as usize);
        }
        out.resize(LANES * depth, 0.0);
        vectorized!(|_| for lane in set_bits(lanes) {
            self.searcher.frame.narrow_row(rows.row(ids[lane] as usize), &mut out[lane * depth..][..depth]);
        })
    }

    /// Calls `take` with the lane, the target and the square of each listed pair.
    fn measure_candidates(&self, scratch: &Scratch, mut take: impl FnMut(usize, usize, f32)) {
        let candidates = scratch.estimates.candidates();
        let rows = &scratch.rows[..];
        let prefetches = self.targets.depth >= PREFETCH_COLUMNS;
        vectorized!(|simd| for (place, &candidate) in candidates.iter().enumerate() {
            if prefetches && let Some(later) = candidates.get(place + PREFETCH_AHEAD) {
                prefetch(self.target(later.target));
            }
            for lane in set_bits(candidate.lanes) {
                take(lane, candidate.target, self.square(simd, rows, lane, candidate.target));
            }
        })
    }

    /// The squared distance from a lane of the narrowed `rows` to a target.
    #[inline(always)]
    fn square<S: Simd>(&self, simd: S, rows: &[f32], lane: usize, target: usize) -> f32 {
        let depth = self.targets.depth;
        single_square(simd, &rows[lane * depth..][..depth], self.target(target))
    }

    /// Of [`Self::square`].
    fn tolerance(&self) -> Tolerance {
        Tolerance::new(&self.searcher.frame, single_square_additions(self.targets.depth))
    }

    #[inline(always)]
    fn target(&self, target: usize) -> &[f32] {
        let depth = self.targets.depth;
        &self.targets.narrow[target * depth..][..depth]
    }
}
