//! The gate's methods that take and give plain data.

use serde::Deserialize;
use serde_json::json;
use tollgate::{Paused, RuleKind, Ticket};

use crate::data::Length;
use crate::{Answer, Gate, Reply};

/// Each is the library's method of that name.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Request {
    Ping {},
    Close {},
    CoolDown {
        key: String,
        length: Length,
    },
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
}

pub(crate) async fn carry_out(gate: Gate, request: Request) -> Reply {
    let gate = gate.inner();
    let data = match request {
        Request::Ping {} => json!(gate.ping().await?),
        Request::Close {} => json!(gate.clone().close().await?),
        Request::CoolDown { key, length } => json!(gate.cool_down(&key, length.0).await?),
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
    };
    Ok(Answer::Data(data))
}
