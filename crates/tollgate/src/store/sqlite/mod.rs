//! The embedded store: one file, shared safely by the processes of one host.
//!
//! A thread of its own works on the file, so a slow disk never holds up the gate's timers. It
//! puts all the steps that are queued into one transaction.

mod file;
mod tables;
#[cfg(test)]
mod tests;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};

use tokio::sync::oneshot;

use super::{Attachment, Names, Pending, Scan, Store};
use crate::error::Fault;
use crate::protocol::{Reply, Request};
use crate::{InvalidInput, StoreError};
use worker::{Job, Worker};

pub(crate) struct Sqlite {
    path: PathBuf,
    attachment: Attachment,
    /// The worker ends when this is dropped.
    jobs: OnceLock<mpsc::Sender<Job>>,
}

impl Sqlite {
    /// `location` is what follows `sqlite:`.
    pub fn new(location: &str, attachment: Attachment) -> Result<Sqlite, InvalidInput> {
        let path = location.strip_prefix("//").unwrap_or(location);
        if path == ":memory:" {
            return Err(InvalidInput::new(
                "a SQLite store needs a file; for a store in memory use the URL memory:",
            ));
        }
        let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
            // No shell expands a tilde in the middle of a word, or in a policy file.
            (Some(below), Some(home)) => home.join(below),
            _ => PathBuf::from(path),
        };
        let path = std::path::absolute(path).map_err(|error| {
            InvalidInput::new(format!("a SQLite store's URL is sqlite:PATH: {error}"))
        })?;
        Ok(Sqlite {
            path,
            attachment,
            jobs: OnceLock::new(),
        })
    }

    fn send(&self, job: Job) {
        let jobs = self.jobs.get_or_init(|| {
            let (jobs, queue) = mpsc::channel();
            let worker = Worker::new(self.path.clone(), self.attachment.clone());
            // If no thread can start, the queue closes and every job reports that.
            let _ = std::thread::Builder::new()
                .name("tollgate-sqlite".into())
                .spawn(move || worker.run(&queue));
            jobs
        });
        let _ = jobs.send(job);
    }

    fn ask<T: Send + 'static>(
        &self,
        job: impl FnOnce(oneshot::Sender<Result<T, StoreError>>) -> Job,
    ) -> Pending<'_, T> {
        let (reply, replied) = oneshot::channel();
        self.send(job(reply));
        Box::pin(async {
            let stopped = || StoreError::new(Fault::Unusable, "the SQLite thread is not running");
            replied.await.unwrap_or_else(|_| Err(stopped()))
        })
    }
}

impl Store for Sqlite {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        self.ask(|reply| Job::Step(request, reply))
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        self.ask(|reply| Job::Scan(scan, reply))
    }

    fn describe(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn listen(&self, is_needed: bool) {
        self.send(Job::Listen(is_needed));
    }
}
