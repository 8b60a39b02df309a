//! Commands that run beside the benchmark, all on one lock.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::compare::{Result, Round, check_admitted};

const RUNS: usize = 40;

/// The path of the command as it is shipped.
pub fn shipped() -> Result<String> {
    Ok(std::env::var("TOLLGATE_BENCH_COMMAND").or(Err("start it with scripts/bench"))?)
}

/// `tollgate run --lock k`, and then `arguments`.
pub fn tollgate(url: &str, arguments: &[&str]) -> Result<Command> {
    Ok(run_with(&shipped()?, url, arguments))
}

/// The same with any build of the command.
pub fn run_with(program: &str, url: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(["run", "--store", url, "--lock", "k"]);
    // Under `cargo run`, both sides would search its library path at every start.
    command.args(arguments).env_remove("LD_LIBRARY_PATH");
    command
}

pub fn time_runs(command: &mut Command) -> Result<Round> {
    let mut latencies = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        if command.status()?.success() {
            latencies.push(start.elapsed());
        }
    }
    check_admitted(latencies.len(), RUNS)?;
    let cost = latencies.iter().sum::<Duration>().as_secs_f64() * 1e6 / RUNS as f64;
    Ok(Round { cost, latencies })
}

/// How many cores some processes keep busy over the next two seconds.
pub fn cores_used(processes: &[u32]) -> Result<f64> {
    let total = || processes.iter().map(cpu_time).sum::<Result<Duration>>();
    let (start, used) = (Instant::now(), total()?);
    std::thread::sleep(Duration::from_secs(2));
    let elapsed = start.elapsed();
    Ok((total()? - used).div_duration_f64(elapsed))
}

fn cpu_time(process: &u32) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for thread in std::fs::read_dir(format!("/proc/{process}/task"))? {
        let stats = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        let on_cpu = stats.split(' ').next().unwrap_or_default();
        total += Duration::from_nanos(on_cpu.parse()?);
    }
    Ok(total)
}
