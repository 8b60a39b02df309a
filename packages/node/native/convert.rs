//! Turning the bridge's replies into JavaScript values. A failure is returned, for the package to
//! throw from its caller's stack.

use napi::bindgen_prelude::{Either, Either4};
use napi_derive::napi;
use tollgate_bridge::{self as bridge, HostAnswer, Inputs, catching, events, tokens, web};

use crate::permit::Permit;
use crate::waiting::Operation;

/// A string is data, as JSON.
pub type Reply = Either4<String, Permit, Operation, Failure>;
pub type Checked<T> = Either<T, Failure>;
pub type Pairs = Vec<(String, String)>;

#[napi]
pub struct Failure {
    inner: bridge::Failure,
}

#[napi]
impl Failure {
    #[napi(constructor)]
    pub fn invalid(message: String) -> Failure {
        let inner = bridge::Failure::invalid(message);
        Failure { inner }
    }

    #[napi]
    pub fn data(&self) -> String {
        self.inner.to_json()
    }

    #[napi]
    pub fn response(&self) -> Option<String> {
        web::response_to(&self.inner).map(|response| response.to_string())
    }
}

pub fn checked<T>(work: impl FnOnce() -> Result<T, bridge::Failure>) -> Checked<T> {
    catching(work).map_or_else(|inner| Either::B(Failure { inner }), Either::A)
}

pub fn give(work: impl FnOnce() -> bridge::HostReply) -> Reply {
    match catching(work) {
        Ok(HostAnswer::Data(data)) => Either4::A(data.to_string()),
        Ok(HostAnswer::Permit(inner)) => Either4::B(Permit::from(inner)),
        Ok(HostAnswer::Pending(inner)) => Either4::C(Operation::from(inner)),
        Err(inner) => Either4::D(Failure { inner }),
    }
}

pub fn inputs_from(pairs: Pairs) -> Inputs {
    Inputs::from_iter(pairs)
}

#[napi]
pub fn take_events() -> Option<String> {
    events::take().map(|events| events.to_string())
}

#[napi]
pub fn want_debug(is_wanted: bool) {
    events::want_debug(is_wanted);
}

#[napi]
pub fn read_ticket(text: String) -> Reply {
    give(|| tokens::ticket(&text).map(HostAnswer::Data))
}

#[napi]
pub fn read_paused(text: String) -> Reply {
    give(|| tokens::paused(&text).map(HostAnswer::Data))
}

#[napi]
pub fn client_key(address: String) -> String {
    web::client_key(&address)
}
