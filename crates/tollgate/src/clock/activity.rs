//! Knowing when a gate's background tasks have nothing left to do, so that time can move on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::{Condvar, Mutex};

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

/// A task that is busy from each wake-up to the end of the poll that follows.
pub(super) struct Tracked {
    task: Option<Pin<Box<dyn Future<Output = ()> + Send>>>,
    tracker: Arc<Tracker>,
}

struct Tracker {
    activity: Arc<Activity>,
    state: Mutex<TrackerState>,
}

struct TrackerState {
    woken: Option<Busy>,
    /// `None` once the task has gone.
    waker: Option<Waker>,
}

impl Tracked {
    pub fn new(activity: &Arc<Activity>, task: impl Future<Output = ()> + Send + 'static) -> Self {
        let state = TrackerState {
            woken: Some(activity.busy()),
            waker: Some(Waker::noop().clone()),
        };
        Tracked {
            // A task that tokio made yield would look idle until it was woken again.
            task: Some(Box::pin(tokio::task::unconstrained(task))),
            tracker: Arc::new(Tracker {
                activity: activity.clone(),
                state: Mutex::new(state),
            }),
        }
    }
}

impl Future for Tracked {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let _polling = self.tracker.activity.busy();
        *self.tracker.state.lock() = TrackerState {
            woken: None,
            waker: Some(context.waker().clone()),
        };
        let waker = Waker::from(self.tracker.clone());
        if let Some(task) = &mut self.task {
            std::task::ready!(task.as_mut().poll(&mut Context::from_waker(&waker)));
        }
        self.task = None;
        Poll::Ready(())
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        *self.tracker.state.lock() = TrackerState {
            woken: None,
            waker: None,
        };
    }
}

impl Wake for Tracker {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        if let Some(waker) = state.waker.clone() {
            state.woken = Some(self.activity.busy());
            drop(state);
            waker.wake();
        }
    }
}
