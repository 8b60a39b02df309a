//! Turning the bridge's answers into Python values and exceptions, and a call's inputs into text.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyInt, PyList, PyString};
use serde_json::Value;
use tollgate_bridge::{self as bridge, HostAnswer, HostReply, Inputs, events, tokens, web};

use crate::permit::Permit;
use crate::waiting::Operation;

pub type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "tollgate._native")]
pub struct Failure(bridge::Failure);

#[pymethods]
impl Failure {
    #[new]
    fn invalid(message: &str) -> Failure {
        Failure(bridge::Failure::invalid(message))
    }

    fn response<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let response = web::response_to(&self.0).unwrap_or_default();
        give(py, Ok(HostAnswer::Data(response)))
    }
}

pub fn raise(py: Python<'_>, failure: bridge::Failure) -> PyErr {
    static MAKE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let make = || {
        let (class, message) = (failure.class(), failure.to_string());
        let details = from_json(py, &failure.details())?;
        let make = MAKE.import(py, "tollgate._errors", "from_bridge")?;
        make.call1((class, message, details, Failure(failure)))
    };
    make().map_or_else(|error| error, PyErr::from_value)
}

/// Logs what has happened meanwhile, and then gives the value or raises.
#[inline]
pub fn checked<T>(py: Python<'_>, result: Result<T, bridge::Failure>) -> PyResult<T> {
    log_events(py)?;
    result.map_err(|failure| raise(py, failure))
}

#[inline]
pub fn give(py: Python<'_>, reply: HostReply) -> PyResult<Object<'_>> {
    match checked(py, reply)? {
        HostAnswer::Data(data) => from_json(py, &data),
        HostAnswer::Permit(permit) => Permit(permit).into_bound_py_any(py),
        HostAnswer::Pending(operation) => Operation(operation).into_bound_py_any(py),
    }
}

pub fn from_json<'py>(py: Python<'py>, data: &Value) -> PyResult<Object<'py>> {
    match data {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Number(number) => match number.as_i128() {
            Some(whole) => whole.into_bound_py_any(py),
            None => number.as_f64().into_bound_py_any(py),
        },
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(items) => {
            let list = PyList::empty(py);
            for item in items {
                list.append(from_json(py, item)?)?;
            }
            Ok(list.into_any())
        }
        Value::Object(fields) => {
            let dict = PyDict::new(py);
            for (name, value) in fields {
                dict.set_item(name, from_json(py, value)?)?;
            }
            Ok(dict.into_any())
        }
    }
}

/// Plain strings and integers are taken here, since they are on the path of every call.
pub fn inputs_from(values: &Bound<'_, PyDict>) -> PyResult<Inputs> {
    static PAIR: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let mut inputs = Inputs::new();
    for (name, value) in values {
        let plain_name = name.extract::<&str>().ok();
        let text = value.cast_exact::<PyString>().ok();
        let number = value.cast_exact::<PyInt>().ok();
        let text = text.and_then(|text| text.to_str().ok());
        let number = number.and_then(|number| number.extract::<i64>().ok());
        inputs = match (plain_name, text, number) {
            (Some(name), Some(text), _) => inputs.with(name, text),
            (Some(name), _, Some(number)) => inputs.with(name, number),
            _ => {
                let pair = PAIR.import(values.py(), "tollgate._data", "input_as_text")?;
                let (name, text): (String, String) = pair.call1((&name, &value))?.extract()?;
                inputs.with(name, text)
            }
        };
    }
    Ok(inputs)
}

/// Tells the bridge whether the logger wants the debug events of the step that is about to start.
#[inline]
pub fn follow_log_level(py: Python<'_>) -> PyResult<()> {
    static IS_ENABLED_FOR: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    const DEBUG: u8 = 10;
    let is_enabled_for = IS_ENABLED_FOR.import(py, "tollgate._events", "is_enabled_for")?;
    events::want_debug(is_enabled_for.call1((DEBUG,))?.is_truthy()?);
    Ok(())
}

#[pyfunction]
#[inline]
pub fn log_events(py: Python<'_>) -> PyResult<()> {
    static LOG: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    if let Some(events) = events::take() {
        let log = LOG.import(py, "tollgate._events", "log")?;
        log.call1((from_json(py, &events)?,))?;
    }
    Ok(())
}

#[pyfunction]
pub fn read_ticket<'py>(py: Python<'py>, text: &str) -> PyResult<Object<'py>> {
    give(py, tokens::ticket(text).map(HostAnswer::Data))
}

#[pyfunction]
pub fn read_paused<'py>(py: Python<'py>, text: &str) -> PyResult<Object<'py>> {
    give(py, tokens::paused(text).map(HostAnswer::Data))
}

#[pyfunction]
pub fn client_key(address: &str) -> String {
    web::client_key(address)
}
