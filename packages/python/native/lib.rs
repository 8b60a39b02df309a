//! `tollgate._native`: the bridge as Python objects. `_native.pyi` documents each of them.

mod convert;
mod gate;
mod idempotency;
mod permit;
mod throttle;
mod waiting;

use pyo3::prelude::*;
use tollgate_bridge::{events, exit};

extern "C" fn at_exit() {
    exit::give_everything_back();
}

// The bridge relies on the interpreter's lock, so that no thread is inside it during a fork.
#[pymodule(gil_used = true)]
mod _native {
    use super::*;
    #[pymodule_export]
    use crate::convert::{Failure, client_key, log_events, read_paused, read_ticket};
    #[pymodule_export]
    use crate::gate::{Clock, Gate, Guard, Jobs, check_options};
    #[pymodule_export]
    use crate::idempotency::Idempotency;
    #[pymodule_export]
    use crate::permit::Permit;
    #[pymodule_export]
    use crate::throttle::{Slot, Throttle};
    #[pymodule_export]
    use crate::waiting::{Bell, Operation};

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        events::listen();
        // Later than `atexit`, when daemon threads could still be working under their permits.
        #[expect(unsafe_code)]
        // SAFETY: the function calls nothing in Python, and a module is never unloaded.
        unsafe {
            pyo3::ffi::Py_AtExit(Some(at_exit));
        }
        Ok(())
    }
}
