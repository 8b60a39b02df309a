//! The thread that works on the file.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Instant;

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::companions::Files;
use super::file::{self, from_sqlite};
use super::listener::Listener;
use super::location;
use super::registry::{self, between_forks};
use super::tables::{self, Tables};
use crate::base::{Clock, Mutex, StoreError, fork};
use crate::protocol::{Reply, Request, Step};
use crate::rules;
use crate::store::{Attachment, Names, Scan};

/// Bounds how long one process holds the write lock.
const MAX_BATCH: usize = 128;

/// More than a step can add, so that the dead never pile up.
const SWEPT_PER_STEP: usize = 40;

pub(super) type Replier<T> = oneshot::Sender<Result<T, StoreError>>;
type Queued = (Arc<Request>, Replier<Reply>);

pub(super) enum Job {
    Step(Arc<Request>, Replier<Reply>),
    Scan(Scan, Replier<Names>),
    Listen(bool),
    Open,
}

pub(super) struct Worker {
    path: PathBuf,
    clock: Clock,
    db: Option<Connection>,
    /// The files of the latest connection.
    opened: Option<Files>,
    /// Whether commits are synced, once that has been set on this connection.
    is_syncing: Option<bool>,
    /// Why opening ahead failed. The step that follows gets it, rather than wait as long again.
    error_ahead: Option<StoreError>,
    listener: Listener,
}

pub(super) fn run(worker: &Mutex<Worker>, queue: &Receiver<Job>) {
    let mut next_look: Option<Instant> = None;
    loop {
        let first = match next_look {
            Some(at) => queue.recv_timeout(at.saturating_duration_since(Instant::now())),
            None => queue.recv().map_err(RecvTimeoutError::from),
        };
        if matches!(first, Err(RecvTimeoutError::Disconnected)) {
            return between_forks(worker, Worker::disconnect);
        }
        let jobs = Vec::from_iter(first.into_iter().chain(queue.try_iter()).take(MAX_BATCH));
        if !jobs.is_empty() && between_forks(worker, |worker| worker.has_lost_its_files()) {
            let _no_fork = fork::hold_off();
            registry::close_all();
        }
        next_look = between_forks(worker, |worker| worker.attend(jobs));
    }
}

impl Worker {
    pub fn new(path: PathBuf, attachment: Attachment) -> Worker {
        Worker {
            path,
            clock: attachment.clock.clone(),
            db: None,
            opened: None,
            is_syncing: None,
            error_ahead: None,
            listener: Listener::new(attachment),
        }
    }

    /// Says when it next wants to look for wake-ups.
    fn attend(&mut self, jobs: Vec<Job>) -> Option<Instant> {
        let mut steps = Vec::new();
        for job in jobs {
            match job {
                Job::Step(request, reply) => steps.push((request, reply)),
                Job::Scan(scan, reply) => drop(reply.send(self.scan(&scan))),
                Job::Listen(is_needed) => self.listener.set_needed(is_needed),
                Job::Open => self.error_ahead = self.connect().err(),
            }
        }
        let may_grant = |step: &Step| matches!(step, Step::Admit(admit) if !admit.check);
        let may_need_ending = steps.iter().any(|(request, _)| may_grant(&request.step));
        self.carry_out(steps);
        if let Some(db) = self.db.as_ref().filter(|_| may_need_ending) {
            tables::prepare_for_ending(db);
        }
        if self.listener.is_due() {
            let _ = self.connect();
            self.listener.look(self.db.as_ref());
        }
        self.listener.next_look
    }

    /// Whether a file that it has open is no longer the one that everybody else would open.
    fn has_lost_its_files(&self) -> bool {
        let is_lost = self.db.is_some() && self.opened.as_ref().is_some_and(Files::have_changed);
        if is_lost {
            let path = &self.path;
            tracing::warn!("the store {path:?} was deleted or replaced; using what is there now");
        }
        is_lost
    }

    pub fn disconnect(&mut self) {
        (self.db, self.is_syncing) = (None, None);
    }

    fn connect(&mut self) -> Result<(), StoreError> {
        if self.db.is_some() {
            return Ok(());
        }
        if let Some(error) = self.error_ahead.take() {
            return Err(error);
        }
        let (db, found) = file::open(&self.path)?;
        if self.opened.is_none() {
            location::warn_if_remote(&self.path);
            file::warn_if_overwritten(&self.path, &found);
        }
        (self.db, self.opened) = (Some(db), Some(found));
        Ok(())
    }

    fn db(&self) -> &Connection {
        self.db.as_ref().expect("the worker connects first")
    }

    fn with_path(&self, error: &StoreError) -> StoreError {
        StoreError::new(error.fault, format!("{:?}: {error}", self.path))
    }

    fn scan(&mut self, scan: &Scan) -> Result<Names, StoreError> {
        self.connect()
            .and_then(|()| tables::scan(self.db(), scan).map_err(from_sqlite))
            .map(|names| scan.page(names))
            .map_err(|error| self.with_path(&error))
    }

    fn carry_out(&mut self, mut steps: Vec<Queued>) {
        steps.retain(|(_, reply)| !reply.is_closed());
        if steps.is_empty() {
            return;
        }
        let error = match self.transact(&mut steps) {
            Ok(replies) => {
                for ((request, replier), reply) in steps.into_iter().zip(replies) {
                    self.listener.follow(&request, &reply);
                    let _ = replier.send(Ok(reply));
                }
                return;
            }
            Err(error) => error,
        };
        if let Some(db) = &self.db
            && !db.is_autocommit()
            && db.execute_batch("ROLLBACK").is_err()
        {
            self.disconnect();
        }
        let is_one_steps_fault = steps.len() > 1 && !error.is_transient();
        for step in steps {
            if is_one_steps_fault {
                // One damaged record must not fail the steps that merely shared its transaction.
                self.carry_out(vec![step]);
            } else {
                let _ = step.1.send(Err(self.with_path(&error)));
            }
        }
    }

    fn transact(&mut self, steps: &mut Vec<Queued>) -> Result<Vec<Reply>, StoreError> {
        self.connect()?;
        let must_sync = steps.iter().any(|(it, _)| it.step.must_be_synced());
        if self.is_syncing != Some(must_sync) {
            let level = if must_sync { "FULL" } else { "NORMAL" };
            let set = self.db().pragma_update(None, "synchronous", level);
            set.map_err(from_sqlite)?;
            self.is_syncing = Some(must_sync);
        }

        let db = self.db();
        tables::execute(db, "BEGIN IMMEDIATE", []).map_err(from_sqlite)?;
        file::check_format(db)?;
        // The lock may have taken a while: read the time now, and skip whoever has given up.
        let now = self.clock.wall();
        steps.retain(|(_, reply)| !reply.is_closed());

        let mut replies = Vec::with_capacity(steps.len());
        for (request, _) in steps.iter() {
            let mut state = Tables {
                db,
                namespace: &request.namespace,
                error: None,
            };
            let applied = rules::apply(&mut state, request, now);
            if let Some(error) = state.error {
                return Err(from_sqlite(error));
            }
            let applied = applied?;
            tables::push_wakes(db, &applied.pushes).map_err(from_sqlite)?;
            replies.push(applied.reply);
        }
        tables::sweep(db, now, SWEPT_PER_STEP * steps.len()).map_err(from_sqlite)?;
        tables::execute(db, "COMMIT", []).map_err(from_sqlite)?;
        Ok(replies)
    }
}
