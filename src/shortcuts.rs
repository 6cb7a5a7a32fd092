//! The fast paths that are taken only where they pay. Tests force each on or off, and ask whether it ran.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use strum::{EnumCount, EnumString, VariantNames};

#[derive(Clone, Copy, Debug, EnumCount, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Shortcut {
    /// Rows rounded to 8 bits rule candidates out.
    ByteFilter,
    /// A float32 copy of float64 rows, for repeated searches.
    Float32Copy,
    /// Targets are ruled out for a whole panel.
    Shortlist,
    /// A copy of the rows in KD-tree order.
    SortedCopy,
    /// Equal rows are searched once, with their summed weight.
    MergedRepeats,
    /// A matrix of all distances, for k-medoids.
    DistanceCache,
    /// k-medoids skips rows by the triangle inequality.
    MedoidPruning,
    /// One triangle of a square matrix is copied to the other.
    Mirror,
    /// Among few targets, the rows fill the lanes.
    RowsInLanes,
    /// The leaves of a tree are kept as panels.
    PackedLeaves,
}

const BY_COST: u8 = 0;
const ALWAYS: u8 = 1;
const NEVER: u8 = 2;

static RULES: [AtomicU8; Shortcut::COUNT] = [const { AtomicU8::new(BY_COST) }; Shortcut::COUNT];
static TAKEN: [AtomicBool; Shortcut::COUNT] = [const { AtomicBool::new(false) }; Shortcut::COUNT];

impl Shortcut {
    /// Whether to take the shortcut. Ask only where it would be correct: `pays` is a matter of speed alone.
    #[inline]
    pub fn is_taken(self, pays: bool) -> bool {
        let taken = match RULES[self as usize].load(Relaxed) {
            BY_COST => return pays,
            rule => rule == ALWAYS,
        };
        TAKEN[self as usize].store(taken, Relaxed);
        taken
    }

    /// For the whole process; `None` goes back to deciding by cost. Returns whether the last forcing led to its use.
    pub fn force(self, taken: Option<bool>) -> bool {
        let rule = taken.map_or(BY_COST, |taken| if taken { ALWAYS } else { NEVER });
        RULES[self as usize].store(rule, Relaxed);
        TAKEN[self as usize].swap(false, Relaxed)
    }
}
