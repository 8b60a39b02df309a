//! Short names for what an operator's action would undo.

use std::ops::Deref;

use serde::Serialize;

use super::KeyStatus;
use crate::base::{Micros, Text};
use crate::protocol::{HolderView, Kind, Name, TicketView, View};
use crate::rules::PAGE;

/// A key's state as the command and the service give it.
#[doc(hidden)]
#[derive(Debug, Clone, Serialize)]
pub struct Versioned {
    #[serde(flatten)]
    pub status: KeyStatus,
    /// For an action that must do nothing if the key has changed since.
    pub version: String,
}

impl Versioned {
    pub(crate) fn new(name: &Name, view: View, now: Micros) -> Versioned {
        let version = version_of(name, &view);
        let status = KeyStatus::new(name, view, now);
        Versioned { status, version }
    }
}

impl Deref for Versioned {
    type Target = KeyStatus;

    fn deref(&self) -> &KeyStatus {
        &self.status
    }
}

/// The call alone would not do, since a request that is sent again may get a later lease.
pub(crate) fn lease_id(holder: &HolderView) -> String {
    format!("{}.{:x}", holder.call, holder.since)
}

/// The call, and when it took the lease.
pub(crate) fn lease_named(id: &str) -> Option<(Text, Micros)> {
    let (call, since) = id.rsplit_once('.')?;
    let since = Micros::from_str_radix(since, 16).ok()?;
    (!call.is_empty()).then(|| (call.into(), since))
}

/// It changes with who holds the key, its tickets, its success, its pause and its cool-down. It
/// stays through renewals, charges and the coming of waiters.
pub(crate) fn version_of(name: &Name, view: &View) -> String {
    // Renewals reorder them, so only a view that has them all gives a version that lasts.
    let is_whole = view.holders.len() as i64 == view.holder_count;
    let holders = view
        .holders
        .iter()
        .take(if is_whole { usize::MAX } else { PAGE });
    let mut holders = Vec::from_iter(holders.map(|it| (&it.call, it.since)));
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
