use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tollgate_testkit::{PgBouncer, Postgres, Redis, wait_until};

const OWNER: &str = "TOLLGATE_TEST_OWN_SERVERS";

/// Every server, its children and its watchdog work in the server's folder.
fn processes_in(folder: &Path) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter_map(|process| fs::read_link(process.path().join("cwd")).ok())
        .filter(|cwd| cwd.to_string_lossy().contains(folder.to_str().unwrap()))
        .count()
}

#[test]
fn dropping_a_server_leaves_nothing() {
    let redis = Redis::start();
    let folder = redis.folder().to_owned();
    assert!(processes_in(&folder) > 0);
    redis.suspend();
    drop(redis);
    assert!(!folder.exists());
    wait_until("its processes are gone", || processes_in(&folder) == 0);
}

/// Runs itself in a second process, which owns the servers and is killed.
#[test]
fn killing_the_test_process_leaves_nothing() {
    if env::var_os(OWNER).is_some() {
        return own_servers();
    }
    let mut owner = Command::new(env::current_exe().unwrap())
        .args(["killing_the_test_process_leaves_nothing", "--nocapture"])
        .env(OWNER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(owner.stderr.take().unwrap()).lines();
    let folders: Vec<_> = lines.take(2).map(Result::unwrap).collect();
    assert_eq!(folders.len(), 2);
    for folder in &folders {
        assert!(processes_in(folder.as_ref()) > 0, "{folders:?}");
    }

    owner.kill().unwrap();
    owner.wait().unwrap();
    for folder in folders.iter().map(Path::new) {
        wait_until("its processes are gone", || processes_in(folder) == 0);
        wait_until("its folder is gone", || !folder.exists());
    }
}

fn own_servers() {
    let redis = Redis::start();
    let postgres = Postgres::start();
    let _pool = PgBouncer::start(&postgres);
    redis.suspend();
    eprintln!("{}", redis.folder().display());
    eprintln!("{}", postgres.folder().display());
    io::stdin().read_line(&mut String::new()).unwrap();
}
