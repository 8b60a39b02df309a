//! Tasks that begin on the caller's thread, and go on in a runtime once they have been woken.
//!
//! Waking another thread takes longer than all else in a step. This way a step is on its way to
//! the store before the gate's thread has to stir, and the caller has nothing more to do for it.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime::Handle;
use tokio::task::unconstrained;

use super::{Mutex, Task};

thread_local!(static IS_INLINE: Cell<bool> = const { Cell::new(false) });

/// Whether the task that asks has yet to wait for anything.
pub(crate) fn is_inline() -> bool {
    IS_INLINE.get()
}

/// Has the task go on in its runtime, behind those that are ready there.
///
/// Tokio's `yield_now` would also ask the system for events, or wait for the caller's own task.
pub(crate) async fn step_back() {
    let mut has_waited = false;
    let wait_once = |context: &mut Context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    };
    std::future::poll_fn(wait_once).await;
}

struct Parked {
    runtime: Handle,
    stage: Mutex<Stage>,
}

enum Stage {
    FirstPoll,
    Waiting(Task),
    Woken,
}

pub(crate) fn start_inline(runtime: &Handle, mut task: Task) {
    // A thread that is ending may drop a permit, but can no longer enter a runtime.
    if Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed()) {
        return drop(runtime.spawn(task));
    }
    let parked = Arc::new(Parked {
        runtime: runtime.clone(),
        stage: Mutex::new(Stage::FirstPoll),
    });
    let (waker, _inside) = (Waker::from(parked.clone()), runtime.enter());
    let _restored = scopeguard::guard(IS_INLINE.replace(true), |before| IS_INLINE.set(before));
    // If the caller's own task had used up its turn, this one would have to wait for it to yield.
    let polled = pin!(unconstrained(&mut task)).poll(&mut Context::from_waker(&waker));
    if polled.is_ready() {
        return;
    }
    let mut stage = parked.stage.lock();
    if matches!(*stage, Stage::FirstPoll) {
        *stage = Stage::Waiting(task);
    } else {
        drop(stage);
        runtime.spawn(task);
    }
}

impl Wake for Parked {
    fn wake(self: Arc<Self>) {
        let stage = std::mem::replace(&mut *self.stage.lock(), Stage::Woken);
        if let Stage::Waiting(task) = stage {
            self.runtime.spawn(task);
        }
    }
}
