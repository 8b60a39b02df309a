//! What is done with a request outside any call.

use super::{RequestEnd, Requests};
use crate::base::{Micros, Text};
use crate::protocol::{Answer, Cancel, LatestTerms, TicketRef};
use crate::rules::cell::Cell;
use crate::rules::receipt;
use crate::rules::state::Txn;

/// Gives the request's id and number.
///
/// A call may be repeated for as long as it waits or runs, which can outlast a receipt. As a new
/// request it would supersede itself, or a newer one.
pub(in crate::rules) fn issue(
    txn: &mut Txn,
    origin: &Text,
    blank: &TicketRef,
    terms: LatestTerms,
) -> (i64, i64) {
    receipt::once_while_repeated(txn, origin, |txn| {
        let mut cell = Cell::<Requests>::open(txn, blank.line());
        let starter = &cell.kept.starter;
        let issued = match starter.origin == origin {
            true => (starter.id, starter.number),
            false => cell.add(txn, origin, blank, terms),
        };
        cell.close(txn);
        issued
    })
}

/// Says whether there was a request to cancel.
pub(in crate::rules) fn recall(txn: &mut Txn, origin: &Text, blank: &TicketRef) -> bool {
    let (id, number) = receipt::once(txn, origin, |_| (0, 0));
    let (mut cell, ticket) = (
        Cell::<Requests>::open(txn, blank.line()),
        blank.issued_as(id, number),
    );
    let is_found = !cell.kept.is_held_by(id, txn.now) && cell.find(txn, &ticket).is_some();
    if is_found {
        cell.end(txn, &ticket, RequestEnd::Withdrawn);
    }
    cell.close(txn);
    is_found
}

pub(in crate::rules) fn snooze(txn: &mut Txn, ticket: &TicketRef, delay: Micros) -> bool {
    let mut cell = Cell::<Requests>::open(txn, ticket.line());
    let is_found = cell.find(txn, ticket).is_some();
    if is_found {
        cell.kept.keep_for(ticket, txn.now + delay);
    }
    cell.close(txn);
    is_found
}

pub(in crate::rules) fn cancel(
    txn: &mut Txn,
    request: &Text,
    ticket: &TicketRef,
    how: Cancel,
) -> Answer {
    let mut cell = Cell::<Requests>::open(txn, ticket.line());
    let starter = &cell.kept.starter;
    let answer = match starter.claim.runner(txn.now) {
        Some(runner) if starter.id == ticket.id => Answer::Running(runner.clone()),
        _ => Answer::Found(receipt::once(txn, request, |txn| {
            let how = match how {
                Cancel::Done => RequestEnd::Cancelled,
                Cancel::Failed => RequestEnd::Failed,
                Cancel::Skip => RequestEnd::Served,
                Cancel::Withdraw => RequestEnd::Withdrawn,
            };
            let is_found = cell.find(txn, ticket).is_some();
            if is_found {
                cell.end(txn, ticket, how);
            }
            is_found
        })),
    };
    cell.close(txn);
    answer
}
