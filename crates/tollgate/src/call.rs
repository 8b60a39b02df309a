//! One request to a gate.

use std::fmt;
use std::time::Duration;

use crate::gate::admission::{self, Application, OnWait, Passed, Purpose};
use crate::guard::Plan;
use crate::limits::{self, Text};
use crate::short_cut::RateCall;
use crate::{
    Admission, Context, DetachedPermit, Error, Gate, InvalidInput, Objection, OnLost, Outcome,
    Permit, Ticket, Verdict, telemetry,
};

/// A request that has not been sent, from [`Gate::call`] or [`Gate::resume`].
///
/// It ends in [`run`](Call::run), [`acquire`](Call::acquire) or [`check`](Call::check).
#[must_use = "a call does nothing until it is run, acquired or checked"]
pub struct Call(Stage);

/// Boxed, because a call is moved several times on its way to a permit.
enum Stage {
    Planned(Box<Planned>),
    /// Not planned yet, since a store in memory can charge it without.
    Rate(Box<RateCall>),
}

struct Planned {
    gate: Gate,
    plan: Result<Plan, InvalidInput>,
    ticket: Option<Ticket>,
    owner: Option<Text>,
    on_wait: Option<OnWait>,
}

impl Planned {
    fn new(gate: Gate, plan: Result<Plan, InvalidInput>) -> Box<Planned> {
        Box::new(Planned {
            gate,
            plan,
            ticket: None,
            owner: None,
            on_wait: None,
        })
    }
}

impl Call {
    pub(crate) fn new(gate: &Gate, plan: Result<Plan, InvalidInput>) -> Call {
        Call(Stage::Planned(Planned::new(gate.clone(), plan)))
    }

    #[inline]
    pub(crate) fn of_rate(call: Box<RateCall>) -> Call {
        Call(Stage::Rate(call))
    }

    fn planned(self) -> Box<Planned> {
        match self.0 {
            Stage::Planned(planned) => planned,
            Stage::Rate(call) => Planned::new(call.gate(), Ok(call.plan())),
        }
    }

    fn with(self, change: impl FnOnce(&mut Planned)) -> Call {
        let mut planned = self.planned();
        change(&mut planned);
        Call(Stage::Planned(planned))
    }

    /// Overrides every rule's `wait`. `Duration::MAX` waits for ever.
    ///
    /// Once a call is waiting, it sits out a store outage until its wait ends.
    pub fn wait(mut self, wait: Duration) -> Call {
        let wait = limits::micros(wait);
        match &mut self.0 {
            Stage::Rate(call) => call.wait = wait,
            Stage::Planned(planned) => {
                if let Ok(plan) = &mut planned.plan {
                    plan.waits.fill(wait);
                }
            }
        }
        self
    }

    /// Presents the ticket for the guard's ordered lock.
    pub fn ticket(self, ticket: &Ticket) -> Call {
        self.with(|call| call.ticket = Some(ticket.clone()))
    }

    /// Calls as a holder's [owner](Context::owner), so as to enter its locks again.
    pub fn owner(self, owner: &str) -> Call {
        self.with(|call| call.owner = Some(owner.into()))
    }

    /// Reports what the call waits for and its place in line, at once and then about each second.
    ///
    /// Each report costs a store step. It runs on the gate's thread, so it must not block or panic.
    pub fn on_wait(self, report: impl FnMut(&Objection) + Send + 'static) -> Call {
        self.with(|call| call.on_wait = Some(Box::new(report)))
    }

    async fn send(self, purpose: Purpose) -> Result<Admission<Passed>, Error> {
        let call = *self.planned();
        let mut plan = call.plan?;
        plan.present(call.ticket)?;
        if let Some(owner) = &call.owner {
            limits::check_key("an owner", owner)?;
        }
        let guard = plan.guard.clone();
        let is_check = purpose == Purpose::Check;
        let application = Application {
            plan,
            owner: call.owner,
            on_wait: call.on_wait,
            purpose,
        };
        let decision = admission::apply(&call.gate, application).await;
        if !is_check {
            telemetry::verdict(&guard, &decision);
        }
        decision
    }

