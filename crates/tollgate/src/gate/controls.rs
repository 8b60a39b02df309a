//! Steering a running fleet: suspensions and overrides.

use std::time::Duration;

use super::Gate;
use super::operator::LARGEST_PAGE;
use crate::base::{FOREVER, MILLISECOND, Micros, Text, limits};
use crate::engine::{Answered, CONTROLS_PER_STEP};
use crate::guard::{CheckedControl, Override, Suspension, control_id};
use crate::protocol::{Answer, Kind, KnownControl, Listing, Name, Step, Target};
use crate::store::Names;
use crate::verdict::Error;
use crate::verdict::status::Control;

/// How often a drain looks.
const DRAIN_INTERVAL: Micros = 200 * MILLISECOND;

/// The records that have leases and are named by a key alone, as a period's is not.
const LEASED: [Kind; 5] = [
    Kind::Lock,
    Kind::Semaphore,
    Kind::Ordered,
    Kind::Once,
    Kind::Latest,
];

impl Gate {
    /// Refuses new calls of a key or a guard with `suspended`, at every gate of this namespace.
    ///
    /// No step that starts after this has returned admits one. Running work goes on, and waiters
    /// keep their rank. It replaces an earlier suspension. If cancelled, it still takes effect.
    ///
    /// ```
    /// use tollgate::{Guard, Lock, Reason, Suspension, blocking::Gate};
    ///
    /// let gate = Gate::memory();
    /// let pay = Guard::builder("pay").with_lock(Lock::new(), |_| "bank").build()?;
    /// gate.suspend(Suspension::key("bank").why("their outage"))?;
    ///
    /// let error = gate.call(&pay, &()).acquire().unwrap_err();
    /// assert_eq!(error.objection().unwrap().reason(), Reason::Suspended);
    /// gate.unsuspend("bank")?;
    /// assert!(gate.call(&pay, &()).acquire().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub async fn suspend(&self, suspension: Suspension) -> Result<Control, Error> {
        let control = suspension.check(&self.scope.here().process)?;
        Ok(self.replace_control(control).await?)
    }

    /// Lifts a key's suspension, and says whether it had one. If cancelled, it still takes effect.
    pub async fn unsuspend(&self, key: &str) -> Result<bool, Error> {
        self.lift(Target::Key, key, FOREVER).await
    }

    /// Lifts a guard's suspension, and says whether it had one. If cancelled, it still takes effect.
    pub async fn unsuspend_guard(&self, name: &str) -> Result<bool, Error> {
        self.lift(Target::Guard, name, FOREVER).await
    }

    /// Bounds every caller's limit on a key, at every gate of this namespace.
    ///
    /// It keeps usage and evicts nobody, and replaces the key's last override of that kind of rule.
    /// If cancelled, it still takes effect.
    pub async fn set_override(&self, limit: Override) -> Result<Control, Error> {
        let control = limit.check(&self.scope.here().process)?;
        Ok(self.replace_control(control).await?)
    }

    /// Lifts the overrides of the key's semaphore and of its rate, and says whether it had any.
    ///
    /// If cancelled, the semaphore's may be lifted without the rate's.
    pub async fn clear_override(&self, key: &str) -> Result<bool, Error> {
        let had_slots = self.lift(Target::Semaphore, key, FOREVER).await?;
        Ok(self.lift(Target::Rate, key, FOREVER).await? || had_slots)
    }

    async fn replace_control(&self, control: CheckedControl) -> Answered<Control> {
        let set = self.set_control(control, FOREVER).await?;
        set.ok_or_else(|| Answer::Controls(Vec::new()).unexpected())
    }

    /// `None` if the control that was set at `seen_at` has ended or been replaced.
    pub(super) async fn set_control(
        &self,
        control: CheckedControl,
        seen_at: Micros,
    ) -> Answered<Option<Control>> {
        let step = Step::SetControl {
            receipt: self.scope.here().new_id(),
            id: control.id,
            terms: control.terms.encode(),
            length: control.length,
            seen_at,
        };
        let reply = self.ask(step).await?;
        let Answer::Controls(mut set) = reply.answer else {
            return Err(reply.answer.unexpected());
        };
        let set = set.pop().map(KnownControl::read).transpose()?;
        Ok(set.map(|control| Control::new(&control, reply.now)))
    }

    pub(super) async fn lift(
        &self,
        target: Target,
        name: &str,
        seen_at: Micros,
    ) -> Result<bool, Error> {
        let step = Step::LiftControl {
            receipt: self.scope.here().new_id(),
            id: control_id(target, name)?,
            seen_at,
        };
        Ok(self.ask(step).await?.answer == Answer::Found(true))
    }

    /// The controls in force whose key or guard begins with `prefix`. It reads no other state.
    ///
    /// Cancelling costs nothing.
    pub async fn controls(&self, prefix: &str) -> Result<Vec<Control>, Error> {
        let (mut controls, mut next) = self.controls_page(prefix, None, LARGEST_PAGE).await?;
        while let Some(cursor) = next {
            let page = self
                .controls_page(prefix, Some(&cursor), LARGEST_PAGE)
                .await?;
            controls.extend(page.0);
            next = page.1;
        }
        Ok(controls)
    }

    /// Also gives the cursor of the next page.
    pub(super) async fn controls_page(
        &self,
        prefix: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(Vec<Control>, Option<String>), Error> {
        let Names { names, next } = self.scan(Listing::Controls, prefix, cursor, limit).await?;
        let ids: Vec<Text> = names.into_iter().map(|name| name.key).collect();
        let mut controls = Vec::with_capacity(ids.len());
        for some_ids in ids.chunks(CONTROLS_PER_STEP) {
            let (current, now) = self.scope.here().read_controls(some_ids).await?;
            let in_force = current.iter().filter(|control| !control.has_ended());
            controls.extend(in_force.map(|control| Control::new(control, now)));
        }
        controls.retain(|control| control.name().starts_with(prefix));
        Ok((controls, next))
    }

    /// Whether the store has anything for `key` under any enforced rule: a holder, a waiter,
    /// usage, a ticket or a marker. A control on a key that has nothing is often a typing mistake.
    ///
    /// Cancelling costs nothing.
    #[doc(hidden)]
    pub async fn is_in_use(&self, key: &str) -> Result<bool, Error> {
        limits::check_key("a key", key)?;
        let kinds = LEASED.into_iter().chain([Kind::Rate]);
        let names = Vec::from_iter(kinds.map(|kind| kind.of(key)));
        if !self.inspect_all(&names).await?.is_empty() {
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
        names.retain(|name| name.kind == Kind::Claim);
        names.extend(LEASED.map(|kind| kind.of(key)));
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
