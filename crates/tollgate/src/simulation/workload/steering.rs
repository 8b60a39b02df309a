//! An operator who suspends keys and lowers limits while the others work.

use tollgate_checker::{Control, Event, Target};

use super::api::{Error, Override, Suspension};
use super::guards::{GUARD, RATE_SPAN};
use super::lane::Lane;
use super::{Host, LINES, MILLISECOND, SECOND, duration};

/// A paced rate drains by the limit of each caller, which the checker does not follow.
const STEERED_RATES: [&str; 2] = ["fixed", "sliding"];

impl<H: Host> Lane<H> {
    /// Every control expires, since its operator may be killed before lifting it.
    pub(super) async fn steer(&mut self) {
        let target = self.any_target();
        let longest = if target == Target::Guard {
            SECOND
        } else {
            4 * SECOND
        };
        let control = Control {
            length: self.rng.i64(100 * MILLISECOND..longest),
            ceiling: self.rng.u64(0..=2),
        };
        self.order(&target, Some(control)).await;
        if self.rng.bool() {
            self.host.sleep(self.rng.i64(1..control.length)).await;
            self.order(&target, None).await;
        }
    }

    fn any_target(&mut self) -> Target {
        let index = self.rng.u32(..self.mix.keys);
        let rate = STEERED_RATES[self.rng.usize(..STEERED_RATES.len())].to_owned();
        match self.rng.u8(..20) {
            0 => Target::Guard,
            1 => Target::Key(LINES[self.rng.usize(..LINES.len())].0.to_owned()),
            2 => Target::Key(["every2", "spaced", "newest"][self.rng.usize(..3)].to_owned()),
            3 => Target::Key(rate),
            4..7 => Target::Key(format!("lock{index}")),
            7..9 => Target::Key(format!("slots{index}")),
            9..12 => Target::Limit(rate),
            _ => Target::Limit(format!("slots{index}")),
        }
    }

    async fn order(&mut self, target: &Target, control: Option<Control>) {
        let order = self.new_id();
        self.record(Event::Steering {
            order,
            target: target.clone(),
            control,
        });
        let result = match control {
            Some(control) => self.set(target, control).await,
            None => self.lift(target).await.map(drop),
        };
        match result {
            Ok(()) => self.record(Event::Steered { order }),
            Err(Error::Store(error)) if error.is_transient() => {}
            Err(error) => panic!("order {order} failed for good: {error:?}"),
        }
    }

    async fn set(&self, target: &Target, control: Control) -> Result<(), Error> {
        let (gate, length) = (&self.gate, duration(control.length));
        let set = match target {
            Target::Guard => gate.suspend(Suspension::guard(GUARD).lasting(length)).await,
            Target::Key(key) => gate.suspend(Suspension::key(key).lasting(length)).await,
            Target::Limit(key) if STEERED_RATES.contains(&key.as_str()) => {
                let window = (control.ceiling, duration(RATE_SPAN).into());
                gate.set_override(Override::rate(key, [window]).lasting(length))
                    .await
            }
            Target::Limit(key) => {
                let ceiling = Override::semaphore(key, control.ceiling);
                gate.set_override(ceiling.lasting(length)).await
            }
        };
        set.map(drop)
    }

    async fn lift(&self, target: &Target) -> Result<bool, Error> {
        match target {
            Target::Guard => self.gate.unsuspend_guard(GUARD).await,
            Target::Key(key) => self.gate.unsuspend(key).await,
            Target::Limit(key) => self.gate.clear_override(key).await,
        }
    }
}
