use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::mpsc;

use futures_util::FutureExt;
use tollgate::{Algorithm, Every, Lock, RateLimit};

use super::*;

#[tokio::test]
async fn a_refusal_snoozes_for_five_to_ten_seconds_twenty_times_and_then_fails() {
    let guard = Guard::builder("job").with_lock(Lock::new(), |_| "key");
    let world = World::new(guard, JobPolicy::new());
    let _held = world.hold(None).await;
    let mut envelope = Envelope::default();
    let mut delays = BTreeSet::new();
    for _ in 0..20 {
        let (least, most) = world.snooze(&mut envelope).await;
        assert!(most >= secs(5) && least <= secs(10), "{least:?}");
        delays.insert(least.as_secs());
    }
    assert!(delays.len() > 1, "there is jitter");
    assert_dead(world.deliver(&envelope).await, "gave up after 20 snoozes");
}

#[tokio::test]
async fn a_rate_snoozes_for_its_retry_after_and_may_do_so_for_ever() {
    let hourly = RateLimit::new(1, Every::Hour);
    let guard = Guard::builder("job").with_rate_limit(hourly, |_| "key");
    let world = World::new(guard, JobPolicy::new().max_snoozes(None));
    assert_done(world.deliver(&Envelope::default()).await);
    world.clock.advance(secs(600));

    let mut envelope = Envelope::default();
    for snoozes in 0..100 {
        let (least, most) = world.snooze(&mut envelope).await;
        let jitter = secs(60.min(2 + snoozes));
        assert!(most >= secs(3_000) && least <= secs(3_000) + jitter);
    }
    world.clock.advance(secs(3_000));
    assert_done(world.deliver(&envelope).await);
}

#[tokio::test]
async fn the_jobs_that_a_rate_refuses_come_back_at_that_rate() {
    let hourly = RateLimit::new(20, Every::Hour).cost(10);
    let paced = hourly.clone().algorithm(Algorithm::Paced).burst(20);
    for (rate, minutes) in [
        (hourly, [60, 60, 120, 120, 180]),
        (paced, [30, 60, 90, 120, 150]),
    ] {
        let guard = Guard::builder("job").with_rate_limit(rate, |_| "key");
        let world = World::new(guard, JobPolicy::new());
        for _ in 0..2 {
            assert_done(world.deliver(&Envelope::default()).await);
        }
        for expected in minutes {
            let (least, _) = world.snooze(&mut Envelope::default()).await;
            assert_eq!((least.as_secs() + 30) / 60, expected);
        }
    }
}

#[tokio::test]
async fn waiting_for_a_turn_or_behind_a_duplicate_never_counts() {
    let world = World::new(ordered(), impatient().max_snoozes(0));
    let (first, mut duplicate) = world.issue().await;
    let (_, mut second) = world.issue().await;
    let running = world.hold(Some(&first)).await;
    for _ in 0..30 {
        world.snooze(&mut duplicate).await;
        world.snooze(&mut second).await;
    }
    running.succeed().await;
    assert_skipped(world.deliver(&duplicate).await, Reason::TicketDone);
    assert_done(world.deliver(&second).await);
}

#[tokio::test]
async fn jobs_further_back_return_later() {
    let world = World::new(ordered(), impatient());
    let mut dues = Vec::new();
    let _never_delivered = world.issue().await;
    for _ in 0..1_500 {
        let (_, envelope) = world.issue().await;
        dues.push(snoozed(world.deliver(&envelope).await));
    }
    assert!(dues.is_sorted_by_key(|snooze| snooze.due()));

    let (least, _) = world.snooze(&mut dues[0].envelope().clone()).await;
    let (_, most) = world.snooze(&mut dues[1_499].envelope().clone()).await;
    assert!(most >= secs(3) && least < most, "{least:?}, {most:?}");
}

#[tokio::test]
async fn a_job_near_the_front_waits_in_place() {
    let world = World::new(ordered(), JobPolicy::new());
    let (first, _) = world.issue().await;
    let (_, second) = world.issue().await;
    let running = world.hold(Some(&first)).await;

    let mut delivery = pin!(world.deliver(&second));
    while world.gate.status("").await.unwrap().keys[0].waiter_count == 0 {
        assert!(delivery.as_mut().now_or_never().is_none());
    }
    running.succeed().await;
    assert_done(delivery.await);
}

/// For how long a job that is never admitted keeps its worker, in milliseconds.
fn time_in_place(world: &World, envelope: &Envelope) -> u32 {
    let mut delivery = pin!(world.deliver(envelope));
    let mut millis = 0;
    while delivery.as_mut().now_or_never().is_none() {
        world.clock.advance(Duration::from_millis(1));
        millis += 1;
    }
    millis
}

