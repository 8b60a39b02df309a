//! The dashboard and `tollgate status` on a namespace of 200,000 rate keys and one halted line.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::commands;
use crate::compare::{Pairs, Result, Round, Row, check_admitted, interleave, within_budget};
use crate::service::Service;
use crate::stores::{Kind, Store};

pub const ROWS: &[Row] = &[
    within_budget("survey-memory", "ms", || dashboard(Kind::Memory)),
    within_budget("survey-sqlite", "ms", || dashboard(Kind::Sqlite)),
    within_budget("survey-redis", "ms", || dashboard(Kind::Redis)),
    within_budget("survey-postgres", "ms", || dashboard(Kind::Postgres)),
    within_budget("survey-status-sqlite", "MB", || status(Kind::Sqlite)),
    within_budget("survey-status-redis", "MB", || status(Kind::Redis)),
    within_budget("survey-status-postgres", "MB", || status(Kind::Postgres)),
];

const KEYS: usize = 200_000;
const KEYS_PER_CALL: usize = 25;

/// The service has yet to be asked for any view.
fn filled(store: &Store) -> Result<Service> {
    let rate = |index| format!("{{ key = 'user:{{call}}:{index}', limits = '9/year' }}");
    let rates = Vec::from_iter((0..KEYS_PER_CALL).map(rate)).join(", ");
    let line = "guards.ledger.ordered_lock = { key = 'account', halt = true }";
    let policy = format!("guards.fill.rate_limit = [{rates}]\n{line}");
    let service = Service::start_on(&store.url, &policy)?;
    let post = |action, body| service.post(action, &body)?.json();
    for call in 0..KEYS / KEYS_PER_CALL {
        post(
            "admit",
            json!({ "guard": "fill", "inputs": { "call": call } }),
        )?;
    }
    let ticket = post("tickets", json!({ "guard": "ledger" }))?["ticket"].take();
    let permit = post("admit", json!({ "guard": "ledger", "ticket": ticket }))?["permit"].take();
    post("finish", json!({ "permit": permit, "outcome": "failure" }))?;
    Ok(service)
}

/// Asks until the view rests on the whole namespace, and gives it with the milliseconds that took.
fn whole_view(service: &Service, path: &str) -> Result<(Value, f64)> {
    let (start, line) = (Instant::now(), format!("GET /dashboard/data/{path}"));
    loop {
        let view = service.send(&line, "")?.json()?["view"].take();
        if view["coverage"]["is_whole"] == true {
            return Ok((view, start.elapsed().as_secs_f64() * 1e3));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A refresh of what is wrong now, as ten tabs would ask for it.
fn dashboard(kind: Kind) -> Result<Pairs> {
    let store = Store::start(kind)?;
    let service = filled(&store)?;
    let (_, first_look) = whole_view(&service, "now")?;
    let (_, first_search) = whole_view(&service, "keys?search=:4242:")?;
    let (found, next_search) = whole_view(&service, "keys?search=:4243:")?;
    check_admitted(usize::from(found["paging"]["total"] == KEYS_PER_CALL), 1)?;

    let refresh = || {
        std::thread::sleep(Duration::from_millis(100));
        let (view, millis) = whole_view(&service, "now")?;
        check_admitted(usize::from(view["totals"]["halted"] == 1), 1)?;
        Ok(Round {
            cost: millis,
            latencies: vec![Duration::from_secs_f64(millis / 1e3)],
        })
    };
    let mut pairs = interleave(101, refresh, || Ok(Round::costing(20.0)))?;
    pairs.note = format!(
        "first look {first_look:.0} ms; first search {first_search:.0} ms, then {next_search:.0} ms"
    );
    Ok(pairs)
}

/// The most memory that the command takes to print every key.
fn status(kind: Kind) -> Result<Pairs> {
    let store = Store::start(kind)?;
    drop(filled(&store)?);
    let mut seconds = 0.0;
    let print_all = || {
        let mut command = Command::new(commands::shipped()?);
        command.args(["status", "--store", &store.url]);
        let (start, mut child) = (Instant::now(), command.stdout(Stdio::piped()).spawn()?);
        let mut output = child.stdout.take().ok_or("no stdout")?;
        let (mut part, mut rows, mut peak) = (vec![0; 1 << 16], 0, 0.0);
        while let length @ 1.. = output.read(&mut part)? {
            rows += part[..length].iter().filter(|byte| **byte == b'\n').count();
            peak = peak_megabytes(child.id()).unwrap_or(peak);
        }
        check_admitted(usize::from(child.wait()?.success() && rows > KEYS), 1)?;
        seconds = start.elapsed().as_secs_f64();
        Ok(Round::costing(peak))
    };
    let mut pairs = interleave(1, print_all, || Ok(Round::costing(50.0)))?;
    pairs.note = format!("in {seconds:.1} s");
    Ok(pairs)
}

/// `None` once the process has ended.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
