//! `tollgate serve`, over real sockets and in a real browser.

mod access;
mod api;
mod bad_input;
mod browser;
mod clients;
mod dashboard;
mod http;
mod lifecycle;
mod replicas;
mod server;
