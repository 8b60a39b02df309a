use std::future::pending;
use std::pin::pin;
use std::sync::mpsc;

use futures_util::FutureExt;
use tollgate::{Lock, OnLost, Paused, Semaphore};

use super::*;

async fn fail(_: Run) -> Result<(), BoxError> {
    Err("no funds".into())
}

async fn pause(world: &World, envelope: &Envelope) -> Paused {
    let (send, receive) = mpsc::channel();
    let pause = |run: Run| {
        let send = send.clone();
        async move { Ok(send.send(run.pause(secs(60)).await?)?) }
    };
    assert_done(world.try_with(envelope, None, pause).await);
    receive.recv().unwrap()
}

#[tokio::test]
async fn an_error_keeps_its_turn_through_a_long_back_off_and_the_last_fails_the_chain() {
    let world = World::new(ordered(), impatient());
    let (_, first) = world.issue().await;
    let (_, mut second) = world.issue().await;
    let fate = world.try_with(&first, Some(secs(10_000)), fail).await;
    assert!(matches!(fate, Fate::Retry(_)));
    for _ in 0..10 {
        world.clock.advance(secs(1_000));
        world.snooze(&mut second).await;
    }
    assert_dead(world.try_with(&first, None, fail).await, "no funds");
    assert_skipped(world.deliver(&second).await, Reason::OrderedLockChainFailed);
    assert_dead(world.deliver(&first).await, "has already failed");
}

#[tokio::test]
async fn a_job_that_is_out_of_snoozes_fails_the_chain() {
    let closed = ordered().with_semaphore(Semaphore::new(0), |_| "key");
    let world = World::new(closed, impatient().max_snoozes(0));
    let (_, first) = world.issue().await;
    let (_, second) = world.issue().await;
    assert_dead(world.deliver(&first).await, "gave up");
    assert_skipped(world.deliver(&second).await, Reason::OrderedLockChainFailed);
}

#[tokio::test]
async fn a_panic_is_an_error() {
    let world = World::new(ordered(), impatient());
    let (_, first) = world.issue().await;
    let panic = |run: Run| async move { panic!("in attempt {}", run.attempt()) };
    let fate = world.try_with(&first, Some(secs(1)), panic).await;
    assert!(matches!(fate, Fate::Retry(_)));
    let fate = world.try_with(&first, None, panic).await;
    assert_dead(fate, "the handler panicked: in attempt 1");
}

#[tokio::test]
async fn a_lost_lease_stops_the_handler_and_on_its_last_attempt_fails_the_chain() {
    let world = World::new(ordered(), impatient());
    let (_, first) = world.issue().await;
    let (_, second) = world.issue().await;
    let freeze = |_| {
        world.clock.jump(secs(61));
        pending()
    };
    assert_dead(world.try_with(&first, None, freeze).await, "lease lost");
    assert_skipped(world.deliver(&second).await, Reason::OrderedLockChainFailed);
}

#[tokio::test]
async fn a_guard_may_let_the_handler_outlive_its_lease() {
    let world = World::new(ordered().on_lost(OnLost::Continue), impatient());
    let (_, first) = world.issue().await;
    let freeze = |_| async {
        world.clock.jump(secs(61));
        tokio::task::yield_now().await;
        Ok(())
    };
    assert_done(world.try_with(&first, None, freeze).await);
}

#[tokio::test]
async fn a_cancelled_delivery_frees_its_permit_though_the_handler_kept_its_run() {
    let locked = Guard::builder("job").with_lock(Lock::new(), |_| "key");
    let world = World::new(locked, impatient());
    let (send, kept) = mpsc::channel();
    let keep = |run| {
        send.send(run).unwrap();
        pending()
    };
    let envelope = Envelope::default();
    let _run = {
        let mut delivery = pin!(world.try_with(&envelope, None, keep));
        assert!(delivery.as_mut().now_or_never().is_none());
        world.clock.advance(Duration::ZERO);
        assert!(delivery.now_or_never().is_none());
        kept.try_recv().unwrap()
    };
    world.clock.advance(Duration::ZERO);
    assert_done(world.deliver(&envelope).await);
}

#[tokio::test]
async fn a_cancelled_enqueue_cancels_its_ticket() {
    let world = World::new(ordered(), impatient());
    let (send, pushing) = tokio::sync::oneshot::channel();
    let hang = |envelope| {
        send.send(envelope).unwrap();
        pending()
    };
    let abandoned = tokio::select! {
        result = world.jobs.enqueue(&(), Duration::ZERO, hang) => panic!("{result:?}"),
        envelope = pushing => envelope.unwrap(),
    };
    world.clock.advance(Duration::ZERO);
    assert_skipped(world.deliver(&abandoned).await, Reason::TicketDone);
}

#[tokio::test]
async fn a_resumed_job_may_fail_and_be_retried_and_is_told_that_it_is_resumed() {
    let world = World::new(ordered(), impatient());
    let (_, mut first) = world.issue().await;
    let resume = Envelope::resuming(&pause(&world, &first).await);
    world.snooze(&mut first).await;
    let fate = world.try_with(&resume, Some(secs(1)), fail).await;
    assert!(matches!(fate, Fate::Retry(_)));

    let check = |_| async {
        assert!(Run::current().unwrap().is_resumed());
        Ok(())
    };
    assert_done(world.try_with(&resume, None, check).await);
    assert_skipped(world.deliver(&first).await, Reason::TicketDone);
}

#[tokio::test]
async fn a_resume_that_comes_too_late_fails_the_chain() {
    let world = World::new(ordered(), impatient());
    let (_, first) = world.issue().await;
    let (_, second) = world.issue().await;
    let resume = Envelope::resuming(&pause(&world, &first).await);
    world.clock.advance(secs(61));
    assert_dead(world.deliver(&resume).await, "has expired");
    assert_skipped(world.deliver(&second).await, Reason::OrderedLockChainFailed);
}

#[tokio::test]
async fn a_failed_pause_is_never_taken_for_a_success() {
    let world = World::new(ordered(), impatient());
    let (_, first) = world.issue().await;
    let careless = |run: Run| async move {
        run.pause(Duration::ZERO).await.unwrap_err();
        Ok(())
    };
    let fate = world.try_with(&first, Some(secs(1)), careless).await;
    assert!(matches!(fate, Fate::Retry(_)), "{fate:?}");
}
