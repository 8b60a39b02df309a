//! Steering a running fleet: suspensions and overrides.

use std::sync::Arc;

use super::Gate;
use super::reading::LARGEST_PAGE;
use crate::base::{Micros, Text};
use crate::engine::{Answered, CONTROLS_PER_STEP};
use crate::guard::{Override, Suspension};
use crate::protocol::{Answer, KnownControl, Listing, Target};
use crate::store::Names;
use crate::verdict::Error;
use crate::verdict::status::Control;

/// With no condition on it, the store sets a control whatever was there.
fn replaced(set: Option<Control>) -> Result<Control, Error> {
    set.ok_or_else(|| Answer::Controls(Vec::new()).unexpected().into())
}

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
        replaced(self.suspend_as_seen(suspension, None).await?)
    }

    /// Lifts a key's suspension, and says whether it had one. If cancelled, it still takes effect.
    pub async fn unsuspend(&self, key: &str) -> Result<bool, Error> {
        self.lift_as_seen(&[Target::Key], key, None).await
    }

    /// Lifts a guard's suspension, and says whether it had one. If cancelled, it still takes effect.
    pub async fn unsuspend_guard(&self, name: &str) -> Result<bool, Error> {
        self.lift_as_seen(&[Target::Guard], name, None).await
    }

    /// Bounds every caller's limit on a key, at every gate of this namespace.
    ///
    /// It keeps usage and evicts nobody, and replaces the key's last override of that kind of rule.
    /// If cancelled, it still takes effect.
    pub async fn set_override(&self, limit: Override) -> Result<Control, Error> {
        replaced(self.override_as_seen(limit, None).await?)
    }

    /// Lifts the overrides of the key's semaphore and of its rate, and says whether it had any.
    ///
    /// If cancelled, the semaphore's may be lifted without the rate's.
    pub async fn clear_override(&self, key: &str) -> Result<bool, Error> {
        self.lift_as_seen(&Target::OVERRIDES, key, None).await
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
        let in_force = self.controls_in_force(&ids).await?;
        let mut controls = Vec::from_iter(in_force.iter().map(|(it, now)| Control::new(it, *now)));
        controls.retain(|control| control.name().starts_with(prefix));
        Ok((controls, next))
    }

    /// Each comes with the store's time at its reading.
    pub(super) async fn controls_in_force(
        &self,
        ids: &[Text],
    ) -> Answered<Vec<(Arc<KnownControl>, Micros)>> {
        let mut controls = Vec::new();
        for some_ids in ids.chunks(CONTROLS_PER_STEP) {
            let (current, now) = self.scope.here().read_controls(some_ids).await?;
            let in_force = current.into_iter().filter(|control| !control.has_ended());
            controls.extend(in_force.map(|control| (control, now)));
        }
        Ok(controls)
    }
}
