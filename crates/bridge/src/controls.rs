//! Suspensions, overrides and cool-downs, as a host orders them.

use serde::Deserialize;
use serde_json::Value;
use tollgate::status::Control;
use tollgate::{Override, Suspension};

use crate::data::Length;
use crate::{Failure, Gate};

const KEY_OR_GUARD: &str = "give either a key or a guard";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SuspendOrder {
    key: Option<String>,
    guard: Option<String>,
    lasting: Option<Length>,
    why: Option<String>,
    by: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct UnsuspendOrder {
    key: Option<String>,
    guard: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OverrideOrder {
    key: String,
    /// A number or `"5"` for a semaphore, or text such as `"50/min"` for a rate.
    limit: Value,
    #[serde(default)]
    raise: bool,
    lasting: Option<Length>,
    why: Option<String>,
    by: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CoolDownOrder {
    key: String,
    length: Length,
}

impl SuspendOrder {
    pub async fn carry_out(self, gate: &Gate) -> Result<Control, Failure> {
        let mut suspension = match (self.key, self.guard) {
            (Some(key), None) => Suspension::key(key),
            (None, Some(guard)) => Suspension::guard(guard),
            _ => return Err(Failure::invalid(KEY_OR_GUARD)),
        };
        if let Some(Length(length)) = self.lasting {
            suspension = suspension.lasting(length);
        }
        let (why, by) = (self.why.unwrap_or_default(), self.by.unwrap_or_default());
        let control = gate.inner().suspend(suspension.why(why).by(by)).await?;
        warn_if_unused(gate, &control).await;
        Ok(control)
    }
}

impl UnsuspendOrder {
    pub async fn carry_out(self, gate: &Gate) -> Result<bool, Failure> {
        match (self.key, self.guard) {
            (Some(key), None) => Ok(gate.inner().unsuspend(&key).await?),
            (None, Some(guard)) => Ok(gate.inner().unsuspend_guard(&guard).await?),
            _ => Err(Failure::invalid(KEY_OR_GUARD)),
        }
    }
}

impl OverrideOrder {
    pub async fn carry_out(self, gate: &Gate) -> Result<Control, Failure> {
        let limit = match &self.limit {
            Value::String(text) => Override::parse(self.key, text).map_err(|it| it.to_string()),
            other => match other.as_u64() {
                Some(slots) => Ok(Override::semaphore(self.key, slots)),
                None => Err("expected a number of slots, or text such as \"50/min\"".into()),
            },
        };
        let mut limit = limit.map_err(|cause| Failure::invalid(format!("limit: {cause}")))?;
        limit = limit.raise(self.raise);
        if let Some(Length(length)) = self.lasting {
            limit = limit.lasting(length);
        }
        let (why, by) = (self.why.unwrap_or_default(), self.by.unwrap_or_default());
        let control = gate.inner().set_override(limit.why(why).by(by)).await?;
        warn_if_unused(gate, &control).await;
        Ok(control)
    }
}

impl CoolDownOrder {
    pub async fn carry_out(self, gate: &Gate) -> Result<(), Failure> {
        let key = &self.key;
        // Asked first, since a cool-down counts as a use itself. A worker that has met a 429 on
        // its own guard's key must not wait for that, which may scan the store.
        let is_mistyped = !gate.could_have_rate_key(key) && is_unused(gate, key).await;
        gate.inner().cool_down(key, self.length.0).await?;
        if is_mistyped {
            warn_of_unused(key);
        }
        Ok(())
    }
}

async fn warn_if_unused(gate: &Gate, control: &Control) {
    if let Some(key) = &control.key
        && is_unused(gate, key).await
    {
        warn_of_unused(key);
    }
}

/// A store error is no, since it must neither stop an order nor look as if that had failed.
async fn is_unused(gate: &Gate, key: &str) -> bool {
    !gate.names_key(key) && matches!(gate.inner().is_in_use(key).await, Ok(false))
}

fn warn_of_unused(key: &str) {
    tracing::warn!(
        key,
        "the order is in force, but nothing is using its key; check the spelling"
    );
}
