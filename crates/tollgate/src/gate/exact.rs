//! An operator's actions on one exact target, which do nothing if that is no longer as it was seen.

use std::time::SystemTime;

use super::{Entry, Gate};
use crate::base::{MILLISECOND, Micros, RuleKind, invalid, limits};
use crate::engine::Answered;
use crate::guard::{CheckedControl, Override, Suspension, control_id};
use crate::protocol::{Answer, Kind, KnownControl, Name, Step, Target, View};
use crate::rules::PAGE;
use crate::verdict::Error;
use crate::verdict::status::{Control, lease_named, version_of};

/// A renewal between a look and the reset makes it look again. A key that never rests has changed.
const MOST_LOOKS: usize = 8;

/// People are shown an instant to the millisecond. The epoch says that they saw no control.
fn end_of_millisecond(seen_at: Option<SystemTime>) -> Micros {
    match seen_at.map(limits::unix_micros) {
        None => limits::FOREVER,
        Some(..=0) => 0,
        Some(instant) => instant + MILLISECOND - 1,
    }
}

#[doc(hidden)]
impl Gate {
    /// As [`Gate::release`], but only of the `rule` and of the holder with this id, if
    /// they are given. An exclusive lock's holder loses the leases that it has re-entered too.
    pub async fn release_exactly(
        &self,
        rule: Option<RuleKind>,
        key: &str,
        holder_id: Option<&str>,
        force: bool,
    ) -> Result<u64, Error> {
        limits::check_key("a key", key)?;
        holder_id.map_or(Ok(()), |id| limits::check_key("a holder's id", id))?;
        let kinds: &[Kind] = match rule {
            None => &[Kind::Lock, Kind::Semaphore],
            Some(RuleKind::Lock) => &[Kind::Lock],
            Some(RuleKind::Semaphore) => &[Kind::Semaphore],
            Some(_) => Err(invalid!("only a lock or a semaphore can be released"))?,
        };
        let holder = match holder_id.map(lease_named) {
            Some(None) => return Ok(0),
            lease => lease.flatten(),
        };
        let mut leases = 0;
        for kind in kinds {
            let step = Step::Release {
                receipt: self.scope.here().new_id(),
                name: kind.of(key),
                force,
                holder: holder.clone(),
            };
            match self.ask(step).await?.answer {
                Answer::Released(count) => leases += count as u64,
                answer => return Err(answer.unexpected().into()),
            }
        }
        Ok(leases)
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

    /// As [`Gate::suspend`]. With a `seen_at`, `None` unless what it replaces was set then.
    pub async fn suspend_as_seen(
        &self,
        suspension: Suspension,
        seen_at: Option<SystemTime>,
    ) -> Result<Option<Control>, Error> {
        let control = suspension.check(&self.scope.here().process)?;
        self.set_control(control, seen_at).await
    }

    /// As [`Gate::set_override`]. With a `seen_at`, `None` unless what it replaces was set then.
    pub async fn override_as_seen(
        &self,
        limit: Override,
        seen_at: Option<SystemTime>,
    ) -> Result<Option<Control>, Error> {
        let control = limit.check(&self.scope.here().process)?;
        self.set_control(control, seen_at).await
    }

    async fn set_control(
        &self,
        control: CheckedControl,
        seen_at: Option<SystemTime>,
    ) -> Result<Option<Control>, Error> {
        let step = Step::SetControl {
            receipt: self.scope.here().new_id(),
            id: control.id,
            terms: control.terms.encode(),
            length: control.length,
            seen_at: end_of_millisecond(seen_at),
        };
        let reply = self.ask(step).await?;
        let Answer::Controls(mut set) = reply.answer else {
            return Err(reply.answer.unexpected().into());
        };
        let set = set.pop().map(KnownControl::read).transpose()?;
        Ok(set.map(|control| Control::new(&control, reply.now)))
    }

    /// Lifts each target's control, unless it was set after `seen_at`. Says whether it lifted any.
    pub async fn lift_as_seen(
        &self,
        targets: &[Target],
        name: &str,
        seen_at: Option<SystemTime>,
    ) -> Result<bool, Error> {
        let mut found = false;
        for target in targets {
            let step = Step::LiftControl {
                receipt: self.scope.here().new_id(),
                id: control_id(*target, name)?,
                seen_at: end_of_millisecond(seen_at),
            };
            found |= self.ask(step).await?.answer == Answer::Found(true);
        }
        Ok(found)
    }
}
