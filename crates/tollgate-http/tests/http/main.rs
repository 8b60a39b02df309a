//! The layers and the middleware, on real loopback servers.

#[cfg(feature = "reqwest")]
mod client;
mod client_ip;
mod guard;
mod handler;
mod idempotency;
mod site;
mod throttle;
