//! The rules that bound how much runs at once.

use std::time::Duration;

use super::rule::{DEFAULT_TTL, check_lease, settings};
use crate::limits::{self, Text};
use crate::{InvalidInput, protocol};

/// One holder for each key, or any number of shared ones.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Lock {
    shared: bool,
    ttl: Duration,
    auto_extend: bool,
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

    pub(super) fn check(&self) -> Result<protocol::Rule, InvalidInput> {
        Ok(protocol::Rule::Lock(protocol::LockRule {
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
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Semaphore {
    limit: u64,
    weight: u64,
    ttl: Duration,
    auto_extend: bool,
    wait: Duration,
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
        }
    }

    /// The number of slots.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    #[cfg(feature = "policy")]
    pub(crate) fn with_limit(self, limit: u64) -> Semaphore {
        Semaphore { limit, ..self }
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
    }

    pub(super) fn check(&self) -> Result<protocol::Rule, InvalidInput> {
        Ok(protocol::Rule::Semaphore(protocol::SemaphoreRule {
            key: Text::default(),
            limit: limits::check_count("a semaphore's limit", self.limit)?,
            weight: limits::check_positive("a semaphore's weight", self.weight)?,
            lease: check_lease(self.ttl, self.auto_extend)?,
        }))
    }
}
