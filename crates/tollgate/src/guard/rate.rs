//! The rules that bound how much runs over time.

use std::time::Duration;

use super::rule::settings;
use crate::base::{Algorithm, Calendar, Every, InvalidInput, MAX_WINDOWS, Text, invalid, limits};
use crate::protocol::{Kind, RateRule, WindowRule};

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
    pub(super) observe: bool,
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
            observe: false,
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
        /// Whether the limit is only tried out: it counts in state of its own and refuses nobody.
        /// See [`Context::would_refuse`](crate::Context::would_refuse).
        observe / get_observe: bool;
    }

    pub(super) fn check(&self) -> Result<RateRule, InvalidInput> {
        if self.burst != 1 && self.algorithm != Algorithm::Paced {
            return Err(invalid!(
                "a burst needs the paced algorithm, but this rate limit is {}",
                self.algorithm
            ));
        }
        let mut rule = RateRule {
            record: Kind::Rate,
            key: Text::default(),
            windows: Vec::with_capacity(self.windows.len()),
        };
        for (limit, every) in &self.windows {
            let calendar = Calendar::new(*every, self.zone.as_deref())?;
            let limit = limits::check_count("a rate's limit", *limit)?;
            let cost = limits::check_count("a cost", self.cost)?;
            let mut window = WindowRule::new(self.algorithm, *every, calendar, limit, cost);
            window.shape.burst = limits::check_positive("a burst", self.burst)?;
            rule.add(window)?;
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
