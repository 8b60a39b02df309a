//! What running work knows of its permit.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::base::{InvalidInput, LeaseLost, OnLost, debug_fields, limits};
use crate::engine::Holding;
use crate::verdict::{Error, Objection, Window};

/// What running work may know and do about its permit. Cloning is cheap.
#[derive(Clone)]
pub struct Context(pub(super) Arc<Holding>);

impl Context {
    /// The fencing token of the guard's first declared [`Lock`](crate::Lock). No other rule has one.
    ///
    /// It rises with each grant of the key and is below 2^53. Have the guarded resource refuse a
    /// write whose token is lower than one that it has seen.
    pub fn fence(&self) -> Option<u64> {
        self.0.admitted.fence()
    }

    /// The fencing token of the guard's lock on `key`.
    pub fn fence_of(&self, key: &str) -> Option<u64> {
        self.0.admitted.fence_of(key)
    }

    /// The owner to give a nested [call](crate::Call::owner), so that it may enter these locks.
    pub fn owner(&self) -> &str {
        self.0.admitted.owner()
    }

    /// The name of the period's bucket, such as `2026-05-15`.
    pub fn bucket(&self) -> Option<&str> {
        self.0.admitted.bucket()
    }

    /// Every window of the guard, as it stood just after admission.
    pub fn windows(&self) -> Vec<Window> {
        self.0.admitted.windows()
    }

    /// What an [observed](crate::RateLimit::observe) rule would have said, had it been enforced.
    pub fn would_refuse(&self) -> Option<&Objection> {
        self.0.admitted.would_refuse()
    }

    /// Gives the run an exit code, for its [history](crate::GuardBuilder::history).
    pub fn set_exit_code(&self, code: i32) {
        self.0.admitted.granted.set_exit_code(code);
    }

    /// Gives the run a note of 1 to 1,024 bytes, for its [history](crate::GuardBuilder::history).
    pub fn set_note(&self, note: &str) -> Result<(), InvalidInput> {
        self.0.admitted.granted.set_note(note)
    }

    /// Gives the run's success a result, which the guard's [`Once`](crate::Once) hands to every
    /// later [skip](Objection::result).
    ///
    /// One of over 64 KiB is not kept, and the skips say so. A pause or a failure forgets it.
    pub fn set_result(&self, result: impl AsRef<[u8]>) {
        self.0.admitted.granted.set_result(result.as_ref());
    }

    /// Whether the store gave no verdict and the guard allowed the call anyway. It holds nothing.
    pub fn is_degraded(&self) -> bool {
        self.0.admitted.is_degraded()
    }

    /// Whether the hold has ended early. Check it before each step that must not overlap.
    pub fn is_lost(&self) -> bool {
        self.0.state().lost.is_some()
    }

    /// Whether the hold was lost because the store did not answer its renewal.
    pub fn is_lost_to_outage(&self) -> bool {
        let state = self.0.state();
        state.lost == Some(LeaseLost::Expired) && state.awaits_renewal
    }

    /// What the guard says is to happen to the work if the hold ends early.
    #[doc(hidden)]
    pub fn on_lost(&self) -> OnLost {
        self.0.admitted.granted.plan.conduct.on_lost
    }

    /// Resolves when the hold ends early, and otherwise never. Cancelling costs nothing.
    ///
    /// For a lease that cannot be renewed, that is a sixth of its ttl before it expires.
    pub async fn lost(&self) -> LeaseLost {
        self.0.lost().await
    }

    /// Awaits `work`, and drops it if the lease is lost first, as [`Call::run`](crate::Call::run) does.
    ///
    /// It lets the work go on under [`OnLost::Continue`], and once the permit has ended.
    pub async fn cover<T>(&self, work: impl IntoFuture<Output = T>) -> Result<T, LeaseLost> {
        let stops = self.on_lost() == OnLost::Stop;
        let loss_that_stops = async {
            let loss = self.lost().await;
            (stops && !self.0.state().has_ended).then_some(loss)
        };
        tokio::select! {
            biased;
            Some(loss) = loss_that_stops => Err(loss),
            value = work.into_future() => Ok(value),
        }
    }

    /// How long until the store may admit somebody else, unless the lease is renewed or forcibly
    /// released. `None` if the permit holds no lease.
    pub fn time_left(&self) -> Option<Duration> {
        let left = || limits::duration(self.0.state().expires_at - self.0.scope.executor.now());
        self.0.admitted.granted.has_lease().then(left)
    }

    /// Marks the work's error as one to retry: its ticket keeps its turn and no chain fails.
    ///
    /// It gives the error back, as in `return Err(context.retry(error))`.
    pub fn retry<E>(&self, error: E) -> E {
        self.0.wants_retry.store(true, SeqCst);
        error
    }

    /// Corrects the cost that was charged to the rate limit on `key`, up or down.
    ///
    /// Only the first correction of a key counts. It may overdraw, and does nothing to a window
    /// that has ended. If cancelled, it still takes effect.
    pub async fn settle(&self, key: &str, actual: u64) -> Result<(), Error> {
        // The store's receipt covers resends and races. This covers a repeat after it has expired.
        let is_here = self.0.scope.origin.is_here();
        let is_settled = is_here && self.0.settled.lock().contains(&key.into());
        let granted = &self.0.admitted.granted;
        let actual = granted.check_settlement(key, actual)?;
        if !is_settled {
            self.0.scope.settle(granted, key, actual).await?;
            if is_here {
                self.0.settled.lock().push(key.into());
            }
        }
        Ok(())
    }
}

debug_fields! { Context, |it|
    guard = it.0.admitted.granted.plan.guard, owner = it.owner(), fence = it.fence(),
    bucket = it.bucket()
}
