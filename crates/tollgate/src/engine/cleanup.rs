//! The one queue of steps that take back what nobody wants any more: the place of a caller who has
//! gone, or a lease or ticket that may have been granted unheard.
//!
//! All of those end by themselves in time, so the queue is bounded and its steps expire. Each gets
//! one try at once, in case only another shard is down. Retries go singly, and soon one a second.

use tokio::sync::Semaphore;

use super::Scope;
use crate::base::{Backoff, Micros, Mutex, SECOND};
use crate::protocol::{Answer, Cancel, Step, TicketRef};
use crate::rules::RECEIPT_LIFE;

const MOST_QUEUED: usize = 100_000;

pub(super) struct Cleanup {
    places: Semaphore,
    /// Steps get it in the order in which they asked.
    front: Semaphore,
    /// Set until a retry succeeds. A first try may have gone to another shard.
    backoff: Mutex<Option<Backoff>>,
}

impl Cleanup {
    pub fn new() -> Cleanup {
        Cleanup {
            places: Semaphore::new(MOST_QUEUED),
            front: Semaphore::new(1),
            backoff: Mutex::default(),
        }
    }
}

impl Scope {
    /// Tries `step` until the store answers it, for `life` at most.
    pub(super) fn clean_up(&self, step: Step, life: Micros) {
        let (scope, unflushed) = (self.clone(), self.executor.unflushed());
        let expires_at = self.executor.now() + life;
        self.executor.start(async move {
            if let Ok(_place) = scope.cleanup.places.try_acquire() {
                scope.executor.before(expires_at, scope.insist(step)).await;
            }
            drop(unflushed);
        });
    }

    /// Cancels a ticket that nobody has any more, so that it does not block its line.
    pub fn discard(&self, ticket: TicketRef) {
        let step = Step::Cancel {
            receipt: self.new_id(),
            ticket,
            how: Cancel::Done,
        };
        self.clean_up(step, RECEIPT_LIFE);
    }

    async fn insist(&self, step: Step) {
        let is_discard = matches!(&step, Step::Cancel { how, .. } if *how == Cancel::Done);
        let (Cleanup { front, backoff, .. }, request) = (&self.cleanup, self.request(step));
        let (mut is_retry, mut while_running) = (false, Backoff::up_to(SECOND));
        let answer = loop {
            let result = self.send_once(&request, self.step_deadline(), true, || true);
            match result.await.map_err(|error| self.logged(error)) {
                // The store has yet to hear that the discarded ticket's run has ended.
                Ok((reply, _)) if is_discard && matches!(reply.answer, Answer::Running(_)) => {
                    let again_at = self.executor.now() + while_running.pause();
                    self.executor.sleep_until(again_at).await;
                    continue;
                }
                Ok((reply, _)) => break reply.answer,
                Err(error) if !error.is_transient() => return,
                Err(_) => backoff.lock().get_or_insert(Backoff::up_to(SECOND)),
            };
            is_retry = true;
            let _at_front = front.acquire().await;
            let pause = backoff.lock().as_mut().map_or(0, Backoff::pause);
            if pause > 0 {
                self.executor.sleep_until(self.executor.now() + pause).await;
            }
        };
        backoff.lock().take_if(|_| is_retry);
        // An issue that went unanswered is sent again only to learn which ticket to cancel.
        if let (Step::Issue { blank, .. }, Answer::Issued { id, number }) = (&request.step, answer)
        {
            self.discard(blank.issued_as(id, number));
        }
    }
}
