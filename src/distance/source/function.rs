//! Distances from a function of the user's.

use super::{NEGATIVE_BY_ROUNDING, Source};
use crate::distance::geometry::Tables;
use crate::distance::kernel::panel::Panel;
use crate::distance::scan::LARGEST_VALUE;
use crate::error::{Error, Place, Result, ensure};
use crate::matrix::Table;
use crate::simd::Lanes;

/// A call takes about as long as this many kernel terms.
const CALL_COST: usize = 1 << 16;
/// Rows and targets that the function is tried on, to tell a similarity from a distance.
const PROBES: usize = 5;
/// A row's distance to itself can be this large by rounding alone: the arccosine of a float32 just below 1.
const OWN_ROUNDING: f64 = 1e-3;

pub trait Function: Sync {
    /// Writes the value for each row and each target to `out[place][lane]`. With `one_table`, that of a row and itself
    /// is 0 without a call.
    fn fill(
        &self,
        tables: Tables,
        rows: &[u32],
        targets: &[u32],
        one_table: bool,
        out: &mut [Lanes<f64>],
    ) -> Result<()>;

    /// The value for a row and itself; NaN if the function's arithmetic fails there.
    fn own_value(&self, table: Table, row: u32) -> Result<f64>;
}

pub struct Called<'a> {
    function: &'a dyn Function,
    tables: Tables<'a>,
    /// Values from here to zero are zero but for rounding.
    floor: f64,
    /// Whether to pass on any number that the function returns.
    as_it_stands: bool,
}

impl<'a> Called<'a> {
    /// For a caller that only reports the values, which therefore need not be distances.
    pub fn as_it_stands(function: &'a dyn Function, tables: Tables<'a>) -> Self {
        Self { function, tables, floor: -NEGATIVE_BY_ROUNDING, as_it_stands: true }
    }

    /// Refuses a function that gives rows more with themselves than with others.
    pub fn checked(function: &'a dyn Function, tables: Tables<'a>) -> Result<Self> {
        let rows = spaced(tables.rows.rows());
        let targets = spaced(tables.targets().rows());
        let one_table = tables.targets.is_none();
        let mut tile = [Lanes::default(); PROBES];
        function.fill(tables, &rows, &targets, one_table, &mut tile)?;
        let mut largest = 1f64;
        let mut most_like_themselves = 0;
        for (&row, values) in rows.iter().zip(&tile) {
            let values = &values[..targets.len()];
            largest = values.iter().copied().filter(|value| value.is_finite()).fold(largest, f64::max);
            let others = targets.iter().zip(values).filter(|&(&target, _)| !one_table || target != row);
            let others = others.map(|(_, &value)| value);
            // Between two tables a function may be a one-sided cost, and so gets more benefit of the doubt.
            let limit = if one_table {
                others.fold(f64::INFINITY, f64::min)
            } else {
                others.sum::<f64>() / values.len() as f64
            };
            let own = function.own_value(tables.rows, row)?;
            most_like_themselves += usize::from(own > OWN_ROUNDING && own > limit + NEGATIVE_BY_ROUNDING * own);
        }
        ensure!(
            2 * most_like_themselves <= rows.len(),
            "the metric is larger for a row and itself than for two different rows, so it is a similarity; pass a \
             distance, which is 0 for equal rows and grows as they differ"
        );
        Ok(Self { function, tables, floor: -NEGATIVE_BY_ROUNDING * largest, as_it_stands: false })
    }

    fn refusal(&self, row: u32, target: u32, value: f64) -> Error {
        let other = if self.tables.targets.is_some() { Place::Target } else { Place::OtherRow };
        let advice = "it must return distances, which are finite and not negative, and not similarities";
        Error::flawed("X", row as usize, other(target as usize), format!("the metric returned {value}"), advice)
    }
}

fn spaced(count: usize) -> Vec<u32> {
    (0..count as u32).step_by(count.div_ceil(PROBES)).collect()
}

impl Source<f64> for Called<'_> {
    fn rows(&self) -> usize {
        self.tables.rows.rows()
    }

    fn targets(&self) -> usize {
        self.tables.targets().rows()
    }

    fn cost(&self) -> usize {
        CALL_COST
    }

    fn tile(&self, ids: &[u32], panel: &Panel<f64>, out: &mut [Lanes<f64>]) -> Result<()> {
        self.function.fill(self.tables, ids, &panel.ids, self.tables.targets.is_none() && !self.as_it_stands, out)?;
        for (&row, values) in ids.iter().zip(out) {
            for (&target, value) in panel.ids.iter().zip(values.iter_mut()) {
                if (self.floor..0.0).contains(value) {
                    *value = 0.0;
                }
                let usable = if self.as_it_stands { !value.is_nan() } else { (0.0..=LARGEST_VALUE).contains(value) };
                if !usable {
                    return Err(self.refusal(row, target, *value));
                }
            }
        }
        Ok(())
    }
}
