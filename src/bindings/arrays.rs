//! NumPy arrays in and out. The Python layer has already made inputs aligned and C-ordered.

use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::runtime::Runner;
use crate::distance::columns;
use crate::matrix::{MAX_ROWS, Matrix, Table, Weights, in_either_width};

pub enum Array<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    // Derived, this would build a Python exception for every array of the second kind.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<numpy::PyArray2<f32>>() {
            Ok(array) => Self::Single(array.try_readonly()?),
            Err(_) => Self::Double(object.extract()?),
        })
    }
}

pub fn matrix<'a, T: Element>(array: &'a PyReadonlyArray2<T>) -> PyResult<Matrix<'a, T>> {
    let &[rows, columns] = array.shape() else { unreachable!("the array has two dimensions") };
    if !array.is_c_contiguous() || array.is_empty() || rows > MAX_ROWS {
        let message = format!("need a C-ordered table of 1 to {MAX_ROWS} rows, got shape ({rows}, {columns})");
        return Err(PyValueError::new_err(message));
    }
    Ok(Matrix::new(array.as_slice()?, columns))
}

impl Array<'_> {
    pub fn table(&self) -> PyResult<Table<'_>> {
        Ok(match self {
            Self::Single(array) => Table::Single(matrix(array)?),
            Self::Double(array) => Table::Double(matrix(array)?),
        })
    }
}

pub type WeightArray<'py> = Option<PyReadonlyArray1<'py, f64>>;

pub fn weights<'a>(array: &'a WeightArray, rows: usize) -> PyResult<Weights<'a>> {
    Ok(Weights::checked(array.as_ref().map(|array| array.as_slice()).transpose()?, rows)?)
}

#[pyfunction]
pub fn check_weights(sample_weight: WeightArray, rows: usize) -> PyResult<()> {
    weights(&sample_weight, rows).map(drop)
}

/// Also returns whether all values are usable.
#[pyfunction]
pub fn transposed<'py>(py: Python<'py>, x: Array, runner: Runner) -> PyResult<(Bound<'py, PyAny>, bool)> {
    let mut usable = false;
    let rows = in_either_width!(Table, x.table()?, |matrix| output(py, &[matrix.columns(), matrix.rows()], |out| {
        usable = runner.run(py, 32.0 * out.len() as f64, |context| columns::to_rows(context, matrix, out))?;
        Ok(())
    }))?;
    Ok((rows, usable))
}

/// Allocates through NumPy, which asks for huge pages and raises `MemoryError` with the size, and lets `fill` write.
pub fn output<'py, T: Element>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    static EMPTY: pyo3::sync::PyOnceLock<Py<PyAny>> = pyo3::sync::PyOnceLock::new();
    let array = EMPTY.import(py, "numpy", "empty")?.call1((shape, numpy::dtype::<T>(py)))?;
    fill(array.cast::<PyArrayDyn<T>>()?.try_readwrite()?.as_slice_mut()?)?;
    Ok(array)
}

/// Labels as scikit-learn's int32; `u32::MAX` becomes -1.
pub fn labels(py: Python, labels: Vec<u32>) -> Bound<PyArray1<i32>> {
    PyArray1::from_vec(py, labels.into_iter().map(|label| label as i32).collect())
}

pub fn indices<'py>(py: Python<'py>, rows: &[u32]) -> Bound<'py, PyArray1<isize>> {
    PyArray1::from_iter(py, rows.iter().map(|&row| row as isize))
}

/// Rows of `like`'s kind, in its float width.
pub fn rows_like<'py>(py: Python<'py>, like: Table, values: Vec<f64>) -> PyResult<Bound<'py, PyAny>> {
    let shape = [values.len() / like.columns(), like.columns()];
    Ok(if like.is_single() {
        PyArray1::from_iter(py, values.into_iter().map(|value| value as f32)).reshape(shape)?.into_any()
    } else {
        PyArray1::from_vec(py, values).reshape(shape)?.into_any()
    })
}
