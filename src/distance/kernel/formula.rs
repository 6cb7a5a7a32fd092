//! Tiles of finished distances. Generics over the metric stop here, so a search is compiled once for all metrics.

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{Ending, RUN, Rows, Term, sweep};
use crate::float::Float;
use crate::simd::math::splat;
use crate::simd::{LANES, Lanes, Vector};
use crate::vectorized;

/// Two running sums for each pair. Most formulas use the first alone, and the compiler drops the other.
pub type Sums<T, S> = [Vector<T, S>; 2];

/// A distance that is worked out column by column. Its methods must be `#[inline(always)]`.
pub trait Formula: Send + Sync + 'static {
    /// About how many squared differences take as long as one column of this.
    const COST: usize = 1;
    /// At least the roundings that each column adds to the error of the result.
    const ROUNDINGS: usize = 1;

    fn add<S: Simd, T: Float>(&self, sums: Sums<T, S>, column: usize, a: Vector<T, S>, b: Vector<T, S>) -> Sums<T, S>;

    /// Joins the sums of two runs of columns.
    #[inline(always)]
    fn merge<S: Simd, T: Float>(&self, sums: Sums<T, S>, others: Sums<T, S>) -> Sums<T, S> {
        [sums[0] + others[0], sums[1] + others[1]]
    }

    #[inline(always)]
    fn finish<S: Simd, T: Float>(&self, sums: Sums<T, S>, _columns: T) -> Vector<T, S> {
        sums[0]
    }
}

/// The two sides of a tile: some rows, and the first `lanes` lanes of packed `columns`.
#[derive(Clone, Copy)]
pub struct Operands<'a, T> {
    pub rows: Rows<'a, T>,
    pub columns: &'a [Lanes<T>],
    pub lanes: usize,
}

/// Where distances go: 64 lanes for each row, `stride` values apart.
pub struct Tile<'a, T> {
    pub values: &'a mut [T],
    pub stride: usize,
}

impl<'a, T: Float> Tile<'a, T> {
    pub fn dense(rows: &'a mut [Lanes<T>]) -> Self {
        Self { values: bytemuck::cast_slice_mut(rows), stride: LANES }
    }

    #[inline(always)]
    pub fn row(&mut self, place: usize) -> &mut [T; LANES] {
        self.values[place * self.stride..].first_chunk_mut().expect("a tile has room for all lanes")
    }
}

struct Store<'a, T, F> {
    tile: Tile<'a, T>,
    finish: F,
}

impl<S: Simd, T: Float, Sum, F: Fn(Sum) -> Vector<T, S>> Ending<S, Sum> for Store<'_, T, F> {
    #[inline(always)]
    fn take(&mut self, place: usize, lane: usize, sum: Sum) {
        let distances = (self.finish)(sum);
        distances.store_slice(&mut self.tile.row(place)[lane..lane + Vector::<T, S>::LEN]);
    }
}

/// Fills `out` with a term's finished sums.
#[inline(always)]
pub fn fill<S: Simd, T: Float, K: Term<S, Element = T>>(
    simd: S,
    term: K,
    operands: Operands<T>,
    out: &mut Tile<T>,
    finish: impl Fn(K::Sum) -> Vector<T, S>,
) {
    let tile = Tile { values: out.values, stride: out.stride };
    sweep(simd, term, operands.rows, operands.columns, operands.lanes, &mut Store { tile, finish });
}

/// A formula as a term of the kernel.
struct FormulaTerm<'a, F, T>(&'a F, PhantomData<T>);

impl<F, T> Copy for FormulaTerm<'_, F, T> {}

impl<F, T> Clone for FormulaTerm<'_, F, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Simd, T: Float, F: Formula> Term<S> for FormulaTerm<'_, F, T> {
    type Element = T;
    type Vector = Vector<T, S>;
    type Sum = Sums<T, S>;
    // In float64, one run rounds as a plain loop does.
    const RUN: usize = if T::IS_SINGLE { RUN } else { usize::MAX };
    const HEAVY: bool = F::COST > 2;

    #[inline(always)]
    fn zero(self, simd: S) -> Self::Sum {
        [splat::<S, T>(simd, 0.0); 2]
    }

    #[inline(always)]
    fn add(self, sums: Self::Sum, column: usize, a: Self::Vector, b: Self::Vector) -> Self::Sum {
        self.0.add::<S, T>(sums, column, a, b)
    }

    #[inline(always)]
    fn merge(self, sums: Self::Sum, others: Self::Sum) -> Self::Sum {
        self.0.merge::<S, T>(sums, others)
    }
}

#[inline(always)]
fn fill_by_formula<S: Simd, T: Float, F: Formula>(simd: S, formula: &F, operands: Operands<T>, out: &mut Tile<T>) {
    let columns = T::from_f64(operands.columns.len() as f64);
    fill(
        simd,
        FormulaTerm(formula, PhantomData),
        operands,
        out,
        #[inline(always)]
        |sums| formula.finish::<S, T>(sums, columns),
    );
}

/// Any [`Formula`], compiled for both float widths and every instruction set.
pub trait CompiledFormula: Send + Sync {
    fn cost(&self) -> usize;
    fn roundings(&self) -> usize;
    fn fill_single(&self, operands: Operands<f32>, out: &mut Tile<f32>);
    fn fill_double(&self, operands: Operands<f64>, out: &mut Tile<f64>);
}

impl<F: Formula> CompiledFormula for F {
    fn cost(&self) -> usize {
        F::COST
    }

    fn roundings(&self) -> usize {
        F::ROUNDINGS
    }

    fn fill_single(&self, operands: Operands<f32>, out: &mut Tile<f32>) {
        vectorized!(|simd| fill_by_formula(simd, self, operands, out));
    }

    fn fill_double(&self, operands: Operands<f64>, out: &mut Tile<f64>) {
        vectorized!(|simd| fill_by_formula(simd, self, operands, out));
    }
}

impl dyn CompiledFormula {
    pub fn fill<T: Float>(&self, operands: Operands<T>, out: &mut Tile<T>) {
        if T::IS_SINGLE {
            self.fill_single(operands.as_width(), &mut out.as_width());
        } else {
            self.fill_double(operands.as_width(), &mut out.as_width());
        }
    }
}

impl<'a, T: Float> Operands<'a, T> {
    /// `U` is `T` under its own name.
    fn as_width<U: Float>(self) -> Operands<'a, U> {
        Operands { rows: self.rows.as_width(), columns: bytemuck::cast_slice(self.columns), lanes: self.lanes }
    }
}

impl<T: Float> Tile<'_, T> {
    fn as_width<U: Float>(&mut self) -> Tile<'_, U> {
        Tile { values: bytemuck::cast_slice_mut(self.values), stride: self.stride }
    }
}
