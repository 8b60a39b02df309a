use std::future::pending;

use tollgate::{Latest, Once};

use super::*;

fn world(latest: Latest) -> World {
    let guard = Guard::builder("job").with_latest(latest, |_| "doc");
    World::new(guard, impatient().max_snoozes(0))
}

#[tokio::test]
async fn a_job_is_snoozed_for_its_debounce_and_behind_a_run_without_counting() {
    let world = world(Latest::new().debounce(secs(100)));
    let (running, _) = world.issue().await;
    world.clock.advance(secs(100));
    let held = world.hold(Some(&running)).await;
    let (_, older) = world.issue().await;
    let (_, mut newest) = world.issue().await;
    assert_skipped(world.deliver(&older).await, Reason::Superseded);
    world.snooze(&mut newest).await;
    held.succeed().await;

    world.clock.advance(secs(40));
    let (least, most) = world.snooze(&mut newest).await;
    assert!(most >= secs(60) && least <= secs(70), "{least:?}");
    world.clock.advance(secs(60));
    assert_done(world.deliver(&newest).await);
    assert_skipped(world.deliver(&newest).await, Reason::TicketDone);
}

#[tokio::test]
async fn a_retry_keeps_its_right_to_run_unless_there_is_a_newer_request() {
    let world = world(Latest::new());
    let (_, first) = world.issue().await;
    for _ in 0..2 {
        let fail = |_| async { Err("the index is down".into()) };
        let fate = world.try_with(&first, Some(secs(1)), fail).await;
        assert!(matches!(fate, Fate::Retry(_)), "{fate:?}");
    }
    let _newer = world.issue().await;
    assert_skipped(world.deliver(&first).await, Reason::Superseded);
}

#[tokio::test]
async fn a_job_that_is_stopped_is_acknowledged_on_any_attempt() {
    for back_off in [None, Some(secs(1))] {
        let world = world(Latest::new().stop_older(true));
        let (_, older) = world.issue().await;
        let be_superseded = |_| async {
            let _newer = world.issue().await;
            world.clock.advance(secs(3));
            pending().await
        };
        let fate = world.try_with(&older, back_off, be_superseded).await;
        assert_skipped(fate, Reason::Superseded);
    }
}

#[tokio::test]
async fn a_stopped_job_comes_back_if_the_newer_request_was_cancelled() {
    let world = world(Latest::new().stop_older(true));
    let (_, older) = world.issue().await;
    let be_superseded_in_vain = |_| async {
        let (newer, _) = world.issue().await;
        world.clock.advance(secs(3));
        world.gate.cancel(&newer).await.unwrap();
        pending().await
    };
    let fate = world.try_with(&older, None, be_superseded_in_vain).await;
    assert_done(world.deliver(snoozed(fate).envelope()).await);
}

#[tokio::test]
async fn a_job_with_no_ticket_makes_its_request_at_its_first_delivery() {
    let world = world(Latest::new().debounce(secs(10)));
    let (mut older, mut newer) = (Envelope::default(), Envelope::default());
    world.snooze(&mut older).await;
    world.snooze(&mut newer).await;
    world.clock.advance(secs(10));
    assert_skipped(world.deliver(&older).await, Reason::Superseded);
    assert_done(world.deliver(&newer).await);
}

/// Were each snoozed first, a scheduler's next job would always supersede it.
#[tokio::test]
async fn a_job_with_no_ticket_runs_at_once_if_nothing_is_in_its_way() {
    assert_done(world(Latest::new()).deliver(&Envelope::default()).await);
}

#[tokio::test]
async fn a_job_under_a_once_is_acknowledged_when_it_comes_again() {
    let guard = Guard::builder("job").with_once(Once::new(secs(60)), |_| "event");
    let (world, job) = (World::new(guard, impatient()), Envelope::default());
    assert_done(world.deliver(&job).await);
    assert_skipped(world.deliver(&job).await, Reason::OnceDone);
}
