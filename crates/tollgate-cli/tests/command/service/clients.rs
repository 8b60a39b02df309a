//! The manual's clients, which must behave as `tollgate run` does.

use std::fs::File;
use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;
use serde_json::json;
use tollgate_testkit::Proxy;

use super::server::{BOTH_TOKENS, OPERATOR_TOKEN, POLICY, Server, TOKEN};
use crate::sandbox::{AWKWARD, Job, UNTIL_GO, eventually, is_alive};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/clients");

/// A program on guarded.py with the arguments and exit codes of guarded.sh.
const PYTHON: &str = r#"
import json, subprocess, sys, time
from guarded import Problem, guarded
try:
    with guarded(sys.argv[1], **json.loads(sys.argv[2])) as permit:
        work = subprocess.Popen(sys.argv[3:])
        while work.poll() is None:
            if permit.lost:
                work.kill()
            time.sleep(0.02)
        permit.exit_code = work.returncode
        if permit.would_refuse:
            print("would have refused", file=sys.stderr)
except Problem as problem:
    print(problem, file=sys.stderr)
    codes = {"skipped": 0, "refused": 75, "lease_lost": 76, "rejected": 77, None: 2}
    sys.exit(codes[problem.verdict])
except TimeoutError as error:
    print(error, file=sys.stderr)
    sys.exit(69)
"#;

const KEY: &str = r#"{"key": "k"}"#;

#[derive(Clone, Copy, Debug)]
enum Client {
    Shell,
    Python,
}

use Client::{Python, Shell};

impl Client {
    /// Its stdin is the policy, and its stderr is the file `stderr`.
    fn start(self, server: &Server, guard: &str, inputs: &str, script: &str) -> Job {
        let sandbox = &server.sandbox;
        // The tests may have been started with INT ignored, and a shell cannot trap it then.
        let mut command = sandbox.command("env");
        command.arg("--default-signal").process_group(0);
        match self {
            Shell => command.arg(format!("{CLIENTS}/guarded.sh")),
            Python => command.args(["python3", "-c", PYTHON]),
        };
        command
            .args([guard, inputs, "sh", "-c", script])
            .env("TOLLGATE_URL", server.url())
            .env("TOLLGATE_TOKEN", TOKEN)
            .env("TOLLGATE_LABEL", AWKWARD)
            .env("PYTHONPATH", CLIENTS)
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .stdin(File::open(sandbox.path("policy.toml")).unwrap())
            .stderr(File::create(sandbox.path("stderr")).unwrap());
        Job(command.spawn().unwrap())
    }

    /// Runs under the guard until the test creates `go`.
    fn hold(self, server: &Server, guard: &str) -> Job {
        let job = self.start(server, guard, KEY, &format!("echo > started; {UNTIL_GO}"));
        server.sandbox.await_line("started");
        std::fs::remove_file(server.sandbox.path("started")).unwrap();
        job
    }
}

fn with_each_client(test: impl Fn(Client) + Sync) {
    std::thread::scope(|scope| {
        for client in [Shell, Python] {
            let (thread, test) = (std::thread::Builder::new(), &test);
            let thread = thread.name(format!("{client:?}"));
            thread.spawn_scoped(scope, move || test(client)).unwrap();
        }
    });
}

fn release(server: &Server, force: bool) {
    let release = json!({ "key": "k", "force": force }).to_string();
    let release = server.send_as(OPERATOR_TOKEN, "POST /v1/operator/release", release);
    release.answer().ok();
}

#[track_caller]
fn assert_ends(server: &Server, mut job: Job, code: i32, message: &str) {
    let (ended_with, stderr) = (job.code(), server.sandbox.read("stderr"));
    assert_eq!(ended_with, Some(code), "{stderr}");
    assert!(stderr.contains(message), "no {message:?} in {stderr:?}");
}

