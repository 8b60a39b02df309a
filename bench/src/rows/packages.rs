//! The release builds of the Python, Node and Ruby packages, beside the libraries that they replace.
//!
//! Both sides of each row are in `bench/python`, `bench/node` and `bench/ruby`.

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
        run: || calls(PYTHON, "mix", &Redis::start().url(), 200),
    },
    Row {
        name: "python-redis-lock",
        beside: "redis-py's Lock",
        unit: "µs",
        target: Target::TimesFaster(0.7),
        run: || calls(PYTHON, "lock", &Redis::start().url(), 500),
    },
    Row {
        name: "python-memory-rate",
        beside: "limits",
        unit: "µs",
        target: Target::TimesFaster(2.0),
        run: || calls(PYTHON, "rate", "memory:", 50_000),
    },
    Row {
        name: "python-celery-backlog",
        beside: "limits and Task.retry",
        unit: "s",
        target: Target::TimesFaster(2.0),
        run: || backlog(PYTHON),
    },
    Row {
        name: "node-redis-mix",
        beside: "redlock, rate-limiter-flexible and redis-semaphore, stacked",
        unit: "µs",
        target: Target::TimesFaster(1.5),
        run: || calls(NODE, "mix", &Redis::start().url(), 200),
    },
    Row {
        name: "node-redis-lock",
        beside: "redlock",
        unit: "µs",
        target: Target::TimesFaster(0.7),
        run: || calls(NODE, "lock", &Redis::start().url(), 500),
    },
    Row {
        name: "node-memory-lock",
        beside: "the same call on Redis",
        unit: "µs",
        target: Target::CostAtMost(0.15),
        run: || calls(NODE, "share", &Redis::start().url(), 1_000),
    },
    Row {
        name: "node-bullmq-backlog",
        beside: "rate-limiter-flexible and moveToDelayed",
        unit: "s",
        target: Target::TimesFaster(2.0),
        run: || backlog(NODE),
    },
    Row {
        name: "ruby-redis-mix",
        beside: "redis-rb with a command or script for each rule",
        unit: "µs",
        target: Target::TimesFaster(1.5),
        run: || calls(RUBY, "mix", &Redis::start().url(), 200),
    },
    Row {
        name: "ruby-redis-lock",
        beside: "redis-rb with SET NX",
        unit: "µs",
        target: Target::TimesFaster(0.7),
        run: || calls(RUBY, "lock", &Redis::start().url(), 500),
    },
    Row {
        name: "ruby-memory-lock",
        beside: "the same call on Redis",
        unit: "µs",
        target: Target::CostAtMost(0.15),
        run: || calls(RUBY, "share", &Redis::start().url(), 1_000),
    },
    Row {
        name: "ruby-sidekiq-backlog",
        beside: "a counter that enqueues the job again",
        unit: "s",
        target: Target::TimesFaster(2.0),
        run: || backlog(RUBY),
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

struct Language {
    name: &'static str,
    extension: &'static str,
    /// Gives its interpreter, for the folder that its package is installed in.
    interpreter: fn(&str) -> Command,
}

const PYTHON: Language = Language {
    name: "python",
    extension: "py",
    interpreter: |folder| Command::new(format!("{folder}/bin/python")),
};
const NODE: Language = Language {
    name: "node",
    extension: "cjs",
    interpreter: |folder| looking_in(folder, "NODE_PATH", "node"),
};
const RUBY: Language = Language {
    name: "ruby",
    extension: "rb",
    interpreter: |folder| looking_in(folder, "GEM_HOME", "ruby"),
};

fn looking_in(folder: &str, variable: &str, program: &str) -> Command {
    let mut command = Command::new(program);
    command.env(variable, folder);
    command
}

impl Language {
    /// Builds and installs the package, and gives the command that runs one of the programs with it.
    fn run(&self, program: &str) -> Result<Command> {
        let Language {
            name, extension, ..
        } = self;
        let folder = output_of(Command::new(format!("{ROOT}/scripts/install-own")).arg(name))?;
        let mut command = (self.interpreter)(&folder);
        command.arg(format!("{ROOT}/bench/{name}/{program}.{extension}"));
        Ok(command)
    }
}

fn calls(language: Language, row: &str, url: &str, calls: usize) -> Result<Pairs> {
    let mut command = language.run("calls")?;
    command.args([row, url]);
    let mut sides = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let orders = sides.stdin.take().ok_or("no stdin")?;
    let answers = RefCell::new(BufReader::new(sides.stdout.take().ok_or("no stdout")?).lines());
    let round = |side: &str| {
        writeln!(&orders, "{side} {calls}")?;
        let answer = answers
            .borrow_mut()
            .next()
            .ok_or("the program has failed")??;
        Ok(Round::costing(answer.parse()?))
    };
    let pairs = interleave(21, || round("ours"), || round("peer"));
    drop(orders);
    sides.wait()?;
    pairs
}

/// One pair, since a side can take minutes. A queue cannot spare the first task its wait, so the
/// row is about the third, which shows whether the backlog stays in the way.
fn backlog(language: Language) -> Result<Pairs> {
    let waits = |side: &str| -> Result<Vec<f64>> {
        let server = Redis::start();
        let printed = output_of(
            language
                .run("backlog")?
                .args([&server.url(), side, BACKLOG]),
        )?;
        printed.lines().map(|line| Ok(line.parse()?)).collect()
    };
    let (ours, peer) = (waits("ours")?, waits("peer")?);
    Ok(Pairs {
        ours: vec![Round::costing(ours[2])],
        peer: vec![Round::costing(peer[2])],
        note: format!("the three waits are {ours:.2?}, and {peer:.2?} with the peer"),
    })
}
