//! The lines in which a gate's calls stand, and the one slow poll that each gets.
//!
//! The poll is the waiters' heartbeat and the net under lost wake-ups. It also asks after the
//! gate's oldest waiter. The store drops waiters from the front, so if it has dropped any of this
//! gate's, it has dropped that one, and they all try again with their places kept.
//!
//! Its answer also says whether the namespace's controls have changed. Calls that a control bars
//! stand in no line of the store's, and share a poll that asks only that.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use tokio::sync::Notify;

use super::controls::Assumption;
use super::executor::Unflushed;
use super::{PlanChanges, Scope};
use crate::admission::{Applicant, CONTROLS_INTERVAL, Place};
use crate::base::{Mutex, Text};
use crate::protocol::{Answer, CONTROLS, Name, Step};
use crate::rules::WATCH_INTERVAL;

/// A call in progress, as its caller and the polls see it.
pub(super) struct Sleeper {
    pub bell: Arc<Notify>,
    /// The attempt after which it is asleep, or 0 while the store may be moving it.
    pub asleep_after: AtomicU64,
    /// Set when the caller goes, so that `close` waits for the call to clean up.
    pub abandoned: OnceLock<Unflushed>,
    pub plan_changes: Option<Arc<PlanChanges>>,
    pub assumption: Mutex<Option<Assumption>>,
}

impl Sleeper {
    pub fn new(plan_changes: Option<Arc<PlanChanges>>) -> Sleeper {
        let shared_bell = plan_changes.as_ref().map(|it| it.bell.clone());
        Sleeper {
            bell: shared_bell.unwrap_or_default(),
            asleep_after: AtomicU64::new(0),
            abandoned: OnceLock::new(),
            plan_changes,
            assumption: Mutex::default(),
        }
    }

    fn is_checked_at(&self, revision: i64) -> bool {
        let assumption = self.assumption.lock();
        assumption
            .as_ref()
            .is_none_or(|it| it.is_checked_at(revision))
    }
}

/// The gate's calls in one line, by rank and id.
type Sleepers = BTreeMap<(i64, Text), Arc<Sleeper>>;

/// By namespace and name. A line stays here, even empty, for as long as its poll runs.
#[derive(Default)]
pub(super) struct Lines(Mutex<BTreeMap<(Text, Name), Sleepers>>);

/// Has one call's lines polled and its wake-ups delivered, until it is dropped.
pub(super) struct LineWatch<'a> {
    scope: &'a Scope,
    sleeper: &'a Arc<Sleeper>,
    /// Empty until the call may have to be woken.
    call: Text,
    places: Vec<Place>,
}

impl<'a> LineWatch<'a> {
    pub fn new(scope: &'a Scope, sleeper: &'a Arc<Sleeper>) -> Self {
        LineWatch {
            scope,
            sleeper,
            call: Text::default(),
            places: Vec::new(),
        }
    }

    pub fn follow(&mut self, applicant: &Applicant) {
        if !applicant.may_wait() {
            return;
        }
        if self.call != applicant.call || self.places != applicant.places {
            self.leave_lines();
            if self.call != applicant.call {
                self.scope.wakes.forget(&self.call);
            }
            (self.call, self.places) = (applicant.call.clone(), applicant.places.clone());
            self.places.iter().for_each(|place| self.join(place));
        }
        // Each time, since a copy of the call may have taken the id over or given it up.
        self.scope.wakes.register(&self.call, &self.sleeper.bell);
    }

    fn join(&self, place: &Place) {
        let scope = self.scope;
        let line = (scope.namespace.clone(), place.line.clone());
        let mut lines = scope.lines.0.lock();
        if lines.is_empty() {
            scope.store.listen(true);
        }
        let sleepers = lines.entry(line.clone()).or_insert_with(|| {
            scope.executor.spawn(Box::pin(scope.clone().watch(line)));
            Sleepers::new()
        });
        sleepers.insert((place.rank, self.call.clone()), self.sleeper.clone());
    }

    fn leave_lines(&mut self) {
        for Place { line, rank } in self.places.drain(..) {
            let mut lines = self.scope.lines.0.lock();
            if let Some(sleepers) = lines.get_mut(&(self.scope.namespace.clone(), line)) {
                sleepers.remove(&(rank, self.call.clone()));
            }
        }
    }
}

impl Drop for LineWatch<'_> {
    fn drop(&mut self) {
        if !self.call.is_empty() {
            self.leave_lines();
            self.scope.wakes.forget(&self.call);
        }
    }
}

impl Scope {
    async fn watch(self, line: (Text, Name)) {
        let is_barred = line.1 == CONTROLS;
        let interval = if is_barred {
            CONTROLS_INTERVAL
        } else {
            WATCH_INTERVAL
        };
        let mut next = self.executor.now() + interval;
        loop {
            self.executor.sleep_until(next).await;
            next = self.executor.now() + interval;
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
            let step = match is_barred {
                true => Step::WatchControls,
                false => Step::Watch {
                    line: line.1.clone(),
                    probe: probe.as_ref().map(|(call, ..)| call.clone()),
                },
            };
            let sent = self.send(step, self.step_deadline(), || true).await;
            match sent.reply.map(|reply| reply.answer) {
                Ok(Answer::Watched { is_found, revision }) => {
                    let has_slept_on = |(_, sleeper, attempt): (_, Arc<Sleeper>, _)| {
                        sleeper.asleep_after.load(SeqCst) == attempt
                    };
                    if !is_found && probe.is_some_and(has_slept_on) {
                        self.wake_all(&line);
                    }
                    self.check_controls(&line, revision).await;
                }
                // Waiters sit out an outage, but should hear of a fault that will not pass.
                Err(error) if !error.is_transient() => self.wake_all(&line),
                _ => {}
            }
        }
    }

    fn wake_all(&self, line: &(Text, Name)) {
        for sleeper in self.lines.0.lock()[line].values() {
            sleeper.bell.notify_one();
        }
    }

    async fn check_controls(&self, line: &(Text, Name), revision: i64) {
        let unchecked = {
            let lines = self.lines.0.lock();
            let sleepers = lines[line].values();
            Vec::from_iter(sleepers.filter(|it| !it.is_checked_at(revision)).cloned())
        };
        self.wake_if_steered(unchecked, revision).await;
    }
}

fn oldest_asleep(line: &Sleepers) -> Option<(Text, Arc<Sleeper>, u64)> {
    line.iter().find_map(|((_, call), sleeper)| {
        let attempt = sleeper.asleep_after.load(SeqCst);
        (attempt != 0).then(|| (call.clone(), sleeper.clone(), attempt))
    })
}
