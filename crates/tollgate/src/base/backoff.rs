//! How long to wait before trying again.

use super::{MILLISECOND, Micros};

const SHORTEST_PAUSE: Micros = 10;

/// Pauses that start at nothing, since one lost reply is the commonest fault, and then double.
pub(crate) struct Backoff {
    next: Micros,
    longest: Micros,
}

impl Backoff {
    pub fn up_to(longest: Micros) -> Backoff {
        // With no pause at all, a step that fails at once would be resent in a busy loop.
        let longest = longest.max(SHORTEST_PAUSE);
        Backoff { next: 0, longest }
    }

    pub fn pause(&mut self) -> Micros {
        let pause = self.next;
        self.next = (2 * pause).max(2 * MILLISECOND).min(self.longest);
        pause
    }
}
