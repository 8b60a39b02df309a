//! The checks, one file to a family of guarantees.

mod fences;
mod leases;
mod once;
mod progress;
mod rates;
mod tickets;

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
    once::check(calls, report);
    tickets::check(history, calls, report);
    progress::check(history, calls, report);
}
