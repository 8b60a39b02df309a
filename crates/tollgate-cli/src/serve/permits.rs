//! What a client does with its permit.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tollgate::{InvalidInput, PermitToken};

use super::reply::{self, Reply};
use super::request::Caller;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Renew {
    permit: String,
}

pub async fn renew(caller: Caller<'_>, body: Renew) -> Reply {
    let permit: PermitToken = caller.verify(&body.permit)?;
    let ttl = permit.renew(&caller.service.gate).await?;
    reply::json(&json!({ "ttl_ms": ttl.map(|ttl| ttl.as_millis() as u64) }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settle {
    permit: String,
    key: String,
    actual: u64,
}

pub async fn settle(caller: Caller<'_>, body: Settle) -> Reply {
    let permit: PermitToken = caller.verify(&body.permit)?;
    let gate = &caller.service.gate;
    permit.settle(gate, &body.key, body.actual).await?;
    reply::json(&json!({}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinishBody {
    permit: String,
    outcome: Ending,
    result: Option<String>,
    exit_code: Option<i32>,
    note: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Success,
    Failure,
    Retry,
}

pub async fn finish(caller: Caller<'_>, body: FinishBody) -> Reply {
    let permit: PermitToken = caller.verify(&body.permit)?;
    add_remarks(&permit, body.exit_code, body.note)?;
    if let Some(result) = &body.result {
        permit.set_result(result.as_bytes());
    }
    let gate = &caller.service.gate;
    let loss = match body.outcome {
        Ending::Success => permit.succeed(gate).await?,
        Ending::Failure => permit.fail(gate).await?,
        Ending::Retry => permit.retry(gate).await?,
    };
    reply::json(&json!({ "lease_lost": loss.is_some() }))
}

/// For the run's history. An empty note is none, as an empty label is.
fn add_remarks(
    permit: &PermitToken,
    exit_code: Option<i32>,
    note: Option<String>,
) -> Result<(), InvalidInput> {
    if let Some(code) = exit_code {
        permit.set_exit_code(code);
    }
    match note.as_deref() {
        None | Some("") => Ok(()),
        Some(note) => permit.set_note(note),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    permit: String,
    max_ms: u64,
    exit_code: Option<i32>,
    note: Option<String>,
}

pub async fn pause(caller: Caller<'_>, body: Pause) -> Reply {
    let permit: PermitToken = caller.verify(&body.permit)?;
    add_remarks(&permit, body.exit_code, body.note)?;
    let max = Duration::from_millis(body.max_ms);
    let paused = permit.pause(&caller.service.gate, max).await?;
    reply::json(&json!({ "paused": caller.sign(&paused) }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CancelPaused {
    paused: String,
}

pub async fn cancel_paused(caller: Caller<'_>, body: CancelPaused) -> Reply {
    let paused = caller.verify(&body.paused)?;
    let found = caller.service.gate.cancel_paused(&paused).await?;
    reply::json(&json!({ "found": found }))
}
