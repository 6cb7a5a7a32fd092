//! NumPy arrays in and out. The Python layer has already made inputs aligned and C-ordered.

use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::runtime::Runner;
use crate::cluster::centres::Centres;
use crate::distance::columns;
use crate::matrix::{MAX_ROWS, Matrix, Table, Weights, in_either_width};
use crate::memory;

/// A value that is read from memory and written takes about as long as this many kernel terms.
pub const PASS_COST: f64 = 32.0;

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

#[pyfunction]
pub fn transposed<'py>(py: Python<'py>, x: Array, runner: &Runner) -> PyResult<Bound<'py, PyAny>> {
    in_either_width!(Table, x.table()?, |matrix| output(py, &[matrix.columns(), matrix.rows()], |out| {
        runner.run(py, PASS_COST * out.len() as f64, |context| columns::to_rows(context, matrix, out))
    }))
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

/// An array that owns `values`.
pub fn vector<T: Element>(py: Python, values: Vec<T>) -> Py<PyAny> {
    PyArray1::from_vec(py, values).into_any().unbind()
}

/// Labels as scikit-learn's int32; `u32::MAX` becomes -1.
pub fn labels(py: Python, labels: Vec<u32>) -> Py<PyAny> {
    vector::<i32>(py, bytemuck::cast_vec(labels))
}

pub fn indices(py: Python, rows: impl IntoIterator<Item = usize>) -> PyResult<Py<PyAny>> {
    Ok(vector(py, memory::collected(rows.into_iter().map(|row| row as isize))?))
}

/// In float32 if the data is `single`.
pub fn centres(py: Python, centres: Centres, single: bool) -> PyResult<Py<PyAny>> {
    let shape = [centres.count(), centres.table().columns()];
    let values = centres.into_values();
    Ok(if single {
        let narrowed = memory::collected(values.iter().map(|&value| value as f32))?;
        PyArray1::from_vec(py, narrowed).reshape(shape)?.into_any().unbind()
    } else {
        PyArray1::from_vec(py, values).reshape(shape)?.into_any().unbind()
    })
}

/// A start as the user gives it: the name of a way to choose one, or the values.
pub enum Start<'py> {
    Named(String),
    Given(Bound<'py, PyAny>),
}

impl<'py> FromPyObject<'_, 'py> for Start<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<pyo3::types::PyString>() {
            Ok(name) => Self::Named(name.to_cow()?.into_owned()),
            Err(_) => Self::Given(object.to_owned()),
        })
    }
}

pub fn unknown_start(name: &str) -> PyErr {
    PyValueError::new_err(format!("there is no start {name:?}"))
}

/// A copy of the values of a C-ordered float64 array of any shape.
pub fn values(array: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    Ok(memory::copied(array.cast::<PyArrayDyn<f64>>()?.try_readonly()?.as_slice()?)?)
}
