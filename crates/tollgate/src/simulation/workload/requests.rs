//! The requests of a latest: tickets that are posted as jobs, and calls that issue their own.

use tollgate_checker::{Event, Id, Rule, Time, Timing};

use super::api::Ticket;
use super::guards::Draft;
use super::lane::{Lane, within};
use super::work::{Request, Routine};
use super::{Host, Job, MILLISECOND, Message, SECOND};

const fn timing(debounce: Time, max_delay: Option<Time>, stop_older: bool) -> Timing {
    Timing {
        debounce,
        max_delay,
        stop_older,
    }
}

/// The keys that all clients share. Any other ends in one of them, and has its timing.
const LATESTS: [(&str, Timing); 4] = [
    ("newest", timing(0, None, false)),
    ("debounced", timing(300 * MILLISECOND, None, false)),
    ("stopping", timing(0, None, true)),
    ("protected", timing(SECOND, Some(2 * SECOND), true)),
];

pub(super) fn latest_rule(key: &str, ticket: Option<&Ticket>) -> Rule {
    let shared = LATESTS.iter().find(|(name, _)| key.ends_with(name));
    Rule::Latest {
        key: key.to_owned(),
        ticket: ticket.map(Ticket::to_string),
        timing: shared.expect("the key ends in a shared one").1,
    }
}

impl<H: Host> Lane<H> {
    pub(super) async fn request(&mut self) {
        let (key, _) = LATESTS[self.rng.usize(..LATESTS.len())];
        match self.rng.u8(0..8) {
            0..4 => drop(self.issue_request(key).await),
            4..7 => {
                let draft = self.any_draft(vec![latest_rule(key, None)]);
                self.call(Request::new(draft)).await;
            }
            // On a key of its own, nothing else can explain why the earlier one is skipped.
            _ => {
                let key = format!("new{}-{key}", self.new_id());
                self.issue_request(&key).await;
                if let Some(newer) = self.issue_request(&key).await.filter(|_| self.rng.bool()) {
                    self.cancel(&newer, false).await;
                }
            }
        }
    }

    async fn issue_request(&mut self, key: &str) -> Option<Ticket> {
        let (issue, patience) = (self.new_id(), self.patience());
        let guard = Draft::of(vec![latest_rule(key, None)]).build();
        let key = key.to_owned();
        self.record(Event::Requesting { issue, key });
        let issued = within(&self.host, patience, self.gate.issue(&guard, &())).await;
        let ticket = issued?.ok()?;
        self.post_request(issue, &ticket);
        Some(ticket)
    }

    pub(super) fn post_request(&self, issue: Id, ticket: &Ticket) {
        let (text, ticket) = (ticket.to_string(), ticket.clone());
        // The job first: killed in between, a client must not leave a known ticket undelivered.
        self.host.send(Message::Post(Job::Ticket { issue, ticket }));
        self.record(Event::Requested {
            issue,
            ticket: text,
        });
    }

    /// After the faults. Other lanes do the same, so any one call may be superseded.
    pub(super) async fn request_every_key(&mut self) {
        for (key, _) in LATESTS {
            let mut request = Request::new(Draft::of(vec![latest_rule(key, None)]));
            request.routine = Some(Routine {
                length: 0,
                kind: None,
                must_pass: false,
            });
            self.call(request).await;
        }
    }
}
