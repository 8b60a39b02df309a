//! What a transaction has read, and what it should read next.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::ToCompactString;
use foldhash::HashMap;

use super::footprint::Address;
use crate::base::Micros;
use crate::protocol::{CONTROLS, FinishStep, KeyedRule, Kind, Request, Step, control_ids};
use crate::rules::{CONTROL_ROWS, EXPIRY_ROWS, RUN_ROWS, Record, Row, Set};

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

/// The namespaces that had controls when last read, by the address of that record.
#[derive(Default)]
pub(super) struct SteeredNamespaces(BTreeSet<Address>);

impl SteeredNamespaces {
    const MOST: usize = 4_096;

    pub fn learn(&mut self, control_records: Vec<Address>, snapshot: &Snapshot) {
        if self.0.len() >= Self::MOST {
            self.0.clear();
        }
        for record in control_records {
            match snapshot.records.get(&record) {
                Some(Some(_)) => self.0.insert(record),
                _ => self.0.remove(&record),
            };
        }
    }
}

/// How many of a gate's transactions in a row have met no refusal, no line and no surprise.
#[derive(Default)]
pub(super) struct Calm(u32);

impl Calm {
    /// After so many it is cheaper to read lines only when a step turns out to need them.
    const LONG: u32 = 64;

    pub fn is_long(&self) -> bool {
        self.0 >= Self::LONG
    }

    pub fn learn(&mut self, was_calm: bool) {
        self.0 = if was_calm {
            self.0.saturating_add(1)
        } else {
            0
        };
    }
}

impl Snapshot {
    pub fn shows_a_line(&self) -> bool {
        let has_waiters = |(_, floors): &(Record, Floors)| {
            let mut sets = SETS.iter().zip(floors);
            sets.any(|(set, floor)| *set == Set::Waiters && floor.is_some())
        };
        self.records.values().flatten().any(has_waiters)
    }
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
    pub fn expect(&mut self, request: &Request, is_calm: bool) {
        let step = &request.step;
        let is_shared = |rule: &KeyedRule| matches!(rule, KeyedRule::Lock(lock) if lock.shared);
        let meets_nobody = is_calm
            && matches!(step, Step::Admit(_) | Step::Renew { .. } | Step::Finish(_))
            && !step.rules().iter().any(is_shared);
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
                Kind::Controls | Kind::History => {
                    self.expect_written_row(record, step);
                    continue;
                }
                Kind::Lock | Kind::Semaphore | Kind::ObservedSemaphore => {
                    self.expect_row(record, Set::Holders, call.map(|id| &**id));
                    if !meets_nobody && !matches!(step, Step::Renew { .. } | Step::Finish(_)) {
                        self.expect_front((record, Set::Holders));
                    }
                }
                Kind::Ordered | Kind::Latest => self.expect_front((record, Set::Tickets)),
                Kind::Rate | Kind::Claim | Kind::Once | Kind::Pause => {}
                Kind::ObservedRate | Kind::RateRefusals | Kind::SemaphoreRefusals => {}
            }
            if meets_nobody {
                continue;
            } else if name.kind == Kind::Lock {
                self.expect_row(record, Set::Owners, owner.map(|id| &**id));
            }
            self.expect_row(record, Set::Waiters, call.map(|id| &**id));
            self.expect_front((record, Set::Waiters));
        }

        let ticket = match step {
            Step::Snooze { ticket, .. } | Step::Cancel { ticket, .. } => Some(ticket),
            _ => step.rules().iter().find_map(KeyedRule::ticket),
        };
        if let Some(ticket) = ticket {
            let line = Address::of(&request.namespace, &ticket.line());
            self.expect_row(line, Set::Tickets, Some(&ticket.id.to_compact_string()));
        }
    }

    /// Adds the records of controls that the steps read, and gives them. It adds their rows only
    /// where there were controls before, so that other namespaces do not pay for looking.
    pub fn expect_controls<'a>(
        &mut self,
        requests: impl Iterator<Item = &'a Request>,
        steered: &SteeredNamespaces,
    ) -> Vec<Address> {
        let mut records = BTreeMap::new();
        for request in requests.filter(|request| request.step.reads_controls()) {
            let address = || Address::of(&request.namespace, &CONTROLS);
            let record = *records.entry(&request.namespace).or_insert_with(address);
            let ids = match &request.step {
                Step::Admit(admit) if steered.0.contains(&record) => {
                    let steering = admit.steering.iter();
                    &steering
                        .flat_map(|it| control_ids(&it.guard, &admit.rules))
                        .collect()
                }
                Step::ReadControls { ids } => ids,
                _ => continue,
            };
            self.rows
                .extend(ids.iter().map(|id| record.row(CONTROL_ROWS, id)));
        }
        self.records.extend(records.values());
        records.into_values().collect()
    }

    fn expect_written_row(&mut self, record: Address, step: &Step) {
        match step {
            Step::SetControl { id, .. } | Step::LiftControl { id, .. } => {
                self.expect_row(record, CONTROL_ROWS, Some(id));
                self.expect_front((record, EXPIRY_ROWS));
            }
            Step::NoteRun(run) => {
                self.expect_row(record, RUN_ROWS, Some(&run.id));
                self.expect_front((record, RUN_ROWS));
            }
            _ => {}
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
