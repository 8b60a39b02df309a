//! One call, with what can be known of it.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use crate::disturbances::{Disturbances, Spans};
use crate::{Answer, Ask, Event, How, Id, Lease, Loss, PermitKind, Rule, Terms, Time};

/// Each lock's releases by an operator, from their asking to their answer.
pub(crate) type Releases<'a> = BTreeMap<&'a str, Vec<RangeInclusive<Time>>>;

#[derive(Default)]
pub(crate) struct Call<'a> {
    pub id: Id,
    pub client: u32,
    pub rules: &'a [Rule],
    pub lease: Lease,
    pub head_start: Time,
    pub kind: PermitKind,
    pub parent: Option<Id>,
    pub resumes: Option<Id>,
    pub must_pass: bool,
    pub called_at: Time,

    pub places: Vec<Place<'a>>,
    pub store_error_at: Option<Time>,
    pub admitted_at: Option<Time>,
    pub denial: Option<Denial<'a>>,
    pub gave_up: bool,
    /// The call whose result its skip gave it.
    pub replayed: Option<Id>,
    pub fences: &'a [(String, u64)],
    pub bucket: Option<i64>,
    remaining: &'a [(String, u64)],

    pub promised_until: Option<Time>,
    pub requests: Vec<Request<'a>>,
    pub losses: Vec<(Time, Loss)>,
    /// When an operator had released one of its locks.
    released_at: Option<Time>,
    pub settled: Option<(&'a str, u64)>,
    pub ending: Option<(Time, How)>,
    /// When the store had confirmed the ending.
    pub recorded_at: Option<Time>,
    /// Whether the answer to its ending reported a loss, if there was an answer.
    pub was_lost: Option<bool>,

    pub has_crashed: bool,
    last_event_at: Time,
    /// One of its admissions may have taken effect unheard, or more than once.
    pub is_in_doubt: bool,
    /// The store has none of its leases after this, whatever its holder sends.
    pub must_end_by: Option<Time>,
    /// No admission of its reaches the store after this.
    pub silent_from: Time,
    /// It neither holds nor awaits anything after this.
    pub gone_by: Time,
}

#[derive(Clone, Copy)]
pub(crate) struct Denial<'a> {
    pub at: Time,
    pub reason: &'a str,
    pub key: &'a str,
}

/// One report to a waiting call.
pub(crate) struct Place<'a> {
    pub at: Time,
    pub reason: &'a str,
    pub key: &'a str,
    pub is_first: bool,
}

/// One request about a detached permit.
pub(crate) struct Request<'a> {
    pub ask: Ask,
    pub sent_at: Time,
    pub answer: Option<(Time, &'a Answer)>,
    /// It was answered before the first grant could have expired.
    pub is_within_lease: bool,
}

impl<'a> Call<'a> {
    pub fn owner(&self) -> Id {
        self.parent.unwrap_or(self.id)
    }

    /// The time for which its holder had the permit's word that it held.
    pub fn valid(&self) -> Option<Range<Time>> {
        let ending_at = self.ending.map_or(Time::MAX, |(at, _)| at);
        let valid = self.admitted_at?..self.promised_until?.min(ending_at);
        (!valid.is_empty()).then_some(valid)
    }

    /// The latest instant at which the store is known to have had it as a holder, or yet to.
    pub fn last_known_hold(&self) -> Option<Time> {
        self.admitted_at?;
        Some(self.valid().map_or(self.called_at, |valid| valid.end - 1))
    }

    /// An ending that the store confirmed while the lease held, and so carried out in full.
    pub fn certain_ending(&self) -> Option<(Time, How)> {
        let (recorded_at, (_, how)) = (self.recorded_at?, self.ending?);
        (self.was_lost == Some(false) && recorded_at <= self.promised_until?)
            .then_some((recorded_at, how))
    }

    /// When it began to end in this way.
    pub fn began(&self, wanted: How) -> Option<Time> {
        let (at, how) = self.ending?;
        (how == wanted).then_some(at)
    }

    pub fn denied_at(&self, reason: &str) -> Option<Time> {
        let denial = self.denial?;
        (denial.reason == reason).then_some(denial.at)
    }

    pub fn fence(&self, key: &str) -> Option<u64> {
        Some(self.fences.iter().find(|(of, _)| of == key)?.1)
    }

    /// What the permit said was left of a rate key.
    pub fn remaining(&self, key: &str) -> Option<u64> {
        Some(self.remaining.iter().find(|(of, _)| of == key)?.1)
    }

