//! A queue, a gate in memory, and a log of what ran.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tollgate::{Gate, Guard, GuardBuilder, OrderedLock, Ticket};
use tollgate_jobkit::{Engine, Job, Queue, Site, Workers, handler, until};
use tollgate_jobs::JobPolicy;

pub struct Rig {
    pub site: Site,
    pub gate: Gate,
    pub queue: Arc<dyn Queue>,
    /// Each run's job number and attempt.
    runs: Arc<Mutex<Vec<(u32, u32)>>>,
}

pub fn account(job: &Job) -> String {
    format!("account:{}", job.account)
}

pub fn ordered() -> GuardBuilder<Job> {
    Guard::builder("apply").with_ordered_lock(OrderedLock::new(), account)
}

/// Snoozes until the next second.
pub fn brisk() -> JobPolicy {
    JobPolicy::new().snooze(Duration::ZERO).max_snoozes(None)
}

impl Rig {
    pub async fn start(engine: Engine, guard: GuardBuilder<Job>, policy: JobPolicy) -> Rig {
        let (site, gate) = (Site::start(engine), Gate::memory());
        let guard = guard.build().unwrap();
        Rig {
            queue: site.address.open(&gate, guard, policy).await,
            site,
            gate,
            runs: Arc::default(),
        }
    }

    pub async fn enqueue(&self, number: u32, attempts: usize) -> Option<Ticket> {
        let job = Job::new(0, number);
        self.queue.enqueue(job, attempts).await.unwrap()
    }

    /// Starts workers whose handler fails where `fails` says so of a job's number and attempt.
    pub async fn work(&self, fails: fn(u32, u32) -> bool) -> Workers {
        let runs = self.runs.clone();
        let log = handler(move |job, run| {
            runs.lock().unwrap().push((job.number, run.attempt()));
            std::future::ready(match fails(job.number, run.attempt()) {
                true => Err("the bank is closed".into()),
                false => Ok(()),
            })
        });
        self.queue.work(4, log).await
    }

    pub fn runs(&self) -> Vec<(u32, u32)> {
        self.runs.lock().unwrap().clone()
    }

    /// Waits until there have been so many runs, skips and deaths, and nothing is left to run.
    pub async fn settle(&self, runs: usize, skipped: usize, dead: usize) {
        let has_settled = async || {
            self.queue.cut_back_off().await;
            self.runs().len() >= runs
                && self.queue.skipped().await.len() >= skipped
                && self.queue.dead().await.len() >= dead
                && self.queue.backlog().await == 0
        };
        until("the queue has settled", has_settled).await;
        assert_eq!(self.runs().len(), runs, "runs");
        assert_eq!(self.queue.skipped().await.len(), skipped, "skips");
        assert_eq!(self.queue.dead().await.len(), dead, "deaths");
    }
}
