//! A rate's window, as a verdict shows it.

use std::time::Duration;

use crate::base::{Algorithm, Every, Micros, Text, debug_fields, duration};
use crate::protocol::{KeyedRule, Reading, Shape};

/// One window of a rate limit, as it stood at a verdict.
#[derive(Clone, PartialEq, Eq)]
pub struct Window {
    key: Text,
    shape: Shape,
    remaining: i64,
    reset_after: Micros,
}

impl Window {
    /// Pairs a reply's readings with the windows that they are of.
    pub(crate) fn list(rules: &[KeyedRule], readings: &[Reading], now: Micros) -> Vec<Window> {
        let mut readings = readings.iter();
        let mut windows = Vec::with_capacity(readings.len());
        for rule in rules {
            if let KeyedRule::Rate(rate) = rule {
                for (window, reading) in rate.windows.iter().zip(&mut readings) {
                    windows.push(Window {
                        key: rate.key.clone(),
                        shape: window.shape,
                        remaining: reading.remaining,
                        reset_after: reading.reset_at - now,
                    });
                }
            }
        }
        windows
    }

    /// The rate limit's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The window's length.
    pub fn every(&self) -> Every {
        Every::from_code(self.shape.period)
    }

    /// How the window is metered.
    pub fn algorithm(&self) -> Algorithm {
        self.shape.algorithm
    }

    /// The window's limit.
    pub fn limit(&self) -> u64 {
        self.shape.limit as u64
    }

    /// What is left, after the call's own cost if it was admitted. When paced, that is of the burst.
    pub fn remaining(&self) -> u64 {
        self.remaining as u64
    }

    /// How long until nothing that has been used so far counts any more.
    pub fn reset_after(&self) -> Duration {
        duration(self.reset_after)
    }
}

debug_fields! { Window, |it|
    key = it.key, every = it.every(), algorithm = it.algorithm(), limit = it.limit(),
    remaining = it.remaining, reset_after = it.reset_after()
}
