//! The parts that a metric is made of, and what they allow.

use std::sync::Arc;

use super::embedding::Embedding;
use super::measure::{Arithmetic, Finish};
use super::scaling::Scaling;
use super::sphere::Sphere;
use crate::distance::kernel::formula::Formula;

/// The norm between coordinates that orders pairs as the metric does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Norm {
    Squares,
    Sum,
    Largest,
    /// At least the largest difference, and at most their sum, as any Minkowski distance with p >= 1 is.
    Between,
}

/// Each shortcut is off unless a metric's design turns it on, so a new metric is slow at worst, and never wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allows {
    pub triangle_inequality: bool,
    /// With it, boxes bound the distance, and so a KD-tree can search.
    pub tree: Option<Norm>,
    /// No coordinate differs by more than the length between two rows, so space can be cut into cells.
    pub cells: bool,
    /// The distance is a norm of the difference of coordinates, so the mean distance is at least that to the mean.
    pub convex: bool,
    /// Means of coordinates have a way back to the data's units.
    pub centres: bool,
    /// Float32 arithmetic keeps the promised digits.
    pub float32: bool,
    /// The distance has no unit, so values of any size will do.
    pub any_scale: bool,
    /// A change in a value's last digit changes no distance by more than rounding.
    pub rounded_integers: bool,
    /// Values are only compared for equality, so they may be the numbers of categories.
    pub categories: bool,
    /// Its columns are of several kinds, which the parameters name.
    pub mixed_columns: bool,
    /// Some pairs have no finite distance.
    pub undefined_pairs: bool,
    /// The formula may not give 0 for a row and itself, so a search of one table has to.
    pub apart_from_itself: bool,
}

/// What one column adds to a distance that is a plain sum over columns.
#[derive(Clone, Copy)]
pub enum ColumnTerm {
    /// This much for each unit of difference.
    Difference(f64),
    /// This much if the values differ.
    Mismatch(f64),
}

/// How pairs of coordinates are measured.
#[derive(Clone)]
pub struct Rule {
    pub arithmetic: Arithmetic,
    pub allows: Allows,
}

#[derive(Clone)]
pub struct Design {
    pub scaling: Scaling,
    pub rule: Rule,
    /// Takes over where a table has missing values. Without it they are refused.
    pub rule_for_gaps: Option<Rule>,
    /// For complete rows, if their distance is a sum of such terms and not simply the Manhattan one.
    pub column_terms: Option<Vec<ColumnTerm>>,
}

impl Design {
    fn new(embedding: Embedding, arithmetic: Arithmetic, allows: Allows) -> Self {
        Self {
            scaling: Scaling::Fixed(embedding),
            rule: Rule { arithmetic, allows },
            rule_for_gaps: None,
            column_terms: None,
        }
    }

    pub fn rule(&self, has_gaps: bool) -> &Rule {
        self.rule_for_gaps.as_ref().filter(|_| has_gaps).unwrap_or(&self.rule)
    }

    /// Any formula on the rows as they stand. It is summed in the rows' own float width.
    pub fn of(formula: impl Formula) -> Self {
        Self::with_allows(formula, Allows { float32: true, ..Allows::default() })
    }

    pub fn with_allows(formula: impl Formula, allows: Allows) -> Self {
        Self::new(Embedding::Identity, Arithmetic::Formula(Arc::new(formula)), allows)
    }

    pub fn squared_euclidean() -> Self {
        let allows = Allows { tree: Some(Norm::Squares), cells: true, float32: true, ..Allows::default() };
        Self::new(Embedding::Identity, Arithmetic::Squares(Finish::Square), allows)
    }

    pub fn euclidean() -> Self {
        let allows = Allows { float32: true, ..Allows::default() };
        Self::new(Embedding::Identity, Arithmetic::Squares(Finish::Root), allows).normed(Norm::Squares)
    }

    /// One less the cosine of two rows, which is half the squared distance of their unit vectors.
    pub fn angle(centred: bool) -> Self {
        let allows = Allows { any_scale: true, rounded_integers: !centred, ..Self::squared_euclidean().rule.allows };
        Self::new(Embedding::Direction { centred }, Arithmetic::Squares(Finish::Angle), allows)
    }

    /// The way along a sphere, from the chord between points in three dimensions.
    pub fn arc(sphere: Sphere) -> Self {
        let allows = Allows { triangle_inequality: true, tree: Some(Norm::Squares), cells: true, ..Allows::default() };
        Self::new(Embedding::Sphere(sphere), Arithmetic::Squares(Finish::Arc(sphere)), allows)
    }

    pub fn allowing(mut self, change: impl FnOnce(&mut Allows)) -> Self {
        change(&mut self.rule.allows);
        self
    }

    pub fn normed(self, norm: Norm) -> Self {
        self.allowing(|allows| {
            allows.tree = Some(norm);
            allows.cells = true;
            allows.convex = true;
            allows.triangle_inequality = true;
        })
    }

    /// A ratio of the rows' values that obeys the triangle inequality.
    pub fn ratio(self) -> Self {
        self.allowing(|allows| {
            allows.any_scale = true;
            allows.triangle_inequality = true;
        })
    }

    pub fn with_centres(self) -> Self {
        self.allowing(|allows| allows.centres = true)
    }

    /// Scaled rows are kept in float64, where they are the reference and so need no rounding bound of their own.
    pub fn scaled(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }.allowing(|allows| allows.float32 = false)
    }

    /// For a norm that sums differences to a `power`: a column's weight is a scale on its values.
    pub fn weighted(self, weights: Option<Vec<f64>>, power: f64) -> Self {
        let Some(weights) = weights else { return self };
        let scale = |weight: f64| if weight > 0.0 { weight.powf(power.recip()) } else { 0.0 };
        let scales = weights.into_iter().map(scale).collect();
        // A column of weight 0 has no way back.
        self.scaled(Scaling::Given(scales)).allowing(|allows| allows.centres = false)
    }

    pub fn with_gaps(self, formula: impl Formula, allows: Allows) -> Self {
        Self { rule_for_gaps: Some(Rule { arithmetic: Arithmetic::Formula(Arc::new(formula)), allows }), ..self }
    }
}
