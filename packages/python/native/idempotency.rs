//! The `Idempotency-Key` header.

use pyo3::prelude::*;
use tollgate_bridge as bridge;

use crate::convert::{Object, checked, follow_log_level, give};
use crate::gate::Gate;

#[pyclass(frozen, module = "tollgate._native")]
pub struct Idempotency(bridge::Idempotency);

#[pymethods]
impl Idempotency {
    #[classattr]
    const LARGEST_RESPONSE: usize = bridge::Idempotency::LARGEST_RESPONSE;

    #[new]
    fn new(py: Python<'_>, gate: &Gate, settings: &str) -> PyResult<Idempotency> {
        checked(py, bridge::Idempotency::new(&gate.0, settings)).map(Idempotency)
    }

    fn max_body(&self) -> usize {
        self.0.max_body()
    }

    fn key_of<'py>(&self, py: Python<'py>, head: &str) -> PyResult<Object<'py>> {
        give(py, self.0.key_of(head))
    }

    fn admit<'py>(
        &self,
        py: Python<'py>,
        caller: String,
        key: String,
        head: &str,
        body: &[u8],
    ) -> PyResult<Object<'py>> {
        follow_log_level(py)?;
        give(py, self.0.admit(caller, key, head, body.to_vec()))
    }
}
