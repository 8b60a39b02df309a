//! The gate's own thread, so that busy user code cannot starve a renewal and callers need no
//! runtime.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Waker};

use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use crate::clock::Clock;
use crate::limits::{self, FOREVER, Micros};

pub(crate) struct Executor {
    pub clock: Clock,
    /// Tasks start on the caller's thread, and move over only if they have to wait.
    starts_inline: bool,
    /// Started when first needed. It ends when the sender is dropped with the gate.
    thread: OnceLock<(Handle, oneshot::Sender<()>)>,
    unflushed: Arc<watch::Sender<usize>>,
}

/// Makes `close` wait for as long as it lives.
pub(crate) struct Unflushed(Arc<watch::Sender<usize>>);

impl Drop for Unflushed {
    fn drop(&mut self) {
        self.0.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
    }
}

impl Executor {
    pub fn new(clock: Clock, starts_inline: bool) -> Executor {
        Executor {
            clock,
            starts_inline,
            thread: OnceLock::new(),
            unflushed: Arc::new(watch::Sender::new(0)),
        }
    }

    fn handle(&self) -> &Handle {
        let (handle, _) = self.thread.get_or_init(|| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .expect("cannot start the gate's runtime");
            let handle = runtime.handle().clone();
            let (stop, stopped) = oneshot::channel();
            std::thread::Builder::new()
                .name("tollgate".into())
                .spawn(move || runtime.block_on(stopped))
                .expect("cannot start the gate's thread");
            (handle, stop)
        });
        handle
    }

    pub fn now(&self) -> Micros {
        self.clock.elapsed()
    }

    /// Any thread may poll this, with or without a runtime.
    pub async fn sleep_until(&self, at: Micros) {
        match &self.clock {
            _ if at >= FOREVER => std::future::pending().await,
            Clock::Manual(clock) => clock.sleep_until(at).await,
            #[cfg(test)]
            Clock::Simulated(process) => process.sleep_until(at).await,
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
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        match &self.clock {
            Clock::System => drop(self.handle().spawn(task)),
            Clock::Manual(clock) => drop(self.handle().spawn(clock.track(task))),
            #[cfg(test)]
            Clock::Simulated(process) => process.spawn(task),
        }
    }

    /// Runs a task that talks to the store.
    #[inline]
    pub fn start(&self, task: impl Future<Output = ()> + Send + 'static) {
        // Spawning moves a future several times, and these are large.
        let mut task = Box::pin(task);
        let mut context = Context::from_waker(Waker::noop());
        if !self.starts_inline || task.as_mut().poll(&mut context).is_pending() {
            self.spawn(task);
        }
    }

    /// Runs a task to its end, even if the caller stops waiting for its value.
    pub fn run<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        task: F,
    ) -> impl Future<Output = T> + use<T, F> {
        let (send, receive) = oneshot::channel();
        let task = Box::pin(task);
        self.start(async move { drop(send.send(task.await)) });
        async { receive.await.expect("the gate's task panicked") }
    }

    pub fn unflushed(&self) -> Unflushed {
        self.unflushed.send_if_modified(|count| {
            *count += 1;
            false
        });
        Unflushed(self.unflushed.clone())
    }

    pub async fn flushed(&self) {
        // The sender lives as long as `self`.
        let _ = self.unflushed.subscribe().wait_for(|n| *n == 0).await;
    }
}
