//! The task that lends connections to transactions.
//!
//! A transaction is a task of its own, so a caller who stops waiting cannot leave it half done. A
//! connection comes back only from one that ended cleanly. Any other is closed, which rolls back.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_postgres::SimpleQueryRow;

use super::connection::while_wanted;
use super::idle::Idle;
use super::queue::{Batch, Locking, MOST_STEPS, Queue, Queued};
use super::session::Session;
use super::{Replier, Shared, transaction};
use crate::base::{Fault, StoreError};

/// Most of a small transaction's cost is fixed. So while others run, the next waits up to this long
/// to have half as many steps as they do. A step that finds none running never waits.
const GATHERING: Duration = Duration::from_millis(5);

/// A poll is no reason for a second connection, unless a transaction takes longer than this.
const SHARING_WITH_POLLS: Duration = Duration::from_millis(250);

pub(super) enum Job {
    Step(Queued),
    /// Statements that only read.
    Query(String, Replier<Vec<SimpleQueryRow>>),
    HasWaiters(bool),
}

/// What a transaction gives back.
struct Returned {
    session: Result<Session, Fault>,
    /// The steps that are still to be carried out.
    deferred: Vec<Queued>,
}

struct Pool {
    shared: Arc<Shared>,
    idle: Idle,
    queue: Queue,
    queries: VecDeque<(String, Replier<Vec<SimpleQueryRow>>)>,
    running: JoinSet<Returned>,
    /// Each running transaction's locks and number of steps.
    batches: HashMap<Id, (Locking, usize)>,
    latest_start: Instant,
}

pub(super) async fn run(shared: Arc<Shared>, mut inbox: UnboundedReceiver<Job>) {
    let mut pool = Pool {
        shared,
        idle: Idle::default(),
        queue: Queue::default(),
        queries: VecDeque::new(),
        running: JoinSet::new(),
        batches: HashMap::new(),
        latest_start: Instant::now(),
    };
    let mut alarm: Option<Instant> = None;
    loop {
        tokio::select! {
            () = sleep_until(alarm.unwrap_or(pool.latest_start)), if alarm.is_some() => {}
            Some(ended) = pool.running.join_next_with_id() => pool.take_back(ended),
            job = inbox.recv() => match job {
                Some(job) => pool.accept(job),
                None => return,
            },
        }
        while let Some(ended) = pool.running.try_join_next_with_id() {
            pool.take_back(ended);
        }
        while let Ok(job) = inbox.try_recv() {
            pool.accept(job);
        }
        let held_back_until = pool.lend();
        alarm = held_back_until
            .into_iter()
            .chain(pool.idle.next_lapse())
            .min();
    }
}

impl Pool {
    fn accept(&mut self, job: Job) {
        match job {
            Job::Step(step) => {
                self.idle.note(&step.request.step);
                self.queue.push(step);
            }
            Job::Query(query, reply) => self.queries.push_back((query, reply)),
            Job::HasWaiters(has_waiters) => self.idle.has_waiters = has_waiters,
        }
    }

    /// Says until when it holds steps back, if it does.
    fn lend(&mut self) -> Option<Instant> {
        let size = self.shared.settings.pool_size;
        self.idle.tidy();
        self.queries.retain(|(_, reply)| !reply.is_closed());
        while self.running.len() < size {
            let shared = self.shared.clone();
            if let Some((query, reply)) = self.queries.pop_front() {
                self.running
                    .spawn(read(shared, self.idle.take(), query, reply));
            } else if let Some(until) = self.hold_back_until() {
                return Some(until);
            } else {
                let batch = self.queue.next_batch(size)?;
                let outline = (batch.locking.clone(), batch.steps.len());
                let (idle, is_busy) = (self.idle.take(), self.idle.is_gate_busy());
                let task = self.running.spawn(carry_out(shared, idle, is_busy, batch));
                self.batches.insert(task.id(), outline);
                self.latest_start = Instant::now();
            }
        }
        None
    }

    fn hold_back_until(&self) -> Option<Instant> {
        let running: usize = self.batches.values().map(|(_, steps)| steps).sum();
        if running == 0 || self.queue.len() == 0 {
            return None;
        }
        let takes_no_lock = |(locking, _): &(Locking, _)| locking.locks.is_empty();
        let is_for_polls = self.queue.has_only_polls() || self.batches.values().all(takes_no_lock);
        let patience = if is_for_polls && self.idle.is_empty() {
            SHARING_WITH_POLLS
        } else if self.queue.len() < (running / 2).min(MOST_STEPS) {
            GATHERING
        } else {
            return None;
        };
        Some(self.latest_start + patience).filter(|until| *until > Instant::now())
    }

    fn take_back(&mut self, ended: Result<(Id, Returned), JoinError>) {
        let task = ended.as_ref().map_or_else(JoinError::id, |(task, _)| *task);
        if let Some((locking, _)) = self.batches.remove(&task) {
            self.queue.release(&locking);
        }
        let Ok((_, returned)) = ended else { return };
        self.queue.put_back(returned.deferred);
        match returned.session {
            Ok(session) => self.idle.put(session),
            Err(Fault::Crowded) => {}
            // Whatever broke it has probably broken these, and finding out takes a timeout each.
            Err(_) => self.idle.clear(),
        }
    }
}

async fn carry_out(
    shared: Arc<Shared>,
    idle: Option<Session>,
    is_gate_busy: bool,
    batch: Batch,
) -> Returned {
    let Batch { mut steps, locking } = batch;
    let mut deferred = Vec::new();
    let attempt = async {
        let mut session = connect(&shared, idle).await?;
        session.is_for_a_busy_gate = is_gate_busy;
        let outcomes = transaction::run(&shared, &mut session, &locking, &mut steps, &mut deferred);
        Ok::<_, StoreError>((outcomes.await?, session))
    };
    let (outcomes, session) = match attempt.await {
        Ok((outcomes, session)) => (outcomes, Ok(session)),
        Err(error) => (
            vec![Some(Err(error.clone())); steps.len()],
            Err(error.fault),
        ),
    };
    for (mut step, outcome) in steps.into_iter().zip(outcomes) {
        match outcome {
            Some(result) => drop(step.reply.send(result)),
            None => {
                step.ask_for_locks();
                deferred.push(step);
            }
        }
    }
    Returned { session, deferred }
}

async fn read(
    shared: Arc<Shared>,
    idle: Option<Session>,
    query: String,
    mut reply: Replier<Vec<SimpleQueryRow>>,
) -> Returned {
    let attempt = async {
        let session = connect(&shared, idle).await?;
        let schema = &shared.settings.schema;
        let rows = session.connection.first_query(schema, &query);
        let rows = while_wanted(rows, reply.closed()).await?;
        Ok::<_, StoreError>((rows, session))
    };
    let (result, session) = match attempt.await {
        Ok((rows, session)) => (Ok(rows), Ok(session)),
        Err(error) => (Err(error.clone()), Err(error.fault)),
    };
    let _ = reply.send(result);
    Returned {
        session,
        deferred: Vec::new(),
    }
}

async fn connect(shared: &Shared, idle: Option<Session>) -> Result<Session, StoreError> {
    match idle {
        Some(session) => Ok(session),
        None => Session::open(shared).await,
    }
}