#[test]
fn a_client_guards_renews_and_finishes() {
    with_each_client(|client| {
        let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
        let another = || client.start(&server, "brief", KEY, "echo > ran").code();
        let mut holder = client.hold(&server, "brief");
        assert_eq!(another(), Some(75));
        let age = || server.keys()[0]["holders"][0]["age_ms"].as_u64().unwrap();
        eventually("a lease older than its ttl", || age() > 3_000);
        server.sandbox.write("go", "");
        assert_eq!(holder.code(), Some(0));

        assert_eq!(another(), Some(0));
        assert!(!server.sandbox.path("ran").exists());
    });
}

#[test]
fn one_failed_renewal_does_not_stop_the_work() {
    with_each_client(|client| {
        let policy = POLICY.replace("3s", "6s");
        let mut server = Server::start_with(&policy, &[], &[]);
        let proxy = Proxy::start(server.address);
        server.address = proxy.address();
        let mut holder = client.hold(&server, "brief");
        proxy.drop_reply_to("/v1/renew");
        eventually("a lost reply", || proxy.dropped_replies() == 1);
        let so_far = proxy.round_trips();
        eventually("the next request", || proxy.round_trips() > so_far);
        server.sandbox.write("go", "");
        assert_eq!(holder.code(), Some(0));
    });
}

#[test]
fn a_release_stops_the_work() {
    with_each_client(|client| {
        let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
        let released = client.hold(&server, "brief");
        release(&server, false);
        assert_ends(&server, released, 76, "lease lost");
    });
}

#[test]
fn a_forced_release_is_reported_even_if_the_work_ends_first() {
    with_each_client(|client| {
        let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
        let holder = client.hold(&server, "lock");
        release(&server, true);
        server.sandbox.write("go", "");
        assert_ends(&server, holder, 76, "lease lost");
    });
}

#[test]
fn the_policys_wait_is_kept_even_past_max_wait() {
    with_each_client(|client| {
        let server = Server::start_with(POLICY, &["--max-wait", "100ms"], &[]);
        let permit = server.hold("k");
        let mut waiter = client.start(&server, "patient", KEY, "echo > ran");
        let refusals = r#"tollgate_http_problems_total{route="/v1/admit",status="429"}"#;
        eventually("a repeat", || server.metric(refusals) >= 2);
        server.finish(&permit, "success").ok();
        assert_eq!(waiter.code(), Some(0));
        assert!(server.sandbox.path("ran").exists());
    });
}

#[test]
fn a_wait_that_is_asked_for_again_still_ends() {
    with_each_client(|client| {
        let policy = format!("{POLICY}\n[guards.second]\nlock = {{ key = 'k', wait = '1s' }}");
        let server = Server::start_with(&policy, &["--max-wait", "300ms"], &[]);
        server.hold("k");
        let waiter = client.start(&server, "second", "{}", "true");
        assert_ends(&server, waiter, 75, "is held");
    });
}

