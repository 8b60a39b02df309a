//! A permit that a host holds, and how it ends.

use std::future::pending;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Value, json};
use tollgate::{Context, OnLost};
use tollgate_http::adapter::{Cooling, Ending};
use tollgate_jobs::{PauseError, Run};

use crate::data::{self, Binary, Length};
use crate::ending::Taken;
use crate::exit::{ExitStage, UntilExit};
use crate::failure::cause_of;
use crate::idempotency::Served;
use crate::nesting::PermitOrigin;
use crate::operation::{NOTHING, start};
use crate::own_ticket::OwnTicket;
use crate::verdict::refusal_data;
use crate::web::Head;
use crate::{Failure, Gate, HostAnswer, HostReply};

const ENDED: &str = "the permit has already ended";

/// The right to run. Dropping it counts as a retry.
pub struct Permit {
    basis: PermitBasis,
    /// Made when it is first needed, since for a lone rate that costs as much as the call did.
    context: OnceLock<Context>,
    has_ended: AtomicBool,
    is_resumed: bool,
    cooling: Option<Box<Cooling>>,
    origin: Option<Box<PermitOrigin>>,
    own_ticket: Option<UntilExit<Box<OwnTicket>>>,
    /// Last, so that the gate is flushed after the permit has been dropped.
    gate: Gate,
}

