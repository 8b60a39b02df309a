//! Reading a request's JSON, within limits.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tollgate::{Guard, Inputs, InvalidInput, Policy};

use super::access::Role;
use super::reply::Problem;
use super::service::Service;
use crate::settings;

pub const MAX_BODY_KIB: usize = 128;
/// Room for the largest result that is kept, however JSON escapes it.
pub const MAX_FINISH_KIB: usize = 512;
/// A client that is still sending when its connection closes may never read the 413.
const MAX_DISCARDED_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// A request that has passed the access checks.
pub struct Caller<'a> {
    pub service: &'a Service,
    pub role: Role,
    pub address: IpAddr,
}

impl Caller<'_> {
    pub fn sign(&self, token: &impl Display) -> String {
        let Service { access, gate, .. } = self.service;
        access.sign(gate.namespace(), token)
    }

    pub fn verify<T: FromStr<Err = InvalidInput>>(&self, signed: &str) -> Result<T, Problem> {
        let Service { access, gate, .. } = self.service;
        access.verify(gate.namespace(), self.role, signed)
    }
}

pub fn guard<'a>(policy: &'a Policy, name: &str) -> Result<&'a Guard<Inputs>, Problem> {
    let guard = settings::guard(policy, name);
    guard.map_err(|why| Problem::new(StatusCode::NOT_FOUND, "unknown_guard", why.message()))
}

pub async fn receive(body: Incoming, max_kib: usize) -> Result<Vec<u8>, Problem> {
    tokio::select! {
        biased;
        bytes = read(body, max_kib) => bytes,
        () = async { tokio::time::sleep(BODY_TIMEOUT).await } => {
            let detail = format!("the body did not arrive within {BODY_TIMEOUT:?}");
            Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", detail))
        }
    }
}

/// Whatever the `Content-Type` says, since `curl -d` sends the wrong one.
pub fn json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    // serde would also take an array for a struct.
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::invalid("the body must be a JSON object"));
    }
    serde_json::from_slice(bytes).map_err(|error| {
        // Tracking the path is slow, so only a bad body is read that way.
        let mut again = serde_json::Deserializer::from_slice(bytes);
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut again).err();
        Problem::invalid(match tracked {
            Some(tracked) if error.is_data() => tracked.to_string(),
            _ => format!("the body is not valid JSON: {error}"),
        })
    })
}

async fn read(mut body: Incoming, max_kib: usize) -> Result<Vec<u8>, Problem> {
    let is_worth_reading = |length| length <= MAX_DISCARDED_BYTES as u64;
    let (mut bytes, mut length) = (Vec::new(), 0);
    while is_worth_reading(length as u64 + body.size_hint().lower().min(u64::MAX / 2)) {
        let Some(frame) = body.frame().await else {
            if length <= max_kib * 1_024 {
                return Ok(bytes);
            }
            break;
        };
        let broken = |error| Problem::invalid(format!("the body cannot be read: {error}"));
        let data = frame.map_err(broken)?.into_data().unwrap_or_default();
        length += data.len();
        if length <= max_kib * 1_024 {
            bytes.extend_from_slice(&data);
        }
    }
    let detail = format!("the body is larger than {max_kib} KiB");
    Err(Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        "too_large",
        detail,
    ))
}

/// Reads a guard's inputs, where `42` and `"42"` must give the same key.
pub fn inputs<'de, D: Deserializer<'de>>(from: D) -> Result<Inputs, D::Error> {
    let values = Option::<BTreeMap<String, Value>>::deserialize(from)?;
    let mut inputs = Inputs::new();
    for (name, value) in values.unwrap_or_default() {
        inputs = match value {
            Value::String(text) => inputs.with(name, text),
            Value::Number(number) if !number.is_f64() => inputs.with(name, number),
            // Other numbers have many spellings, and large ones lose digits.
            _ => {
                let message = format!("{name:?} must be a string, or an integer of up to 64 bits");
                return Err(D::Error::custom(message));
            }
        };
    }
    Ok(inputs)
}
