//! What a host's HTTP middleware needs, so that it answers and cools down as `tollgate-http` does.

use std::net::{IpAddr, SocketAddr};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tollgate::{Context, Error};
use tollgate_http::adapter::{CoolDowns, Cooling, Ending, write_rate_limit_headers};
use tollgate_http::{ClientIp, ErrorResponse, RequestKey};

use crate::data::Length;
use crate::{Failure, HostAnswer, HostReply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CoolDownLengths {
    default_cool_down: Option<Length>,
    max_cool_down: Option<Length>,
}

impl CoolDownLengths {
    pub fn cool_downs(&self) -> CoolDowns {
        let mut lengths = CoolDowns::default();
        lengths.default = self.default_cool_down.map_or(lengths.default, |it| it.0);
        lengths.max = self.max_cool_down.map_or(lengths.max, |it| it.0);
        lengths
    }
}

/// A response's status and headers.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Head {
    status: u16,
    headers: Vec<(String, String)>,
}

impl Head {
    pub fn into_parts(self) -> (StatusCode, HeaderMap) {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        (status, header_map(self.headers))
    }

    /// Cools down if an upstream server asks for it. Gives how the permit is to end, and the
    /// rate-limit headers that a server is to set.
    pub async fn answer(self, permit: Context, cooling: Option<Box<Cooling>>) -> HostReply {
        let (status, mut headers) = self.into_parts();
        match cooling {
            Some(cooling) => cooling.heed(&permit, status, &headers).await,
            None if has_final_headers(status, &headers) => {}
            None => write_rate_limit_headers(&permit.windows(), &mut headers),
        }
        let ending = name_of(Ending::from(status));
        let limits = headers.iter();
        let limits = limits.filter(|(name, _)| name.as_str().starts_with("ratelimit-"));
        let data = json!({ "ending": ending, "headers": pairs(limits) });
        Ok(HostAnswer::Data(data))
    }
}

/// Whether this is a rate's refusal or a suspension from further in. An outer guard may have more
/// left of its own limit, which would tell the client to try again at once.
fn has_final_headers(status: StatusCode, headers: &HeaderMap) -> bool {
    match status {
        StatusCode::TOO_MANY_REQUESTS => headers.contains_key("ratelimit-remaining"),
        // Its reason is in the body, so a store's error passes for a suspension.
        StatusCode::SERVICE_UNAVAILABLE => headers
            .get(CONTENT_TYPE)
            .is_some_and(|it| it == "application/problem+json"),
        _ => false,
    }
}

pub(crate) fn name_of(ending: Ending) -> &'static str {
    match ending {
        Ending::Success => "success",
        Ending::Failure => "failure",
        Ending::Retry => "retry",
    }
}

/// The ending that a host means by `"success"`, `"failure"` or `"retry"`.
pub fn ending_named(name: &str) -> Ending {
    match name {
        "success" => Ending::Success,
        "failure" => Ending::Failure,
        _ => Ending::Retry,
    }
}

/// A header's value or a target travels as Latin-1, in which each character is one of its bytes.
pub(crate) fn latin1_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|it| it as u8).collect()
}

pub(crate) fn header_map(pairs: Vec<(String, String)>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let value = latin1_bytes(&value);
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.try_into()) {
            // A map that is full has all that could matter here.
            let _ = headers.try_append(name, value);
        }
    }
    headers
}

fn pairs<'a>(headers: impl IntoIterator<Item = (&'a HeaderName, &'a HeaderValue)>) -> Value {
    let pair = |(name, value): (&HeaderName, &HeaderValue)| {
        let value = String::from_iter(value.as_bytes().iter().copied().map(char::from));
        json!([name.as_str(), value])
    };
    headers.into_iter().map(pair).collect()
}

/// As `{"status", "headers", "body_base64"}`.
pub(crate) fn response_data(response: &Response<Bytes>) -> Value {
    json!({
        "status": response.status().as_u16(),
        "headers": pairs(response.headers()),
        "body_base64": BASE64_STANDARD.encode(response.body()),
    })
}

/// The response to a request that did not pass, as `{"status", "headers", "body_base64"}`.
///
/// There is none for a fault in the program's setup or in tollgate itself, which the host should
/// raise.
pub fn response_to(failure: &Failure) -> Option<Value> {
    let response = match failure {
        Failure::Gate(error) => ErrorResponse::from(error.clone()),
        Failure::Nested(objection) => ErrorResponse::from(<Error>::Refused(objection.clone())),
        Failure::Skipped(objection) => ErrorResponse::skipped(objection),
        Failure::Throttled(refusal) => ErrorResponse::from(*refusal),
        Failure::Invalid(cause) => ErrorResponse::invalid(cause),
        Failure::Setup(_) | Failure::Bug(_) => return None,
    };
    Some(response_data(&response.into_http()))
}

/// A client's address as a key, in which an IPv6 client counts by its /64. Other text is kept.
pub fn client_key(address: &str) -> String {
    let Ok(ip) = address.parse::<IpAddr>() else {
        return address.to_owned();
    };
    let (mut request, ()) = Request::new(()).into_parts();
    request.extensions.insert(SocketAddr::new(ip, 0));
    let key = ClientIp::new().key(&request);
    key.unwrap_or_else(|_| address.to_owned())
}
