//! When a job that a control has refused comes back.
//!
//! An operator may lift a control at any moment, and a snoozed job cannot be woken. So however far
//! off its `retry_after` is, the job comes back to *look* within about a minute. A large backlog
//! would then keep the store and the workers busy, so each process spaces the looks at one control.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use tollgate::Objection;
use tollgate::status::Control;

use crate::engine::{Dispatcher, unix_time};

const LOOK_SPACING: Duration = Duration::from_millis(20);

/// The most that spacing adds, and so how late the last of a backlog can be after a lifting.
const MOST_SPACING: Duration = Duration::from_secs(600);

/// Forgetting only brings jobs back early.
const MOST_CONTROLS: usize = 10_000;

/// The Unix time up to which the looks at each control are booked. One that is set anew starts afresh.
#[derive(Default)]
pub(crate) struct Looks(HashMap<(String, SystemTime), Duration>);

impl Looks {
    fn booked_until(&mut self, control: &Control) -> &mut Duration {
        if self.0.len() >= MOST_CONTROLS {
            self.0.clear();
        }
        let id = (control.name().to_owned(), control.set_at);
        self.0.entry(id).or_default()
    }

    /// How long the looks that are booked already will take.
    fn ahead(&mut self, control: &Control, now: Duration) -> Duration {
        let booked_until = self.booked_until(control);
        booked_until.saturating_sub(now).min(MOST_SPACING)
    }

    fn book(&mut self, control: &Control, now: Duration) {
        *self.booked_until(control) = now + self.ahead(control, now) + LOOK_SPACING;
    }
}

impl<I> Dispatcher<I> {
    /// The delay of a job that `control` has refused, after `held` earlier refusals by controls.
    pub(crate) fn delay_when_held(
        &self,
        input: &I,
        objection: &Objection,
        control: &Control,
        held: u32,
    ) -> Duration {
        let (now, pace) = (unix_time(), self.pace(input, objection));
        let mut looks = self.looks.lock();
        let look_after = self.policy.delay_of_look(held) + looks.ahead(control, now);

        let turn_after = objection.retry_after().and_then(|retry_after| {
            let spare = look_after.checked_sub(retry_after)?;
            let Some(pace) = pace else {
                return Some(retry_after);
            };
            let (mut backlog, room_at) = (self.backlog.lock(), now + retry_after);
            // A turn that is further off is not booked, since the job will not wait for it.
            let is_near = backlog.ahead(&pace, room_at) <= spare;
            is_near.then(|| retry_after + backlog.book(pace, room_at, held))
        });
        match turn_after {
            Some(turn_after) => self.policy.delay(Some(turn_after), held).min(look_after),
            None => {
                looks.book(control, now);
                look_after
            }
        }
    }
}
