//! One request to a gate.

use std::time::Duration;

use super::permit::Held;
use super::short_cut::RateCall;
use super::{Context, DetachedPermit, Gate, Permit, WaitHandle};
use crate::admission::{Admitted, Application, digest};
use crate::base::{InvalidInput, LeaseLost, ReasonClass, Text, debug_fields, invalid, limits};
use crate::engine::{Holding, OnWait, Scope};
use crate::protocol::Plan;
use crate::telemetry;
use crate::token::Ticket;
use crate::verdict::{Error, Objection, Outcome, Verdict};

/// A request that has not been sent, from [`Gate::call`] or [`Gate::resume`].
///
/// It ends in [`run`](Call::run), [`acquire`](Call::acquire) or [`check`](Call::check).
#[must_use = "a call does nothing until it is run, acquired or checked"]
pub struct Call(CallState);

/// Boxed, because a call is moved several times on its way to a permit.
enum CallState {
    Planned(Box<Planned>),
    /// Not planned yet, since a store in memory can charge it without.
    Rate(Box<RateCall>),
}

struct Planned {
    gate: Gate,
    plan: Result<Plan, InvalidInput>,
    ticket: Option<Ticket>,
    owner: Option<Text>,
    label: Option<Text>,
    on_wait: Option<OnWait>,
}

fn check_caller(owner: Option<&str>, label: Option<&str>) -> Result<(), InvalidInput> {
    if let Some(owner) = owner {
        limits::check_key("an owner", owner)?;
    }
    if let Some(label) = label {
        limits::check_key("a label", label)?;
    }
    Ok(())
}

fn with_ticket(mut plan: Plan, ticket: Option<Ticket>) -> Result<Plan, InvalidInput> {
    plan.present(ticket.map(|ticket| ticket.0))?;
    Ok(plan)
}

impl Call {
    pub(super) fn new(gate: &Gate, plan: Result<Plan, InvalidInput>) -> Call {
        Call(CallState::Planned(Box::new(Planned {
            gate: gate.clone(),
            plan,
            ticket: None,
            owner: None,
            label: None,
            on_wait: None,
        })))
    }

    #[inline]
    pub(super) fn of_rate(call: Box<RateCall>) -> Call {
        Call(CallState::Rate(call))
    }

    fn planned(self) -> Box<Planned> {
        match self.0 {
            CallState::Planned(planned) => planned,
            CallState::Rate(call) => Call::new(&call.gate, Ok(call.plan())).planned(),
        }
    }

    pub(super) fn into_plan(self) -> Result<Plan, InvalidInput> {
        let call = *self.planned();
        with_ticket(call.plan?, call.ticket)
    }

    fn with(self, change: impl FnOnce(&mut Planned)) -> Call {
        let mut planned = self.planned();
        change(&mut planned);
        Call(CallState::Planned(planned))
    }

    /// An error is kept until the call is sent.
    fn with_plan(self, change: impl FnOnce(&mut Plan) -> Result<(), InvalidInput>) -> Call {
        self.with(|call| {
            if let Ok(Err(error)) = call.plan.as_mut().map(change) {
                call.plan = Err(error);
            }
        })
    }

    /// Overrides every rule's `wait`. `Duration::MAX` waits for ever.
    ///
    /// Once a call is waiting, it sits out a store outage until its wait ends.
    pub fn wait(mut self, wait: Duration) -> Call {
        let wait = limits::micros(wait);
        match &mut self.0 {
            CallState::Rate(call) => call.wait = wait,
            CallState::Planned(planned) => {
                if let Ok(plan) = &mut planned.plan {
                    plan.set_wait(wait);
                }
            }
        }
        self
    }

    /// Overrides the guard's [`priority`](crate::GuardBuilder::priority).
    pub fn priority(self, head_start: Duration) -> Call {
        self.with_plan(|plan| {
            plan.conduct.head_start = limits::check_priority(head_start)?;
            Ok(())
        })
    }

    /// Says what the work is, such as by a request's body, to the guard's [`Once`](crate::Once).
    ///
    /// The call is rejected if the key's running or stored fingerprint is another. Only a digest
    /// is stored, so it may be of any length. Without a once the call is invalid.
    pub fn fingerprint(self, fingerprint: impl AsRef<[u8]>) -> Call {
        self.with_plan(|plan| plan.set_fingerprint(digest(&fingerprint.as_ref())))
    }

    /// Presents the ticket for the guard's ordered lock or [`Latest`](crate::Latest).
    pub fn ticket(self, ticket: &Ticket) -> Call {
        self.with(|call| call.ticket = Some(ticket.clone()))
    }

