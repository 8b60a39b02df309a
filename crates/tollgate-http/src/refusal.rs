//! The answers that the layers give themselves, and the rate-limit headers.
//!
//! No answer repeats a key, a holder, an operator's words or a store's error, which are the
//! server's own business.

use std::fmt::Display;
use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use tollgate::{Error, Objection, Reason, Throttled, Window};

use crate::{GuardedBody, NoKey};

const LIMIT: HeaderName = HeaderName::from_static("ratelimit-limit");
const REMAINING: HeaderName = HeaderName::from_static("ratelimit-remaining");
const RESET: HeaderName = HeaderName::from_static("ratelimit-reset");

/// Rounded up and never zero, so that a client that obeys it is never early.
fn whole_seconds(length: Duration) -> u64 {
    (length.as_secs() + u64::from(length.subsec_nanos() > 0)).max(1)
}

fn number(value: u64) -> HeaderValue {
    // `HeaderValue::from` allocates twice.
    HeaderValue::from_str(itoa::Buffer::new().format(value)).expect("digits are valid in a header")
}

/// One window, as the headers show it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Allowance {
    pub limit: u64,
    pub remaining: u64,
    pub reset_after: Duration,
}

impl Allowance {
    /// The window that has the least left.
    pub fn tightest<'a>(windows: impl IntoIterator<Item = &'a Window>) -> Option<Allowance> {
        let window = windows.into_iter().min_by_key(|it| it.remaining())?;
        Some(Allowance {
            limit: window.limit(),
            remaining: window.remaining(),
            reset_after: window.reset_after(),
        })
    }

    /// Writes on the response that a layer got from within, unless its headers are final.
    pub fn add_to<B>(self, response: &mut Response<B>) {
        if response.extensions().get::<FinalHeaders>().is_none() {
            self.write(response.headers_mut());
        }
    }

    /// Leaves those of an inner layer that has less left.
    pub fn write(self, headers: &mut HeaderMap) {
        let inner = headers.get(REMAINING);
        let inner = inner.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        if inner.is_some_and(|remaining| remaining <= self.remaining) {
            return;
        }
        headers.insert(LIMIT, number(self.limit));
        headers.insert(REMAINING, number(self.remaining));
        headers.insert(RESET, number(whole_seconds(self.reset_after)));
    }
}

/// The answer that the layers give for a call that did not pass, for a handler to give too.
///
/// It is made [`From`] an [`Error`], so `?` does that, and with the `axum` feature a handler can
/// return it. The work's own error is a 500 that does not show it, so take that out first if
/// clients should see more.
#[derive(Debug)]
pub struct ErrorResponse {
    status: StatusCode,
    reason: &'static str,
    detail: String,
    retry_after: Option<Duration>,
    allowance: Option<Allowance>,
}

impl ErrorResponse {
    pub(crate) fn new(
        status: StatusCode,
        reason: &'static str,
        detail: impl Into<String>,
    ) -> ErrorResponse {
        ErrorResponse {
            status,
            reason,
            detail: detail.into(),
            retry_after: None,
            allowance: None,
        }
    }

    fn objecting(status: StatusCode, objection: &Objection, detail: &str) -> ErrorResponse {
        let objecting_window = Allowance::tightest(objection.window());
        ErrorResponse {
            retry_after: objection.retry_after(),
            allowance: objecting_window.or_else(|| Allowance::tightest(objection.windows())),
            ..ErrorResponse::new(status, objection.reason().as_str(), detail)
        }
    }

    /// The 409 for a call that was skipped.
    pub fn skipped(objection: &Objection) -> ErrorResponse {
        let detail = match objection.reason() {
            Reason::Superseded => "a newer request has taken this one's place",
            _ => "this work is not to be run again",
        };
        ErrorResponse::objecting(StatusCode::CONFLICT, objection, detail)
    }

