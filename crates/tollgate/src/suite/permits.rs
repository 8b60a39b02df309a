//! The two kinds of permit behind one set of methods, so that a behaviour is written once.

use std::time::Duration;

use super::client::Client;
use crate::{Admission, Call, Error, Finish, Gate, LeaseLost, Objection, Paused, Permit, Window};

pub(super) type Acquired = Result<Admission<AnyPermit>, Error>;

#[derive(Debug, Clone, Copy)]
pub(super) enum PermitKind {
    InProcess,
    Detached,
}

impl PermitKind {
    pub const BOTH: [PermitKind; 2] = [PermitKind::InProcess, PermitKind::Detached];

    /// `gate` must be the call's own.
    pub async fn acquire(self, gate: Gate, call: Call) -> Acquired {
        Ok(match self {
            PermitKind::InProcess => call.acquire().await?.map_permit(AnyPermit::InProcess),
            PermitKind::Detached => {
                let admission = Client::acquire(gate, call).await?;
                admission.map_permit(|client| AnyPermit::Detached(Box::new(client)))
            }
        })
    }
}

impl<P> Admission<P> {
    pub(super) fn map_permit<Q>(self, convert: impl FnOnce(P) -> Q) -> Admission<Q> {
        match self {
            Admission::Admitted(permit) => Admission::Admitted(convert(permit)),
            Admission::Skipped(objection) => Admission::Skipped(objection),
        }
    }
}

/// Its methods are those of [`Permit`].
#[derive(Debug)]
pub(super) enum AnyPermit {
    InProcess(Permit),
    Detached(Box<Client>),
}

/// The two kinds have methods of the same names, but no trait in common.
macro_rules! on_either {
    ($any:expr, $permit:ident => $action:expr) => {
        match $any {
            AnyPermit::InProcess($permit) => $action,
            AnyPermit::Detached($permit) => $action,
        }
    };
}

impl AnyPermit {
    pub fn fence(&self) -> Option<u64> {
        on_either!(self, permit => permit.fence())
    }

    pub fn fence_of(&self, key: &str) -> Option<u64> {
        on_either!(self, permit => permit.fence_of(key))
    }

    pub fn owner(&self) -> &str {
        on_either!(self, permit => permit.owner())
    }

    pub fn bucket(&self) -> Option<&str> {
        on_either!(self, permit => permit.bucket())
    }

    pub fn windows(&self) -> Vec<Window> {
        on_either!(self, permit => permit.windows())
    }

    pub fn would_refuse(&self) -> Option<&Objection> {
        on_either!(self, permit => permit.would_refuse())
    }

    pub fn set_exit_code(&self, code: i32) {
        on_either!(self, permit => permit.set_exit_code(code));
    }

    pub fn set_note(&self, note: &str) -> Result<(), crate::InvalidInput> {
        on_either!(self, permit => permit.set_note(note))
    }

    pub fn set_result(&self, result: &[u8]) {
        on_either!(self, permit => permit.set_result(result));
    }

    pub fn is_degraded(&self) -> bool {
        on_either!(self, permit => permit.is_degraded())
    }

    pub fn is_lost(&self) -> bool {
        on_either!(self, permit => permit.is_lost())
    }

    pub async fn lost(&self) -> LeaseLost {
        on_either!(self, permit => permit.lost().await)
    }

    pub fn time_left(&self) -> Option<Duration> {
        on_either!(self, permit => permit.time_left())
    }

    pub async fn settle(&self, key: &str, actual: u64) -> Result<(), Error> {
        on_either!(self, permit => permit.settle(key, actual).await)
    }

    pub async fn succeed(self) -> Finish {
        on_either!(self, permit => permit.succeed().await)
    }

    pub async fn fail(self) -> Finish {
        on_either!(self, permit => permit.fail().await)
    }

    pub async fn retry(self) -> Finish {
        on_either!(self, permit => permit.retry().await)
    }

    pub async fn pause(self, max: Duration) -> Result<Paused, Error> {
        on_either!(self, permit => permit.pause(max).await)
    }
}
