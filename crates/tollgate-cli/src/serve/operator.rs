//! Release, skip and reset. Each action is logged, with its key quoted and escaped.

use serde::Deserialize;
use serde_json::json;
use tollgate::{Gate, RuleKind, Ticket};

use super::reply::{self, Reply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    key: String,
    #[serde(default)]
    force: bool,
}

pub async fn release(gate: &Gate, Release { key, force }: Release) -> Reply {
    let leases = if force {
        gate.force_release(&key).await?
    } else {
        gate.release(&key).await?
    };
    tracing::info!(?key, force, leases, "an operator released a key");
    reply::json(&json!({ "leases": leases }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skip {
    ticket: Ticket,
}

pub async fn skip(gate: &Gate, Skip { ticket }: Skip) -> Reply {
    let found = gate.skip(&ticket).await?;
    let (key, number) = (ticket.key(), ticket.number());
    tracing::info!(?key, number, found, "an operator skipped a ticket");
    reply::json(&json!({ "found": found }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reset {
    rule: Kind,
    key: String,
}

/// As status names them. The command's words work too.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Lock,
    Semaphore,
    #[serde(alias = "rate")]
    RateLimit,
    Period,
    #[serde(alias = "ordered")]
    OrderedLock,
    Once,
    Latest,
}

pub async fn reset(gate: &Gate, Reset { rule, key }: Reset) -> Reply {
    let rule = match rule {
        Kind::Lock => RuleKind::Lock,
        Kind::Semaphore => RuleKind::Semaphore,
        Kind::RateLimit => RuleKind::RateLimit,
        Kind::Period => RuleKind::Period,
        Kind::OrderedLock => RuleKind::OrderedLock,
        Kind::Once => RuleKind::Once,
        Kind::Latest => RuleKind::Latest,
    };
    let found = gate.reset(rule, &key).await?;
    tracing::info!(?rule, ?key, found, "an operator reset a key");
    reply::json(&json!({ "found": found }))
}
