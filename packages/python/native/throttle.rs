//! The process-local throttle.

use pyo3::prelude::*;
use tollgate_bridge as bridge;

use crate::convert::checked;

#[pyclass(frozen, module = "tollgate._native")]
pub struct Throttle(bridge::Throttle);

#[pymethods]
impl Throttle {
    #[new]
    fn new() -> Throttle {
        Throttle(bridge::Throttle::default())
    }

    fn slot(&self, py: Python<'_>, limit: Option<usize>) -> PyResult<Slot> {
        checked(py, self.0.slot(limit)).map(Slot::from)
    }

    fn in_flight(&self) -> usize {
        self.0.in_flight()
    }

    fn charge(&self, py: Python<'_>, actor: &str, budget: u64, at: Option<f64>) -> PyResult<bool> {
        checked(py, self.0.charge(actor, budget, at))
    }

    fn charged_to(&self, py: Python<'_>, actor: &str, at: Option<f64>) -> PyResult<u64> {
        checked(py, self.0.charged_to(actor, at))
    }

    fn admit(
        &self,
        py: Python<'_>,
        limit: Option<usize>,
        actor: &str,
        budget: u64,
        at: Option<f64>,
    ) -> PyResult<Slot> {
        checked(py, self.0.admit(limit, actor, budget, at)).map(Slot::from)
    }
}

#[pyclass(module = "tollgate._native")]
pub struct Slot(Option<bridge::Slot>);

impl From<bridge::Slot> for Slot {
    fn from(slot: bridge::Slot) -> Slot {
        Slot(Some(slot))
    }
}

#[pymethods]
impl Slot {
    fn release(&mut self) {
        self.0 = None;
    }
}
