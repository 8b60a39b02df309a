//! What the parent held or waited for at the fork stays the parent's.

use std::pin::Pin;
use std::task::{Context, Waker};

use pollster::block_on;
use tollgate::{Admission, Every, Period, RateLimit};

use crate::cases::{SHARED, after_first_use};
use crate::process::{fork, in_a_child};
use crate::*;

const BUDGET: u64 = 100;
const COST: u64 = 10;

/// Things to do with an inherited permit. The name is also the permit's key.
type Action = (&'static str, fn(Permit));

const ACTIONS: [Action; 7] = [
    ("drop", drop),
    ("succeed", |permit| assert_inert(permit.succeed())),
    ("fail", |permit| assert_inert(permit.fail())),
    ("retry", |permit| assert_inert(permit.retry())),
    ("pause", |permit| {
        permit.pause(PATIENCE).unwrap_err();
    }),
    ("settle", |permit| {
        permit.settle("settle", 0).unwrap_err();
    }),
    ("await the loss", |permit| {
        permit.lost();
    }),
];

#[track_caller]
fn assert_inert(finish: tollgate::Finish) {
    assert!(finish.lease_lost().is_some(), "{finish:?}");
    assert!(!finish.is_recorded(), "{finish:?}");
}

fn budget() -> RateLimit {
    RateLimit::new(BUDGET, Every::Year).cost(COST)
}

/// Any ending or settling that reached the store would show in one of these rules.
fn billing() -> Guard<str> {
    Guard::builder("test")
        .with_lock(Lock::new().ttl(SHORT_TTL), str::to_owned)
        .with_period(Period::new(Every::Year), str::to_owned)
        .with_rate_limit(budget(), str::to_owned)
        .build()
        .unwrap()
}

#[track_caller]
fn assert_as_admitted(gate: &Gate, key: &str) {
    let rules = gate.status(key).unwrap().keys;
    assert!(!rules.is_empty());
    for rule in rules {
        match &rule.rate_limit {
            Some(usage) => assert_eq!(usage.windows[0].remaining, BUDGET - COST, "{rule:?}"),
            None => assert_eq!(rule.holder_count, 1, "{rule:?}"),
        }
    }
}

#[test]
fn permits_are_inert_in_a_child_and_go_on_in_the_parent() {
    after_first_use(SHARED, |case| {
        let gate = case.gate();
        let mut permits = ACTIONS.map(|(key, _)| Some(admitted(gate.call(&billing(), key))));
        for child_has_called in [false, true] {
            in_a_child(|| {
                if child_has_called {
                    succeed(hold(&gate, "the child's own"));
                }
                for (permit, (name, action)) in permits.iter_mut().zip(ACTIONS) {
                    let permit = permit.take().unwrap();
                    assert!(permit.is_lost(), "not lost before {name}");
                    action(permit);
                }
                gate.clone().close().unwrap();
            });
        }

        outlast_short_ttl();
        for (permit, (key, _)) in permits.into_iter().zip(ACTIONS) {
            assert_as_admitted(&gate, key);
            succeed(permit.unwrap());
        }
    });
}

#[test]
fn a_child_cannot_settle_a_permit_that_holds_no_lease() {
    after_first_use(SHARED, |case| {
        let gate = case.gate();
        let lone_rate = Guard::builder("test").with_rate_limit(budget(), str::to_owned);
        let permit = admitted(gate.call(&lone_rate.build().unwrap(), "k"));
        in_a_child(|| {
            permit.settle("k", 0).unwrap_err();
        });
        assert_as_admitted(&gate, "k");
        permit.settle("k", 0).unwrap();
    });
}

#[test]
fn a_child_that_drops_the_gate_leaves_the_parents_connections_alone() {
    after_first_use(SHARED, |case| {
        let gate = case.gate();
        let permit = hold(&gate, "k");
        let mut both = Some((gate, permit));
        in_a_child(|| drop(both.take()));
        let (gate, permit) = both.unwrap();
        assert_held(&gate, "k");
        succeed(permit);
    });
}

#[test]
fn a_child_does_not_renew_the_lease_of_a_parent_that_has_died() {
    after_first_use(SHARED, |case| {
        let parent = fork(|test| {
            let gate = case.gate();
            let permit = admitted(gate.call(&lock_for(SHORT_TTL), "k"));
            let _orphan = fork(|_| {
                succeed(admitted(gate.call(&lock(), "k").wait(PATIENCE / 2)));
                test.send("admitted");
            });
            std::mem::forget(permit);
        });
        parent.join().expect("admitted");
    });
}

type Wait = Pin<Box<dyn Future<Output = Result<Admission, Error>>>>;

/// Starts a wait for the lock `k`, and leaves it pending at `place` in line.
fn stand_in_line(gate: &Gate, place: u64) -> Wait {
    let call = tollgate::Gate::from(gate.clone()).call(&lock(), "k");
    let mut wait = Box::pin(call.wait(Duration::MAX).acquire());
    wait_until("the call stands in line", || {
        let polled = wait.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(polled.is_pending(), "{polled:?}");
        waiters(gate, "k") == place
    });
    wait
}

#[test]
fn a_pending_wait_fails_in_a_child_and_keeps_its_place_in_the_parent() {
    after_first_use(SHARED, |case| {
        let gate = case.gate();
        let permit = hold(&gate, "k");
        let mut first = Some(stand_in_line(&gate, 1));
        let second = stand_in_line(&gate, 2);

        let actions: [fn(Wait); 2] = [drop, |wait| {
            block_on(wait).unwrap_err();
        }];
        for action in actions {
            in_a_child(|| {
                action(first.take().unwrap());
                gate.clone().close().unwrap();
                assert_eq!(waiters(&gate, "k"), 2);
            });
        }

        succeed(permit);
        for wait in [first.unwrap(), second] {
            let permit = block_on(wait).unwrap().permit().unwrap();
            assert!(block_on(permit.succeed()).is_recorded());
        }
    });
}
