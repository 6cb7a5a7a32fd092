//! The nearest search over whole tables, for any source.

use super::{Found, Searcher, exact};
use crate::distance::geometry::{Geometry, Plan, Tables, in_planned_width};
use crate::distance::source::{Source, Sweeper};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Table, ids};
use crate::parallel::{Context, blocks, rows_per_task};
use crate::simd::LANES;

/// Where a search writes each row's nearest target, and the distance to it unless `distances` is empty.
pub struct Nearest<'a> {
    pub labels: &'a mut [i32],
    pub distances: &'a mut [f64],
}

impl Nearest<'_> {
    /// Hands `search` each block of `size` rows: its first row, and its part of the results.
    pub fn in_blocks<Scratch: Default>(
        self,
        context: &Context,
        size: usize,
        search: impl Fn(&mut Scratch, usize, Nearest) -> Result<()> + Sync,
    ) -> Result<()> {
        context.begin("nearest", self.labels.len());
        let distances = self.distances.chunks_mut(size).chain(std::iter::repeat_with(Default::default));
        context.map_with(
            self.labels.chunks_mut(size).zip(distances).enumerate(),
            |scratch, (block, (labels, distances))| {
                let rows = labels.len();
                search(scratch, block * size, Nearest { labels, distances })?;
                context.advance(rows);
                Ok(())
            },
        )?;
        Ok(())
    }
}

/// What a search reports beside each row's nearest target.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Report {
    Nothing,
    Distances,
    /// What a method that moves centres lowers: see `Measure::squared`.
    Costs,
}

/// Checks the tables for a search.
pub fn plan<'a>(context: &Context, geometry: &'a Geometry, tables: Tables, report: Report) -> Result<Plan<'a>> {
    let is_squared = Plan::unchecked(geometry, tables.rows).measure.per_square().is_some();
    // A root needs to know from all values whether squares can underflow.
    if (report != Report::Distances || is_squared)
        && let Some(plan) = Plan::for_nearest_unchecked(context, geometry, tables)?
    {
        return Ok(plan);
    }
    let mut plan = Plan::new(context, geometry, tables)?;
    if report == Report::Costs {
        plan.measure = plan.measure.squared();
    }
    Ok(plan.for_nearest(tables.rows))
}

/// For `rows` that are among those of the [`plan`].
pub fn of_points(context: &Context, plan: Plan, rows: Table, targets: Table, out: Nearest) -> Result<()> {
    in_planned_width!(plan, |T| {
        let points = plan.points::<T>(context, rows)?;
        let searcher = Searcher::new(context, &points, targets.rows(), 1)?;
        searcher.label_all(context, &searcher.targets(context, targets)?, out)
    })
}

/// Among the listed `targets` of a source, whose distances are exact as they stand. Labels are places in that list.
pub fn of_source<T: Float>(context: &Context, source: &dyn Source<T>, targets: &[u32], out: Nearest) -> Result<()> {
    let size = rows_per_task(source.cost() * targets.len());
    out.in_blocks(context, size, |sweeper: &mut Sweeper<T>, first, Nearest { labels, distances }| {
        let mut least = vec![f64::INFINITY; labels.len()];
        sweeper.sweep(context, source, &ids(first..first + labels.len()), targets, |first_place, lanes, tile| {
            for (place, found) in (first_place..).zip(tile) {
                for (label, distance) in lanes.clone().zip(found.iter()) {
                    if distance.to_f64() < least[place] {
                        least[place] = distance.to_f64();
                        labels[place] = label as i32;
                    }
                }
            }
        })?;
        distances.iter_mut().zip(least).for_each(|(distance, least)| *distance = least);
        Ok(())
    })
}

/// Gives each row its nearest and second nearest target.
pub fn two_nearest(context: &Context, geometry: &Geometry, tables: Tables, out: &mut [[i32; 2]]) -> Result<()> {
    let plan = Plan::new(context, geometry, tables)?.for_nearest(tables.rows);
    in_planned_width!(plan, |T| {
        let points = plan.points::<T>(context, tables.rows)?;
        let targets = Searcher::new(context, &points, 0, 0)?.targets(context, tables.targets())?;
        let size = rows_per_task(targets.count() * points.cost());
        let tasks = blocks(points.rows(), size).zip(out.chunks_mut(size));
        context.map_with(tasks, |scratch, (rows, out)| {
            let mut found = Found::default();
            for (ids, out) in ids(rows).chunks(LANES).zip(out.chunks_mut(LANES)) {
                exact::decide(context, &points, &targets, ids, scratch, &mut found)?;
                out.iter_mut().enumerate().for_each(|(lane, out)| *out = [found.labels[lane], found.seconds[lane]]);
            }
            Ok(())
        })
    })?;
    Ok(())
}
