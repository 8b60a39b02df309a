//! What the clients share outside the store: the history, a job queue, and a guarded resource.

use std::collections::BTreeMap;

use fastrand::Rng;
use tollgate_checker::{Entry, Event, Id, Time};

use super::{Errand, Job, LINES, Message};

/// How far down a line deliveries reach, and so about how long it gets.
const DEPTH: usize = 3;

#[derive(Default)]
pub struct Desk {
    pub history: Vec<Entry>,
    /// Set when the faults are over. No new work is handed out from then on.
    pub is_draining: bool,
    jobs: Vec<Job>,
    retired: Vec<Job>,
    highest_fences: BTreeMap<String, u64>,
}

impl Job {
    fn id(&self) -> Id {
        match self {
            Job::Ticket { issue, .. } => *issue,
            Job::Resume { call, .. } => *call,
        }
    }

    fn shared_line(&self) -> Option<&str> {
        let Job::Ticket { ticket, .. } = self else {
            return None;
        };
        let mut lines = LINES.into_iter().map(|(line, _)| line);
        lines.find(|line| *line == ticket.key())
    }
}

impl Desk {
    pub fn record(&mut self, at: Time, event: Event) {
        self.history.push(Entry { at, event });
    }

    pub fn receive(&mut self, message: Message, now: Time) {
        match message {
            Message::Record(entry) => self.history.push(entry),
            Message::Write { call, key, fence } => {
                let highest = self.highest_fences.entry(key.clone()).or_default();
                let is_accepted = fence >= *highest;
                *highest = fence.max(*highest);
                self.record(
                    now,
                    Event::Wrote {
                        call,
                        key,
                        is_accepted,
                    },
                );
            }
            Message::Post(job) => self.jobs.push(job),
            Message::Retire(id) => {
                let done = self.jobs.extract_if(.., |job| job.id() == id);
                self.retired.extend(done);
            }
        }
    }

    pub fn errand(&self, rng: &mut Rng) -> Errand {
        if self.is_draining && self.jobs.is_empty() {
            return Errand::Close;
        }
        match rng.u8(0..114) {
            0..4 => Errand::Operate,
            _ if self.is_draining => {
                Errand::Deliver(self.jobs[rng.usize(..self.jobs.len())].clone())
            }
            4..7 => {
                let again = self.retired.iter().rev().nth(rng.usize(..10));
                again.cloned().map_or(Errand::Free, Errand::Deliver)
            }
            7..21 | 100..107 => self.delivery(None, rng).unwrap_or(Errand::Free),
            21..54 => {
                let (line, _) = LINES[rng.usize(..LINES.len())];
                let issue = || Errand::Issue { line: line.into() };
                self.delivery(Some(line), rng).unwrap_or_else(issue)
            }
            54..60 => Errand::BreakNewGround,
            60..62 => Errand::Steer,
            107.. => Errand::Request,
            _ => Errand::Free,
        }
    }

    fn delivery(&self, line: Option<&str>, rng: &mut Rng) -> Option<Errand> {
        let mut jobs = self.jobs.iter().filter(|job| job.shared_line() == line);
        let place = if rng.bool() { 0 } else { rng.usize(..DEPTH) };
        let job = match line {
            Some(_) => jobs.nth(place),
            // The newest, or most pauses would expire in a backlog.
            None => jobs.nth_back(place),
        };
        job.cloned().map(Errand::Deliver)
    }
}
