//! One call, from its first attempt to its verdict.
//!
//! It runs as a task of the gate's, which outlives a caller who stops waiting. So whatever an
//! abandoned call took or joined is always given back.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::lines::{Place, Waiter};
use super::link::{Backoff, unexpected};
use super::{Core, Gate};
use crate::detached::request::{self, Request};
use crate::error::Fault;
use crate::guard::Plan;
use crate::limits::{FOREVER, Micros, SECOND, Text};
use crate::permit::Admitted;
use crate::protocol::{Admit, Answer, Denial, Ending, Finish, Kind, Rule, Step};
use crate::rules::{RECEIPT_LIFE, WATCH_INTERVAL};
use crate::{
    Admission, DetachedPermit, Error, InvalidInput, Objection, Permit, StoreError, Window,
};

/// More than a wrong clock and a boundary in passing can explain.
const MOST_WRONG_BUCKETS: u32 = 5;

pub(crate) type OnWait = Box<dyn FnMut(&Objection) + Send>;

pub(crate) struct Application {
    pub plan: Plan,
    pub owner: Option<Text>,
    pub on_wait: Option<OnWait>,
    pub purpose: Purpose,
}

#[derive(PartialEq)]
pub(crate) enum Purpose {
    Hold,
    Check,
    /// With the caller's request id, if it has one.
    Detach(Option<Text>),
}

pub(crate) enum Passed {
    Permit(Permit),
    Detached(DetachedPermit),
    Check(Vec<Window>),
}

type Decision = Result<Admission<Passed>, Error>;

/// Tells the task when its caller has gone.
struct Caller<'a> {
    core: &'a Core,
    waiter: Arc<Waiter>,
    has_verdict: bool,
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        if !self.has_verdict {
            *self.waiter.cleanup.lock() = Some(self.core.executor.unflushed());
            self.waiter.is_abandoned.store(true, SeqCst);
            self.waiter.bell.notify_one();
        }
    }
}

pub(crate) async fn apply(gate: &Gate, application: Application) -> Decision {
    let core = &*gate.core;
    let mut caller = Caller {
        core,
        waiter: Arc::default(),
        has_verdict: false,
    };
    let mut attempts = Attempts {
        call: core.new_id(),
        gate: gate.clone(),
        waiter: caller.waiter.clone(),
        started_at: core.executor.now(),
        application,
        arrival: None,
        places: Vec::new(),
        is_in_doubt: false,
        is_withdrawing: false,
    };
    attempts.name_after_request();
    let (send, receive) = tokio::sync::oneshot::channel();
    core.executor.start(async move {
        let decision = attempts.decide().await;
        // No drop frees a detached permit, so one whose caller has gone is withdrawn instead.
        let is_orphan = matches!(decision, Some(Ok(Admission::Admitted(Passed::Detached(_)))))
            && send.is_closed();
        attempts.is_in_doubt |= is_orphan;
        attempts.clean_up(decision.as_ref().filter(|_| !is_orphan));
        if let Some(decision) = decision {
            // A permit that nobody receives is dropped, which frees it.
            drop(send.send(decision));
        }
    });
    let decision = receive.await.expect("the gate's task panicked");
    caller.has_verdict = true;
    decision
}

struct Attempts {
    gate: Gate,
    call: Text,
    waiter: Arc<Waiter>,
    started_at: Micros,
    application: Application,
    arrival: Option<Micros>,
    places: Vec<Place>,
    /// An attempt went unanswered, so the store may hold more than this call knows of.
    is_in_doubt: bool,
    /// A withdrawal under this id may yet arrive, and would free whatever the id has taken by then.
    is_withdrawing: bool,
}

impl Attempts {
    fn plan(&self) -> &Plan {
        &self.application.plan
    }

    fn is_check(&self) -> bool {
        self.application.purpose == Purpose::Check
    }

