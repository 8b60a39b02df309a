//! Short ways to write a history.

use crate::Guarantee::*;
use crate::*;

pub const TERMS: Terms = Terms {
    store_timeout: 20,
    linger: 50,
    recovery: 30,
};

pub const LEASE: Lease = Lease {
    ttl: 40,
    is_renewable: true,
    max_hold: None,
};

#[derive(Default, Clone)]
pub struct History(pub Vec<Entry>);

pub fn lock() -> Rule {
    let (key, shared) = ("k".into(), false);
    Rule::Lock { key, shared }
}

pub fn shared_lock() -> Rule {
    let (key, shared) = ("k".into(), true);
    Rule::Lock { key, shared }
}

pub fn slots(weight: u64, limit: u64) -> Rule {
    let key = "k".into();
    Rule::Semaphore { key, limit, weight }
}

pub fn period() -> Rule {
    let (key, span) = ("k".into(), 100);
    Rule::Period { key, span }
}

/// The answer to a renewal, or with a fence to a repeated admission.
pub fn held(time_left: Time, fence: Option<u64>) -> Answer {
    Answer::Held {
        time_left: Some(time_left),
        fences: Vec::from_iter(fence.map(|fence| ("k".into(), fence))),
    }
}

pub fn ended(was_lost: bool) -> Answer {
    let paused = None;
    Answer::Ended { was_lost, paused }
}

pub fn rate(algorithm: Algorithm) -> Rule {
    rate_of(algorithm, 2)
}

pub fn rate_of(algorithm: Algorithm, limit: u64) -> Rule {
    Rule::Rate(Rate {
        key: "k".into(),
        algorithm,
        limit,
        span: 100,
        cost: 1,
    })
}

pub fn ticket(name: &str) -> Rule {
    let (line, ticket) = ("k".into(), name.into());
    Rule::Ticket { line, ticket }
}

impl History {
    pub fn at(mut self, at: Time, event: Event) -> History {
        self.0.push(Entry { at, event });
        self
    }

    /// A call is named by the instant at which it is made, and answered a tick later.
    pub fn called(self, at: Time, rule: Rule) -> History {
        let event = Event::Called {
            call: at as Id,
            client: 0,
            rules: vec![rule],
            lease: LEASE,
            head_start: 0,
            kind: PermitKind::InProcess,
            parent: None,
            resumes: None,
            must_pass: false,
        };
        self.at(at, event)
    }

    pub fn admitted(self, at: Time, rule: Rule, fence: u64, remaining: u64) -> History {
        let event = Event::Admitted {
            call: at as Id,
            fences: vec![("k".into(), fence)],
            bucket: Some(0),
            remaining: vec![("k".into(), remaining)],
        };
        self.called(at, rule).at(at + 1, event)
    }

    pub fn ended(self, call: Time, at: Time) -> History {
        self.holds(call, at, at + 9)
            .ended_as(call, at, How::Success, false)
    }

    pub fn holds(self, call: Time, at: Time, until: Time) -> History {
        let call = call as Id;
        self.at(at, Event::Holds { call, until })
    }

    pub fn ended_as(self, call: Time, at: Time, how: How, was_lost: bool) -> History {
        let call = call as Id;
        let finished = Event::Finished {
            call,
            is_recorded: true,
            was_lost,
        };
        self.at(at, Event::Ending { call, how })
            .at(at + 1, finished)
    }

    /// Changes what the latest call asked for.
    pub fn asking_for(
        mut self,
        change: impl FnOnce(&mut PermitKind, &mut Lease, &mut Vec<Rule>),
    ) -> History {
        for entry in self.0.iter_mut().rev() {
            if let Event::Called {
                kind, lease, rules, ..
            } = &mut entry.event
            {
                change(kind, lease, rules);
                break;
            }
        }
        self
    }

    pub fn with_head_start(mut self, of: Id, length: Time) -> History {
        for entry in &mut self.0 {
            if let Event::Called {
                call, head_start, ..
            } = &mut entry.event
                && *call == of
            {
                *head_start = length;
            }
        }
        self
    }

    /// Call 10 has a detached permit with a request id and the fence 1, which it holds to the end of its lease.
    pub fn detached(self, rule: Rule, terms: Lease) -> History {
        self.admitted(10, rule, 1, 2)
            .asking_for(|kind, lease, _| (*kind, *lease) = (PermitKind::Repeatable, terms))
            .holds(10, 11, 10 + terms.max_hold.unwrap_or(terms.ttl))
    }

    /// A request of call 10's.
    pub fn asked(self, at: Time, ask: Ask, answer: Answer) -> History {
        let call = 10;
        self.at(at, Event::Asking { call, ask })
            .at(at + 1, Event::Answered { call, answer })
    }

    /// A loss of call 10's.
    pub fn lost(self, at: Time, cause: Loss) -> History {
        self.at(at, Event::Lost { call: 10, cause })
    }

    pub fn released(self, asked_at: Time) -> History {
        let key = "k".into();
        self.at(asked_at + 1, Event::Released { key, asked_at })
    }

    /// Call 10 is told at each of `times` that it waits, and then goes.
    pub fn waited(self, rule: Rule, times: &[Time], is_first: bool) -> History {
        let reason = match rule {
            Rule::Lock { .. } => "lock_held",
            _ => "semaphore_full",
        };
        let waiting = Event::Waiting {
            call: 10,
            reason: reason.into(),
            key: "k".into(),
            is_first,
        };
        let report = |history: History, at: &Time| history.at(*at, waiting.clone());
        let history = times.iter().fold(self.called(10, rule), report);
        history.at(99, Event::GaveUp { call: 10 })
    }

    pub fn store_failed(self, at: Time) -> History {
        let call = at as Id;
        self.called(at, lock())
            .at(at + 1, Event::StoreFailed { call })
            .at(at + 1, Event::GaveUp { call })
    }

    pub fn flood(self, at: Time, until: Time) -> History {
        self.at(at, Event::Flood { until })
    }

    pub fn ran(self, from: Time, to: Time, rule: Rule) -> History {
        self.admitted(from, rule, from as u64, 0).ended(from, to)
    }

    pub fn denied(self, at: Time, rule: Rule, reason: &str) -> History {
        let event = Event::Denied {
            call: at as Id,
            reason: reason.into(),
            key: "k".into(),
            bucket: Some(0),
        };
        self.called(at, rule).at(at + 1, event)
    }

    pub fn issuing(self, at: Time) -> History {
        let (issue, line) = (at as Id, "k".into());
        self.at(at, Event::Issuing { issue, line })
    }

    pub fn issued(self, at: Time, name: &str, number: u64) -> History {
        let issued = Event::Issued {
            issue: at as Id,
            ticket: name.into(),
            number,
            mode: Mode::Lenient,
            poison_pill_timeout: 100,
        };
        self.issuing(at).at(at + 1, issued)
    }

    pub fn fault(self, at: Time, may_lose_writes: bool) -> History {
        let event = Event::Fault {
            name: "fault".into(),
            client: None,
            until: at + 1,
            may_lose_writes,
        };
        self.at(at, event)
    }

    /// Leaves out what needs a whole run's ending.
    pub fn violations(&self) -> Vec<Guarantee> {
        let violations = check(&self.0, TERMS).violations.into_iter();
        let found = violations.map(|finding| finding.guarantee);
        found
            .filter(|it| ![Progress, NothingLeft].contains(it))
            .collect()
    }
}
