//! The ordered lock: a ticket runs only when all before it have ended.
//!
//! A ticket is a row from its issue to its end, and then a record of how it ended. One with
//! neither was passed over or forgotten, and is rejected loudly.
//!
//! Tickets decide the order here. The line of waiters only says whom to wake.

use compact_str::ToCompactString;
use serde::{Deserialize, Serialize};

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::line::WaitLine;
use super::open::{Loaded, Open, verdict_on_ticket};
use super::state::{PAGE, Row, Set, Txn};
use crate::base::{FOREVER, Micros, Reason, Text};
use crate::protocol::*;

/// The earliest failures are kept, since the first one decides who is skipped.
const KEPT_FAILURES: usize = 16;

/// A ticket that has not ended. Its row is named and ranked by its id.
#[derive(Debug, Serialize, Deserialize)]
struct TicketRow {
    number: i64,
    terms: TicketTerms,
    issued_at: Micros,
    alive_at: Micros,
    /// It has failed under `halt`, and keeps its turn.
    failed: bool,
    claim: Claim,
}

impl TicketRow {
    /// From when it counts as dead, or `None` if it is never passed over.
    fn silent_from(&self) -> Option<Micros> {
        let timed_out = self.alive_at + self.terms.poison_pill_timeout;
        (self.terms.mode != Mode::Halt).then(|| timed_out.max(self.claim.busy_until()))
    }