    /// With one, other copies of this call may be in progress, here or at any gate.
    fn request_id(&self) -> Option<&Text> {
        match &self.application.purpose {
            Purpose::Detach(id) => id.as_ref(),
            _ => None,
        }
    }

    fn name_after_request(&mut self) {
        if let Some(id) = self.request_id() {
            self.call = request::call_id(id, self.plan(), self.application.owner.as_deref());
        }
    }

    fn may_wait(&self) -> bool {
        self.plan().waits.iter().any(|wait| *wait > 0)
    }

    fn wait_ends_at(&self, rule: usize) -> Micros {
        self.started_at + self.plan().waits[rule]
    }

    /// `None` if the caller has gone.
    async fn decide(&mut self) -> Option<Decision> {
        let core = self.gate.core.clone();
        let mut wrong_buckets = 0;
        let mut backoff = Backoff::up_to(SECOND);
        // Once it waits, a call sits out an outage until its wait ends.
        let mut patient_until = 0;
        for attempt in 1.. {
            self.waiter.asleep_after.store(0, SeqCst);
            if self.waiter.is_abandoned.load(SeqCst) {
                break;
            }
            let alarm = match self.attempt().await {
                Ok(Attempted::Decided(decision)) => return Some(decision),
                Ok(Attempted::Waits { until, alarm }) => {
                    (patient_until, wrong_buckets) = (until, 0);
                    alarm
                }
                Ok(Attempted::WrongBucket) if wrong_buckets < MOST_WRONG_BUCKETS => {
                    wrong_buckets += 1;
                    continue;
                }
                Ok(Attempted::WrongBucket) => {
                    let message = "the store answers too slowly to agree on the current bucket";
                    return Some(self.fail(StoreError::new(Fault::Unavailable, message)));
                }
                Err(error) if error.is_transient() && core.executor.now() < patient_until => {
                    patient_until.min(core.executor.now() + backoff.pause())
                }
                Err(error) => return Some(self.fail(error)),
            };
            self.waiter.asleep_after.store(attempt, SeqCst);
            let bell = self.waiter.bell.notified();
            core.executor.before(alarm, bell).await;
        }
        None
    }

    async fn attempt(&mut self) -> Result<Attempted, StoreError> {
        self.move_to_current_buckets().await?;
        let core = self.gate.core.clone();
        if self.may_wait() {
            // Before sending, since a wake-up can overtake the reply that refuses the call.
            core.wakes.register(&self.call, &self.waiter.bell);
        }
        let now = core.executor.now();
        let rules = self.plan().rules.clone();
        let waits_on: Vec<_> = (0..rules.len())
            .filter(|rule| now < self.wait_ends_at(*rule))
            .collect();
        let step = Step::Admit(Admit {
            call: self.call.clone(),
            owner: self.owner(),
            label: compact_str::format_compact!("{}@{}", self.plan().guard, core.process),
            rules: rules.clone(),
            waits_on: waits_on.clone(),
            arrival: self.arrival,
            count_place: self.application.on_wait.is_some(),
            check: self.is_check(),
            remember: self.request_id().is_some(),
        });
        let mut exchange = core.exchange(&self.gate.namespace, step);
        let reply = exchange.send().await;
        self.is_in_doubt |= exchange.is_in_doubt && !self.is_check();
        let reply = reply?;

        let decision = match reply.answer {
            Answer::WrongBucket => return Ok(Attempted::WrongBucket),
            Answer::Denied(denial) if denial.rule >= rules.len() => {
                return Err(unexpected(&Answer::Denied(denial)));
            }
            Answer::Denied(denial) => {
                let objection = Objection::new(&rules, &denial, reply.now);
                if denial.reason.is_refusal() && waits_on.contains(&denial.rule) {
                    return Ok(self.wait(&denial, &objection, reply.now));
                }
                match denial.reason {
                    reason if reason.is_skip() => Ok(Admission::Skipped(objection)),
                    reason if reason.is_rejection() => Err(Error::Rejected(objection)),
                    _ => Err(Error::Refused(objection)),
                }
            }
            Answer::Granted(grant) if self.is_check() => {
                let windows = Window::list(&rules, &grant.readings, reply.now);
                Ok(Admission::Admitted(Passed::Check(windows)))
            }
            Answer::Granted(grant) => Ok(self.permit(Some(Admitted {
                grant,
                store_time: reply.now,
                sent_at: exchange.sent_at,
                is_in_doubt: self.is_in_doubt,
            }))),
            Answer::Late if self.request_id().is_some() => Err(Error::AlreadyEnded),
            Answer::Upgrade(rule) if rule < rules.len() => {
                Err(Error::Invalid(InvalidInput::new(format!(
                    "owner {:?} holds the lock {:?} shared, which cannot be upgraded to exclusive",
                    self.owner(),
                    rules[rule].key()
                ))))
            }
            answer => return Err(unexpected(&answer)),
        };
        self.move_to(Vec::new());
        Ok(Attempted::Decided(decision))
    }

