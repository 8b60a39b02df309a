//! Keeping an outage from flooding the log.

use std::collections::HashMap;

use crate::base::{Micros, Mutex, SECOND};

const QUIET_FOR: Micros = 10 * SECOND;
const MOST_REMEMBERED: usize = 64;

/// For each recent warning, until when it is left out, and how often it has been.
#[derive(Default)]
pub(crate) struct Repeats(Mutex<HashMap<String, (Micros, u64)>>);

impl Repeats {
    /// If the warning is to be logged now, how often it has come since it last was.
    pub(super) fn count(&self, warning: &str, now: Micros) -> Option<u64> {
        let mut recent = self.0.lock();
        if recent.len() > MOST_REMEMBERED {
            recent.clear();
        }
        let (quiet_until, times) = recent.entry(warning.to_owned()).or_insert((now, 0));
        *times += 1;
        (now >= *quiet_until).then(|| {
            *quiet_until = now + QUIET_FOR;
            std::mem::take(times)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_warning_is_logged_once_and_then_counted_every_ten_seconds() {
        let repeats = Repeats::default();
        let logged = (0..25).filter_map(|second| repeats.count("down", second * SECOND));
        assert_eq!(Vec::from_iter(logged), [1, 10, 10]);
        assert_eq!(repeats.count("another", 25 * SECOND), Some(1));
    }
}
