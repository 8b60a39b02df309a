//! Tickets. They are not signed, since the library and the command issue them too.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tollgate::{Gate, Inputs, Ticket};

use super::reply::{self, Reply};
use super::request;
use super::service::Service;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issue {
    guard: String,
    #[serde(default, deserialize_with = "request::inputs")]
    inputs: Inputs,
    request_id: Option<String>,
}

pub async fn issue(service: &Service, body: Issue) -> Reply {
    let policy = service.policy();
    let guard = request::guard(&policy, &body.guard)?;
    let ticket = match &body.request_id {
        Some(id) => service.gate.issue_once(guard, &body.inputs, id).await?,
        None => service.gate.issue(guard, &body.inputs).await?,
    };
    reply::json(&json!({ "ticket": ticket, "key": ticket.key(), "number": ticket.number() }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snooze {
    ticket: Ticket,
    delay_ms: u64,
}

pub async fn snooze(gate: &Gate, body: Snooze) -> Reply {
    let delay = Duration::from_millis(body.delay_ms);
    reply::json(&json!({ "found": gate.snooze(&body.ticket, delay).await? }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    ticket: Ticket,
    #[serde(default)]
    failed: bool,
}

pub async fn cancel(gate: &Gate, body: Cancel) -> Reply {
    let found = if body.failed {
        gate.cancel_as_failed(&body.ticket).await?
    } else {
        gate.cancel(&body.ticket).await?
    };
    reply::json(&json!({ "found": found }))
}
