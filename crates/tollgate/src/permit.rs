//! What an admitted call holds, and how it ends.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use crate::gate::keeper::Lease;
use crate::guard::Plan;
use crate::limits::{self, Micros, Text};
use crate::protocol::{self, Answer, Ending, Grant, Rule, Step};
use crate::short_cut::RateCall;
use crate::{
    Done, Error, Finish, Gate, InvalidInput, LeaseLost, OnLost, Outcome, Paused, Window, telemetry,
};

/// The store's side of a permit.
pub(crate) struct Admitted {
    pub grant: Grant,
    pub store_time: Micros,
    pub sent_at: Micros,
    pub is_in_doubt: bool,
}

struct Shared {
    gate: Gate,
    plan: Plan,
    call: Text,
    owner: Text,
    /// `None` for a degraded permit.
    admitted: Option<Admitted>,
    lease: Option<Arc<Lease>>,
    wants_retry: AtomicBool,
    settled: Mutex<Vec<Text>>,
}

/// What running work may know and do about its permit. Cloning is cheap.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

impl Context {
    pub(crate) fn new(
        gate: Gate,
        plan: Plan,
        call: Text,
        owner: Text,
        admitted: Option<Admitted>,
    ) -> Context {
        let lease = match &admitted {
            Some(admitted) => Lease::new(&gate.namespace, &call, &plan, admitted.sent_at),
            None => {
                telemetry::degraded(&plan.guard);
                None
            }
        };
        if let Some(lease) = &lease {
            gate.core.keep(lease);
        }
        let shared = Shared {
            gate,
            plan,
            call,
            owner,
            admitted,
            lease,
            wants_retry: AtomicBool::new(false),
            settled: Mutex::default(),
        };
        Context(Arc::new(shared))
    }

    /// The fencing token of the guard's first declared [`Lock`](crate::Lock). No other rule has one.
    ///
    /// It rises with each grant of the key and is below 2^53. Have the guarded resource refuse a
    /// write whose token is lower than one that it has seen.
    pub fn fence(&self) -> Option<u64> {
        self.fence_of(self.0.plan.first_lock.as_ref()?)
    }

    /// The fencing token of the guard's lock on `key`.
    pub fn fence_of(&self, key: &str) -> Option<u64> {
        let rules = self.0.plan.rules.iter();
        let mut locks = rules.filter(|rule| matches!(rule, Rule::Lock(_)));
        let index = locks.position(|lock| lock.key() == key)?;
        let fence = self.0.admitted.as_ref()?.grant.fences.get(index)?;
        Some(*fence as u64)
    }

    /// The owner to give a nested [call](crate::Call::owner), so that it may enter these locks.
    pub fn owner(&self) -> &str {
        &self.0.owner
    }

    /// The name of the period's bucket, such as `2026-05-15`.
    pub fn bucket(&self) -> Option<&str> {
        self.0.plan.rules.iter().find_map(|rule| match rule {
            Rule::Period(period) => Some(period.bucket.as_str()),
            _ => None,
        })
    }

    /// Every window of the guard, as it stood just after admission.
    pub fn windows(&self) -> Vec<Window> {
        self.0.admitted.as_ref().map_or_else(Vec::new, |admitted| {
            let readings = &admitted.grant.readings;
            Window::list(&self.0.plan.rules, readings, admitted.store_time)
        })
    }

    /// Whether the store gave no verdict and the guard allowed the call anyway. It holds nothing.
    pub fn is_degraded(&self) -> bool {
        self.0.admitted.is_none()
    }

    /// Whether the hold has ended early. Check it before each step that must not overlap.
    pub fn is_lost(&self) -> bool {
        self.loss().is_some()
    }

    pub(crate) fn loss(&self) -> Option<LeaseLost> {
        self.0.lease.as_ref()?.loss(self.0.gate.core.executor.now())
    }

    /// Resolves when the hold ends early, and otherwise never. Cancelling costs nothing.
    ///
    /// For a lease that cannot be renewed, that is a sixth of its ttl before it expires.
    pub async fn lost(&self) -> LeaseLost {
        match &self.0.lease {
            Some(lease) => lease.lost(&self.0.gate.core).await,
            None => std::future::pending().await,
        }
    }