    pub fn has_period(&self) -> bool {
        let mut rules = self.rules.iter();
        rules.any(|rule| matches!(rule, Rule::Period { .. }))
    }

    /// Whether a period or a once skipped it, which ends its ticket whether or not it heard so.
    pub fn may_be_done_already(&self) -> bool {
        let has_once = self.rules.iter().any(|it| matches!(it, Rule::Once { .. }));
        let has_heard = self
            .denied_at("period_done")
            .or(self.denied_at("once_done"));
        has_heard.is_some() || (self.is_in_doubt && (has_once || self.has_period()))
    }

    /// In a period's next bucket its request id names another request, which the grant of the
    /// first, if that went unheard, stands in the way of.
    pub fn may_hold_twice(&self) -> bool {
        self.kind == PermitKind::Repeatable && self.has_period() && self.is_in_doubt
    }

    /// Its token may have met a later grant of its request, which an ending leaves alone.
    pub fn may_be_superseded(&self) -> bool {
        self.kind != PermitKind::InProcess && self.is_in_doubt && self.was_lost == Some(true)
    }

    /// The instant that no answer may promise to outlast: `max_hold`, or a ttl that is not renewed.
    pub fn hold_ends_at(&self) -> Option<Time> {
        let only_ttl = (!self.lease.is_renewable).then_some(self.lease.ttl);
        let longest = only_ttl.into_iter().chain(self.lease.max_hold).min()?;
        Some(self.admitted_at? + longest)
    }

    /// A renewal that is sent after this must fail.
    pub fn renewable_until(&self) -> Option<Time> {
        self.hold_ends_at()
            .into_iter()
            .chain(self.released_at)
            .min()
    }

    /// Whether the gate had told it of a loss before it began to end.
    pub fn ended_after_a_loss(&self) -> bool {
        let Some((ending_at, _)) = self.ending else {
            return false;
        };
        let mut losses = self.losses.iter();
        losses.any(|(at, cause)| *at <= ending_at && *cause != Loss::Unrenewed)
    }

    /// When it began to fail, unless a loss made that a retry.
    pub fn began_to_fail(&self) -> Option<Time> {
        // An in-process permit also reports a loss if a copy of its own ending freed the lease.
        let reported_loss = self.kind != PermitKind::InProcess && self.was_lost == Some(true);
        let is_retry = reported_loss || self.ended_after_a_loss();
        self.began(How::Failure).filter(|_| !is_retry)
    }

    /// Whether a request was renewed or admitted under the first grant rather than a later one.
    pub fn is_first_grant(&self, request: &Request) -> bool {
        let Some((_, Answer::Held { fences, .. })) = request.answer else {
            return false;
        };
        request.is_within_lease || self.has_fences(fences)
    }

    fn has_fences(&self, fences: &[(String, u64)]) -> bool {
        !fences.is_empty() && fences == self.fences
    }

    pub fn answered_at(&self) -> Option<Time> {
        self.admitted_at.or(self.denial.map(|denial| denial.at))
    }

    pub fn note(&mut self, at: Time, event: &'a Event) {
        self.last_event_at = at;
        match event {
            Event::Called {
                call,
                client,
                rules,
                lease,
                head_start,
                kind,
                parent,
                resumes,
                must_pass,
            } => {
                (self.id, self.client, self.rules) = (*call, *client, rules);
                (self.lease, self.head_start, self.kind) = (*lease, *head_start, *kind);
                (self.parent, self.resumes) = (*parent, *resumes);
                (self.must_pass, self.called_at) = (*must_pass, at);
            }
            Event::Waiting {
                reason,
                key,
                is_first,
                ..
            } => {
                let is_first = *is_first;
                self.places.push(Place {
                    at,
                    reason,
                    key,
                    is_first,
                });
            }
            Event::StoreFailed { .. } => self.store_error_at = Some(at),
            Event::Admitted {
                fences,
                bucket,
                remaining,
                ..
            } => {
                self.admitted_at = Some(at);
                (self.fences, self.bucket, self.remaining) = (fences, *bucket, remaining);
            }
            Event::Denied {
                reason,
                key,
                bucket,
                ..
            } => {
                self.denial = Some(Denial { at, reason, key });
                self.bucket = *bucket;
            }
            Event::Replayed { result, .. } => self.replayed = *result,
            Event::GaveUp { .. } => self.gave_up = true,
            Event::Holds { until, .. } => {
                self.promised_until = self.promised_until.max(Some(*until));
            }
            Event::Lost { cause, .. } => self.losses.push((at, *cause)),
            Event::Asking { ask, .. } => self.requests.push(Request {
                ask: *ask,
                sent_at: at,
                answer: None,
                is_within_lease: false,
            }),
            Event::Answered { answer, .. } => {
                let request = self.requests.last_mut().expect("an answer has a request");
                let holds_nothing = matches!(
                    answer,
                    Answer::Held {
                        time_left: None,
                        ..
                    }
                );
                request.answer = Some((at, answer));
                request.is_within_lease = holds_nothing || Some(at) < self.promised_until;
            }
            Event::Settling { key, actual, .. } => self.settled = Some((key, *actual)),
            Event::Ending { how, .. } => self.ending = Some((at, *how)),
            Event::Finished {
                is_recorded,
                was_lost,
                ..
            } => {
                self.recorded_at = is_recorded.then_some(at);
                self.was_lost = Some(*was_lost);
            }
            _ => {}
        }
    }

