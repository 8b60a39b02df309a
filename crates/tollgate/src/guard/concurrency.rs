//! The rules that bound how much runs at once.

use std::time::Duration;

use serde::Deserialize;

use super::reading;
use super::rule::{DEFAULT_TTL, check_lease, settings};
use crate::base::{InvalidInput, Text, limits};
use crate::protocol;

/// One holder for each key, or any number of shared ones.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Lock {
    shared: bool,
    #[serde(deserialize_with = "reading::duration")]
    ttl: Duration,
    auto_extend: bool,
    #[serde(deserialize_with = "reading::wait")]
    wait: Duration,
}

impl Lock {
    /// An exclusive lock, with a ttl of 60 s that is renewed, and no waiting.
    pub fn new() -> Lock {
        Lock {
            shared: false,
            ttl: DEFAULT_TTL,
            auto_extend: true,
            wait: Duration::ZERO,
        }
    }

    /// A lock that admits other shared holders beside it, but no exclusive one.
    pub fn shared() -> Lock {
        Lock {
            shared: true,
            ..Lock::new()
        }
    }

    /// Whether it was made by [`Lock::shared`].
    pub fn is_shared(&self) -> bool {
        self.shared
    }

    settings! {
        /// For how long the lock outlives a holder that has died.
        ttl / get_ttl: Duration;
        /// Whether it is renewed every third of its ttl. If not, the hold ends at the ttl.
        auto_extend / get_auto_extend: bool;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
    }

    pub(super) fn check(&self) -> Result<protocol::KeyedRule, InvalidInput> {
        Ok(protocol::KeyedRule::Lock(protocol::LockRule {
            key: Text::default(),
            shared: self.shared,
            lease: check_lease(self.ttl, self.auto_extend)?,
        }))
    }
}

impl Default for Lock {
    fn default() -> Lock {
        Lock::new()
    }
}

/// Holders whose weights add up to at most a limit.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Semaphore {
    #[serde(deserialize_with = "reading::count")]
    pub(crate) limit: u64,
    #[serde(default = "reading::one", deserialize_with = "reading::count")]
    pub(crate) weight: u64,
    #[serde(
        default = "reading::default_ttl",
        deserialize_with = "reading::duration"
    )]
    ttl: Duration,
    #[serde(default = "reading::yes")]
    auto_extend: bool,
    #[serde(default, deserialize_with = "reading::wait")]
    wait: Duration,
    #[serde(default)]
    observe: bool,
}

impl Semaphore {
    /// A semaphore with a weight of 1, a ttl of 60 s that is renewed, and no waiting.
    ///
    /// A limit of 0 refuses everything.
    pub fn new(limit: u64) -> Semaphore {
        Semaphore {
            limit,
            weight: 1,
            ttl: DEFAULT_TTL,
            auto_extend: true,
            wait: Duration::ZERO,
            observe: false,
        }
    }

    /// The number of slots.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    settings! {
        /// How many slots a call takes.
        weight / get_weight: u64;
        /// For how long a slot outlives a holder that has died.
        ttl / get_ttl: Duration;
        /// Whether it is renewed every third of its ttl. If not, the hold ends at the ttl.
        auto_extend / get_auto_extend: bool;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
        /// Whether the limit is only tried out: it counts in state of its own and refuses nobody.
        /// See [`Context::would_refuse`](crate::Context::would_refuse).
        observe / get_observe: bool;
    }

    pub(super) fn check(&self) -> Result<protocol::KeyedRule, InvalidInput> {
        Ok(protocol::KeyedRule::Semaphore(protocol::SemaphoreRule {
            record: protocol::Kind::Semaphore,
            key: Text::default(),
            limit: limits::check_count("a semaphore's limit", self.limit)?,
            weight: limits::check_positive("a semaphore's weight", self.weight)?,
            lease: check_lease(self.ttl, self.auto_extend)?,
        }))
    }
}
