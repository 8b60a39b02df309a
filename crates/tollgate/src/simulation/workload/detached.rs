//! Work under a detached permit, as a client of the service does it: by the manual while it works,
//! and then now and again by going on asking for a lease that it has lost.

use std::time::Duration;

use fastrand::Rng;
use tollgate_checker::{Answer, Ask, Event, How, Loss, PermitKind, Time};

use super::api::{Admission, Call, DetachedPermit, Error, Paused, PermitToken};
use super::lane::within;
use super::work::{Fences, Run};
use super::{Host, MILLISECOND, SECOND, STORE_TIMEOUT, duration};

/// How often an admission or an ending is sent, if it meets store errors.
const SENDINGS: u32 = 3;

/// The time left dwindles towards the end of a hold, and the pauses between requests must not.
const SHORTEST_PAUSE: Time = 20 * MILLISECOND;

/// A client with its permit.
struct Holder<'a, H: Host> {
    run: &'a Run<'a, H>,
    token: PermitToken,
    fences: Fences,
    /// The gate's latest word, or `None` for a permit that holds no lease.
    promise: Option<Promise>,
    has_begun: bool,
    /// Set once it no longer counts on its lease.
    has_stopped: bool,
    rng: Rng,
}

/// The hold lasts for `length` from when the request was sent.
#[derive(Clone, Copy)]
struct Promise {
    sent_at: Time,
    length: Time,
}

impl Promise {
    fn after_sixths(self, sixths: Time) -> Time {
        self.sent_at + self.length * sixths / 6
    }
}

fn micros(length: Duration) -> Time {
    length.as_micros() as Time
}

impl<H: Host> Run<'_, H> {
    pub async fn by_token(&self, mut call: Call, wait: Duration, mut rng: Rng) -> bool {
        for _ in 0..SENDINGS {
            let sent_at = self.lane.host.now();
            match self.detach(call).await {
                Ok(Admission::Admitted(permit)) => {
                    Holder::new(self, &permit, sent_at, rng)
                        .work_and_end(&permit)
                        .await;
                    return false;
                }
                Ok(Admission::Skipped(objection)) => return self.denied(&objection, true),
                Err(error @ Error::Store(_)) if self.kind == PermitKind::Repeatable => {
                    self.failed(&error);
                    call = self.to_call(wait, &mut rng);
                }
                Err(error) => return self.failed(&error),
            }
        }
        false
    }

    async fn detach(&self, call: Call) -> Result<Admission<DetachedPermit>, Error> {
        let request_id = (self.kind == PermitKind::Repeatable).then(|| self.id.to_string());
        call.detach(request_id.as_deref()).await
    }
}

impl<'a, H: Host> Holder<'a, H> {
    fn new(run: &'a Run<'a, H>, permit: &DetachedPermit, sent_at: Time, rng: Rng) -> Self {
        let text = permit.token().to_string();
        let length = permit.ttl().map(micros);
        Holder {
            run,
            token: text.parse().expect("a token reads back"),
            fences: run.fences(|key| permit.fence_of(key)),
            promise: length.map(|length| Promise { sent_at, length }),
            has_begun: false,
            has_stopped: false,
            rng,
        }
    }

    fn now(&self) -> Time {
        self.run.lane.host.now()
    }

    fn is_routine(&self) -> bool {
        self.run.request.routine.is_some()
    }

    /// In a period's next bucket a repeat is another request. One that meets a nested call's
    /// lease can be a new grant with the old fence. The history could not tell either apart.
    fn may_repeat(&self) -> bool {
        let run = self.run;
        run.kind == PermitKind::Repeatable
            && !run.request.draft.has_period()
            && run.nested_id.is_none()
    }

