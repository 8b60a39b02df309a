//! The embedded store: one file, shared safely by the processes of one host.
//!
//! A thread of its own works on the file, so a slow disk never holds up the gate's timers. It
//! puts all the steps that are queued into one transaction.

mod companions;
mod file;
mod listener;
mod location;
mod registry;
mod tables;
#[cfg(test)]
mod tests;
mod worker;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};

use tokio::sync::oneshot;

use super::{Attachment, Names, Pending, Scan, Store};
use crate::base::{Fault, InvalidInput, StoreError};
use crate::protocol::{Reply, Request};
use worker::{Job, Replier, Worker};

pub(crate) struct Sqlite {
    path: PathBuf,
    attachment: Attachment,
    /// The worker ends when this is dropped.
    jobs: OnceLock<mpsc::Sender<Job>>,
}

impl Sqlite {
    /// `location` is what follows `sqlite:`.
    pub fn new(location: &str, attachment: Attachment) -> Result<Sqlite, InvalidInput> {
        Ok(Sqlite {
            path: location::path_of(location)?,
            attachment,
            jobs: OnceLock::new(),
        })
    }

    fn send(&self, job: Job) -> Result<(), StoreError> {
        let jobs = match self.jobs.get() {
            Some(jobs) => jobs,
            None => self.start_worker()?,
        };
        jobs.send(job).map_err(no_thread)
    }

    /// A failure is not kept, since there may be room for a thread next time. Of two workers that
    /// start at once, one gets no job and ends.
    fn start_worker(&self) -> Result<&mpsc::Sender<Job>, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let worker = registry::register(Worker::new(self.path.clone(), self.attachment.clone()));
        let thread = std::thread::Builder::new().name("tollgate-sqlite".into());
        thread
            .spawn(move || worker::run(&worker, &queue))
            .map_err(no_thread)?;
        Ok(self.jobs.get_or_init(|| jobs))
    }

    fn ask<T: Send + 'static>(&self, job: impl FnOnce(Replier<T>) -> Job) -> Pending<'_, T> {
        let (reply, replied) = oneshot::channel();
        let sent = self.send(job(reply));
        Box::pin(async { sent.map(|()| replied)?.await.map_err(no_thread)? })
    }
}

fn no_thread(cause: impl std::fmt::Display) -> StoreError {
    let message = format!("the SQLite thread is not running: {cause}");
    StoreError::new(Fault::Unusable, message)
}

impl Store for Sqlite {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        self.ask(|reply| Job::Step(request, reply))
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        self.ask(|reply| Job::Scan(scan, reply))
    }

    fn open_ahead(&self) {
        drop(self.send(Job::Open));
    }

    fn for_child(&self, attachment: Attachment) -> Option<Box<dyn Store>> {
        Some(Box::new(Sqlite {
            path: self.path.clone(),
            attachment,
            jobs: OnceLock::new(),
        }))
    }

    fn describe(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn listen(&self, is_needed: bool) {
        drop(self.send(Job::Listen(is_needed)));
    }
}
