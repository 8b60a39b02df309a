//! The call that the flags add up to.

use std::time::Duration;

use tollgate::{Call, Gate, Guard, OnLost, Rule, Ticket};

use super::lease_ttl;
use super::values::Keyed;

/// What the flags ask of a gate.
pub struct FlaggedCall {
    pub(super) guard: Guard,
    pub(super) rules: Vec<Keyed>,
    pub(super) ticket: Option<Ticket>,
    pub(super) owner: Option<String>,
    pub(super) label: Option<String>,
}

/// An observed semaphore has a ttl too, but the command's life never hangs on it.
fn enforced_ttl(rule: &Rule) -> Option<Duration> {
    match rule {
        Rule::Semaphore(rule) if rule.get_observe() => None,
        _ => lease_ttl(rule),
    }
}

impl FlaggedCall {
    pub fn call(&self, gate: &Gate) -> Call {
        let mut call = gate.call(&self.guard, &());
        if let Some(ticket) = &self.ticket {
            call = call.ticket(ticket);
        }
        if let Some(owner) = &self.owner {
            call = call.owner(owner);
        }
        if let Some(label) = &self.label {
            call = call.label(label);
        }
        call
    }

    pub fn on_lost(&self) -> OnLost {
        self.guard.on_lost()
    }

    pub fn shortest_ttl(&self) -> Option<Duration> {
        self.guard.rules().filter_map(enforced_ttl).min()
    }

    /// The key of the first rule that holds a lease.
    pub fn leased_key(&self) -> Option<String> {
        let leased = self
            .rules
            .iter()
            .find(|(_, rule)| enforced_ttl(rule).is_some());
        leased.map(|(key, _)| key.clone())
    }
}
