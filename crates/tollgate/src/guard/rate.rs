//! The rules that bound how much runs over time.

use std::time::Duration;

use serde::Deserialize;

use super::reading;
use super::rule::{Checked, settings};
use crate::base::{Algorithm, Calendar, Every, InvalidInput, MAX_WINDOWS, Text, invalid, limits};
use crate::protocol::{RateRule, Shape, WindowRule};

/// One or more windows, such as 3 a second and 100 a minute, in all of which a cost must fit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct RateLimit {
    pub(crate) windows: Vec<(u64, Every)>,
    pub(super) algorithm: Algorithm,
    pub(super) burst: u64,
    pub(crate) cost: u64,
    pub(super) zone: Option<String>,
    pub(super) wait: Duration,
}

impl RateLimit {
    /// One fixed window in UTC, with a cost of 1 and no waiting. A limit of 0 refuses everything.
    pub fn new(limit: u64, every: impl Into<Every>) -> RateLimit {
        RateLimit::of(vec![(limit, every.into())])
    }

    pub(crate) fn of(windows: Vec<(u64, Every)>) -> RateLimit {
        RateLimit {
            windows,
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
            return Err(invalid!(
                "a burst needs the paced algorithm, but this rate limit is {}",
                self.algorithm
            ));
        }
        let mut rule = RateRule {
            key: Text::default(),
            windows: Vec::with_capacity(self.windows.len()),
        };
        for (limit, every) in &self.windows {
            let calendar = Calendar::new(*every, self.zone.as_deref())?;
            let needs_calendar = self.algorithm == Algorithm::Fixed && !calendar.is_regular();
            rule.add(WindowRule {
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
    pub(super) fn add(&mut self, window: WindowRule) -> Result<(), InvalidInput> {
        let is_same = |other: &WindowRule| other.shape.shares_usage_with(&window.shape);
        if self.windows.iter().any(is_same) {
            return Err(invalid!(
                "one key has two {} windows per {}; give each thing that is counted its own key",
                window.shape.algorithm,
                Every::from_code(window.shape.period)
            ));
        }
        if self.windows.len() == MAX_WINDOWS {
            return Err(invalid!(
                "one key has too many windows; it may have {MAX_WINDOWS}"
            ));
        }
        self.windows.push(window);
        Ok(())
    }
}

/// A use of the rate limit that is [registered](crate::Gate::register_rate_limit) under a name.
///
/// The name is its key, and it is looked up at each call.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct NamedRateLimit {
    name: String,
    #[serde(default, deserialize_with = "reading::count")]
    pub(crate) cost: Option<u64>,
    #[serde(default, deserialize_with = "reading::wait")]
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

    settings! { Option:
        /// What a call is charged.
        cost / get_cost: u64;
        /// How long after its start a call may still wait here. `Duration::MAX` is for ever.
        wait / get_wait: Duration;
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