    /// Gives the verdict that the call would get now. It takes nothing and does not wait.
    ///
    /// A refusal is `Ok` here, so `?` alone guards nothing.
    ///
    /// Cancelling costs nothing.
    pub async fn check(self) -> Result<Verdict, Error> {
        match self.wait(Duration::ZERO).send(Purpose::Check).await {
            Ok(Admission::Admitted(Passed::Check(windows))) => Ok(Verdict::Admitted(windows)),
            Ok(Admission::Admitted(_)) => unreachable!("a check takes nothing"),
            Ok(Admission::Skipped(objection)) => Ok(Verdict::Skipped(objection)),
            Err(Error::Refused(objection)) => Ok(Verdict::Refused(objection)),
            Err(Error::Rejected(objection)) => Ok(Verdict::Rejected(objection)),
            Err(error) => Err(error),
        }
    }

    /// Takes every rule, and gives a [`Permit`] for the caller to end or pause.
    ///
    /// If cancelled, it leaves every line and frees whatever it took, but a rate may stay charged.
    #[inline]
    pub async fn acquire(mut self) -> Result<Admission, Error> {
        if let Stage::Rate(call) = &mut self.0
            && call.charge_now()
            && let Stage::Rate(call) = self.0
        {
            return Ok(Admission::Admitted(Permit::of_rate(call)));
        }
        // Boxed, so that the short cut does not pay for moving this future about.
        Ok(match Box::pin(self.send(Purpose::Hold)).await? {
            Admission::Admitted(Passed::Permit(permit)) => Admission::Admitted(permit),
            Admission::Admitted(_) => unreachable!("it asked for a permit"),
            Admission::Skipped(objection) => Admission::Skipped(objection),
        })
    }

    /// Takes every rule, and gives a permit that any process can renew and end by its token.
    ///
    /// A `request_id` must be unique to one attempt at the work, as a UUID is. It makes the call
    /// safe to repeat at any gate: a repeat gets the same permit and is charged nothing, while the
    /// leases last or, for a guard that has none, for five minutes. For five minutes after the
    /// permit's end it gets [`Error::AlreadyEnded`]. With other keys or costs, or in a period's
    /// next bucket, the same id is another request.
    ///
    /// If cancelled, it leaves every line. What it took is freed, unless it has a request id or
    /// had just been admitted: then that stays until a repeat ends it or it expires.
    #[doc(hidden)]
    pub async fn detach(
        mut self,
        request_id: Option<&str>,
    ) -> Result<Admission<DetachedPermit>, Error> {
        if let Some(id) = request_id {
            limits::check_key("a request id", id)?;
        } else if let Stage::Rate(call) = &mut self.0
            && call.charge_now()
        {
            return Ok(Admission::Admitted(call.detached()));
        }
        let purpose = Purpose::Detach(request_id.map(Text::from));
        Ok(match Box::pin(self.send(purpose)).await? {
            Admission::Admitted(Passed::Detached(permit)) => Admission::Admitted(permit),
            Admission::Admitted(_) => unreachable!("it asked for a detached permit"),
            Admission::Skipped(objection) => Admission::Skipped(objection),
        })
    }

    /// Takes every rule, runs `work`, and ends the permit by its result.
    ///
    /// `Ok` is a success. `Err` is a failure, unless the work passed it through
    /// [`Context::retry`]. If the lease is lost the work is dropped, unless the guard says
    /// [`OnLost::Continue`].
    ///
    /// Cancelling it, or a panic, counts as a retry. Once the work has returned, its ending is
    /// recorded even if this is cancelled.
    pub async fn run<T, E, F>(self, work: impl FnOnce(Context) -> F) -> Result<Outcome<T>, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let permit = match self.acquire().await.map_err(Error::widen)? {
            Admission::Admitted(permit) => permit,
            Admission::Skipped(objection) => return Ok(Outcome::Skipped(objection)),
        };
        if let Some(loss) = permit.loss() {
            return Err(Error::LeaseLost(loss));
        }
        let result = match permit.on_lost() {
            OnLost::Continue => work(permit.context()).await,
            OnLost::Stop => tokio::select! {
                biased;
                // First, so that work that was frozen past its lease gets no further step.
                loss = permit.lost() => return Err(Error::LeaseLost(loss)),
                result = work(permit.context()) => result,
            },
        };
        permit.conclude(result).await
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}
