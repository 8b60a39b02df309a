//! The half of the middleware that is the same for every HTTP library.
//!
//! With [`ErrorResponse`](crate::ErrorResponse), it lets other middleware answer, end its permits
//! and cool down as this crate's does.

use http::{HeaderMap, StatusCode};
use tollgate::Window;

pub use crate::cool_down::{CoolDowns, Cooling};
use crate::refusal::Allowance;
pub use crate::replay::Idempotency;

/// How a response ends its request's permit. It is exhaustive, since middleware must carry out each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// A status below 400.
    Success,
    /// A 429 or a 503.
    Retry,
    /// Any other status.
    Failure,
}

impl From<StatusCode> for Ending {
    fn from(status: StatusCode) -> Ending {
        match status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Ending::Retry,
            _ if status.as_u16() >= 400 => Ending::Failure,
            _ => Ending::Success,
        }
    }
}

/// Writes the `RateLimit-` headers of the window that has least left, unless those that are there
/// have less.
pub fn write_rate_limit_headers(windows: &[Window], headers: &mut HeaderMap) {
    if let Some(allowance) = Allowance::tightest(windows) {
        allowance.write(headers);
    }
}
