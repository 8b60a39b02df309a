//! An operator's actions on one exact target, which do nothing if that is no longer as it was seen.

use std::time::SystemTime;

use super::{Entry, Gate};
use crate::base::{MILLISECOND, Micros, RuleKind, invalid, limits};
use crate::engine::Answered;
use crate::guard::{Override, Suspension};
use crate::protocol::{Answer, Kind, Name, Step, Target, View};
use crate::rules::PAGE;
use crate::verdict::Error;
use crate::verdict::status::{Control, version_of};

/// A renewal between a look and the reset makes it look again. A key that never rests has changed.
const MOST_LOOKS: usize = 8;

/// People are shown an instant to the millisecond.
fn end_of_millisecond(seen_at: SystemTime) -> Micros {
    limits::unix_micros(seen_at) + MILLISECOND - 1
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
        let step = Step::Release {
            receipt: self.scope.here().new_id(),
            name: kind.of(key),
            force,
            holder: holder.map(Into::into),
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
            let look = Step::Inspect {
                name: name.clone(),
                rows: PAGE,
            };
            let view = match self.ask(look).await?.answer {
                Answer::Inspected(Some(view)) if version_of(name, &view) == version => view,
                _ => break,
            };
            // A rate's usage is no part of its version, and may never stand still.
            let seen = (name.kind != Kind::Rate).then_some(view);
            if self.reset_record(name.clone(), seen).await? {
                return Ok(true);
            }
        }
        Ok(false)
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

    /// As [`Gate::suspend`]. `None` if it would replace one that was set after `seen_at`.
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

    /// As [`Gate::set_override`]. `None` if it would replace one that was set after `seen_at`.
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
