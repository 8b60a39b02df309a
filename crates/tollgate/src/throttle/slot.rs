//! One unit of work in flight.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::AtomicUsize;

/// A place among a throttle's work in flight, freed on drop.
///
/// It borrows nothing, so it can move to another thread or live in a response body.
#[derive(Debug)]
#[must_use = "the slot is freed as soon as it is dropped"]
pub struct Slot {
    in_flight: Option<&'static AtomicUsize>,
}

impl Slot {
    /// What a caller without a cap gets.
    pub(super) const UNCOUNTED: Self = Self { in_flight: None };

    /// Adding first and undoing on a refusal would refuse others while there is room.
    #[inline]
    pub(super) fn take(in_flight: &'static AtomicUsize, limit: usize) -> Option<Self> {
        let add_one = |taken| (taken < limit).then(|| taken + 1);
        in_flight.fetch_update(Acquire, Relaxed, add_one).ok()?;
        Some(Self {
            in_flight: Some(in_flight),
        })
    }
}

impl Drop for Slot {
    #[inline]
    fn drop(&mut self) {
        if let Some(in_flight) = self.in_flight {
            in_flight.fetch_sub(1, Release);
        }
    }
}
