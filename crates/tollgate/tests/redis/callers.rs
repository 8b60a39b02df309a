//! A step leaves from its caller's thread, and must need nothing more of that thread.

use std::cell::RefCell;
use std::task::{Context, Poll, Waker};
use std::thread;

use tokio::task::coop;
use tollgate::{Admission, Once};
use tollgate_testkit::wait_until;

use crate::*;

fn is_free(gate: &Gate, key: &str) -> bool {
    gate.call(&lock(), key).acquire().is_ok()
}

#[tokio::test]
async fn a_task_that_has_used_up_its_turn_and_never_yields_is_admitted_renewed_and_released() {
    let server = Redis::start();
    let own = tollgate::Gate::open(&server.url()).await.unwrap();
    let mut unwoken = Context::from_waker(Waker::noop());
    while let Poll::Ready(progress) = coop::poll_proceed(&mut unwoken) {
        progress.made_progress();
    }

    let brief = lock_for(Duration::from_secs(3));
    let mut call = Box::pin(own.call(&brief, "k").acquire());
    assert!(call.as_mut().poll(&mut unwoken).is_pending());
    let expiry = || {
        server
            .command(&["PEXPIRETIME", "tollgate:lock:k"])
            .integer()
    };
    wait_until("the lock is taken", || expiry() > 0);
    let first_expiry = expiry();
    wait_until("the lease is renewed", || expiry() > first_expiry);

    let held = pollster::block_on(coop::unconstrained(own.call(&lock(), "l").acquire()));
    drop(held.unwrap());
    wait_until("the lock is free", || {
        server.command(&["EXISTS", "tollgate:lock:l"]).integer() == 0
    });
}

#[test]
fn a_permit_that_is_dropped_as_its_thread_ends_is_released() {
    thread_local!(static KEPT: RefCell<Option<Permit>> = const { RefCell::new(None) });
    let server = Redis::start();
    let gate = gate(&server.url());
    let own = gate.clone();
    let keep_a_permit = move || {
        // Used before tokio's own variable is, and so dropped after it.
        KEPT.set(None);
        KEPT.set(Some(admitted(&own, &lock(), "k")));
    };
    thread::spawn(keep_a_permit).join().unwrap();
    wait_until("the lock is free", || is_free(&gate, "k"));
}

#[test]
fn steps_that_fill_the_socket_arrive_whole_and_in_order() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let once = Once::new(Duration::from_secs(600));
    let once = Guard::builder("test").with_once(once, str::to_owned);
    let once = once.build().unwrap();
    let result_of = |key: u8| vec![key; 64 * 1_024];
    let permits = Vec::from_iter((0..200).map(|key| admitted(&gate, &once, &key.to_string())));

    server.suspend();
    for (key, permit) in (0..).zip(permits) {
        permit.set_result(result_of(key));
        permit.succeed_in_background();
    }
    // So that they are written, as far as there is room, before Redis reads any.
    thread::sleep(Duration::from_millis(200));
    server.resume();
    for key in 0..200 {
        let Ok(Admission::Skipped(skip)) = gate.call(&once, &key.to_string()).acquire() else {
            panic!("{key} was not skipped");
        };
        assert!(skip.result() == Some(&result_of(key)[..]), "{key}");
    }
}

#[test]
fn a_crowd_of_threads_shares_calls_and_none_is_left_in_the_queue() {
    let server = Redis::start();
    let (gate, guard) = (gate(&server.url()), lock());
    thread::scope(|scope| {
        for key in 0..50 {
            let (gate, guard) = (&gate, &guard);
            scope.spawn(move || (0..20).for_each(|_| succeed(gate, guard, &key.to_string())));
        }
    });
    assert!(calls_of(&server, "evalsha") < 2 * 50 * 20);
    assert_eq!(server.command(&["DBSIZE"]).integer(), 1);
}
