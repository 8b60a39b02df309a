//! What a client may read: status, controls, history and overdue periods.

use hyper::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tollgate::Gate;
use tollgate::operating::Entry;

use super::reply::{self, Problem, Reply};
use super::service::Service;
use crate::survey::{DueReport, Filter, NOTHING_DUE, Search};

const LARGEST_LIMIT: usize = 1_000;

pub fn parse<T: DeserializeOwned>(query: Option<&str>) -> Result<T, Problem> {
    serde_urlencoded::from_str(query.unwrap_or_default())
        .map_err(|error| Problem::invalid(format!("the query: {error}")))
}

fn limit(text: Option<String>, default: usize) -> Result<usize, Problem> {
    let limit = text.map_or(Some(default), |text| text.parse().ok());
    let limit = limit.filter(|limit| (1..=LARGEST_LIMIT).contains(limit));
    limit.ok_or_else(|| Problem::invalid("limit must be from 1 to 1000"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StatusQuery {
    #[serde(default)]
    prefix: String,
    cursor: Option<String>,
    limit: Option<String>,
    #[serde(default)]
    search: String,
    #[serde(default)]
    blocking: bool,
}

pub async fn status(service: &Service, query: Option<&str>) -> Reply {
    let page: StatusQuery = parse(query)?;
    let limit = limit(page.limit, 100)?;
    let cursor = page.cursor.as_deref().filter(|cursor| !cursor.is_empty());
    let filter = Filter {
        search: Search::new(&page.search, &service.policy())?,
        blocking: page.blocking,
    };
    let gate = &service.gate;
    let (mut status, entries) = gate
        .status_page_and_entries(&page.prefix, cursor, limit)
        .await?;
    status.controls.retain(|it| filter.keeps_control(it));
    status.observed.retain(|it| filter.keeps_observed(it));
    let keys = filter.keys(gate.read_entries(&entries, Entry::USUAL_ROWS).await?);

    let mut page = json!(status);
    page["keys"] = json!(keys);
    reply::json(&page)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ControlsQuery {
    #[serde(default)]
    prefix: String,
}

pub async fn controls(gate: &Gate, query: Option<&str>) -> Reply {
    let ControlsQuery { prefix } = parse(query)?;
    reply::json(&json!({ "controls": gate.controls(&prefix).await? }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HistoryQuery {
    name: Option<String>,
    limit: Option<String>,
}

pub async fn history(gate: &Gate, query: Option<&str>) -> Reply {
    let query: HistoryQuery = parse(query)?;
    // No one history is longer than this.
    let limit = limit(query.limit, LARGEST_LIMIT)?;
    let mut runs = match &query.name {
        Some(name) => gate.history(name).await?,
        None => gate.histories().await?,
    };
    runs.truncate(limit);
    reply::json(&json!({ "runs": runs }))
}

/// It has no fields, so that a filter is refused rather than ignored.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OverdueQuery {}

pub async fn overdue(service: &Service, query: Option<&str>) -> Reply {
    let OverdueQuery {} = parse(query)?;
    match DueReport::of(service.policy().due(&service.gate).await?) {
        Some(report) => reply::json(&report),
        None => Err(Problem::new(
            StatusCode::NOT_FOUND,
            "nothing_due",
            NOTHING_DUE,
        )),
    }
}
