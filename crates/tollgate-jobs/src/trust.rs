//! Which lines are worth waiting for before they have been seen to move.
//!
//! In a shuffled queue the front of a line is seldom with a worker. If each of its jobs waited to
//! find that out, an engine with few workers would spend all its time waiting.

use std::collections::HashSet;
use std::time::Duration;

/// Enough for a front that has just arrived too to ask.
const GLANCE: Duration = Duration::from_millis(25);

/// Forgetting only costs a longer wait.
const MOST_REMEMBERED: usize = 10_000;

/// The keys of the lines that stood still through this process's last wait for them.
#[derive(Default)]
pub(crate) struct Trust(HashSet<String>);

impl Trust {
    pub fn first_wait(&self, line: &str, usual: Duration) -> Duration {
        match self.0.contains(line) {
            true => usual.min(GLANCE),
            false => usual,
        }
    }

    pub fn note_wait(&mut self, line: &str, has_moved: bool) {
        if has_moved {
            self.0.remove(line);
            return;
        }
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(line.to_owned());
    }
}
