//! The gate's methods that take and give plain data.

use serde::Deserialize;
use serde_json::json;
use tollgate::{Paused, RuleKind, Ticket};

use crate::controls::{CoolDownOrder, OverrideOrder, SuspendOrder, UnsuspendOrder};
use crate::data::{Length, Wait};
use crate::{Answer, Gate, Reply};

/// Each is the library's method of that name, or else the command's.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Request {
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

pub(crate) async fn carry_out(handle: Gate, request: Request) -> Reply {
    let gate = handle.inner();
    let data = match request {
        Request::Ping {} => json!(gate.ping().await?),
        Request::Close {} => json!(gate.clone().close().await?),
        Request::CoolDown(order) => json!(order.carry_out(&handle).await?),
        Request::Snooze { ticket, delay } => json!(gate.snooze(&ticket, delay.0).await?),
        Request::Line { ticket } => json!(gate.line(&ticket).await?),
        Request::Cancel { ticket } => json!(gate.cancel(&ticket).await?),
        Request::CancelAsFailed { ticket } => json!(gate.cancel_as_failed(&ticket).await?),
        Request::CancelPaused { paused } => json!(gate.cancel_paused(&paused).await?),
        Request::Skip { ticket } => json!(gate.skip(&ticket).await?),
        Request::Status { prefix } => json!(gate.status(&prefix).await?),
        Request::StatusPage {
            prefix,
            cursor,
            limit,
        } => json!(gate.status_page(&prefix, cursor.as_deref(), limit).await?),
        Request::Release { key } => json!(gate.release(&key).await?),
        Request::ForceRelease { key } => json!(gate.force_release(&key).await?),
        Request::Reset { rule, key } => json!(gate.reset(rule, &key).await?),
        Request::Suspend(order) => json!(order.carry_out(&handle).await?),
        Request::Unsuspend(order) => json!(order.carry_out(&handle).await?),
        Request::SetOverride(order) => json!(order.carry_out(&handle).await?),
        Request::ClearOverride { key } => json!(gate.clear_override(&key).await?),
        Request::ClearCoolDown { key } => json!(gate.clear_cool_down(&key).await?),
        Request::Controls { prefix } => json!(gate.controls(&prefix).await?),
        Request::Drain { key, wait } => json!(gate.drain(&key, wait.0).await?),
        Request::History { name: Some(name) } => json!(gate.history(&name).await?),
        Request::History { name: None } => json!(gate.histories().await?),
        Request::Overdue {} => json!(handle.overdue().await?),
    };
    Ok(Answer::Data(data))
}
