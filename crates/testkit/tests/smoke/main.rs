//! Each server starts, fails as told and goes away.

mod cleanup;
mod proxy;
mod servers;
