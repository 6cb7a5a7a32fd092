//! The radius search. It keeps no neighbours: a visitor hears of them node by node, and says when it has heard enough.

use super::boxes::Boxes;
use super::tree::{Node, Tree};
use crate::distance::panel::Panel;
use crate::distance::points::Points;
use crate::distance::within::{self, Shell, Within};
use crate::error::Result;
use crate::float::Float;
use crate::parallel::Context;
use crate::simd::{LANES, Lanes, first_lanes, set_bits};
use crate::vectorized;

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
    within: &'a dyn Within<T>,
    pruning: Option<Pruning<'a, T>>,
}

struct Pruning<'a, T: Float> {
    boxes: &'a Boxes<T>,
    queries: &'a Points<'a, T>,
    inner: Lanes<T>,
    outer: Lanes<T>,
}

#[derive(Default)]
pub struct Scratch<T: Float> {
    pub within: within::Scratch<T>,
    queries: Panel<T>,
    gaps: [Lanes<T>; 2],
}

impl<'a, T: Float> Search<'a, T> {
    /// `pruning` is the tree's boxes with the queries' coordinates, where there are such.
    pub fn new(
        tree: &'a Tree,
        within: &'a dyn Within<T>,
        radius: f64,
        pruning: Option<(&'a Boxes<T>, &'a Points<'a, T>)>,
    ) -> Self {
        let pruning = pruning.map(|(boxes, queries)| {
            let shell = Shell::new(queries, radius);
            let inner = if boxes.bounded_above && !queries.has_blanks() { shell.inner } else { 0.0 };
            let [inner, outer] = [inner, shell.outer].map(|length| Lanes::splat(boxes.units(length)));
            Pruning { boxes, queries, inner, outer }
        });
        Self { tree, within, pruning }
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
        let (mut listed, mut near) = ([0; LANES], [0; LANES]);
        self.tree.walk(context, home, first_lanes(queries.len()), |node, lanes| {
            let mut lanes = visitor.wanted(node, lanes);
            if let Some(pruning) =
                self.pruning.as_ref().filter(|pruning| lanes != 0 && pruning.boxes.worth_testing(node))
            {
                pruning.boxes.gaps(node, &scratch.queries, &mut scratch.gaps);
                let [near, far] = &scratch.gaps;
                let (outside, inside) =
                    vectorized!(|simd| (pruning.outer.below(simd, near), far.below(simd, &pruning.inner)));
                if lanes & inside != 0 {
                    visitor.whole(node, lanes & inside);
                }
                lanes &= !(outside | inside);
            }
            if lanes != 0 && node.children().is_none() {
                let count = listed.iter_mut().zip(set_bits(lanes)).map(|(id, lane)| *id = queries[lane]).count();
                self.within.near(&listed[..count], self.tree.rows(node), &mut scratch.within, &mut near)?;
                visitor.some(node, lanes, &near[..count]);
            }
            Ok(lanes)
        })
    }
}
