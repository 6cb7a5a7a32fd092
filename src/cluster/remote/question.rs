//! What a fit asks of each block of rows, and how the answers merge.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use crate::cluster::assignment::{Assigner, Assignment, Stray, keep_farthest};
use crate::cluster::centres::{Centres, blank_weight};
use crate::cluster::fuzzy::{Step, Sums};
use crate::cluster::kmedoids::labelling::Verdict;
use crate::cluster::sampling::{self, Drawn};
use crate::distance::geometry::{Plan, Points, Tables, in_planned_width};
use crate::distance::search::nearest::Searcher;
use crate::distance::search::nearest::tables::{Nearest, Report};
use crate::distance::source::space::Distance;
use crate::error::Result;
use crate::float::Float;
use crate::matrix::{Matrix, Table, Weights};
use crate::memory;
use crate::moments::Moments;
use crate::neighbors::nearest::nearest;
use crate::parallel::Context;

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Give each row its nearest centre, but for the `forced` ones, and name up to so many `strays`.
    Assign {
        centres: Centres,
        forced: Vec<(usize, u32)>,
        strays: usize,
    },
    Fuzzy(FuzzyStep),
    /// Send `count` rows, drawn at random.
    Draw {
        chance: Chance,
        count: usize,
        seed: u64,
    },
    Judge {
        medoids: Centres,
    },
}

/// What a row's chance of being drawn goes by.
#[derive(Serialize, Deserialize)]
pub enum Chance {
    ByWeight,
    /// Its weight, unless it has no direction and so cannot pull on a centre.
    ByPull,
    /// That, times its cost at the nearest of these centres.
    ByCost(Centres),
}

/// A [`Step`] that owns its centres.
#[derive(Serialize, Deserialize)]
pub struct FuzzyStep {
    centres: Vec<f64>,
    m: f64,
    before: Option<(Vec<f64>, f64)>,
    random: Option<u64>,
    judged: bool,
}

impl From<Step<'_>> for FuzzyStep {
    fn from(Step { centres, m, before, random, judged }: Step) -> Self {
        let before = before.map(|(before, tolerance)| (before.tail(0).to_vec(), tolerance));
        Self { centres: centres.tail(0).to_vec(), m, before, random, judged }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Assign(Assigned),
    Fuzzy(Sums),
    Draw { rows: Vec<Fetched>, count: usize },
    Judge(Verdict),
}

#[derive(Serialize, Deserialize)]
pub struct Assigned {
    pub moments: Moments,
    /// A hash of all labels, which shows whether a row has moved although no labels are kept.
    pub fingerprint: u64,
    pub strays: Vec<Stray>,
    pub blank_weight: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Fetched {
    pub drawn: Drawn,
    pub values: Vec<f64>,
}

/// Consecutive rows, whose values have been checked.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub table: Table<'a>,
    pub weights: Weights<'a>,
    /// The number of its first row among all rows.
    pub first: usize,
    pub distance: Distance<'a>,
}

/// Evaluates `$body` with the points of a block whose metric allows centres.
macro_rules! with_points {
    ($context:expr, $block:expr, |$points:ident| $body:expr) => {
        $block.distance.on($context, Tables::one($block.table), |space| {
            let (table, geometry) = space.with_centres()?;
            let plan = Plan::unchecked(geometry, table);
            in_planned_width!(plan, |T| {
                let $points = &plan.points::<T>($context, table)?;
                $body
            })
        })
    };
}

