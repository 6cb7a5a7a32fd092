//! What `metric=` stands for: a named metric with what it has learned, "precomputed", or a function of two rows.

use std::sync::Arc;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyArithmeticError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use strum::VariantArray;

use super::arrays::{self, Array, PASS_COST};
use super::errors::{Raised, named};
use super::runtime::Runner;
use crate::distance::geometry::{self, Allows, Geometry, Name, Parameters, Summary, Tables};
use crate::distance::source::function::Function;
use crate::distance::source::space::{Distance, Space};
use crate::error::Result;
use crate::matrix::{Table, in_either_width};
use crate::memory;
use crate::parallel::Context;
use crate::simd::Lanes;

const PRECOMPUTED: &str = "precomputed";

/// The main name of each named metric.
#[pyfunction]
pub fn metric_names() -> Vec<&'static str> {
    Name::VARIANTS.iter().map(Into::into).chain([PRECOMPUTED]).collect()
}

#[pyclass(frozen, module = "covey._covey_core")]
pub struct Metric(Kind);

enum Kind {
    Prepared(Geometry),
    Unlearned(Arc<geometry::Metric>),
    Precomputed,
    Function(Py<PyAny>),
}

/// A [`Summary`], as a dict.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Learned<'py> {
    rows: u64,
    lows: Bound<'py, PyAny>,
    highs: Bound<'py, PyAny>,
    means: Bound<'py, PyAny>,
    scatter: Bound<'py, PyAny>,
}

impl<'py> Learned<'py> {
    fn new(py: Python<'py>, summary: &Summary) -> PyResult<Self> {
        Ok(Self {
            rows: summary.rows,
            lows: array_of(py, &summary.lows)?,
            highs: array_of(py, &summary.highs)?,
            means: array_of(py, &summary.means)?,
            scatter: array_of(py, &summary.scatter)?,
        })
    }

    fn summary(&self) -> PyResult<Summary> {
        Ok(Summary {
            rows: self.rows,
            lows: arrays::values(&self.lows)?,
            highs: arrays::values(&self.highs)?,
            means: arrays::values(&self.means)?,
            scatter: arrays::values(&self.scatter)?,
        })
    }
}

fn array_of<'py>(py: Python<'py>, values: &[f64]) -> PyResult<Bound<'py, PyAny>> {
    Ok(arrays::vector(py, memory::copied(values)?).into_bound(py))
}

#[pymethods]
impl Metric {
    /// `learned` holds summaries of the blocks of rows to learn from.
    #[new]
    #[pyo3(signature = (metric, *, p=None, w=None, V=None, VI=None, kinds=None, learned=None))]
    #[allow(non_snake_case)]
    fn new(
        metric: Bound<PyAny>,
        p: Option<f64>,
        w: Option<Bound<PyAny>>,
        V: Option<Bound<PyAny>>,
        VI: Option<Bound<PyAny>>,
        kinds: Option<Vec<String>>,
        learned: Option<Vec<Learned>>,
    ) -> PyResult<Self> {
        if metric.is_callable() {
            return Ok(Self(Kind::Function(metric.unbind())));
        }
        let name: String = metric.extract()?;
        let parameters = Parameters {
            power: p,
            weights: w.as_ref().map(arrays::values).transpose()?,
            variances: V.as_ref().map(arrays::values).transpose()?,
            inverse_covariance: VI.as_ref().map(arrays::values).transpose()?,
            kinds: kinds.map(|kinds| kinds.iter().map(|kind| named(kind)).collect()).transpose()?,
        };
        if name == PRECOMPUTED {
            parameters.refuse_any(PRECOMPUTED)?;
            return Ok(Self(Kind::Precomputed));
        }
        let asked = Arc::new(geometry::Metric::new(named(&name)?, parameters)?);
        let Some(blocks) = learned else {
            return Ok(Self(Geometry::unlearned(&asked).map_or(Kind::Unlearned(asked), Kind::Prepared)));
        };
        let mut summary = Summary::default();
        for block in blocks {
            summary.merge(block.summary()?);
        }
        let geometry = Runner::default().run(metric.py(), 0.0, |context| Geometry::new(context, &asked, summary))?;
        Ok(Self(Kind::Prepared(geometry)))
    }

