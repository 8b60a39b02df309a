//! Steps on controls and histories, and admissions that mostly know the controls in force.

use compact_str::format_compact;

use super::RandomSteps;
use crate::base::{DAY, FOREVER, SECOND, Text};
use crate::protocol::*;

impl RandomSteps {
    pub(super) fn operator_step(&mut self) -> Step {
        // For a stretch it only lifts, so that the namespace is sometimes without controls.
        let only_lifts = self.ids_given / 300 % 3 == 2;
        let set_ids = Vec::from_iter(self.controls.iter().flatten().map(|(id, _)| id.clone()));
        match self.rng.u8(..12) {
            0..3 if !only_lifts => Step::SetControl {
                receipt: self.id(),
                id: self.control_id(),
                terms: self.bytes(),
                length: self.pick(&[None, Some(1_000), Some(SECOND), Some(20 * SECOND)]),
                seen_at: self.pick(&[FOREVER, FOREVER, FOREVER, 0, self.now - SECOND]),
            },
            0..5 => Step::LiftControl {
                receipt: self.id(),
                seen_at: self.pick(&[FOREVER, FOREVER, self.now - SECOND]),
                id: match set_ids.is_empty() || self.odds(5) {
                    true => self.control_id(),
                    false => self.pick(&set_ids),
                },
            },
            5 => Step::ReadControls {
                ids: (0..self.rng.u8(..9)).map(|_| self.control_id()).collect(),
            },
            6 => Step::WatchControls,
            7 => Step::ReadHistory {
                name: self.pick(&["g", "h:é"]).into(),
                with_runs: !self.odds(4),
            },
            _ => Step::NoteRun(Box::new(self.run_step())),
        }
    }

    fn control_id(&mut self) -> Text {
        match self.pick(&[Target::Guard, Target::Key, Target::Semaphore, Target::Rate]) {
            Target::Guard => Target::Guard.id(self.pick(&["g", "h:é", "k"])),
            target if self.odds(3) => target.id("k"),
            target => target.id(&self.key()),
        }
    }

    fn bytes(&mut self) -> Vec<u8> {
        let length = self.pick(&[1, 3, 300]);
        (0..length).map(|_| self.pick(&[0, 1, b'k', 255])).collect()
    }

    fn run_step(&mut self) -> RunStep {
        let serial = self.ids_given / 2 + self.rng.u32(..6);
        let has_ended = self.rng.bool();
        RunStep {
            name: self.pick(&["g", "g", "g", "h:é"]).into(),
            id: format_compact!("{serial:x}.run"),
            started_at: 1_778_855_400 * SECOND + i64::from(serial / 8),
            start: self.bytes(),
            end: if has_ended { self.bytes() } else { Vec::new() },
            is_success: has_ended && self.rng.bool(),
            alive_for: self.pick(&[0, SECOND]),
            keep: if self.odds(80) { 1 } else { 50 },
            is_default: self.rng.bool(),
            life: self.pick(&[SECOND, SECOND, DAY]),
        }
    }

    pub(super) fn steer(&mut self, admit: &mut AdmitStep) {
        let (Some(controls), Some(steering)) = (&self.controls, &mut admit.steering) else {
            return;
        };
        let ids = control_ids(&steering.guard, &admit.rules);
        let known = ids.iter().filter_map(|id| controls.get(id));
        let current = known.filter(|control| control.until + AFTERLIFE > self.now);
        let serial_now = |control: &StoredControl| match control.until > self.now {
            true => control.serial,
            false => -control.serial.abs(),
        };
        steering.assumed = current.map(serial_now).collect();
        if self.odds(10) {
            let stale = steering.assumed.pop().map_or(1, |serial| serial - 1);
            steering.assumed.extend(self.rng.bool().then_some(stale));
        }
        // A store does not ask whether these follow from the controls.
        if self.odds(4) {
            steering.suspends_guard = self.odds(4);
            steering.suspended = (0..admit.rules.len()).filter(|_| self.odds(4)).collect();
            steering.regroups = !steering.is_suspended() && self.rng.bool();
            steering.is_out_of_reach = self.rng.bool();
        }
    }

    pub(super) fn learn_of_controls(&mut self, step: &Step, answer: &Answer) {
        match (&mut self.controls, step, answer) {
            (Some(controls), Step::LiftControl { id, .. }, Answer::Found(true)) => {
                if let Some(control) = controls.get_mut(id) {
                    control.until = control.until.min(self.now);
                }
            }
            (Some(controls), _, Answer::Controls(current)) => {
                controls.extend(current.iter().map(|it| (it.id.clone(), it.clone())));
            }
            _ => {}
        }
    }
}
