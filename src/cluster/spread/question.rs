//! What a fit asks of each block of rows, and how the answers merge.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::{Deserialize, Serialize};

use crate::cluster::assignment::{Assigner, Assignment, Stray, keep_farthest};
use crate::cluster::centres::blank_weight;
use crate::cluster::fuzzy::{Step, Sums};
use crate::distance::metric::Metric;
use crate::distance::nearest::Searcher;
use crate::distance::points::{Plan, in_planned_width};
use crate::error::Result;
use crate::matrix::{Matrix, Table, Weights, in_either_width};
use crate::moments::Moments;
use crate::parallel::Context;

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// Give each row its nearest centre, but for the `forced` ones, and name up to so many `strays`.
    Assign { angular: bool, centres: Vec<f64>, forced: Vec<(usize, u32)>, strays: usize },
    /// The fields of a [`Step`].
    Fuzzy { centres: Vec<f64>, m: f64, before: Option<(Vec<f64>, f64)>, random: Option<u64>, judged: bool },
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Assign(Assigned),
    Fuzzy(Sums),
}

#[derive(Serialize, Deserialize)]
pub struct Assigned {
    pub moments: Moments,
    /// A hash of all labels, which shows whether a row has moved although no labels are kept.
    pub fingerprint: u64,
    pub strays: Vec<Stray>,
    pub blank_weight: f64,
}

impl Question {
    /// `table` holds checked values, and its first row has the number `first` among all rows.
    pub fn answer(&self, context: &Context, table: Table, weights: Weights, first: usize) -> Result<Answer> {
        match self {
            Self::Assign { angular, centres, forced, strays } => {
                let plan = Plan::unchecked(if *angular { Metric::Cosine } else { Metric::Euclidean }, table);
                let own = |&(row, to): &(usize, u32)| {
                    Some((row.wrapping_sub(first), to)).filter(|&(row, _)| row < table.rows())
                };
                in_planned_width!(plan, |T| {
                    let points = plan.points::<T>(context, table)?;
                    let (kept, searcher) = (
                        points.without_blanks(weights),
                        Searcher::new(context, &points, centres.len() / table.columns(), 1)?,
                    );
                    let mut assignment =
                        Assignment::new(context, &searcher, Weights(kept.as_deref().or(weights.0)), centres)?;
                    assignment.force(context, &forced.iter().filter_map(own).collect::<Vec<_>>())?;
                    let mut strays = if *strays > 0 { assignment.strays(context, *strays)? } else { Vec::new() };
                    strays.iter_mut().for_each(|stray| stray.row += first);
                    Ok(Answer::Assign(Assigned {
                        moments: assignment.moments().clone(),
                        fingerprint: BuildHasherDefault::<DefaultHasher>::new().hash_one((first, &assignment.labels)),
                        strays,
                        blank_weight: blank_weight(&points, weights),
                    }))
                })
            }
            Self::Fuzzy { centres, m, before, random, judged } => {
                let step = Step {
                    before: before
                        .as_ref()
                        .map(|(before, tolerance)| (Matrix::new(before, table.columns()), *tolerance)),
                    random: random.map(|seed| seed.wrapping_add(first as u64)),
                    centres: Matrix::new(centres, table.columns()),
                    m: *m,
                    judged: *judged,
                };
                Ok(Answer::Fuzzy(in_either_width!(Table, table, |rows| step.sums(context, rows, weights))?))
            }
        }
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
            _ => unreachable!("the answers are to different questions"),
        }
    }
}
