//! What every engine must do alike.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;
use tollgate::{
    Every, Guard, GuardBuilder, Lock, NamedRateLimit, Period, RateLimit, Semaphore, Suspension,
};
use tollgate_jobkit::{Engine, Job, handler, until};
use tollgate_jobs::{EnqueueError, JobPolicy};

use crate::rig::{Rig, account, brisk, ordered};

fn never(_: u32, _: u32) -> bool {
    false
}

/// A guard that refuses the deliveries that `refuses` picks, from 1, and the count of them all.
fn refusing(refuses: fn(u32) -> bool) -> (GuardBuilder<Job>, Arc<AtomicU32>) {
    let deliveries = Arc::new(AtomicU32::new(0));
    let count = deliveries.clone();
    let slots = move |_: &Job| Semaphore::new(u64::from(!refuses(count.fetch_add(1, SeqCst) + 1)));
    let guard = Guard::builder("apply").with_semaphore_from(slots, account);
    (guard, deliveries)
}

pub async fn jobs_that_arrive_in_reverse_run_in_order_with_a_retry_keeping_its_turn(
    engine: Engine,
) {
    // With no snooze allowed, a wait for a turn that counted as one would be fatal.
    let rig = Rig::start(engine, ordered(), JobPolicy::new().max_snoozes(0)).await;
    let guard = ordered().build().unwrap();
    let mut jobs = Vec::new();
    for job in (1..=3).map(|number| Job::new(0, number)) {
        jobs.push((job, rig.gate.issue(&guard, &job).await.unwrap()));
    }
    let _workers = rig
        .work(|number, attempt| (number, attempt) == (1, 1))
        .await;
    for (job, ticket) in jobs.iter().rev() {
        rig.queue.enqueue_with_ticket(*job, ticket).await;
        let has_snoozed = async || {
            let line = rig.gate.line(ticket).await.unwrap().unwrap();
            line.tickets[job.number as usize - 1].snoozed.is_some()
        };
        if job.number > 1 {
            until("the job is snoozed", has_snoozed).await;
        }
    }
    rig.settle(4, 0, 0).await;
    assert_eq!(rig.runs(), [(1, 1), (1, 2), (2, 1), (3, 1)]);
}

pub async fn a_failed_push_cancels_its_ticket(engine: Engine) {
    let rig = Rig::start(engine, ordered(), JobPolicy::new()).await;
    let first = rig.enqueue(1, 1).await.unwrap();
    rig.site.set_full(true).await;
    let error = rig.queue.enqueue(Job::new(0, 2), 1).await.unwrap_err();
    assert!(matches!(error, EnqueueError::Push(_)), "{error}");
    rig.site.set_full(false).await;
    rig.enqueue(3, 1).await;

    let line = rig.gate.line(&first).await.unwrap().unwrap();
    assert_eq!(line.ticket_count, 2);
    let _workers = rig.work(never).await;
    rig.settle(2, 0, 0).await;
    assert_eq!(rig.runs(), [(1, 1), (3, 1)]);
}

pub async fn a_snooze_spends_no_attempt_and_forgets_none(engine: Engine) {
    let (guard, deliveries) = refusing(|delivery| delivery % 2 == 1);
    let rig = Rig::start(engine, guard, brisk()).await;
    rig.enqueue(1, 2).await;
    let _workers = rig.work(|_, _| true).await;
    rig.settle(2, 0, 1).await;
    assert_eq!(rig.runs(), [(1, 1), (1, 2)]);
    assert_eq!(deliveries.load(SeqCst), 4);
    assert!(rig.queue.dead().await[0].contains("the bank is closed"));
}

