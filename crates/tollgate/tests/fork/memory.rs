//! A child has only a copy of a memory store, in which it would exclude nobody.

use std::fmt::Debug;

use tollgate::{Every, OnStoreError, RateLimit, Semaphore};

use crate::cases::{Store, before_and_after_first_use};
use crate::process::in_a_child;
use crate::*;

#[track_caller]
pub fn assert_cannot_be_shared<T: Debug>(result: Result<T, Error>) {
    let Err(Error::Store(error)) = result else {
        panic!("expected a store error, got {result:?}");
    };
    assert!(error.to_string().contains("cannot be shared"), "{error}");
    assert!(!error.is_transient(), "{error}");
}

#[test]
fn an_inherited_memory_gate_says_that_it_cannot_be_shared() {
    before_and_after_first_use(&[Store::Memory], |case| {
        let gate = case.gate();
        in_a_child(|| {
            assert_cannot_be_shared(gate.call(&lock(), "k").acquire());
            assert_cannot_be_shared(gate.call(&lock(), "k").wait(Duration::MAX).acquire());
            assert_cannot_be_shared(gate.call(&lock(), "k").check());
            assert_cannot_be_shared(gate.status(""));
            let lenient = Guard::builder("test").with_semaphore(Semaphore::new(1), str::to_owned);
            let lenient = lenient.on_store_error(OnStoreError::Allow).build().unwrap();
            assert_cannot_be_shared(gate.call(&lenient, "k").acquire());
        });
        let permit = hold(&gate, "k");
        assert_held(&gate, "k");
        succeed(permit);
    });
}

/// In memory such a guard takes a short cut, which must notice the fork too.
#[test]
fn a_lone_rate_limit_is_not_charged_to_the_childs_copy() {
    before_and_after_first_use(&[Store::Memory], |case| {
        let gate = case.gate();
        let twice_a_year = RateLimit::new(2, Every::Year);
        let guard = Guard::builder("test").with_rate_limit(twice_a_year, str::to_owned);
        let guard = guard.build().unwrap();
        for _ in 0..2 {
            let mut prepared = Some(gate.call(&guard, "k"));
            in_a_child(|| {
                assert_cannot_be_shared(prepared.take().unwrap().acquire());
                assert_cannot_be_shared(gate.call(&guard, "k").acquire());
            });
            succeed(admitted(prepared.unwrap()));
        }
        assert_refused(gate.call(&guard, "k"), Reason::RateLimited);
    });
}

#[test]
fn a_memory_gate_that_the_child_builds_works() {
    before_and_after_first_use(&[Store::Memory], |case| {
        let _inherited = case.gate();
        in_a_child(|| {
            let own = Gate::memory();
            let permit = hold(&own, "k");
            assert_held(&own, "k");
            succeed(permit);
        });
    });
}
