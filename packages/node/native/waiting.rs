//! Waking the event loop for an operation, and giving back what a thread holds when it ends.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use napi::bindgen_prelude::{Env, Function};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Result, Status};
use napi_derive::napi;
use tollgate_bridge::{self as bridge, events, exit};

use crate::convert::{Reply, give};

/// Calls are queued for the event loop. It is weak, so that it keeps no process alive.
type Ring = ThreadsafeFunction<u32, (), u32, Status, false, true>;

#[napi]
pub struct Bell {
    ring: Arc<Ring>,
}

#[napi]
impl Bell {
    #[napi(constructor)]
    pub fn new(env: Env, hear: Function<u32, ()>) -> Result<Bell> {
        events::listen();
        let ring = hear.build_threadsafe_function().weak::<true>().build()?;
        // A worker that is terminated gets no other notice.
        env.add_env_cleanup_hook((), |()| exit::give_this_threads_back())?;
        let ring = Arc::new(ring);
        Ok(Bell { ring })
    }
}

struct Rope {
    ring: Arc<Ring>,
    number: u32,
}

impl Wake for Rope {
    fn wake(self: Arc<Self>) {
        // It fails only once the event loop has gone.
        let mode = ThreadsafeFunctionCallMode::NonBlocking;
        self.ring.call(self.number, mode);
    }
}

#[napi]
pub struct Operation {
    inner: bridge::Operation,
}

impl From<bridge::Operation> for Operation {
    fn from(inner: bridge::Operation) -> Operation {
        Operation { inner }
    }
}

#[napi]
impl Operation {
    #[napi]
    pub fn poll(&self, bell: &Bell, number: u32) -> Option<Reply> {
        let ring = bell.ring.clone();
        let waker = Waker::from(Arc::new(Rope { ring, number }));
        match self.inner.poll(&waker) {
            Poll::Ready(reply) => Some(give(|| reply)),
            Poll::Pending => None,
        }
    }

    #[napi]
    pub fn respond(&self, report: String) {
        self.inner.respond(&report);
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self) {
        self.inner.cancel();
    }
}

#[napi(catch_unwind)]
pub fn give_back() {
    exit::give_this_threads_back();
}
