//! `tollgate serve`, over real sockets and in a real browser.

mod access;
mod api;
mod bad_input;
mod browser;
mod clients;
mod connections;
mod controls;
mod dashboard;
mod exact_actions;
mod gateway;
mod history;
pub mod http;
mod latest;
mod lifecycle;
mod lost_leases;
mod on_call;
mod once;
mod outage;
mod overload;
mod reload;
mod replicas;
mod server;
mod suspended_waiters;
mod waiters;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Whether to run the outage and the overload at the length that the manual's figures are from.
fn is_full_size() -> bool {
    std::env::var_os("TOLLGATE_TEST_FULL_SIZE").is_some()
}

/// The usual limit of 1,024 is too low for two crowds at once.
fn raise_file_limit() {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
}
