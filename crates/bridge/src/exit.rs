//! Giving back what a process still holds as it exits.
//!
//! An interpreter does not drop all of its objects, least of all those of a background thread. So
//! whatever holds something in a store is listed here, and can be dropped from outside.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Waker};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::bell::thread_waker;
use crate::per_process::PerProcess;

/// The longest that an exit is held up, whatever the store timeouts are.
const TIME_LIMIT: Duration = Duration::from_secs(5);

type Flush = Pin<Box<dyn Future<Output = ()> + Send>>;

/// With the thread that it came from.
type ByThread<T> = (ThreadId, T);
type ExitList = BTreeMap<ExitRank, ByThread<Weak<dyn Abandon>>>;

static LISTED: PerProcess<Mutex<ExitList>> = PerProcess::new();
static FLUSHES: PerProcess<Mutex<Vec<ByThread<Flush>>>> = PerProcess::new();

/// The order of dropping. Waits go first, or one could win the lock that a permit has just freed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ExitStage {
    Operations,
    Permits,
    Gates,
}

type ExitRank = (ExitStage, u64);

trait Abandon: Send + Sync {
    fn abandon(&self);
}

impl<T: Send> Abandon for Mutex<Option<T>> {
    fn abandon(&self) {
        let value = self.lock().take();
        drop(value);
    }
}

/// A value that is dropped at exit, if it has been neither dropped nor taken by then.
pub(crate) struct UntilExit<T> {
    value: Arc<Mutex<Option<T>>>,
    place: Option<ExitRank>,
}

impl<T: Send + 'static> UntilExit<T> {
    /// With no stage it is not listed, which is quicker for a value that holds nothing.
    pub fn new(value: T, stage: Option<ExitStage>) -> UntilExit<T> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let value = Arc::new(Mutex::new(Some(value)));
        let place = stage.map(|stage| (stage, SERIAL.fetch_add(1, Relaxed)));
        if let Some(place) = place {
            let (thread, listed) = (thread::current().id(), Arc::downgrade(&value));
            LISTED.here().lock().insert(place, (thread, listed));
        }
        UntilExit { value, place }
    }

    pub fn lock(&self) -> MutexGuard<'_, Option<T>> {
        self.value.lock()
    }

    pub fn take(&self) -> Option<T> {
        self.lock().take()
    }
}

impl<T> Drop for UntilExit<T> {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            LISTED.here().lock().remove(place);
        }
    }
}

/// When it is dropped, has the exit wait for whatever its gate has yet to tell the store.
pub(crate) struct FlushOnDrop(pub tollgate::Gate);

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        let gate = self.0.clone();
        let flush = Box::pin(async move { drop(gate.close().await) });
        let mut flushes = FLUSHES.here().lock();
        flushes.push((thread::current().id(), flush));
        poll_flushes(&mut flushes, Waker::noop());
    }
}

/// Says whether all are done.
fn poll_flushes(flushes: &mut Vec<ByThread<Flush>>, waker: &Waker) -> bool {
    let mut context = Context::from_waker(waker);
    flushes.retain_mut(|(_, flush)| flush.as_mut().poll(&mut context).is_pending());
    flushes.is_empty()
}

/// Cancels every wait, ends every permit as a retry, and waits for the stores to hear of it.
///
/// Call it once none of the host's code can run any more, since that code loses its locks.
pub fn give_everything_back() {
    give_back(|_| true);
}

/// As [`give_everything_back`], for a host in which each thread is an interpreter of its own.
pub fn give_this_threads_back() {
    let this = thread::current().id();
    give_back(|thread| thread == this);
}

fn give_back(is_leaving: impl Fn(ThreadId) -> bool) {
    let mut listed = LISTED.here().lock();
    let mut leaving = Vec::from_iter(listed.extract_if(.., |_, (thread, _)| is_leaving(*thread)));
    drop(listed);
    // A forked child's gates are listed where they were made. All else there is its parent's.
    for mut listed in LISTED.inherited().filter_map(Mutex::try_lock) {
        leaving.extend(listed.extract_if((ExitStage::Gates, 0).., |_, _| true));
    }
    for value in leaving.iter().filter_map(|(_, (_, value))| value.upgrade()) {
        value.abandon();
    }

    let mut all = FLUSHES.here().lock();
    let mut flushes = Vec::from_iter(all.extract_if(.., |(thread, _)| is_leaving(*thread)));
    drop(all);
    let (deadline, waker) = (Instant::now() + TIME_LIMIT, thread_waker());
    while !poll_flushes(&mut flushes, &waker)
        && let Some(left) = deadline.checked_duration_since(Instant::now())
    {
        thread::park_timeout(left);
    }
}
