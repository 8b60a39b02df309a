//! The Python package's release wheel, beside the libraries that it replaces.
//!
//! Both sides of each row are in `bench/python`.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use tollgate_testkit::Redis;

use crate::compare::{Pairs, Result, Round, Row, Target, interleave};

pub const ROWS: &[Row] = &[
    Row {
        name: "python-redis-mix",
        beside: "redis-py and limits, stacked",
        unit: "µs",
        target: Target::TimesFaster(2.0),
        run: || calls("mix", &Redis::start().url(), 200),
    },
    Row {
        name: "python-redis-lock",
        beside: "redis-py's Lock",
        unit: "µs",
        target: Target::TimesFaster(0.7),
        run: || calls("lock", &Redis::start().url(), 500),
    },
    Row {
        name: "python-memory-rate",
        beside: "limits",
        unit: "µs",
        target: Target::TimesFaster(2.0),
        run: || calls("rate", "memory:", 50_000),
    },
    Row {
        name: "python-celery-backlog",
        beside: "limits and Task.retry",
        unit: "s",
        target: Target::TimesFaster(2.0),
        run: backlog,
    },
];

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const BACKLOG: &str = "20000";

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// Builds and installs the wheel, and gives the command that runs one of the programs with it.
fn python(program: &str) -> Result<Command> {
    let tools = output_of(&mut Command::new(format!("{ROOT}/scripts/install-wheel")))?;
    let mut python = Command::new(format!("{tools}/bin/python"));
    python.arg(format!("{ROOT}/bench/python/{program}"));
    Ok(python)
}

fn calls(row: &str, url: &str, calls: usize) -> Result<Pairs> {
    let mut command = python("calls.py")?;
    command.args([row, url]);
    let mut sides = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let orders = sides.stdin.take().ok_or("no stdin")?;
    let answers = RefCell::new(BufReader::new(sides.stdout.take().ok_or("no stdout")?).lines());
    let round = |side: &str| {
        writeln!(&orders, "{side} {calls}")?;
        let answer = answers.borrow_mut().next().ok_or("Python has failed")??;
        Ok(Round::costing(answer.parse()?))
    };
    let pairs = interleave(21, || round("ours"), || round("peer"));
    drop(orders);
    sides.wait()?;
    pairs
}

/// One pair, since each side takes minutes. A queue cannot spare the first task its wait, so the
/// row is about the third, which shows whether the backlog stays in the way.
fn backlog() -> Result<Pairs> {
    let waits = |side: &str| -> Result<Vec<f64>> {
        let server = Redis::start();
        let printed = output_of(python("backlog.py")?.args([&server.url(), side, BACKLOG]))?;
        printed.lines().map(|line| Ok(line.parse()?)).collect()
    };
    let (ours, peer) = (waits("ours")?, waits("peer")?);
    Ok(Pairs {
        ours: vec![Round::costing(ours[2])],
        peer: vec![Round::costing(peer[2])],
        note: format!("the three waits are {ours:.1?}, and {peer:.1?} with the peer"),
    })
}
