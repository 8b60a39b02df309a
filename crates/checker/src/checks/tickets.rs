//! The order in which tickets run, and the ways in which they end.

use std::collections::BTreeMap;

use crate::call::Call;
use crate::calls::Calls;
use crate::{Entry, Event, Guarantee, How, Mode, Report, Time};

/// Each ticket is compared with this many before it, which is more than a line ever holds.
const COMPARED: usize = 64;

const NEVER: Time = Time::MAX;

/// The verdicts by which a delivery learns that its ticket is over.
const LAST_WORDS: [&str; 6] = [
    "ticket_done",
    "ticket_failed",
    "ticket_expired",
    "period_done",
    "once_done",
    "ordered_lock_chain_failed",
];

struct Ticket<'a> {
    name: &'a str,
    number: u64,
    mode: Mode,
    poison_pill_timeout: Time,
    asked_at: Time,
    issued_at: Time,
    deliveries: Vec<&'a Call<'a>>,
    /// The first instants from which it may have ended without failing, and may have failed.
    done_from: Time,
    failed_from: Time,
    /// The latest instants at which it is known to have been in line, and to have shown life.
    in_line_at: Time,
    alive_at: Time,
}

#[derive(Default)]
struct Line<'a> {
    /// In the order in which their issues were answered.
    tickets: Vec<Ticket<'a>>,
    /// When each issue was asked for, answered or not.
    issues: Vec<Time>,
    cancels: Vec<(Time, &'a str, bool)>,
}

pub(super) fn check<'a>(history: &'a [Entry], calls: &'a Calls<'a>, report: &mut Report) {
    for line in lines(history, calls).into_values() {
        let first_failure = line.tickets.iter().map(|ticket| ticket.failed_from).min();
        for (index, ticket) in line.tickets.iter().enumerate() {
            let before = &line.tickets[index.saturating_sub(COMPARED)..index];
            for earlier in before.iter().filter(|it| it.issued_at < ticket.asked_at) {
                check_order(earlier, ticket, report);
                check_chain(earlier, ticket, report);
            }
            check_number(ticket, &line.issues, report);
            check_verdicts(ticket, first_failure.unwrap_or(NEVER), report);
            if !ticket.is_known_to_be_over() {
                let detail = format!("{} neither ended nor expired", ticket.name);
                report.violated(Guarantee::Progress, detail);
            }
        }
    }
}

fn lines<'a>(history: &'a [Entry], calls: &'a Calls<'a>) -> BTreeMap<&'a str, Line<'a>> {
    let mut deliveries = calls.by_ticket();
    let mut lines = BTreeMap::<&str, Line>::new();
    let mut issues = BTreeMap::new();
    for Entry { at, event } in history {
        match event {
            Event::Issuing { issue, line } => {
                issues.insert(issue, (*at, line.as_str()));
                lines.entry(line).or_default().issues.push(*at);
            }
            Event::Issued {
                issue,
                ticket,
                number,
                mode,
                poison_pill_timeout,
            } => {
                let (asked_at, line) = issues[issue];
                let deliveries = deliveries.remove(ticket.as_str()).unwrap_or_default();
                lines.entry(line).or_default().tickets.push(Ticket {
                    name: ticket,
                    number: *number,
                    mode: *mode,
                    poison_pill_timeout: *poison_pill_timeout,
                    asked_at,
                    issued_at: *at,
                    deliveries: deliveries.into_iter().map(|(call, ())| call).collect(),
                    done_from: NEVER,
                    failed_from: NEVER,
                    in_line_at: asked_at,
                    alive_at: asked_at,
                });
            }
            Event::Cancelling {
                line,
                ticket,
                as_failed,
            } => {
                let cancels = &mut lines.entry(line).or_default().cancels;
                cancels.push((*at, ticket, *as_failed));
            }
            _ => {}
        }
    }
    for line in lines.values_mut() {
        line.issues.sort_unstable();
        line.tickets.sort_by_key(|ticket| ticket.issued_at);
        for ticket in &mut line.tickets {
            ticket.learn(&line.cancels);
        }
    }
    lines
}

