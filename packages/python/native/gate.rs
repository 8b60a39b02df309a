//! Gates, their guards and jobs, and the manual clock.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tollgate_bridge as bridge;

use crate::convert::{Object, checked, follow_log_level, give, inputs_from};

#[pyclass(frozen, module = "tollgate._native")]
pub struct Gate(pub bridge::Gate);

#[pymethods]
impl Gate {
    #[new]
    fn new(py: Python<'_>, settings: &str, clock: Option<&Clock>) -> PyResult<Gate> {
        let gate = bridge::Gate::new(settings, clock.map(|clock| &clock.0));
        checked(py, gate).map(Gate)
    }

    fn namespace(&self) -> &str {
        self.0.namespace()
    }

    fn scoped(&self, py: Python<'_>, name: &str) -> PyResult<Gate> {
        checked(py, self.0.scoped(name)).map(Gate)
    }

    fn register_rate_limit(&self, py: Python<'_>, name: &str, fields: &str) -> PyResult<()> {
        checked(py, self.0.register_rate_limit(name, fields))
    }

    fn register_semaphore(&self, py: Python<'_>, name: &str, fields: &str) -> PyResult<()> {
        checked(py, self.0.register_semaphore(name, fields))
    }

    fn guard(&self, py: Python<'_>, name: &str, fields: Option<&str>) -> PyResult<Guard> {
        checked(py, self.0.guard(name, fields)).map(Guard)
    }

    fn resume(&self, py: Python<'_>, paused: &str) -> PyResult<Guard> {
        checked(py, self.0.resume(paused)).map(Guard)
    }

    fn ask<'py>(&self, py: Python<'py>, request: &str) -> PyResult<Object<'py>> {
        give(py, self.0.ask(request))
    }
}

#[pyclass(frozen, module = "tollgate._native")]
pub struct Guard(bridge::Guard);

#[pymethods]
impl Guard {
    fn inputs(&self) -> Vec<String> {
        self.0.inputs().to_vec()
    }

    fn is_ordered(&self) -> bool {
        self.0.is_ordered()
    }

    fn has_tickets(&self) -> bool {
        self.0.has_tickets()
    }

    fn acquire<'py>(
        &self,
        inputs: &Bound<'py, PyDict>,
        options: Option<&str>,
    ) -> PyResult<Object<'py>> {
        follow_log_level(inputs.py())?;
        give(inputs.py(), self.0.acquire(&inputs_from(inputs)?, options))
    }

    fn check<'py>(
        &self,
        inputs: &Bound<'py, PyDict>,
        options: Option<&str>,
    ) -> PyResult<Object<'py>> {
        give(inputs.py(), self.0.check(&inputs_from(inputs)?, options))
    }

    fn check_inputs(&self, inputs: &Bound<'_, PyDict>) -> PyResult<()> {
        checked(inputs.py(), self.0.check_inputs(&inputs_from(inputs)?))
    }

    fn issue<'py>(&self, inputs: &Bound<'py, PyDict>) -> PyResult<Object<'py>> {
        give(inputs.py(), self.0.issue(&inputs_from(inputs)?))
    }

    fn due<'py>(&self, inputs: &Bound<'py, PyDict>) -> PyResult<Object<'py>> {
        give(inputs.py(), self.0.due(&inputs_from(inputs)?))
    }
}

#[pyfunction]
pub fn check_options(py: Python<'_>, options: &str) -> PyResult<()> {
    checked(py, bridge::Guard::check_options(options))
}

#[pyclass(frozen, module = "tollgate._native")]
pub struct Jobs(bridge::Jobs);

#[pymethods]
impl Jobs {
    #[new]
    fn new(py: Python<'_>, guard: &Guard, settings: &str) -> PyResult<Jobs> {
        checked(py, bridge::Jobs::new(&guard.0, settings)).map(Jobs)
    }

    fn enqueue<'py>(&self, inputs: &Bound<'py, PyDict>, options: &str) -> PyResult<Object<'py>> {
        give(inputs.py(), self.0.enqueue(inputs_from(inputs)?, options))
    }

    fn deliver<'py>(&self, inputs: &Bound<'py, PyDict>, arrival: &str) -> PyResult<Object<'py>> {
        follow_log_level(inputs.py())?;
        let reply = self.0.deliver(Ok(inputs_from(inputs)?), arrival);
        give(inputs.py(), reply)
    }

    fn reject<'py>(&self, py: Python<'py>, why: String, arrival: &str) -> PyResult<Object<'py>> {
        give(py, self.0.deliver(Err(why), arrival))
    }
}

#[pyclass(frozen, module = "tollgate._native")]
pub struct Clock(bridge::ManualClock);

#[pymethods]
impl Clock {
    #[new]
    fn new() -> Clock {
        Clock(bridge::ManualClock::default())
    }

    fn now(&self) -> f64 {
        self.0.now()
    }

    fn make_move(&self, py: Python<'_>, request: &str) -> PyResult<()> {
        checked(py, py.detach(|| self.0.make_move(request)))
    }
}