    fn owner(&self) -> Text {
        let owner = self.application.owner.as_ref();
        owner.unwrap_or(&self.call).clone()
    }

    fn permit(&self, admitted: Option<Admitted>) -> Admission<Passed> {
        if let Purpose::Detach(request_id) = &self.application.purpose {
            let request = Request {
                call: self.call.clone(),
                owner: self.owner(),
                may_recur: request_id.is_some(),
            };
            let admitted = admitted.map(|admitted| (admitted.grant, admitted.store_time));
            let permit = DetachedPermit::new(self.plan().clone(), request, admitted);
            return Admission::Admitted(Passed::Detached(permit));
        }
        let (gate, plan) = (self.gate.clone(), self.plan().clone());
        let permit = Permit::new(gate, plan, self.call.clone(), self.owner(), admitted);
        Admission::Admitted(Passed::Permit(permit))
    }

    fn fail(&self, error: StoreError) -> Decision {
        if self.plan().conduct.allow_on_store_error && !self.is_check() {
            return Ok(self.permit(None));
        }
        Err(Error::Store(error))
    }

    /// Takes up the places that the store gave, and works out when to try again unwoken.
    fn wait(&mut self, denial: &Denial, objection: &Objection, store_time: Micros) -> Attempted {
        let rules = self.plan().rules.clone();
        let mut places = Vec::new();
        if let Some(standing) = &denial.standing {
            self.arrival = Some(standing.arrival);
            for rule in standing.lines.iter().filter_map(|index| rules.get(*index)) {
                places.push(Place {
                    line: (self.gate.namespace.clone(), rule.name()),
                    spot: (rule.rank(standing.arrival), self.call.clone()),
                });
            }
        }
        self.move_to(places);

        let mut delay = denial.look_again_at.map_or(FOREVER, |at| at - store_time);
        for rule in rules.iter() {
            match rule {
                // Each attempt is the ticket's sign of life.
                Rule::Ticket(rule) => {
                    let terms = rule.ticket.terms;
                    delay = delay.min(terms.poison_pill_timeout.min(terms.ttl) / 3);
                }
                Rule::Period(rule) if !rule.pinned && rules[denial.rule].is_period() => {
                    delay = delay.min(rule.bounds.end - store_time);
                }
                _ => {}
            }
        }
        if let Some(on_wait) = &mut self.application.on_wait {
            on_wait(objection);
            delay = delay.min(WATCH_INTERVAL);
        }
        if self.request_id().is_some() {
            // Another copy that gives up takes this one's place and wake-up with it.
            delay = delay.min(WATCH_INTERVAL);
        }
        let until = self.wait_ends_at(denial.rule);
        let alarm = until.min(self.gate.core.executor.now() + delay.max(1));
        Attempted::Waits { until, alarm }
    }

