//! A guard, worked out for one input.

use std::sync::Arc;

use super::{HistoryTerms, KeyedRule, LeaseTerms, PeriodRule, ResumeRule, TicketRef};
use crate::base::{FOREVER, InvalidInput, MINUTE, Micros, OnLost, Text, invalid};

/// Everything that one call asks for.
#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub guard: Text,
    /// In the order of judging, and one to a kind and key.
    pub rules: Arc<[KeyedRule]>,
    /// One for each rule.
    pub waits: Vec<Micros>,
    /// The rules that are only tried out, in the same order. They are no part of `rules`.
    pub observed: Vec<KeyedRule>,
    /// The key of the lock that was declared first.
    pub first_lock: Option<Text>,
    pub conduct: Conduct,
}

/// A guard's settings that are not rules.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Conduct {
    pub on_lost: OnLost,
    pub max_hold: Option<Micros>,
    pub allow_on_store_error: bool,
    pub head_start: Micros,
    pub history: Option<HistoryTerms>,
    /// How many units of its rates a gate may charge ahead.
    pub prefetch: i64,
    /// Its name is only a program's, so suspending a guard of that name leaves it alone.
    pub is_undeclared: bool,
    /// A call that issues its own request waits for ever at each rule that has no wait. It has
    /// superseded others, so nobody else would do the work.
    pub waits_as_request: bool,
}

impl Plan {
    /// Gives the ordered lock or `latest` its ticket, and insists that the two belong together.
    pub fn present(&mut self, ticket: Option<TicketRef>) -> Result<(), InvalidInput> {
        self.check_ticket(ticket.as_ref())?;
        let takes_ticket = matches!(self.rules.first(), Some(KeyedRule::Ticket(_)));
        if let Some(ticket) = ticket {
            self.set_ticket(ticket);
        } else if takes_ticket && self.conduct.waits_as_request {
            for wait in self.waits.iter_mut().filter(|wait| **wait == 0) {
                *wait = FOREVER;
            }
        }
        Ok(())
    }

    /// Whether the call may come with this ticket, or with none.
    pub fn check_ticket(&self, ticket: Option<&TicketRef>) -> Result<(), InvalidInput> {
        let fail = |cause: String| Err(invalid!("guard {:?} {cause}", self.guard));
        match (self.rules.first(), ticket) {
            (Some(KeyedRule::Ticket(rule)), Some(ticket)) => {
                let (own, kind) = (&rule.ticket, ticket.kind());
                if own.kind() != kind {
                    return fail(format!("has no {kind}, but the ticket is for one"));
                } else if own.key != ticket.key {
                    return fail(format!(
                        "orders the key {:?}, but the ticket is for {:?}",
                        own.key, ticket.key
                    ));
                }
                Ok(())
            }
            (Some(KeyedRule::Ticket(rule)), None) if rule.ticket.latest.is_none() => {
                fail("has an ordered lock, so the call needs a ticket".into())
            }
            (Some(KeyedRule::Resume(_)), Some(_)) => {
                fail("is being resumed, and a paused run carries its own ticket".into())
            }
            (_, Some(ticket)) => fail(format!(
                "has no {}, but the call has a ticket",
                ticket.kind()
            )),
            (_, None) => Ok(()),
        }
    }

    /// The request that the call is to issue for itself, having come with no ticket.
    pub fn unissued(&self) -> Option<&TicketRef> {
        let ticket = self.rules.first()?.ticket();
        ticket.filter(|ticket| !ticket.is_issued())
    }

    pub fn set_ticket(&mut self, ticket: TicketRef) {
        if let Some(KeyedRule::Ticket(rule)) = Arc::make_mut(&mut self.rules).first_mut() {
            rule.ticket = ticket;
        }
    }

    pub fn set_wait(&mut self, wait: Micros) {
        self.waits.fill(wait);
        self.conduct.waits_as_request = false;
    }

    pub fn set_fingerprint(&mut self, digest: Text) -> Result<(), InvalidInput> {
        if matches!(self.rules.first(), Some(KeyedRule::Resume(_))) {
            return Err(invalid!("a paused run carries its own fingerprint"));
        }
        for rule in Arc::make_mut(&mut self.rules) {
            if let KeyedRule::Once(once) = rule {
                once.fingerprint = digest;
                return Ok(());
            }
        }
        let guard = &self.guard;
        Err(invalid!(
            "guard {guard:?} has no once, but the call has a fingerprint"
        ))
    }

    pub fn leases(&self) -> impl Iterator<Item = LeaseTerms> {
        self.rules.iter().filter_map(KeyedRule::lease)
    }

    pub fn period(&self) -> Option<&PeriodRule> {
        self.rules.iter().find_map(|rule| match rule {
            KeyedRule::Period(period) => Some(period),
            _ => None,
        })
    }

    /// An observed rule never costs a call its run, so neither does the store if that is all it has.
    pub fn allows_store_error(&self) -> bool {
        self.conduct.allow_on_store_error || (self.rules.is_empty() && !self.observed.is_empty())
    }

    pub fn longest_wait(&self) -> Micros {
        self.waits.iter().copied().max().unwrap_or(0)
    }

    pub fn max_hold(&self) -> Micros {
        self.conduct.max_hold.unwrap_or(FOREVER)
    }

    /// How long after its admission a call must stop, however promptly it renews.
    pub fn longest_hold(&self) -> Micros {
        let unrenewed = self.leases().filter(|lease| !lease.auto_extend);
        let given_up_after = unrenewed.map(|lease| lease.ttl * 5 / 6);
        given_up_after.fold(self.max_hold(), Micros::min)
    }

    pub fn retain(&mut self, keep: impl Fn(&KeyedRule) -> bool) {
        let rules = self.rules.iter().cloned().zip(self.waits.drain(..));
        let (rules, waits): (Vec<_>, _) = rules.filter(|(rule, _)| keep(rule)).unzip();
        (self.rules, self.waits) = (rules.into(), waits);
    }

    /// The plan that takes this one up after the pause `id`: the same bucket, and no new charge.
    pub fn after_pause(mut self, id: Text) -> Plan {
        self.retain(|rule| !matches!(rule, KeyedRule::Rate(_) | KeyedRule::Resume(_)));
        self.observed.retain(|rule| rule.lease().is_some());
        // A crashed resume should free the pause when it frees its other holds.
        let ttl = self.leases().map(|lease| lease.ttl).min();
        let lease = LeaseTerms {
            ttl: ttl.unwrap_or(MINUTE),
            auto_extend: true,
        };
        let mut rules = vec![KeyedRule::Resume(ResumeRule { pause: id, lease })];
        rules.extend(self.rules.iter().map(KeyedRule::pinned));
        self.rules = rules.into();
        self.waits.insert(0, 0);
        self.conduct.allow_on_store_error = false;
        self
    }
}
