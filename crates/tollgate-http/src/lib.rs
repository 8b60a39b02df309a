//! [tollgate]'s throttle and guards for HTTP servers and clients.
//!
//! - [`ThrottleLayer`] bounds one process, with no store.
//! - [`GuardLayer`] puts each request through any guard.
//! - [`IdempotencyLayer`] answers a repeated request with its first response.
//! - `GuardMiddleware`, with the `reqwest` feature, waits for a guard before each outgoing request.
//!
//! ```
//! use axum::{Router, routing::get};
//! use tollgate_http::{ClientIp, ThrottleLayer};
//!
//! let app: Router = Router::new()
//!     .route("/", get(|| async { "hello" }))
//!     .layer(ThrottleLayer::new(ClientIp::new()).per_minute(100));
//! ```

// For the bridge, which is built with this exact version.
#[doc(hidden)]
pub mod adapter;
mod body;
mod buffered;
#[cfg(feature = "reqwest")]
mod client;
mod client_ip;
mod cool_down;
mod coolable;
mod guard;
mod hops;
mod idempotency;
mod key;
mod permit;
mod refusal;
mod replay;
mod throttle;

pub use body::GuardedBody;
pub use buffered::BufferedBody;
#[cfg(feature = "reqwest")]
pub use client::{GuardMiddleware, NotSent};
pub use client_ip::{ClientIp, InvalidNetwork};
pub use guard::{GuardLayer, GuardService};
pub use idempotency::{IdempotencyLayer, IdempotencyService};
pub use key::{NoKey, RequestKey};
pub use refusal::ErrorResponse;
pub use throttle::{ThrottleFuture, ThrottleLayer, ThrottleService};

#[cfg(all(doctest, feature = "axum", feature = "reqwest"))]
#[doc = include_str!("../README.md")]
mod manual {}
