//! Suspensions and overrides, as a host orders them.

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

/// The control is in force by now, so a store error here must not look as if it were not.
async fn warn_if_unused(gate: &Gate, control: &Control) {
    if let Some(key) = &control.key
        && !gate.has_named_limit(key)
        && let Ok(false) = gate.inner().is_in_use(key).await
    {
        tracing::warn!(
            key,
            "the control is set, but nothing is using its key; check the spelling"
        );
    }
}
