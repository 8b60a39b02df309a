//! Taking a key from a request.

use std::fmt;

use http::StatusCode;
use http::request::Parts;

/// Takes from a request the throttle's actor, or the input of a guard.
///
/// [`ClientIp`](crate::ClientIp) is one, and so is any `Fn(&Parts) -> Option<Key>`, whose `None`
/// is answered with a 400.
pub trait RequestKey: Send + Sync + 'static {
    /// What is taken.
    type Key;

    /// Reads the request's head.
    fn key(&self, request: &Parts) -> Result<Self::Key, NoKey>;
}

impl<F, K> RequestKey for F
where
    F: Fn(&Parts) -> Option<K> + Send + Sync + 'static,
{
    type Key = K;

    fn key(&self, request: &Parts) -> Result<K, NoKey> {
        self(request).ok_or_else(NoKey::lacking)
    }
}

/// The answer to a request that has no key. The request is not served.
#[derive(Debug, Clone)]
pub struct NoKey {
    pub(crate) status: StatusCode,
    detail: String,
}

impl NoKey {
    /// The client is shown `detail`.
    pub fn new(status: StatusCode, detail: impl Into<String>) -> NoKey {
        let detail = detail.into();
        NoKey { status, detail }
    }

    pub(crate) fn lacking() -> NoKey {
        let detail = "the request lacks what this route knows its caller by";
        NoKey::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl fmt::Display for NoKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for NoKey {}
