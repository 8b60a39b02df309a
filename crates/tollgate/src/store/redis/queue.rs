//! When a step is sent.
//!
//! A step that is the only one goes at once, from its caller's thread. Any other joins a queue,
//! which the gate's thread sends. A call of the script costs as much as several steps in it do, so
//! while Redis is busy with earlier steps, the queue waits until it fills a call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::Shared;
use super::batch::{Batch, Job, MOST_STEPS};
use crate::base::start_inline;

/// With this many steps under way, Redis is taken to be busy.
const BUSY: usize = 8;

/// A server that never answers this soon gets every step at once, since waiting would add a trip.
const NEAR: Duration = Duration::from_micros(500);

#[derive(Default)]
pub(super) struct Queue {
    jobs: Vec<Job>,
    steps_under_way: usize,
    is_about_to_go: bool,
    is_near: bool,
}

impl Shared {
    pub(super) fn enqueue(self: &Arc<Self>, job: Job) {
        let mut queue = self.queue.lock();
        if queue.jobs.is_empty() && queue.steps_under_way == 0 {
            queue.steps_under_way = 1;
            drop(queue);
            return self.start(Batch::alone(job, self.waits_for_replicas()));
        }
        queue.jobs.push(job);
        self.send_if_due(&mut queue);
    }

    pub(super) fn waits_for_replicas(&self) -> bool {
        self.nodes.settings.replicas > 0
    }

    fn sends_only_full_calls(&self, queue: &Queue) -> bool {
        // With several connections, one that hangs must not hold up the steps of another.
        let has_one_connection = !self.topology.is_sharded() && !self.waits_for_replicas();
        queue.steps_under_way >= BUSY && queue.is_near && has_one_connection
    }

    fn send_if_due(self: &Arc<Self>, queue: &mut Queue) {
        let fewest = if self.sends_only_full_calls(queue) {
            MOST_STEPS
        } else {
            1
        };
        if queue.jobs.len() >= fewest && !queue.is_about_to_go {
            queue.is_about_to_go = true;
            let shared = self.clone();
            tokio::spawn(async move { shared.send_queued() });
        }
    }

    fn send_queued(self: Arc<Self>) {
        let mut queue = self.queue.lock();
        // The newest are left, so that nothing waits for ever, whatever `split` puts first.
        let left = match self.sends_only_full_calls(&queue) {
            true => queue.jobs.len() % MOST_STEPS,
            false => 0,
        };
        let count = queue.jobs.len() - left;
        let jobs = Vec::from_iter(queue.jobs.drain(..count));
        queue.steps_under_way += count;
        queue.is_about_to_go = false;
        drop(queue);
        for batch in Batch::split(jobs, self.waits_for_replicas()) {
            self.start(batch);
        }
    }

    /// Its steps have been counted.
    fn start(self: &Arc<Self>, batch: Batch) {
        let (steps, began) = (batch.jobs.len(), Instant::now());
        let shared = self.clone();
        let call = async move {
            // Even after a panic, or the server would seem busy for good.
            let counted = scopeguard::guard((), |()| shared.queue.lock().steps_under_way -= steps);
            let is_answered = batch.run(&shared).await;
            drop(counted);
            let mut queue = shared.queue.lock();
            queue.is_near |= is_answered && began.elapsed() < NEAR;
            shared.send_if_due(&mut queue);
        };
        start_inline(&Handle::current(), Box::pin(call));
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;
    use tokio::time::timeout;

    use super::*;
    use crate::base::Clock;
    use crate::protocol::{Request, Step};
    use crate::store::Attachment;
    use crate::store::redis::Redis;

    #[tokio::test]
    async fn a_busy_server_gets_the_oldest_steps_of_any_namespace_and_then_the_rest() {
        let server = tollgate_testkit::Redis::start();
        let attachment = Attachment {
            gate: "gate".into(),
            wakes: Arc::default(),
            clock: Clock::System,
        };
        let Redis(shared) = Redis::new(&server.url(), attachment).unwrap();
        let ping = |namespace: &str| {
            let (reply, replied) = oneshot::channel();
            let request = Arc::new(Request {
                namespace: namespace.into(),
                gate: "gate".into(),
                step: Step::Ping,
            });
            shared.enqueue(Job { request, reply });
            timeout(Duration::from_secs(30), replied)
        };
        // As a flood would keep it.
        *shared.queue.lock() = Queue {
            steps_under_way: BUSY,
            is_near: true,
            ..Queue::default()
        };

        let oldest = ping("z");
        let mut flood = Vec::from_iter((0..MOST_STEPS + 4).map(|_| ping("a")));
        assert!(matches!(oldest.await, Ok(Ok(Ok(_)))));
        assert_eq!(shared.queue.lock().jobs.len(), 5);

        shared.queue.lock().steps_under_way -= BUSY;
        flood.push(ping("a"));
        for reply in flood {
            assert!(matches!(reply.await, Ok(Ok(Ok(_)))));
        }
    }
}
