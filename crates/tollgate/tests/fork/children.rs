//! Each child is a gate of its own.

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use serde::{Deserialize, Serialize};
use tollgate::{Every, RateLimit};

use crate::cases::{SHARED, SQLITE_FILE, Store, before_and_after_first_use};
use crate::process::{Channel, fork, in_a_child};
use crate::*;

/// What a child tells its parent of a permit.
#[derive(Debug, Serialize, Deserialize)]
struct Holding {
    owner: String,
    fence: u64,
}

impl Holding {
    fn of(permit: &Permit) -> Holding {
        Holding {
            owner: permit.owner().to_owned(),
            fence: permit.fence().unwrap(),
        }
    }
}

/// Asks for the lock once, and if refused asks again when the winner is done.
fn compete(gate: &Gate, parent: &mut Channel) {
    parent.expect("ask");
    let first_try = gate.call(&lock(), "k").acquire();
    parent.send(first_try.is_ok());
    parent.expect("go on");
    let permit = match first_try {
        Ok(admission) => admission.permit().unwrap(),
        Err(Error::Refused(_)) => hold(gate, "k"),
        Err(error) => panic!("{error}"),
    };
    parent.send(Holding::of(&permit));
    succeed(permit);
}

#[test]
fn two_children_never_hold_one_lock() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        let mut children = [(); 2].map(|()| fork(|parent| compete(&gate, parent)));
        for child in &mut children {
            child.channel.send("ask");
        }
        let are_admitted: [bool; 2] = children.each_mut().map(|child| child.channel.receive());
        match are_admitted {
            [true, false] => {}
            [false, true] => children.reverse(),
            [true, true] => panic!("both children hold the lock"),
            [false, false] => panic!("neither child got the lock"),
        }
        assert_held(&gate, "k");

        let [winner, loser]: [Holding; 2] = children.map(|mut child| {
            child.channel.send("go on");
            child.join().receive()
        });
        let parent = Holding::of(&hold(&gate, "k"));
        assert!(winner.fence < loser.fence && loser.fence < parent.fence);
        assert_ne!(winner.owner, loser.owner);
        assert_ne!(winner.owner, parent.owner);
        assert_ne!(loser.owner, parent.owner);
    });
}

#[test]
fn a_child_holds_under_its_own_process_id_and_is_renewed_past_its_ttl() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        let mut child = fork(|parent| {
            let permit = admitted(gate.call(&lock_for(SHORT_TTL), "k"));
            outlast_short_ttl();
            parent.send(std::process::id());
            parent.expect("finish");
            succeed(permit);
        });
        let pid: u32 = child.channel.receive();
        assert_held(&gate, "k");
        let label = &gate.status("k").unwrap().keys[0].holders[0].label;
        assert!(label.ends_with(&format!(":{pid}")), "{label} is not {pid}");
        child.channel.send("finish");
        child.join();
    });
}

#[test]
fn children_wait_in_line_and_are_admitted_in_order() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        let mut children = [(); 2].map(|()| {
            fork(|parent| {
                parent.expect("wait");
                let permit = admitted(gate.call(&lock(), "k").wait(PATIENCE));
                parent.send(Holding::of(&permit));
                succeed(permit);
            })
        });
        let permit = hold(&gate, "k");
        for (child, place) in children.iter_mut().zip(1..) {
            child.channel.send("wait");
            await_waiters(&gate, "k", place);
        }
        succeed(permit);
        let [first, second]: [Holding; 2] = children.map(|child| child.join().receive());
        assert!(first.fence < second.fence);
    });
}

/// A waiter that nobody wakes still gets its turn, at its next poll. That comes a second after it
/// joined the line, so one hand-off that is much quicker shows a wake-up.
#[test]
fn a_waiting_child_is_woken_before_its_next_poll() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        let mut child = fork(|parent| {
            while parent.receive() {
                let began = Instant::now();
                let permit = admitted(gate.call(&lock(), "k").wait(PATIENCE));
                let waited = began.elapsed();
                succeed(permit);
                parent.send(waited);
            }
        });
        let is_woken = |_| {
            let permit = hold(&gate, "k");
            child.channel.send(true);
            await_waiters(&gate, "k", 1);
            succeed(permit);
            child.channel.receive::<Duration>() < Duration::from_millis(400)
        };
        assert!((0..30).any(is_woken), "every hand-off waited for a poll");
        child.channel.send(false);
        child.join();
    });
}

#[test]
fn a_grandchild_is_a_gate_of_its_own_too() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        // This child never uses the gate.
        in_a_child(|| in_a_child(|| succeed(hold(&gate, "k"))));
        in_a_child(|| {
            let permit = hold(&gate, "k");
            in_a_child(|| {
                assert!(permit.is_lost());
                assert_held(&gate, "k");
                succeed(hold(&gate, "other"));
            });
            succeed(permit);
        });
        succeed(hold(&gate, "k"));
    });
}

#[test]
fn scopes_and_registered_limits_carry_over() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        let tenant = gate.scoped("tenant").unwrap();
        let twice_a_year = RateLimit::new(2, Every::Year);
        gate.register_rate_limit("api", twice_a_year).unwrap();
        let limited = Guard::builder("test").with_named_rate_limit("api");
        let limited = limited.build().unwrap();

        for _ in 0..2 {
            in_a_child(|| succeed(admitted(tenant.call(&limited, &()))));
        }
        in_a_child(|| assert_refused(tenant.call(&limited, &()), Reason::RateLimited));
        assert_refused(tenant.call(&limited, &()), Reason::RateLimited);
        succeed(admitted(gate.call(&limited, &())));
    });
}

#[test]
fn a_call_prepared_before_the_fork_is_a_separate_call_in_each_process() {
    before_and_after_first_use(SHARED, |case| {
        let gate = case.gate();
        let once_a_year = RateLimit::new(1, Every::Year);
        let lone_rate = Guard::builder("test").with_rate_limit(once_a_year, str::to_owned);
        let guards = [
            (lock(), Reason::LockHeld),
            (lone_rate.build().unwrap(), Reason::RateLimited),
        ];
        let mut calls = guards.map(|(guard, reason)| (Some(gate.call(&guard, "k")), reason));

        let mut child = fork(|parent| {
            let permits = calls
                .each_mut()
                .map(|(call, _)| admitted(call.take().unwrap()));
            parent.send("admitted");
            parent.expect("finish");
            permits.into_iter().for_each(succeed);
        });
        child.channel.expect("admitted");
        for (call, reason) in calls {
            assert_refused(call.unwrap(), reason);
        }
        child.channel.send("finish");
        child.join();
    });
}

#[test]
fn a_relative_sqlite_path_means_the_same_file_after_a_change_of_folder() {
    before_and_after_first_use(&[Store::Sqlite], |case| {
        let gate = case.gate();
        fs::create_dir("elsewhere").unwrap();
        let mut child = fork(|parent| {
            env::set_current_dir("elsewhere").unwrap();
            parent.expect("held");
            assert_held(&gate, "k");
            assert!(!Path::new(SQLITE_FILE).exists());
        });
        let permit = hold(&gate, "k");
        child.channel.send("held");
        child.join();
        succeed(permit);
    });
}
