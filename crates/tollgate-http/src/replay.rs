//! What an `Idempotency-Key` means, whichever HTTP library carries it.
//!
//! The key, the fingerprint and the stored response are shared with other processes and releases,
//! so how they are written may not change.

use std::time::Duration;

use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use sha2::{Digest, Sha256};
use tollgate::{
    Admission, Context, Error, Gate, Guard, InvalidInput, Objection, OnLost, Once, Permit, Reason,
};

use crate::adapter::Ending;
use crate::{ErrorResponse, NoKey};

const KEY: HeaderName = HeaderName::from_static("idempotency-key");
const REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");
const LONGEST_KEY: usize = 255;

/// These are about one sending of a response, and would be untrue of another.
const NOT_STORED: [&str; 8] = [
    "connection",
    "content-length",
    "date",
    "keep-alive",
    "ratelimit-limit",
    "ratelimit-remaining",
    "ratelimit-reset",
    "transfer-encoding",
];

/// Decides which requests are run, and stores and replays their responses.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Idempotency {
    gate: Gate,
    guard: Guard<str>,
    /// How long a duplicate waits for the first request's response. The default is 30 s.
    pub wait: Duration,
    /// Whether a request that could change something must have a key.
    pub required: bool,
    /// The largest body of a request that has a key, in bytes. The default is 1 MiB.
    pub max_body: usize,
}

fn refusal(status: StatusCode, reason: &'static str, detail: &str) -> Box<Response<Bytes>> {
    Box::new(ErrorResponse::new(status, reason, detail).into_http())
}

impl Idempotency {
    /// A response's body that is longer than this is never stored, so need not be read further.
    pub const LARGEST_RESPONSE: usize = 64 * 1_024;

    /// One that replays a response for `retain`.
    pub fn new(gate: &Gate, retain: Duration) -> Result<Idempotency, InvalidInput> {
        let guard = Guard::builder("idempotency").with_once(Once::new(retain), str::to_owned);
        Ok(Idempotency {
            gate: gate.clone(),
            guard: guard.on_lost(OnLost::Continue).build()?,
            wait: Duration::from_secs(30),
            required: false,
            max_body: 1 << 20,
        })
    }

    /// The request's key, or `None` if it goes straight to its handler. The error is its answer.
    pub fn key_of(&self, request: &Parts) -> Result<Option<String>, Box<Response<Bytes>>> {
        let invalid = |detail| Err(refusal(StatusCode::BAD_REQUEST, "invalid", detail));
        let value = match Vec::from_iter(request.headers.get_all(KEY))[..] {
            _ if request.method.is_safe() => return Ok(None),
            [] if self.required => return invalid("the request needs an Idempotency-Key header"),
            [] => return Ok(None),
            [value] => value.to_str().unwrap_or_default().trim(),
            _ => return invalid("the request has more than one Idempotency-Key header"),
        };
        // The standard's draft has it in quotes, and most clients send it bare.
        let unquoted = value.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        match unquoted.unwrap_or(value) {
            key if (1..=LONGEST_KEY).contains(&key.len()) => Ok(Some(key.to_owned())),
            _ => invalid("an Idempotency-Key must be 1 to 255 characters of ASCII"),
        }
    }

    /// Gives the permit to run the handler, or else the answer: a stored response, or a refusal.
    ///
    /// `body` need not go on past [`max_body`](Idempotency::max_body) and one more byte.
    pub async fn admit(
        &self,
        caller: &str,
        key: &str,
        request: &Parts,
        body: &[u8],
    ) -> Result<Permit, Box<Response<Bytes>>> {
        if caller.is_empty() {
            return Err(Box::new(ErrorResponse::from(NoKey::lacking()).into_http()));
        } else if body.len() > self.max_body {
            let detail = "the body is too large for a request that has an Idempotency-Key";
            return Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
        }
        // A caller is often known by a secret, and `status` shows keys.
        let caller = Sha256::digest(caller);
        let caller = u128::from_be_bytes(*caller.first_chunk().expect("SHA-256 has 32 bytes"));
        let target = request.uri.path_and_query().map_or("", |it| it.as_str());
        let first_line = format!("{} {target}\n", request.method);
        let call = self
            .gate
            .call(&self.guard, &format!("idempotency:{caller:032x}:{key}"));
        let call = call.fingerprint([first_line.as_bytes(), body].concat());
        match call.wait(self.wait).acquire().await {
            Ok(Admission::Admitted(permit)) => Ok(permit),
            Ok(Admission::Skipped(done)) => Err(replay(&done)),
            Err(error) => Err(answer_to(error)),
        }
    }

    /// Gives the run its response, and says how its permit is to end. `body` is `None` if it broke
    /// off, which does not undo what the handler has done.
    pub fn keep(
        run: &Context,
        status: StatusCode,
        headers: &HeaderMap,
        body: Option<&[u8]>,
    ) -> Ending {
        if Ending::from(status) == Ending::Retry {
            return Ending::Retry;
        }
        if let Some(body) = body {
            run.set_result(write(status, headers, body));
        }
        Ending::Success
    }
}

fn answer_to(error: Error) -> Box<Response<Bytes>> {
    match error.objection().map(Objection::reason) {
        Some(reason @ Reason::OnceRunning) => {
            let detail = "a request with this Idempotency-Key is in progress; try again later";
            let mut response = refusal(StatusCode::CONFLICT, reason.as_str(), detail);
            response.headers_mut().insert(RETRY_AFTER, 1.into());
            response
        }
        Some(reason @ Reason::FingerprintMismatch) => {
            let detail = "this Idempotency-Key has been used for a different request";
            refusal(StatusCode::UNPROCESSABLE_ENTITY, reason.as_str(), detail)
        }
        _ => Box::new(ErrorResponse::from(error).into_http()),
    }
}

fn replay(done: &Objection) -> Box<Response<Bytes>> {
    let Some(mut response) = done.result().and_then(read) else {
        let detail = "this request has been carried out, but its response could not be kept";
        return refusal(StatusCode::CONFLICT, done.reason().as_str(), detail);
    };
    let yes = HeaderValue::from_static("true");
    response.headers_mut().insert(REPLAYED, yes);
    Box::new(response)
}

/// A line for the status and for each header, an empty one, and the body.
fn write(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Vec<u8> {
    let mut stored = format!("{}\n", status.as_str()).into_bytes();
    for (name, value) in headers {
        if !NOT_STORED.contains(&name.as_str()) {
            stored.extend([name.as_ref(), &b":"[..], value.as_bytes(), b"\n"].concat());
        }
    }
    [&stored, &b"\n"[..], body].concat()
}

fn read(stored: &[u8]) -> Option<Response<Bytes>> {
    let head_length = stored.windows(2).position(|pair| pair == b"\n\n")?;
    let mut lines = stored[..head_length].split(|byte| *byte == b'\n');
    let mut response = Response::builder().status(lines.next()?);
    for line in lines {
        let colon = line.iter().position(|byte| *byte == b':')?;
        response = response.header(&line[..colon], &line[colon + 1..]);
    }
    let body = Bytes::copy_from_slice(&stored[head_length + 2..]);
    response.body(body).ok()
}
