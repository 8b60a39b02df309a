//! The wrapper as a container runs it: as PID 1, without its own /proc, or with few processes.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::sandbox::{Job, Ran, Sandbox, UNTIL_GO, eventually, process};
use crate::stores::on_each_store;
use crate::supervision::{assert_successor_finds_nobody, start_stubborn_tree_under};

const HIDE_PROC: &str = r#"mount -t tmpfs none /proc && exec "$@""#;
const WITHOUT_PROC: &[&str] = &["unshare", "-Urm", "sh", "-c", HIDE_PROC, "sh"];

/// /proc stays the host's, so it knows every process by another number.
const AS_PID_1: &[&str] = &["unshare", "-Urp", "--kill-child"];

fn children_of(parent: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let is_child = |pid: &Pid| process(*pid).is_some_and(|(_, its)| its == parent);
    pids.map(Pid::from_raw).filter(is_child).collect()
}

/// The first process of a job that was started [`AS_PID_1`].
fn init_of(job: &Job) -> Pid {
    eventually("PID 1", || !children_of(job.pid()).is_empty());
    children_of(job.pid())[0]
}

/// Enters the container as a health check does, and leaves orphans there that then end.
#[track_caller]
fn assert_reaps_orphans(sandbox: &Sandbox, init: Pid) {
    let own = children_of(init).len();
    sandbox.write("orphan", UNTIL_GO.replace("-e go", "-e checked"));
    let enter = format!("nsenter --target {init} --user --pid --preserve-credentials");
    let check = "for n in 1 2 3; do sh orphan & done >/dev/null 2>&1";
    sandbox.sh(&format!("{enter} sh -c '{check}'")).exits(0);
    assert_eq!(children_of(init).len(), own + 3);
    sandbox.write("checked", "");
    eventually("the zombies to go", || children_of(init).len() == own);
    fs::remove_file(sandbox.path("checked")).unwrap();
}

#[test]
fn without_proc_a_lost_lease_ends_the_whole_tree_before_a_successor_starts() {
    let sandbox = Sandbox::new();
    let mut job = start_stubborn_tree_under(&sandbox, WITHOUT_PROC, "--lock k --ttl 6s");
    sandbox.sh("tollgate release k").exits(0);
    assert_successor_finds_nobody(&sandbox);
    assert_eq!(job.code(), Some(76));
    assert_eq!(sandbox.read("termed"), "\n");
    assert!(sandbox.read("stderr").contains("the command was stopped"));
}

#[test]
fn without_proc_a_killed_warden_takes_the_tree_with_it() {
    let sandbox = Sandbox::new();
    let mut job = start_stubborn_tree_under(&sandbox, WITHOUT_PROC, "--lock k");
    let (_, warden) = process(sandbox.await_pid("command.pid")).unwrap();
    kill(warden, Signal::SIGKILL).unwrap();
    assert_successor_finds_nobody(&sandbox);
    assert_eq!(job.code(), Some(137));
}

#[test]
fn with_the_hosts_proc_a_lost_lease_ends_the_command_and_its_child() {
    let sandbox = Sandbox::new();
    let script = format!("({UNTIL_GO}) & wait");
    // As number 2, the warden would find its tree by luck: on the host, 2 is the parent of 3 and 4.
    let use_up_a_number = ["sh", "-c", r#"(:); exec "$@""#, "sh"];
    let prefix = [AS_PID_1, &use_up_a_number].concat();
    let mut job = sandbox.start_under(&prefix, "--lock k --ttl 2s --no-auto-extend", &script);
    assert_eq!(job.code(), Some(76));
}

#[test]
fn as_pid_1_the_wrapper_reaps_orphans_while_it_waits_and_runs_and_stops_on_term() {
    let sandbox = Sandbox::new();
    let holder = sandbox.hold("--lock k");
    let script = format!("echo > running; {UNTIL_GO}");
    let mut job = sandbox.start_under(AS_PID_1, "--lock k --wait forever", &script);
    let init = init_of(&job);
    eventually("a waiter", || sandbox.waiters() == 1);
    assert_reaps_orphans(&sandbox, init);

    holder.signal(Signal::SIGTERM);
    sandbox.await_line("running");
    assert_reaps_orphans(&sandbox, init);

    kill(init, Signal::SIGTERM).unwrap();
    assert_eq!(job.code(), Some(143));
    sandbox.sh("tollgate check --lock k").exits(0);
}

#[test]
fn as_pid_1_the_service_reaps_orphans() {
    let sandbox = Sandbox::new();
    let serve = format!("exec {} tollgate serve --listen 0", AS_PID_1.join(" "));
    let mut command = sandbox.command("sh");
    command.args(["-c", &format!("{serve} 2> log")]);
    let job = Job(command.spawn().unwrap());
    sandbox.await_line("log");
    assert_reaps_orphans(&sandbox, init_of(&job));
}

/// Runs `tollgate ARGUMENTS` with room for `limit` processes and threads.
fn with_process_limit(limit: u32, arguments: &str) -> Ran {
    let sandbox = Sandbox::new();
    fs::set_permissions(sandbox.path(""), Permissions::from_mode(0o777)).unwrap();
    // The limit does not bind root. Another user may not reach the binary by its path.
    let is_root = sandbox.path("").metadata().unwrap().uid() == 0;
    let drop_root = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    let user = if is_root { drop_root } else { "" };
    // In a user namespace, the user's other processes do not count.
    sandbox.sh(&format!(
        "{user} unshare -Ur prlimit --nproc={limit} /dev/fd/3 {arguments} \
         3< \"$(command -v tollgate)\""
    ))
}

#[track_caller]
fn assert_names_the_limit(ran: Ran) {
    let is_ours = |line: &str| line.starts_with("tollgate: ");
    assert!(ran.stderr.lines().all(is_ours), "{ran:?}");
    ran.prints("").says("Resource temporarily unavailable");
}

#[test]
fn under_a_low_process_limit_run_works_or_names_the_cause_and_takes_nothing() {
    const ENOUGH: u32 = 6;

    on_each_store(|store| {
        // Looking a name up takes a thread.
        let store = store.replace("127.0.0.1", "localhost");
        let rules = "--lock few-processes --ttl 1h --rate few-processes=1/day";
        let run = format!("run --store '{store}' {rules} -- echo ran");
        for limit in 1..ENOUGH {
            let ran = with_process_limit(limit, &format!("--store-timeout 2s {run}"));
            assert!([69, 126].contains(&ran.code), "{limit}: {ran:?}");
            assert_names_the_limit(ran);
        }
        let ran = with_process_limit(ENOUGH, &format!("--store-timeout 20s {run}"));
        ran.exits(0).prints("ran\n").says_nothing();
    });
}

#[test]
fn with_no_room_for_a_thread_the_service_names_the_cause() {
    assert_names_the_limit(with_process_limit(1, "serve --listen 0").exits(74));
}
