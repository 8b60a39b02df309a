//! One call, from asking to the end of its permit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use tollgate_checker::{Event, How, Id, Rule, Time};

use super::api::{
    Admission, Call, Context, Error, Finish, Gate, Objection, Outcome, Paused, Ticket,
};
use super::guards::Draft;
use super::lane::{Lane, record, within};
use super::{Host, Job, MILLISECOND, Message, SECOND, duration};

const LONGEST_PAUSE: Time = 4 * SECOND;

pub struct Request {
    pub draft: Draft,
    pub ticket: Option<Ticket>,
    pub resumes: Option<(Id, Paused)>,
    pub must_pass_within: Option<Time>,
}

impl Request {
    pub fn new(draft: Draft) -> Request {
        Request {
            draft,
            ticket: None,
            resumes: None,
            must_pass_within: None,
        }
    }

    fn to_call(&self, gate: &Gate) -> Call {
        match (&self.resumes, &self.ticket) {
            (Some((_, paused)), _) => gate.resume(paused),
            (None, Some(ticket)) => gate.call(&self.draft.build(), &()).ticket(ticket),
            (None, None) => gate.call(&self.draft.build(), &()),
        }
    }
}

impl<H: Host> Lane<H> {
    /// Says whether the verdict was a skip or a rejection.
    pub(super) async fn call(&mut self, request: Request) -> bool {
        let (id, nested_id) = (self.new_id(), self.new_id());
        let wait = match self.rng.u8(0..10) {
            0..5 => Duration::ZERO,
            5..9 => duration(self.rng.i64(1..4 * SECOND)),
            _ => Duration::MAX,
        };
        let (wait, patience) = match request.must_pass_within {
            Some(wait) => (duration(wait), 2 * wait),
            None => (wait, self.patience()),
        };
        let call = request.to_call(&self.gate).wait(wait);
        let must_pass = request.must_pass_within.is_some();
        self.record(Event::Called {
            call: id,
            client: self.client,
            rules: request.draft.rules.clone(),
            parent: None,
            resumes: request.resumes.map(|(paused, _)| paused),
            must_pass,
        });

        let mut rng = self.rng.fork();
        let run = Run {
            lane: self,
            id,
            nested_id: (!must_pass && rng.u8(0..8) == 0).then_some(nested_id),
            draft: request.draft,
            is_brief: must_pass,
            has_verdict: AtomicBool::new(false),
        };
        let is_final = if rng.bool() {
            within(&self.host, patience, run.by_closure(call, rng)).await
        } else {
            within(&self.host, patience, run.by_permit(call, rng)).await
        };
        is_final == Some(true)
    }
}

/// A call in progress. Dropped without a verdict, it says so.
struct Run<'a, H: Host> {
    lane: &'a Lane<H>,
    id: Id,
    /// Set if its work is to enter its lock again.
    nested_id: Option<Id>,
    draft: Draft,
    is_brief: bool,
    has_verdict: AtomicBool,
}

impl<H: Host> Drop for Run<'_, H> {
    fn drop(&mut self) {
        if !self.has_verdict.load(Relaxed) {
            self.lane.record(Event::GaveUp { call: self.id });
        }
    }
}

/// Writes the ending down before the permit can be freed, even if the work is dropped.
struct Working<'a, H: Host> {
    host: &'a H,
    call: Id,
    how: How,
}

impl<H: Host> Drop for Working<'_, H> {
    fn drop(&mut self) {
        let (call, how) = (self.call, self.how);
        record(self.host, Event::Ending { call, how });
    }
}

fn any_ending(rng: &mut Rng) -> How {
    match rng.u8(0..10) {
        0..7 => How::Success,
        7 => How::Failure,
        _ => How::Retry,
    }
}