    /// How long until the store may admit somebody else, unless the lease is renewed or forcibly
    /// released. `None` if the permit holds no lease.
    pub fn time_left(&self) -> Option<Duration> {
        let expires_at = self.0.lease.as_ref()?.expires_at();
        let now = self.0.gate.core.executor.now();
        Some(limits::duration(expires_at - now))
    }

    /// Marks the work's error as one to retry: its ticket keeps its turn and no chain fails.
    ///
    /// It gives the error back, as in `return Err(context.retry(error))`.
    pub fn retry<E>(&self, error: E) -> E {
        self.0.wants_retry.store(true, SeqCst);
        error
    }

    /// Corrects the cost that was charged to the rate limit on `key`, up or down.
    ///
    /// Only the first correction of a key counts. It may overdraw, and does nothing to a window
    /// that has ended. If cancelled, it still takes effect.
    pub async fn settle(&self, key: &str, actual: u64) -> Result<(), Error> {
        let Shared { gate, plan, .. } = &*self.0;
        let actual = limits::check_count("a cost", actual)?;
        let rate = plan
            .rules
            .iter()
            .enumerate()
            .find_map(|(index, rule)| match rule {
                Rule::Rate(rate) if rate.key == key => Some((index, rate)),
                _ => None,
            });
        let Some((index, rate)) = rate else {
            let message = format!("this permit was charged to no rate limit on {key:?}");
            return Err(InvalidInput::new(message).into());
        };
        let Some(admitted) = &self.0.admitted else {
            return Ok(());
        };
        // The store's receipt covers resends and races. This covers a repeat after it has expired.
        if self.0.settled.lock().contains(&rate.key) {
            return Ok(());
        }
        let step = Step::Settle {
            receipt: compact_str::format_compact!("{}.{index}", self.0.call),
            rule: rate.clone(),
            charged_at: admitted.grant.at,
            actual,
        };
        gate.ask(step).await?;
        self.0.settled.lock().push(rate.key.clone());
        Ok(())
    }

    fn end_unawaited(&self) {
        if let Some(task) = self.end(Ending::Retry) {
            self.0.gate.core.executor.start(async { drop(task.await) });
        }
    }

    /// Stops the renewals at once, and gives the task that tells the store, if there is need to.
    fn end(&self, mut ending: Ending) -> Option<impl Future<Output = Finish> + use<>> {
        let shared = self.0.clone();
        let core = &shared.gate.core;
        let mut lease_lost = shared.lease.as_ref().and_then(|lease| core.let_go(lease));
        if lease_lost.is_some() && ending != Ending::Success {
            ending = Ending::Retry;
        }
        let is_pause = matches!(ending, Ending::Pause { .. });
        if shared.lease.is_none() && !is_pause {
            return None;
        }
        telemetry::ended(&shared.plan.guard, &ending);

        // A call that holds no lease has withdrawn already, and only its first barring step counts.
        let is_in_doubt = shared.admitted.as_ref().is_some_and(|it| it.is_in_doubt);
        let bar_late_copies = is_in_doubt && shared.lease.is_some();
        let step = Step::Finish(protocol::Finish {
            call: shared.call.clone(),
            rules: match &shared.lease {
                Some(_) if bar_late_copies => shared.plan.rules.clone(),
                Some(lease) => lease.rules.clone(),
                None => Arc::default(),
            },
            ending,
            bar_late_copies,
        });
        let expires_at = shared.lease.as_ref().map_or(0, |lease| lease.expires_at());
        let deadline = expires_at.max(core.step_deadline());
        let unflushed = core.executor.unflushed();
        Some(async move {
            let _unflushed = unflushed;
            let mut exchange = shared.gate.core.exchange(&shared.gate.namespace, step);
            let reply = exchange.insist(deadline, || true).await;
            // A resend finds no lease if the first sending freed it, though it does find a pause.
            let is_certain = is_pause || !exchange.is_in_doubt;
            let found_none = matches!(&reply, Ok(reply) if reply.answer == Answer::Found(false));
            if found_none && is_certain && lease_lost.is_none() {
                lease_lost = Some(LeaseLost::Revoked);
                telemetry::lease_lost(&shared.plan.guard, LeaseLost::Revoked);
            }
            Finish {
                store_error: reply.err(),
                lease_lost,
            }
        })
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("guard", &self.0.plan.guard)
            .field("owner", &self.0.owner)
            .field("fence", &self.fence())
            .field("bucket", &self.bucket())
            .finish_non_exhaustive()
    }
}

