//! What the snapshot of the API cannot show: that futures are `Send`, and that errors mix with
//! others.

use std::time::Duration;

use tollgate::{Error, Gate, Guard, Lock, OrderedLock, RuleKind, Throttle};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

async fn await_every_method(gate: Gate) -> Result<u32, BoxError> {
    let minute = Duration::from_secs(60);
    let lock = Guard::builder("lock").with_lock(Lock::new(), |_| "k");
    let line = Guard::builder("line").with_ordered_lock(OrderedLock::new(), |_| "k");
    let (lock, line) = (lock.build()?, line.build()?);
    let acquire = async || Ok::<_, Error>(gate.call(&lock, &()).acquire().await?.permit().unwrap());

    gate.ping().await?;
    let _ = gate.call(&lock, &()).check().await?;
    acquire().await?.succeed().await;
    acquire().await?.fail().await;
    acquire().await?.retry().await;
    let permit = acquire().await?;
    assert!(permit.settle("no such rate", 1).await.is_err());
    assert!(gate.cancel_paused(&permit.pause(minute).await?).await?);

    let ticket = gate.issue(&line, &()).await?;
    assert!(gate.snooze(&ticket, minute).await?);
    assert!(gate.line(&ticket).await?.is_some());
    assert!(gate.cancel(&ticket).await?);
    assert!(!gate.cancel_as_failed(&ticket).await?);
    assert!(!gate.skip(&ticket).await?);

    gate.cool_down("k", minute).await?;
    assert!(gate.reset(RuleKind::RateLimit, "k").await?);
    assert_eq!(gate.release("k").await? + gate.force_release("k").await?, 0);
    gate.status("").await?;

    let work = async |_| {
        Ok::<_, BoxError>(
            Throttle::new()
                .with_capacity_async(None, async { 7 })
                .await?,
        )
    };
    let outcome = gate.call(&lock, &()).run(work).await?;
    gate.close().await?;
    Ok(outcome.into_value().unwrap())
}

#[tokio::test]
async fn every_future_can_be_spawned_and_every_error_boxed() {
    let task = tokio::spawn(async { await_every_method(Gate::open("memory:").await?).await });
    assert_eq!(task.await.unwrap().unwrap(), 7);
}
