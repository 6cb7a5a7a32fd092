//! Sorts pairs into those surely inside a shell, those surely outside it, and those in doubt.

use fearless_simd::prelude::*;

use super::rounding::Rounded;
use super::{ByteProducts, EXPANSION_ERROR, RoundedLanes, Sketch};
use crate::distance::kernel::panel::Panel;
use crate::distance::kernel::{Ending, Rows, sweep};
use crate::simd::{LANES, Lanes, first_lanes};
use crate::vectorized;

/// The lanes that are certain for one query. A NaN leaves a lane in neither mask.
#[derive(Clone, Copy, Default)]
struct Certain {
    inside: u64,
    outside: u64,
}

struct Sides<'a> {
    queries: &'a [u32],
    rounded_queries: &'a [Rounded],
    rows: RoundedLanes,
    inner: f32,
    /// For each query.
    outer: &'a Lanes<f32>,
    certain: &'a mut [Certain; LANES],
}

impl<S: Simd> Ending<S, S::i32s> for Sides<'_> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, dot: S::i32s) {
        let simd = dot.token();
        let query = self.rounded_queries[self.queries[place] as usize];
        let squared_lengths = self.rows.squares.at(simd, lane) + query.square;
        let error = self.rows.errors.at(simd, lane) + query.error;
        let scale = self.rows.steps.at(simd, lane) * (-2.0 * query.step);
        let square = (dot - query.bias).to_float::<S::f32s>().mul_add(scale, squared_lengths);
        let margin = squared_lengths * EXPANSION_ERROR;
        let inner = -error + self.inner;
        let outer = error + self.outer[place];
        // The square of `inner` keeps its sign, so that nothing is inside a negative radius.
        self.certain[place].inside |= (square + margin).simd_lt(inner * inner.abs()).to_bitmask() << lane;
        self.certain[place].outside |= (square - margin).simd_gt(outer * outer).to_bitmask() << lane;
    }
}

impl Sketch {
    /// For each query of the `signed` sketch: the `rows` surely inside a shell, and those that are in doubt.
    pub fn within(
        &self,
        signed: &Self,
        (queries, rows): (&[u32], &[u32]),
        (inner, outer): (f32, &Lanes<f32>),
        panel: &mut Panel<i32>,
        [inside, doubtful]: [&mut [u64]; 2],
    ) {
        let lanes = self.pack([rows, &[]], panel);
        let mut certain = [Certain::default(); LANES];
        vectorized!(|simd| {
            let rounded_queries = &signed.rounded;
            let mut sides = Sides { queries, rounded_queries, rows: lanes, inner, outer, certain: &mut certain };
            sweep(simd, ByteProducts, Rows::listed(signed.words(), queries), &panel.columns, rows.len(), &mut sides);
        });
        let used = first_lanes(rows.len());
        for (place, certain) in certain[..queries.len()].iter().enumerate() {
            inside[place] = certain.inside & used;
            doubtful[place] = !(certain.inside | certain.outside) & used;
        }
    }
}
