//! Bounds that spare most rows their search when centres move (Hamerly 2010, with the two bounds folded into one).
//!
//! A row's lead is how much nearer its centre is than any other. When centres move, the lead shrinks by at most its
//! own centre's drift plus the largest other drift, and the row is searched again only once the lead is used up.

use fearless_simd::{f32x16, prelude::*};

use crate::error::Result;
use crate::memory;
use crate::simd::{LANES, list_rows};
use crate::vectorized;

/// Makes up for rounding an erosion to float32, so that it is never too small.
const ROUND_UP: f64 = 1.0 + 1e-6;
/// Makes up for rounding a subtraction, so that a lead never grows by it.
const ROUND_DOWN: f32 = 1.0 - 2.0 * f32::EPSILON;
/// Rows that are eroded at once: their losses stay in the first-level cache.
const RUN: usize = 16 * LANES;

/// For each cluster, the most by which its rows' leads can have shrunk. Leads are `scale` times distances.
pub fn erosion(squared_moves: &[f64], scale: f64) -> Result<Vec<f32>> {
    let drifts = memory::collected(squared_moves.iter().map(|square| square.sqrt() * scale))?;
    let mut largest = 0f64;
    let mut second = 0f64;
    for &drift in &drifts {
        second = second.max(largest.min(drift));
        largest = largest.max(drift);
    }
    memory::collected(drifts.iter().map(|&drift| {
        let largest_other = if drift == largest { second } else { largest };
        ((drift + largest_other) * ROUND_UP) as f32
    }))
}

/// Shrinks the leads of the rows from `first` on, and lists in `stale` the rows that have none left.
pub fn erode(erosion: &[f32], labels: &[u32], leads: &mut [f32], first: usize, stale: &mut Vec<u32>) {
    let mut losses = [0.0; RUN];
    let mut count = 0;
    stale.resize(labels.len() + LANES, 0);
    vectorized!(|simd| for (run, (labels, leads)) in labels.chunks(RUN).zip(leads.chunks_mut(RUN)).enumerate() {
        look_up(simd, erosion, labels, &mut losses);
        for (lead, loss) in leads.iter_mut().zip(&losses) {
            *lead = (*lead - loss) * ROUND_DOWN;
        }
        let (sixteens, rest) = leads.as_chunks::<16>();
        let mut row = (first + run * RUN) as u32;
        for leads in sixteens {
            let used_up = !f32x16::load_array_ref(simd, leads).simd_gt(0.0);
            count += list_rows(simd, used_up, row, &mut stale[count..]);
            row += 16;
        }
        for (row, lead) in (row..).zip(rest) {
            stale[count] = row;
            count += usize::from(*lead <= 0.0);
        }
    });
    stale.truncate(count);
}

/// Writes each label's entry of `table`. A table that fits in one vector is read by shuffles.
#[inline(always)]
fn look_up<S: Simd>(simd: S, table: &[f32], labels: &[u32], out: &mut [f32]) {
    let mut done = 0;
    if table.len() <= S::f32s::LEN {
        let table = S::f32s::from_fn(simd, |lane| table[lane.min(table.len() - 1)]);
        for (labels, out) in labels.chunks_exact(S::f32s::LEN).zip(out.chunks_exact_mut(S::f32s::LEN)) {
            // Entry i is the bytes 4i to 4i + 3.
            let bytes = S::u32s::from_slice(simd, labels) * 0x0404_0404 + 0x0302_0100;
            table.swizzle_dyn(bytes.to_bytes()).store_slice(out);
            done += S::f32s::LEN;
        }
    }
    for (out, &label) in out[done..].iter_mut().zip(&labels[done..]) {
        *out = table[label as usize];
    }
}
