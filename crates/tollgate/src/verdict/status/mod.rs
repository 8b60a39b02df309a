//! What [`Gate::status`](crate::Gate::status) and the operator's other methods report.
//!
//! These types serialize as the command's JSON does, with each duration in whole milliseconds
//! under a name that ends in `_ms`, and each instant as RFC 3339 text in UTC. Lists of holders,
//! waiters and tickets hold the first 32.

mod control;
mod history;
mod keys;
mod latest;
mod observed;
mod once;
mod overridden;
mod version;

use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};

pub use control::*;
pub use history::*;
pub use keys::*;
pub use latest::*;
pub use observed::*;
pub use once::*;
#[doc(hidden)]
pub use version::Versioned;
pub(crate) use version::{lease_id, lease_named, version_of};

use super::json::millis_up;
use crate::base::Every;
pub use crate::protocol::RunOutcome;

/// The state of a namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The store's URL, without any password.
    pub store: String,
    /// The namespace.
    pub namespace: String,
    /// The suspensions and overrides that are in force.
    pub controls: Vec<Control>,
    /// One entry for each rule and key, and for a period each bucket.
    pub keys: Vec<KeyStatus>,
    /// One entry for each rule and key that is only observed.
    pub observed: Vec<Observed>,
    /// The cursor of the next page, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl Status {
    pub(crate) fn sort(&mut self) {
        self.keys.sort_by(|a, b| a.order().cmp(&b.order()));
        self.keys.dedup_by(|a, b| a.order() == b.order());
        self.observed.sort_by(|a, b| a.order().cmp(&b.order()));
        self.observed.dedup_by(|a, b| a.order() == b.order());
    }
}

fn millis<S: Serializer>(length: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(millis_up(*length))
}

fn optional_millis<S: Serializer>(length: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
    length.map(millis_up).serialize(to)
}

fn text<S: Serializer>(every: &Every, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(every)
}

fn instant<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    let time = jiff::Timestamp::try_from(*time).map_err(serde::ser::Error::custom)?;
    serializer.collect_str(&format_args!("{time:.3}"))
}
