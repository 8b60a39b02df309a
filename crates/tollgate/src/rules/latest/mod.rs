//! Latest wins: of a key's requests, only the newest starts, and one runs at a time.
//!
//! A request is a row from its issue until it ends or is skipped. So a superseded one is restored
//! merely by being the newest row again. How the others ended follows from a few ids.
//!
//! Requests decide who runs. The line of waiters only says whom to wake.

mod running;
mod steps;

use compact_str::ToCompactString;
use serde::{Deserialize, Serialize};

pub(super) use running::OpenRequest;
pub(super) use steps::{cancel, issue, recall, snooze};

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::line::WaitLine;
use super::state::{Row, Set, Txn};
use crate::base::{FOREVER, Micros, Reason, Text};
use crate::protocol::*;

/// Its row is named by its id and ranked by that negated, so that the newest is first.
#[derive(Debug, Serialize, Deserialize)]
struct RequestRow {
    number: i64,
    ttl: Micros,
    terms: LatestTerms,
    issued_at: Micros,
    /// The receipt under which it was issued.
    origin: Text,
}

impl Row<RequestRow> {
    fn request_id(&self) -> i64 {
        -self.rank
    }
}

/// The request that started last.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Starter {
    id: i64,
    number: i64,
    origin: Text,
    stop_older: bool,
    /// Its run has been told to stop, which holds even if the newer request is cancelled.
    was_stopped: bool,
    claim: Claim,
}

/// An id is 0 where there is no such request.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Requests {
    first_id: i64,
    last_id: i64,
    last_number: i64,
    /// The newest that has succeeded, that has failed, and that was skipped as superseded.
    served: i64,
    failed: i64,
    skipped: i64,
    protected: i64,
    /// When the first request since the last success came.
    unserved_since: Option<Micros>,
    keep_until: Micros,
    starter: Starter,
}

impl Requests {
    /// The newest request, unless it or a newer one has run its course.
    fn newest(&self, txn: &mut Txn, name: &Name) -> Option<Row<RequestRow>> {
        self.unserved_since?;
        let first = txn.first_rows::<RequestRow>(name, Set::Tickets, 1).pop();
        first.filter(|row| row.request_id() > self.served.max(self.failed))
    }

    /// When `max_delay` runs out.
    fn due_at(&self, request: &RequestRow) -> Micros {
        let both = self.unserved_since.zip(request.terms.max_delay);
        both.map_or(FOREVER, |(since, max_delay)| since + max_delay)
    }

    /// When its debounce is over.
    fn ready_at(&self, request: &RequestRow) -> Micros {
        (request.issued_at + request.terms.debounce).min(self.due_at(request))
    }

    fn is_held_by(&self, id: i64, now: Micros) -> bool {
        self.starter.id == id && self.starter.claim.busy_until() > now
    }

    /// Whether the starter must make way.
    fn is_stopped_by(&self, newest: Option<&Row<RequestRow>>) -> bool {
        let starter = &self.starter;
        let stops = |newest: &Row<RequestRow>| {
            let is_wanted = starter.stop_older || newest.value.terms.stop_older;
            is_wanted && newest.request_id() > starter.id
        };
        starter.id != self.protected && newest.is_some_and(stops)
    }

    /// A paused run that is to be stopped has nothing running, so it is in nobody's way.
    fn is_free(&self, newest: Option<&Row<RequestRow>>, now: Micros) -> bool {
        let claim = &self.starter.claim;
        claim.busy_until() <= now || (claim.runner(now).is_none() && self.is_stopped_by(newest))
    }

    /// The verdict on a request that is neither the newest nor protected.
    fn verdict_on_other(&self, id: i64, newest: Option<&Row<RequestRow>>) -> Reason {
        let newest_id = newest.map_or(0, Row::request_id);
        if id == self.served {
            Reason::TicketDone
        } else if id == self.failed {
            Reason::TicketFailed
        } else if id == self.skipped || id < newest_id.max(self.served).max(self.failed) {
            Reason::Superseded
        } else if (self.first_id..=self.last_id).contains(&id) {
            Reason::TicketDone
        } else {
            Reason::TicketExpired
        }
    }

    fn keep_for(&mut self, ticket: &TicketRef, idle_from: Micros) {
        let idle_from = idle_from.max(self.starter.claim.busy_until());
        self.keep_until = self.keep_until.max(idle_from + ticket.terms.ttl);
    }
}

