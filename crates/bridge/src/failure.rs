//! What a host raises.

use std::any::Any;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};
use tollgate::{Error, InvalidInput, LeaseLost, Objection, RuleKind, StoreError, Throttled};

use crate::verdict::objection_data;

/// Why there is no answer. A skip is one too, since the work must not run.
#[derive(Debug, Clone)]
pub enum Failure {
    /// The gate's own error.
    Gate(Error),
    /// The work is not to be run.
    Skipped(Objection),
    /// A refusal of a call that could only have waited for the work that it is inside.
    Nested(Objection),
    /// A throttle's refusal.
    Throttled(Throttled),
    /// Input that the bridge cannot use.
    Invalid(String),
    /// A gate, guard or named limit that cannot be made. That is no request's fault.
    Setup(String),
    /// A fault in tollgate itself. As after a store error, the work does not run.
    Bug(String),
}

impl Failure {
    /// For input that cannot be used. The message names the field.
    pub fn invalid(message: impl Display) -> Failure {
        Failure::Invalid(message.to_string())
    }

    /// For what a program declares, such as a guard that names a limit which is not registered.
    pub(crate) fn setup(cause: impl Display) -> Failure {
        Failure::Setup(cause.to_string())
    }

    /// The name of the host's class for it.
    pub fn class(&self) -> &'static str {
        match self {
            Failure::Skipped(_) => "Skipped",
            Failure::Gate(Error::Refused(_)) | Failure::Nested(_) => "Refused",
            Failure::Gate(Error::Rejected(_)) => "Rejected",
            Failure::Gate(Error::LeaseLost(_)) => "LeaseLost",
            Failure::Gate(Error::Invalid(_)) | Failure::Invalid(_) | Failure::Setup(_) => {
                "InvalidInput"
            }
            Failure::Gate(_) | Failure::Bug(_) => "StoreError",
            Failure::Throttled(Throttled::Budget(_)) => "BudgetExceeded",
            Failure::Throttled(_) => "CapacityExceeded",
        }
    }

    /// The fields that the host's error carries.
    pub fn details(&self) -> Value {
        match self {
            Failure::Skipped(objection)
            | Failure::Nested(objection)
            | Failure::Gate(Error::Refused(objection) | Error::Rejected(objection)) => {
                objection_data(objection)
            }
            Failure::Gate(Error::LeaseLost(loss)) => json!({ "reason": cause_of(*loss) }),
            Failure::Gate(Error::Store(error)) => json!({ "transient": error.is_transient() }),
            Failure::Throttled(refusal @ Throttled::Budget(_)) => {
                let millis = refusal
                    .retry_after()
                    .map(|it| it.as_micros().div_ceil(1_000));
                json!({ "reason": "rate_limited", "retry_after_ms": millis })
            }
            Failure::Throttled(_) => json!({ "reason": "capacity_exceeded" }),
            _ => json!({}),
        }
    }

    /// As `{"class", "message", "details"}`.
    pub fn to_json(&self) -> String {
        let (class, message) = (self.class(), self.to_string());
        json!({ "class": class, "message": message, "details": self.details() }).to_string()
    }
}

/// Makes a panic a [`Failure::Bug`], so that a host's user gets an error that they can handle.
#[inline]
pub fn catching<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work));
    result.unwrap_or_else(|panic| Err(Failure::Bug(message_of(&*panic))))
}

fn message_of(panic: &(dyn Any + Send)) -> String {
    let literal = || panic.downcast_ref::<&str>().map(|text| (*text).to_owned());
    let formatted = panic.downcast_ref::<String>().cloned();
    formatted.or_else(literal).unwrap_or_default()
}

pub(crate) fn cause_of(loss: LeaseLost) -> &'static str {
    match loss {
        LeaseLost::Expired => "expired",
        LeaseLost::MaxHold => "max_hold",
        LeaseLost::Forked => "forked",
        LeaseLost::Superseded => "superseded",
        _ => "revoked",
    }
}

/// Without the kind, which the host shows as the error's class.
impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Skipped(objection)
            | Failure::Gate(Error::Refused(objection) | Error::Rejected(objection)) => {
                objection.fmt(f)
            }
            Failure::Nested(objection) => {
                write!(f, "{objection}; the call is inside the work that holds it")?;
                match objection.rule() {
                    RuleKind::Lock => write!(f, ", so give it that permit's owner"),
                    _ => write!(f, ", so waiting cannot help"),
                }
            }
            Failure::Gate(Error::Store(error)) => error.fmt(f),
            Failure::Gate(Error::LeaseLost(loss)) => loss.fmt(f),
            Failure::Gate(error) => error.fmt(f),
            Failure::Throttled(refusal) => refusal.fmt(f),
            Failure::Invalid(message) | Failure::Setup(message) => message.fmt(f),
            Failure::Bug(message) => write!(f, "a fault in tollgate itself: {message}"),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Gate(error)
    }
}

impl From<InvalidInput> for Failure {
    fn from(error: InvalidInput) -> Failure {
        Failure::Gate(error.into())
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Failure {
        Failure::Gate(error.into())
    }
}

impl From<LeaseLost> for Failure {
    fn from(loss: LeaseLost) -> Failure {
        Failure::Gate(Error::LeaseLost(loss))
    }
}