    /// How long others must go on asking once it is silent, in case it is only in a backlog.
    fn grace(&self) -> Micros {
        self.terms.poison_pill_timeout / 10
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum How {
    Done,
    Failed,
    ChainFailed,
}

#[derive(Debug, Serialize, Deserialize)]
struct Ended {
    how: How,
    /// The request that ended it, whose resend must hear the same as it would have.
    by: Text,
}

#[derive(Debug, Serialize, Deserialize)]
struct FailedTicket {
    id: i64,
    number: i64,
    terms: TicketTerms,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Tickets {
    last_number: i64,
    queued: i64,
    /// How many of the queued tickets halt, which keeps the line from expiring.
    halting: i64,
    /// Sorted by id.
    failures: Vec<FailedTicket>,
    /// When a later ticket first asked while the first was silent.
    asked_at: Option<Micros>,
    keep_until: Micros,
}

impl Kept for Tickets {
    fn wake(&self, txn: &mut Txn, line: &mut WaitLine) {
        let first = txn
            .first_rows::<TicketRow>(&line.name, Set::Tickets, 1)
            .pop();
        let last_to_wake = match first {
            None => FOREVER,
            Some(first) if first.value.claim.busy_until() > txn.now => first.rank - 1,
            Some(first) => first.rank,
        };
        line.wake_while(txn, |waiter| waiter.rank <= last_to_wake);
    }

    fn needed_until(&self) -> Micros {
        if self.halting > 0 {
            return FOREVER;
        }
        self.keep_until
    }

    fn reset(&mut self, txn: &mut Txn, name: &Name) {
        txn.state.clear_rows(name, Set::Tickets);
        *self = Tickets::default();
    }

    fn describe(&self, txn: &mut Txn, name: &Name, rows: usize, view: &mut View) {
        view.ticket_count = self.queued;
        for row in txn.first_rows::<TicketRow>(name, Set::Tickets, rows) {
            let queued = row.value;
            view.tickets.push(TicketView {
                ticket: TicketRef::new(name.key.clone(), row.rank, queued.number, queued.terms),
                issued_at: queued.issued_at,
                alive_at: queued.alive_at,
                failed: queued.failed,
                holder: queued.claim.holder(txn.now),
                paused_until: queued.claim.paused_until(txn.now),
            });
        }
        for failure in &self.failures {
            let ticket =
                TicketRef::new(name.key.clone(), failure.id, failure.number, failure.terms);
            view.failures.push(ticket);
        }
    }
}

impl Cell<Tickets> {
    fn find(&self, txn: &mut Txn, ticket: &TicketRef) -> Option<Row<TicketRow>> {
        if self.kept.queued <= 0 {
            return None;
        }
        txn.row(self.name(), Set::Tickets, &ticket.id.to_compact_string())
    }

    /// Saves a ticket with a sign of life, and keeps the line for as long as it needs.
    fn save_alive(&mut self, txn: &mut Txn, row: &mut Row<TicketRow>) {
        let queued = &mut row.value;
        queued.alive_at = queued.alive_at.max(txn.now);
        let paused_until = queued.claim.paused_until(txn.now).unwrap_or(0);
        let idle_from = queued.alive_at.max(paused_until);
        let needed_until = (idle_from + queued.terms.ttl).max(queued.claim.busy_until());
        self.kept.keep_until = self.kept.keep_until.max(needed_until);
        txn.put_row(self.name(), Set::Tickets, row);
    }

    fn remove(&mut self, txn: &mut Txn, row: &Row<TicketRow>) {
        txn.state.remove_row(self.name(), Set::Tickets, &row.id);
        let tickets = &mut self.kept;
        tickets.queued -= 1;
        tickets.halting -= i64::from(row.value.terms.mode == Mode::Halt);
        tickets.keep_until = tickets.keep_until.max(txn.now + row.value.terms.ttl);
        if tickets.queued <= 0 {
            *tickets = Tickets::default();
        }
        self.line.must_wake = true;
    }

    fn end(&mut self, txn: &mut Txn, mut row: Row<TicketRow>, how: How, by: &str) {
        let TicketRow { number, terms, .. } = row.value;
        if how == How::Failed && terms.mode == Mode::Halt {
            row.value.failed = true;
            self.save_alive(txn, &mut row);
            self.line.must_wake = true;
            return;
        }
        if how == How::Failed {
            let id = row.rank;
            let failures = &mut self.kept.failures;
            let place = failures.partition_point(|failure| failure.id < id);
            failures.insert(place, FailedTicket { id, number, terms });
            failures.truncate(KEPT_FAILURES);
        }
        self.remove(txn, &row);
        let ticket = TicketRef::new(self.name().key.clone(), row.rank, number, terms);
        record_ending(txn, &ticket, how, by);
    }

    /// Passes over the dead tickets before `id`, and refuses if a live one is left.
    fn reach(&mut self, txn: &mut Txn, id: i64, is_check: bool) -> Result<(), Obstacle> {
        let mut rows = txn.first_rows::<TicketRow>(self.name(), Set::Tickets, 1);
        if rows.first().is_some_and(|first| self.is_dead(txn, first)) {
            rows = txn.first_rows(self.name(), Set::Tickets, PAGE);
        }
        for row in &rows {
            if row.rank >= id {
                return Ok(());
            }
            if !self.is_dead(txn, row) {
                return Err(self.blocked_by(txn, &row.value, is_check));
            }
            if !is_check {
                self.remove(txn, row);
            }
        }
        txn.dead_rows_remain |= !is_check && !rows.is_empty();
        Err(Reason::NotYourTurn.into())
    }

    fn is_dead(&self, txn: &Txn, row: &Row<TicketRow>) -> bool {
        match (row.value.silent_from(), self.kept.asked_at) {
            (Some(silent_from), Some(asked_at)) => {
                silent_from <= asked_at && asked_at + row.value.grace() <= txn.now
            }
            _ => false,
        }
    }

    /// Refuses for the sake of `first`, and starts its grace if it has gone silent.
    fn blocked_by(&mut self, txn: &Txn, first: &TicketRow, is_check: bool) -> Obstacle {
        let look_again_at = first.silent_from().map(|silent_from| {
            if silent_from > txn.now {
                return silent_from;
            }
            let earlier_ask = self.kept.asked_at.filter(|at| *at >= silent_from);
            let asked_at = earlier_ask.unwrap_or(txn.now);
            if !is_check {
                self.kept.asked_at = Some(asked_at);
            }
            asked_at + first.grace()
        });
        Obstacle {
            holder: first.claim.runner(txn.now).cloned(),
            look_again_at,
            ..Reason::NotYourTurn.into()
        }
    }
}

fn record_ending(txn: &mut Txn, ticket: &TicketRef, how: How, by: &str) {
    let ended = Ended { how, by: by.into() };
    txn.put(&ticket.ending(), &ended, txn.now + ticket.terms.ttl);
}

/// Returns the new ticket's id and number.
pub(super) fn issue(txn: &mut Txn, key: &Text, terms: TicketTerms) -> (i64, i64) {
    let mut cell = Cell::<Tickets>::open(txn, Kind::Ordered.of(key.clone()));
    let id = txn.state.next_fence(cell.name(), txn.now);
    cell.kept.last_number += 1;
    cell.kept.queued += 1;
    cell.kept.halting += i64::from(terms.mode == Mode::Halt);
    let number = cell.kept.last_number;
    let mut row = Row {
        id: id.to_compact_string(),
        rank: id,
        value: TicketRow {
            number,
            terms,
            issued_at: txn.now,
            alive_at: txn.now,
            failed: false,
            claim: Claim::default(),
        },
    };
    cell.save_alive(txn, &mut row);
    cell.close(txn);
    (id, number)
}

pub(super) fn snooze(txn: &mut Txn, ticket: &TicketRef, delay: Micros) -> bool {
    let mut cell = Cell::<Tickets>::open(txn, ticket.line());
    let Some(mut row) = cell.find(txn, ticket) else {
        return false;
    };
    row.value.alive_at = row.value.alive_at.max(txn.now + delay);
    cell.save_alive(txn, &mut row);
    cell.close(txn);
    true
}

pub(super) fn cancel(txn: &mut Txn, request: &Text, ticket: &TicketRef, how: Cancel) -> Answer {
    let mut cell = Cell::<Tickets>::open(txn, ticket.line());
    let found = match cell.find(txn, ticket) {
        Some(mut row) => {
            if let Some(runner) = row.value.claim.runner(txn.now) {
                return Answer::Running(runner.clone());
            }
            row.value.claim = Claim::default();
            let how = match how {
                Cancel::Failed => How::Failed,
                Cancel::Done | Cancel::Skip | Cancel::Withdraw => How::Done,
            };
            cell.end(txn, row, how, request);
            true
        }
        None => {
            let failures = &mut cell.kept.failures;
            let index = failures.iter().position(|failure| failure.id == ticket.id);
            if let (Cancel::Skip, Some(index)) = (how, index) {
                failures.remove(index);
                cell.line.must_wake = true;
                record_ending(txn, ticket, How::Failed, request);
            }
            txn.get::<Ended>(&ticket.ending())
                .is_some_and(|ended| ended.by == request)
        }
    };
    cell.close(txn);
    Answer::Found(found)
}

pub(super) type OpenTicket<'a> = Loaded<'a, TicketRule, Tickets>;

impl OpenTicket<'_> {
    fn row(&self, txn: &mut Txn) -> Option<Row<TicketRow>> {
        self.cell.find(txn, &self.rule.ticket)
    }

    fn after_the_end(&self, txn: &mut Txn, call: &str) -> Reason {
        let Some(ended) = txn.get::<Ended>(&self.rule.ticket.ending()) else {
            return Reason::TicketExpired;
        };
        match ended.how {
            How::ChainFailed if ended.by == call => Reason::OrderedLockChainFailed,
            How::Done | How::ChainFailed => Reason::TicketDone,
            How::Failed => Reason::TicketFailed,
        }
    }
}

impl Open for OpenTicket<'_> {
    fn taken_at(&mut self, txn: &mut Txn, call: &str) -> Option<Micros> {
        self.row(txn)?.value.claim.taken_at(txn.now, call)
    }

    fn judge(&mut self, txn: &mut Txn, admit: &AdmitStep) -> Result<(), Obstacle> {
        let Some(row) = &mut self.row(txn) else {
            return Err(self.after_the_end(txn, &admit.call).into());
        };
        if !admit.check {
            self.cell.save_alive(txn, row);
        }
        self.cell.reach(txn, row.rank, admit.check)?;
        if !admit.check {
            // The line moves, so tickets that were silent behind this one get a grace of their own.
            self.cell.kept.asked_at = None;
        }
        let queued = &row.value;
        queued.claim.judge(txn.now, admit, Reason::TicketRunning)?;

        let first_failure = self.cell.kept.failures.first();
        if admit.is_resume() || first_failure.is_none_or(|failure| failure.id > row.rank) {
            return Ok(());
        }
        match queued.terms.mode {
            Mode::Lenient => Ok(()),
            Mode::Strict => Err(Reason::OrderedLockChainFailed.into()),
            Mode::Halt => Err(Reason::NotYourTurn.into()),
        }
    }

    fn note_life(&mut self, txn: &mut Txn) {
        if let Some(row) = &mut self.row(txn) {
            self.cell.save_alive(txn, row);
        }
    }

    fn conclude(&mut self, txn: &mut Txn, call: &Text, reason: Reason) {
        let how = match verdict_on_ticket(reason) {
            _ if reason == Reason::OrderedLockChainFailed => How::ChainFailed,
            Some(Ending::Success) => How::Done,
            Some(_) => How::Failed,
            None => return,
        };
        let now = txn.now;
        if let Some(row) = self
            .row(txn)
            .filter(|row| row.value.claim.busy_until() <= now)
        {
            self.cell.end(txn, row, how, call);
        }
    }

    fn take(&mut self, txn: &mut Txn, admit: &AdmitStep, _: &mut Grant) {
        if let Some(row) = &mut self.row(txn) {
            row.value.claim.take(txn.now, admit, self.rule.lease.ttl);
            self.cell.save_alive(txn, row);
        }
    }

    fn renew(&mut self, txn: &mut Txn, _: &str, lease: LeaseTerms) {
        if let Some(row) = &mut self.row(txn) {
            row.value.claim.renew(txn.now, lease.ttl);
            self.cell.save_alive(txn, row);
        }
    }

    fn end(&mut self, txn: &mut Txn, call: &str, ending: &Ending) {
        let ticket = &self.rule.ticket;
        let Some(mut row) = self.row(txn) else {
            // It was passed over while it ran, but now there is a record that its work was done.
            if *ending == Ending::Success && txn.live_record(&ticket.ending()).is_none() {
                record_ending(txn, ticket, How::Done, call);
            }
            return;
        };
        let had_lease = row.value.claim.end(txn.now, call, ending);
        match ending {
            Ending::Success if !row.value.claim.is_run_by_another(txn.now, call) => {
                self.cell.end(txn, row, How::Done, call);
            }
            Ending::Failure => self.cell.end(txn, row, How::Failed, call),
            _ if had_lease => {
                self.cell.save_alive(txn, &mut row);
                self.cell.line.must_wake = true;
            }
            _ => {}
        }
    }
}
