//! Finds and signals the descendants of this process, whatever group or session they moved to.

use std::collections::HashMap;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid};

use super::sys::{self, Reaped};

/// How often KILL is repeated, for children forked since the last look.
pub const KILL_INTERVAL: Duration = Duration::from_millis(10);

/// Sends `signals` to every descendant, parents first, so that none starts a replacement.
pub fn signal_all(signals: &[Signal]) {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for (pid, parent) in processes() {
        children.entry(parent).or_default().push(pid);
    }
    let mut parents = vec![getpid().as_raw()];
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            for &signal in signals {
                // It may have ended since the list was read.
                let _ = kill(Pid::from_raw(child), signal);
            }
            parents.push(child);
        }
    }
}

/// Kills descendants until none is left.
pub fn kill_all() {
    loop {
        match sys::reap() {
            Reaped::Child(..) => {}
            Reaped::NoChildren => return,
            Reaped::AllRunning => {
                signal_all(&[Signal::SIGKILL]);
                std::thread::sleep(KILL_INTERVAL);
            }
        }
    }
}

/// Every process, with its parent.
#[cfg(target_os = "linux")]
fn processes() -> Vec<(i32, i32)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let stat = std::fs::read(entry.path().join("stat")).ok()?;
            // "PID (NAME) STATE PARENT …", where the name may hold any bytes.
            let stat = String::from_utf8_lossy(&stat);
            let (_, after_name) = stat.rsplit_once(')')?;
            let parent = after_name.split_whitespace().nth(1)?.parse().ok()?;
            Some((pid, parent))
        })
        .collect()
}

/// Every process, with its parent.
#[cfg(not(target_os = "linux"))]
fn processes() -> Vec<(i32, i32)> {
    let listing = std::process::Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid="])
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| {
            let (pid, parent) = line.trim().split_once(' ')?;
            Some((pid.parse().ok()?, parent.trim().parse().ok()?))
        })
        .collect()
}
