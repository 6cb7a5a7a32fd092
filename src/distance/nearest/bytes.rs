//! The byte tier: estimates every pair from a sketch, and measures the few that it cannot rule out.

use super::narrow::Tolerance;
use super::{Found, Searcher, Targets};
use crate::distance::pair::{narrow_square, squared_distance};
use crate::distance::sketch::{Estimates, Sketch, TargetSketch};
use crate::float::Float;
use crate::simd::{LANES, Lanes, first_lanes, prefetch, set_bits};
use crate::vectorized;

#[derive(Default)]
pub struct Scratch {
    estimates: Estimates,
    /// A narrowed row for each lane that needs one.
    rows: Vec<f32>,
}

pub struct ByteTier<'a, T: Float> {
    pub searcher: &'a Searcher<'a, T>,
    pub targets: &'a Targets,
    pub row_bytes: &'a Sketch,
    pub target_bytes: &'a TargetSketch,
}

impl<T: Float> ByteTier<'_, T> {
    /// Returns the lanes whose nearest target is certain.
    pub fn decide(
        &self,
        lists @ [ids, _]: [&[u32]; 2],
        Scratch { estimates, rows }: &mut Scratch,
        found: &mut Found,
    ) -> u64 {
        let (depth, sketch) = (self.targets.depth, self.target_bytes);
        let ranking = estimates.fill(self.row_bytes, sketch, lists);
        let (mut runner_up, mut reach) = (Lanes::default(), Lanes::default());
        let unsure = vectorized!(|simd| {
            for lane in 0..LANES {
                runner_up[lane] = estimates.bounds(sketch, lane, ranking.second[lane]).0;
                reach[lane] = estimates.bounds(sketch, lane, ranking.best[lane]).1;
                found.lead[lane] = runner_up[lane] - reach[lane];
            }
            !Lanes::splat(0.0).below(simd, &found.lead) & first_lanes(ids.len())
        });
        found.labels = ranking.labels;
        if unsure == 0 {
            return u64::MAX;
        }
        self.prefetch_rows(ids, unsure);
        self.narrow_rows(ids, unsure, rows);
        let tolerance = Tolerance::new(&self.searcher.frame, depth / 16 + 24);
        let (mut best, mut second) = (Lanes::splat(f32::MAX), Lanes::splat(f32::MAX));
        // The favourite's true distance rules out more than its estimate did.
        let unsure = vectorized!(|simd| {
            for lane in set_bits(unsure) {
                best[lane] =
                    narrow_square(simd, &rows[lane * depth..][..depth], self.target(found.labels[lane] as usize));
            }
            for lane in 0..LANES {
                let measured = tolerance.bounds(best[lane], estimates.squared_length(lane)).1;
                reach[lane] = reach[lane].lesser(measured * 1.0001);
                found.lead[lane] = runner_up[lane] - reach[lane];
            }
            !Lanes::splat(0.0).below(simd, &found.lead) & unsure
        });
        if unsure == 0 {
            return u64::MAX;
        }
        estimates.list(sketch, &reach, unsure, Some(&found.labels));
        // A lone pair costs about as much as this many terms in a tile.
        let pair_cost = 4 * depth + 400;
        if estimates.pairs() * pair_cost > unsure.count_ones() as usize * (self.targets.count() + 8) * depth {
            return !unsure;
        }
        self.measure(estimates, rows, |lane, target, square| {
            found.labels[lane] = if square < best[lane] { target as i32 } else { found.labels[lane] };
            second[lane] = second[lane].lesser(best[lane].greater(square));
            best[lane] = best[lane].lesser(square);
        });
        let close = vectorized!(|simd| {
            for lane in 0..LANES {
                let length = estimates.squared_length(lane);
                let others = tolerance.bounds(second[lane], length).0.lesser(reach[lane]);
                let lead = others - tolerance.bounds(best[lane], length).1;
                found.lead[lane] = if found.lead[lane] > 0.0 { found.lead[lane] } else { lead };
            }
            !Lanes::splat(0.0).below(simd, &found.lead) & unsure
        });
        let mut undecided = close;
        for lane in set_bits(close).filter(|&lane| reach[lane] < f32::MAX) {
            let listed = estimates.candidates().iter().filter(|(_, lanes)| lanes >> lane & 1 == 1);
            let candidates = listed.map(|&(target, _)| target).chain([ranking.labels[lane] as usize]);
            if let Some(target) = self.clear_winner(ids[lane], candidates) {
                (found.labels[lane], found.lead[lane]) = (target as i32, 0.0);
                undecided ^= 1 << lane;
            }
        }
        !undecided
    }

    /// The candidate that is nearest by more than float64 can be wrong. This saves a whole search for one close call.
    fn clear_winner(&self, row: u32, candidates: impl Iterator<Item = usize>) -> Option<usize> {
        let (row, targets) = (self.searcher.points.coordinates().row(row as usize), self.targets.coordinates());
        let distance = |target| vectorized!(|simd| squared_distance(simd, row, targets.row(target))).sqrt();
        let mut ranked: Vec<_> = candidates.map(|target| (distance(target), target)).collect();
        ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let limit = ranked[0].0 * (1.0 + 1e-11) + 2.0 * self.searcher.points.rounding() + f64::UNDERFLOW;
        ranked.get(1).is_none_or(|second| second.0 > limit).then_some(ranked[0].1)
    }

    #[inline(always)]
    fn target(&self, target: usize) -> &[f32] {
        &self.targets.narrow[target * self.targets.depth..][..self.targets.depth]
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
        let Scratch { estimates, rows } = scratch;
        estimates.fill(self.row_bytes, self.target_bytes, [ids, &[]]);
        let sharp = estimates.sharper_than(reach) & first_lanes(ids.len());
        estimates.list(self.target_bytes, reach, sharp, None);
        let needed = estimates.candidates().iter().fold(0, |all, (_, lanes)| all | lanes);
        self.prefetch_rows(ids, needed);
        self.narrow_rows(ids, needed, rows);
        self.measure(estimates, rows, near);
        !sharp & first_lanes(ids.len())
    }

    fn prefetch_rows(&self, ids: &[u32], lanes: u64) {
        let rows = self.searcher.points.coordinates();
        set_bits(lanes).for_each(|lane| rows.prefetch(ids[lane] as usize));
    }

    fn narrow_rows(&self, ids: &[u32], lanes: u64, out: &mut Vec<f32>) {
        let (rows, depth) = (self.searcher.points.coordinates(), self.targets.depth);
        out.resize(LANES * depth, 0.0);
        vectorized!(|_| for lane in set_bits(lanes) {
            self.searcher.frame.narrow_row(rows.row(ids[lane] as usize), &mut out[lane * depth..][..depth]);
        })
    }

    fn measure(&self, estimates: &Estimates, rows: &[f32], mut take: impl FnMut(usize, usize, f32)) {
        let (depth, candidates) = (self.targets.depth, estimates.candidates());
        vectorized!(|simd| for (place, &(index, lanes)) in candidates.iter().enumerate() {
            if let Some(&(ahead, _)) = candidates.get(place + 2).filter(|_| depth >= 128) {
                prefetch(self.target(ahead));
            }
            for lane in set_bits(lanes) {
                take(lane, index, narrow_square(simd, &rows[lane * depth..][..depth], self.target(index)));
            }
        })
    }
}
