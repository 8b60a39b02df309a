//! Permits that live in a token rather than in a process, and requests that are safe to repeat.
//!
//! They serve `tollgate serve`, and are not part of the supported API.

pub(crate) mod request;
mod token;

use std::time::Duration;

pub use token::PermitToken;

use crate::limits::{self, Micros};
use crate::protocol::{Grant, Rule};
use crate::{Window, telemetry};

/// The right to run, from [`Call::detach`](crate::Call::detach).
///
/// Nothing renews it and dropping it frees nothing. Its [token](DetachedPermit::token) does both,
/// in any process.
#[derive(Debug, Clone)]
#[must_use = "its leases stay taken until they are ended or expire"]
pub struct DetachedPermit {
    token: PermitToken,
    owner: limits::Text,
    grant: Grant,
    store_time: Micros,
}

impl DetachedPermit {
    /// `admitted` is the grant and the store's time, or `None` for a degraded permit.
    pub(crate) fn new(
        plan: crate::guard::Plan,
        request: request::Request,
        admitted: Option<(Grant, Micros)>,
    ) -> DetachedPermit {
        let charged_at = admitted.as_ref().map(|(grant, _)| grant.at);
        if charged_at.is_none() {
            telemetry::degraded(&plan.guard);
        }
        let (grant, store_time) = admitted.unwrap_or_default();
        DetachedPermit {
            owner: request.owner.clone(),
            token: PermitToken::new(plan, request, charged_at),
            grant,
            store_time,
        }
    }

    /// What renews, settles and ends the permit.
    pub fn token(&self) -> &PermitToken {
        &self.token
    }

    /// As [`Context::fence`](crate::Context::fence).
    pub fn fence(&self) -> Option<u64> {
        self.fence_of(self.token.first_lock()?)
    }

    /// As [`Context::fence_of`](crate::Context::fence_of).
    pub fn fence_of(&self, key: &str) -> Option<u64> {
        let rules = self.token.rules().iter();
        let mut locks = rules.filter(|rule| matches!(rule, Rule::Lock(_)));
        let index = locks.position(|lock| lock.key() == key)?;
        Some(*self.grant.fences.get(index)? as u64)
    }

    /// As [`Context::owner`](crate::Context::owner).
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// The name of the period's bucket, such as `2026-05-15`.
    pub fn bucket(&self) -> Option<&str> {
        self.token.rules().iter().find_map(|rule| match rule {
            Rule::Period(period) => Some(period.bucket.as_str()),
            _ => None,
        })
    }

    /// Every window of the guard, as it stood when the store answered.
    pub fn windows(&self) -> Vec<Window> {
        Window::list(self.token.rules(), &self.grant.readings, self.store_time)
    }

    /// Whether the store gave no verdict and the guard allowed the call anyway. It holds nothing.
    pub fn is_degraded(&self) -> bool {
        self.token.is_degraded()
    }

    /// For how long the hold lasts unless it is renewed, or `None` if the permit holds no lease.
    ///
    /// It counts from the store's answer. After a wait the caller cannot know when that was, so
    /// it should [renew](PermitToken::renew) at once, and count from the sending of that.
    pub fn ttl(&self) -> Option<Duration> {
        self.token.time_left(self.store_time).map(limits::duration)
    }
}