impl<H: Host> Run<'_, H> {
    async fn by_closure(&self, call: Call, mut rng: Rng) -> bool {
        let how = any_ending(&mut rng);
        let work = |context: Context| async move {
            self.work(&context, how, &mut rng).await;
            match how {
                How::Success => Ok(()),
                How::Failure => Err(()),
                _ => {
                    context.retry(());
                    Err(())
                }
            }
        };
        match call.run(work).await {
            Ok(Outcome::Done(done)) => self.finished(done.finish()),
            Err(Error::Work { finish, .. }) => self.finished(&finish),
            Ok(Outcome::Skipped(objection)) => return self.denied(&objection, true),
            Err(error) => return self.failed(&error),
        }
        false
    }

    async fn by_permit(&self, call: Call, mut rng: Rng) -> bool {
        let permit = match call.acquire().await {
            Ok(Admission::Admitted(permit)) => permit,
            Ok(Admission::Skipped(objection)) => return self.denied(&objection, true),
            Err(error) => return self.failed(&error),
        };
        // Few permits hold no lease, and a pause is the only ending that such a one sends.
        let one_in = if permit.time_left().is_none() { 2 } else { 8 };
        let how = match rng.u8(0..one_in) {
            0 if !self.is_brief => How::Pause {
                max: rng.i64(SECOND..LONGEST_PAUSE),
            },
            _ => any_ending(&mut rng),
        };
        self.work(&permit, how, &mut rng).await;
        match how {
            How::Success => self.finished(&permit.succeed().await),
            How::Failure => self.finished(&permit.fail().await),
            How::Retry if rng.bool() => self.finished(&permit.retry().await),
            How::Retry => drop(permit),
            How::Pause { max } => {
                if let Ok(paused) = permit.pause(duration(max)).await {
                    self.paused(paused);
                }
            }
        }
        false
    }

    async fn work(&self, context: &Context, how: How, rng: &mut Rng) {
        let host = &self.lane.host;
        let mut working = self.admitted(context);
        let length = match rng.u8(0..10) {
            _ if self.is_brief => 0,
            0 => rng.i64(0..2 * self.draft.ttl),
            _ => rng.i64(0..200 * MILLISECOND),
        };
        let ends_at = host.now() + length;
        while self.holds(context) && host.now() < ends_at {
            // The gap between looking and writing, in which a paused process goes stale.
            host.sleep(rng.i64(1..=length.min(self.draft.ttl / 4)))
                .await;
            self.write(context);
        }
        if let Some(id) = self.nested_id {
            self.enter_again(id, context).await;
        }
        if rng.u8(0..4) == 0 {
            self.settle(context, rng.u64(0..=4)).await;
        }
        working.how = how;
    }

    fn admitted(&self, context: &Context) -> Working<'_, H> {
        let fence = |rule: &Rule| match rule {
            Rule::Lock { key, .. } => Some((key.clone(), context.fence_of(key)?)),
            _ => None,
        };
        let windows = context.windows();
        let remaining = windows.iter().map(|it| (it.key().into(), it.remaining()));
        self.has_verdict.store(true, Relaxed);
        self.lane.record(Event::Admitted {
            call: self.id,
            fences: self.draft.rules.iter().filter_map(fence).collect(),
            bucket: context.bucket().map(bucket_number),
            remaining: remaining.collect(),
        });
        Working {
            host: &self.lane.host,
            call: self.id,
            how: How::Retry,
        }
    }

    fn holds(&self, context: &Context) -> bool {
        let now = self.lane.host.now();
        let time_left = context.time_left();
        if context.is_lost() {
            return false;
        }
        if let Some(time_left) = time_left {
            // A lease that is not lost has a sixth of its ttl left. An eighth of the ttl is allowed
            // for a gate whose clock runs slowly.
            let ttl = self.draft.ttl;
            let until = now + (time_left.as_micros() as Time).max(ttl / 6) - ttl / 8;
            self.lane.record(Event::Holds {
                call: self.id,
                until,
            });
        }
        true
    }

    fn write(&self, context: &Context) {
        for rule in &self.draft.rules {
            if let Rule::Lock { key, shared: false } = rule {
                self.lane.host.send(Message::Write {
                    call: self.id,
                    key: key.clone(),
                    fence: context.fence_of(key).expect("each lock has a fence"),
                });
            }
        }
    }

    async fn enter_again(&self, id: Id, context: &Context) {
        let mut rules = self.draft.rules.iter();
        let Some(lock) = rules.find(|rule| matches!(rule, Rule::Lock { .. })) else {
            return;
        };
        let nested = Run {
            lane: self.lane,
            id,
            nested_id: None,
            draft: Draft::of(vec![lock.clone()]),
            is_brief: true,
            has_verdict: AtomicBool::new(false),
        };
        self.lane.record(Event::Called {
            call: id,
            client: self.lane.client,
            rules: nested.draft.rules.clone(),
            parent: Some(self.id),
            resumes: None,
            must_pass: false,
        });
        let call = self.lane.gate.call(&nested.draft.build(), &());
        match call.owner(context.owner()).acquire().await {
            Ok(admission) => {
                let permit = admission.permit().expect("a lock never skips");
                let working = nested.admitted(&permit);
                nested.holds(&permit);
                drop(working);
                nested.finished(&permit.retry().await);
            }
            Err(error) => drop(nested.failed(&error)),
        }
    }

    async fn settle(&self, context: &Context, actual: u64) {
        let Some(window) = context.windows().pop() else {
            return;
        };
        let (call, key) = (self.id, window.key().to_owned());
        self.lane.record(Event::Settling { call, key, actual });
        // The checker allows for either outcome, so the answer adds nothing.
        let _ = context.settle(window.key(), actual).await;
    }

    fn finished(&self, finish: &Finish) {
        self.lane.record(Event::Finished {
            call: self.id,
            is_recorded: finish.is_recorded(),
            was_lost: finish.lease_lost().is_some(),
        });
    }

    fn paused(&self, paused: Paused) {
        self.lane.record(Event::Finished {
            call: self.id,
            is_recorded: true,
            was_lost: false,
        });
        let mut rules = self.draft.rules.clone();
        rules.retain(|rule| !matches!(rule, Rule::Rate(_)));
        self.lane.host.send(Message::Post(Job::Resume {
            call: self.id,
            paused,
            rules,
            ttl: self.draft.ttl,
        }));
    }

    fn failed<E: std::fmt::Debug>(&self, error: &Error<E>) -> bool {
        match error {
            Error::Refused(objection) => self.denied(objection, false),
            Error::Rejected(objection) => self.denied(objection, true),
            Error::LeaseLost(_) => false,
            Error::Store(error) if error.is_transient() => false,
            error => panic!("call {} failed for good: {error:?}", self.id),
        }
    }

    fn denied(&self, objection: &Objection, is_final: bool) -> bool {
        self.has_verdict.store(true, Relaxed);
        self.lane.record(Event::Denied {
            call: self.id,
            reason: objection.reason().to_string(),
            key: objection.key().into(),
            bucket: objection.bucket().map(bucket_number),
        });
        is_final
    }
}

fn bucket_number(name: &str) -> i64 {
    let number = name
        .strip_prefix('i')
        .and_then(|digits| digits.parse().ok());
    number.expect("a bucket of n seconds is named by its number")
}
