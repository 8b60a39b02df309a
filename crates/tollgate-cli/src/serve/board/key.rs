//! All that is known of one key.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pollster::block_on;
use serde_json::{Value, json};
use tollgate::operating::Entry;

use super::Look;
use super::shared::{Reading, Shared};
use crate::serve::lock;
use crate::serve::reply::Problem;

/// How many of each list are shown until the reader asks for all.
const FIRST_SHOWN: usize = 100;

const MOST_KEYS_WATCHED: usize = 64;

/// The buckets of the keys that tabs are open on. On Redis, it takes a scan to find them.
#[derive(Default)]
pub struct BucketNames(Mutex<HashMap<String, Arc<Shared<Vec<Entry>>>>>);

async fn bucket_names(look: &Look<'_>, key: &str) -> Result<Option<Reading<Vec<Entry>>>, Problem> {
    let shared = {
        let mut by_key = lock(&look.board.buckets.0);
        if by_key.len() >= MOST_KEYS_WATCHED && !by_key.contains_key(key) {
            by_key.clear();
        }
        by_key.entry(key.to_owned()).or_default().clone()
    };
    let (gate, key) = (look.gate.clone(), key.to_owned());
    shared
        .get(move |_| block_on(gate.bucket_entries(&key)))
        .await
}

pub(super) async fn show(look: &Look<'_>) -> Result<Value, Problem> {
    let key = &look.query.name;
    let depth = if look.query.all {
        Entry::MOST_ROWS
    } else {
        FIRST_SHOWN
    };
    let entries = Entry::all_of(key)?;
    let buckets = bucket_names(look, key).await?;
    let known = buckets.as_ref().map_or(&[][..], |it| &it.value);

    let mut rows = look.rows_of(&entries, depth).await?;
    rows.extend(look.period_row(key, known, depth, depth).await?);
    rows.sort_by_key(|row| row.diagnosis.tone);
    let uses = look.outline.iter().filter(|it| it.covers(it.rule, key));
    // A guard whose key is any text at all concerns this one only if it has state under that rule.
    let uses = uses.filter(|it| {
        let is_any_text = it.pattern.starts_with('{') && it.pattern.ends_with('}');
        !is_any_text || rows.iter().any(|row| row.rule == it.rule)
    });
    let uses = uses.map(|it| {
        let suspension = look.controls.on_guard(&it.guard);
        json!({ "guard": it.guard, "rule": it.rule, "terms": it.terms, "suspension": suspension })
    });
    Ok(json!({
        "key": key,
        "uses": Vec::from_iter(uses),
        "rows": rows,
        "observed": look.gate.read_observed(&entries).await?,
        "controls": Vec::from_iter(look.controls.on_key(key)),
        "has_read_buckets": buckets.is_some(),
        "has_more_buckets": known.len() > depth,
    }))
}
