//! The metrics. To add one: give it a [`Name`], an arm in [`design`], and a [`Formula`] if no other has its arithmetic.

use fearless_simd::prelude::*;
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::design::{Allows, Design, Norm};
use super::embedding::Embedding;
use super::gower;
use super::minkowski::{self, Chebyshev, Manhattan};
use super::parameters::Parameters;
use super::plan::Tables;
use super::scaling::Scaling;
use super::sphere::Sphere;
use super::summary::Summary;
use crate::distance::kernel::formula::{Formula, Sums};
use crate::distance::scan::{Gaps, Survey, refuse_empty_rows, scan};
use crate::error::Result;
use crate::float::Float;
use crate::matrix::Table;
use crate::parallel::Context;
use crate::simd::Vector;

#[derive(Clone, Copy, Debug, PartialEq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Name {
    #[strum(to_string = "euclidean", serialize = "l2")]
    Euclidean,
    Sqeuclidean,
    #[strum(to_string = "manhattan", serialize = "l1", serialize = "cityblock")]
    Manhattan,
    Chebyshev,
    Minkowski,
    Cosine,
    Correlation,
    Hamming,
    Jaccard,
    Canberra,
    Braycurtis,
    Seuclidean,
    Mahalanobis,
    Haversine,
    GreatCircle,
    NanEuclidean,
    Gower,
}

/// Takes from `given` the parameters that the metric uses. `learned` is empty until it has seen rows.
fn design(name: Name, given: &mut Parameters, learned: &Summary) -> Result<Design> {
    Ok(match name {
        Name::Euclidean => Design::euclidean().with_centres().weighted(given.weights.take(), 2.0),
        Name::Sqeuclidean => Design::squared_euclidean().weighted(given.weights.take(), 2.0),
        Name::Manhattan => Design::of(Manhattan::new()).normed(Norm::Sum).weighted(given.weights.take(), 1.0),
        Name::Chebyshev => Design::of(Chebyshev).normed(Norm::Largest).weighted(given.weights.take(), f64::INFINITY),
        Name::Minkowski => match given.power.take().unwrap_or(2.0) {
            1.0 => design(Name::Manhattan, given, learned)?,
            2.0 => Design::euclidean().weighted(given.weights.take(), 2.0),
            f64::INFINITY => design(Name::Chebyshev, given, learned)?,
            power => minkowski::design(power)?.weighted(given.weights.take(), power),
        },
        Name::Cosine => Design::angle(false).with_centres(),
        Name::Correlation => Design::angle(true),
        Name::Hamming => sum_of_terms(Hamming, given).ratio().allowing(|allows| allows.categories = true),
        Name::Jaccard => sum_of_terms(Jaccard, given).ratio().allowing(|allows| allows.rounded_integers = true),
        Name::Canberra => sum_of_terms(Canberra, given).allowing(|allows| allows.triangle_inequality = true),
        Name::Braycurtis => sum_of_terms(BrayCurtis, given).allowing(|allows| allows.undefined_pairs = true),
        Name::Seuclidean => Design::euclidean().with_centres().scaled(Scaling::Deviations(given.variances.take())),
        Name::Mahalanobis => Design::euclidean().scaled(Scaling::Whitening(given.inverse_covariance.take())),
        Name::Haversine => Design::arc(Sphere::UNIT),
        Name::GreatCircle => Design::arc(Sphere::EARTH),
        Name::NanEuclidean => {
            let with_gaps =
                Allows { float32: true, undefined_pairs: true, apart_from_itself: true, ..Allows::default() };
            Design::euclidean().allowing(|allows| allows.cells = false).with_gaps(NanEuclidean, with_gaps)
        }
        Name::Gower => gower::design(given.kinds.take(), given.weights.take(), learned)?,
    })
}

/// A metric as the user asked for it.
pub struct Metric {
    pub name: Name,
    pub parameters: Parameters,
    pub(super) design: Design,
}

impl Metric {
    pub fn new(name: Name, parameters: Parameters) -> Result<Self> {
        Self::knowing(name, parameters, &Summary::default())
    }

    pub(super) fn knowing(name: Name, parameters: Parameters, learned: &Summary) -> Result<Self> {
        parameters.check_values()?;
        let mut unused = parameters.clone();
        let design = design(name, &mut unused, learned)?;
        unused.refuse_any(name.into())?;
        Ok(Self { name, parameters, design })
    }

    /// On rows without missing values.
    pub fn allows(&self) -> Allows {
        self.design.rule.allows
    }

    pub fn allows_gaps(&self) -> bool {
        self.design.rule_for_gaps.is_some()
    }

    pub fn takes_power(&self) -> bool {
        let mut given = Parameters { power: Some(2.0), ..Parameters::default() };
        design(self.name, &mut given, &Summary::default()).is_ok() && given.power.is_none()
    }

