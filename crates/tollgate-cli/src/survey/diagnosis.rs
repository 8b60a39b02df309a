//! Why a key would or would not let work through, in words.

use std::time::Duration;

use serde::Serialize;
use tollgate::status::{KeyStatus, LatestStatus, Line, TicketState, Usage};
use tollgate::{Algorithm, Ticket};

use crate::output::duration;

/// A job is often in its queue for a moment before its ticket shows a sign of life.
const USUAL_DELIVERY: Duration = Duration::from_secs(30);

/// The most urgent comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// It needs a person.
    Stuck,
    /// It keeps work out, and may pass by itself.
    Blocked,
    Busy,
    Fine,
    Idle,
}

/// How work can be held up although no call is waiting.
#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    Halted,
    /// Tickets are behind one that is paused, or has not been delivered.
    Stalled,
    Unserved,
}

#[derive(Clone, Serialize)]
pub struct Diagnosis {
    pub tone: Tone,
    pub state: &'static str,
    pub why: String,
    #[serde(skip)]
    pub trouble: Option<Trouble>,
}

/// Whether somebody waits for it or is stuck on it. A key that is only held is not in the way.
pub fn holds_work_up(key: &KeyStatus) -> bool {
    key.waiter_count > 0 || Diagnosis::of(key).trouble.is_some()
}

/// The failures that keep a ticket in line from running. A lenient line goes on after one.
pub fn blocking_failures(line: &Line) -> impl Iterator<Item = &Ticket> {
    line.failed.iter().filter(|failed| {
        let mut later = line.tickets.iter().filter(|it| it.number > failed.number());
        later.any(|it| it.ticket.heeds_failures())
    })
}

impl Diagnosis {
    pub fn new(tone: Tone, state: &'static str, why: impl Into<String>) -> Diagnosis {
        Diagnosis {
            tone,
            state,
            why: why.into(),
            trouble: None,
        }
    }

    fn with(mut self, trouble: Option<Trouble>) -> Diagnosis {
        self.trouble = trouble;
        self
    }

    pub fn of(key: &KeyStatus) -> Diagnosis {
        let own = of_rule(key);
        if key.waiter_count == 0 || own.tone <= Tone::Blocked {
            return own;
        }
        let (state, why) = match key.waiters.first() {
            Some(first) if !first.blocked => {
                let other = first.waits_for.as_deref().unwrap_or("another key");
                let why = format!("It keeps room for a call that is waiting for {other}.");
                ("Reserved", why)
            }
            _ if key.rate_limit.is_some() || key.semaphore.is_some() => {
                let why = "The first in line needs more than is left.";
                ("Too little room", why.to_owned())
            }
            _ => (own.state, own.why),
        };
        Diagnosis::new(Tone::Blocked, state, why)
    }

    /// What needs a person still comes first.
    pub fn suspended(self) -> Diagnosis {
        if self.tone == Tone::Stuck {
            return self;
        }
        let why = "An operator holds new work back. Running work goes on.";
        Diagnosis::new(Tone::Blocked, "Suspended", why)
    }
}

fn of_rule(key: &KeyStatus) -> Diagnosis {
    let is_held = key.holder_count > 0;
    if let Some(usage) = &key.rate_limit {
        of_rate(usage)
    } else if let Some(it) = &key.period {
        of_success(&it.bucket, it.done, it.paused, is_held)
    } else if let Some(it) = &key.once {
        of_success("this key", it.done, it.paused, is_held)
    } else if let Some(latest) = &key.latest {
        of_latest(latest, is_held)
    } else if let Some(line) = &key.ordered_lock {
        of_line(line)
    } else {
        of_leases(key)
    }
}

fn of_leases(key: &KeyStatus) -> Diagnosis {
    let (state, why) = match (&key.semaphore, key.holders.first()) {
        (_, None) => return Diagnosis::new(Tone::Idle, "Free", ""),
        _ if key.holders.iter().all(|holder| holder.revoked) => (
            "Released",
            "It is free once its holders stop or their leases end.".into(),
        ),
        (Some(slots), _) if slots.in_use < slots.limit => {
            let free = slots.limit - slots.in_use;
            (
                "In use",
                format!("{free} of {} slots are free.", slots.limit),
            )
        }
        (Some(_), _) => ("Full", "Nothing starts until a holder finishes.".into()),
        (None, Some(it)) if it.shared => {
            ("Shared", "Exclusive calls wait for every holder.".into())
        }
        (None, Some(_)) => (
            "Held",
            "Nothing else runs until its holder finishes.".into(),
        ),
    };
    // With others waiting, these are the reason, which `Diagnosis::of` then leaves as it is.
    let is_reason = key.waiters.iter().any(|it| it.blocked) && state != "In use";
    let tone = if is_reason { Tone::Blocked } else { Tone::Busy };
    Diagnosis::new(tone, state, why)
}

