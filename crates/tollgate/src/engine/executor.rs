//! The gate's own thread, so that busy user code cannot starve a renewal and callers need no
//! runtime.

use std::sync::OnceLock;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{oneshot, watch};

use crate::base::{
    Clock, FOREVER, Fault, Micros, StoreError, Task, is_inline, limits, start_inline, step_back,
};

pub(crate) struct Executor {
    pub clock: Clock,
    /// Its steps end at once, so most tasks never need the thread.
    is_store_immediate: bool,
    /// Started when first needed. It ends when the sender is dropped with the gate.
    thread: OnceLock<(Handle, oneshot::Sender<()>)>,
    unflushed: watch::Sender<()>,
}

/// Makes `close` wait for as long as it lives.
pub(crate) type Unflushed = watch::Receiver<()>;

/// What a runtime takes as it starts. Tokio panics if they run out at one point of that.
pub(super) const DESCRIPTORS: usize = 6;

/// Fails unless the process can open this many more files.
pub(super) fn check_descriptors(count: usize) -> std::io::Result<()> {
    let (reader, _writer) = std::io::pipe()?;
    let copies = (2..count).map(|_| reader.try_clone());
    copies.collect::<Result<Vec<_>, _>>().map(drop)
}

fn start_thread() -> std::io::Result<(Handle, oneshot::Sender<()>)> {
    let (stop, stopped) = oneshot::channel();
    // The thread comes first, since a runtime may not be dropped on a caller's async thread.
    let (give, take) = std::sync::mpsc::channel::<Runtime>();
    let thread = std::thread::Builder::new().name("tollgate".into());
    thread.spawn(move || take.recv().map(|runtime| runtime.block_on(stopped)))?;
    check_descriptors(DESCRIPTORS)?;
    let runtime = Builder::new_current_thread()
        .enable_all()
        // An idle helper thread may wait in parking_lot's table for the whole process. A forked
        // child would inherit its entry, and hang when a thread of its own reuses that memory.
        .thread_keep_alive(Duration::ZERO)
        .build()?;
    let handle = runtime.handle().clone();
    drop(give.send(runtime));
    Ok((handle, stop))
}

impl Executor {
    pub fn new(clock: Clock, is_store_immediate: bool) -> Executor {
        Executor {
            clock,
            is_store_immediate,
            thread: OnceLock::new(),
            unflushed: watch::Sender::new(()),
        }
    }

    /// Starts the thread if it is not running.
    pub fn prepare(&self) -> Result<(), StoreError> {
        if self.thread.get().is_none() && !matches!(self.clock, Clock::Hosted(_)) {
            let thread = start_thread().map_err(|error| {
                let message = format!("cannot start the gate's thread: {error}");
                StoreError::new(Fault::Unavailable, message)
            })?;
            self.thread.get_or_init(|| thread);
        }
        Ok(())
    }

    fn handle(&self) -> &Handle {
        &self.thread.get().expect("the executor is prepared").0
    }

    pub fn now(&self) -> Micros {
        self.clock.elapsed()
    }

    /// Any thread may poll this, with or without a runtime.
    pub async fn sleep_until(&self, at: Micros) {
        match &self.clock {
            _ if at >= FOREVER => std::future::pending().await,
            Clock::Manual(clock) => clock.sleep_until(at).await,
            Clock::Hosted(host) => host.sleep_until(at).await,
            Clock::System => {
                let sleep = {
                    let _inside = self.handle().enter();
                    tokio::time::sleep(limits::duration(at - self.now()))
                };
                sleep.await;
            }
        }
    }

    /// `at`, or sooner if a real clock should be read again within `longest`.
    pub fn nap_end(&self, at: Micros, longest: Micros) -> Micros {
        match self.clock {
            Clock::System => at.min(self.now() + longest),
            _ => at,
        }
    }

    /// Gives `None` if `deadline` comes first.
    pub async fn before<T>(&self, deadline: Micros, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            value = work => Some(value),
            () = self.sleep_until(deadline) => None,
        }
    }

    /// Runs a task on the gate's thread alone.
    pub fn spawn(&self, task: Task) {
        match &self.clock {
            Clock::System => drop(self.handle().spawn(task)),
            Clock::Manual(clock) => drop(self.handle().spawn(clock.track(task))),
            Clock::Hosted(host) => host.spawn(task),
        }
    }

    /// Runs a task that talks to the store. On a real clock it sends its step from this thread.
    #[inline]
    pub fn start(&self, task: impl Future<Output = ()> + Send + 'static) {
        // Spawning moves a future several times, and these are large.
        let mut task = Box::pin(task);
        let mut context = Context::from_waker(Waker::noop());
        match &self.clock {
            _ if self.is_store_immediate && task.as_mut().poll(&mut context).is_ready() => {}
            Clock::System if !self.is_store_immediate => start_inline(self.handle(), task),
            _ => self.spawn(task),
        }
    }

    /// Goes behind the tasks that are ready. Replies come many at once, and their callers' thread is
    /// then woken once for all of them, rather than for each in turn.
    pub fn let_others_pass(&self) -> impl Future<Output = ()> + use<> {
        let has_replies = matches!(self.clock, Clock::System) && !self.is_store_immediate;
        async move {
            if has_replies && !is_inline() {
                step_back().await;
            }
        }
    }

    pub fn unflushed(&self) -> Unflushed {
        self.unflushed.subscribe()
    }

    pub async fn flushed(&self) {
        self.unflushed.closed().await;
    }
}
