//! Fuzzy c-means (Bezdek 1981), with a guard against centres that merge.
//!
//! On wide data a large m draws all centres onto the mean (Yu, Cheng and Huang 2004). Where that begins depends on the
//! data and the start, so the fit looks at its result and tries a lower m.

mod memberships;
mod step;
mod sums;

pub use self::step::Step;
pub use self::sums::Sums;
use super::assignment::{Assigner, Assignment};
use super::centres::{self, Centres, Start, coordinates_of};
use super::checks::{check_clusters, check_total_weight, occupied};
use super::fit::{Doubt, Fit, Method};
use super::restarts::best_of;
use crate::distance::geometry::{Geometry, Plan, Points, Tables, in_planned_width};
use crate::distance::kernel::pair::squared_distance;
use crate::distance::search::nearest::Searcher;
use crate::distance::source::space::Space;
use crate::error::{Result, ensure};
use crate::float::Float;
use crate::matrix::{Matrix, Weights};
use crate::memory;
use crate::parallel::Context;
use crate::random::Random;
use crate::vectorized;

/// The values of m to try, in order: the usual one, then ever closer to k-means.
const LADDER: [f64; 9] = [2.0, 1.7, 1.5, 1.3, 1.2, 1.1, 1.05, 1.02, 1.01];
/// Centres have merged if their squared distance is below this share of their clusters' variance.
const MERGED: f64 = 1e-3;
/// Advice skips rungs: it need not name the highest m that works, and the user is waiting for it.
const RUNGS_PER_ADVICE: usize = 2;
/// A fit's work in passes over all rows and centres, and a row's own work in centres. They only rank and size jobs.
const TYPICAL_PASSES: f64 = 8.0;
const CENTRES_PER_ROW: usize = 4;
/// A column of a single pair, in float64, costs about as much as this many kernel terms.
const TERMS_PER_COLUMN: usize = 4;

#[derive(Clone, Debug)]
pub struct FuzzyCMeans {
    pub clusters: usize,
    /// `None` for the first of the ladder that keeps centres apart.
    pub m: Option<f64>,
    /// `Random` stands for random memberships.
    pub start: Start,
    pub restarts: usize,
    pub max_steps: usize,
    pub tolerance: f64,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Model {
    pub centres: Centres,
    pub m: f64,
    pub objective: f64,
    /// Ranks runs of one m as the objective does, but does not underflow.
    pub loss: f64,
    pub partition_coefficient: f64,
    pub steps: usize,
    merged: bool,
}

impl Method for FuzzyCMeans {
    type Model = Model;

    fn clusters(&self) -> usize {
        self.clusters
    }

    fn pairs(&self, rows: f64) -> f64 {
        TYPICAL_PASSES * rows * (self.clusters + CENTRES_PER_ROW) as f64 * self.restarts as f64
    }

    fn fit(&self, context: &Context, space: Space, weights: Weights) -> Result<Fit<Model>> {
        let (table, geometry) = space.with_centres()?;
        ensure!(!geometry.metric().takes_directions(), "fuzzy c-means needs a Euclidean metric");
        check_clusters(self.clusters, table.rows())?;
        let plan = Plan::new(context, geometry, Tables::one(table))?;
        in_planned_width!(plan, |T| self.fit_points(context, &plan.points::<T>(context, table)?, weights))
    }
}

impl FuzzyCMeans {
    fn fit_points<T: Float>(&self, context: &Context, points: &Points<T>, weights: Weights) -> Result<Fit<Model>> {
        let searcher = Searcher::new(context, points, self.clusters, 1)?;
        let mut fit = self.choose_m(|m| {
            let run = |context: &Context, random: &mut Random| self.run(context, &searcher, weights, m, random);
            best_of(context, (self.restarts, self.seed), searcher.rows(), run, |model| model.loss)
        })?;
        fit.labels = centres::label(context, &searcher, fit.model.centres.table(), &mut [])?;
        // A centre of its own may well be no row's nearest.
        let found = occupied(&fit.labels, weights, self.clusters)?;
        if fit.doubt.is_none() && found < self.clusters && fit.model.centres.has_repeats() {
            fit.doubt = Some(Doubt::TooFewRows { found, wanted: self.clusters });
        }
        Ok(fit)
    }

    /// Fits with the user's m, or down the ladder. The result has no labels yet.
    pub fn choose_m(&self, fit: impl Fn(f64) -> Result<Model>) -> Result<Fit<Model>> {
        let unlabelled = |model, doubt| Ok(Fit { model, labels: Vec::new(), doubt });
        let m = self.m.unwrap_or(LADDER[0]);
        let first = fit(m)?;
        if !first.merged {
            return unlabelled(first, None);
        }
        let only_advises = self.m.is_some();
        let rungs = LADDER.into_iter().step_by(if only_advises { RUNGS_PER_ADVICE } else { 1 });
        for better_m in rungs.filter(|&rung| rung < m) {
            let lower = fit(better_m)?;
            if lower.merged {
                continue;
            }
            if only_advises {
                return unlabelled(first, Some(Doubt::TooFuzzy { m, better_m }));
            }
            return unlabelled(lower, None);
        }
        unlabelled(first, Some(Doubt::TooManyCentres { m }))
    }