    /// Whether its rows are (latitude, longitude).
    pub fn takes_places(&self) -> bool {
        matches!(self.design.scaling, Scaling::Fixed(Embedding::Sphere(_)))
    }

    /// Whether it sees only the direction of a row.
    pub fn takes_directions(&self) -> bool {
        matches!(self.design.scaling, Scaling::Fixed(Embedding::Direction { .. }))
    }

    /// Refuses the first value or row that it cannot measure.
    pub(super) fn scan(&self, context: &Context, table: Table, name: &'static str) -> Result<Survey> {
        let gaps = if self.allows_gaps() { Gaps::Allowed } else { Gaps::Refused };
        let survey = scan(context, table, name, gaps)?;
        if survey.has_gaps && self.allows().mixed_columns {
            refuse_empty_rows(context, table, name)?;
        }
        Ok(survey)
    }

    /// Checks `tables`, and sums up what the metric learns from them.
    pub fn summarize(&self, context: &Context, tables: Tables) -> Result<Summary> {
        self.parameters.check_lengths(tables.columns()?)?;
        let mut summary = Summary::default();
        for (name, table) in tables.named() {
            self.scan(context, table, name)?;
            summary.merge(Summary::of(context, table, self.design.scaling.spread())?);
        }
        Ok(summary)
    }
}

/// The share of columns that differ.
struct Hamming;

impl Formula for Hamming {
    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        [a.simd_eq(b).select(sums[0], sums[0] + T::ONE), sums[1]]
    }

    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, [unequal, _]: Sums<T, S>, columns: T) -> Vector<T, S> {
        unequal / columns
    }
}

/// Of the columns where any row is not zero, the share where only one is.
struct Jaccard;

impl Formula for Jaccard {
    const COST: usize = 3;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, [one, any]: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        let in_a = a.simd_ne(T::ZERO);
        let in_b = b.simd_ne(T::ZERO);
        [(in_a ^ in_b).select(one + T::ONE, one), (in_a | in_b).select(any + T::ONE, any)]
    }

    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, [one, any]: Sums<T, S>, _: T) -> Vector<T, S> {
        share::<S, T>(one, any)
    }
}

/// The sum of |a - b| / (|a| + |b|).
struct Canberra;

impl Formula for Canberra {
    const COST: usize = 6;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        [sums[0] + share::<S, T>((a - b).abs(), a.abs() + b.abs()), sums[1]]
    }
}

/// The sum of |a - b| over that of |a + b|.
struct BrayCurtis;

impl Formula for BrayCurtis {
    const COST: usize = 3;
    const ROUNDINGS: usize = 2;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        [sums[0] + (a - b).abs(), sums[1] + (a + b).abs()]
    }

    /// Opposite rows, which only negative values allow, are infinitely far apart.
    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, [differences, totals]: Sums<T, S>, _: T) -> Vector<T, S> {
        share::<S, T>(differences, totals)
    }
}

/// The Euclidean distance over the columns that both rows have, scaled up to all columns; NaN if there are none.
struct NanEuclidean;

impl Formula for NanEuclidean {
    const COST: usize = 3;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        let [squares, shared] = sums;
        let difference = a - b;
        let is_shared = difference.simd_eq(difference);
        [is_shared.select(squares + difference * difference, squares), is_shared.select(shared + T::ONE, shared)]
    }

    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, [squares, shared]: Sums<T, S>, columns: T) -> Vector<T, S> {
        (squares * (Vector::<T, S>::splat(shared.token(), columns) / shared)).sqrt()
    }
}

/// `part / whole`, where nothing of nothing is 0.
#[inline(always)]
fn share<S: Simd, T: Float>(part: Vector<T, S>, whole: Vector<T, S>) -> Vector<T, S> {
    part.simd_eq(T::ZERO).select(part, part / whole)
}

/// The design for a formula that adds up terms, each times its column's weight if there are weights.
fn sum_of_terms(formula: impl Formula, given: &mut Parameters) -> Design {
    match given.weights.take() {
        Some(weights) => Design::of(Weighted { formula, total: weights.iter().sum(), weights })
            .allowing(|allows| allows.float32 = false),
        None => Design::of(formula),
    }
}

struct Weighted<F> {
    formula: F,
    weights: Vec<f64>,
    total: f64,
}

impl<F: Formula> Formula for Weighted<F> {
    const COST: usize = F::COST + 2;
    const ROUNDINGS: usize = F::ROUNDINGS + 1;

    #[inline(always)]
    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, column: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S> {
        let zero = Vector::<T, S>::splat(a.token(), T::ZERO);
        let terms = self.formula.add::<S, T>([zero; 2], column, a, b);
        let weight = T::from_f64(self.weights[column]);
        [sums[0] + terms[0] * weight, sums[1] + terms[1] * weight]
    }

    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, sums: Sums<T, S>, _: T) -> Vector<T, S> {
        self.formula.finish::<S, T>(sums, T::from_f64(self.total))
    }
}