    /// Calls as a holder's [owner](Context::owner), so as to enter its locks again.
    pub fn owner(self, owner: &str) -> Call {
        self.with(|call| call.owner = Some(owner.into()))
    }

    /// Names the call in `status`, in others' objections and in its history, in up to 1,024 bytes.
    ///
    /// It is only a name, such as a job's id or a leader's address. An empty one is none.
    pub fn label(self, label: &str) -> Call {
        self.with(|call| call.label = Some(Text::from(label)).filter(|it| !it.is_empty()))
    }

    /// Reports what the call waits for and its place in line, at once and then about each second.
    ///
    /// Each report costs a store step. It runs in a task of the gate's, so it must not block or panic.
    pub fn on_wait(self, report: impl FnMut(&Objection) + Send + 'static) -> Call {
        self.with(|call| call.on_wait = Some(Box::new(report)))
    }

    async fn send<P: Send + 'static>(
        self,
        is_check: bool,
        request_id: Option<&str>,
        handle: Option<&WaitHandle>,
        make_permit: fn(Scope, Admitted) -> P,
    ) -> Result<Admission<P>, Error> {
        let call = *self.planned();
        let mut plan = with_ticket(call.plan?, call.ticket)?;
        check_caller(call.owner.as_deref(), call.label.as_deref())?;
        if let Some(handle) = handle {
            plan = handle.adopt(plan);
        }
        let (guard, scope) = (plan.guard.clone(), call.gate.scope.here());
        let application = Application {
            plan,
            owner: call.owner,
            label: call.label,
            request_id: request_id.map(Text::from),
            is_check,
            wants_reports: call.on_wait.is_some(),
        };
        let plan_changes = handle.map(WaitHandle::plan_changes);
        let decision = scope.apply(application, call.on_wait, plan_changes, make_permit);
        let decision = decision.await;
        if !is_check {
            telemetry::verdict(&guard, &decision);
        }
        let admitted = decision?.map(Admission::Admitted);
        admitted.or_else(|objection| match objection.reason().class() {
            ReasonClass::Skip => Ok(Admission::Skipped(objection)),
            ReasonClass::Refusal => Err(Error::Refused(objection)),
            ReasonClass::Rejection => Err(Error::Rejected(objection)),
        })
    }

    /// Starts the gate's threads and opens its store, but sends nothing. For the command, which has
    /// its helpers to wait for meanwhile. A call that is invalid creates no store.
    #[doc(hidden)]
    pub fn start_ahead(&self) {
        if let CallState::Planned(call) = &self.0
            && let Ok(plan) = &call.plan
            && plan
                .check_ticket(call.ticket.as_ref().map(|it| &it.0))
                .is_ok()
            && check_caller(call.owner.as_deref(), call.label.as_deref()).is_ok()
        {
            call.gate.scope.here().start_ahead();
        }
    }

    /// Gives the verdict that the call would get now. It takes nothing and does not wait.
    ///
    /// A refusal is `Ok` here, so `?` alone guards nothing.
    ///
    /// Cancelling costs nothing.
    pub async fn check(self) -> Result<Verdict, Error> {
        let windows = |_, admitted: Admitted| admitted.windows();
        let at_once = self.wait(Duration::ZERO);
        match at_once.send(true, None, None, windows).await {
            Ok(Admission::Admitted(windows)) => Ok(Verdict::Admitted(windows)),
            Ok(Admission::Skipped(objection)) => Ok(Verdict::Skipped(objection)),
            Err(Error::Refused(objection)) => Ok(Verdict::Refused(objection)),
            Err(Error::Rejected(objection)) => Ok(Verdict::Rejected(objection)),
            Err(error) => Err(error),
        }
    }

    /// Takes every rule, and gives a [`Permit`] for the caller to end or pause.
    ///
    /// If cancelled, it leaves every line and frees whatever it took, but a rate may stay charged.
    /// A request that it issued for a [`Latest`](crate::Latest) is cancelled too.
    #[inline]
    pub async fn acquire(mut self) -> Result<Admission, Error> {
        if let CallState::Rate(call) = &mut self.0
            && let Some(charged) = call.charge_now()
            && let CallState::Rate(call) = self.0
        {
            charged.map_err(Error::Refused)?;
            return Ok(Admission::Admitted(Permit::new(Held::Rate(call))));
        }
        let permit =
            |scope, admitted| Permit::new(Held::Context(Context(Holding::new(scope, admitted))));
        // Boxed, so that the short cut does not pay for moving this future about.
        Box::pin(self.send(false, None, None, permit)).await
    }

    /// Takes every rule, and gives a permit that any process can renew and end by its token.
    ///
    /// A `request_id` must be unique to one attempt at the work, as a UUID is. It makes the call
    /// safe to repeat at any gate: a repeat gets the same permit and is charged nothing, while the
    /// leases last or, for a guard that has none, for five minutes. For five minutes after the
    /// permit's end it gets [`Error::AlreadyEnded`]. With other keys or costs, or in a period's
    /// next bucket, the same id is another request. A repeat renews the leases, and gets
    /// [`Error::LeaseLost`] where a renewal would.
    ///
    /// If cancelled, it leaves every line. What it took is freed, unless it has a request id or
    /// had just been admitted: then that stays until a repeat ends it or it expires.
    #[doc(hidden)]
    pub async fn detach(
        self,
        request_id: Option<&str>,
    ) -> Result<Admission<DetachedPermit>, Error> {
        self.detach_with(request_id, None).await
    }

    /// As [`Call::detach`], with a handle on its wait.
    #[doc(hidden)]
    pub async fn detach_with(
        mut self,
        request_id: Option<&str>,
        handle: Option<&WaitHandle>,
    ) -> Result<Admission<DetachedPermit>, Error> {
        if let Some(id) = request_id {
            limits::check_key("a request id", id)?;
        } else if let CallState::Rate(call) = &mut self.0
            && let Some(charged) = call.charge_now()
        {
            charged.map_err(Error::Refused)?;
            return Ok(Admission::Admitted(DetachedPermit::new(call.admitted())));
        }
        let permit = |_, admitted| DetachedPermit::new(admitted);
        Box::pin(self.send(false, request_id, handle, permit)).await
    }

    /// Takes every rule, runs `work`, and ends the permit by its result.
    ///
    /// `Ok` is a success. `Err` is a failure, unless the work passed it through
    /// [`Context::retry`]. If the lease is lost the work is dropped, unless the guard says
    /// [`OnLost::Continue`](crate::OnLost::Continue).
    ///
    /// Cancelling it, or a panic, counts as a retry. Once the work has returned, its ending is
    /// recorded even if this is cancelled.
    pub async fn run<T, E, F>(self, work: impl FnOnce(Context) -> F) -> Result<Outcome<T>, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.acquire().await.map_err(Error::widen)?.run(work).await
    }

    /// As [`Call::run`], but once it is admitted the work runs to its end even if this is dropped,
    /// as a request's handler is when its client hangs up. A lost lease still stops it.
    ///
    /// The work is a task of the caller's tokio runtime. Without one, the call is invalid.
    pub async fn run_to_end<T, E, F>(
        self,
        work: impl FnOnce(Context) -> F + Send + 'static,
    ) -> Result<Outcome<T>, Error<E>>
    where
        T: Send + 'static,
        E: Send + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        let runtime = tokio::runtime::Handle::try_current()
            .map_err(|_| invalid!("run_to_end needs a tokio runtime"))?;
        let admission = self.acquire().await.map_err(Error::widen)?;
        let joined = runtime.spawn(admission.run(work)).await;
        joined.unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime has shut down, and dropped the permit with the work.
            Err(_) => Err(Error::LeaseLost(LeaseLost::Revoked)),
        })
    }
}

debug_fields! { Call, |_| }

/// What [`Call::acquire`] gives when it is not refused or rejected.
#[derive(Debug)]
#[must_use = "dropping a permit frees it at once"]
pub enum Admission<P = Permit> {
    /// Every rule was taken.
    Admitted(P),
    /// The work is not to be run, which counts as success.
    Skipped(Objection),
}

impl<P> Admission<P> {
    /// The permit, unless the call was skipped. Locks and limits never skip one.
    #[must_use = "dropping a permit frees it at once"]
    #[inline]
    pub fn permit(self) -> Option<P> {
        match self {
            Admission::Admitted(permit) => Some(permit),
            Admission::Skipped(_) => None,
        }
    }
}

impl Admission {
    async fn run<T, E, F>(self, work: impl FnOnce(Context) -> F) -> Result<Outcome<T>, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let permit = match self {
            Admission::Admitted(permit) => permit,
            Admission::Skipped(objection) => return Ok(Outcome::Skipped(objection)),
        };
        if let Some(loss) = permit.0.state().lost {
            return Err(Error::LeaseLost(loss));
        }
        let result = permit.cover(work(permit.context())).await;
        permit.conclude(result.map_err(Error::LeaseLost)?).await
    }
}
