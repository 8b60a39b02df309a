//! Calls that use nothing new, beside the same calls on an earlier revision of the library.
//!
//! That is release 0.1, or the one that `TOLLGATE_BENCH_BASELINE` names.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tollgate_testkit::Proxy;

use crate::compare::{Pairs, Result, Round, Row, Target, interleave};
use crate::stores::{Kind, Store};

macro_rules! rows {
    ($($name:literal => $kind:ident, $guard:literal, $callers:literal x $calls:literal;)*) => {
        &[$(Row {
            name: concat!("baseline-", $name),
            beside: "the earlier revision",
            unit: "µs",
            target: Target::CostAtMost(1.05),
            run: || compare(Kind::$kind, $guard, $callers, $calls),
        }),*]
    };
}

pub const ROWS: &[Row] = rows! {
    "memory-rate" => Memory, "rate", 1 x 300_000;
    "memory-mix" => Memory, "mix", 1 x 3_000;
    "sqlite-lock" => Sqlite, "lock", 1 x 300;
    "redis-lock" => Redis, "lock", 1 x 300;
    "redis-mix" => Redis, "mix", 1 x 300;
    "redis-mix-64" => Redis, "mix", 64 x 20;
    "postgres-mix" => Postgres, "mix", 1 x 40;
    "postgres-mix-64" => Postgres, "mix", 64 x 8;
};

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
fn build(revision: Option<&str>) -> Result<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/timed-calls");
    let output = Command::new(script)
        .args(revision)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("scripts/timed-calls failed".into());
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

fn compare(kind: Kind, guard: &str, callers: u32, calls: u32) -> Result<Pairs> {
    let revision = std::env::var("TOLLGATE_BENCH_BASELINE").unwrap_or("0d7eaff".to_owned());
    let (today, earlier) = (build(None)?, build(Some(&revision))?);
    let store = Store::start(kind)?;
    let start = |program| Timer::start(program, &store.url, guard, callers, calls);
    let (mut ours, mut peer) = (start(&today)?, start(&earlier)?);
    let mut pairs = interleave(PAIRS, || ours.round(), || peer.round())?;

    pairs.note = format!("revision {revision}");
    let trips = round_trips(&today, &store, guard)?.zip(round_trips(&earlier, &store, guard)?);
    match trips {
        Some((now, before)) if now > before => Err(format!("{now} round trips, not {before}"))?,
        Some((now, before)) => pairs.note += &format!("; {now} round trips against {before}"),
        None => {}
    }
    Ok(pairs)
}
