//! Turning the bridge's replies into Ruby values and exceptions.

use magnus::value::ReprValue;
use magnus::{Error, Exception, IntoValue, RModule, Ruby, Value};
use tollgate_bridge::{self as bridge, HostAnswer, catching, events, tokens, web};

use crate::permit::Permit;
use crate::waiting::Operation;
use crate::{define_class, define_functions};

/// A string is data, as JSON, and nil is data too.
pub type Reply = Result<Value, Error>;
pub type Pairs = Vec<(String, String)>;

#[magnus::wrap(class = "Tollgate::Native::Failure", free_immediately)]
struct Failure(bridge::Failure);

impl Failure {
    fn data(&self) -> String {
        self.0.to_json()
    }

    fn response(&self) -> Option<String> {
        web::response_to(&self.0).map(|response| response.to_string())
    }
}

fn ruby() -> Ruby {
    Ruby::get().expect("only Ruby's own threads call the extension")
}

pub fn checked<T>(work: impl FnOnce() -> Result<T, bridge::Failure>) -> Result<T, Error> {
    catching(work).or_else(|failure| {
        let error: Exception = ruby()
            .into_value(Failure(failure))
            .funcall("to_error", ())?;
        Err(error.into())
    })
}

pub fn give(work: impl FnOnce() -> bridge::HostReply) -> Reply {
    let ruby = ruby();
    Ok(match checked(work)? {
        HostAnswer::Data(data) if data.is_null() => ruby.qnil().as_value(),
        HostAnswer::Data(data) => data.to_string().into_value_with(&ruby),
        HostAnswer::Permit(permit) => Permit(permit).into_value_with(&ruby),
        HostAnswer::Pending(operation) => Operation(operation).into_value_with(&ruby),
    })
}

fn invalid(message: String) -> Failure {
    Failure(bridge::Failure::invalid(message))
}

fn take_events() -> Option<String> {
    events::take().map(|events| events.to_string())
}

fn want_debug(is_wanted: bool) {
    events::want_debug(is_wanted);
}

fn read_ticket(text: String) -> Reply {
    give(|| tokens::ticket(&text).map(HostAnswer::Data))
}

fn read_paused(text: String) -> Reply {
    give(|| tokens::paused(&text).map(HostAnswer::Data))
}

fn client_key(address: String) -> String {
    web::client_key(&address)
}

pub fn define(native: RModule) -> Result<(), Error> {
    define_class!(native, Failure { data / 0, response / 0 });
    define_functions!(native, {
        invalid / 1, take_events / 0, want_debug / 1, read_ticket / 1, read_paused / 1,
        client_key / 1,
    });
    Ok(())
}
