//! Distances among the rows of one table of coordinates.

use super::Source;
use crate::distance::geometry::{Geometry, Points};
use crate::distance::kernel::Rows;
use crate::distance::kernel::panel::Panel;
use crate::error::{Error, Place, Result};
use crate::float::Float;
use crate::simd::{Lanes, first_lanes, set_bits};
use crate::vectorized;

impl<T: Float> Source<T> for Points<'_, T> {
    fn rows(&self) -> usize {
        self.original.rows()
    }

    fn cost(&self) -> usize {
        self.measure().cost()
    }

    fn obeys_triangle_inequality(&self) -> bool {
        self.measure().allows.triangle_inequality
    }

    fn points(&self) -> Option<&Points<'_, T>> {
        Some(self)
    }

    fn pack(&self, ids: &[u32], panel: &mut Panel<T>) {
        panel.pack(self.stored(), ids);
    }

    fn tile(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) -> Result<()> {
        self.tile_with_undefined(ids, panel, out);
        if self.measure().allows.undefined_pairs {
            refuse_undefined(self.plan.geometry, ids, panel, out)?;
        }
        Ok(())
    }
}

impl<T: Float> Points<'_, T> {
    /// Like [`Source::tile`], for a search in which a pair without a finite distance is simply not near.
    pub fn tile_with_undefined(&self, ids: &[u32], panel: &Panel<T>, out: &mut [Lanes<T>]) {
        self.measure().tile(Rows::listed(self.stored(), ids), panel, out);
        for (&id, out) in ids.iter().zip(out).filter(|&(&id, _)| self.may_miss_itself(id as usize)) {
            if panel.ids.contains(&id) {
                let own = panel.ids.iter().zip(out.iter_mut()).filter(|&(&other, _)| other == id);
                own.for_each(|(_, distance)| *distance = T::ZERO);
            }
        }
    }
}

fn refuse_undefined<T: Float>(geometry: &Geometry, ids: &[u32], panel: &Panel<T>, tile: &[Lanes<T>]) -> Result<()> {
    let infinite = Lanes::splat(T::INFINITY);
    for (&row, distances) in ids.iter().zip(tile) {
        let finite = vectorized!(|simd| distances.below(simd, &infinite));
        if let Some(lane) = set_bits(!finite & first_lanes(panel.ids.len())).next() {
            let other = Place::OtherRow(panel.ids[lane] as usize);
            return Err(undefined_pair(row as usize, other, geometry));
        }
    }
    Ok(())
}

/// For a call that needs the distance of a pair that has none.
pub fn undefined_pair(row: usize, other: Place, geometry: &Geometry) -> Error {
    let advice = if geometry.metric().allows_gaps() {
        "they have no column in common, and this call needs their distance; metric='gower' gives them one"
    } else {
        "this call needs it, so use a metric that is meant for values such as theirs"
    };
    Error::flawed("X", row, other, "the metric has no finite distance".into(), advice)
}
