//! Tokio panics when `ulimit -u` or a container's limit on pids refuses it a thread, as for
//! looking up a host's name. That is no bug to report, so it is said in plain words.

use std::{panic, process, thread};

use crate::report::{Failure, exit};

const TOKIOS_WORDS: &str = "OS can't spawn worker thread: ";

pub fn explain_panics() {
    let usual = panic::take_hook();
    let main_thread = thread::current().id();
    panic::set_hook(Box::new(move |panic| {
        let text = panic.payload_as_str().unwrap_or_default();
        let Some(cause) = text.strip_prefix(TOKIOS_WORDS) else {
            return usual(panic);
        };
        let message = format!("cannot start a thread: {cause}");
        if thread::current().id() == main_thread {
            process::exit(Failure::new(exit::IO_ERROR, message).report().into());
        }
        // Only the task ends, and its call gets a store error.
        tracing::warn!("{message}");
    }));
}
