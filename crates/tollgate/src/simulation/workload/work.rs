//! One call, from asking to the end of its permit: what both kinds of permit have in common.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use tollgate_checker::{Event, How, Id, Loss, PermitKind, Rule, Time};

use super::api::{Call, Error, LeaseLost, Objection, Paused, Ticket, Window};
use super::guards::{Draft, RATE_LIMIT};
use super::lane::{Lane, record, within};
use super::{Host, Job, MILLISECOND, Message, SECOND, duration};

const LONGEST_PAUSE: Time = 4 * SECOND;

/// How long a routine call may wait to be served.
const PATIENCE: Time = 60 * SECOND;

pub struct Request {
    pub draft: Draft,
    pub ticket: Option<Ticket>,
    pub resumes: Option<(Id, Paused)>,
    pub routine: Option<Routine>,
}

/// A call that leaves nothing to chance: it waits to be served, works for `length`, and ends.
#[derive(Clone, Copy)]
pub struct Routine {
    pub length: Time,
    /// `None` for any.
    pub kind: Option<PermitKind>,
    pub must_pass: bool,
}

impl Request {
    pub fn new(draft: Draft) -> Request {
        Request {
            draft,
            ticket: None,
            resumes: None,
            routine: None,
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
        let (wait, patience) = match request.routine {
            Some(routine) => (duration(PATIENCE), 2 * PATIENCE + routine.length),
            None => (wait, self.patience()),
        };
        let any_kind = match self.rng.u8(0..10) {
            0..6 => PermitKind::InProcess,
            6 => PermitKind::Detached,
            _ => PermitKind::Repeatable,
        };
        let kind = request.routine.and_then(|it| it.kind).unwrap_or(any_kind);

        let mut rng = self.rng.fork();
        let is_nesting = request.routine.is_none() && rng.u8(0..8) == 0;
        let mut run = Run::start(self, id, request, kind, None);
        run.nested_id = is_nesting.then_some(nested_id);
        let call = run.to_call(wait, &mut rng);
        let verdict = async {
            match kind {
                PermitKind::InProcess if rng.bool() => run.by_closure(call, rng).await,
                PermitKind::InProcess => run.by_permit(call, rng).await,
                PermitKind::Detached | PermitKind::Repeatable => {
                    run.by_token(call, wait, rng).await
                }
            }
        };
        within(&self.host, patience, verdict).await == Some(true)
    }
}

/// A call in progress. Dropped without a verdict, it says so.
pub(super) struct Run<'a, H: Host> {
    pub lane: &'a Lane<H>,
    pub id: Id,
    /// Set if its work is to enter its lock again.
    pub nested_id: Option<Id>,
    pub request: Request,
    pub kind: PermitKind,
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
pub(super) struct Working<'a, H: Host> {
    host: &'a H,
    call: Id,
    pub how: How,
}

impl<H: Host> Drop for Working<'_, H> {
    fn drop(&mut self) {
        let (call, how) = (self.call, self.how);
        record(self.host, Event::Ending { call, how });
    }
}

/// Each lock's key and fence.
pub(super) type Fences = Vec<(String, u64)>;

pub(super) fn any_ending(rng: &mut Rng) -> How {
    match rng.u8(0..10) {
        0..7 => How::Success,
        7 => How::Failure,
        _ => How::Retry,
    }
}

