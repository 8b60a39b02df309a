use std::future::pending;
use std::panic::catch_unwind;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::thread;

use tollgate::Throttle;

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn a_full_house_refuses_until_a_slot_is_dropped() {
    let throttle = Throttle::new();
    let first = throttle.try_slot(Some(2)).unwrap();
    let _second = throttle.try_slot(Some(2)).unwrap();
    let refusal = throttle.try_slot(Some(2)).unwrap_err();
    assert_eq!(refusal.limit(), 2);
    assert_eq!(throttle.in_flight(), 2);

    drop(first);
    assert!(throttle.try_slot(Some(2)).is_ok());
}

#[test]
fn no_limit_takes_no_slot_and_zero_refuses_everything() {
    let throttle = Throttle::new();
    assert!(throttle.try_slot(Some(0)).is_err());
    let uncounted = throttle.try_slot(None).unwrap();
    assert_eq!(throttle.in_flight(), 0);

    let _counted = throttle.try_slot(Some(1)).unwrap();
    drop(uncounted);
    assert_eq!(throttle.with_capacity(None, || throttle.in_flight()), Ok(1));
}

#[test]
fn a_changed_limit_keeps_the_slots_in_use() {
    let throttle = Throttle::new();
    let fill = |limit| Vec::from_iter((0..10).flat_map(|_| throttle.try_slot(Some(limit))));
    let slots = [fill(5), fill(7), fill(3)];
    assert_eq!(slots.each_ref().map(Vec::len), [5, 2, 0]);
    assert_eq!(throttle.in_flight(), 7);
}

#[test]
fn work_holds_its_slot_until_it_returns_or_panics() {
    let throttle = Throttle::new();
    let seen_inside = throttle.with_capacity(Some(1), || throttle.in_flight());
    assert_eq!(seen_inside, Ok(1));
    assert!(catch_unwind(|| throttle.with_capacity(Some(1), || panic!("in the work"))).is_err());
    assert_eq!(throttle.in_flight(), 0);
}

#[test]
fn refused_work_does_not_run() {
    let throttle = Throttle::new();
    assert!(throttle.with_capacity(Some(0), || unreachable!()).is_err());
    let work = pin!(throttle.with_capacity_async(Some(0), async { unreachable!() }));
    assert!(matches!(poll(work), Poll::Ready(Err(_))));
}

#[test]
fn a_future_holds_its_slot_from_its_first_poll_until_it_ends_or_is_cancelled() {
    let throttle = Throttle::new();
    let mut work = Box::pin(throttle.with_capacity_async(Some(1), pending::<()>()));
    assert_eq!(throttle.in_flight(), 0);
    assert!(poll(work.as_mut()).is_pending());
    assert_eq!(throttle.in_flight(), 1);
    drop(work);

    let mut work = pin!(throttle.with_capacity_async(Some(1), async { 7 }));
    assert_eq!(poll(work.as_mut()), Poll::Ready(Ok(7)));
    assert_eq!(throttle.in_flight(), 0);
}

#[test]
fn slots_and_futures_move_between_threads() {
    static THROTTLE: Throttle = Throttle::new();
    let slot = THROTTLE.try_slot(Some(1)).unwrap();
    let work = THROTTLE.with_capacity_async(Some(1), async { 7 });
    let other_thread = thread::spawn(move || {
        drop(slot);
        poll(pin!(work))
    });
    assert_eq!(other_thread.join().unwrap(), Poll::Ready(Ok(7)));
}

#[test]
fn a_slot_that_outlives_its_throttle_counts_in_no_other() {
    let orphan = Throttle::new().try_slot(Some(1)).unwrap();
    let throttle = Throttle::new();
    let _slot = throttle.try_slot(Some(1)).unwrap();
    drop(orphan);
    assert_eq!(throttle.in_flight(), 1);
}