    pub fn note_releases(&mut self, releases: &Releases) {
        let Some(admitted_at) = self.admitted_at else {
            return;
        };
        let of_its_locks = self
            .fences
            .iter()
            .filter_map(|(key, _)| releases.get(key.as_str()));
        let later = of_its_locks
            .flatten()
            .filter(|release| *release.start() > admitted_at);
        self.released_at = later.map(|release| *release.end()).min();
    }

    /// Until when it made repeats of its admission that may have been granted afresh, if any.
    fn repeated_in_doubt_until(
        &self,
        lossy: &Spans,
        is_doubtful: impl Fn(Time, Time) -> bool,
    ) -> Option<Time> {
        let mut repeats = self
            .requests
            .iter()
            .rev()
            .filter(|it| it.ask == Ask::Admission);
        repeats.find_map(|repeat| {
            let Some((at, answer)) = repeat.answer else {
                return Some(self.last_event_at);
            };
            // A store that has forgotten the first grant can give one that only fences tell apart.
            let has_first_fences =
                matches!(answer, Answer::Held { fences, .. } if self.has_fences(fences));
            let is_same_grant = has_first_fences
                || (self.is_first_grant(repeat) && !lossy.touch(self.called_at, at));
            let took_nothing =
                is_same_grant || matches!(answer, Answer::Lost | Answer::AlreadyEnded);
            (!took_nothing || is_doubtful(repeat.sent_at, at)).then_some(at)
        })
    }

    /// Works out for how long the store may have had to do with the call.
    pub fn bound(&mut self, disturbances: &Disturbances, crashed_at: Option<Time>, terms: Terms) {
        let closed_at = self.recorded_at.or(self.denial.map(|denial| denial.at));
        self.has_crashed = crashed_at.is_some();
        if closed_at.is_none() && !self.gave_up && self.ending.is_none() {
            self.last_event_at = crashed_at.unwrap_or(Time::MAX / 2);
        }
        let is_doubtful = |from, to| {
            to - from >= terms.store_timeout * 9 / 10 || disturbances.all.touch(from, to)
        };
        let repeated_until = self.repeated_in_doubt_until(&disturbances.lossy, is_doubtful);
        let asked_until = repeated_until
            .or(self.answered_at())
            .unwrap_or(self.last_event_at);
        self.is_in_doubt = self.answered_at().is_none()
            || self.store_error_at.is_some()
            || repeated_until.is_some()
            || is_doubtful(self.called_at, asked_until);
        let end_of_calm =
            |after, length| disturbances.all.end_of_calm(self.called_at, after, length);
        self.silent_from = if self.is_in_doubt {
            end_of_calm(asked_until, terms.store_timeout)
        } else {
            asked_until
        };

        // The last renewal may have been on its way.
        let last_expiry = self
            .renewable_until()
            .map(|at| at + terms.store_timeout + self.lease.ttl);
        self.must_end_by = last_expiry
            .filter(|by| !self.is_in_doubt && !disturbances.all.touch(self.called_at, *by));
        let expired_by = end_of_calm(self.last_event_at, terms.linger);
        // A recorded ending takes back all that any sending took or may yet take, unless it is lost.
        let has_ended_for_good = self.recorded_at.is_some()
            && !self.may_hold_twice()
            && !self.may_be_superseded()
            && !disturbances.lossy.touch(self.called_at, expired_by);
        let gone_by = match closed_at {
            Some(at) if has_ended_for_good || !self.is_in_doubt => at,
            _ => expired_by,
        };
        self.gone_by = gone_by.min(self.must_end_by.unwrap_or(Time::MAX));
    }
}
