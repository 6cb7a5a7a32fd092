//! The distance kernel on one core, as a share of what a loop that touches only registers reaches.

use std::hint::black_box;
use std::time::Instant;

use covey::distance::geometry::{Geometry, Name, Plan};
use covey::distance::kernel::{Rows, panel::Panel};
use covey::distance::source::TILE_ROWS;
use covey::float::Float;
use covey::matrix::{Matrix, Width, ids};
use covey::random::Random;
use covey::simd::{LANES, Lanes, Vector, instruction_set};
use covey::vectorized;
use fearless_simd::prelude::*;

/// Billions of terms a second, at best.
fn rate(terms: usize, mut work: impl FnMut()) -> f64 {
    let repeats = 20_000_000usize.div_ceil(terms);
    let seconds = (0..200).map(|_| {
        let start = Instant::now();
        (0..repeats).for_each(|_| work());
        start.elapsed().as_secs_f64()
    });
    (terms * repeats) as f64 / seconds.fold(f64::INFINITY, f64::min) / 1e9
}

/// Twelve chains of multiply-adds. Returns the terms done.
#[inline(always)]
fn multiply_adds<S: Simd, T: Float>(simd: S) -> usize {
    let factor = Vector::<T, S>::splat(simd, black_box(T::from_f64(0.5)));
    let mut sums = black_box([factor; 12]);
    for _ in 0..10_000 {
        for chain in 0..12 {
            sums[chain] = sums[chain].mul_add(factor, factor);
        }
    }
    black_box(sums);
    120_000 * Vector::<T, S>::LEN
}

fn report<T: Width>(name: &str) {
    let work = || vectorized!(|simd| multiply_adds::<_, T>(simd));
    let (peak, mut random) = (rate(work(), || _ = work()), Random::new(0, 0));
    for metric in [Name::Sqeuclidean, Name::Euclidean, Name::Manhattan, Name::Chebyshev] {
        print!("| {name}, {metric:?} | {peak:.0} |");
        for depth in [2, 16, 128, 784] {
            let values: Vec<T> = (0..LANES * depth).map(|_| T::from_f64(random.unit())).collect();
            let rows = Matrix::new(&values, depth);
            let geometry = Geometry::plain(metric);
            let measure = Plan::unchecked(&geometry, T::table(rows)).measure;
            let (panel, mut tile) = (Panel::of(rows, &ids(0..LANES)), [Lanes::default(); TILE_ROWS]);
            let work = || measure.tile(Rows::all(rows.rows_in(0..TILE_ROWS)), &panel, black_box(&mut tile));
            print!(" {:.0}% |", 100.0 * rate(TILE_ROWS * LANES * depth, work) / peak);
        }
        println!();
    }
}

fn main() {
    println!("{}", instruction_set().expect("COVEY_SIMD is valid"));
    println!("| kernel | peak, G terms/s | 2 columns | 16 | 128 | 784 |\n|---|---|---|---|---|---|");
    report::<f32>("float32");
    report::<f64>("float64");
}