impl Kept for Requests {
    /// Every change comes after this, so the newest is still the one that was when `max_delay` ran out.
    fn tidy(&mut self, txn: &mut Txn, line: &mut WaitLine) {
        if self.protected == 0
            && let Some(newest) = self.newest(txn, &line.name)
            && self.due_at(&newest.value) <= txn.now
        {
            self.protected = newest.request_id();
        }
    }

    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        let (newest, now) = (self.newest(txn, &line.name), txn.now);
        let is_free = self.is_free(newest.as_ref(), now);
        line.wake_where(txn, |waiter| {
            let (id, may_start) = (waiter.rank, is_free && waiter.value.blocked);
            match &newest {
                _ if self.is_held_by(id, now) => false,
                _ if id == self.protected => may_start,
                Some(newest) if id == newest.request_id() => {
                    may_start && self.ready_at(&newest.value) <= now
                }
                _ => true,
            }
        });
    }

    fn needed_until(&self) -> Micros {
        self.keep_until
    }

    fn reset(&mut self, txn: &mut Txn, name: &Name) {
        txn.state.clear_rows(name, Set::Tickets);
        *self = Requests::default();
    }

    fn describe(&self, txn: &mut Txn, name: &Name, _: usize, view: &mut View) {
        self.starter.claim.show(txn.now, view);
        view.unserved_since = self.unserved_since;
        view.newest = self.newest(txn, name).map(|row| {
            let request = &row.value;
            let blank = TicketRef::request(name.key.clone(), request.ttl, request.terms);
            let ticket = blank.issued_as(row.request_id(), request.number);
            (ticket, self.ready_at(request))
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
enum RequestEnd {
    Served,
    Failed,
    Skipped,
    Cancelled,
    /// As cancelled, but its work is still wanted.
    Withdrawn,
}

impl Cell<Requests> {
    fn find(&self, txn: &mut Txn, ticket: &TicketRef) -> Option<Row<RequestRow>> {
        self.kept.unserved_since?;
        txn.row(self.name(), Set::Tickets, &ticket.id.to_compact_string())
    }

    fn newest(&self, txn: &mut Txn) -> Option<Row<RequestRow>> {
        self.kept.newest(txn, self.name())
    }

    fn has_one_to_start(&self, txn: &mut Txn) -> bool {
        let newest = self.newest(txn);
        newest.is_some_and(|row| !self.kept.is_held_by(row.request_id(), txn.now))
    }

    fn end(&mut self, txn: &mut Txn, ticket: &TicketRef, how: RequestEnd) {
        if let Some(row) = self.find(txn, ticket) {
            txn.state.remove_row(self.name(), Set::Tickets, &row.id);
        }
        let how = match how {
            // That leaves the key unserved.
            RequestEnd::Withdrawn if !self.has_one_to_start(txn) => RequestEnd::Skipped,
            how => how,
        };
        let (kept, id) = (&mut self.kept, ticket.id);
        if kept.starter.id == id && kept.starter.claim.runner(txn.now).is_none() {
            kept.starter.claim = Claim::default();
        }
        if kept.protected == id {
            kept.protected = 0;
        }
        match how {
            // If a newer one has started since, `max_delay` goes on counting for that.
            RequestEnd::Served if id > kept.served && id >= kept.starter.id => {
                (kept.served, kept.protected) = (id, 0);
                kept.unserved_since = kept.unserved_since.map(|_| txn.now);
            }
            RequestEnd::Served => kept.served = kept.served.max(id),
            RequestEnd::Failed => kept.failed = kept.failed.max(id),
            RequestEnd::Skipped => kept.skipped = kept.skipped.max(id),
            RequestEnd::Cancelled | RequestEnd::Withdrawn => {}
        }
        kept.keep_for(ticket, txn.now);
        self.line.must_wake = true;
        self.drop_outdated(txn);
    }

    /// Once no request can start, the rows that are left are of jobs that may never come.
    fn drop_outdated(&mut self, txn: &mut Txn) {
        if self.kept.protected != 0 || self.newest(txn).is_some() {
            return;
        }
        txn.state.clear_rows(self.name(), Set::Tickets);
        let kept = &mut self.kept;
        if kept.served >= kept.failed.max(kept.skipped) {
            kept.unserved_since = None;
        }
    }

    /// Gives the new request's id and number.
    fn add(
        &mut self,
        txn: &mut Txn,
        origin: &Text,
        blank: &TicketRef,
        terms: LatestTerms,
    ) -> (i64, i64) {
        let id = txn.state.next_fence(self.name(), txn.now);
        let kept = &mut self.kept;
        if kept.first_id == 0 {
            kept.first_id = id;
        }
        (kept.last_id, kept.last_number) = (id, kept.last_number + 1);
        kept.unserved_since.get_or_insert(txn.now);
        kept.keep_for(blank, txn.now + terms.debounce);
        let row = Row {
            id: id.to_compact_string(),
            rank: -id,
            value: RequestRow {
                number: kept.last_number,
                ttl: blank.terms.ttl,
                terms,
                issued_at: txn.now,
                origin: origin.clone(),
            },
        };
        txn.put_row(self.name(), Set::Tickets, &row);
        self.line.must_wake = true;
        (id, row.value.number)
    }
}
