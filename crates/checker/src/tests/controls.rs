//! Calls on each side of a suspension or a ceiling.

use super::*;

impl History {
    /// It is confirmed a tick later. A ceiling is 1, and a control lasts for 50.
    fn steered(self, at: Time, target: Target, is_set: bool) -> History {
        let (order, length, ceiling) = (at as Id, 50, 1);
        let control = is_set.then_some(Control { length, ceiling });
        let steering = Event::Steering {
            order,
            target,
            control,
        };
        self.at(at, steering).at(at + 1, Event::Steered { order })
    }
}

fn key() -> Target {
    Target::Key("k".into())
}

fn limit() -> Target {
    Target::Limit("k".into())
}

#[test]
fn nothing_is_admitted_between_a_suspension_and_its_lifting_or_expiry() {
    let suspended = History::default().steered(10, key(), true);
    let ran = |history: &History, at| history.clone().ran(at, at + 2, lock()).violations();
    assert_eq!(ran(&suspended, 20), [ControlHolds]);
    assert_eq!(ran(&suspended, 10), []);
    assert_eq!(ran(&suspended, 60), []);
    assert_eq!(ran(&suspended.clone().steered(15, key(), false), 20), []);
    assert_eq!(
        ran(&suspended.clone().steered(30, key(), false), 20),
        [ControlHolds]
    );
    assert_eq!(ran(&suspended.clone().fault(15, false), 20), [ControlHolds]);
    assert_eq!(ran(&suspended.fault(15, true), 20), []);

    let elsewhere = |target| History::default().steered(10, target, true);
    assert_eq!(ran(&elsewhere(Target::Key("other".into())), 20), []);
    assert_eq!(ran(&elsewhere(Target::Guard), 20), [ControlHolds]);
}

#[test]
fn a_ceiling_bounds_new_holders_and_charges() {
    let lowered = History::default()
        .ran(2, 40, slots(1, 3))
        .steered(10, limit(), true);
    assert_eq!(
        lowered.clone().ran(20, 25, slots(1, 3)).violations(),
        [ControlHolds]
    );
    assert_eq!(lowered.ran(45, 50, slots(1, 3)).violations(), []);

    let lowered = History::default().steered(10, limit(), true);
    let one = lowered.admitted(20, rate(Algorithm::Fixed), 1, 1);
    assert_eq!(one.violations(), []);
    assert_eq!(
        one.admitted(30, rate(Algorithm::Fixed), 2, 0).violations(),
        [ControlHolds]
    );
}

#[test]
fn a_waiter_is_held_to_a_ceiling_from_its_first_report_after_it() {
    let reported_at = |at| {
        let (call, key, reason) = (5, "k".into(), "semaphore_full".into());
        let waiting = Event::Waiting {
            call,
            reason,
            key,
            is_first: true,
        };
        let admitted = Event::Admitted {
            call,
            fences: Vec::new(),
            bucket: None,
            remaining: Vec::new(),
        };
        let history = History::default()
            .called(5, slots(2, 3))
            .steered(10, limit(), true);
        history.at(at, waiting).at(20, admitted).violations()
    };
    assert_eq!(reported_at(8), []);
    assert_eq!(reported_at(15), [ControlHolds]);
}

#[test]
fn a_call_is_suspended_only_while_an_operator_may_have_it_so() {
    let denied = |target, at| {
        let history = History::default().steered(10, target, true);
        history.denied(at, lock(), "suspended").violations()
    };
    assert_eq!(denied(key(), 20), []);
    assert_eq!(denied(key(), 70), [RefusalHasCause]);
    assert_eq!(denied(limit(), 20), [RefusalHasCause]);
}