impl Ticket<'_> {
    fn learn(&mut self, cancels: &[(Time, &str, bool)]) {
        for (at, _, as_failed) in cancels.iter().filter(|(_, name, _)| *name == self.name) {
            let from = if *as_failed {
                &mut self.failed_from
            } else {
                &mut self.done_from
            };
            *from = (*from).min(*at);
        }
        for call in &self.deliveries {
            let done_from = if self.may_have_been_skipped(call) {
                Some(call.called_at)
            } else {
                call.began(How::Success)
            };
            self.done_from = self.done_from.min(done_from.unwrap_or(NEVER));
            self.failed_from = self.failed_from.min(call.began_to_fail().unwrap_or(NEVER));

            let was_refused = call.denied_at("not_your_turn").is_some();
            if call.admitted_at.is_some() || was_refused {
                let in_line_at = call.last_known_hold().unwrap_or(call.called_at);
                self.in_line_at = self.in_line_at.max(in_line_at);
                self.alive_at = self.alive_at.max(call.called_at);
            }
        }
    }

    /// A skip ends a ticket, whether or not its caller hears of it.
    fn may_have_been_skipped(&self, call: &Call) -> bool {
        call.may_be_done_already()
            || call.denied_at("ordered_lock_chain_failed").is_some()
            || (call.is_in_doubt && self.mode == Mode::Strict)
    }

    /// From when it may have been passed over.
    fn dead_from(&self) -> Time {
        match self.mode {
            Mode::Halt => NEVER,
            _ => self.alive_at + self.poison_pill_timeout,
        }
    }

    /// The first instant at which it may have been out of the line.
    fn out_from(&self) -> Time {
        let failed_from = match self.mode {
            Mode::Halt => NEVER,
            _ => self.failed_from,
        };
        let out_from = self.done_from.min(failed_from).min(self.dead_from());
        out_from.max(self.in_line_at)
    }

    fn is_known_to_be_over(&self) -> bool {
        let has_heard = |call: &&Call| {
            call.denial
                .is_some_and(|it| LAST_WORDS.contains(&it.reason))
        };
        self.deliveries.iter().any(has_heard)
    }
}

fn check_order(earlier: &Ticket, later: &Ticket, report: &mut Report) {
    let admissions = later.deliveries.iter().filter_map(|call| call.admitted_at);
    if let Some(at) = admissions.min().filter(|at| *at < earlier.out_from()) {
        report.violated_unless_lost(
            Guarantee::TicketOrder,
            earlier.asked_at..=at.max(earlier.in_line_at + earlier.poison_pill_timeout),
            format!("{} ran at {at}, ahead of {}", later.name, earlier.name),
        );
    }
}

/// A strict line cannot have drained between a failure and a ticket that was already behind it.
fn check_chain(earlier: &Ticket, later: &Ticket, report: &mut Report) {
    if later.mode != Mode::Strict || later.issued_at > earlier.failed_from {
        return;
    }
    let has_failed = |call: &&Call| matches!(call.certain_ending(), Some((_, How::Failure)));
    let admissions = later.deliveries.iter().filter_map(|call| call.admitted_at);
    if earlier.deliveries.iter().any(has_failed)
        && let Some(at) = admissions.min()
    {
        report.violated_unless_lost(
            Guarantee::TicketOrder,
            earlier.asked_at..=at.max(earlier.in_line_at),
            format!("{} ran although {} had failed", later.name, earlier.name),
        );
    }
}

fn check_verdicts(ticket: &Ticket, first_failure: Time, report: &mut Report) {
    for call in &ticket.deliveries {
        let Some(denial) = call.denial else { continue };
        let has_cause_from = match denial.reason {
            "ticket_done" => ticket.done_from,
            "ticket_failed" => ticket.failed_from,
            "ticket_expired" => ticket.dead_from(),
            "ordered_lock_chain_failed" if ticket.mode == Mode::Strict => first_failure,
            "ordered_lock_chain_failed" => NEVER,
            _ => continue,
        };
        if denial.at < has_cause_from {
            report.violated_unless_lost(
                Guarantee::SkipHasCause,
                ticket.asked_at
                    ..=denial
                        .at
                        .max(ticket.in_line_at + ticket.poison_pill_timeout),
                format!("call {} got {} for {}", call.id, denial.reason, ticket.name),
            );
        }
    }
}

/// Each issue raises a line's numbers by one at most, however often it is sent.
fn check_number(ticket: &Ticket, issues: &[Time], report: &mut Report) {
    let Ticket { name, number, .. } = ticket;
    let asked = issues.partition_point(|at| *at <= ticket.issued_at) as u64;
    if *number > asked {
        let detail = format!("{name} has the number {number} after {asked} issues");
        report.violated(Guarantee::IssuedOnce, detail);
    }
}