pub async fn a_job_that_is_out_of_snoozes_goes_to_the_dead_set(engine: Engine) {
    let (guard, deliveries) = refusing(|_| true);
    let rig = Rig::start(engine, guard, brisk().max_snoozes(1)).await;
    rig.enqueue(1, 25).await;
    let _workers = rig.work(never).await;
    rig.settle(0, 0, 1).await;
    assert_eq!(deliveries.load(SeqCst), 2);
    let error = &rig.queue.dead().await[0];
    assert!(error.contains("gave up after 1 snoozes"), "{error}");
    assert!(
        error.contains(r#"semaphore "account:0" is full"#),
        "{error}"
    );
}

pub async fn a_suspended_job_outlasts_its_snoozes_and_runs_under_its_id(engine: Engine) {
    let rig = Rig::start(engine, ordered().history(1), brisk().max_snoozes(0)).await;
    rig.gate.suspend(Suspension::guard("apply")).await.unwrap();
    let ticket = rig.enqueue(1, 1).await.unwrap();
    let _workers = rig.work(never).await;
    let has_come = async || {
        let line = rig.gate.line(&ticket).await.unwrap().unwrap();
        line.tickets[0].snoozed.is_some()
    };
    until("the job is snoozed", has_come).await;
    assert_eq!(rig.runs(), []);
    rig.gate.unsuspend_guard("apply").await.unwrap();
    rig.settle(1, 0, 0).await;
    assert!(rig.gate.history("apply").await.unwrap()[0].label.is_some());
}

pub async fn a_job_survives_a_queue_that_cannot_take_its_snooze(engine: Engine) {
    let lock = Lock::new().wait(Duration::from_secs(1));
    let locked = || Guard::builder("apply").with_lock(lock.clone(), account);
    let rig = Rig::start(engine, locked(), brisk()).await;
    let call = rig.gate.call(&locked().build().unwrap(), &Job::new(0, 0));
    let holder = call.acquire().await.unwrap().permit().unwrap();
    let has_waiter = async || rig.gate.status("").await.unwrap().keys[0].waiter_count > 0;

    rig.enqueue(1, 1).await;
    let _workers = rig.work(never).await;
    until("the job waits for the lock", has_waiter).await;
    rig.site.set_full(true).await;
    tokio::time::sleep(Duration::from_millis(1_500)).await;
    rig.site.set_full(false).await;
    holder.succeed().await;
    // An apalis worker stops at any error of its backend, and leaves its tasks to the next.
    let _next_workers = rig.work(never).await;
    rig.settle(1, 0, 0).await;
    assert_eq!(rig.runs(), [(1, 1)]);
}

pub async fn a_skip_is_acknowledged_with_its_reason(engine: Engine) {
    let once = ordered().with_period(Period::new(Every::Year).at(std::time::UNIX_EPOCH), account);
    let rig = Rig::start(engine, once, brisk()).await;
    let ticket = rig.enqueue(1, 1).await.unwrap();
    rig.queue.enqueue_with_ticket(Job::new(0, 1), &ticket).await;
    rig.enqueue(2, 1).await;
    let _workers = rig.work(never).await;
    rig.settle(1, 2, 0).await;
    let mut reasons = rig.queue.skipped().await;
    reasons.sort();
    assert_eq!(reasons, ["period_done", "ticket_done"]);
}

pub async fn the_last_error_fails_the_chain(engine: Engine) {
    let rig = Rig::start(engine, ordered(), JobPolicy::new()).await;
    rig.enqueue(1, 2).await;
    rig.enqueue(2, 2).await;
    let _workers = rig.work(|number, _| number == 1).await;
    rig.settle(2, 1, 1).await;
    assert_eq!(rig.runs(), [(1, 1), (1, 2)]);
    assert_eq!(rig.queue.skipped().await, ["ordered_lock_chain_failed"]);
}

pub async fn bad_jobs_go_to_the_dead_set_once_with_the_cause(engine: Engine) {
    let limit = |job: &Job| match job.account {
        1 => NamedRateLimit::new("strpie"),
        2 => NamedRateLimit::new("stripe").cost(11),
        _ => NamedRateLimit::new("stripe"),
    };
    let rig = Rig::start(engine, ordered().with_named_rate_limit_from(limit), brisk()).await;
    let stripe = RateLimit::new(10, Every::Second);
    rig.gate.register_rate_limit("stripe", stripe).unwrap();

    let unknown_limit = rig.queue.enqueue(Job::new(1, 1), 25).await;
    let unknown_limit = unknown_limit.unwrap().unwrap();
    rig.queue.enqueue(Job::new(2, 1), 25).await.unwrap();
    let cut_short = &unknown_limit.to_string()[..20];
    for envelope in [None, Some(json!({ "ticket": cut_short })), Some(json!(7))] {
        rig.queue.push_bare(Job::new(3, 1), envelope).await;
    }
    let _workers = rig.work(never).await;
    rig.settle(0, 0, 5).await;

    let errors = rig.queue.dead().await;
    for cause in [
        r#"no rate limit is registered as "strpie""#,
        "can never fit this call",
        "the call needs a ticket",
        "not a valid ticket: it is cut short or garbled",
        "expected an object such as",
    ] {
        let is_named = errors.iter().any(|error| error.contains(cause));
        assert!(is_named, "{cause} in {errors:#?}");
    }
    let line = rig.gate.line(&unknown_limit).await.unwrap();
    assert!(line.is_none_or(|line| line.ticket_count == 0));
}

pub async fn a_paused_job_keeps_its_turn_until_another_worker_resumes_it(engine: Engine) {
    let rig = Rig::start(engine, ordered(), JobPolicy::new()).await;
    let (send, mut pauses) = mpsc::unbounded_channel();
    let pause = handler(move |job, run| {
        let send = send.clone();
        async move {
            assert_eq!(job.number, 1, "the first worker is to see no other job");
            let paused = run.pause(Duration::from_secs(600)).await?;
            Ok(send.send(paused.to_string())?)
        }
    });
    let first_worker = rig.queue.work(1, pause).await;
    rig.enqueue(1, 1).await;
    let paused = pauses.recv().await.unwrap().parse().unwrap();
    drop(first_worker);
    assert!(pauses.recv().await.is_none(), "the handler is gone");

    let _second_worker = rig.work(never).await;
    let second = rig.enqueue(2, 1).await.unwrap();
    let is_snoozed = async || {
        let line = rig.gate.line(&second).await.unwrap().unwrap();
        line.tickets[1].snoozed.is_some()
    };
    until("the next job has been turned away", is_snoozed).await;
    for _ in 0..2 {
        rig.queue.resume(Job::new(0, 100), &paused).await;
    }
    rig.settle(2, 1, 0).await;
    assert_eq!(rig.runs(), [(100, 1), (2, 1)]);
    assert_eq!(rig.queue.skipped().await, ["already_resumed"]);
}

pub async fn a_throttled_backlog_does_not_hold_up_another_tenant(engine: Engine) {
    // The SQLite backend's own time grows with the square of the backlog.
    let backlog = match engine {
        Engine::ApalisSqlite => 1_000,
        _ => 5_000,
    };
    // Room comes every second, so the backlog keeps coming back, and is slow to drain.
    let guard = Guard::builder("apply").with_rate_limit(RateLimit::new(1, Every::Second), account);
    let rig = Rig::start(engine, guard, JobPolicy::new().max_snoozes(None)).await;
    for number in 0..backlog {
        rig.enqueue(number, 1).await;
    }
    rig.queue.enqueue(Job::new(1, backlog), 1).await.unwrap();

    let _workers = rig.work(never).await;
    let has_run = async || rig.runs().contains(&(backlog, 1));
    until("the other tenant's job has run", has_run).await;
    assert!(rig.runs().len() < 400);
    assert_eq!(rig.queue.dead().await.len(), 0);
}
