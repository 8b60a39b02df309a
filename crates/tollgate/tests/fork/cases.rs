//! Runs a scenario in processes of its own, one for each store.
//!
//! The test harness has many threads, and a forked child would inherit whatever locks they held.
//! So a test starts this binary again with only its own name, and the scenario runs there.

use std::any::type_name;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fmt};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tollgate::blocking::Gate;
use tollgate_testkit::{Postgres, Redis, RedisCluster};

use crate::process::end_if_hung;
use crate::{PATIENCE, assert_held, hold, lock, succeed};

/// Set only in the process that runs a scenario.
const CASE_VARIABLE: &str = "TOLLGATE_TEST_FORK_CASE";

/// In the scenario's working folder.
pub const SQLITE_FILE: &str = "state.db";

static REDIS: LazyLock<Redis> = LazyLock::new(Redis::start);
static CLUSTER: LazyLock<RedisCluster> = LazyLock::new(RedisCluster::start);
static POSTGRES: LazyLock<Postgres> =
    LazyLock::new(|| Postgres::start_with(&["fsync=off", "max_connections=300"]));

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Store {
    Memory,
    Sqlite,
    Redis,
    Cluster,
    Postgres,
}

/// The stores that processes can share.
pub const SHARED: &[Store] = &[Store::Sqlite, Store::Redis, Store::Cluster, Store::Postgres];

impl Store {
    fn url(self) -> String {
        match self {
            Store::Memory => "memory:".to_owned(),
            Store::Sqlite => format!("sqlite:{SQLITE_FILE}"),
            Store::Redis => REDIS.url(),
            Store::Cluster => CLUSTER.url(),
            Store::Postgres => POSTGRES.url(),
        }
    }
}

/// What the parent has done with its gate by the time that a scenario gets it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Past {
    Unused,
    Used,
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub store: Store,
    past: Past,
    url: String,
    namespace: String,
}

impl Case {
    /// The gate to fork with.
    pub fn gate(&self) -> Gate {
        let gate = self.unused_gate();
        if self.past == Past::Used {
            start_threads_and_connections(&gate);
        }
        gate
    }

    /// Another gate on the same store and namespace.
    pub fn unused_gate(&self) -> Gate {
        let builder = tollgate::Gate::builder(&self.url).namespace(&self.namespace);
        builder.store_timeout(PATIENCE / 2).build().unwrap().into()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {:?} gate", self.store, self.past)
    }
}

/// Some start only when a call waits.
fn start_threads_and_connections(gate: &Gate) {
    let permit = hold(gate, "first use");
    let waiter = gate.call(&lock(), "first use");
    waiter
        .wait(Duration::from_millis(50))
        .acquire()
        .unwrap_err();
    assert_held(gate, "first use");
    succeed(permit);
}

/// Runs the scenario on each store, with a gate that has been used and with one that has not.
pub fn before_and_after_first_use(stores: &[Store], scenario: impl FnOnce(&Case)) {
    run(stores, &[Past::Unused, Past::Used], scenario);
}

/// For a scenario that itself uses the gate before it forks.
pub fn after_first_use(stores: &[Store], scenario: impl FnOnce(&Case)) {
    run(stores, &[Past::Used], scenario);
}

fn run<F: FnOnce(&Case)>(stores: &[Store], pasts: &[Past], scenario: F) {
    if let Ok(case) = env::var(CASE_VARIABLE) {
        end_if_hung(2 * PATIENCE);
        return scenario(&serde_json::from_str(&case).unwrap());
    }
    let mut runs = Vec::new();
    for &store in stores {
        for &past in pasts {
            let case = Case {
                store,
                past,
                url: store.url(),
                namespace: format!("test-{}", fastrand::u64(..)),
            };
            runs.push(CaseProcess::start(test_around::<F>(), case));
        }
    }
    let failed: Vec<_> = runs.into_iter().filter_map(CaseProcess::failure).collect();
    assert!(failed.is_empty(), "failed on {failed:#?}");
}

/// The name of the test that the closure `F` is written in.
fn test_around<F>() -> &'static str {
    let (_binary, path) = type_name::<F>().split_once("::").unwrap();
    path.trim_end_matches("::{{closure}}")
}

struct CaseProcess {
    case: Case,
    process: Child,
    folder: TempDir,
}

impl CaseProcess {
    fn start(test: &str, case: Case) -> CaseProcess {
        let folder = tempfile::tempdir().unwrap();
        let create = |name| File::create(folder.path().join(name)).unwrap();
        let process = Command::new(env::current_exe().unwrap())
            .args([test, "--exact", "--nocapture", "--test-threads=1"])
            .env(CASE_VARIABLE, serde_json::to_string(&case).unwrap())
            .current_dir(folder.path())
            .stdout(create("stdout"))
            .stderr(create("stderr"))
            .process_group(0)
            .spawn()
            .unwrap();
        CaseProcess {
            case,
            process,
            folder,
        }
    }

    /// Waits for its end and shows its stderr. Gives the case's name if it failed.
    fn failure(mut self) -> Option<String> {
        let status = self.process.wait().unwrap();
        if !status.success() {
            // It may have left children that hang.
            let group = Pid::from_raw(self.process.id().try_into().unwrap());
            let _ = killpg(group, Signal::SIGKILL);
        }
        let read = |name| fs::read_to_string(self.folder.path().join(name)).unwrap();
        for line in read("stderr").lines() {
            println!("{}: {line}", self.case);
        }
        // A name that matched no test would exit with 0 too.
        let has_passed = status.success() && read("stdout").contains(" 1 passed");
        (!has_passed).then(|| format!("{}: {status}", self.case))
    }
}
