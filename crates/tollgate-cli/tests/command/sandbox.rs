//! A home folder of its own for each test, and ways to start and watch processes in it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;

/// How long a test waits for something that should happen. It only bounds a failure.
const PATIENCE: Duration = Duration::from_secs(30);

/// A shell loop that lasts until the test creates the file `go`, or its folder is removed.
pub const UNTIL_GO: &str = "while [ -d \"$HOME\" ] && [ ! -e go ]; do sleep 0.02; done";

/// Users' text that a terminal, a header, a page or a metric could mistake for its own.
pub const AWKWARD: &str = "a\x1b[2J\r\nb: \"c\" \\ <img src=x> \u{9b}\u{202e}";

pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A process in a group of its own, which is killed if the test ends first.
pub struct Job(pub Child);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `program`, with this sandbox as its home and working folder, and `tollgate` on its path.
    pub fn command(&self, program: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_tollgate")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", path)
            .stdin(Stdio::null());
        command
    }

    /// Runs a shell line to its end.
    pub fn sh(&self, line: &str) -> Ran {
        let output = self.command("sh").args(["-c", line]).output().unwrap();
        Ran {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Starts `tollgate run RULES -- sh -c SCRIPT`, with its stderr appended to the file `stderr`.
    pub fn start(&self, rules: &str, script: &str) -> Job {
        self.start_under(&[], rules, script)
    }

    /// As [`Self::start`], with the words of `prefix` before `tollgate`.
    pub fn start_under(&self, prefix: &[&str], rules: &str, script: &str) -> Job {
        let words = [prefix, &["tollgate", "run"]].concat();
        let mut options = fs::File::options();
        let stderr = options.create(true).append(true).open(self.path("stderr"));
        let mut command = self.command(words[0]);
        command
            .args(&words[1..])
            .args(rules.split_whitespace())
            .args(["--", "sh", "-c", script])
            .stdout(Stdio::null())
            .stderr(stderr.unwrap())
            .process_group(0);
        Job(command.spawn().unwrap())
    }

    /// Starts a run that holds its rules until the test creates `go`, and waits until it does.
    pub fn hold(&self, rules: &str) -> Job {
        let job = self.start(rules, &format!("echo > held; {UNTIL_GO}"));
        self.await_line("held");
        fs::remove_file(self.path("held")).unwrap();
        job
    }

    /// How many calls stand in all lines together.
    pub fn waiters(&self) -> u64 {
        let status = self.sh("tollgate status --json").exits(0).json();
        let keys = status["keys"].as_array().unwrap().iter();
        keys.map(|key| key["waiter_count"].as_u64().unwrap()).sum()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits until the file holds a whole line, and returns it.
    pub fn await_line(&self, name: &str) -> String {
        eventually(name, || self.read(name).ends_with('\n'));
        self.read(name).trim_end().to_owned()
    }

    pub fn await_pid(&self, name: &str) -> Pid {
        Pid::from_raw(self.await_line(name).parse().unwrap())
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.stdout, stdout, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn shows(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn says_nothing(self) -> Self {
        assert_eq!(self.stderr, "", "{self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&format!("{}{}", self.stdout, self.stderr)).unwrap()
    }
}

impl Job {
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id().try_into().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn signal_group(&self, signal: Signal) {
        killpg(self.pid(), signal).unwrap();
    }

    /// Waits for its end. The code is `None` if a signal killed it.
    #[track_caller]
    pub fn code(&mut self) -> Option<i32> {
        eventually("the job's end", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The state letter and the parent of a process, if it exists.
pub fn process(pid: Pid) -> Option<(char, Pid)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    let state = fields.next()?.chars().next()?;
    Some((state, Pid::from_raw(fields.next()?.parse().ok()?)))
}

pub fn is_alive(pid: Pid) -> bool {
    process(pid).is_some_and(|(state, _)| state != 'Z')
}
