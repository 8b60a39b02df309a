//! The rules that bound how much runs over time.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rule::{Checked, settings};
use crate::calendar::Calendar;
use crate::limits::{self, MAX_WINDOWS, Text};
use crate::protocol::{RateRule, Shape, Window};
use crate::{Every, InvalidInput};

/// How a rate limit's windows are metered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Algorithm {
    /// At most the limit in each calendar bucket. Twice that can pass around a boundary.
    #[default]
    Fixed,
    /// At most the limit in any span of that length. It may refuse for a 64th of the span longer.
    Sliding,
    /// Evenly spaced, apart from a [burst](RateLimit::burst).
    Paced,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Algorithm::Fixed => "fixed",
            Algorithm::Sliding => "sliding",
            Algorithm::Paced => "paced",
        })
    }
}

/// One or more windows, such as 3 a second and 100 a minute, in all of which a cost must fit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct RateLimit {
    windows: Vec<(u64, Every)>,
    algorithm: Algorithm,
    burst: u64,
    cost: u64,
    zone: Option<String>,
    wait: Duration,
}

impl RateLimit {
    /// One fixed window in UTC, with a cost of 1 and no waiting. A limit of 0 refuses everything.
    pub fn new(limit: u64, every: impl Into<Every>) -> RateLimit {
        RateLimit {
            windows: vec![(limit, every.into())],
            algorithm: Algorithm::Fixed,
            burst: 1,
            cost: 1,
            zone: None,
            wait: Duration::ZERO,
        }
    }

    /// Adds a window, up to 16 in all.
    pub fn and(mut self, limit: u64, every: impl Into<Every>) -> RateLimit {
        self.windows.push((limit, every.into()));
        self
    }

    /// Each window's limit and length.
    pub fn windows(&self) -> &[(u64, Every)] {
        &self.windows
    }

    #[cfg(feature = "policy")]
    pub(crate) fn with_limit(mut self, window: usize, limit: u64) -> RateLimit {
        self.windows[window].0 = limit;
        self
    }

    /// The IANA time zone whose calendar fixed windows follow.
    pub fn zone(mut self, name: impl Into<String>) -> RateLimit {
        self.zone = Some(name.into());
        self
    }

    /// The value of [`Self::zone`].
    pub fn get_zone(&self) -> &str {
        self.zone.as_deref().unwrap_or("UTC")
    }

    settings! {
        /// How the windows are metered.
        algorithm / get_algorithm: Algorithm;
        /// How much may pass at once when [paced](Algorithm::Paced). The default is 1.
        burst / get_burst: u64;
        /// What a call is charged, which [`Context::settle`](crate::Context::settle) can correct.
        cost / get_cost: u64;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
    }

    pub(super) fn check(&self) -> Result<RateRule, InvalidInput> {
        if self.burst != 1 && self.algorithm != Algorithm::Paced {
            return Err(InvalidInput::new(format!(
                "a burst needs the paced algorithm, but this rate limit is {}",
                self.algorithm
            )));
        }
        let mut rule = RateRule {
            key: Text::default(),
            windows: Vec::with_capacity(self.windows.len()),
        };
        for (limit, every) in &self.windows {
            let calendar = Calendar::new(*every, self.zone.as_deref())?;
            let needs_calendar = self.algorithm == Algorithm::Fixed && !calendar.is_regular();
            rule.add(Window {
                shape: Shape {
                    algorithm: self.algorithm,
                    period: every.code(),
                    span: every.span(),
                    limit: limits::check_count("a rate's limit", *limit)?,
                    burst: limits::check_positive("a burst", self.burst)?,
                },
                cost: limits::check_count("a cost", self.cost)?,
                bounds: None,
                calendar: needs_calendar.then_some(calendar),
            })?;
        }
        Ok(rule)
    }
}

impl RateRule {
    pub(super) fn add(&mut self, window: Window) -> Result<(), InvalidInput> {
        let is_same = |other: &Window| other.shape.shares_usage_with(&window.shape);
        if self.windows.iter().any(is_same) {
            return Err(InvalidInput::new(format!(
                "one key has two {} windows per {}; give each thing that is counted its own key",
                window.shape.algorithm,
                Every::from_code(window.shape.period),
            )));
        }
        if self.windows.len() == MAX_WINDOWS {
            return Err(InvalidInput::new(format!(
                "one key has too many windows; it may have {MAX_WINDOWS}"
            )));
        }
        self.windows.push(window);
        Ok(())
    }
}

/// A use of the rate limit that is [registered](crate::Gate::register_rate_limit) under a name.
///
/// The name is its key, and it is looked up at each call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct NamedRateLimit {
    name: String,
    cost: Option<u64>,
    wait: Option<Duration>,
}

impl NamedRateLimit {
    /// A use with the registered limit's own cost and wait.
    pub fn new(name: impl Into<String>) -> NamedRateLimit {
        NamedRateLimit {
            name: name.into(),
            cost: None,
            wait: None,
        }
    }

    /// The name under which the limit is registered.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a call is charged.
    pub fn cost(mut self, cost: u64) -> NamedRateLimit {
        self.cost = Some(cost);
        self
    }

    /// The value of [`Self::cost`], if it was set.
    pub fn get_cost(&self) -> Option<u64> {
        self.cost
    }

    /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
    pub fn wait(mut self, wait: Duration) -> NamedRateLimit {
        self.wait = Some(wait);
        self
    }

    /// The value of [`Self::wait`], if it was set.
    pub fn get_wait(&self) -> Option<Duration> {
        self.wait
    }

    pub(super) fn check(&self) -> Result<Checked, InvalidInput> {
        limits::check_key("a rate limit's name", &self.name)?;
        let cost = self.cost.map(|cost| limits::check_count("a cost", cost));
        Ok(Checked::Named {
            cost: cost.transpose()?,
            wait: self.wait.map(limits::micros),
        })
    }
}

impl From<&str> for NamedRateLimit {
    fn from(name: &str) -> NamedRateLimit {
        NamedRateLimit::new(name)
    }
}

impl From<String> for NamedRateLimit {
    fn from(name: String) -> NamedRateLimit {
        NamedRateLimit::new(name)
    }
}
