//! A server process that cannot outlive the test process.
//!
//! The server shares a process group with a watchdog, which reads a pipe that only the test process
//! can write to. The kernel closes that pipe however the test ends, and the watchdog then stops the
//! group. Readiness is read from the server's own log, so a stranger on the port is never taken for it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Instant;

use crate::scratch::Scratch;
use crate::{PATIENCE, POLL, wait_until};

const WATCHDOG: &str = r#"
exec 3<&0 </dev/null
signal=$1
shift
(trap '' HUP; read -r _ <&3; kill -s CONT 0; kill -s "$signal" 0) &
exec "$@" 3<&-
"#;

const START_ATTEMPTS: usize = 5;

/// How to start a server, and to start it again.
#[derive(Debug)]
pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<String>,
    /// What the server logs once it listens.
    pub(crate) ready_line: &'static str,
    /// The signal that ends the server and its children at once.
    pub(crate) stop_signal: &'static str,
}

/// Another program took the port between our check and the server's bind.
#[derive(Debug)]
pub(crate) struct PortTaken;

/// Repeats a start that lost the race for its port.
pub(crate) fn retry_on_port_race<T>(mut start: impl FnMut() -> Result<T, PortTaken>) -> T {
    (0..START_ATTEMPTS)
        .find_map(|_| start().ok())
        .expect("the server's port was taken at every attempt")
}

impl Launch {
    pub(crate) fn start(&self, scratch: &Scratch) -> Result<Process, PortTaken> {
        let log_path = scratch.path().join("server.log");
        let log = File::create(&log_path).expect("create the server's log");
        let child = scratch
            .command("sh")
            .args(["-c", WATCHDOG, "watchdog", self.stop_signal])
            .arg(&self.program)
            .args(&self.args)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().expect("share the server's log"))
            .stderr(log)
            .process_group(0)
            .spawn()
            .expect("start sh");
        let mut process = Process { child };

        let deadline = Instant::now() + PATIENCE;
        loop {
            let ended = process.child.try_wait().expect("poll the server").is_some();
            let log = fs::read(&log_path).expect("read the server's log");
            let log = String::from_utf8_lossy(&log);
            if log.contains("Address already in use") {
                return Err(PortTaken);
            }
            assert!(
                !ended && Instant::now() < deadline,
                "{} did not start:\n{log}",
                self.program.display()
            );
            if log.contains(self.ready_line) {
                return Ok(process);
            }
            thread::sleep(POLL);
        }
    }
}

#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
}

impl Process {
    fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn suspend(&self) {
        signal("STOP", &[self.id()]);
        wait_until("the server is stopped", || {
            Status::of(self.id()).is_some_and(|status| status.state == "T")
        });
    }

    pub(crate) fn resume(&self) {
        signal("CONT", &[self.id()]);
    }

    /// `kill -9` of the server and its children, which may have left its process group.
    pub(crate) fn kill(self) {
        // A stopped server starts no child behind our back.
        self.suspend();
        let mut family = children_of(self.id());
        family.push(self.id());
        signal("KILL", &family);
        wait_until("the server's processes are dead", || {
            let mut statuses = family.iter().filter_map(|&id| Status::of(id));
            statuses.all(|status| status.state == "Z")
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes the pipe first, so the watchdog stops the server.
        let _ = self.child.wait();
    }
}

fn signal(name: &str, ids: &[u32]) {
    // A child may have ended by itself, so callers check the effect rather than the exit code.
    Command::new("sh")
        .args(["-c", r#"kill -s "$@""#, "kill", name])
        .args(ids.iter().map(u32::to_string))
        .output()
        .expect("start sh");
}

fn children_of(parent: u32) -> Vec<u32> {
    fs::read_dir("/proc")
        .expect("list processes")
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(|&id| Status::of(id).is_some_and(|status| status.parent == parent))
        .collect()
}

struct Status {
    state: String,
    parent: u32,
}

impl Status {
    fn of(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (_name, rest) = stat.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        Some(Self {
            state: fields.next()?.to_owned(),
            parent: fields.next()?.parse().ok()?,
        })
    }
}
