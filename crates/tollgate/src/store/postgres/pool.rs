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

use super::connection::{Connection, while_wanted};
use super::queue::{Batch, Locking, MOST_STEPS, Queue, Queued};
use super::{Replier, Shared, sql, transaction};
use crate::base::StoreError;
use crate::store::{Names, Scan};

/// Most of a small transaction's cost is fixed. So while others run, the next waits up to this long
/// to have as many steps as they do. A step that finds none running never waits.
const GATHERING: Duration = Duration::from_millis(5);

pub(super) enum Job {
    Step(Queued),
    Scan(Scan, Replier<Names>),
}

/// What a transaction gives back.
#[derive(Default)]
struct Returned {
    connection: Option<Connection>,
    /// The steps whose keys were busy.
    deferred: Vec<Queued>,
}

struct Pool {
    shared: Arc<Shared>,
    idle: Vec<Connection>,
    queue: Queue,
    scans: VecDeque<(Scan, Replier<Names>)>,
    running: JoinSet<Returned>,
    /// Each running transaction's locks and number of steps.
    batches: HashMap<Id, (Locking, usize)>,
    latest_start: Instant,
}

pub(super) async fn run(shared: Arc<Shared>, mut inbox: UnboundedReceiver<Job>) {
    let mut pool = Pool {
        shared,
        idle: Vec::new(),
        queue: Queue::default(),
        scans: VecDeque::new(),
        running: JoinSet::new(),
        batches: HashMap::new(),
        latest_start: Instant::now(),
    };
    let mut is_gathering = false;
    loop {
        let gathered = sleep_until(pool.latest_start + GATHERING);
        tokio::select! {
            () = gathered, if is_gathering => {}
            Some(ended) = pool.running.join_next_with_id() => pool.take_back(ended),
            job = inbox.recv() => match job {
                Some(job) => pool.accept(job),
                None => return,
            },
        }
        while let Ok(job) = inbox.try_recv() {
            pool.accept(job);
        }
        is_gathering = pool.lend();
    }
}

impl Pool {
    fn accept(&mut self, job: Job) {
        match job {
            Job::Step(step) => self.queue.push(step),
            Job::Scan(scan, reply) => self.scans.push_back((scan, reply)),
        }
    }

    /// Says whether it held steps back to let more gather.
    fn lend(&mut self) -> bool {
        let size = self.shared.settings.pool_size;
        self.idle.retain(Connection::is_open);
        self.scans.retain(|(_, reply)| !reply.is_closed());
        while self.running.len() < size {
            let shared = self.shared.clone();
            if let Some((scan, reply)) = self.scans.pop_front() {
                self.running
                    .spawn(list(shared, self.idle.pop(), scan, reply));
            } else if self.should_gather() {
                return true;
            } else if let Some(batch) = self.queue.next_batch(size) {
                let outline = (batch.locking.clone(), batch.steps.len());
                let task = self
                    .running
                    .spawn(carry_out(shared, self.idle.pop(), batch));
                self.batches.insert(task.id(), outline);
                self.latest_start = Instant::now();
            } else {
                break;
            }
        }
        false
    }

    fn should_gather(&self) -> bool {
        let running: usize = self.batches.values().map(|(_, steps)| steps).sum();
        (1..running.min(MOST_STEPS)).contains(&self.queue.len())
            && self.latest_start.elapsed() < GATHERING
    }

    fn take_back(&mut self, ended: Result<(Id, Returned), JoinError>) {
        let (task, returned) = ended.unwrap_or_else(|panic| (panic.id(), Returned::default()));
        if let Some((locking, _)) = self.batches.remove(&task) {
            self.queue.release(&locking);
        }
        self.queue.put_back(returned.deferred);
        match returned.connection {
            Some(connection) => self.idle.push(connection),
            // Whatever broke it has probably broken these, and finding out takes a timeout each.
            None => self.idle.clear(),
        }
    }
}

async fn carry_out(shared: Arc<Shared>, idle: Option<Connection>, batch: Batch) -> Returned {
    let Batch { mut steps, locking } = batch;
    let mut deferred = Vec::new();
    let attempt = async {
        let connection = connect(&shared, idle).await?;
        let results = transaction::run(&shared, &connection, &locking, &mut steps, &mut deferred);
        Ok::<_, StoreError>((results.await?, connection))
    };
    let (results, connection) = match attempt.await {
        Ok((results, connection)) => (results, Some(connection)),
        Err(error) => (vec![Err(error); steps.len()], None),
    };
    for (step, result) in steps.into_iter().zip(results) {
        let _ = step.reply.send(result);
    }
    Returned {
        connection,
        deferred,
    }
}

async fn list(
    shared: Arc<Shared>,
    idle: Option<Connection>,
    scan: Scan,
    mut reply: Replier<Names>,
) -> Returned {
    let mut returned = Returned::default();
    let attempt = async {
        let connection = connect(&shared, idle).await?;
        let schema = &shared.settings.schema;
        let query = sql::scan(schema, &scan);
        let rows = while_wanted(connection.first_query(schema, &query), reply.closed()).await?;
        returned.connection = Some(connection);
        Ok(scan.page(sql::read_names(&rows)?))
    };
    let result = attempt.await;
    let _ = reply.send(result);
    returned
}

async fn connect(shared: &Shared, idle: Option<Connection>) -> Result<Connection, StoreError> {
    match idle {
        Some(connection) => Ok(connection),
        None => Connection::open(&shared.settings, drop).await,
    }
}
