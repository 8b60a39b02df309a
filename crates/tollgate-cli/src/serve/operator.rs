//! Release, skip and reset. Each action is logged, with its key quoted and escaped.

use serde::Deserialize;
use serde_json::json;
use tollgate::operating::Entry;
use tollgate::status::TicketState;
use tollgate::{Gate, RuleKind, Ticket};

use super::reply::{self, Problem, Reply};
use crate::operations::{self, LeasedRule, ResetRule};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    key: String,
    rule: Option<LeasedRule>,
    holder_id: Option<String>,
    #[serde(default)]
    force: bool,
}

pub async fn release(gate: &Gate, body: Release) -> Reply {
    let Release {
        key,
        rule,
        holder_id,
        force,
    } = body;
    let leases = operations::release(gate, &key, rule, holder_id.as_deref(), force).await?;
    tracing::info!(
        ?key,
        ?rule,
        ?holder_id,
        force,
        leases,
        "an operator released a key"
    );
    if leases == 0 && holder_id.is_some() {
        return Err(Problem::changed("that holder no longer has it"));
    }
    reply::json(&json!({ "leases": leases }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Skip {
    ticket: Ticket,
    if_state: Option<SeenState>,
}

/// As status gives it. A failure in the chain is `failed` too, and the newest request `queued`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SeenState {
    Queued,
    Running,
    Paused,
    Failed,
}

pub async fn skip(gate: &Gate, Skip { ticket, if_state }: Skip) -> Reply {
    if if_state.is_some() && state_of(gate, &ticket).await? != if_state {
        return Err(Problem::changed(
            "the ticket has moved on since it was shown",
        ));
    }
    let found = gate.skip(&ticket).await?;
    let (key, number) = (ticket.key(), ticket.number());
    tracing::info!(?key, number, found, "an operator skipped a ticket");
    reply::json(&json!({ "found": found }))
}

async fn state_of(gate: &Gate, ticket: &Ticket) -> Result<Option<SeenState>, Problem> {
    let entry = [Entry::of_rule(ticket.rule(), ticket.key())?];
    let Some(key) = gate.read_entries(&entry, Entry::MOST_ROWS).await?.pop() else {
        return Ok(None);
    };
    Ok(match (&key.ordered_lock, &key.latest) {
        (Some(line), _) if line.failed.contains(ticket) => Some(SeenState::Failed),
        (Some(line), _) => {
            let queued = line.tickets.iter().find(|it| it.ticket == *ticket);
            queued.map(|it| match it.state {
                TicketState::Running => SeenState::Running,
                TicketState::Paused => SeenState::Paused,
                TicketState::Failed => SeenState::Failed,
                _ => SeenState::Queued,
            })
        }
        (_, Some(latest)) if latest.newest.as_ref() == Some(ticket) => Some(SeenState::Queued),
        _ => None,
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reset {
    rule: ResetRule,
    key: String,
    bucket: Option<String>,
    if_version: Option<String>,
}

pub async fn reset(gate: &Gate, body: Reset) -> Reply {
    let (rule, key) = (RuleKind::from(body.rule), &body.key);
    let (bucket, version) = (body.bucket.as_deref(), body.if_version.as_deref());
    let found = operations::ResetOrder::new(rule, key, bucket, version)?
        .run(gate)
        .await?;
    tracing::info!(?rule, ?key, ?bucket, found, "an operator reset a key");
    if !found && version.is_some() {
        return Err(Problem::changed(KEY_HAS_CHANGED));
    }
    reply::json(&json!({ "found": found }))
}

pub const KEY_HAS_CHANGED: &str = "the key has changed since it was shown";