    /// The main name, or the function.
    #[getter]
    fn name<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if let Kind::Function(function) = &self.0 {
            return Ok(function.bind(py).clone());
        }
        Ok(self.asked().map_or(PRECOMPUTED, |metric| metric.name.into()).into_pyobject(py)?.into_any())
    }

    /// The keywords with which `name` makes this metric again.
    fn keywords<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let keywords = PyDict::new(py);
        let Some(metric) = self.asked() else { return Ok(keywords) };
        let Parameters { power, weights, variances, inverse_covariance, kinds } = &metric.parameters;
        if let Some(power) = power {
            keywords.set_item("p", power)?;
        }
        for (name, values) in [("w", weights), ("V", variances), ("VI", inverse_covariance)] {
            if let Some(values) = values {
                keywords.set_item(name, array_of(py, values)?)?;
            }
        }
        if let Some(kinds) = kinds {
            keywords.set_item("kinds", kinds.iter().map(Into::into).collect::<Vec<&str>>())?;
        }
        if let Some(summary) = self.summary() {
            keywords.set_item("learned", vec![Learned::new(py, summary)?])?;
        }
        Ok(keywords)
    }

    fn __getnewargs_ex__<'py>(&self, py: Python<'py>) -> PyResult<((Bound<'py, PyAny>,), Bound<'py, PyDict>)> {
        Ok(((self.name(py)?,), self.keywords(py)?))
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        let [own, others] =
            [self, other].map(|metric| (metric.asked().map(|asked| &asked.parameters), metric.summary()));
        Ok(own == others && self.name(py)?.eq(other.name(py)?)?)
    }

    /// Checks a block of rows, and returns what the metric learns from it, if anything.
    fn summarize<'py>(&self, py: Python<'py>, x: Array, runner: &Runner) -> PyResult<Option<Learned<'py>>> {
        let Kind::Unlearned(metric) = &self.0 else {
            return self
                .run_on(py, runner, x.table()?, &Targets::Rows, 0.0, |context, space| space.check(context))
                .map(|()| None);
        };
        let tables = Tables::one(x.table()?);
        Learned::new(py, &runner.run(py, 0.0, |context| metric.summarize(context, tables))?).map(Some)
    }

    /// Whether it has yet to learn from rows.
    #[getter]
    fn must_learn(&self) -> bool {
        matches!(self.0, Kind::Unlearned(_))
    }

    /// Whether the table holds distances, and not rows.
    #[getter]
    fn takes_distances(&self) -> bool {
        matches!(self.0, Kind::Precomputed)
    }

    #[getter]
    fn takes_places(&self) -> bool {
        self.asked().is_some_and(|metric| metric.takes_places())
    }

    #[getter]
    fn takes_directions(&self) -> bool {
        self.asked().is_some_and(|metric| metric.takes_directions())
    }

    #[getter]
    fn takes_power(&self) -> bool {
        self.asked().is_some_and(|metric| metric.takes_power())
    }

    #[getter]
    fn takes_mixed_columns(&self) -> bool {
        self.allows().mixed_columns
    }

    /// Whether covey measures coordinates itself, and so can index them.
    #[getter]
    fn has_coordinates(&self) -> bool {
        self.asked().is_some()
    }

    #[getter]
    fn allows_centres(&self) -> bool {
        self.allows().centres
    }

    #[getter]
    fn allows_cells(&self) -> bool {
        self.allows().cells
    }

    #[getter]
    fn allows_gaps(&self) -> bool {
        self.asked().is_some_and(|metric| metric.allows_gaps())
    }

    /// A function may do with the numbers of categories as it likes.
    #[getter]
    fn allows_categories(&self) -> bool {
        self.allows().categories || matches!(self.0, Kind::Function(_))
    }

    #[getter]
    fn allows_rounded_integers(&self) -> bool {
        self.allows().rounded_integers
    }
}

/// What a call measures its rows against.
pub enum Targets<'py> {
    Rows,
    Table(Array<'py>),
    /// These columns of a precomputed matrix.
    Columns(PyReadonlyArray1<'py, u32>),
}

impl<'py> FromPyObject<'_, 'py> for Targets<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<PyArray1<u32>>() {
            Ok(columns) => Self::Columns(columns.try_readonly()?),
            Err(_) if object.is_none() => Self::Rows,
            Err(_) => Self::Table(object.extract()?),
        })
    }
}

impl Targets<'_> {
    pub fn table(&self) -> PyResult<Option<Table<'_>>> {
        if let Self::Table(array) = self { array.table().map(Some) } else { Ok(None) }
    }

    pub fn columns(&self) -> PyResult<Option<&[u32]>> {
        Ok(if let Self::Columns(columns) = self { Some(columns.as_slice()?) } else { None })
    }

    pub fn count(&self, rows: usize) -> PyResult<usize> {
        Ok(self.table()?.map(|table| table.rows()).or(self.columns()?.map(<[u32]>::len)).unwrap_or(rows))
    }
}

impl Metric {
    fn asked(&self) -> Option<&geometry::Metric> {
        match &self.0 {
            Kind::Prepared(geometry) => Some(geometry.metric()),
            Kind::Unlearned(metric) => Some(metric),
            Kind::Precomputed | Kind::Function(_) => None,
        }
    }

    fn allows(&self) -> Allows {
        self.asked().map(geometry::Metric::allows).unwrap_or_default()
    }

