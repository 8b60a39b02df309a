//! Leaving a server alone for as long as it asks.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, StatusCode};
use tollgate::{Call, Context, Gate, Guard, Window};

use crate::coolable::coolable_call;

/// How long a client's keys cool down after an upstream 429, or a 503 with a `Retry-After`.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CoolDowns {
    /// For a 429 that has no readable `Retry-After`. The default is 1 s.
    pub default: Duration,
    /// The longest that a server can ask for. The default is an hour.
    pub max: Duration,
}

/// What one request does about its response, from [`CoolDowns::call`].
#[derive(Debug, Clone)]
pub struct Cooling {
    gate: Gate,
    lengths: CoolDowns,
    has_own_rate: bool,
}

impl Default for CoolDowns {
    fn default() -> CoolDowns {
        CoolDowns {
            default: Duration::from_secs(1),
            max: Duration::from_secs(60 * 60),
        }
    }
}

impl CoolDowns {
    /// As [`Gate::call`], but a guard with no rate limit gets a free one on `retry-after:<key>` for
    /// each of its keys, since only a rate can cool down.
    pub fn call<I>(self, gate: &Gate, guard: &Guard<I>, input: &I) -> (Call, Cooling) {
        let (call, has_own_rate) = coolable_call(gate, guard, input);
        let cooling = Cooling {
            gate: gate.clone(),
            lengths: self,
            has_own_rate,
        };
        (call, cooling)
    }
}

impl Cooling {
    /// Cools down each rate key of the permit, if the response asks for that.
    ///
    /// Await it while the permit is held, so that whoever waits for its slot finds the key cooling.
    /// If it is cancelled, only some of the keys may cool down.
    pub async fn heed(&self, permit: &Context, status: StatusCode, headers: &HeaderMap) {
        let Some(length) = self.length_for(status, headers) else {
            return;
        };
        let windows = permit.windows();
        for key in BTreeSet::from_iter(windows.iter().map(Window::key)) {
            // The gate logs a store error, and the caller still needs the response.
            let _ = self.gate.cool_down(key, length).await;
        }
    }

    fn length_for(&self, status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
        let asked = retry_after(headers).map(|length| length.min(self.lengths.max));
        match status {
            StatusCode::TOO_MANY_REQUESTS if self.has_own_rate => {
                asked.or(Some(self.lengths.default))
            }
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => asked,
            _ => None,
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    if let Ok(seconds) = text(RETRY_AFTER)?.parse::<f64>() {
        let length = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        return (seconds >= 0.0).then_some(length);
    }
    // By the server's own clock, where it tells it.
    let now = date(DATE).unwrap_or_else(SystemTime::now);
    Some(date(RETRY_AFTER)?.duration_since(now).unwrap_or_default())
}
