//! Calls that use nothing new, beside the same calls on an earlier revision.
//!
//! That is release 0.1, or the one that `TOLLGATE_BENCH_BASELINE` names.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tollgate_testkit::Proxy;

use crate::commands::{self, run_with, time_runs};
use crate::compare::{Pairs, Result, Round, Row, Target, interleave};
use crate::stores::Kind::{self, Memory, Postgres, Redis, Sqlite};
use crate::stores::Store;

const fn row(name: &'static str, run: fn() -> Result<Pairs>) -> Row {
    Row {
        name,
        beside: "the earlier revision",
        unit: "µs",
        target: Target::CostAtMost(1.05),
        run,
    }
}

pub const ROWS: &[Row] = &[
    row("baseline-memory-rate", || calls(Memory, "rate", 1, 300_000)),
    row("baseline-memory-mix", || calls(Memory, "mix", 1, 3_000)),
    row("baseline-memory-line", || calls(Memory, "line", 500, 1)),
    row("baseline-sqlite-lock", || calls(Sqlite, "lock", 1, 300)),
    row("baseline-sqlite-line", || calls(Sqlite, "line", 300, 1)),
    row("baseline-redis-lock", || calls(Redis, "lock", 1, 300)),
    row("baseline-redis-mix", || calls(Redis, "mix", 1, 300)),
    row("baseline-redis-mix-64", || calls(Redis, "mix", 64, 20)),
    row("baseline-redis-line", || calls(Redis, "line", 300, 1)),
    row("baseline-postgres-mix", || calls(Postgres, "mix", 1, 40)),
    row("baseline-postgres-mix-64", || calls(Postgres, "mix", 64, 8)),
    row("baseline-postgres-line", || calls(Postgres, "line", 60, 1)),
    row("baseline-command-shipped", || runs(&commands::shipped()?)),
    row("baseline-command-cargo", || runs(&build("tollgate", None)?)),
];

const PAIRS: usize = 61;

/// A running `timed_calls`.
struct Timer(Child);

impl Timer {
    fn start(program: &str, url: &str, guard: &str, callers: u32, calls: u32) -> Result<Timer> {
        let mut command = Command::new(program);
        command.args([url, guard, &callers.to_string(), &calls.to_string()]);
        Ok(Timer(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?,
        ))
    }

    fn round(&mut self) -> Result<Round> {
        writeln!(self.0.stdin.as_mut().ok_or("no input")?)?;
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
        Ok(Round::costing(line.trim().parse()?))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // This ends its input, and so the program.
        let _ = self.0.wait();
    }
}

/// Gives the program's path. With no `revision` it is built from the working tree.
fn build(program: &str, revision: Option<&str>) -> Result<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/build-revision");
    let output = Command::new(script)
        .arg(program)
        .args(revision)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("scripts/build-revision failed".into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// Of 20 calls by one caller, once it has connected.
fn round_trips(program: &str, store: &Store, guard: &str) -> Result<Option<u64>> {
    let Some(address) = store.address() else {
        return Ok(None);
    };
    let proxy = Proxy::start(address);
    let url = store
        .url
        .replace(&address.to_string(), &proxy.address().to_string());
    let mut timer = Timer::start(program, &url, guard, 1, 20)?;
    timer.round()?;
    let before = proxy.round_trips();
    timer.round()?;
    Ok(Some(proxy.round_trips() - before))
}

fn revision() -> String {
    std::env::var("TOLLGATE_BENCH_BASELINE").unwrap_or("0d7eaff".to_owned())
}

/// `tollgate run --lock k -- true` on SQLite, where each side has a file of its own.
fn runs(today: &str) -> Result<Pairs> {
    let earlier = build("tollgate", Some(&revision()))?;
    let folder = tempfile::tempdir()?;
    let command = |program, file| {
        let url = format!("sqlite:{}/{file}", folder.path().display());
        run_with(program, &url, &["--", "true"])
    };
    let (mut ours, mut peer) = (command(today, "ours.db"), command(&earlier, "peer.db"));
    interleave(PAIRS, || time_runs(&mut ours), || time_runs(&mut peer))
}

fn calls(kind: Kind, guard: &str, callers: u32, calls: u32) -> Result<Pairs> {
    let revision = revision();
    let today = build("timed_calls", None)?;
    let earlier = build("timed_calls", Some(&revision))?;
    let store = Store::start(kind)?;
    let start = |program| Timer::start(program, &store.url, guard, callers, calls);
    let (mut ours, mut peer) = (start(&today)?, start(&earlier)?);
    let mut pairs = interleave(PAIRS, || ours.round(), || peer.round())?;

    pairs.note = format!("revision {revision}");
    // A line's round trips depend on how its waiters happen to share them.
    if guard == "line" {
        return Ok(pairs);
    }
    let trips = round_trips(&today, &store, guard)?.zip(round_trips(&earlier, &store, guard)?);
    match trips {
        Some((now, before)) if now > before => Err(format!("{now} round trips, not {before}"))?,
        Some((now, before)) => pairs.note += &format!("; {now} round trips against {before}"),
        None => {}
    }
    Ok(pairs)
}
