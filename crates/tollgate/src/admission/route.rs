//! A waiter's way from one semaphore to another. `rules/places.rs` says why it matters.

use crate::base::Reason;
use crate::protocol::Denial;

#[derive(Default)]
pub(super) struct Route {
    /// The index of the rule that it waits for, if that is a semaphore.
    awaited: Option<usize>,
    pub has_moved: bool,
}

impl Route {
    /// A wait for anything else costs the call its places at semaphores, so it then starts afresh.
    pub fn follow(&mut self, denial: &Denial) {
        let is_at_semaphore = denial.obstacle.reason == Reason::SemaphoreFull;
        let awaited = (is_at_semaphore && denial.standing.is_some()).then_some(denial.rule);
        self.has_moved = match (self.awaited, awaited) {
            (Some(before), Some(next)) => self.has_moved || before != next,
            _ => false,
        };
        self.awaited = awaited;
    }
}