    fn summary(&self) -> Option<&Summary> {
        self.geometry().ok()?.summary()
    }

    pub fn geometry(&self) -> PyResult<&Geometry> {
        let Kind::Prepared(geometry) = &self.0 else {
            return Err(PyValueError::new_err("this call needs a named metric that has learned from its rows"));
        };
        Ok(geometry)
    }

    /// `metric` as a job has left it, with what it `learned` there.
    pub fn after(metric: &Bound<Self>, learned: Option<Geometry>) -> PyResult<Py<Self>> {
        match learned.filter(|_| metric.get().must_learn()) {
            Some(geometry) => Py::new(metric.py(), Self(Kind::Prepared(geometry))),
            None => Ok(metric.clone().unbind()),
        }
    }

    /// Runs a `job` of about so many kernel `terms`. `columns` are the targets in a precomputed matrix.
    pub fn run<R: Send>(
        &self,
        py: Python,
        runner: &Runner,
        columns: Option<&[u32]>,
        terms: f64,
        job: impl FnOnce(&Context, Distance) -> Result<R> + Send,
    ) -> PyResult<R> {
        let distance = match &self.0 {
            Kind::Prepared(geometry) => Distance::Prepared(geometry),
            Kind::Unlearned(metric) => Distance::Unlearned(metric),
            Kind::Precomputed => Distance::Precomputed(columns),
            Kind::Function(function) => {
                let function = PythonFunction { function, raised: Raised::default() };
                // As a job of no size it stays on the caller's thread, where Ctrl-C lands.
                let result = runner.run(py, 0.0, |context| job(context, Distance::Function(&function)));
                return function.raised.or(result);
            }
        };
        runner.run(py, terms, |context| job(context, distance))
    }

    /// About how many kernel terms so many `pairs` of the rows of `table` take.
    pub fn terms(&self, table: Table, pairs: f64) -> f64 {
        let per_pair = if self.takes_distances() { PASS_COST } else { (table.columns() + 16) as f64 };
        pairs * per_pair + PASS_COST * (table.rows() * table.columns()) as f64
    }

    /// Runs `job` on the distances from `rows` to `targets`. It measures about so many `pairs`.
    pub fn run_on<R: Send>(
        &self,
        py: Python,
        runner: &Runner,
        rows: Table,
        targets: &Targets,
        pairs: f64,
        job: impl FnOnce(&Context, Space) -> Result<R> + Send,
    ) -> PyResult<R> {
        let tables = Tables { rows, targets: targets.table()? };
        self.run(py, runner, targets.columns()?, self.terms(rows, pairs), |context, distance| {
            distance.on(context, tables, |space| job(context, space))
        })
    }
}

struct PythonFunction<'a> {
    function: &'a Py<PyAny>,
    raised: Raised,
}

/// A read-only copy, since one array serves many calls.
fn row_array<'py>(py: Python<'py>, table: Table, row: u32) -> Bound<'py, PyAny> {
    in_either_width!(Table, table, |matrix| {
        let array = PyArray1::from_slice(py, matrix.row(row as usize));
        array.readwrite().make_nonwriteable();
        array.into_any()
    })
}

impl PythonFunction<'_> {
    fn call(&self, a: &Bound<PyAny>, b: &Bound<PyAny>) -> PyResult<f64> {
        let value = self.function.bind(a.py()).call1((a, b))?;
        // An array of one value is a number too.
        value.extract().or_else(|error| value.call_method0("item").and_then(|item| item.extract()).map_err(|_| error))
    }
}

impl Function for PythonFunction<'_> {
    fn fill(
        &self,
        tables: Tables,
        rows: &[u32],
        targets: &[u32],
        one_table: bool,
        out: &mut [Lanes<f64>],
    ) -> Result<()> {
        self.raised.hold(Python::attach(|py| {
            let others: Vec<_> = targets.iter().map(|&target| row_array(py, tables.targets(), target)).collect();
            for (&row, out) in rows.iter().zip(out) {
                let own = row_array(py, tables.rows, row);
                for ((&target, other), out) in targets.iter().zip(&others).zip(out.iter_mut()) {
                    // A compiled function does not look for Ctrl-C itself.
                    py.check_signals()?;
                    *out = if one_table && row == target { 0.0 } else { self.call(&own, other)? };
                }
            }
            Ok(())
        }))
    }

    fn own_value(&self, table: Table, row: u32) -> Result<f64> {
        self.raised.hold(Python::attach(|py| {
            let own = row_array(py, table, row);
            match self.call(&own, &own) {
                // Such as the arccosine of a hair more than 1.
                Err(error)
                    if error.is_instance_of::<PyValueError>(py) || error.is_instance_of::<PyArithmeticError>(py) =>
                {
                    Ok(f64::NAN)
                }
                result => result,
            }
        }))
    }
}
