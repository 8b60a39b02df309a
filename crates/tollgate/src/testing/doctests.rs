//! Compiles and runs the Rust examples of the manual, which is linked into the crate so that its
//! package has them too.

#[doc = include_str!("../../docs/throttle.md")]
mod throttle {}

#[cfg(feature = "policy")]
#[doc = include_str!("../../docs/policy.md")]
mod policy {}

#[doc = include_str!("../../docs/postgres.md")]
mod postgres {}

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/rules.md")]
mod rules {}

#[doc = include_str!("../../docs/library.md")]
mod library {}

#[doc = include_str!("../../docs/guides/llm-client-rust.md")]
mod llm_client {}

#[cfg(feature = "redis")]
#[doc = include_str!("../../docs/redis.md")]
mod redis {}
