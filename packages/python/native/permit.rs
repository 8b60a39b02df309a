//! The right to run.

use pyo3::prelude::*;
use tollgate_bridge::{self as bridge, web};

use crate::convert::{Object, checked, from_json, give};

#[pyclass(frozen, module = "tollgate._native")]
pub struct Permit(pub bridge::Permit);

#[pymethods]
impl Permit {
    fn fence(&self) -> Option<u64> {
        self.0.fence()
    }

    fn is_lost(&self, py: Python<'_>) -> PyResult<bool> {
        checked(py, Ok(self.0.is_lost()))
    }

    fn time_left(&self) -> Option<f64> {
        self.0.time_left()
    }

    fn facts<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        from_json(py, &self.0.facts())
    }

    fn begin(&self, py: Python<'_>) -> PyResult<()> {
        checked(py, self.0.begin())
    }

    fn watch<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        give(py, self.0.watch())
    }

    fn conclude<'py>(&self, py: Python<'py>, ending: &str) -> PyResult<Object<'py>> {
        give(py, self.0.conclude(web::ending_named(ending)))
    }

    fn ask<'py>(&self, py: Python<'py>, request: &str) -> PyResult<Object<'py>> {
        give(py, self.0.ask(request))
    }
}
