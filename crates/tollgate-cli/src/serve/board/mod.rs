//! What the dashboard shows, as JSON. These routes are no part of the API, and change with the page.
//!
//! A request reads only the keys that it shows. Whatever takes a pass over the namespace is a
//! [`Shared`] reading.

mod blockages;
mod controls;
mod guards;
mod index;
mod key;
mod rows;
mod shared;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tollgate::operating::RuleOutline;
use tollgate::status::Due;
use tollgate::{Gate, Policy};

use super::readings;
use super::reply::{self, Problem, Reply};
use super::service::Service;
use controls::Controls;
use shared::{Reading, Shared};

const PAGE_SIZE: usize = 50;

#[derive(Clone, Copy)]
pub enum View {
    Now,
    Keys,
    Key,
    Guards,
    Guard,
    Controls,
}

pub const VIEWS: &[(&str, View)] = &[
    ("/dashboard/data/now", View::Now),
    ("/dashboard/data/keys", View::Keys),
    ("/dashboard/data/key", View::Key),
    ("/dashboard/data/guards", View::Guards),
    ("/dashboard/data/guard", View::Guard),
    ("/dashboard/data/controls", View::Controls),
];

#[derive(Default)]
pub struct Board {
    controls: Shared<Controls>,
    due: Shared<Vec<Due>>,
    blockages: Shared<blockages::Blockages>,
    index: Shared<index::Index>,
    guards: Shared<Vec<guards::GuardReport>>,
    buckets: key::BucketNames,
}

impl Board {
    /// The index is left alone, since the keys that it leads to are read afresh.
    pub fn look_again(&self) {
        self.controls.look_again();
        self.due.look_again();
        self.blockages.look_again();
        self.guards.look_again();
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Query {
    name: String,
    search: String,
    blocking: bool,
    /// Every holder, waiter, ticket and bucket of a key.
    all: bool,
    /// From 0.
    page: u32,
}

impl Query {
    fn page_of<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let rest = items.into_iter().skip(self.page as usize * PAGE_SIZE);
        rest.take(PAGE_SIZE).collect()
    }

    fn paging(&self, total: usize) -> Value {
        json!({ "page": self.page, "pages": total.div_ceil(PAGE_SIZE), "total": total })
    }
}

/// One request.
struct Look<'a> {
    board: &'a Board,
    gate: &'a Gate,
    policy: Arc<Policy>,
    outline: Vec<RuleOutline>,
    controls: Arc<Controls>,
    query: Query,
}

/// How much of the namespace a view rests on, and how old that is.
fn coverage<T>(reading: Option<&Reading<T>>, counts: impl FnOnce(&T) -> (usize, usize)) -> Value {
    let (read, total) = reading.map_or((0, 0), |it| counts(&it.value));
    json!({
        "is_whole": reading.is_some_and(|it| it.is_whole),
        "age_ms": reading.map(Reading::age_ms),
        "read": read,
        "total": total,
    })
}

pub async fn show(service: &Service, view: View, query: Option<&str>) -> Reply {
    let (board, gate, policy) = (&service.board, &service.gate, service.policy());
    let query = readings::parse(query)?;
    // Shared readings alone would not show that the store has stopped answering.
    gate.ping().await.map_err(tollgate::Error::from)?;
    let controls = Controls::get(board, gate).await?;
    let look = Look {
        board,
        gate,
        outline: policy.outline(),
        policy,
        controls: controls
            .as_ref()
            .map(|it| it.value.clone())
            .unwrap_or_default(),
        query,
    };
    let body: Result<Value, Problem> = match view {
        View::Now => blockages::show(&look).await,
        View::Keys => index::show(&look).await,
        View::Key => key::show(&look).await,
        View::Guards => guards::show_all(&look).await,
        View::Guard => guards::show_one(&look).await,
        View::Controls => controls::show(&look),
    };
    reply::json(&json!({
        "store": gate.store_name(),
        "namespace": gate.namespace(),
        "controls": controls.as_ref().map(controls::summary),
        "view": body?,
    }))
}
