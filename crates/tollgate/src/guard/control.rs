//! Controls, as an operator orders them.

use std::time::Duration;

use super::RateLimit;
use crate::base::{Every, InvalidInput, Micros, Text, invalid, limits, parse};
use crate::protocol::{ControlTerms, Target};

/// What every control has.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Order {
    target: Target,
    name: String,
    length: Option<Duration>,
    why: Option<String>,
    by: Option<String>,
}

/// A control whose settings are within the limits.
pub(crate) struct CheckedControl {
    pub id: Text,
    pub terms: ControlTerms,
    pub length: Option<Micros>,
}

impl Order {
    fn new(target: Target, name: impl Into<String>) -> Order {
        Order {
            target,
            name: name.into(),
            length: None,
            why: None,
            by: None,
        }
    }

    /// `process` stands for whoever gave the order, unless that says.
    fn check(&self, process: &str) -> Result<CheckedControl, InvalidInput> {
        let id = control_id(self.target, &self.name)?;
        // A form or a script passes an empty text for none.
        let given = |what, text: &Option<String>| {
            let text = text.as_deref().filter(|text| !text.trim().is_empty());
            let checked = text.map(|text| limits::check_key(what, text).map(|()| Text::from(text)));
            checked.transpose()
        };
        let check_length = |length| limits::check_length("a control's duration", length);
        Ok(CheckedControl {
            id,
            terms: ControlTerms {
                by: given("a control's `by`", &self.by)?.unwrap_or_else(|| user_of(process)),
                why: given("a control's `why`", &self.why)?,
                raise: false,
                slots: None,
                windows: Vec::new(),
            },
            length: self.length.map(check_length).transpose()?,
        })
    }
}

pub(crate) fn control_id(target: Target, name: &str) -> Result<Text, InvalidInput> {
    let what = match target {
        Target::Guard => "a guard's name",
        Target::Key | Target::Semaphore | Target::Rate => "a key",
    };
    limits::check_key(what, name)?;
    Ok(target.id(name))
}

/// `user@host:pid`. Under sudo, the user who typed the command says more than `root`.
fn user_of(process: &str) -> Text {
    let mut names = ["SUDO_USER", "USER", "LOGNAME"].into_iter();
    match names.find_map(|name| std::env::var(name).ok().filter(|user| limits::is_key(user))) {
        Some(user) => compact_str::format_compact!("{user}@{process}"),
        None => process.into(),
    }
}

macro_rules! order_settings {
    () => {
        /// Has it end by itself after `length`. Otherwise it lasts until it is lifted.
        pub fn lasting(mut self, length: Duration) -> Self {
            self.order.length = Some(length);
            self
        }

        /// Says why, in up to 1,024 bytes. Refused callers and `status` show it.
        pub fn why(mut self, words: impl Into<String>) -> Self {
            self.order.why = Some(words.into());
            self
        }

        /// Says who sets it. The default is `user@host:pid`.
        pub fn by(mut self, who: impl Into<String>) -> Self {
            self.order.by = Some(who.into());
            self
        }
    };
}

/// An order to refuse new calls, for [`Gate::suspend`](crate::Gate::suspend).
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Suspension {
    order: Order,
}

impl Suspension {
    /// Of the calls that name exactly `key`, under any rule.
    pub fn key(key: impl Into<String>) -> Suspension {
        let order = Order::new(Target::Key, key);
        Suspension { order }
    }

    /// Of the calls of the guard with this name, and not of those that extend it.
    pub fn guard(name: impl Into<String>) -> Suspension {
        let order = Order::new(Target::Guard, name);
        Suspension { order }
    }

    order_settings!();

    pub(crate) fn check(&self, process: &str) -> Result<CheckedControl, InvalidInput> {
        self.order.check(process)
    }
}

/// A ceiling on every caller's limit for one key, for [`Gate::set_override`](crate::Gate::set_override).
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Override {
    order: Order,
    slots: Option<u64>,
    windows: Vec<(u64, Every)>,
    raise: bool,
}

impl Override {
    /// Of a semaphore's limit.
    pub fn semaphore(key: impl Into<String>, limit: u64) -> Override {
        Override {
            order: Order::new(Target::Semaphore, key),
            slots: Some(limit),
            windows: Vec::new(),
            raise: false,
        }
    }

    /// Of a rate's windows of the given lengths. A ceiling adds a fixed window in UTC for a caller
    /// that has none of that length.
    pub fn rate(
        key: impl Into<String>,
        windows: impl IntoIterator<Item = (u64, Every)>,
    ) -> Override {
        Override {
            order: Order::new(Target::Rate, key),
            slots: None,
            // One past the limit is enough to refuse a list, however long it is.
            windows: windows.into_iter().take(limits::MAX_WINDOWS + 1).collect(),
            raise: false,
        }
    }

    /// Reads a limit as the command does: `5` is a semaphore's, and `50/min,1000/day` a rate's.
    pub fn parse(key: impl Into<String>, limit: &str) -> Result<Override, InvalidInput> {
        let is_rate = limit.contains('/') || limit.split_whitespace().count() > 1;
        match is_rate {
            true => Ok(Override::rate(key, parse::rates(limit)?)),
            false => Ok(Override::semaphore(key, parse::count(limit)?)),
        }
    }

    /// Makes it a floor instead, as for a tenant's larger budget. A caller's limit of 0 stays 0.
    pub fn raise(mut self, raise: bool) -> Override {
        self.raise = raise;
        self
    }

    order_settings!();

    pub(crate) fn check(&self, process: &str) -> Result<CheckedControl, InvalidInput> {
        let mut control = self.order.check(process)?;
        let check_slots = |limit| limits::check_count("a semaphore's limit", limit);
        control.terms.raise = self.raise;
        control.terms.slots = self.slots.map(check_slots).transpose()?;
        if self.slots.is_none() {
            control.terms.windows = self.checked_windows()?;
        }
        let window_limits = control.terms.windows.iter().map(|(_, limit)| limit);
        if self.raise
            && window_limits
                .chain(&control.terms.slots)
                .all(|limit| *limit == 0)
        {
            return Err(invalid!("a raised limit of 0 would change nothing"));
        }
        Ok(control)
    }

    fn checked_windows(&self) -> Result<Vec<(i64, i64)>, InvalidInput> {
        if self.windows.is_empty() {
            return Err(invalid!("a rate's override needs a window"));
        }
        for (index, (_, every)) in self.windows.iter().enumerate() {
            let mut earlier = self.windows[..index].iter();
            if earlier.any(|(_, other)| other.span() == every.span()) {
                return Err(invalid!("the override has two limits per {every}"));
            }
        }
        let windows = RateLimit::of(self.windows.clone()).check()?.windows;
        Ok(windows
            .iter()
            .map(|it| (it.shape.period, it.shape.limit))
            .collect())
    }
}
