//! A control, as operators and refused callers see it.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{instant, millis, optional_millis, text};
use crate::base::{Every, FOREVER, Micros, duration, system_time};
use crate::protocol::{KnownControl, Target};

/// A suspension or an override that is in force.
///
/// It displays as one line, with names and the operator's words quoted and escaped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Control {
    /// What it does.
    pub kind: ControlKind,
    /// The key that it acts on, unless it suspends a guard.
    pub key: Option<String>,
    /// The guard that it suspends.
    pub guard: Option<String>,
    /// For an override of a semaphore, its limit.
    pub limit: Option<u64>,
    /// For an override of a rate, its limits.
    pub windows: Vec<WindowLimit>,
    /// Whether an override is a floor under callers' limits, and not a ceiling.
    pub raise: bool,
    /// Who set it.
    pub by: String,
    /// The operator's words.
    pub why: Option<String>,
    /// When it was set, by the store's clock.
    #[serde(serialize_with = "instant")]
    pub set_at: SystemTime,
    /// How long ago that was.
    #[serde(rename = "age_ms", serialize_with = "millis")]
    pub age: Duration,
    /// How much longer it lasts, or `None` if until it is lifted.
    #[serde(rename = "time_left_ms", serialize_with = "optional_millis")]
    pub time_left: Option<Duration>,
}

/// What a [`Control`] does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ControlKind {
    /// It refuses new calls.
    Suspension,
    /// It changes callers' limits.
    Override,
}

/// One limit of a rate's override.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct WindowLimit {
    /// The length of the windows that it applies to.
    #[serde(serialize_with = "text")]
    pub every: Every,
    /// Their limit.
    pub limit: u64,
}

impl Control {
    pub(crate) fn new(control: &KnownControl, now: Micros) -> Control {
        let (target, name) = Target::of_id(&control.id).unwrap_or((Target::Key, &control.id));
        let terms = &control.terms;
        let windows = terms.windows.iter().map(|(code, limit)| WindowLimit {
            every: Every::from_code(*code),
            limit: *limit as u64,
        });
        Control {
            kind: match target {
                Target::Guard | Target::Key => ControlKind::Suspension,
                Target::Semaphore | Target::Rate => ControlKind::Override,
            },
            key: (target != Target::Guard).then(|| name.to_owned()),
            guard: (target == Target::Guard).then(|| name.to_owned()),
            limit: terms.slots.map(|limit| limit as u64),
            windows: windows.collect(),
            raise: terms.raise,
            by: terms.by.to_string(),
            why: terms.why.as_deref().map(str::to_owned),
            set_at: system_time(control.since),
            age: duration(now - control.since),
            time_left: (control.until < FOREVER).then(|| duration(control.until - now)),
        }
    }

    /// Its key, or its guard's name.
    pub fn name(&self) -> &str {
        self.key.as_deref().or(self.guard.as_deref()).unwrap_or("")
    }

    /// Writes who set it, and why.
    pub(crate) fn write_author(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {:?}", self.by)?;
        self.why.iter().try_for_each(|why| write!(f, ": {why:?}"))
    }
}

impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, bound) = (self.name(), if self.raise { "least" } else { "most" });
        match (self.kind, self.limit) {
            (ControlKind::Suspension, _) if self.guard.is_some() => {
                write!(f, "guard {name:?} is suspended")?;
            }
            (ControlKind::Suspension, _) => write!(f, "key {name:?} is suspended")?,
            (ControlKind::Override, Some(limit)) => {
                write!(f, "semaphore {name:?} is overridden to at {bound} {limit}")?;
            }
            (ControlKind::Override, None) => {
                let show = |it: &WindowLimit| format!("{} per {}", it.limit, it.every);
                let limits = Vec::from_iter(self.windows.iter().map(show)).join(" and ");
                write!(
                    f,
                    "rate limit {name:?} is overridden to at {bound} {limits}"
                )?;
            }
        }
        if let Some(time_left) = self.time_left {
            let seconds = time_left.as_millis().div_ceil(1_000) as i64;
            write!(f, " for {:#}", jiff::SignedDuration::from_secs(seconds))?;
        }
        f.write_str(" ")?;
        self.write_author(f)
    }
}