#[tokio::test]
async fn after_a_wait_in_vain_a_lines_jobs_wait_briefly_until_one_is_served() {
    let world = World::new(ordered(), JobPolicy::new());
    let mut jobs = Vec::new();
    for _ in 0..6 {
        jobs.push(world.issue().await);
    }
    assert!(time_in_place(&world, &jobs[5].1) >= 250);
    assert!(time_in_place(&world, &jobs[4].1) < 50);

    let running = world.hold(Some(&jobs[0].0)).await;
    let mut served = pin!(world.deliver(&jobs[1].1));
    while world.gate.status("").await.unwrap().keys[0].waiter_count == 0 {
        assert!(served.as_mut().now_or_never().is_none());
    }
    running.succeed().await;
    assert_done(served.await);
    assert!(time_in_place(&world, &jobs[3].1) >= 250);
}

#[tokio::test]
async fn a_job_does_not_wait_in_place_for_one_that_is_backing_off() {
    let world = World::new(ordered(), JobPolicy::new());
    let (_, first) = world.issue().await;
    let (_, second) = world.issue().await;
    let fail = |_| async { Err("no".into()) };
    let fate = world.try_with(&first, Some(secs(25)), fail).await;
    assert!(matches!(fate, Fate::Retry(_)));

    // The clock stands still, so a wait would never end.
    let fate = tokio::time::timeout(secs(60), world.deliver(&second)).await;
    snoozed(fate.unwrap());
}

#[tokio::test]
async fn a_long_snooze_keeps_the_tickets_turn() {
    let daily = ordered().with_rate_limit(RateLimit::new(1, Every::Day), |_| "key");
    let world = World::new(daily, impatient());
    let (_, first) = world.issue().await;
    let (_, mut second) = world.issue().await;
    let (_, mut third) = world.issue().await;
    assert_done(world.deliver(&first).await);
    let (_, delay) = world.snooze(&mut second).await;
    for _ in 0..10 {
        world.clock.advance(delay / 10);
        world.snooze(&mut third).await;
    }
    assert_done(world.deliver(&second).await);
}

#[tokio::test]
async fn a_lost_job_is_reported_once_before_it_is_passed_over() {
    let (send, reports) = mpsc::channel();
    let policy = impatient().on_silent(move |ticket| send.send(ticket.clone()).unwrap());
    let world = World::new(ordered(), policy);
    let (lost, _) = world.issue().await;
    let (_, mut second) = world.issue().await;
    world.clock.advance(secs(599));
    world.snooze(&mut second).await;
    assert_eq!(reports.try_iter().count(), 0);

    for _ in 0..2 {
        world.clock.advance(secs(30));
        world.snooze(&mut second).await;
    }
    assert_eq!(Vec::from_iter(reports.try_iter()), [lost]);
    world.clock.advance(secs(30));
    assert_done(world.deliver(&second).await);
}

#[tokio::test]
async fn a_lost_job_is_reported_again_while_it_stays_silent_and_when_it_is_lost_again() {
    let (send, reports) = mpsc::channel();
    let policy = impatient().on_silent(move |ticket| send.send(ticket.clone()).unwrap());
    let halting = OrderedLock::new().halt(true);
    let guard = Guard::builder("job").with_ordered_lock(halting, |_| "line");
    let world = World::new(guard, policy);
    let (lost, _) = world.issue().await;
    let (_, mut second) = world.issue().await;
    let mut reports_after = async |seconds| {
        world.clock.advance(secs(seconds));
        world.snooze(&mut second).await;
        reports.try_iter().count()
    };
    assert_eq!(reports_after(600).await, 1);

    // An operator enqueues it again, and the engine loses that copy too.
    world.hold(Some(&lost)).await.retry().await;
    assert_eq!(reports_after(600).await, 1);
    assert_eq!(reports_after(599).await, 0);
    assert_eq!(reports_after(1).await, 1);
}

/// Queued jobs outlive an upgrade, so the names here may never change.
#[tokio::test]
async fn an_envelope_of_release_0_2_keeps_every_field() {
    let world = World::new(ordered(), JobPolicy::new());
    let (ticket, _) = world.issue().await;
    let permit = world.hold(Some(&ticket)).await;
    let paused = permit.pause(secs(60)).await.unwrap();
    let queued = serde_json::json!({
        "ticket": ticket.to_string(),
        "paused": paused.to_string(),
        "snoozes": 1,
        "held": 2,
        "attempts": 3,
        "line": { "front": 4, "since_ms": 5, "pace_ms": 6, "due_ms": 7 },
        "booked": 8,
        "succeeded": true,
    });
    let envelope: Envelope = serde_json::from_value(queued.clone()).unwrap();
    assert_eq!(envelope.to_json(), queued);
}
