//! The command on SQLite: a run beside `flock`, and a waiter in another process.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tollgate::{Guard, Lock, blocking};

use crate::commands::{cores_used, time_runs, tollgate};
use crate::compare::{
    Pairs, Result, Round, Row, Target, check_admitted, interleave, within_budget,
};
use crate::stores::{Kind, Store};

pub const ROWS: &[Row] = &[
    Row {
        name: "command-run",
        beside: "flock",
        unit: "µs",
        target: Target::CostAtMost(2.0),
        run: beside_flock,
    },
    within_budget("command-hand-off", "ms", hand_off),
    within_budget("command-idle-waiter", "% of a core", idle_waiter),
];

fn beside_flock() -> Result<Pairs> {
    let folder = tempfile::tempdir()?;
    let url = format!("sqlite:{}/state.db", folder.path().display());
    let mut ours = tollgate(&url, &["--", "true"])?;
    let mut flock = Command::new("flock");
    flock.arg("-n").arg(folder.path().join("lock")).arg("true");
    flock.env_remove("LD_LIBRARY_PATH");
    interleave(21, || time_runs(&mut ours), || time_runs(&mut flock))
}

/// Takes the lock here, and starts another process that waits for it.
fn hold_against_waiter(store: &Store) -> Result<(blocking::Permit, Child)> {
    let gate = blocking::Gate::from(store.gate.clone());
    let guard = Guard::builder("holder").with_lock(Lock::new(), |_| "k");
    let admission = gate.call(&guard.build()?, &()).acquire()?;
    let mut command = tollgate(&store.url, &["--wait", "30s", "--", "echo"])?;
    let waiter = command.stdout(Stdio::piped()).spawn()?;
    tollgate_testkit::wait_until("the other process waits", || {
        let status = gate.status("k");
        status.is_ok_and(|status| status.keys.iter().any(|key| key.waiter_count == 1))
    });
    Ok((admission.permit().ok_or("skipped")?, waiter))
}

/// From the start of the release to the first output of the waiter's command.
fn hand_off() -> Result<Pairs> {
    let store = Store::start(Kind::Sqlite)?;
    let mut round = 0;
    let ours = || {
        let (permit, mut waiter) = hold_against_waiter(&store)?;
        // Spread over the waiter's polling cycle.
        round += 1;
        sleep(Duration::from_micros(20_000 + round * 3_700 % 10_000));
        let mut output = BufReader::new(waiter.stdout.take().ok_or("no output")?);
        let start = Instant::now();
        permit.succeed();
        let lines = output.read_line(&mut String::new())?;
        let latency = start.elapsed();
        waiter.wait()?;
        check_admitted(lines, 1)?;
        Ok(Round {
            cost: latency.as_secs_f64() * 1e3,
            latencies: vec![latency],
        })
    };
    interleave(101, ours, || Ok(Round::costing(20.0)))
}

fn idle_waiter() -> Result<Pairs> {
    let store = Store::start(Kind::Sqlite)?;
    let (permit, mut waiter) = hold_against_waiter(&store)?;
    let ours = || Ok(Round::costing(100.0 * cores_used(&[waiter.id()])?));
    let pairs = interleave(3, ours, || Ok(Round::costing(1.0)));
    permit.succeed();
    check_admitted(usize::from(waiter.wait()?.success()), 1)?;
    pairs
}
