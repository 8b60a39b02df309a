//! Runs the scenarios through the bridge itself, as the simplest host. See their README.

mod host;
mod pattern;

use std::collections::BTreeMap;
use std::{fs, thread};

use serde_json::{Map, Value, json};
use tollgate_bridge::Gate;
use tollgate_testkit::{Postgres, Redis};

type Step = Map<String, Value>;

fn scenarios() -> BTreeMap<String, Vec<Step>> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios");
    let mut all = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|it| it == "json") {
            all.append(&mut serde_json::from_slice(&fs::read(path).unwrap()).unwrap());
        }
    }
    assert!(!all.is_empty());
    all
}

fn run_all_on(store: &str) {
    thread::scope(|threads| {
        for (number, (name, steps)) in scenarios().into_iter().enumerate() {
            let namespace = format!("scenario-{number}");
            let settings = json!({ "store": store, "namespace": namespace, "store_timeout": 60 });
            let gate = Gate::new(&settings.to_string(), None).unwrap();
            let named = thread::Builder::new().name(name);
            named
                .spawn_scoped(threads, || host::run(gate, steps))
                .unwrap();
        }
    });
}

#[test]
fn in_memory() {
    run_all_on("memory:");
}

#[test]
fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    run_all_on(&format!("sqlite:{}/state.db", folder.path().display()));
}

#[test]
fn on_redis() {
    run_all_on(&Redis::start().url());
}

#[test]
fn on_postgres() {
    run_all_on(&Postgres::start_with(&["max_connections=400"]).url());
}
