//! Whether a key is in use, and waiting until it has no lease.

use std::time::Duration;

use super::Gate;
use crate::base::{MILLISECOND, Micros, limits};
use crate::engine::Answered;
use crate::guard::control_id;
use crate::protocol::{Kind, Listing, Name, Target};
use crate::verdict::Error;

/// How often a drain looks.
const DRAIN_INTERVAL: Micros = 200 * MILLISECOND;

/// The records that a key may have under enforced rules, but for a period's, which need a bucket.
fn records_of(key: &str) -> Vec<Name> {
    let kinds = Listing::Lines.kinds().filter(|kind| *kind != Kind::Claim);
    kinds.map(|kind| kind.of(key)).collect()
}

impl Gate {
    /// Whether the store has anything for `key` under any enforced rule: a holder, a waiter,
    /// usage, a ticket or a marker. A control on a key that has nothing is often a typing mistake.
    ///
    /// Cancelling costs nothing.
    #[doc(hidden)]
    pub async fn is_in_use(&self, key: &str) -> Result<bool, Error> {
        limits::check_key("a key", key)?;
        if !self.inspect_all(&records_of(key)).await?.is_empty() {
            return Ok(true);
        }
        Ok(!self
            .inspect_all(&self.buckets_of(key).await?)
            .await?
            .is_empty())
    }

    /// Waits for up to `wait` until `key` has no lease under any rule, and says whether it has none.
    ///
    /// [Suspend](Gate::suspend) the key first, or new work may keep it busy. If that suspension ends
    /// meanwhile, the answer is no. Work under a rate limit alone holds no lease. `Duration::MAX`
    /// waits for ever. Cancelling costs nothing.
    pub async fn drain(&self, key: &str, wait: Duration) -> Result<bool, Error> {
        let suspension = [control_id(Target::Key, key)?];
        let is_suspended = async || -> Answered<bool> {
            let (current, _) = self.scope.here().read_controls(&suspension).await?;
            Ok(current.iter().any(|control| !control.has_ended()))
        };
        let deadline = self.scope.here().executor.now() + limits::micros(wait);
        let was_suspended = is_suspended().await?;
        if !self.outwait_transactions(deadline).await? {
            return Ok(false);
        }
        let mut names: Vec<Name> = self.buckets_of(key).await?;
        names.extend(records_of(key));
        names.retain(|name| name.kind.has_leases());
        loop {
            let states = self.inspect_all(&names).await?;
            if was_suspended && !is_suspended().await? {
                return Ok(false);
            } else if states.iter().all(|it| it.holder_count == 0) {
                return Ok(true);
            } else if !self.pause(DRAIN_INTERVAL, deadline).await {
                return Ok(false);
            }
        }
    }

    /// An admission from before a suspension may yet claim a bucket that no scan shows. Says
    /// whether all of those have ended.
    async fn outwait_transactions(&self, deadline: Micros) -> Answered<bool> {
        let scope = self.scope.here();
        // A busy store always has some under way, which must not fail a drain that may not wait.
        let deadline = deadline.max(scope.executor.now() + DRAIN_INTERVAL);
        let mut under_way = scope.read(|store| store.transactions()).await?;
        while !under_way.is_empty() && self.pause(DRAIN_INTERVAL / 4, deadline).await {
            let now_under_way = scope.read(|store| store.transactions()).await?;
            under_way.retain(|id| now_under_way.contains(id));
        }
        Ok(under_way.is_empty())
    }

    /// Says whether there was any time left.
    async fn pause(&self, length: Micros, deadline: Micros) -> bool {
        let executor = &self.scope.here().executor;
        let now = executor.now();
        executor.sleep_until(deadline.min(now + length)).await;
        now < deadline
    }
}
