//! A short name for what an operator's action on a key would undo.

use crate::protocol::{Kind, Name, TicketView, View};
use crate::rules::PAGE;

/// It changes with who holds the key, its tickets, its success, its pause and its cool-down. It
/// stays through renewals, charges and the coming of waiters.
pub(crate) fn version_of(name: &Name, view: &View) -> String {
    // Renewals reorder them.
    let mut holders = Vec::from_iter(view.holders.iter().take(PAGE).map(|it| &it.call));
    holders.sort();
    let state_of = |it: &TicketView| {
        let runner = it.holder.as_ref().map(|holder| holder.since);
        (it.ticket.id, it.failed, runner, it.paused_until)
    };
    let tickets = Vec::from_iter(view.tickets.iter().take(PAGE).map(state_of));
    let failures = Vec::from_iter(view.failures.iter().map(|ticket| ticket.id));
    let newest = view.newest.as_ref().map(|(ticket, _)| ticket.id);
    let marked_until = (name.kind == Kind::Marker).then_some(view.keep_until);

    let lists = (
        holders,
        view.holder_count,
        tickets,
        view.ticket_count,
        failures,
        newest,
    );
    let ends = (
        marked_until,
        view.done_until,
        view.paused_until,
        view.cool_until,
    );
    let bytes =
        postcard::to_extend(&(lists, ends), Vec::new()).expect("numbers and text serialize");
    format!("{:08x}", crc32fast::hash(&bytes))
}
