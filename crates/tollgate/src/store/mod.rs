//! Where state lives. A store loads, calls the rules and saves, in one transaction.

pub(crate) mod memory;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "redis")]
pub(crate) mod redis;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
mod wakes;

use std::pin::Pin;
use std::sync::Arc;

pub(crate) use wakes::Wakes;

use crate::clock::Clock;
use crate::error::Fault;
use crate::limits::{Micros, Text};
use crate::protocol::{Kind, Name, Reply, Request, Window};
use crate::rules::{Readings, Unreadable};
use crate::{InvalidInput, StoreError};

/// Room for hundreds of hosts, or a signed token as the password.
const MAX_URL_BYTES: usize = 16 * 1_024;

pub(crate) type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// One gate's connection to its state.
///
/// Unless the store [is immediate](Store::is_immediate), its futures are polled on the gate's own
/// tokio runtime. The gate times them out by dropping them, and resends after a transient error.
pub(crate) trait Store: Send + Sync {
    /// Carries out one step atomically, by the store's own clock.
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply>;

    /// A page of the names of [`Kind::LISTED`] records. It may include expired ones and repeats.
    fn scan(&self, scan: Scan) -> Pending<'_, Names>;

    /// The store's URL, without any password.
    fn describe(&self) -> String;

    /// Says whether the gate has anyone in line, and so needs other gates' wake-ups.
    fn listen(&self, _is_needed: bool) {}

    /// Whether its futures are ready at once, so that any thread may poll them.
    fn is_immediate(&self) -> bool {
        false
    }

    /// A short cut for a call whose only rule is a rate limit: charges it on the spot, and gives
    /// the time. `None` takes nothing, and leaves the verdict to an ordinary step.
    fn charge_now(
        &self,
        _namespace: &Text,
        _rate: &Name,
        _windows: &[Window],
        _readings: &mut Readings,
    ) -> Option<Micros> {
        None
    }
}

/// What a store is told about its gate.
#[derive(Clone)]
pub(crate) struct Attachment {
    pub gate: Text,
    pub wakes: Arc<Wakes>,
    /// The time, for a store that has no server to ask.
    pub clock: Clock,
}

#[derive(Debug, Clone)]
pub(crate) struct Scan {
    pub namespace: Text,
    pub prefix: Text,
    /// An earlier page's `next`.
    pub cursor: Option<String>,
    pub limit: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Names {
    pub names: Vec<Name>,
    pub next: Option<String>,
}

impl Scan {
    /// For stores that list in order: the name after which this page starts.
    pub fn after(&self) -> Option<Name> {
        let (kind, key) = self.cursor.as_ref()?.split_once(':')?;
        let kind = kind.parse::<u8>().ok()?;
        let kind = Kind::LISTED.into_iter().find(|of| *of as u8 == kind)?;
        Some(kind.of(key))
    }

    /// For stores that list in order: the page of the first `limit` names after [`Scan::after`].
    pub fn page(&self, names: Vec<Name>) -> Names {
        let last = names.last().filter(|_| names.len() >= self.limit);
        let next = last.map(|name| format!("{}:{}", name.kind as u8, name.key));
        Names { names, next }
    }
}

impl From<Unreadable> for StoreError {
    fn from(Unreadable(name): Unreadable) -> StoreError {
        let message = format!(
            "what is stored for {:?} ({:?}) is damaged, or was not written by tollgate",
            name.key, name.kind
        );
        StoreError::new(Fault::Unusable, message)
    }
}

/// Picks the store for a URL. It does no I/O: a store connects at its first step.
pub(crate) fn open(url: &str, attachment: Attachment) -> Result<Box<dyn Store>, InvalidInput> {
    let url = url.trim();
    if url.len() > MAX_URL_BYTES {
        return Err(InvalidInput::new("the store's URL is longer than 16 KiB"));
    }
    // The rest may hold a password, so no message repeats it.
    let (scheme, _rest) = url.split_once(':').unwrap_or((url, ""));
    match scheme.to_ascii_lowercase().as_str() {
        "memory" => Ok(Box::new(memory::Memory::attach(Arc::default(), attachment))),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok(Box::new(postgres::Postgres::new(_rest, attachment)?)),
        #[cfg(not(feature = "postgres"))]
        "postgres" | "postgresql" => Err(InvalidInput::new(
            "this store needs tollgate's `postgres` cargo feature",
        )),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Box::new(sqlite::Sqlite::new(_rest, attachment)?)),
        #[cfg(not(feature = "sqlite"))]
        "sqlite" => Err(InvalidInput::new(
            "this store needs tollgate's `sqlite` cargo feature",
        )),
        #[cfg(feature = "redis")]
        scheme if scheme.starts_with("redis") => Ok(Box::new(redis::Redis::new(url, attachment)?)),
        #[cfg(not(feature = "redis"))]
        scheme if scheme.starts_with("redis") => Err(InvalidInput::new(
            "this store needs tollgate's `redis` cargo feature",
        )),
        _ => Err(InvalidInput::new(
            "unknown kind of store; its URL must begin with sqlite:, redis://, postgres:// or memory:",
        )),
    }
}
