//! The metrics, what each guarantees, and the coordinates in which the kernel measures it.

use std::f64::consts::{FRAC_PI_2, PI};

use fearless_simd::Simd;

use super::directions;
use crate::error::{Error, Result, ensure};
use crate::float::Float;

const EARTH_RADIUS_METRES: f64 = 6_371_008.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    Euclidean,
    SquaredEuclidean,
    Manhattan,
    Chebyshev,
    Minkowski(f64),
    Cosine,
    Correlation,
    Hamming,
    Jaccard,
    /// Latitude and longitude in radians, on the unit sphere.
    Haversine,
    /// Latitude and longitude in degrees; distances in metres.
    GreatCircle,
}

impl Metric {
    /// `p` matters to "minkowski" alone.
    pub fn named(name: &str, p: f64) -> Result<Self> {
        Ok(match (name, p) {
            ("euclidean", _) | ("minkowski", 2.0) => Self::Euclidean,
            ("sqeuclidean", _) => Self::SquaredEuclidean,
            ("manhattan", _) | ("minkowski", 1.0) => Self::Manhattan,
            ("chebyshev", _) | ("minkowski", f64::INFINITY) => Self::Chebyshev,
            ("minkowski", _) => {
                ensure!(p >= 0.1, "p must be at least 0.1 for metric='minkowski', got {p}");
                Self::Minkowski(p)
            }
            ("cosine", _) => Self::Cosine,
            ("correlation", _) => Self::Correlation,
            ("hamming", _) => Self::Hamming,
            ("jaccard", _) => Self::Jaccard,
            ("haversine", _) => Self::Haversine,
            ("great_circle", _) => Self::GreatCircle,
            _ => return Err(Error::Invalid(format!("metric {name:?} cannot be used here"))),
        })
    }

    /// Measured between unit vectors, as half their squared distance.
    pub fn is_angular(self) -> bool {
        matches!(self, Self::Cosine | Self::Correlation)
    }

    /// Measured along a sphere, from the chord between points in three dimensions.
    pub fn is_spherical(self) -> bool {
        matches!(self, Self::Haversine | Self::GreatCircle)
    }

    /// Whether it orders pairs as the Euclidean distance between their coordinates does.
    pub fn follows_euclidean(self) -> bool {
        matches!(self, Self::Euclidean | Self::SquaredEuclidean) || self.is_angular() || self.is_spherical()
    }

    /// Whether it is a convex function of the rows' difference that scales with it.
    pub fn is_norm(self) -> bool {
        matches!(self, Self::Euclidean | Self::Manhattan | Self::Chebyshev | Self::Minkowski(1.0..))
    }

    pub fn obeys_triangle_inequality(self) -> bool {
        self.is_norm() || self.is_spherical() || matches!(self, Self::Hamming | Self::Jaccard)
    }

    /// The distance along a sphere that one radian spans.
    pub fn radius(self) -> f64 {
        if self == Self::GreatCircle { EARTH_RADIUS_METRES } else { 1.0 }
    }

    /// The length between coordinates, under the norm that orders them, of rows that are `distance` apart.
    pub fn length(self, distance: f64) -> f64 {
        match self {
            Self::SquaredEuclidean => distance.sqrt(),
            _ if self.is_angular() => (2.0 * distance).sqrt(),
            _ if self.is_spherical() => 2.0 * (0.5 * (distance / self.radius()).min(PI)).sin(),
            _ => distance,
        }
    }

    fn radians_per_unit(self) -> f64 {
        if self == Self::GreatCircle { PI / 180.0 } else { 1.0 }
    }

    /// For rows of `columns` values: how many coordinates the kernel reads, and how many are stored.
    ///
    /// The extra ones are, for angles, 1 if the row has no direction; on a sphere, the latitude and longitude.
    pub fn coordinates(self, columns: usize) -> (usize, usize) {
        match self {
            _ if self.is_angular() => (columns, columns + 1),
            _ if self.is_spherical() => (3, 5),
            _ => (columns, columns),
        }
    }

    /// Writes a row's stored coordinates, worked out in float64. `wide` is a buffer.
    #[inline(always)]
    pub fn embed<S: Simd, T: Float, Out: Float>(self, simd: S, row: &[T], wide: &mut Vec<f64>, out: &mut [Out]) {
        if self.is_spherical() {
            let [latitude, longitude] = [row[0].to_f64(), row[1].to_f64()];
            let (up, across) = (latitude * self.radians_per_unit()).sin_cos();
            let (east, front) = (longitude * self.radians_per_unit()).sin_cos();
            out.copy_from_slice(&[across * front, across * east, up, latitude, longitude].map(Out::from_f64));
        } else if self == Self::Correlation {
            directions::of_centred_row(simd, row, wide, out);
        } else if self == Self::Cosine {
            directions::of_row(simd, row, out);
        } else {
            out.iter_mut().zip(row).for_each(|(out, value)| *out = value.cast());
        }
    }

    pub fn check_place(self, name: &str, row: usize, [latitude, longitude]: [f64; 2]) -> Result<()> {
        let (unit, pole) = if self == Self::GreatCircle { ("degrees", 90.0) } else { ("radians", FRAC_PI_2) };
        // The allowance admits a pole that was rounded to float32.
        ensure!(
            latitude.abs() <= pole * (1.0 + 1e-7),
            "{name} has latitude {latitude} in row {row}, beyond the poles; this metric takes (latitude, longitude) \
             in {unit}, in that order"
        );
        ensure!(
            longitude.abs() <= 8.0 * pole,
            "{name} has longitude {longitude} in row {row}, more than two turns; this metric takes {unit}"
        );
        Ok(())
    }

    /// The haversine formula, which keeps its digits for close places, where a chord does not.
    pub fn arc(self, a: [f64; 2], b: [f64; 2]) -> f64 {
        let unit = self.radians_per_unit();
        let mut east = a[1] - b[1];
        if self == Self::GreatCircle && east.abs() > 180.0 {
            east = (a[1] - 180f64.copysign(east)) - (b[1] + 180f64.copysign(east));
        }
        let (north, east) = ((0.5 * unit * (a[0] - b[0])).sin(), (0.5 * unit * east).sin());
        let haversine = north * north + (a[0] * unit).cos() * (b[0] * unit).cos() * east * east;
        2.0 * self.radius() * haversine.clamp(0.0, 1.0).sqrt().asin()
    }
}
