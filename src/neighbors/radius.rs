//! The radius search. It keeps no neighbours: a visitor hears of them node by node, and says when it has heard enough.

use super::boxes::{Boxes, Gaps, Index};
use super::tree::{Node, Tree};
use crate::distance::geometry::Points;
use crate::distance::kernel::panel::Panel;
use crate::distance::search::within::{self, Shell, Within};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

/// From this many leaves on, settling a tie with a box in float64 costs little beside searching the node.
const LEAVES_WORTH_SETTLING: usize = 8;

/// Lanes are queries. A visitor hears of each neighbour of a lane once, unless it turned the lane away above.
pub trait Visitor {
    /// The `lanes` that still care about `node`.
    fn wanted(&mut self, node: Node, lanes: u64) -> u64;

    /// All rows of `node` are neighbours of these lanes.
    fn whole(&mut self, node: Node, lanes: u64);

    /// For each of `lanes` in turn, `near` holds its neighbours in `leaf`.
    fn some(&mut self, leaf: Node, lanes: u64, near: &[u64]);
}

pub struct Search<'a, T: Float> {
    pub tree: &'a Tree,
    pub within: &'a dyn Within<T>,
    pruning: Option<Pruning<'a, T>>,
}

struct Pruning<'a, T: Float> {
    boxes: &'a Boxes<T>,
    queries: &'a Points<'a, T>,
    radius: f64,
    /// The radius's [`Shell`], in the units of the boxes.
    inner: Lanes<T>,
    outer: Lanes<T>,
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    pub within: within::Scratch<T>,
    queries: Panel<T>,
    gaps: Gaps<T>,
}

/// The lanes that have all of a node within their radius, and those that have none of it.
#[derive(Default)]
struct Verdict {
    inside: u64,
    outside: u64,
}

impl<'a, T: Float> Search<'a, T> {
    /// Boxes are used only with the coordinates of the `queries`. They place a blank row at the origin, which is sound
    /// only for a radius that reaches it from everywhere; under a smaller one, leave blanks out on both sides.
    pub fn new(
        index: &'a Index<T>,
        within: &'a dyn Within<T>,
        radius: f64,
        queries: Option<&'a Points<'a, T>>,
    ) -> Self {
        let queries = queries.filter(|queries| queries.measure().allows.tree.is_some());
        let pruning = index.boxes.as_ref().zip(queries).map(|(boxes, queries)| {
            let shell = Shell::new(queries, radius);
            let [inner, outer] = [shell.inner, shell.outer].map(|length| Lanes::splat(boxes.units(length)));
            Pruning { boxes, queries, radius, inner, outer }
        });
        Self { tree: &index.tree, within, pruning }
    }

    /// Searches for up to 64 `queries`, starting near the leaf `home`.
    pub fn run(
        &self,
        context: &Context,
        queries: &[u32],
        home: usize,
        scratch: &mut Scratch<T>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        if let Some(pruning) = &self.pruning {
            scratch.queries.pack(pruning.queries.coordinates(), queries);
        }
        let mut listed = [0; LANES];
        let mut near = [0; LANES];
        let mut pacer = context.pacer(LANES * LANES * self.within.cost());
        self.tree.walk(&mut pacer, home, first_lanes(queries.len()), |node, lanes| {
            let mut lanes = visitor.wanted(node, lanes);
            if let Some(pruning) = self.pruning.as_ref().filter(|_| lanes != 0) {
                let Verdict { inside, outside } = pruning.judge(node, queries, lanes, scratch)?;
                if inside != 0 {
                    visitor.whole(node, inside);
                }
                lanes &= !(inside | outside);
            }
            if lanes != 0 && node.children().is_none() {
                let count = lanes.count_ones() as usize;
                listed.iter_mut().zip(set_bits(lanes)).for_each(|(listed, lane)| *listed = queries[lane]);
                self.within.near(&listed[..count], self.tree.rows(node), &mut scratch.within, &mut near)?;
                visitor.some(node, lanes, &near[..count]);
            }
            Ok(lanes)
        })
    }
}

impl<T: Float> Pruning<'_, T> {
    #[inline]
    fn judge(&self, node: Node, queries: &[u32], lanes: u64, scratch: &mut Scratch<T>) -> Result<Verdict> {
        if !self.boxes.worth_testing(node) {
            return Ok(Verdict::default());
        }
        self.boxes.gaps(node, &scratch.queries, &mut scratch.gaps);
        let Gaps { near, far } = &scratch.gaps;
        let mut verdict = vectorized!(|simd| Verdict {
            inside: far.below(simd, &self.inner) & lanes,
            outside: self.outer.below(simd, near) & lanes,
        });
        // Without this, rows that tie with the radius would each be settled alone.
        if node.leaves() >= LEAVES_WORTH_SETTLING && self.boxes.is_monotone() && self.queries.rounding() == 0.0 {
            let in_shell = lanes & !verdict.outside & !vectorized!(|simd| near.below(simd, &self.inner));
            for lane in set_bits(in_shell) {
                let distance = self.to_nearest_point(node, queries[lane], scratch)?;
                verdict.outside |= u64::from(distance > self.radius) << lane;
            }
        }
        Ok(verdict)
    }

    /// The float64 distance from a query to a node's box.
    fn to_nearest_point(&self, node: Node, query: u32, scratch: &mut Scratch<T>) -> Result<f64> {
        let columns = self.queries.coordinates().row(query as usize).iter().zip(self.boxes.ends(node));
        let point = columns.map(|(value, &[low, high])| value.greater(low).lesser(high).to_f64());
        scratch.within.reference.distance(self.queries, query, point)
    }
}
