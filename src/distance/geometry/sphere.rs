//! Places on a sphere, given as (latitude, longitude).

use std::f64::consts::PI;

use crate::error::{Error, Place, Result, ensure};
use crate::matrix::Table;

/// The mean radius of the IUGG.
const EARTH_RADIUS_METRES: f64 = 6_371_008.8;
/// Admits a pole that was rounded to float32.
const POLE_ALLOWANCE: f64 = 1.0 + 1e-7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sphere {
    pub radius: f64,
    /// In the unit of the angles.
    half_turn: f64,
    unit: &'static str,
}

impl Sphere {
    pub const UNIT: Self = Self { radius: 1.0, half_turn: PI, unit: "radians" };
    pub const EARTH: Self = Self { radius: EARTH_RADIUS_METRES, half_turn: 180.0, unit: "degrees" };
    /// A place is stored as a unit vector, and then its latitude and longitude.
    pub const DEPTH: usize = 3;
    pub const STORED: usize = 5;

    fn radians(self, angle: f64) -> f64 {
        angle * (PI / self.half_turn)
    }

    #[inline(always)]
    pub fn coordinates(self, latitude: f64, longitude: f64) -> [f64; Self::STORED] {
        let (up, across) = self.radians(latitude).sin_cos();
        let (east, front) = self.radians(longitude).sin_cos();
        [across * front, across * east, up, latitude, longitude]
    }

    /// The straight line between the unit vectors of places that are `distance` apart.
    pub fn chord(self, distance: f64) -> f64 {
        2.0 * (0.5 * (distance / self.radius).min(PI)).sin()
    }

    /// The haversine formula, which keeps its digits for close places, where a chord does not.
    pub fn arc(self, a: [f64; 2], b: [f64; 2]) -> f64 {
        let mut east = a[1] - b[1];
        if self == Self::EARTH && east.abs() > self.half_turn {
            // In degrees, the way across the date line is exact.
            let half_turn = self.half_turn.copysign(east);
            east = (a[1] - half_turn) - (b[1] + half_turn);
        }
        let north = (0.5 * self.radians(a[0] - b[0])).sin();
        let east = (0.5 * self.radians(east)).sin();
        let haversine = north * north + self.radians(a[0]).cos() * self.radians(b[0]).cos() * east * east;
        2.0 * self.radius * haversine.clamp(0.0, 1.0).sqrt().asin()
    }

    pub fn check_places(self, name: &'static str, table: Table) -> Result<()> {
        let columns = table.columns();
        ensure!(columns == 2, "this metric takes 2 columns (latitude, longitude), but {name} has {columns}");
        for row in 0..table.rows() {
            let latitude = table.value(row, 0);
            let longitude = table.value(row, 1);
            let (finding, fault) = if latitude.abs() > 0.5 * self.half_turn * POLE_ALLOWANCE {
                (format!("{name} has latitude {latitude}"), "beyond the poles")
            } else if longitude.abs() > 4.0 * self.half_turn {
                (format!("{name} has longitude {longitude}"), "more than two turns")
            } else {
                continue;
            };
            let advice =
                format!("that is {fault}: this metric takes (latitude, longitude) in {}, in that order", self.unit);
            return Err(Error::flawed(name, row, Place::WholeRow, finding, advice));
        }
        Ok(())
    }

    pub fn check_radius(self, radius: f64) -> Result<()> {
        ensure!(
            self != Self::UNIT || radius <= PI,
            "eps={radius} reaches around the whole sphere, since metric='haversine' measures in radians; divide metres \
             by {EARTH_RADIUS_METRES}, or use metric='great_circle', which takes degrees and an eps in metres"
        );
        Ok(())
    }
}
