//! Suspensions, overrides and cool-downs. An operator's actions are logged, quoted and escaped.

use std::time::{Duration, SystemTime};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::time::timeout;
use tollgate::operating::{Entry, Target};
use tollgate::{Gate, Override, RuleKind};

use super::operator::KEY_HAS_CHANGED;
use super::reply::{self, Problem, Reply};
use super::request::Caller;
use super::service::Service;
use crate::control_flags::{Subject, Terms};
use crate::{in_use, operations};

/// How long a reply waits to learn whether its key is in use, which may take a scan of the store.
const LONGEST_LOOK: Duration = Duration::from_secs(1);

/// `None` if the store did not say in time.
async fn is_in_use(service: &Service, key: &str) -> Option<bool> {
    let policy = service.policy();
    let look = timeout(LONGEST_LOOK, in_use::key(&service.gate, &policy, key));
    look.await.ok()?.ok()
}

fn subject(key: Option<String>, guard: Option<String>) -> Result<Subject, Problem> {
    match (key, guard) {
        (Some(key), None) => Ok(Subject::Key(key)),
        (None, Some(name)) => Ok(Subject::Guard(name)),
        _ => Err(Problem::invalid("give either key or guard")),
    }
}

const HAS_CHANGED: &str = "that control has been set, replaced or ended since it was shown";

/// When the control that the sender saw was set, as status gives it.
struct IfSetAt(SystemTime);

impl<'de> Deserialize<'de> for IfSetAt {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<IfSetAt, D::Error> {
        let instant = String::deserialize(from)?.trim().parse::<jiff::Timestamp>();
        let instant = instant.and_then(SystemTime::try_from);
        instant.map(IfSetAt).map_err(D::Error::custom)
    }
}

/// Says whether it found any of them.
async fn lift(
    gate: &Gate,
    targets: &[Target],
    name: &str,
    if_set_at: Option<IfSetAt>,
) -> Result<bool, Problem> {
    let if_set_at = if_set_at.map(|it| it.0);
    let found = gate.lift_as_seen(targets, name, if_set_at).await?;
    if !found && if_set_at.is_some() {
        return Err(Problem::changed(HAS_CHANGED));
    }
    Ok(found)
}

fn terms(for_ms: Option<u64>, why: Option<String>) -> Terms {
    let length = for_ms.map(Duration::from_millis);
    Terms { length, why }
}

