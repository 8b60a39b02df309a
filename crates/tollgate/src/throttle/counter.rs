//! Where a throttle's count of slots lives.
//!
//! A slot may outlive its throttle. An `Arc` would allow that, but would double the atomic
//! operations of every slot. So counts are never freed: a dropped throttle leaves its count as a
//! spare, and a new throttle takes a spare that has no slot left.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::{CapacityExceeded, Slot};

static SPARES: Mutex<Vec<&'static AtomicUsize>> = Mutex::new(Vec::new());

pub(super) struct Counter(&'static AtomicUsize);

impl Counter {
    pub(super) fn new() -> Self {
        let mut spares = SPARES.lock();
        // Nobody can raise a spare, so one that reads zero stays so.
        let is_idle = |count: &&AtomicUsize| count.load(Ordering::Acquire) == 0;
        match spares.iter().rposition(is_idle) {
            Some(index) => Self(spares.swap_remove(index)),
            None => Self(Box::leak(Box::default())),
        }
    }

    #[inline]
    pub(super) fn take(&self, limit: usize) -> Result<Slot, CapacityExceeded> {
        Slot::take(self.0, limit).ok_or(CapacityExceeded { limit })
    }

    pub(super) fn in_flight(&self) -> usize {
        self.0.load(Ordering::Acquire)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        SPARES.lock().push(self.0);
    }
}