    /// The 400 for a request whose key or ticket cannot be used.
    ///
    /// The cause can name a key or the gate's limits, so only `tracing` gets it.
    pub fn invalid(error: impl Display) -> ErrorResponse {
        tracing::warn!(%error, "a request made an invalid call");
        let detail = "the request's key or ticket is missing or cannot be used here";
        ErrorResponse::new(StatusCode::BAD_REQUEST, "invalid", detail)
    }

    pub(crate) fn into_guarded<B>(self) -> Response<GuardedBody<B>> {
        self.into_http().map(GuardedBody::own)
    }

    /// The response, with a body of `application/problem+json` and the rate-limit headers.
    pub fn into_http<B: From<String>>(self) -> Response<B> {
        let problem = serde_json::json!({
            "status": self.status.as_u16(),
            "title": self.status.canonical_reason(),
            "reason": self.reason,
            "detail": self.detail,
        });
        let mut response = Response::new(B::from(problem.to_string()));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        let json = HeaderValue::from_static("application/problem+json");
        headers.insert(CONTENT_TYPE, json);
        if let StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE = self.status {
            let seconds = whole_seconds(self.retry_after.unwrap_or_default());
            headers.insert(RETRY_AFTER, number(seconds));
        }
        if let Some(mut allowance) = self.allowance {
            // The two headers must name the same moment.
            allowance.reset_after = self.retry_after.unwrap_or(allowance.reset_after);
            allowance.write(headers);
        }
        if [Reason::RateLimited, Reason::Suspended]
            .map(Reason::as_str)
            .contains(&self.reason)
        {
            response.extensions_mut().insert(FinalHeaders);
        }
        response
    }
}

impl From<NoKey> for ErrorResponse {
    fn from(no_key: NoKey) -> ErrorResponse {
        ErrorResponse::new(no_key.status, "no_key", no_key.to_string())
    }
}

impl From<Throttled> for ErrorResponse {
    fn from(refusal: Throttled) -> ErrorResponse {
        let Throttled::Budget(spent) = refusal else {
            let status = StatusCode::SERVICE_UNAVAILABLE;
            return ErrorResponse::new(status, "capacity_exceeded", "the server is busy");
        };
        let retry_after = spent.retry_after().unwrap_or(Duration::from_secs(60));
        let status = StatusCode::TOO_MANY_REQUESTS;
        ErrorResponse {
            retry_after: Some(retry_after),
            allowance: Some(Allowance {
                limit: spent.budget(),
                remaining: 0,
                reset_after: retry_after,
            }),
            ..ErrorResponse::new(status, "rate_limited", spent.to_string())
        }
    }
}

#[cfg(feature = "axum")]
impl axum::response::IntoResponse for ErrorResponse {
    fn into_response(self) -> axum::response::Response {
        self.into_http()
    }
}

impl<E> From<Error<E>> for ErrorResponse {
    fn from(error: Error<E>) -> ErrorResponse {
        let unavailable = StatusCode::SERVICE_UNAVAILABLE;
        match error {
            // The client has done nothing wrong, and what is left of its allowance is of no use.
            Error::Refused(objection) if objection.reason() == Reason::Suspended => ErrorResponse {
                allowance: None,
                ..ErrorResponse::objecting(unavailable, &objection, "this work is suspended")
            },
            Error::Refused(objection) => ErrorResponse::objecting(
                StatusCode::TOO_MANY_REQUESTS,
                &objection,
                "try again later",
            ),
            Error::Rejected(objection) => {
                let detail = "this request can never pass";
                ErrorResponse::objecting(StatusCode::UNPROCESSABLE_ENTITY, &objection, detail)
            }
            Error::Invalid(error) => ErrorResponse::invalid(error),
            Error::LeaseLost(_) => {
                ErrorResponse::new(unavailable, "lease_lost", "the work was stopped part way")
            }
            Error::Work { .. } => ErrorResponse::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "work_failed",
                "the work failed",
            ),
            _ => ErrorResponse::new(unavailable, "store_error", "the limits cannot be checked"),
        }
    }
}

/// Marks a rate's refusal or a suspension. A layer further out may have more left of its own limit,
/// which would tell the client to try again at once.
#[derive(Clone)]
struct FinalHeaders;