/// The library's default would name the service's own process.
fn author(caller: &Caller, by: Option<String>) -> String {
    let by = by.filter(|by| !by.trim().is_empty());
    by.unwrap_or_else(|| format!("operator@{}", caller.address))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suspend {
    key: Option<String>,
    guard: Option<String>,
    for_ms: Option<u64>,
    why: Option<String>,
    by: Option<String>,
    drain_ms: Option<u64>,
    if_set_at: Option<IfSetAt>,
}

pub async fn suspend(caller: Caller<'_>, body: Suspend) -> Reply {
    let service = caller.service;
    let subject = subject(body.key, body.guard)?;
    let drain_wait = body.drain_ms.map(Duration::from_millis);
    service.limits.check_wait("drain_ms", drain_wait)?;
    if drain_wait.is_some() && matches!(subject, Subject::Guard(_)) {
        return Err(Problem::invalid("drain_ms needs a key, not a guard"));
    }
    let order = operations::suspension(&subject, terms(body.for_ms, body.why));
    let order = order.by(author(&caller, body.by));
    let if_set_at = body.if_set_at.map(|it| it.0);
    let control = service.gate.suspend_as_seen(order, if_set_at).await?;
    let control = control.ok_or_else(|| Problem::changed(HAS_CHANGED))?;
    tracing::info!("{control}");

    let (in_use, drained) = match &subject {
        Subject::Guard(name) => (in_use::guard(&service.policy(), name), None),
        Subject::Key(key) => {
            // Once the suspension is over, an idle key promises nothing.
            let wait = drain_wait.map(|wait| wait.min(control.time_left.unwrap_or(wait)));
            let drain = async { Some(drain(service, key, wait?).await) };
            tokio::join!(is_in_use(service, key), drain)
        }
    };
    reply::json(&json!({ "control": control, "in_use": in_use, "drained": drained }))
}

/// The suspension stands whatever happens here, so a store error or a shutdown is only a no.
async fn drain(service: &Service, key: &str, wait: Duration) -> bool {
    tokio::select! {
        drained = service.gate.drain(key, wait) => drained.unwrap_or(false),
        () = service.draining.cancelled() => false,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unsuspend {
    key: Option<String>,
    guard: Option<String>,
    if_set_at: Option<IfSetAt>,
}

pub async fn unsuspend(gate: &Gate, body: Unsuspend) -> Reply {
    let found = match subject(body.key, body.guard)? {
        Subject::Key(key) => {
            let found = lift(gate, &[Target::Key], &key, body.if_set_at).await?;
            tracing::info!(?key, found, "an operator unsuspended a key");
            found
        }
        Subject::Guard(guard) => {
            let found = lift(gate, &[Target::Guard], &guard, body.if_set_at).await?;
            tracing::info!(?guard, found, "an operator unsuspended a guard");
            found
        }
    };
    reply::json(&json!({ "found": found }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetOverride {
    key: String,
    limit: Value,
    #[serde(default)]
    raise: bool,
    for_ms: Option<u64>,
    why: Option<String>,
    by: Option<String>,
    if_set_at: Option<IfSetAt>,
}

pub async fn set_override(caller: Caller<'_>, body: SetOverride) -> Reply {
    let limit = match (body.limit.as_u64(), body.limit.as_str()) {
        (Some(slots), _) => Override::semaphore(&body.key, slots),
        (_, Some(text)) => Override::parse(&body.key, text)?,
        _ => {
            let detail = r#"limit must be a semaphore's, such as 5, or a rate such as "50/min""#;
            return Err(Problem::invalid(detail));
        }
    };
    let order = operations::override_with(limit, body.raise, terms(body.for_ms, body.why));
    let order = order.by(author(&caller, body.by));
    let (gate, if_set_at) = (&caller.service.gate, body.if_set_at.map(|it| it.0));
    let control = gate.override_as_seen(order, if_set_at).await?;
    let control = control.ok_or_else(|| Problem::changed(HAS_CHANGED))?;
    tracing::info!("{control}");
    let in_use = is_in_use(caller.service, &body.key).await;
    reply::json(&json!({ "control": control, "in_use": in_use }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClearOverride {
    key: String,
    rule: Option<OverriddenRule>,
    if_set_at: Option<IfSetAt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OverriddenRule {
    Semaphore,
    #[serde(alias = "rate")]
    RateLimit,
}

pub async fn clear_override(
    gate: &Gate,
    ClearOverride {
        key,
        rule,
        if_set_at,
    }: ClearOverride,
) -> Reply {
    let targets: &[Target] = match rule {
        Some(OverriddenRule::Semaphore) => &[Target::Semaphore],
        Some(OverriddenRule::RateLimit) => &[Target::Rate],
        None => &Target::OVERRIDES,
    };
    let found = lift(gate, targets, &key, if_set_at).await?;
    tracing::info!(?key, found, "an operator cleared an override");
    reply::json(&json!({ "found": found }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CoolDown {
    key: String,
    for_ms: u64,
}

pub async fn cool_down(service: &Service, CoolDown { key, for_ms }: CoolDown) -> Reply {
    let in_use = is_in_use(service, &key).await;
    let length = Duration::from_millis(for_ms);
    service.gate.cool_down(&key, length).await?;
    reply::json(&json!({ "in_use": in_use }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClearCoolDown {
    key: String,
    if_version: Option<String>,
}

pub async fn clear_cool_down(
    gate: &Gate,
    ClearCoolDown { key, if_version }: ClearCoolDown,
) -> Reply {
    if let Some(version) = if_version {
        let entry = [Entry::of_rule(RuleKind::RateLimit, &key)?];
        let current = gate.read_entries(&entry, Entry::USUAL_ROWS).await?;
        if current.iter().all(|it| it.version != version) {
            return Err(Problem::changed(KEY_HAS_CHANGED));
        }
    }
    let found = gate.clear_cool_down(&key).await?;
    tracing::info!(?key, found, "an operator cleared a cool-down");
    reply::json(&json!({ "found": found }))
}
