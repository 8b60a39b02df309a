//! How many steps of one sort may be on their way to the store at once.
//!
//! A store that is sent more than it can answer only builds a queue, in which renewals wait behind
//! admissions until everything times out. So admissions queue here instead, and holders' steps go
//! past them. The number of turns grows while answers are quick, and shrinks when they near the
//! timeout. A step whose turn comes too late for an answer is *shed*: it fails without being sent.

use std::ops::Range;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::executor::Executor;
use crate::base::{MILLISECOND, Micros, Mutex};

const SECOND_LOOK_AFTER: Micros = 50 * MILLISECOND;

pub(super) struct Traffic {
    turns: Semaphore,
    fewest_turns: usize,
    usual_spare: usize,
    /// How many there are beyond the fewest.
    spare: Mutex<usize>,
    /// The longest that a recent answer took, and when it came.
    slowest: Mutex<(Micros, Micros)>,
}

pub(super) struct Turn<'a> {
    permit: SemaphorePermit<'a>,
    /// It left no turn idle. Only then does a quick answer show that the store can take more.
    was_last: bool,
}

impl Traffic {
    pub fn new(fewest_turns: usize, usual_spare: usize) -> Traffic {
        Traffic {
            turns: Semaphore::new(fewest_turns + usual_spare),
            fewest_turns,
            usual_spare,
            spare: Mutex::new(usual_spare),
            slowest: Mutex::default(),
        }
    }

    /// `None` sheds the step. An urgent one is worth sending even if its answer will come too late.
    pub async fn turn(&self, clock: &Executor, deadline: Micros, urgent: bool) -> Option<Turn<'_>> {
        let take = |permit| Turn {
            permit,
            was_last: self.turns.available_permits() == 0,
        };
        if let Ok(turn) = self.turns.try_acquire() {
            return Some(take(turn));
        }
        while clock.now() < deadline {
            let turn = clock.before(deadline, self.turns.acquire()).await?;
            let answered_by = clock.now() + self.slowest.lock().0 * 3 / 2;
            // The slow answers may have been one stall. A step that goes alone finds that out.
            let taken = self.fewest_turns + *self.spare.lock() - self.turns.available_permits();
            if urgent || answered_by < deadline || taken == 1 {
                return turn.ok().map(take);
            }
            drop(turn);
            let look_again_at = deadline.min(clock.now() + SECOND_LOOK_AFTER);
            clock.sleep_until(look_again_at).await;
        }
        None
    }

    /// Learns from the time that a step was on its way, until it was answered or timed out.
    pub fn learn(&self, turn: Turn, time: Range<Micros>, is_ok: bool, timeout: Micros) {
        let (mut spare, mut slowest) = (self.spare.lock(), self.slowest.lock());
        let (took, idle) = (time.end - time.start, self.turns.available_permits());
        if took >= slowest.0 || (is_ok && time.start >= slowest.1) {
            *slowest = (took, time.end);
        }
        // Turns double with each round trip, and a queue shows late, so growth must stop early.
        let is_quick = took < timeout / if *spare < self.usual_spare { 3 } else { 6 };
        let is_short_of_turns = turn.was_last && idle == 0;
        if took > timeout / 2 && *spare > 0 {
            // Turns that are left over from an earlier crowd go first.
            let left_over = spare.saturating_sub(self.usual_spare + 1);
            *spare -= 1 + self.turns.forget_permits(left_over);
            turn.permit.forget();
        } else if is_ok && is_quick && (is_short_of_turns || *spare < self.usual_spare) {
            *spare += 1;
            self.turns.add_permits(1);
        }
    }
}
