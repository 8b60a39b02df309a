//! The controls in force, which every view shows.

use std::collections::HashSet;

use pollster::block_on;
use serde_json::{Value, json};
use tollgate::Gate;
use tollgate::status::{Control, ControlKind};

use super::shared::Reading;
use super::{Board, Look};
use crate::serve::reply::Problem;
use crate::survey::Search;

const IN_SUMMARY: usize = 3;

#[derive(Default)]
pub struct Controls {
    /// Suspensions come first, since there may be an override for every tenant. Then the newest.
    all: Vec<Control>,
    suspended_keys: HashSet<String>,
}

impl Controls {
    pub async fn get(board: &Board, gate: &Gate) -> Result<Option<Reading<Controls>>, Problem> {
        let gate = gate.clone();
        let reading = board.controls.get(move |_| {
            let mut controls = Controls {
                all: block_on(gate.controls(""))?,
                suspended_keys: HashSet::new(),
            };
            let order = |it: &Control| {
                (
                    it.kind != ControlKind::Suspension,
                    std::cmp::Reverse(it.set_at),
                )
            };
            controls.all.sort_by_key(order);
            let suspensions = controls.suspensions().iter();
            controls.suspended_keys = suspensions.filter_map(|it| it.key.clone()).collect();
            Ok(controls)
        });
        reading.await
    }

    pub fn suspensions(&self) -> &[Control] {
        &self.all[..self
            .all
            .partition_point(|it| it.kind == ControlKind::Suspension)]
    }

    pub fn suspends(&self, key: &str) -> bool {
        self.suspended_keys.contains(key)
    }

    pub fn on_key(&self, key: &str) -> impl Iterator<Item = &Control> {
        self.all
            .iter()
            .filter(move |it| it.key.as_deref() == Some(key))
    }

    pub fn on_guard(&self, name: &str) -> Option<&Control> {
        self.suspensions()
            .iter()
            .find(|it| it.guard.as_deref() == Some(name))
    }

    pub fn found_by(&self, search: &Search) -> Vec<&Control> {
        let found = self.all.iter().filter(|it| search.finds_name(it.name()));
        found.collect()
    }
}

pub fn summary(reading: &Reading<Controls>) -> Value {
    let (all, suspensions) = (&reading.value.all, reading.value.suspensions().len());
    json!({
        "suspensions": suspensions,
        "overrides": all.len() - suspensions,
        "first": all[..all.len().min(IN_SUMMARY)],
        "age_ms": reading.age_ms(),
    })
}

pub fn show(look: &Look) -> Result<Value, Problem> {
    let found = look
        .controls
        .found_by(&Search::new(&look.query.search, &look.policy)?);
    Ok(json!({ "paging": look.query.paging(found.len()), "controls": look.query.page_of(found) }))
}
