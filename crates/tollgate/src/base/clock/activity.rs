//! Knowing when a gate's background tasks have nothing left to do, so that time can move on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use parking_lot::{Condvar, Mutex};

use super::Task;

#[derive(Default)]
pub(super) struct Activity {
    busy: Mutex<usize>,
    idle: Condvar,
}

/// Holds a manual clock back for as long as it lives.
pub(crate) struct Busy(Arc<Activity>);

impl Activity {
    pub fn busy(self: &Arc<Self>) -> Busy {
        *self.busy.lock() += 1;
        Busy(self.clone())
    }

    pub fn wait_until_idle(&self) {
        self.idle
            .wait_while(&mut self.busy.lock(), |busy| *busy > 0);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut busy = self.0.busy.lock();
        *busy -= 1;
        if *busy == 0 {
            self.0.idle.notify_all();
        }
    }
}

/// Wakes a task, and keeps it busy from then to the end of the poll that follows.
struct Tracker {
    activity: Arc<Activity>,
    /// `None` once the task has gone.
    state: Mutex<Option<(Waker, Option<Busy>)>>,
}

impl Wake for Tracker {
    fn wake(self: Arc<Self>) {
        let waker = self.state.lock().as_mut().map(|(waker, woken)| {
            *woken = Some(self.activity.busy());
            waker.clone()
        });
        waker.into_iter().for_each(Waker::wake);
    }
}

pub(super) fn track(activity: Arc<Activity>, task: Task) -> impl Future<Output = ()> {
    let state = Mutex::new(Some((Waker::noop().clone(), Some(activity.busy()))));
    let tracker = Arc::new(Tracker { activity, state });
    let tracker = scopeguard::guard(tracker, |tracker| *tracker.state.lock() = None);
    // A task that tokio made yield would look idle until it was woken again.
    let mut task = tokio::task::unconstrained(task);
    std::future::poll_fn(move |context| {
        let _polling = tracker.activity.busy();
        *tracker.state.lock() = Some((context.waker().clone(), None));
        let waker = Waker::from(tracker.clone());
        Pin::new(&mut task).poll(&mut Context::from_waker(&waker))
    })
}
