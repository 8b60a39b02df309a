//! Getting one step answered: its turn, its timeout and its resends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Answered, Scope};
use crate::admission::Sent;
use crate::base::{Backoff, Fault, Micros, SECOND, StoreError, limits};
use crate::protocol::{Answer, Reply, Request, Step};
use crate::store::{Names, Pending, Scan, Store};
use crate::telemetry;

impl Scope {
    /// Sends one step in a task of the gate's, starting at once.
    pub fn ask(&self, step: Step) -> impl Future<Output = Answered<Reply>> + use<> {
        let (scope, steers_rates) = (self.clone(), step.steers_rates());
        let task = async move {
            let sent = scope.send(step, scope.step_deadline(), || true).await;
            if steers_rates {
                scope.doubt_stocks();
            }
            sent.reply
        };
        self.run(task)
    }

    pub async fn scan(&self, scan: Scan) -> Answered<Names> {
        self.read(move |store| store.scan(scan.clone())).await
    }

    /// Asks the store something that is not a step, in a task of the gate's.
    pub async fn read<T: Send + 'static>(
        &self,
        ask: impl for<'a> Fn(&'a dyn Store) -> Pending<'a, T> + Send + Sync + 'static,
    ) -> Answered<T> {
        let scope = self.clone();
        let task = async move {
            let send = |deadline| scope.timed(deadline, ask(&*scope.store));
            let log = |error| scope.logged(error);
            scope
                .persist(scope.step_deadline(), || true, send, log)
                .await
                .0
        };
        self.run(task).await
    }

    pub(super) fn request(&self, step: Step) -> Arc<Request> {
        Arc::new(Request {
            namespace: self.namespace.clone(),
            gate: self.id.clone(),
            step,
        })
    }

    /// Resends through transient errors up to `deadline`, for as long as `is_wanted` says so.
    pub(super) fn send(
        &self,
        step: Step,
        deadline: Micros,
        is_wanted: impl Fn() -> bool,
    ) -> impl Future<Output = Sent> {
        // Outside the future, since a step is large and the future is moved about.
        let request = self.request(step);
        async move {
            // `send_once` would do the same, but a store in this process is spared the box below.
            if let Some(answered) = self.apply_in_process(&request, &is_wanted) {
                return Sent::of(answered.map_err(|error| self.logged(error)), false);
            }
            let send = |deadline| self.send_once(&request, deadline, false, &is_wanted);
            let log = |error| self.logged(error);
            // Boxed, since it would be half of every task that sends, and tasks are moved about.
            let (result, is_in_doubt) =
                Box::pin(self.persist(deadline, &is_wanted, send, log)).await;
            Sent::of(result, is_in_doubt)
        }
    }

    /// As [`Scope::send`], for a step of a history or of observed rules. It takes no turn from an
    /// admission or a holder, and its failure is no store error.
    pub(super) async fn send_aside(&self, step: Step) -> Answered<Reply> {
        let request = self.request(step);
        let send = |deadline| self.send_once(&request, deadline, true, || true);
        let log = |error| {
            telemetry::side_step_failed(&error, &self.warnings, self.executor.now());
            error
        };
        let (result, _) = self.persist(self.step_deadline(), || true, send, log).await;
        result.map(|(reply, _)| reply)
    }

    /// Also says whether a sending went unanswered.
    async fn persist<T, F: Future<Output = Answered<T>>>(
        &self,
        deadline: Micros,
        is_wanted: impl Fn() -> bool,
        send: impl Fn(Micros) -> F,
        log: impl Fn(StoreError) -> StoreError,
    ) -> (Answered<T>, bool) {
        let now = self.executor.now();
        let mut backoff = Backoff::up_to(SECOND.min((deadline - now) / 20));
        let (mut is_in_doubt, mut earlier_error) = (false, None);
        let mut report_at = self.deadline_from(now);
        let mut timeout_at = deadline.min(report_at);
        loop {
            let error = match send(timeout_at).await {
                Ok(value) => return (Ok(value), is_in_doubt),
                Err(error) if error.fault == Fault::Shed && !is_wanted() => {
                    return (Err(error), is_in_doubt);
                }
                Err(error) => error,
            };
            is_in_doubt |= error.fault == Fault::InDoubt;
            let now = self.executor.now();
            let resend_at = now + backoff.pause();
            // An earlier sending's error says more than that the last had no time left.
            let error = earlier_error.filter(|_| now >= timeout_at).unwrap_or(error);
            if resend_at >= deadline || !error.is_transient() || !is_wanted() {
                return (Err(log(error)), is_in_doubt);
            } else if now >= report_at {
                report_at = self.step_deadline();
                log(error.clone());
            }
            earlier_error = Some(error);
            self.executor.sleep_until(resend_at).await;
            timeout_at = deadline.min(self.step_deadline());
        }
    }

    /// Gives the reply, and when the step left.
    pub(super) async fn send_once(
        &self,
        request: &Arc<Request>,
        deadline: Micros,
        is_cleanup: bool,
        is_wanted: impl Fn() -> bool,
    ) -> Answered<(Reply, Micros)> {
        if let Some(answered) = self.apply_in_process(request, &is_wanted) {
            return answered;
        }
        let (traffic, _under_way) = self.queue_for(&request.step, is_cleanup);
        let is_urgent = request.step.is_urgent();
        loop {
            let turn = traffic.turn(&self.executor, deadline, is_urgent).await;
            let shed = || self.too_slow(Fault::Shed, "did not answer earlier requests");
            let turn = turn.filter(|_| is_wanted()).ok_or_else(shed)?;
            let sent_at = self.executor.now();
            telemetry::step_sent();
            let reply = self.timed(deadline, self.store.step(request.clone())).await;
            let now = self.executor.now();
            if reply.is_ok() || now >= deadline {
                traffic.learn(turn, sent_at..now, reply.is_ok(), self.store_timeout);
            }
            let reply = reply?;
            let lead = reply.now - self.executor.clock.wall();
            self.store_lead.store(lead, Relaxed);
            if self.take_in(&reply) {
                return Ok((reply, sent_at));
            }
        }
    }

    /// As [`Scope::send_once`] if the store is in this process, where a step needs no turn.
    #[inline]
    fn apply_in_process(
        &self,
        request: &Request,
        is_wanted: impl Fn() -> bool,
    ) -> Option<Answered<(Reply, Micros)>> {
        let store = self.store.in_process()?;
        while is_wanted() {
            let sent_at = self.executor.now();
            telemetry::step_sent();
            match store.apply(request) {
                Ok(reply) if !self.take_in(&reply) => {}
                answered => return Some(answered.map(|reply| (reply, sent_at))),
            }
        }
        None
    }

    /// Acts on what every reply carries. False means that the step must be sent again.
    fn take_in(&self, reply: &Reply) -> bool {
        reply.wakes.iter().for_each(|call| self.wakes.wake(call));
        reply.answer != Answer::Again
    }

    async fn timed<T>(&self, deadline: Micros, reply: Pending<'_, T>) -> Answered<T> {
        let reply = self.executor.before(deadline, reply).await;
        reply.unwrap_or_else(|| Err(self.too_slow(Fault::InDoubt, "did not answer")))
    }

    fn too_slow(&self, fault: Fault, what: &str) -> StoreError {
        let (store, timeout) = (self.store.describe(), limits::duration(self.store_timeout));
        StoreError::new(fault, format!("{store:?} {what} within {timeout:?}"))
    }

    pub(super) fn logged(&self, error: StoreError) -> StoreError {
        telemetry::store_error(&error, &self.warnings, self.executor.now());
        error
    }
}
