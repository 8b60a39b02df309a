//! The two ways to wait: on a thread of one's own, or on an event loop.

use std::task::Poll;
use std::thread::park_timeout;
use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tollgate_bridge::{self as bridge, thread_waker};

use crate::convert::{Object, give, log_events};

/// Python runs signal handlers only on the main thread, and only when that thread asks.
const NAP_OF_MAIN_THREAD: Duration = Duration::from_millis(50);
/// The others wake only to log, and there may be thousands of them.
const NAP_OF_OTHERS: Duration = Duration::from_secs(1);

#[pyclass(frozen, module = "tollgate._native")]
pub struct Operation(pub bridge::Operation);

#[pymethods]
impl Operation {
    fn block<'py>(&self, py: Python<'py>, is_main_thread: bool) -> PyResult<Object<'py>> {
        let nap = match is_main_thread {
            true => NAP_OF_MAIN_THREAD,
            false => NAP_OF_OTHERS,
        };
        let waker = thread_waker();
        loop {
            if let Poll::Ready(reply) = self.0.poll(&waker) {
                return give(py, reply);
            }
            py.detach(|| park_timeout(nap));
            py.check_signals()?;
            log_events(py)?;
        }
    }

    fn poll<'py>(this: &Bound<'py, Self>, bell: &Bell, number: u64) -> PyResult<Object<'py>> {
        match this.get().0.poll(&bell.0.waker(number)) {
            Poll::Ready(reply) => give(this.py(), reply),
            Poll::Pending => this.into_bound_py_any(this.py()),
        }
    }

    fn respond(&self, report: &str) {
        self.0.respond(report);
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

#[pyclass(frozen, module = "tollgate._native")]
pub struct Bell(bridge::Bell);

#[pymethods]
impl Bell {
    #[new]
    fn new() -> PyResult<Bell> {
        Ok(Bell(bridge::Bell::new()?))
    }

    fn fileno(&self) -> i32 {
        self.0.descriptor()
    }

    fn take_rung(&self) -> Vec<u64> {
        self.0.take_rung()
    }
}
