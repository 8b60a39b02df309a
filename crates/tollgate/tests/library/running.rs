//! Running work under a permit, on tokio's paused time.

use std::future::pending;
use std::time::{Duration, UNIX_EPOCH};

use tokio::time::{Instant, sleep, timeout};
use tollgate::*;

const SECOND: Duration = Duration::from_secs(1);

fn daily(on_lost: OnLost) -> Guard {
    let guard = Guard::builder("g").on_lost(on_lost);
    let guard = guard.with_rule(Period::new(Every::Day), |()| "k");
    guard.with_rule(Lock::new(), |()| "k").build().unwrap()
}

async fn admitted(gate: &Gate, guard: &Guard) -> Permit {
    let admission = gate.call(guard, &()).acquire().await;
    admission.unwrap().permit().unwrap()
}

async fn is_done(gate: &Gate, guard: &Guard) -> bool {
    matches!(gate.call(guard, &()).check().await, Ok(Verdict::Skipped(_)))
}

#[tokio::test(start_paused = true)]
async fn waits_and_renewals_follow_paused_time() {
    let (gate, started) = (Gate::memory_on_tokio_time(UNIX_EPOCH), Instant::now());
    let permit = admitted(&gate, &daily(OnLost::Stop)).await;
    assert_eq!(permit.bucket(), Some("1970-01-01"));

    let hourly = RateLimit::new(1, Every::Hour).wait(Duration::MAX);
    let hourly = Guard::builder("g")
        .with_rule(hourly, |()| "k")
        .build()
        .unwrap();
    for _ in 0..3 {
        drop(admitted(&gate, &hourly).await);
    }
    assert_eq!(started.elapsed(), 7_200 * SECOND);
    assert!(!permit.is_lost());
}

#[tokio::test(start_paused = true)]
async fn cover_stops_work_on_a_loss_unless_it_may_continue_or_the_permit_has_ended() {
    for (on_lost, has_ended, is_stopped) in [
        (OnLost::Stop, false, true),
        (OnLost::Continue, false, false),
        (OnLost::Stop, true, false),
    ] {
        let gate = Gate::memory_on_tokio_time(UNIX_EPOCH);
        let mut permit = Some(admitted(&gate, &daily(on_lost)).await);
        let context = permit.as_ref().unwrap().context();
        assert_eq!(context.cover(async { 7 }).await, Ok(7));
        gate.release("k").await.unwrap();
        if has_ended {
            context.lost().await;
            drop(permit.take());
        }
        let covered = context.cover(sleep(600 * SECOND)).await;
        assert_eq!(covered.err(), is_stopped.then_some(LeaseLost::Revoked));
    }
}

#[tokio::test(start_paused = true)]
async fn a_permit_ends_without_being_awaited() {
    let (gate, guard) = (Gate::memory_on_tokio_time(UNIX_EPOCH), daily(OnLost::Stop));
    admitted(&gate, &guard).await.succeed_in_background();
    assert!(is_done(&gate, &guard).await);

    let ordered = Guard::builder("g").with_rule(OrderedLock::new(), |()| "k");
    let ordered = ordered.build().unwrap();
    let ticket = gate.issue(&ordered, &()).await.unwrap();
    let deliver = || gate.call(&ordered, &()).ticket(&ticket).acquire();
    deliver()
        .await
        .unwrap()
        .permit()
        .unwrap()
        .fail_in_background();
    let error = deliver().await.unwrap_err();
    assert_eq!(error.objection().unwrap().reason(), Reason::TicketFailed);
}

#[tokio::test(start_paused = true)]
async fn admitted_work_runs_to_its_end_although_its_caller_is_dropped() {
    let (gate, guard) = (Gate::memory_on_tokio_time(UNIX_EPOCH), daily(OnLost::Stop));
    let work = |_| async {
        sleep(600 * SECOND).await;
        Ok::<_, ()>(())
    };
    let impatiently = || {
        timeout(
            SECOND,
            gate.call(&guard, &()).wait(Duration::MAX).run_to_end(work),
        )
    };
    assert!(impatiently().await.is_err());

    // One that is dropped while it waits leaves the line.
    assert!(impatiently().await.is_err());
    gate.clone().close().await.unwrap();
    let keys = gate.status("k").await.unwrap().keys;
    assert!(
        keys.iter()
            .all(|key| (key.holder_count, key.waiter_count) == (1, 0))
    );
    sleep(600 * SECOND).await;
    assert!(is_done(&gate, &guard).await);
}

#[test]
fn running_to_the_end_needs_a_runtime_and_says_so() {
    let call = Gate::memory().call(&daily(OnLost::Stop), &());
    let result = pollster::block_on(call.run_to_end(|_| pending::<Result<(), ()>>()));
    assert!(matches!(result, Err(Error::Invalid(error)) if error.to_string().contains("tokio")));
}
