//! The two float widths behind one trait.

use fearless_simd::SimdFloatElement;

pub trait Float: SimdFloatElement + bytemuck::Pod + Send + Sync + 'static {
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    /// The largest relative error of one rounding.
    const ROUNDING: f64;
    /// Below this, a distance may have lost digits because its square underflowed.
    const UNDERFLOW: f64;
    const IS_SINGLE: bool = size_of::<Self>() == 4;

    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;

    #[inline(always)]
    fn cast<U: Float>(self) -> U {
        U::from_f64(self.to_f64())
    }

    /// The minimum in one instruction: `self` if either is NaN.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    /// The maximum in one instruction: `self` if either is NaN.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
}

macro_rules! float {
    ($type:ty, $underflow:expr) => {
        impl Float for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const INFINITY: Self = <$type>::INFINITY;
            const ROUNDING: f64 = <$type>::EPSILON as f64 / 2.0;
            const UNDERFLOW: f64 = $underflow;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
    };
}
float!(f32, 1e-17);
float!(f64, 1e-150);