    async fn work_and_end(mut self, permit: &DetachedPermit) {
        let (run, windows) = (self.run, permit.windows());
        // After a wait it cannot know when its lease began, so it has no permit until a renewal.
        if self.is_renewal_due() {
            self.renew().await;
        }
        let mut working = run.admitted(self.fences.clone(), permit.bucket(), &windows);
        self.has_begun = true;
        self.token.set_result(&run.id.to_le_bytes());
        let has_stalled = self.stall_now_and_again().await;
        self.work(permit).await;
        let mut how = run.any_ending_or_pause(self.promise.is_some(), &mut self.rng);
        if has_stalled {
            how = How::Success;
        } else if self.has_stopped && !self.is_routine() {
            self.outstay().await;
            // The ending that a loss changes the most.
            how = [How::Failure, how][self.rng.usize(..2)];
        }
        run.enter_again(permit.owner()).await;
        if let Some((key, actual)) = run.any_settlement(&windows, &mut self.rng) {
            for _ in 0..self.rng.u8(1..=2) {
                let _ = self.token.settle(&run.lane.gate, &key, actual).await;
            }
        }
        working.how = how;
        self.has_stopped = true;
        drop(working);
        let walks_away = how == How::Retry && self.rng.u8(0..4) == 0;
        if !walks_away && self.end(how).await && self.rng.u8(0..4) == 0 {
            self.ask_after_the_end(how).await;
        }
    }

    /// Sleeps past a once's lease, since faults alone seldom make it succeed after another run has.
    async fn stall_now_and_again(&mut self) -> bool {
        let run = self.run;
        // The checker would blame a flood for the loss of a longer lease.
        let may_stall = run.request.draft.has_once() && run.ttl() < 2 * STORE_TIMEOUT;
        let stalls = may_stall && !self.is_routine() && self.rng.bool();
        if stalls {
            let length = run.ttl() + self.rng.i64(SECOND..3 * SECOND);
            run.lane.host.sleep(length).await;
        }
        stalls
    }

    async fn work(&mut self, permit: &DetachedPermit) {
        let (run, host) = (self.run, &self.run.lane.host);
        let mut length = run.any_length(&mut self.rng);
        if let Some((key, _)) = self.fences.first()
            && !self.is_routine()
            && self.rng.u8(0..30) == 0
        {
            run.lane.release(key.clone()).await;
            length = run.ttl();
        }
        let ends_at = self.now() + length;
        while self.holds() && self.now() < ends_at {
            if self.is_renewal_due() {
                self.renew().await;
            } else if self.may_repeat() && self.rng.u8(0..4) == 0 {
                within(host, self.time_until_renewal(), self.repeat_admission()).await;
            }
            if self.holds() {
                // The gap between looking and writing, in which a paused process goes stale.
                let gap = self.rng.i64(1..=length).min(self.time_until_renewal());
                host.sleep(gap.min(ends_at - self.now()).max(1)).await;
                run.write(|key| permit.fence_of(key));
            }
        }
    }

    fn holds(&mut self) -> bool {
        let (call, lane) = (self.run.id, self.run.lane);
        let Some(promise) = self.promise.filter(|_| !self.has_stopped) else {
            return !self.has_stopped;
        };
        self.has_stopped = self.now() >= promise.after_sixths(5);
        if self.has_stopped {
            let cause = Loss::Unrenewed;
            lane.record(Event::Lost { call, cause });
        } else {
            let until = promise.after_sixths(6);
            lane.record(Event::Holds { call, until });
        }
        !self.has_stopped
    }

    fn is_renewal_due(&self) -> bool {
        self.promise
            .is_some_and(|promise| self.now() >= promise.after_sixths(2))
    }

    fn time_until_renewal(&self) -> Time {
        let due_in = |promise: Promise| promise.after_sixths(2) - self.now();
        self.promise.map_or(SECOND, due_in).max(SHORTEST_PAUSE)
    }

    /// Writes a request and its answer down. `None` is a store error.
    async fn ask(
        &self,
        ask: Ask,
        request: impl Future<Output = Result<Answer, Error>>,
    ) -> Option<Answer> {
        let (call, lane) = (self.run.id, self.run.lane);
        lane.record(Event::Asking { call, ask });
        let answer = match request.await {
            Ok(answer) => answer,
            Err(Error::LeaseLost(cause)) => {
                self.run.lost(cause);
                Answer::Lost
            }
            Err(Error::Refused(_) | Error::Rejected(_)) => Answer::Denied,
            Err(Error::AlreadyEnded) => Answer::AlreadyEnded,
            Err(Error::Store(error)) if error.is_transient() => return None,
            Err(error) => panic!("the {ask:?} of call {call} failed for good: {error:?}"),
        };
        lane.record(Event::Answered {
            call,
            answer: answer.clone(),
        });
        Some(answer)
    }

    async fn renew(&mut self) -> Option<Answer> {
        let (sent_at, gate) = (self.now(), &self.run.lane.gate);
        let renewal = async {
            let time_left = self.token.renew(gate).await?.map(micros);
            let fences = Vec::new();
            Ok(Answer::Held { time_left, fences })
        };
        let answer = self.ask(Ask::Renewal, renewal).await?;
        self.heed(&answer, sent_at);
        Some(answer)
    }