impl<'a, H: Host> Run<'a, H> {
    pub fn start(
        lane: &'a Lane<H>,
        id: Id,
        request: Request,
        kind: PermitKind,
        parent: Option<Id>,
    ) -> Run<'a, H> {
        lane.record(Event::Called {
            call: id,
            client: lane.client,
            rules: request.draft.rules.clone(),
            lease: request.draft.lease,
            head_start: request.draft.head_start,
            kind,
            parent,
            resumes: request.resumes.as_ref().map(|(paused, _)| *paused),
            must_pass: request.routine.is_some_and(|routine| routine.must_pass),
        });
        Run {
            lane,
            id,
            nested_id: None,
            request,
            kind,
            has_verdict: AtomicBool::new(false),
        }
    }

    pub fn ttl(&self) -> Time {
        self.request.draft.lease.ttl
    }

    /// Only some calls ask for their place, since those also poll, which hides a lost wake-up.
    pub fn to_call(&self, wait: Duration, rng: &mut Rng) -> Call {
        let (gate, request) = (&self.lane.gate, &self.request);
        let mut call = match (&request.resumes, &request.ticket) {
            (Some((_, paused)), _) => gate.resume(paused),
            (None, Some(ticket)) => gate.call(&request.draft.build(), &()).ticket(ticket),
            (None, None) => gate.call(&request.draft.build(), &()),
        };
        if let Some(fingerprint) = request
            .draft
            .fingerprint()
            .filter(|_| request.resumes.is_none())
        {
            call = call.fingerprint([fingerprint]);
        }
        if rng.bool() {
            return call.wait(wait);
        }
        let (host, id) = (self.lane.host.clone(), self.id);
        call.wait(wait).on_wait(move |objection| {
            let event = Event::Waiting {
                call: id,
                reason: objection.reason().to_string(),
                key: objection.key().into(),
                is_first: objection.place() == Some(1),
            };
            record(&host, event);
        })
    }

    pub fn any_ending_or_pause(&self, has_lease: bool, rng: &mut Rng) -> How {
        // Few permits hold no lease, and a pause is the only ending that such a one sends.
        let one_in = if has_lease { 8 } else { 2 };
        if self.request.routine.is_none() && rng.u8(0..one_in) == 0 {
            let max = rng.i64(SECOND..LONGEST_PAUSE);
            return How::Pause { max };
        }
        any_ending(rng)
    }

    /// Mostly brief, but often long enough to meet a `max_hold` if there is one.
    pub fn any_length(&self, rng: &mut Rng) -> Time {
        let one_in = if self.request.draft.lease.max_hold.is_some() {
            3
        } else {
            10
        };
        match self.request.routine {
            Some(routine) => routine.length,
            None if rng.u8(0..one_in) == 0 => rng.i64(0..2 * self.ttl()),
            None => rng.i64(0..200 * MILLISECOND),
        }
    }

    pub fn fences(&self, fence_of: impl Fn(&str) -> Option<u64>) -> Fences {
        let fence = |rule: &Rule| match rule {
            Rule::Lock { key, .. } => Some((key.clone(), fence_of(key)?)),
            _ => None,
        };
        self.request.draft.rules.iter().filter_map(fence).collect()
    }

    pub fn admitted(
        &self,
        fences: Fences,
        bucket: Option<&str>,
        windows: &[Window],
    ) -> Working<'_, H> {
        // Of the caller's own limit, although a ceiling may be in force.
        let remaining = |window: &Window| RATE_LIMIT - (window.limit() - window.remaining());
        // A repeat can find its grant under a later ceiling, which hides any usage above itself.
        let shows_usage = |window: &&Window| window.limit() == RATE_LIMIT || window.remaining() > 0;
        let windows = windows.iter().filter(shows_usage);
        let remaining = windows.map(|it| (it.key().into(), remaining(it)));
        self.has_verdict.store(true, Relaxed);
        self.lane.record(Event::Admitted {
            call: self.id,
            fences,
            bucket: bucket.map(bucket_number),
            remaining: remaining.collect(),
        });
        Working {
            host: &self.lane.host,
            call: self.id,
            how: How::Retry,
        }
    }

    pub fn write(&self, fence_of: impl Fn(&str) -> Option<u64>) {
        for rule in &self.request.draft.rules {
            if let Rule::Lock { key, shared: false } = rule {
                self.lane.host.send(Message::Write {
                    call: self.id,
                    key: key.clone(),
                    fence: fence_of(key).expect("each lock has a fence"),
                });
            }
        }
    }

    /// Now and then announces a correction of the cost, and gives its key and amount.
    ///
    /// The checker allows for either outcome, so the answer adds nothing.
    pub fn any_settlement(&self, windows: &[Window], rng: &mut Rng) -> Option<(String, u64)> {
        let window = windows.last().filter(|_| rng.u8(0..4) == 0)?;
        let (key, actual) = (window.key().to_owned(), rng.u64(0..=4));
        self.lane.record(Event::Settling {
            call: self.id,
            key: key.clone(),
            actual,
        });
        Some((key, actual))
    }

    pub fn lost(&self, cause: LeaseLost) {
        let cause = match cause {
            LeaseLost::Expired => Loss::Expired,
            LeaseLost::MaxHold => Loss::MaxHold,
            LeaseLost::Superseded => Loss::Superseded,
            _ => Loss::Revoked,
        };
        let call = self.id;
        self.lane.record(Event::Lost { call, cause });
    }

    pub fn finished(&self, is_recorded: bool, was_lost: bool) {
        self.lane.record(Event::Finished {
            call: self.id,
            is_recorded,
            was_lost,
        });
    }

    pub fn paused(&self, paused: Paused) {
        self.finished(true, false);
        let mut rules = self.request.draft.rules.clone();
        rules.retain(|rule| !matches!(rule, Rule::Rate(_)));
        self.lane.host.send(Message::Post(Job::Resume {
            call: self.id,
            paused,
            rules,
            lease: self.request.draft.lease,
            head_start: self.request.draft.head_start,
        }));
    }

    /// Writes down why an admission failed, and says whether that was a rejection.
    pub fn failed<E: std::fmt::Debug>(&self, error: &Error<E>) -> bool {
        match error {
            Error::Refused(objection) => return self.denied(objection, false),
            Error::Rejected(objection) => return self.denied(objection, true),
            Error::LeaseLost(cause) => self.lost(*cause),
            Error::Store(error) if error.is_transient() => {
                self.lane.record(Event::StoreFailed { call: self.id });
            }
            error => panic!("call {} failed for good: {error:?}", self.id),
        }
        false
    }

    pub fn denied(&self, objection: &Objection, is_final: bool) -> bool {
        self.has_verdict.store(true, Relaxed);
        if let Some(result) = objection.result() {
            let (call, result) = (self.id, result.try_into().ok().map(Id::from_le_bytes));
            self.lane.record(Event::Replayed { call, result });
        }
        self.lane.record(Event::Denied {
            call: self.id,
            reason: objection.reason().to_string(),
            key: objection.key().into(),
            bucket: objection.bucket().map(bucket_number),
        });
        if let Some(ticket) = objection.ticket() {
            self.lane.post_request(self.id, ticket);
        }
        is_final
    }
}

fn bucket_number(name: &str) -> i64 {
    let number = name
        .strip_prefix('i')
        .and_then(|digits| digits.parse().ok());
    number.expect("a bucket of n seconds is named by its number")
}
