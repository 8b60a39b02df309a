//! JSON replies, and problems as in RFC 9457.

use http_body_util::Full;
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use serde::Serialize;
use tollgate::{Error, InvalidInput, LeaseLost, Objection, Reason};

use crate::report::Failure;

pub type Response = hyper::Response<Full<Bytes>>;
pub type Reply = Result<Response, Problem>;

/// A cause may quote the request, which may be large.
const LONGEST_DETAIL: usize = 2_000;

pub fn content(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    let content_type = HeaderValue::from_static(content_type);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    serde_json::to_writer(&mut bytes, value).expect("every map's keys are strings");
    bytes.push(b'\n');
    bytes
}

pub fn json(value: &impl Serialize) -> Reply {
    Ok(content("application/json", to_json(value)))
}

/// Any answer but a success. So a client that looks only at the status never runs unadmitted work.
pub struct Problem {
    status: StatusCode,
    reason: &'static str,
    detail: String,
    verdict: Option<&'static str>,
    objection: Option<Objection>,
    could_not_wait: Option<CouldNotWait>,
}

/// Why a refusal came before the request's wait was over.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CouldNotWait {
    Crowded,
    MaxWait,
}

#[derive(Serialize)]
struct ProblemBody<'a> {
    status: u16,
    title: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<&'static str>,
    /// An objection brings its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    could_not_wait: Option<CouldNotWait>,
    #[serde(flatten)]
    objection: Option<&'a Objection>,
}

impl Problem {
    pub fn new(status: StatusCode, reason: &'static str, detail: impl Into<String>) -> Problem {
        Problem {
            status,
            reason,
            detail: detail.into(),
            verdict: None,
            objection: None,
            could_not_wait: None,
        }
    }

    pub fn invalid(detail: impl Into<String>) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, "invalid", detail)
    }

    /// An action that has done nothing, since its target is not as its sender saw it.
    pub fn changed(detail: impl Into<String>) -> Problem {
        Problem::new(StatusCode::CONFLICT, "changed", detail)
    }

    pub fn is_changed(&self) -> bool {
        self.reason == "changed"
    }

    fn objecting(status: StatusCode, verdict: &'static str, objection: Objection) -> Problem {
        let problem = Problem::new(status, objection.reason().as_str(), objection.to_string());
        Problem {
            verdict: Some(verdict),
            objection: Some(objection),
            ..problem
        }
    }

    pub fn skipped(objection: Objection) -> Problem {
        Problem::objecting(StatusCode::CONFLICT, "skipped", objection)
    }

    pub fn could_not_wait(mut self, cause: CouldNotWait) -> Problem {
        self.could_not_wait = Some(cause);
        self.detail += match cause {
            CouldNotWait::Crowded => "; it could not wait, as the service has too many waiters",
            CouldNotWait::MaxWait => "; it could not wait past the service's --max-wait",
        };
        self
    }

    pub fn into_response(self) -> Response {
        let body = ProblemBody {
            status: self.status.as_u16(),
            title: self.status.canonical_reason(),
            verdict: self.verdict,
            reason: self.objection.is_none().then_some(self.reason),
            detail: &self.detail[..self.detail.floor_char_boundary(LONGEST_DETAIL)],
            could_not_wait: self.could_not_wait,
            objection: self.objection.as_ref(),
        };
        let mut response = content("application/problem+json", to_json(&body));
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                let wait = self.objection.and_then(|it| it.retry_after());
                let seconds = wait.map_or(1, |wait| wait.as_micros().div_ceil(1_000_000) as u64);
                headers.insert(RETRY_AFTER, seconds.into());
            }
            StatusCode::UNAUTHORIZED => {
                headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            _ => {}
        }
        response
    }
}

impl From<InvalidInput> for Problem {
    fn from(error: InvalidInput) -> Problem {
        Problem::invalid(error.to_string())
    }
}

/// What the service shares with the command fails in this way only on bad input.
impl From<Failure> for Problem {
    fn from(failure: Failure) -> Problem {
        Problem::invalid(failure.message())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let verdict = |status, verdict| Problem {
            verdict: Some(verdict),
            ..Problem::new(status, verdict, error.to_string())
        };
        match error {
            Error::Refused(why) => {
                Problem::objecting(StatusCode::TOO_MANY_REQUESTS, "refused", why)
            }
            Error::Rejected(why) => {
                Problem::objecting(StatusCode::UNPROCESSABLE_ENTITY, "rejected", why)
            }
            Error::Invalid(error) => error.into(),
            Error::AlreadyEnded => {
                Problem::new(StatusCode::CONFLICT, "already_ended", error.to_string())
            }
            Error::LeaseLost(LeaseLost::Superseded) => Problem {
                reason: Reason::Superseded.as_str(),
                ..verdict(StatusCode::GONE, "lease_lost")
            },
            Error::LeaseLost(_) => verdict(StatusCode::GONE, "lease_lost"),
            _ => verdict(StatusCode::SERVICE_UNAVAILABLE, "store_error"),
        }
    }
}
