//! One machine of the fleet: a build of the command, pointed at the shared store.

use std::cell::OnceCell;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use tollgate_testkit::wait_until;

use crate::json::number;
use crate::run::{Pending, Running};
use crate::service::Service;
use crate::store::Store;

#[derive(Clone, Copy)]
pub enum Build {
    Release,
    Today,
}

impl Build {
    fn command(self) -> Command {
        let variable = match self {
            Build::Release => "TOLLGATE_COMPAT_RELEASE",
            Build::Today => "TOLLGATE_COMPAT_TODAY",
        };
        Command::new(env::var_os(variable).expect("run this through scripts/compat"))
    }
}

/// Arguments are given as one string, and split at its spaces.
pub struct Host<'a> {
    pub build: Build,
    store: &'a Store,
    service: OnceCell<Service>,
    home: TempDir,
}

impl Host<'_> {
    pub fn new(build: Build, store: &Store) -> Host<'_> {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("policy.toml"), include_str!("policy.toml")).unwrap();
        Host {
            build,
            store,
            service: OnceCell::new(),
            home,
        }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.build.command();
        command
            .args(arguments.split_whitespace())
            .current_dir(self.home.path())
            .env_clear()
            .env("HOME", self.home.path())
            .env("TOLLGATE_CONFIG", "policy.toml")
            .env("TOLLGATE_STORE", &self.store.url)
            .env("TOLLGATE_NAMESPACE", &self.store.namespace)
            .stdin(Stdio::null());
        command
    }

    /// Runs a command that must succeed, and gives what it printed.
    #[track_caller]
    pub fn tollgate(&self, arguments: &str) -> String {
        output_of(self.command(arguments))
    }

    /// Starts `tollgate run`, and does not wait for its verdict.
    pub fn start(&self, rules: &str) -> Pending {
        Pending::start(self.command(&format!("run {rules}")))
    }

    /// Starts a run that must be admitted.
    #[track_caller]
    pub fn hold(&self, rules: &str) -> Running {
        self.start(rules).admitted()
    }

    /// Gives "ran" after a run that succeeded, and otherwise the reason why there was none.
    #[track_caller]
    pub fn run(&self, rules: &str) -> String {
        self.start(rules).result()
    }

    /// Starts a run that waits, and returns once it has the given place in the line of `key`.
    #[track_caller]
    pub fn queue(&self, rules: &str, key: &str, place: u64) -> Pending {
        let pending = self.start(&format!("{rules} --wait 60s"));
        self.await_waiters(key, place);
        pending
    }

    #[track_caller]
    pub fn await_waiters(&self, key: &str, count: u64) {
        wait_until(&format!("{count} wait for {key}"), || {
            let rows = self.status(key);
            let rows = rows.as_array().unwrap().iter();
            rows.map(|row| number(&row["waiter_count"])).sum::<u64>() == count
        });
    }

    /// The rows of `tollgate status` whose keys begin with `prefix`.
    #[track_caller]
    pub fn status(&self, prefix: &str) -> Value {
        let printed = self.tollgate(&format!("status --json {prefix}"));
        serde_json::from_str::<Value>(&printed).unwrap()["keys"].take()
    }

    /// So that each scenario plays on a store that has what the release does not know.
    pub fn leave_controls_and_history(&self) {
        self.tollgate("suspend --guard retired");
        self.tollgate("run --lock unrelated --history 5 -- /bin/true");
    }

    /// This host's `tollgate serve`, which starts when it is first asked for.
    pub fn service(&self) -> &Service {
        self.service.get_or_init(|| Service::start(self, &[]))
    }
}

#[track_caller]
fn output_of(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} gave {output:#?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    printed.trim_end().to_owned()
}

/// If one build were taken for the other, every scenario would pass and show nothing.
#[test]
fn only_the_release_has_the_version_that_the_script_gives_it() {
    let has_commit_in_version = |build: Build| {
        let mut command = build.command();
        command.arg("--version");
        output_of(command).contains('+')
    };
    assert!(has_commit_in_version(Build::Release));
    assert!(!has_commit_in_version(Build::Today));
}
