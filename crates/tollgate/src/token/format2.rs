//! Format 2, which adds `once` and `latest`. It is laid out by position, so nothing here may change.

use serde::{Deserialize, Serialize};

use super::bounds;
use super::format1::{RuleV1, TicketV1};
use super::text::{Format, Wire};
use crate::base::Text;
use crate::protocol::*;

pub(crate) struct Format2;

impl Format for Format2 {
    const NUMBER: &str = "2";
    type Ticket = TicketV2;
    type Rule = RuleV2;
}

#[derive(Serialize, Deserialize)]
pub(crate) enum TicketV2 {
    Ordered(TicketV1),
    /// Key, id, number, ttl, debounce, `max_delay` and `stop_older`.
    Request(Text, i64, i64, i64, i64, Option<i64>, bool),
}

/// The new ones end with their lease's ttl and `auto_extend`.
#[derive(Serialize, Deserialize)]
pub(crate) enum RuleV2 {
    Older(RuleV1),
    Ticket(TicketV2, (i64, bool)),
    /// Key, `retain` and fingerprint.
    Once(Text, i64, Text, (i64, bool)),
}

impl Wire<TicketRef> for TicketV2 {
    fn write(ticket: &TicketRef) -> Option<TicketV2> {
        let Some(latest) = ticket.latest else {
            return TicketV1::write(ticket).map(TicketV2::Ordered);
        };
        Some(TicketV2::Request(
            ticket.key.clone(),
            ticket.id,
            ticket.number,
            ticket.terms.ttl,
            latest.debounce,
            latest.max_delay,
            latest.stop_older,
        ))
    }

    fn read(self) -> Option<TicketRef> {
        match self {
            TicketV2::Ordered(ticket) => ticket.read(),
            TicketV2::Request(key, id, number, ttl, debounce, max_delay, stop_older) => {
                let terms = LatestTerms {
                    debounce,
                    max_delay,
                    stop_older,
                };
                let ticket = TicketRef::request(key, ttl, terms).issued_as(id, number);
                Some(ticket).filter(bounds::is_valid_ticket)
            }
        }
    }
}

impl Wire<KeyedRule> for RuleV2 {
    fn write(rule: &KeyedRule) -> Option<RuleV2> {
        let lease = |lease: LeaseTerms| (lease.ttl, lease.auto_extend);
        Some(match rule {
            KeyedRule::Ticket(it) => RuleV2::Ticket(TicketV2::write(&it.ticket)?, lease(it.lease)),
            KeyedRule::Once(it) => {
                let (key, fingerprint) = (it.key.clone(), it.fingerprint.clone());
                RuleV2::Once(key, it.retain, fingerprint, lease(it.lease))
            }
            older => RuleV2::Older(RuleV1::write(older)?),
        })
    }

    fn read(self) -> Option<KeyedRule> {
        let lease = |(ttl, auto_extend)| LeaseTerms { ttl, auto_extend };
        Some(match self {
            RuleV2::Older(rule) => rule.read()?,
            RuleV2::Ticket(ticket, terms) => KeyedRule::Ticket(TicketRule {
                ticket: ticket.read()?,
                lease: lease(terms),
            }),
            RuleV2::Once(key, retain, fingerprint, terms) => KeyedRule::Once(OnceRule {
                key,
                retain,
                lease: lease(terms),
                fingerprint,
                result: StoredResult::Absent,
            }),
        })
    }
}
