//! Of a latest's requests, a superseded one never starts, and the newest does.

use std::collections::BTreeMap;

use super::endings::stays_paused;
use crate::call::Call;
use crate::calls::Calls;
use crate::requests::{NEVER, Requests, Ticket, requests};
use crate::{Entry, Guarantee, How, Loss, Report, Terms, Time, Timing};

struct Key<'a> {
    name: &'a str,
    tickets: Vec<Ticket<'a>>,
    timing: Timing,
}

pub(super) fn check<'a>(
    history: &'a [Entry],
    calls: &'a Calls<'a>,
    terms: Terms,
    report: &mut Report,
) {
    // A cancel ends a paused request, and so does the late success of an earlier delivery.
    let mut ended_from = BTreeMap::new();
    for (name, Requests { tickets, timing }) in requests(history, calls, terms) {
        let Some(timing) = timing else { continue };
        let key = Key {
            name,
            tickets,
            timing,
        };
        for ticket in &key.tickets {
            for call in &ticket.deliveries {
                ended_from.insert(call.id, ticket.cancelled_from.min(ticket.served_from()));
                key.check_start(ticket, call, report);
                key.check_stop(ticket, call, report);
                key.check_verdict(ticket, call, report);
            }
        }
        key.newest_runs(report);
    }
    let mut patient = calls.by_latest();
    patient.retain(|_, group| group.iter().all(|(_, (_, timing))| !timing.stop_older));
    let ended_from = |call: &Call| ended_from.get(&call.id).copied().unwrap_or(NEVER);
    stays_paused("latest", &patient, ended_from, report);
}

impl Key<'_> {
    /// The requests that are known to have superseded `ticket` from before `from` until after `to`.
    fn standing_over(
        &self,
        ticket: &Ticket,
        from: Time,
        to: Time,
    ) -> impl Iterator<Item = &Ticket<'_>> {
        let later = self
            .tickets
            .partition_point(|it| !it.is_surely_newer_than(ticket));
        let in_time = self.tickets[later..]
            .iter()
            .take_while(move |it| it.asked_at < from);
        in_time.filter(move |it| it.issued_at < from && it.stands_until() > to)
    }

    fn check_start(&self, ticket: &Ticket, call: &Call, report: &mut Report) {
        let (Some(at), None) = (call.admitted_at, call.resumes) else {
            return;
        };
        report.count("starts of a request checked");
        let (id, name, has_protection) = (call.id, self.name, self.timing.max_delay.is_some());
        let mut newer = self.standing_over(ticket, call.called_at, at);
        if let Some(newer) = newer.find(|it| !has_protection || it.started_at() < call.called_at) {
            report.violated_unless_lost(
                Guarantee::LatestWins,
                ticket.asked_at..=at,
                format!(
                    "call {id} started on {name:?} after the request {}",
                    newer.id
                ),
            );
        }
        if !has_protection && at < ticket.asked_at + self.timing.debounce {
            let detail = format!("call {id} started on {name:?} within its debounce");
            report.violated(Guarantee::LatestWins, detail);
        }
    }

    fn check_stop(&self, ticket: &Ticket, call: &Call, report: &mut Report) {
        let (id, name, timing) = (call.id, self.name, self.timing);
        if let Some((at, _)) = call.losses.iter().find(|it| it.1 == Loss::Superseded) {
            report.count("stopped runs checked");
            let is_cause = |it: &Ticket| it.may_be_newer_than(ticket) && it.asked_at <= *at;
            if !timing.stop_older || !(self.tickets.iter().any(is_cause) || call.may_hold_twice()) {
                report.violated_unless_lost(
                    Guarantee::SkipHasCause,
                    ticket.asked_at..=*at,
                    format!("call {id} was stopped on {name:?} by no newer request"),
                );
            }
        }
        let Some(until) = call.promised_until else {
            return;
        };
        let renewed_at = until - call.lease.ttl;
        // A request needs nobody out of its way once it or a newer one has ended without a run.
        let wants_to_run = |it: &&Ticket| {
            let mut ended = self
                .tickets
                .iter()
                .filter(|other| other.ended_from() <= until);
            !ended.any(|other| other.id == it.id || other.may_be_newer_than(it))
        };
        if timing.stop_older
            && timing.max_delay.is_none()
            && let Some(newer) = self
                .standing_over(ticket, renewed_at, until)
                .find(wants_to_run)
        {
            report.violated_unless_lost(
                Guarantee::LeaseEnds,
                ticket.asked_at..=until,
                format!("call {id} kept {name:?} after the request {}", newer.id),
            );
        }
    }

    fn check_verdict(&self, ticket: &Ticket, call: &Call, report: &mut Report) {
        let Some(denial) = call.denial else { return };
        let has_failed = |it: &&Call| it.began(How::Failure).is_some_and(|at| at <= denial.at);
        let is_cancelled = ticket.cancelled_from <= denial.at;
        let has_cause = match denial.reason {
            "superseded" => self.may_be_superseded(ticket, denial.at),
            "ticket_done" => {
                is_cancelled || ticket.served_from().min(ticket.skipped_from()) <= denial.at
            }
            "ticket_failed" => is_cancelled || ticket.deliveries.iter().any(has_failed),
            "ticket_expired" => false,
            "debouncing" => call.called_at < ticket.issued_by + self.timing.debounce,
            _ => true,
        };
        if !has_cause {
            report.violated_unless_lost(
                Guarantee::SkipHasCause,
                ticket.asked_at..=denial.at,
                format!("call {} got {} on {:?}", call.id, denial.reason, self.name),
            );
        }
    }

    /// A newer request is no cause if it was cancelled before this one could have been skipped.
    fn may_be_superseded(&self, ticket: &Ticket, at: Time) -> bool {
        let skipped_from = ticket.skipped_from();
        let is_cause = |newer: &Ticket| {
            let may_count = newer.cancelled_at >= skipped_from || newer.started_at() < NEVER;
            newer.may_be_newer_than(ticket) && newer.asked_at <= at && may_count
        };
        // In a period's next bucket, the repeat of a call issues another request.
        let issues_twice = |call: &&Call| call.id == ticket.id && call.may_hold_twice();
        self.tickets.iter().any(is_cause) || ticket.deliveries.iter().any(issues_twice)
    }

    /// Any of the requests that overlap the last one may be the newest.
    fn newest_runs(&self, report: &mut Report) {
        let Some(last) = self.tickets.last() else {
            return;
        };
        let candidates = self
            .tickets
            .iter()
            .filter(|it| it.issued_by >= last.asked_at);
        let is_live = |ticket: &Ticket| {
            let is_patient = |call: &&Call| !call.is_in_doubt && call.id == ticket.id;
            let has_caller = ticket.has_job || ticket.deliveries.iter().any(is_patient);
            has_caller && ticket.cancelled_from == NEVER
        };
        if !candidates.clone().all(is_live) {
            return;
        }
        report.count("newest requests checked");
        if candidates
            .clone()
            .all(|it| it.started_at().min(it.served_from()) == NEVER)
        {
            let first_asked_at = candidates
                .map(|it| it.asked_at)
                .min()
                .unwrap_or(last.asked_at);
            report.violated_unless_lost(
                Guarantee::NewestRuns,
                first_asked_at..=NEVER,
                format!("the newest request of {:?} never ran", self.name),
            );
        }
    }
}
