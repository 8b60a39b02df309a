//! Latest wins, alike on every engine. No snooze is allowed, so one that counted would be fatal.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tollgate::{Guard, Latest};
use tollgate_jobkit::{Engine, handler};

use crate::rig::{Rig, account, brisk};

async fn start(engine: Engine, latest: Latest) -> Rig {
    let guard = Guard::builder("reindex").with_latest(latest, account);
    Rig::start(engine, guard, brisk().max_snoozes(0)).await
}

pub async fn of_a_burst_only_the_last_runs_after_its_debounce(engine: Engine) {
    let debounce = Duration::from_secs(2);
    let rig = start(engine, Latest::new().debounce(debounce)).await;
    for number in 1..5 {
        rig.enqueue(number, 1).await;
    }
    let before_the_last = Instant::now();
    rig.enqueue(5, 1).await;
    let _workers = rig.work(|_, _| false).await;
    rig.settle(1, 4, 0).await;
    assert!(before_the_last.elapsed() >= debounce);
    assert_eq!(rig.runs(), [(5, 1)]);
    for reason in rig.queue.skipped().await {
        assert!(reason.contains("superseded"), "{reason}");
    }
}

pub async fn a_newer_job_stops_the_running_one_which_is_acknowledged(engine: Engine) {
    let rig = start(engine, Latest::new().stop_older(true)).await;
    let (send, mut started) = mpsc::unbounded_channel();
    let the_first_never_ends = handler(move |job, _| {
        send.send(job.number).unwrap();
        async move {
            if job.number == 1 {
                std::future::pending::<()>().await;
            }
            Ok(())
        }
    });
    let _workers = rig.queue.work(4, the_first_never_ends).await;
    for number in 1..=2 {
        rig.enqueue(number, 1).await;
        assert_eq!(started.recv().await, Some(number));
    }
    rig.settle(0, 1, 0).await;
    assert!(started.is_empty());
}