/// The right to run, from [`Call::acquire`](crate::Call::acquire). It has a [`Context`]'s methods.
///
/// Its leases are renewed for as long as it lives. Dropping it counts as a retry, so end it with
/// [`succeed`](Permit::succeed) to mark a period or advance a line.
///
/// If the store is down, each ending tries until the lease would have expired. An ending that is
/// never polled only drops the permit.
#[must_use = "dropping a permit frees it at once"]
pub struct Permit {
    held: Held,
    has_ended: bool,
}

enum Held {
    Context(Context),
    Rate(Box<RateCall>),
}

impl Permit {
    pub(crate) fn new(
        gate: Gate,
        plan: Plan,
        call: Text,
        owner: Text,
        admitted: Option<Admitted>,
    ) -> Permit {
        Permit {
            held: Held::Context(Context::new(gate, plan, call, owner, admitted)),
            has_ended: false,
        }
    }

    #[inline]
    pub(crate) fn of_rate(call: Box<RateCall>) -> Permit {
        Permit {
            held: Held::Rate(call),
            has_ended: false,
        }
    }

    /// A handle to lend to the work.
    pub fn context(&self) -> Context {
        Context::clone(self)
    }

    pub(crate) fn on_lost(&self) -> OnLost {
        self.0.plan.conduct.on_lost
    }

    /// Ends in success: the period is marked done and the line advances.
    ///
    /// If cancelled, it still takes effect.
    pub async fn succeed(self) -> Finish {
        self.finish(Ending::Success).await
    }

    /// Ends in failure: the period stays open, and the line advances with its chain failed, or
    /// under [`halt`](crate::OrderedLock::halt) stops at this ticket.
    ///
    /// After a lost lease it counts as a retry. If cancelled, it still takes effect.
    pub async fn fail(self) -> Finish {
        self.finish(Ending::Failure).await
    }

    /// Ends for another attempt: the period stays open and the ticket keeps its turn.
    ///
    /// If cancelled, it still takes effect.
    pub async fn retry(self) -> Finish {
        self.finish(Ending::Retry).await
    }

    /// Frees the locks and slots, and keeps the bucket and the ticket's turn for up to `max`.
    ///
    /// If it is cancelled or meets a store error, the run may stay paused until `max` with no way
    /// to resume it. Any other error counts as a retry.
    pub async fn pause(self, max: Duration) -> Result<Paused, Error> {
        let max = limits::check_length("a pause's max", max)?;
        let id = self.0.gate.core.new_id();
        let paused = Paused::new(id.clone(), &self.0.plan);
        let finish = self.finish(Ending::Pause { id, max }).await;
        match (finish.lease_lost, finish.store_error) {
            (Some(loss), _) => Err(Error::LeaseLost(loss)),
            (None, Some(error)) => Err(Error::Store(error)),
            (None, None) => Ok(paused),
        }
    }

    async fn finish(mut self, ending: Ending) -> Finish {
        self.has_ended = true;
        let has_nothing_to_end =
            matches!(self.held, Held::Rate(_)) && !matches!(ending, Ending::Pause { .. });
        if !has_nothing_to_end && let Some(task) = self.end(ending) {
            return self.0.gate.core.executor.run(task).await;
        }
        Finish::CLEAN
    }

    /// Ends as the work's result says.
    pub(crate) async fn conclude<T, E>(self, result: Result<T, E>) -> Result<Outcome<T>, Error<E>> {
        let ending = match &result {
            Ok(_) => Ending::Success,
            Err(_) if self.0.wants_retry.load(SeqCst) => Ending::Retry,
            Err(_) => Ending::Failure,
        };
        let finish = self.finish(ending).await;
        match result {
            Ok(value) => Ok(Outcome::Done(Done { value, finish })),
            Err(error) => Err(Error::Work { error, finish }),
        }
    }
}

impl Deref for Permit {
    type Target = Context;

    fn deref(&self) -> &Context {
        match &self.held {
            Held::Context(context) => context,
            Held::Rate(call) => call.context(),
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&**self).finish()
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if let (Held::Context(context), false) = (&self.held, self.has_ended) {
            context.end_unawaited();
        }
    }
}
