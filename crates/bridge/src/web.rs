//! What a host's HTTP middleware needs, so that it answers and cools down as `tollgate-http` does.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tollgate::Context;
use tollgate_http::adapter::{CoolDowns, Cooling, Ending, write_rate_limit_headers};
use tollgate_http::{ClientIp, ErrorResponse, RequestKey};

use crate::data::Length;
use crate::{Answer, Failure, Reply};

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
    /// Cools down if an upstream server asks for it. Gives how the permit is to end, and the
    /// rate-limit headers that a server is to set.
    pub async fn answer(self, permit: Context, cooling: Option<Box<Cooling>>) -> Reply {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value.parse()) {
                // A map that is full has all that could matter here.
                let _ = headers.try_insert(name, value);
            }
        }
        match cooling {
            Some(cooling) => cooling.heed(&permit, status, &headers).await,
            None => write_rate_limit_headers(&permit.windows(), &mut headers),
        }
        let ending = match Ending::from(status) {
            Ending::Success => "success",
            Ending::Failure => "failure",
            Ending::Retry => "retry",
        };
        let limits = headers.iter();
        let limits = limits.filter(|(name, _)| name.as_str().starts_with("ratelimit-"));
        let data = json!({ "ending": ending, "headers": pairs(limits) });
        Ok(Answer::Data(data))
    }
}

fn pairs<'a>(headers: impl IntoIterator<Item = (&'a HeaderName, &'a HeaderValue)>) -> Value {
    let pair = |(name, value): (&HeaderName, &HeaderValue)| {
        Some(json!([name.as_str(), value.to_str().ok()?]))
    };
    headers.into_iter().filter_map(pair).collect()
}

/// The response to a request that did not pass, as `{"status", "headers", "body"}`.
///
/// There is none for a fault in tollgate itself, which the host should raise.
pub fn response_to(failure: &Failure) -> Option<Value> {
    let response = match failure {
        Failure::Gate(error) => ErrorResponse::from(error.clone()),
        Failure::Skipped(objection) => ErrorResponse::skipped(objection),
        Failure::Throttled(refusal) => ErrorResponse::from(*refusal),
        Failure::Invalid(cause) => ErrorResponse::invalid(cause),
        Failure::Bug(_) => return None,
    };
    let response: Response<String> = response.into_http();
    Some(json!({
        "status": response.status().as_u16(),
        "headers": pairs(response.headers()),
        "body": response.body(),
    }))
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