enum PermitBasis {
    Leases(UntilExit<tollgate::Permit>),
    /// Of rate limits alone and no history, whose ending the store need not hear of.
    Charge(UntilExit<tollgate::Permit>),
    /// Its delivery ends it.
    Job(Box<Run>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum PermitMethod {
    Succeed {},
    Fail {},
    Retry {},
    Pause {
        max: Length,
    },
    Settle {
        key: String,
        actual: u64,
    },
    FenceOf {
        key: String,
    },
    SetNote {
        note: String,
    },
    SetExitCode {
        code: i32,
    },
    SetResult {
        result: Binary,
    },
    /// The whole response to a request that has an `Idempotency-Key`. See [`Served::keep`].
    Served(Served),
    /// The head of the response to the permit's request. See [`Head::answer`].
    Answered(Head),
}

/// What a permit's call knows of it beforehand.
pub(crate) struct PermitTerms {
    pub gate: Gate,
    /// Whether the store must hear how it ends, for its leases or its history.
    pub needs_ending: bool,
    pub is_resumed: bool,
    pub cooling: Option<Box<Cooling>>,
    /// Kept only if calls may be nested in it.
    pub origin: Option<Box<PermitOrigin>>,
    pub own_ticket: Option<Box<OwnTicket>>,
}

impl Permit {
    pub(crate) fn new(permit: tollgate::Permit, terms: PermitTerms) -> Permit {
        let context = OnceLock::new();
        let basis = if terms.needs_ending {
            context.get_or_init(|| permit.context());
            PermitBasis::Leases(UntilExit::new(permit, Some(ExitStage::Permits)))
        } else {
            PermitBasis::Charge(UntilExit::new(permit, None))
        };
        Permit {
            basis,
            context,
            has_ended: AtomicBool::new(false),
            is_resumed: terms.is_resumed,
            cooling: terms.cooling,
            origin: terms.origin,
            own_ticket: (terms.own_ticket).map(|it| UntilExit::new(it, Some(ExitStage::Permits))),
            gate: terms.gate,
        }
    }

    pub(crate) fn of_job(gate: Gate, run: Run, origin: PermitOrigin) -> Permit {
        Permit {
            context: OnceLock::from(Context::clone(&run)),
            is_resumed: run.is_resumed(),
            basis: PermitBasis::Job(Box::new(run)),
            has_ended: AtomicBool::new(false),
            cooling: None,
            origin: Some(Box::new(origin)),
            own_ticket: None,
            gate,
        }
    }

    fn context(&self) -> &Context {
        self.context.get_or_init(|| {
            let PermitBasis::Charge(permit) = &self.basis else {
                unreachable!("the others have their context from the start");
            };
            let permit = permit.lock();
            permit.as_ref().expect("`take` keeps the context").context()
        })
    }

    /// What is known of its hold, if it has one on the keys of this gate.
    pub(crate) fn hold_on(&self, gate: &Gate) -> Option<(&Context, Option<&PermitOrigin>)> {
        let is_holding =
            !matches!(self.basis, PermitBasis::Charge(_)) && !self.has_ended.load(Relaxed);
        let counts = is_holding && self.gate.has_the_keys_of(gate);
        counts.then(|| (self.context(), self.origin.as_deref()))
    }

    /// Whether it has been ended or paused. A job's ends with its delivery instead.
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    /// Fails if it has ended, since a host's block would then run under nothing.
    pub fn begin(&self) -> Result<(), Failure> {
        match self.has_ended() {
            true => Err(Failure::invalid(ENDED)),
            false => Ok(()),
        }
    }

    /// The fencing token of the guard's first lock.
    pub fn fence(&self) -> Option<u64> {
        self.context().fence()
    }

    /// Whether the hold has ended early.
    pub fn is_lost(&self) -> bool {
        !matches!(self.basis, PermitBasis::Charge(_)) && self.context().is_lost()
    }

    /// The seconds until the store may admit somebody else, unless the lease is renewed.
    pub fn time_left(&self) -> Option<f64> {
        self.context().time_left().map(|left| left.as_secs_f64())
    }

    /// What else it knows. None of it changes.
    pub fn facts(&self) -> Value {
        let context = self.context();
        json!({
            "owner": context.owner(),
            "bucket": context.bucket(),
            "windows": context.windows(),
            "degraded": context.is_degraded(),
            "resumed": self.is_resumed,
            "would_refuse": context.would_refuse().map(refusal_data),
        })
    }

    /// Fails when the work should be stopped for a lost lease. It gives null if that cannot happen.
    pub fn watch(&self) -> HostReply {
        if matches!(self.basis, PermitBasis::Charge(_)) {
            return NOTHING;
        }
        let context = self.context().clone();
        start(async move { context.cover(pending()).await? })
    }

    /// Ends it at the end of a host's block, unless the block has ended it.
    ///
    /// A success is recorded even after a lost lease. It then fails, so that nobody overlooks that
    /// another run may have overlapped it, unless the guard says to continue.
    pub fn conclude(&self, ending: Ending) -> HostReply {
        if matches!(self.basis, PermitBasis::Charge(_)) {
            self.has_ended.store(true, Relaxed);
            return NOTHING;
        }
        let Ok(permit) = self.take() else {
            return NOTHING;
        };
        if ending == Ending::Retry {
            return start(permit.give_back(self.gate.clone()));
        }
        let reports_loss = ending == Ending::Success && permit.inner.on_lost() == OnLost::Stop;
        start(async move {
            match permit.finish(ending).await.lease_lost() {
                Some(loss) if reports_loss => Err(loss.into()),
                _ => NOTHING,
            }
        })
    }

    /// Calls one of its other methods, as in `{"settle": {"key": "k", "actual": 5}}`.
    pub fn ask(&self, request: &str) -> HostReply {
        let context = self.context().clone();
        match data::read(request)? {
            PermitMethod::Succeed {} => self.end(Ending::Success),
            PermitMethod::Fail {} => self.end(Ending::Failure),
            PermitMethod::Retry {} => self.end(Ending::Retry),
            PermitMethod::Pause { max } => self.pause(max),
            PermitMethod::Settle { key, actual } => {
                start(
                    async move { Ok(HostAnswer::Data(json!(context.settle(&key, actual).await?))) },
                )
            }
            PermitMethod::FenceOf { key } => Ok(HostAnswer::Data(json!(context.fence_of(&key)))),
            PermitMethod::SetNote { note } => {
                context.set_note(&note)?;
                NOTHING
            }
            PermitMethod::SetExitCode { code } => {
                context.set_exit_code(code);
                NOTHING
            }
            PermitMethod::SetResult { result } => {
                context.set_result(result.0);
                NOTHING
            }
            PermitMethod::Served(response) => response.keep(&context),
            PermitMethod::Answered(head) => start(head.answer(context, self.cooling.clone())),
        }
    }

    fn take(&self) -> Result<Taken, Failure> {
        let (PermitBasis::Leases(permit) | PermitBasis::Charge(permit)) = &self.basis else {
            let message = "a job's permit ends with the job, so return or raise instead";
            return Err(Failure::invalid(message));
        };
        if self.has_ended.swap(true, Relaxed) {
            return Err(Failure::invalid(ENDED));
        }
        self.context();
        Ok(Taken {
            inner: permit.take().ok_or_else(|| Failure::invalid(ENDED))?,
            own_ticket: self.own_ticket.as_ref().and_then(UntilExit::take),
        })
    }

    fn end(&self, ending: Ending) -> HostReply {
        let permit = self.take()?;
        start(async move {
            let finish = permit.finish(ending).await;
            Ok(HostAnswer::Data(json!({
                "recorded": finish.is_recorded(),
                "store_error": finish.store_error().map(ToString::to_string),
                "lease_lost": finish.lease_lost().map(cause_of),
            })))
        })
    }

    fn pause(&self, Length(max): Length) -> HostReply {
        let PermitBasis::Job(run) = &self.basis else {
            let permit = self.take()?;
            return start(async move { Ok(HostAnswer::Data(json!(permit.pause(max).await?))) });
        };
        let run = run.clone();
        start(async move {
            match run.pause(max).await {
                Ok(paused) => Ok(HostAnswer::Data(json!(paused))),
                Err(PauseError::Gate(error)) => Err(error.into()),
                Err(error) => Err(Failure::invalid(error)),
            }
        })
    }
}