    async fn repeat_admission(&mut self) -> Option<Answer> {
        let (sent_at, run) = (self.now(), self.run);
        let call = run.to_call(Duration::ZERO, &mut self.rng);
        let admission = async {
            Ok(match run.detach(call).await? {
                Admission::Admitted(permit) => Answer::Held {
                    time_left: permit.ttl().map(micros),
                    fences: run.fences(|key| permit.fence_of(key)),
                },
                Admission::Skipped(_) => Answer::Denied,
            })
        };
        let answer = self.ask(Ask::Admission, admission).await?;
        self.heed(&answer, sent_at);
        Some(answer)
    }

    fn heed(&mut self, answer: &Answer, sent_at: Time) {
        // An answer that comes after the work had to stop does not bring it back.
        let is_in_time = !self.has_begun || self.holds();
        match answer {
            Answer::Held { .. } if !is_in_time => {}
            Answer::Held { time_left, .. } => {
                self.promise = time_left.map(|length| Promise { sent_at, length });
            }
            _ => self.has_stopped = true,
        }
    }

    /// Goes on renewing or repeating, for a moment or until the lease must have ended in the store.
    async fn outstay(&mut self) {
        let ttl = self.run.ttl();
        let length = [0, ttl / 2, ttl / 2, 2 * ttl + STORE_TIMEOUT][self.rng.usize(..4)];
        let gives_up_at = self.now() + length;
        let repeats = self.may_repeat() && self.rng.u8(0..4) > 0;
        while self.now() < gives_up_at {
            self.run.lane.host.sleep(ttl / 4).await;
            if !repeats {
                self.renew().await;
                continue;
            }
            // Once the lease has ended, a repeat is a new call.
            match self.repeat_admission().await {
                None | Some(Answer::Lost) => {}
                Some(Answer::Held { fences, .. })
                    if !fences.is_empty() && fences == self.fences => {}
                Some(_) => return,
            }
        }
    }

    /// Says whether the store confirmed it.
    async fn end(&self, how: How) -> bool {
        for _ in 0..SENDINGS {
            match self.ask(Ask::Ending, self.send_ending(how)).await {
                Some(Answer::Ended {
                    paused: Some(text), ..
                }) => {
                    self.run
                        .paused(text.parse().expect("a paused run reads back"));
                    return true;
                }
                Some(Answer::Ended { was_lost, .. }) => {
                    // After a loss, what the store has recorded is not a pause.
                    self.run
                        .finished(!matches!(how, How::Pause { .. }), was_lost);
                    return true;
                }
                Some(_) => break,
                None => self.run.lane.host.sleep(SHORTEST_PAUSE).await,
            }
        }
        false
    }

    async fn send_ending(&self, how: How) -> Result<Answer, Error> {
        let (token, gate) = (&self.token, &self.run.lane.gate);
        let (loss, paused) = match how {
            How::Success => (token.succeed(gate).await?, None),
            How::Failure => (token.fail(gate).await?, None),
            How::Retry => (token.retry(gate).await?, None),
            How::Pause { max } => match token.pause(gate, duration(max)).await {
                Err(Error::LeaseLost(cause)) => (Some(cause), None),
                paused => (None, Some(paused?)),
            },
        };
        Ok(Answer::Ended {
            was_lost: loss.is_some(),
            paused: paused.as_ref().map(Paused::to_string),
        })
    }

    async fn ask_after_the_end(&mut self, how: How) {
        let delay = [SHORTEST_PAUSE, self.run.ttl() / 2][self.rng.usize(..2)];
        self.run.lane.host.sleep(self.rng.i64(1..delay)).await;
        // The store hears nothing of a permit that has neither a lease nor a request id.
        let is_remembered = self.promise.is_some() || self.run.kind == PermitKind::Repeatable;
        match self.rng.u8(0..4) {
            0 if self.may_repeat() => drop(self.repeat_admission().await),
            // A retry does no harm even if the store has lost the first ending.
            1 if is_remembered && how == How::Success => {
                self.ask(Ask::OtherEnding, self.send_ending(How::Retry))
                    .await;
            }
            _ => drop(self.ask(Ask::Ending, self.send_ending(how)).await),
        }
    }
}