    fn move_to(&mut self, places: Vec<Place>) {
        let core = &self.gate.core;
        for place in self.places.iter().filter(|place| !places.contains(place)) {
            core.leave(place);
        }
        for place in places.iter().filter(|place| !self.places.contains(place)) {
            core.join(place, &self.waiter);
        }
        self.places = places;
    }

    async fn move_to_current_buckets(&mut self) -> Result<(), StoreError> {
        let core = self.gate.core.clone();
        let now = core.store_time();
        let is_stale = |rule: &Rule| !rule.is_current(now);
        if !self.is_withdrawing && !self.plan().rules.iter().any(is_stale) {
            return Ok(());
        }
        let rules = self.plan().rules.iter();
        if rules.filter(|rule| rule.is_period()).any(is_stale) {
            // Another bucket is another record, so what the call has in the old one must go first.
            let in_period_line = |place: &Place| place.line.1.kind == Kind::Claim;
            let is_renamed = self.request_id().is_some() && !self.places.is_empty();
            self.is_withdrawing |=
                self.is_in_doubt || is_renamed || self.places.iter().any(in_period_line);
        }
        if self.is_withdrawing {
            let step = self.withdrawal();
            core.exchange(&self.gate.namespace, step).send().await?;
            self.move_to(Vec::new());
            core.wakes.forget(&self.call);
            self.call = core.new_id();
            (self.is_in_doubt, self.is_withdrawing) = (false, false);
        }
        for rule in Arc::make_mut(&mut self.application.plan.rules) {
            rule.move_to(now);
        }
        if self.request_id().is_some() {
            core.wakes.forget(&self.call);
            self.name_after_request();
        }
        Ok(())
    }

    fn withdrawal(&self) -> Step {
        if self.request_id().is_some() {
            return request::leave_lines(&self.call, self.owner(), &self.plan().rules);
        }
        Step::Finish(Finish {
            call: self.call.clone(),
            rules: self.plan().rules.clone(),
            ending: Ending::Retry,
            bar_late_copies: self.is_in_doubt,
        })
    }

    /// Takes back whatever the store may still have for a call that holds no lease.
    fn clean_up(&mut self, decision: Option<&Decision>) {
        let core = self.gate.core.clone();
        let may_stand = self.may_wait();
        if may_stand {
            core.wakes.forget(&self.call);
        }
        let is_in_line = !self.places.is_empty();
        self.move_to(Vec::new());
        let holds_lease = match decision {
            Some(Ok(Admission::Admitted(Passed::Permit(permit)))) => permit.time_left().is_some(),
            Some(Ok(Admission::Admitted(Passed::Detached(permit)))) => permit.ttl().is_some(),
            _ => false,
        };
        let leases = self.plan().rules.iter().filter_map(Rule::lease);
        let longest_ttl = leases.map(|lease| lease.ttl).max();
        let may_free = longest_ttl.is_some() && self.request_id().is_none();
        let may_have_leaked = self.is_in_doubt && (may_stand || may_free);
        if holds_lease || !(is_in_line || may_have_leaked) {
            return;
        }

        // A lease ends by itself, but a place in line lasts as long as the gate has any waiter.
        let expired_at = core.executor.now() + longest_ttl.unwrap_or(0).min(RECEIPT_LIFE);
        let (namespace, step) = (self.gate.namespace.clone(), self.withdrawal());
        let unflushed = core.executor.unflushed();
        self.gate.core.executor.start(async move {
            let is_wanted = || core.executor.now() < expired_at || (may_stand && core.is_in_use());
            let mut exchange = core.exchange(&namespace, step);
            // Each error has been logged, and nobody is left to return it to.
            let _ = exchange.insist(FOREVER, is_wanted).await;
            drop(unflushed);
        });
    }
}

enum Attempted {
    Decided(Decision),
    Waits { until: Micros, alarm: Micros },
    WrongBucket,
}
