//! What the two builds must agree on. Each scenario runs with either of them as `first`.

mod lines;
mod locks;
mod new_requests;
mod new_rules;
mod operator;
mod pauses;
mod periods;
mod permits;
mod quotas;
mod races;
mod requests;
mod steering;
mod tickets;
mod upgrade;

use serde_json::{Value, json};

use crate::host::Host;
use crate::json::number;

/// The bucket of the guard `everything`, as flags.
const PERIOD_OF_EVERYTHING: &str = "--period all:period=month --period-at 2026-05";

fn lock(key: &str) -> Value {
    json!({ "guard": "lock", "inputs": { "key": key } })
}

fn quotas(cost: u64) -> Value {
    json!({ "guard": "quotas", "inputs": { "cost": cost } })
}

/// A call of the guard that has every kind of rule, with a new ticket from `issuer`.
fn everything(issuer: &Host) -> Value {
    json!({ "guard": "everything", "ticket": issuer.tollgate("ticket --guard everything") })
}

fn with(mut call: Value, field: &str, value: impl Into<Value>) -> Value {
    call[field] = value.into();
    call
}

/// What is left in each window of the rate limits whose keys begin with `prefix`.
fn remaining(host: &Host, prefix: &str) -> Vec<u64> {
    let rows = host.status(prefix);
    let rows = rows.as_array().unwrap().iter();
    let windows = rows.flat_map(|row| row["rate_limit"]["windows"].as_array().unwrap());
    Vec::from_iter(windows.map(|window| number(&window["remaining"])))
}
