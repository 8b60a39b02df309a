//! The durable store: PostgreSQL, directly or through a pooler in transaction mode.
//!
//! A transaction has two round trips. The first locks the keys of some steps and reads what they
//! are likely to need, with the server's time. The rules then run here, and the second writes
//! their changes and commits. No step relies on anything that is kept in the session.
//!
//! | File | Job |
//! |---|---|
//! | `footprint` | which locks cover a step |
//! | `queue` | which steps share a transaction, and what happens when a key is busy |
//! | `pool`, `idle` | lend connections to transactions, and close them afterwards |
//! | `transaction` | lock, load, apply the rules, save |
//! | `snapshot`, `draft` | what was read, and the rules' changes to it |
//! | `sql`, `schema` | the statements, and the tables and functions behind them |
//! | `settings`, `connection` | from a URL to a server |
//! | `session` | the connection that waiters keep, for other gates' wake-ups |

mod connection;
mod draft;
mod footprint;
mod idle;
mod pool;
mod queue;
mod schema;
mod session;
mod settings;
mod snapshot;
mod sql;
#[cfg(test)]
pub(crate) mod tests;
mod transaction;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, oneshot};

pub use schema::setup_sql;

use super::{Attachment, Names, Pending, Scan, Store};
use crate::base::{Fault, InvalidInput, Mutex, StoreError};
use crate::protocol::{Reply, Request};
use pool::Job;
use queue::Queued;
use settings::Settings;
use snapshot::{Calm, SteeredNamespaces};
use transaction::Sweeps;

type Replier<T> = oneshot::Sender<Result<T, StoreError>>;

pub(crate) struct Postgres {
    shared: Arc<Shared>,
    /// The pool starts with the first job, and ends when this is dropped.
    jobs: OnceLock<mpsc::UnboundedSender<Job>>,
}

/// What the store's tasks share.
struct Shared {
    settings: Arc<Settings>,
    attachment: Attachment,
    sweeps: Mutex<Sweeps>,
    steered: Mutex<SteeredNamespaces>,
    calm: Mutex<Calm>,
    /// Has one permit, for the connection that is kept for waiters.
    right_to_keep: Arc<Semaphore>,
}

impl Postgres {
    /// `location` is what follows `postgres:`.
    pub fn new(location: &str, attachment: Attachment) -> Result<Postgres, InvalidInput> {
        Ok(Postgres::on(Settings::parse(location)?.into(), attachment))
    }

    fn on(settings: Arc<Settings>, attachment: Attachment) -> Postgres {
        let shared = Shared {
            settings,
            attachment,
            sweeps: Mutex::default(),
            steered: Mutex::default(),
            calm: Mutex::default(),
            right_to_keep: Arc::new(Semaphore::new(1)),
        };
        Postgres {
            shared: Arc::new(shared),
            jobs: OnceLock::new(),
        }
    }

    async fn ask<T>(&self, job: impl FnOnce(Replier<T>) -> Job) -> Result<T, StoreError> {
        let jobs = self.jobs.get_or_init(|| {
            let (jobs, inbox) = mpsc::unbounded_channel();
            tokio::spawn(pool::run(self.shared.clone(), inbox));
            jobs
        });
        let (reply, replied) = oneshot::channel();
        // If the pool has gone, so has `reply`.
        let _ = jobs.send(job(reply));
        let stopped = |_| StoreError::new(Fault::InDoubt, "the transaction's task has stopped");
        replied.await.map_err(stopped).flatten().map_err(|error| {
            let message = format!("{:?}: {error}", self.shared.settings.description);
            StoreError::new(error.fault, message)
        })
    }
}

impl Store for Postgres {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        Box::pin(self.ask(|reply| Job::Step(Queued::new(request, reply))))
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        Box::pin(async move {
            let query = sql::scan(&self.shared.settings.schema, &scan);
            let rows = self.ask(|reply| Job::Query(query, reply)).await?;
            Ok(scan.page(sql::read_names(&rows)?))
        })
    }

    fn transactions(&self) -> Pending<'_, Vec<String>> {
        Box::pin(async {
            let query = sql::transactions(&self.shared.settings.schema);
            let rows = self.ask(|reply| Job::Query(query, reply)).await?;
            Ok(sql::read_transactions(&rows))
        })
    }

    // Steps share transactions. Releases pass admissions, so a flood of them would delay renewals.
    fn spare_turns(&self, of_admissions: bool) -> usize {
        if of_admissions { 480 } else { 64 }
    }

    fn for_child(&self, attachment: Attachment) -> Option<Box<dyn Store>> {
        let settings = self.shared.settings.clone();
        Some(Box::new(Postgres::on(settings, attachment)))
    }

    fn describe(&self) -> String {
        self.shared.settings.description.clone()
    }

    fn set_timeout(&self, store_timeout: Duration) {
        self.shared.settings.dialer.set_store_timeout(store_timeout);
    }

    fn listen(&self, is_needed: bool) {
        if let Some(jobs) = self.jobs.get() {
            let _ = jobs.send(Job::HasWaiters(is_needed));
        }
    }
}

/// Reads `file` as libpq's password file.
#[cfg(fuzzing)]
pub fn find_password(file: &std::path::Path) {
    let host = settings::Endpoint {
        name: "localhost".to_owned(),
        address: None,
        port: None,
    };
    let _ =
        connection::PasswordFile(file.into()).find(&host, tokio_postgres::Config::new().user("u"));
}
