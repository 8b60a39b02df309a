//! A latest's requests, with what can be known of each.

use std::collections::BTreeMap;

use crate::call::Call;
use crate::calls::Calls;
use crate::disturbances::Disturbances;
use crate::{Entry, Event, How, Id, Terms, Time, Timing};

pub(crate) const NEVER: Time = Time::MAX;

pub(crate) struct Ticket<'a> {
    /// Of its issue, or of the call that issued it for itself.
    pub id: Id,
    pub asked_at: Time,
    /// When it is known to have been issued.
    pub issued_at: Time,
    /// It is not issued after this.
    pub issued_by: Time,
    /// It reached a caller, who had it delivered until it was over.
    pub has_job: bool,
    /// From when it may have been cancelled, and when it is known to have been.
    pub cancelled_from: Time,
    pub cancelled_at: Time,
    /// From when it may have been cancelled as failed.
    failed_from: Time,
    /// Resumes too.
    pub deliveries: Vec<&'a Call<'a>>,
}

#[derive(Default)]
pub(crate) struct Requests<'a> {
    /// In the order of asking.
    pub tickets: Vec<Ticket<'a>>,
    /// It is unknown if the key was never called.
    pub timing: Option<Timing>,
}

impl<'a> Ticket<'a> {
    fn asked(id: Id, asked_at: Time, issued_by: Time) -> Ticket<'a> {
        Ticket {
            id,
            asked_at,
            issued_at: NEVER,
            issued_by,
            has_job: false,
            cancelled_from: asked_at,
            cancelled_at: NEVER,
            failed_from: NEVER,
            deliveries: Vec::new(),
        }
    }

    fn of(call: &Call) -> Ticket<'a> {
        let mut ticket = Ticket::asked(call.id, call.called_at, call.silent_from);
        if let Some(at) = call.answered_at() {
            (ticket.issued_at, ticket.cancelled_from) = (at, NEVER);
        }
        ticket
    }

    pub fn is_surely_newer_than(&self, other: &Ticket) -> bool {
        self.asked_at > other.issued_by.max(other.issued_at)
    }

    pub fn may_be_newer_than(&self, other: &Ticket) -> bool {
        self.id != other.id && self.issued_by >= other.asked_at
    }

    /// From when it may have been skipped as superseded, whether or not its caller heard so.
    pub fn skipped_from(&self) -> Time {
        let may_be_skipped = |call: &&&Call| {
            let was_repeated = !call.requests.is_empty() && call.was_lost != Some(false);
            call.is_in_doubt || was_repeated || call.denied_at("superseded").is_some()
        };
        let skipped = self.deliveries.iter().filter(may_be_skipped);
        skipped.map(|call| call.called_at).min().unwrap_or(NEVER)
    }

    /// Until when it is known to have superseded earlier ones.
    pub fn stands_until(&self) -> Time {
        self.cancelled_from.min(self.skipped_from())
    }

    /// From when it may have been served.
    pub fn served_from(&self) -> Time {
        let served_from = |call: &&Call| match call.may_be_done_already() {
            true => Some(call.called_at),
            false => call.began(How::Success),
        };
        let instants = self.deliveries.iter().filter_map(served_from);
        instants.min().unwrap_or(NEVER)
    }

    /// From when it may have ended without a run of its own.
    pub fn ended_from(&self) -> Time {
        let may_end_it = |call: &&&Call| call.may_be_done_already();
        let ending = self.deliveries.iter().filter(may_end_it);
        let instants = ending.map(|call| call.called_at);
        instants.fold(self.failed_from, Time::min)
    }

    pub fn started_at(&self) -> Time {
        let admissions = self.deliveries.iter().filter_map(|call| call.admitted_at);
        admissions.min().unwrap_or(NEVER)
    }
}

/// By key.
pub(crate) fn requests<'a>(
    history: &'a [Entry],
    calls: &'a Calls<'a>,
    terms: Terms,
) -> BTreeMap<&'a str, Requests<'a>> {
    let groups = calls.by_latest();
    let (mut keys, mut tickets) = (BTreeMap::<&str, Requests>::new(), BTreeMap::new());
    for (key, group) in &groups {
        for (call, (ticket, timing)) in group {
            keys.entry(key).or_default().timing = Some(*timing);
            if ticket.is_none() && call.resumes.is_none() {
                tickets.insert(call.id, (*key, Ticket::of(call)));
            }
        }
    }
    let ids = note_tickets(history, terms, &mut tickets);
    for &(call, (ticket, _)) in groups.values().flatten() {
        let mut first = call;
        while let Some(paused) = first.resumes {
            first = calls.get(paused);
        }
        // A client may be killed after it has posted a job, and before it writes its ticket down.
        let id = ticket.map_or(Some(&first.id), |ticket| ids.get(ticket));
        if let Some((_, ticket)) = id.and_then(|id| tickets.get_mut(id)) {
            ticket.deliveries.push(call);
        }
    }
    for (key, ticket) in tickets.into_values() {
        keys.entry(key).or_default().tickets.push(ticket);
    }
    for requests in keys.values_mut() {
        requests.tickets.sort_by_key(|ticket| ticket.asked_at);
    }
    keys
}

/// Gives each ticket's id by its text.
fn note_tickets<'a>(
    history: &'a [Entry],
    terms: Terms,
    tickets: &mut BTreeMap<Id, (&'a str, Ticket<'a>)>,
) -> BTreeMap<&'a str, Id> {
    let disturbances = Disturbances::of_anyone(history, terms).all;
    let mut ids = BTreeMap::new();
    for &Entry { at, ref event } in history {
        match event {
            Event::Requesting { issue, key } => {
                let issued_by = disturbances.end_of_calm(at, at, 2 * terms.store_timeout);
                tickets.insert(*issue, (key, Ticket::asked(*issue, at, issued_by)));
            }
            Event::Requested { issue, ticket } => {
                ids.insert(ticket.as_str(), *issue);
                let (_, ticket) = tickets.get_mut(issue).expect("it was asked for");
                if ticket.issued_at == NEVER {
                    (ticket.issued_at, ticket.issued_by) = (at, at);
                }
                (ticket.has_job, ticket.cancelled_from) = (true, NEVER);
            }
            _ => {}
        }
    }
    for &Entry { at, ref event } in history {
        if let Event::Cancelling { ticket, .. } | Event::Cancelled { ticket } = event
            && let Some((_, ticket)) = ids.get(ticket.as_str()).and_then(|id| tickets.get_mut(id))
        {
            ticket.cancelled_from = ticket.cancelled_from.min(at);
            match event {
                Event::Cancelling {
                    as_failed: true, ..
                } => ticket.failed_from = ticket.failed_from.min(at),
                Event::Cancelled { .. } => ticket.cancelled_at = ticket.cancelled_at.min(at),
                _ => {}
            }
        }
    }
    ids
}
