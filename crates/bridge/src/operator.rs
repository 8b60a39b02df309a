//! The gate's methods that take and give plain data.

use serde::Deserialize;
use serde_json::json;
use tollgate::{Paused, RuleKind, Ticket};

use crate::controls::{CoolDownOrder, OverrideOrder, SuspendOrder, UnsuspendOrder};
use crate::data::{Length, Wait};
use crate::{Gate, HostAnswer, HostReply};

/// Each is the library's method of that name, or else the command's.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum GateMethod {
    Ping {},
    Close {},
    CoolDown(CoolDownOrder),
    Snooze {
        ticket: Ticket,
        delay: Length,
    },
    Line {
        ticket: Ticket,
    },
    Cancel {
        ticket: Ticket,
    },
    CancelAsFailed {
        ticket: Ticket,
    },
    CancelPaused {
        paused: Paused,
    },
    Skip {
        ticket: Ticket,
    },
    Status {
        prefix: String,
    },
    StatusPage {
        prefix: String,
        cursor: Option<String>,
        limit: usize,
    },
    Release {
        key: String,
    },
    ForceRelease {
        key: String,
    },
    Reset {
        rule: RuleKind,
        key: String,
    },
    Suspend(SuspendOrder),
    Unsuspend(UnsuspendOrder),
    SetOverride(OverrideOrder),
    ClearOverride {
        key: String,
    },
    ClearCoolDown {
        key: String,
    },
    Controls {
        prefix: String,
    },
    Drain {
        key: String,
        wait: Wait,
    },
    /// With no name, every history.
    History {
        name: Option<String>,
    },
    Overdue {},
}

pub(crate) async fn carry_out(handle: Gate, method: GateMethod) -> HostReply {
    let gate = handle.inner();
    let data = match method {
        GateMethod::Ping {} => json!(gate.ping().await?),
        GateMethod::Close {} => json!(gate.clone().close().await?),
        GateMethod::CoolDown(order) => json!(order.carry_out(&handle).await?),
        GateMethod::Snooze { ticket, delay } => json!(gate.snooze(&ticket, delay.0).await?),
        GateMethod::Line { ticket } => json!(gate.line(&ticket).await?),
        GateMethod::Cancel { ticket } => json!(gate.cancel(&ticket).await?),
        GateMethod::CancelAsFailed { ticket } => json!(gate.cancel_as_failed(&ticket).await?),
        GateMethod::CancelPaused { paused } => json!(gate.cancel_paused(&paused).await?),
        GateMethod::Skip { ticket } => json!(gate.skip(&ticket).await?),
        GateMethod::Status { prefix } => json!(gate.status(&prefix).await?),
        GateMethod::StatusPage {
            prefix,
            cursor,
            limit,
        } => json!(gate.status_page(&prefix, cursor.as_deref(), limit).await?),
        GateMethod::Release { key } => json!(gate.release(&key).await?),
        GateMethod::ForceRelease { key } => json!(gate.force_release(&key).await?),
        GateMethod::Reset { rule, key } => json!(gate.reset(rule, &key).await?),
        GateMethod::Suspend(order) => json!(order.carry_out(&handle).await?),
        GateMethod::Unsuspend(order) => json!(order.carry_out(&handle).await?),
        GateMethod::SetOverride(order) => json!(order.carry_out(&handle).await?),
        GateMethod::ClearOverride { key } => json!(gate.clear_override(&key).await?),
        GateMethod::ClearCoolDown { key } => json!(gate.clear_cool_down(&key).await?),
        GateMethod::Controls { prefix } => json!(gate.controls(&prefix).await?),
        GateMethod::Drain { key, wait } => json!(gate.drain(&key, wait.0).await?),
        GateMethod::History { name: Some(name) } => json!(gate.history(&name).await?),
        GateMethod::History { name: None } => json!(gate.histories().await?),
        GateMethod::Overdue {} => json!(handle.overdue().await?),
    };
    Ok(HostAnswer::Data(data))
}
