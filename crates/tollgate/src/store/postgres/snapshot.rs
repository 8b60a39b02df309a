//! What a transaction has read, and what it should read next.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use compact_str::ToCompactString;

use super::footprint::Address;
use crate::base::Micros;
use crate::protocol::{FinishStep, KeyedRule, Kind, Request, Step};
use crate::rules::{Record, Row, Set};

/// One of a record's sets of rows.
pub(super) type List = (Address, Set);

pub(super) const SETS: [Set; 4] = [Set::Holders, Set::Owners, Set::Waiters, Set::Tickets];

/// For each of [`SETS`], a rank that no row is below, or `None` if there are no rows.
pub(super) type Floors = [Option<i64>; SETS.len()];

#[derive(Default)]
pub(super) struct Snapshot {
    pub now: Micros,
    /// The latest fence of any key.
    pub fence: i64,
    /// `None` is a record or row that is known not to exist.
    pub records: HashMap<Address, Option<(Record, Floors)>>,
    pub rows: HashMap<Address, Option<Row>>,
    pub pages: HashMap<List, Page>,
}

/// The first rows of a list, in order.
#[derive(Default)]
pub(super) struct Page {
    pub rows: Vec<Row>,
    /// No rows follow.
    pub is_complete: bool,
}

#[derive(Default)]
pub(super) struct Wanted {
    pub records: BTreeSet<Address>,
    pub rows: BTreeSet<Address>,
    /// How many of each list's first rows.
    pub pages: BTreeMap<List, usize>,
}

impl Wanted {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.rows.is_empty() && self.pages.is_empty()
    }

    /// Adds what a step usually reads. A wrong guess costs a round trip, and changes no answer.
    pub fn expect(&mut self, request: &Request) {
        let step = &request.step;
        let (call, owner) = match step {
            Step::Admit(admit) => (Some(&admit.call), Some(&admit.owner)),
            // A call is its own owner unless it re-enters.
            Step::Renew { call, .. } | Step::Finish(FinishStep { call, .. }) => {
                (Some(call), Some(call))
            }
            Step::Watch { probe, .. } => (probe.as_ref(), None),
            _ => (None, None),
        };
        for name in request.records() {
            let record = Address::of(&request.namespace, &name);
            self.records.insert(record);
            match name.kind {
                Kind::Marker | Kind::Ending | Kind::Receipt | Kind::Presence => continue,
                Kind::Lock | Kind::Semaphore => {
                    self.expect_row(record, Set::Holders, call.map(|id| &**id));
                    if !matches!(step, Step::Renew { .. } | Step::Finish(_)) {
                        self.expect_front((record, Set::Holders));
                    }
                }
                Kind::Ordered => self.expect_front((record, Set::Tickets)),
                Kind::Rate | Kind::Claim | Kind::Pause => {}
            }
            if name.kind == Kind::Lock {
                self.expect_row(record, Set::Owners, owner.map(|id| &**id));
            }
            self.expect_row(record, Set::Waiters, call.map(|id| &**id));
            self.expect_front((record, Set::Waiters));
        }

        let ticket = match step {
            Step::Snooze { ticket, .. } | Step::Cancel { ticket, .. } => Some(ticket),
            _ => step.rules().iter().find_map(|rule| match rule {
                KeyedRule::Ticket(rule) => Some(&rule.ticket),
                _ => None,
            }),
        };
        if let Some(ticket) = ticket {
            let line = Address::of(&request.namespace, &ticket.line());
            self.expect_row(line, Set::Tickets, Some(&ticket.id.to_compact_string()));
        }
    }

    fn expect_row(&mut self, record: Address, set: Set, id: Option<&str>) {
        self.rows.extend(id.map(|id| record.row(set, id)));
    }

    /// Most steps look at two rows, and each may take one away.
    fn expect_front(&mut self, list: List) {
        *self.pages.entry(list).or_insert(2) += 1;
    }
}