    fn run<T: Float>(
        &self,
        context: &Context,
        searcher: &Searcher<T>,
        weights: Weights,
        m: f64,
        random: &mut Random,
    ) -> Result<Model> {
        let points = searcher.points;
        let mut start = self.start.coordinates(context, searcher, weights, self.clusters, random)?;
        if let Start::PlusPlus = self.start {
            // A row on a centre has about clusters^m times the mass of the others, and could hold it there.
            let cells = Assignment::new(context, searcher, weights, &Centres::of_means(points, &start)?)?;
            start = memory::copied(cells.moments().means().tail(0))?;
        }
        let sums = |step: Step| step.sums(context, points.coordinates(), weights);
        self.converge(context, points, start, m, random, &sums)
    }

    /// Steps from the coordinates `centres`, with any way of summing over rows that are like `points`.
    pub fn converge<T: Float>(
        &self,
        context: &Context,
        points: &Points<T>,
        mut centres: Vec<f64>,
        m: f64,
        random: &mut Random,
        sums: &dyn Fn(Step) -> Result<Sums>,
    ) -> Result<Model> {
        let depth = points.measure().depth;
        if let Start::Random = self.start {
            let step = Step { random: Some(random.seed()), ..Step::new(Matrix::new(&centres, depth), m) };
            centres = sums(step)?.means(step.centres)?;
        }
        let mut before: Option<Vec<f64>> = None;
        let mut steps = 0;
        context.begin("fuzzy c-means", self.max_steps);
        while steps < self.max_steps {
            let mut step = Step::new(Matrix::new(&centres, depth), m);
            if self.tolerance > 0.0 {
                step.before = before.as_ref().map(|before| (Matrix::new(before, depth), self.tolerance));
            }
            let found = sums(step)?;
            check_total_weight(found.masses.iter().sum())?;
            let means = found.means(step.centres)?;
            before = Some(centres);
            centres = means;
            steps += 1;
            context.advance(1);
            if !found.changed {
                break;
            }
        }
        judge(context, points, &centres, m, steps, sums)
    }
}

/// The model with these `means`. Its figures are those of the centres as it stores them.
fn judge<T: Float>(
    context: &Context,
    points: &Points<T>,
    means: &[f64],
    m: f64,
    steps: usize,
    sums: &dyn Fn(Step) -> Result<Sums>,
) -> Result<Model> {
    let centres = Centres::of_means(points, means)?;
    let stored = coordinates_of(points, centres.table())?;
    let stored = Matrix::new(&stored, points.measure().depth);
    let found = sums(Step::judging(stored, m))?;
    Ok(Model {
        centres,
        m,
        objective: found.objective(m),
        loss: found.loss(),
        partition_coefficient: found.crispness / found.weight,
        steps,
        merged: any_merged(context, stored, &found)?,
    })
}

fn any_merged(context: &Context, centres: Matrix<f64>, sums: &Sums) -> Result<bool> {
    let variance = |centre: usize| sums.scatters[centre] / sums.masses[centre].max(f64::MIN_POSITIVE);
    let mut pacer = context.pacer(TERMS_PER_COLUMN * centres.rows() * centres.columns());
    vectorized!(|simd| {
        for a in 0..centres.rows() {
            pacer.step()?;
            for b in 0..a {
                let square = squared_distance(simd, centres.row(a), centres.row(b));
                if square < MERGED * variance(a).min(variance(b)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    })
}

/// Fills `out` with each row's membership of each target.
pub fn memberships<Out: Float>(
    context: &Context,
    geometry: &Geometry,
    tables: Tables,
    m: f64,
    out: &mut [Out],
) -> Result<()> {
    let plan = Plan::new(context, geometry, tables)?.for_nearest(tables.rows);
    in_planned_width!(plan, |T| {
        let points = plan.points::<T>(context, tables.rows)?;
        let centres = coordinates_of(&points, tables.targets())?;
        let step = Step::new(Matrix::new(&centres, plan.measure.depth), m);
        step.memberships(context, points.coordinates(), out)
    })
}

/// The objective of the rows, with the targets as centres.
pub fn objective(context: &Context, geometry: &Geometry, tables: Tables, weights: Weights, m: f64) -> Result<f64> {
    let plan = Plan::new(context, geometry, tables)?.for_nearest(tables.rows);
    in_planned_width!(plan, |T| {
        let points = plan.points::<T>(context, tables.rows)?;
        let centres = coordinates_of(&points, tables.targets())?;
        let step = Step::judging(Matrix::new(&centres, plan.measure.depth), m);
        Ok(step.sums(context, points.coordinates(), weights)?.objective(m))
    })
}
