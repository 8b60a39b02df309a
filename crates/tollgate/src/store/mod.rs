//! Where state lives. A store loads, calls the rules and saves, in one transaction.

pub(crate) mod memory;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "redis")]
pub(crate) mod redis;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod stray_password;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod tls;
mod wakes;

#[cfg(all(fuzzing, any(feature = "postgres", feature = "redis")))]
pub use tls::accepts_certificate;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use wakes::Wakes;

use crate::base::{Clock, Fault, InvalidInput, Micros, StoreError, Text, invalid};
use crate::protocol::{Kind, Listing, Name, Plan, Reply, Request};
use crate::rules::{Readings, Unreadable};

/// Room for hundreds of hosts, or a signed token as the password.
const MAX_URL_BYTES: usize = 16 * 1_024;

pub(crate) type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// One gate's connection to its state.
///
/// Unless the store [is immediate](Store::is_immediate), its futures are polled within the gate's
/// own tokio runtime, the first time on the caller's thread, which they must not block. The gate
/// times them out by dropping them, and resends after a transient error.
pub(crate) trait Store: Send + Sync {
    /// Carries out one step atomically, by the store's own clock.
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply>;

    /// A page of the names in a listing. It may include expired ones and repeats.
    fn scan(&self, scan: Scan) -> Pending<'_, Names>;

    /// Names the transactions that have begun and not ended, if a step can overtake one.
    fn transactions(&self) -> Pending<'_, Vec<String>> {
        Box::pin(std::future::ready(Ok(Vec::new())))
    }

    /// The store's URL, without any password.
    fn describe(&self) -> String;

    /// Says how long the gate waits for a step, so that another server can be tried in that time.
    fn set_timeout(&self, _store_timeout: Duration) {}

    /// Says whether the gate has anyone in line, and so needs other gates' wake-ups.
    fn listen(&self, _is_needed: bool) {}

    /// Tells the servers of a sharded store apart, since one may hang while the others answer.
    fn server_of(&self, _namespace: &str) -> Option<Text> {
        None
    }

    /// How many more steps than the fewest a server is sent at once, until its answers slow down.
    fn spare_turns(&self, _of_admissions: bool) -> usize {
        64
    }

    /// The store itself, if a step is only a function call, which needs no turn and no timeout.
    fn in_process(&self) -> Option<&memory::Memory> {
        None
    }

    /// Starts to open up to [`MOST_FILES_AHEAD`] files, if the store has a thread of its own for that.
    fn open_ahead(&self) {}

    /// Whether its futures are ready at once, so that any thread may poll them.
    fn is_immediate(&self) -> bool {
        false
    }

    /// The same store, on connections of its own, for a forked child. It reads only settings.
    fn for_child(&self, _attachment: Attachment) -> Option<Box<dyn Store>> {
        None
    }

    /// Charges a plan's one rate to `Name` on the spot and gives the time, for a store that is in
    /// this process.
    ///
    /// `None` takes nothing, and leaves the verdict to an ordinary step.
    fn charge_now(&self, _: &Text, _: &Name, _: &Plan, _: &mut Readings) -> Option<Micros> {
        None
    }
}

/// SQLite's three, and one that it opens for a moment.
pub(crate) const MOST_FILES_AHEAD: usize = 4;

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
    pub listing: Listing,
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
    /// For stores that list in order: each kind that is left, with the key after which it goes on.
    pub fn kinds_left(&self) -> impl Iterator<Item = (Kind, &str)> {
        let last = self.cursor.as_ref().and_then(|cursor| {
            let (kind, key) = cursor.split_once(':')?;
            Some((
                self.listing
                    .kinds()
                    .find(|of| kind.parse() == Ok(*of as u8))?,
                key,
            ))
        });
        let later = self
            .listing
            .kinds()
            .filter(move |kind| last.is_none_or(|(last, _)| *kind > last));
        last.into_iter().chain(later.map(|kind| (kind, "")))
    }

    /// For stores that list in order: the page of the first `limit` names that are left.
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

/// Frameworks have schemes of their own, and SQLAlchemy's name a driver too.
fn is_postgres(scheme: &str, rest: &str) -> bool {
    match scheme.split_once('+') {
        Some(("postgres" | "postgresql", driver)) => {
            driver.starts_with("psycopg") || matches!(driver, "asyncpg" | "pg8000")
        }
        _ if scheme == "jdbc" => rest.starts_with("postgresql:"),
        _ => matches!(scheme, "postgres" | "postgresql" | "postgis" | "pgsql"),
    }
}

/// Azure hands out no URL, but `HOST:PORT,password=…,ssl=True`.
fn is_redis(scheme: &str, url: &str) -> bool {
    let has_option = |option| url.to_ascii_lowercase().contains(option);
    let is_azures = !url.contains("://") && (has_option(",password=") || has_option(",ssl="));
    scheme.starts_with("redis") || scheme.starts_with("valkey") || scheme == "unix" || is_azures
}

/// Picks the store for a URL. A store connects only at its first step.
pub(crate) fn open(url: &str, attachment: Attachment) -> Result<Box<dyn Store>, InvalidInput> {
    let url = url.trim();
    if url.len() > MAX_URL_BYTES {
        return Err(invalid!("the store's URL is longer than 16 KiB"));
    }
    // The rest may hold a password, so no message repeats it.
    let (scheme, _rest) = url.split_once(':').unwrap_or((url, ""));
    let _needs = |feature: &str| invalid!("this store needs tollgate's `{feature}` cargo feature");
    match scheme.to_ascii_lowercase().as_str() {
        "memory" => Ok(Box::new(memory::Memory::attach(Arc::default(), attachment))),
        #[cfg(feature = "postgres")]
        scheme if is_postgres(scheme, _rest) => {
            Ok(Box::new(postgres::Postgres::new(_rest, attachment)?))
        }
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Box::new(sqlite::Sqlite::new(_rest, attachment)?)),
        #[cfg(feature = "redis")]
        scheme if is_redis(scheme, url) => Ok(Box::new(redis::Redis::new(url, attachment)?)),
        #[cfg(not(feature = "postgres"))]
        scheme if is_postgres(scheme, _rest) => Err(_needs("postgres")),
        #[cfg(not(feature = "sqlite"))]
        "sqlite" => Err(_needs("sqlite")),
        #[cfg(not(feature = "redis"))]
        scheme if is_redis(scheme, url) => Err(_needs("redis")),
        _ => Err(invalid!(
            "unknown kind of store; its URL must begin with sqlite:, redis://, postgres:// or memory:"
        )),
    }
}
