//! The `Idempotency-Key` header, so that a host's middleware shares its keys with `tollgate-http`.

use http::request::Parts;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use serde::Deserialize;
use serde_json::json;
use tollgate::Context;
use tollgate_http::adapter;

use crate::data::{self, Binary, Length, Wait};
use crate::operation::start;
use crate::permit::PermitTerms;
use crate::web::{Head, header_map, latin1_bytes, name_of, response_data};
use crate::{Failure, Gate, HostAnswer, HostReply, Permit};

/// Decides which requests are run. A request's head is `{"method", "target", "headers"}`.
pub struct Idempotency {
    gate: Gate,
    inner: adapter::Idempotency,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IdempotencySettings {
    retain: Length,
    wait: Option<Wait>,
    required: bool,
    max_body: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestHead {
    method: String,
    /// The path and the query as they were sent, in Latin-1.
    target: String,
    headers: Vec<(String, String)>,
}

/// What a client may send although a URI may not have it, beside the bytes outside ASCII.
const NOT_IN_A_TARGET: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'}');

fn escaped(target: &str) -> String {
    match target {
        "" => "/".to_owned(),
        _ => percent_encode(&latin1_bytes(target), NOT_IN_A_TARGET).to_string(),
    }
}

fn read_head(head: &str) -> Result<Parts, Failure> {
    let head: RequestHead = data::read(head)?;
    let request = http::Request::builder().method(&*head.method);
    let request = request.uri(escaped(&head.target)).body(());
    let (mut parts, ()) = request.map_err(Failure::invalid)?.into_parts();
    parts.headers = header_map(head.headers);
    Ok(parts)
}

impl Idempotency {
    /// A response's body need not be kept past this many bytes and one more.
    pub const LARGEST_RESPONSE: usize = adapter::Idempotency::LARGEST_RESPONSE;

    /// The settings are `{"retain", "wait", "required", "max_body"}`.
    pub fn new(gate: &Gate, settings: &str) -> Result<Idempotency, Failure> {
        let settings: IdempotencySettings = data::read(settings)?;
        let mut inner = adapter::Idempotency::new(gate.inner(), settings.retain.0)?;
        inner.wait = settings.wait.map_or(inner.wait, |Wait(wait)| wait);
        inner.max_body = settings.max_body.unwrap_or(inner.max_body);
        inner.required = settings.required;
        let gate = gate.clone();
        Ok(Idempotency { gate, inner })
    }

    /// A request's body need not be read past this many bytes and one more.
    pub fn max_body(&self) -> usize {
        self.inner.max_body
    }

    /// Gives the request's key, or null if it goes straight to its handler, or else its response.
    pub fn key_of(&self, head: &str) -> HostReply {
        Ok(HostAnswer::Data(
            match self.inner.key_of(&read_head(head)?) {
                Ok(key) => json!(key),
                Err(response) => response_data(&response),
            },
        ))
    }

    /// Gives a permit to run the handler, or else the response. An unknown caller is empty.
    pub fn admit(&self, caller: String, key: String, head: &str, body: Vec<u8>) -> HostReply {
        let (inner, head) = (self.inner.clone(), read_head(head)?);
        let terms = PermitTerms {
            gate: self.gate.clone(),
            needs_ending: true,
            is_resumed: false,
            cooling: None,
            origin: None,
            own_ticket: None,
        };
        start(async move {
            Ok(match inner.admit(&caller, &key, &head, &body).await {
                Ok(permit) => HostAnswer::Permit(Permit::new(permit, terms)),
                Err(response) => HostAnswer::Data(response_data(&response)),
            })
        })
    }
}

/// A handler's response. It has no body if that broke off.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Served {
    head: Head,
    body: Option<Binary>,
}

impl Served {
    /// Gives how the permit is to end.
    pub fn keep(self, run: &Context) -> HostReply {
        let (status, headers) = self.head.into_parts();
        let body = self.body.as_ref().map(|Binary(body)| &body[..]);
        let ending = adapter::Idempotency::keep(run, status, &headers, body);
        Ok(HostAnswer::Data(json!(name_of(ending))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target_of(sent: &str) -> String {
        let head = json!({ "method": "POST", "target": sent, "headers": [] });
        let head = read_head(&head.to_string()).unwrap();
        head.uri.to_string()
    }

    #[test]
    fn a_target_stays_as_it_was_sent_but_for_what_a_uri_may_not_have() {
        assert_eq!(target_of("/a%20b?c[]=d|e&f=~"), "/a%20b?c[]=d|e&f=~");
        assert_eq!(target_of("/\t <\u{c3}\u{a9}>#"), "/%09%20%3C%C3%A9%3E%23");
        assert_eq!(target_of(""), "/");
        let every_byte = String::from_iter((0..=u8::MAX).map(char::from));
        assert!(target_of(&format!("/{every_byte}?{every_byte}")).ends_with("%FF"));
    }
}
