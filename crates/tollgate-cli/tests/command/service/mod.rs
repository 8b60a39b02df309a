//! `tollgate serve`, over real sockets and in a real browser.

mod access;
mod api;
mod bad_input;
mod browser;
mod clients;
mod dashboard;
pub mod http;
mod lifecycle;
mod lost_leases;
mod outage;
mod overload;
mod replicas;
mod server;

/// Whether to run the outage and the overload at the length that the manual's figures are from.
fn is_full_size() -> bool {
    std::env::var_os("TOLLGATE_TEST_FULL_SIZE").is_some()
}