fn of_rate(usage: &Usage) -> Diagnosis {
    if let Some(left) = usage.cool_down {
        let why = format!("It refuses everyone for {} more.", duration(left));
        return Diagnosis::new(Tone::Blocked, "Cooling down", why);
    }
    let spent = usage.windows.iter().filter(|window| window.remaining == 0);
    let Some(last) = spent.max_by_key(|window| window.reset_after) else {
        return Diagnosis::new(Tone::Fine, "Has room", "");
    };
    let when = match last.algorithm {
        Algorithm::Fixed => "in",
        _ => "within",
    };
    let (limit, every, left) = (last.limit, last.every, duration(last.reset_after));
    let why = format!("{limit} per {every}. It has room {when} {left}.");
    Diagnosis::new(Tone::Blocked, "Used up", why)
}

fn paused(left: Duration) -> Diagnosis {
    let why = format!("A paused run keeps it for up to {}.", duration(left));
    Diagnosis::new(Tone::Blocked, "Paused", why)
}

/// Of a period's bucket, or a once.
fn of_success(what: &str, is_done: bool, pause: Option<Duration>, is_held: bool) -> Diagnosis {
    if is_done {
        Diagnosis::new(
            Tone::Fine,
            "Done",
            format!("Further runs for {what} are skipped."),
        )
    } else if is_held {
        Diagnosis::new(
            Tone::Busy,
            "Running",
            format!("Other runs for {what} are refused."),
        )
    } else {
        pause.map_or(Diagnosis::new(Tone::Idle, "Open", ""), paused)
    }
}

fn of_latest(latest: &LatestStatus, is_held: bool) -> Diagnosis {
    if is_held {
        let why = "A newer request runs after this one has ended.";
        return Diagnosis::new(Tone::Busy, "Running", why);
    }
    match (latest.paused, latest.debouncing, latest.pending) {
        (Some(left), ..) => paused(left),
        (_, Some(left), _) => {
            let why = format!("The newest request may start in {}.", duration(left));
            Diagnosis::new(Tone::Busy, "Debouncing", why)
        }
        (.., Some(age)) if latest.unserved => {
            let age = duration(age);
            let why = format!("No success for {age}. Its job is queued, has failed or is lost.");
            Diagnosis::new(Tone::Blocked, "Unserved", why).with(Some(Trouble::Unserved))
        }
        (.., Some(_)) => {
            let why = "The newest request waits for another rule.";
            Diagnosis::new(Tone::Busy, "Waiting", why)
        }
        _ => Diagnosis::new(Tone::Fine, "Nothing pending", ""),
    }
}

fn of_line(line: &Line) -> Diagnosis {
    let Some(first) = line.tickets.first() else {
        return Diagnosis::new(Tone::Idle, "Empty", "");
    };
    let name = format!("Ticket {}", first.number);
    let (behind, stalled) = match line.ticket_count.saturating_sub(1) {
        0 => (String::new(), None),
        count => (format!(", with {count} behind it"), Some(Trouble::Stalled)),
    };
    let halted = |state, why| Diagnosis::new(Tone::Stuck, state, why).with(Some(Trouble::Halted));
    if first.state == TicketState::Failed {
        return halted(
            "Halted",
            format!("{name} failed{behind}. Run it again or skip it."),
        );
    }
    if let Some(failed) = blocking_failures(line).next() {
        let number = failed.number();
        let why = format!("Ticket {number} failed. No later one runs until that is cleared.");
        return halted("Chain failed", why);
    }
    match first.state {
        TicketState::Running => {
            Diagnosis::new(Tone::Busy, "Running", format!("{name} is running{behind}."))
        }
        TicketState::Paused => {
            let why = format!("{name} is paused{behind}.");
            Diagnosis::new(Tone::Blocked, "Paused", why).with(stalled)
        }
        _ if first.silent >= USUAL_DELIVERY => {
            let silent = duration(first.silent);
            let why = format!("{name} is next{behind}, but has been silent for {silent}.");
            Diagnosis::new(Tone::Blocked, "Not delivered", why).with(stalled)
        }
        _ => Diagnosis::new(Tone::Busy, "Moving", format!("{name} is next{behind}.")),
    }
}