impl Block<'_> {
    pub fn answer(self, context: &Context, question: &Question) -> Result<Answer> {
        match question {
            Question::Assign { centres, forced, strays } => {
                with_points!(context, self, |points| self.assign(context, points, centres, forced, *strays))
            }
            Question::Fuzzy(step) => with_points!(context, self, |points| self.fuzzy_step(context, points, step)),
            Question::Draw { chance, count, seed } => self.draw(context, chance, *count, *seed),
            Question::Judge { medoids } => {
                let (labels, distances) = self.nearest(context, medoids, Report::Distances)?;
                Ok(Answer::Judge(Verdict::new(medoids.count(), &labels, &distances, self.weights)))
            }
        }
    }

    fn assign<T: Float>(
        self,
        context: &Context,
        points: &Points<T>,
        centres: &Centres,
        forced: &[(usize, u32)],
        strays: usize,
    ) -> Result<Answer> {
        let directed = points.without_blanks(self.weights)?;
        let weights = Weights(directed.as_deref().or(self.weights.0));
        let searcher = Searcher::new(context, points, centres.count(), 1)?;
        let mut assignment = Assignment::new(context, &searcher, weights, centres)?;
        let own_rows = self.first..self.first + self.table.rows();
        let own_moves =
            forced.iter().filter(|(row, _)| own_rows.contains(row)).map(|&(row, to)| (row - self.first, to));
        assignment.force(context, &own_moves.collect::<Vec<_>>())?;
        let mut strays = if strays > 0 { assignment.strays(context, strays)? } else { Vec::new() };
        strays.iter_mut().for_each(|stray| stray.row += self.first);
        Ok(Answer::Assign(Assigned {
            moments: assignment.moments().copied()?,
            fingerprint: BuildHasherDefault::<DefaultHasher>::new().hash_one((self.first, &assignment.labels)),
            strays,
            blank_weight: blank_weight(points, self.weights),
        }))
    }

    fn fuzzy_step<T: Float>(self, context: &Context, points: &Points<T>, step: &FuzzyStep) -> Result<Answer> {
        let depth = points.measure().depth;
        let step = Step {
            centres: Matrix::new(&step.centres, depth),
            m: step.m,
            before: step.before.as_ref().map(|(before, tolerance)| (Matrix::new(before, depth), *tolerance)),
            random: step.random.map(|seed| seed.wrapping_add(self.first as u64)),
            judged: step.judged,
        };
        step.sums(context, points.coordinates(), self.weights).map(Answer::Fuzzy)
    }

    fn draw(self, context: &Context, chance: &Chance, count: usize, seed: u64) -> Result<Answer> {
        let directed = match chance {
            Chance::ByWeight => None,
            Chance::ByPull | Chance::ByCost(_) => {
                with_points!(context, self, |points| points.without_blanks(self.weights))?
            }
        };
        let weights = Weights(directed.as_deref().or(self.weights.0));
        let costs = match chance {
            Chance::ByWeight | Chance::ByPull => None,
            Chance::ByCost(centres) => Some(self.nearest(context, centres, Report::Costs)?.1),
        };
        let chance_of = |row: usize| weights.of(row) * costs.as_ref().map_or(1.0, |costs| costs[row]);
        let drawn = sampling::draw(context, self.first, self.table.rows(), chance_of, count, seed)?;
        let fetch =
            |drawn: Drawn| Ok(Fetched { drawn, values: self.table.gather(&[(drawn.row - self.first) as u32])? });
        Ok(Answer::Draw { rows: drawn.into_iter().map(fetch).collect::<Result<_>>()?, count })
    }

    fn nearest(self, context: &Context, targets: &Centres, report: Report) -> Result<(Vec<u32>, Vec<f64>)> {
        let mut labels = memory::zeros::<u32>(self.table.rows())?;
        let mut distances = memory::zeros(self.table.rows())?;
        let out = Nearest { labels: bytemuck::cast_slice_mut(&mut labels), distances: &mut distances };
        self.distance
            .on(context, Tables::two(self.table, targets.table()), |space| nearest(context, space, report, out))?;
        Ok((labels, distances))
    }
}

impl Answer {
    /// Both answer the same question.
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Assign(mut a), Self::Assign(mut b)) => {
                a.moments.merge(&mut b.moments);
                Self::Assign(Assigned {
                    fingerprint: a.fingerprint ^ b.fingerprint,
                    strays: keep_farthest([a.strays, b.strays].concat(), a.moments.clusters()),
                    blank_weight: a.blank_weight + b.blank_weight,
                    moments: a.moments,
                })
            }
            (Self::Fuzzy(a), Self::Fuzzy(b)) => Self::Fuzzy(a.merge(b)),
            (Self::Draw { mut rows, count }, Self::Draw { rows: others, .. }) => {
                rows.extend(others);
                sampling::keep_highest(&mut rows, count, |row| &row.drawn);
                Self::Draw { rows, count }
            }
            (Self::Judge(a), Self::Judge(b)) => Self::Judge(a.merge(b)),
            _ => unreachable!("the answers are to different questions"),
        }
    }
}
