//! The lines in which a gate's calls stand, and the one slow poll that each gets.
//!
//! The poll is the waiters' heartbeat and the net under lost wake-ups. It also asks after the
//! gate's oldest waiter. The store drops waiters from the front, so if it has dropped any of this
//! gate's, it has dropped that one, and they all try again with their places kept.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Core;
use super::executor::Unflushed;
use crate::limits::Text;
use crate::protocol::{Answer, Name, Step};
use crate::rules::WATCH_INTERVAL;

/// A call in progress, as its caller and the polls see it.
#[derive(Default)]
pub(crate) struct Waiter {
    pub bell: Arc<Notify>,
    /// The attempt after which it is asleep, or 0 while the store may be moving it.
    pub asleep_after: AtomicU64,
    pub is_abandoned: AtomicBool,
    /// Set when the caller goes, so that `close` waits for the call to clean up.
    pub cleanup: Mutex<Option<Unflushed>>,
}

/// One call's place in one line.
#[derive(PartialEq)]
pub(crate) struct Place {
    pub line: (Text, Name),
    pub spot: (i64, Text),
}

type Line = BTreeMap<(i64, Text), Arc<Waiter>>;

/// A line stays here, even empty, for as long as its poll runs.
#[derive(Default)]
pub(crate) struct Lines(Mutex<BTreeMap<(Text, Name), Line>>);

impl Core {
    pub(crate) fn join(self: &Arc<Self>, place: &Place, waiter: &Arc<Waiter>) {
        let mut lines = self.lines.0.lock();
        if lines.is_empty() {
            self.store.listen(true);
        }
        let line = lines.entry(place.line.clone()).or_insert_with(|| {
            self.executor.spawn(self.clone().watch(place.line.clone()));
            Line::new()
        });
        line.insert(place.spot.clone(), waiter.clone());
    }

    pub(crate) fn leave(&self, place: &Place) {
        if let Some(line) = self.lines.0.lock().get_mut(&place.line) {
            line.remove(&place.spot);
        }
    }

    async fn watch(self: Arc<Self>, line: (Text, Name)) {
        let mut next = self.executor.now() + WATCH_INTERVAL;
        loop {
            self.executor.sleep_until(next).await;
            next = self.executor.now() + WATCH_INTERVAL;
            let probe = {
                let mut lines = self.lines.0.lock();
                if lines[&line].is_empty() {
                    lines.remove(&line);
                    if lines.is_empty() {
                        self.store.listen(false);
                    }
                    return;
                }
                oldest_asleep(&lines[&line])
            };
            let step = Step::Watch {
                line: line.1.clone(),
                probe: probe.as_ref().map(|(call, ..)| call.clone()),
            };
            let must_try_again = match self.exchange(&line.0, step).send().await {
                Ok(reply) => {
                    let is_missing = reply.answer == Answer::Found(false);
                    is_missing
                        && probe.is_some_and(|(_, waiter, attempt)| {
                            waiter.asleep_after.load(SeqCst) == attempt
                        })
                }
                // Waiters sit out an outage, but should hear of a fault that will not pass.
                Err(error) => !error.is_transient(),
            };
            if must_try_again {
                for waiter in self.lines.0.lock()[&line].values() {
                    waiter.bell.notify_one();
                }
            }
        }
    }
}

fn oldest_asleep(line: &Line) -> Option<(Text, Arc<Waiter>, u64)> {
    line.iter().find_map(|((_, call), waiter)| {
        let attempt = waiter.asleep_after.load(SeqCst);
        (attempt != 0).then(|| (call.clone(), waiter.clone(), attempt))
    })
}
