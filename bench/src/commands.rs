//! Commands that run beside the benchmark, all on one lock.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::compare::Result;

/// `tollgate run --lock k`, and then `arguments`.
pub fn tollgate(url: &str, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("tollgate"));
    command.args(["run", "--store", url, "--lock", "k"]);
    // Under `cargo run`, both sides would search its library path at every start.
    command.args(arguments).env_remove("LD_LIBRARY_PATH");
    Ok(command)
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
