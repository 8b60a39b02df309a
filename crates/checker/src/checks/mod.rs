//! The checks, one file to a family of guarantees.

mod controls;
mod endings;
mod fences;
mod floods;
mod latest;
mod leases;
mod losses;
mod once;
mod progress;
mod rates;
mod repeats;
mod tickets;
mod waiters;

use crate::calls::Calls;
use crate::{Entry, Report, Terms};

pub(crate) fn all<'a>(
    history: &'a [Entry],
    calls: &'a Calls<'a>,
    terms: Terms,
    report: &mut Report,
) {
    leases::check(calls, terms.linger, report);
    fences::check(history, calls, report);
    rates::check(calls, report);
    endings::check(calls, report);
    once::check(calls, terms, report);
    latest::check(history, calls, terms, report);
    tickets::check(history, calls, report);
    losses::check(calls, report);
    repeats::check(calls, report);
    waiters::check(history, calls, terms, report);
    controls::check(calls, terms, report);
    floods::check(history, calls, terms, report);
    progress::check(history, calls, report);
}