#[test]
fn each_kind_of_error_is_told_apart() {
    with_each_client(|client| {
        let server = Server::start();
        for (guard, inputs, code, message) in [
            ("refnud", "{}", 2, "refund"),
            ("lock", "{}", 2, "missing"),
            ("tokens", r#"{"cost": 101}"#, 77, "can never fit"),
        ] {
            let job = client.start(&server, guard, inputs, "true");
            assert_ends(&server, job, code, message);
        }
    });
}

#[test]
fn a_store_error_is_no_refusal() {
    with_each_client(|client| {
        let server = Server::start_with(POLICY, &["--store", "sqlite:policy.toml"], &[]);
        let job = client.start(&server, "lock", KEY, "true");
        assert_ends(&server, job, 69, "policy.toml");
    });
}

#[test]
fn a_large_number_names_the_same_key_as_its_text() {
    with_each_client(|client| {
        let server = Server::start();
        server.hold("9007199254740993");
        let job = client.start(&server, "lock", r#"{"key": 9007199254740993}"#, "true");
        assert_ends(&server, job, 75, "is held");
    });
}

#[test]
fn the_shell_clients_command_gets_stdin_and_the_fence() {
    let server = Server::start();
    let script = "cat > copy; echo $TOLLGATE_FENCE > fence; exit 3";
    assert_eq!(Shell.start(&server, "lock", KEY, script).code(), Some(3));
    assert_eq!(server.sandbox.read("copy"), POLICY);
    assert!(server.sandbox.read("fence").trim().parse::<u64>().is_ok());
}

#[test]
fn the_shell_client_passes_a_signal_on_and_ends_the_children_before_it_frees_the_lock() {
    let server = Server::start();
    for send in [Job::signal, Job::signal_group] {
        for signal in [Signal::SIGTERM, Signal::SIGHUP] {
            let mut client = Shell.start(&server, "lock", KEY, "sleep 60 & echo $! > child; wait");
            let child = server.sandbox.await_pid("child");
            send(&client, signal);
            assert_eq!(client.code(), Some(128 + signal as i32));
            assert!(!is_alive(child));
            assert_eq!(server.sandbox.read("stderr"), "");
            std::fs::remove_file(server.sandbox.path("child")).unwrap();
        }
    }
    server.hold("k");
}

#[test]
fn the_shell_client_never_hangs_on_ctrl_c_and_says_nothing_of_its_helper() {
    let server = Server::start();
    for _ in 0..10 {
        let mut client = Shell.hold(&server, "lock");
        client.signal_group(Signal::SIGINT);
        assert_eq!(client.code(), Some(130));
        assert_eq!(Shell.start(&server, "lock", KEY, "true").code(), Some(0));
        assert_eq!(server.sandbox.read("stderr"), "");
    }
}

#[test]
fn the_shell_client_leaves_the_line_when_it_is_stopped() {
    let server = Server::start();
    server.hold("k");
    let waiter = Shell.start(&server, "patient", KEY, "true");
    server.await_waiters(1);
    waiter.signal(Signal::SIGTERM);
    server.await_waiters(0);
}

#[test]
fn the_shell_client_ends_children_that_ignore_term() {
    let script = format!("(trap '' TERM; {UNTIL_GO}) & echo $! > child; wait");
    let stops: [fn(&Server, &mut Job); 2] = [
        |server, _| release(server, false),
        |_, client| {
            client.signal(Signal::SIGKILL);
            client.code();
        },
    ];
    for stop in stops {
        let server = Server::start_with(POLICY, &[], BOTH_TOKENS);
        let mut client = Shell.start(&server, "brief", KEY, &script);
        let child = server.sandbox.await_pid("child");
        stop(&server, &mut client);
        eventually("the child's end", || !is_alive(child));
    }
}

#[test]
fn a_client_gives_its_label_and_exit_code_and_hears_of_observed_rules_and_suspensions() {
    with_each_client(|client| {
        let trial = "
            [guards.trial]
            semaphore = { key = '{key}', limit = 0, observe = true }
            history = 1";
        let server = Server::start_with(&format!("{POLICY}{trial}"), &[], BOTH_TOKENS);
        client.start(&server, "trial", KEY, "exit 3").code();
        assert!(server.sandbox.read("stderr").contains("would have refused"));
        let run = server.get("/v1/history").ok()["runs"][0].take();
        assert_eq!(json!([run["label"], run["exit_code"]]), json!([AWKWARD, 3]));

        let order = json!({ "guard": "trial", "why": "their outage" });
        server.operate("suspend", order).ok();
        let refused = client.start(&server, "trial", KEY, "true");
        assert_ends(&server, refused, 75, "their outage");
    });
}

#[test]
fn a_client_keeps_its_request_through_a_long_debounce_and_stops_when_it_is_superseded() {
    with_each_client(|client| {
        let policy = super::latest::POLICY.replace("10m", "3s");
        let server = Server::start_with(&policy, &["--max-wait", "300ms"], &[]);
        assert_ends(
            &server,
            client.start(&server, "debounced", KEY, "true"),
            0,
            "",
        );
        assert_eq!(server.keys()[0]["latest"]["unserved"], false);

        let older = client.hold(&server, "deploy");
        let newer = json!({ "guard": "deploy", "inputs": { "key": "k" } });
        server.post("tickets", newer).ok();
        assert_ends(&server, older, 76, "");
    });
}
