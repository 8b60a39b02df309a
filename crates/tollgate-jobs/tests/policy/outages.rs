//! The gate's store is a real Redis, behind a link that can be cut.

use tollgate::{Latest, Lock, OnLost};
use tollgate_jobs::EnqueueError;
use tollgate_testkit::{Proxy, Redis};

use super::*;

async fn start(guard: GuardBuilder<()>, policy: JobPolicy) -> (World, Proxy, Redis) {
    let redis = Redis::start();
    let link = Proxy::start(redis.address());
    let gate = Gate::open(&format!("redis://{}", link.address())).await;
    let unused = ManualClock::new(UNIX_EPOCH);
    (World::on(gate.unwrap(), unused, guard, policy), link, redis)
}

/// Its finish gives up soon, and its handler is not stopped for that.
fn short_lease() -> GuardBuilder<()> {
    let line = OrderedLock::new().lease_ttl(secs(2));
    let guard = Guard::builder("job").with_ordered_lock(line, |_| "line");
    guard.on_lost(OnLost::Continue)
}

/// Delivers a job until it is no longer snoozed, which may take a reconnection or a lease's end.
async fn after_healing(world: &World, link: &Proxy, mut envelope: Envelope) -> Fate<()> {
    link.heal();
    for _ in 0..600 {
        match world.deliver(&envelope).await {
            Fate::Snoozed(snooze) => envelope = snooze.envelope().clone(),
            fate => return fate,
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("the job is still snoozed");
}

#[tokio::test]
async fn an_outage_snoozes_a_job_without_counting() {
    let locked = Guard::builder("job").with_lock(Lock::new(), |_| "key");
    let (world, link, _redis) = start(locked, JobPolicy::new().max_snoozes(0)).await;
    link.cut();
    let mut envelope = Envelope::default();
    let (least, most) = world.snooze(&mut envelope).await;
    assert!(most >= secs(5) && least <= secs(10));
    world.snooze(&mut envelope).await;
    assert_done(after_healing(&world, &link, envelope).await);
}

#[tokio::test]
async fn a_last_attempt_whose_lease_an_outage_takes_away_gets_another() {
    let locked = Guard::builder("job").with_lock(Lock::new().ttl(secs(2)), |_| "key");
    let (world, link, _redis) = start(locked, impatient()).await;
    let outlast_the_link = |_| async {
        link.cut();
        std::future::pending().await
    };
    let fate = world
        .try_with(&Envelope::default(), None, outlast_the_link)
        .await;
    assert_done(after_healing(&world, &link, snoozed(fate).envelope().clone()).await);
}

#[tokio::test]
async fn so_does_one_whose_outage_is_over_when_it_ends() {
    let locked = Guard::builder("job").with_lock(Lock::new().ttl(secs(2)), |_| "key");
    let (world, link, _redis) = start(locked.on_lost(OnLost::Continue), impatient()).await;
    let fail_for_the_loss = async |run: Run| {
        link.cut();
        let loss = run.lost().await;
        link.heal();
        Err(loss.into())
    };
    let fate = world
        .try_with(&Envelope::default(), None, fail_for_the_loss)
        .await;
    assert_done(after_healing(&world, &link, snoozed(fate).envelope().clone()).await);
}

#[tokio::test]
async fn so_does_one_that_an_outage_keeps_from_pausing() {
    let locked = Guard::builder("job").with_lock(Lock::new().ttl(secs(2)), |_| "key");
    let (world, link, _redis) = start(locked, impatient()).await;
    let pause_unheard = async |run: Run| {
        link.cut();
        Err(run.pause(secs(1)).await.unwrap_err().into())
    };
    let fate = world
        .try_with(&Envelope::default(), None, pause_unheard)
        .await;
    assert_done(after_healing(&world, &link, snoozed(fate).envelope().clone()).await);
}

#[tokio::test]
async fn a_last_attempt_that_outlasts_a_lease_without_auto_extend_gets_no_other() {
    let never_renewed = Lock::new().ttl(secs(1)).auto_extend(false);
    let locked = Guard::builder("job").with_lock(never_renewed, |_| "key");
    let (world, _link, _redis) = start(locked, impatient()).await;
    let hang = |_| std::future::pending();
    let fate = world.try_with(&Envelope::default(), None, hang).await;
    assert!(matches!(fate, Fate::Failed(_)), "{fate:?}");
}

#[tokio::test]
async fn a_job_does_not_die_while_its_ticket_cannot_be_failed() {
    let (world, link, _redis) = start(ordered(), JobPolicy::new().max_snoozes(0)).await;
    let (_, mut first) = world.issue().await;
    link.cut();
    world.snooze(&mut first).await;
    assert_done(after_healing(&world, &link, first).await);
}

#[tokio::test]
async fn a_success_that_the_store_missed_ends_its_ticket_later_without_running_again() {
    let (world, link, _redis) = start(short_lease(), impatient()).await;
    let (_, first) = world.issue().await;
    let (_, second) = world.issue().await;
    let succeed_unheard = |_| async {
        link.cut();
        Ok(())
    };
    let snooze = snoozed(world.try_with(&first, None, succeed_unheard).await);
    let fate = after_healing(&world, &link, snooze.envelope().clone()).await;
    assert_skipped(fate, Reason::TicketDone);
    assert_done(world.deliver(&second).await);
}

#[tokio::test]
async fn a_ticket_that_outlives_its_failed_push_is_handed_to_the_caller() {
    let (world, link, _redis) = start(ordered(), impatient()).await;
    let fail = |_| async {
        link.cut();
        Err("the queue is down".into())
    };
    let result = world.jobs.enqueue(&(), Duration::ZERO, fail).await;
    let Err(EnqueueError::InDoubt { ticket, .. }) = result else {
        panic!("{result:?}");
    };
    assert_done(after_healing(&world, &link, Envelope::with_ticket(&ticket)).await);
}

#[tokio::test]
async fn an_unrecorded_success_serves_its_request_and_restores_no_older_one() {
    let guard = Guard::builder("job").with_latest(Latest::new().lease_ttl(secs(2)), |_| "doc");
    let (world, link, _redis) = start(guard.on_lost(OnLost::Continue), impatient()).await;
    let (_, older) = world.issue().await;
    let (_, newer) = world.issue().await;
    let succeed_unheard = |_| async {
        link.cut();
        Ok(())
    };
    let fate = world.try_with(&newer, None, succeed_unheard).await;
    let again = after_healing(&world, &link, snoozed(fate).envelope().clone()).await;
    assert_skipped(again, Reason::TicketDone);
    assert_skipped(world.deliver(&older).await, Reason::Superseded);
}
