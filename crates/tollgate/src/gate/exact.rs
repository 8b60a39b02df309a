//! An operator's actions on one exact target, which do nothing if that is no longer as it was seen.

use std::time::SystemTime;

use super::{Entry, Gate};
use crate::base::{MILLISECOND, Micros, RuleKind, invalid, limits};
use crate::engine::Answered;
use crate::guard::{Override, Suspension};
use crate::protocol::{Answer, Kind, Name, Step, Target, View};
use crate::rules::PAGE;
use crate::verdict::Error;
use crate::verdict::status::{Control, lease_named, version_of};

/// A renewal between a look and the reset makes it look again. A key that never rests has changed.
const MOST_LOOKS: usize = 8;

/// People are shown an instant to the millisecond. The epoch says that they saw no control.
fn end_of_millisecond(seen_at: SystemTime) -> Micros {
    match limits::unix_micros(seen_at) {
        ..=0 => 0,
        instant => instant + MILLISECOND - 1,
    }
}

#[doc(hidden)]
impl Gate {
    /// As [`Gate::release`], for one of the two rules, and only for the `holder` with this id if
    /// one is given. An exclusive lock's holder loses the leases that it has re-entered too.
    pub async fn release_exactly(
        &self,
        rule: RuleKind,
        key: &str,
        holder: Option<&str>,
        force: bool,
    ) -> Result<u64, Error> {
        limits::check_key("a key", key)?;
        holder.map_or(Ok(()), |id| limits::check_key("a holder's id", id))?;
        let kind = match rule {
            RuleKind::Lock => Kind::Lock,
            RuleKind::Semaphore => Kind::Semaphore,
            _ => Err(invalid!("only a lock or a semaphore can be released"))?,
        };
        let holder = match holder.map(lease_named) {
            Some(None) => return Ok(0),
            lease => lease.flatten(),
        };
        let step = Step::Release {
            receipt: self.scope.here().new_id(),
            name: kind.of(key),
            force,
            holder,
        };
        match self.ask(step).await?.answer {
            Answer::Released(count) => Ok(count as u64),
            answer => Err(answer.unexpected().into()),
        }
    }

    /// Resets each of the `entries`, or with a `version` only the one that still has it. Says
    /// whether it found any.
    pub async fn reset_exactly(
        &self,
        entries: &[Entry],
        version: Option<&str>,
    ) -> Result<bool, Error> {
        let mut found = false;
        for Entry(name) in entries {
            found |= match version {
                Some(version) => self.reset_version(name, version).await?,
                None => self.reset_record(name.clone(), None).await?,
            };
        }
        Ok(found)
    }

    async fn reset_version(&self, name: &Name, version: &str) -> Answered<bool> {
        for _ in 0..MOST_LOOKS {
            let Some(view) = self.view_with_version(name, version).await? else {
                break;
            };
            // A rate's usage is no part of its version, and may never stand still.
            let seen = (name.kind != Kind::Rate).then_some(view);
            if self.reset_record(name.clone(), seen).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A page of the record, if it still has that version.
    async fn view_with_version(&self, name: &Name, version: &str) -> Answered<Option<Box<View>>> {
        let look = async |rows| {
            let name = name.clone();
            self.ask(Step::Inspect { name, rows })
                .await
                .map(|it| match it.answer {
                    Answer::Inspected(view) => view,
                    _ => None,
                })
        };
        let Some(page) = look(PAGE).await? else {
            return Ok(None);
        };
        let mut has_version = version_of(name, &page) == version;
        if !has_version && page.holder_count > PAGE as i64 {
            let whole = look(Entry::MOST_ROWS).await?;
            has_version = whole.is_some_and(|whole| version_of(name, &whole) == version);
        }
        Ok(has_version.then_some(page))
    }

    pub(super) async fn reset_record(&self, name: Name, seen: Option<Box<View>>) -> Answered<bool> {
        let receipt = self.scope.here().new_id();
        let step = Step::Reset {
            receipt,
            name,
            seen,
        };
        Ok(self.ask(step).await?.answer == Answer::Found(true))
    }

    /// As [`Gate::suspend`]. `None` unless what it replaces is what was set at `seen_at`.
    pub async fn suspend_as_seen(
        &self,
        suspension: Suspension,
        seen_at: SystemTime,
    ) -> Result<Option<Control>, Error> {
        let control = suspension.check(&self.scope.here().process)?;
        Ok(self
            .set_control(control, end_of_millisecond(seen_at))
            .await?)
    }

    /// As [`Gate::set_override`]. `None` unless what it replaces is what was set at `seen_at`.
    pub async fn override_as_seen(
        &self,
        limit: Override,
        seen_at: SystemTime,
    ) -> Result<Option<Control>, Error> {
        let control = limit.check(&self.scope.here().process)?;
        Ok(self
            .set_control(control, end_of_millisecond(seen_at))
            .await?)
    }

    /// Lifts one control, unless it was set after `seen_at`, and says whether it did.
    pub async fn lift_as_seen(
        &self,
        target: Target,
        name: &str,
        seen_at: Option<SystemTime>,
    ) -> Result<bool, Error> {
        let seen_at = seen_at.map_or(limits::FOREVER, end_of_millisecond);
        self.lift(target, name, seen_at).await
    }
}
