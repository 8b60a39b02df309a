//! The README's and the guides' examples that use the command, run as they are printed.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::time::Instant;

use nix::sys::signal::Signal;
use tollgate_testkit::Redis;

use crate::sandbox::{Job, Sandbox, UNTIL_GO, eventually};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The first block in `language` after the text `after`, in a file of the repository.
fn block_in(file: &str, after: &str, language: &str) -> String {
    let page = std::fs::read_to_string(format!("{ROOT}/{file}")).unwrap();
    let (_, section) = page.split_once(after).unwrap();
    let (_, block) = section.split_once(&format!("```{language}\n")).unwrap();
    block.split_once("```").unwrap().0.to_owned()
}

/// The first block in `language` after the text `after`, in a guide.
pub fn block_of(guide: &str, after: &str, language: &str) -> String {
    block_in(&format!("docs/guides/{guide}"), after, language)
}

/// A guide's first block in `language`.
pub fn example(guide: &str, language: &str) -> String {
    block_of(guide, "", language)
}

fn with_program(name: &str, script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, format!("#!/bin/sh\n{script}"));
    sandbox.sh(&format!("chmod +x {name}")).exits(0);
    sandbox
}

/// Starts an example of one command, with some variables set and its stderr in the file `stderr`.
fn start(sandbox: &Sandbox, recipe: &str, variables: &[(&str, &str)]) -> Job {
    let mut options = File::options();
    let stderr = options
        .create(true)
        .append(true)
        .open(sandbox.path("stderr"));
    let mut shell = sandbox.command("sh");
    shell.args(["-c", &format!("exec {recipe}")]);
    shell.envs(variables.iter().copied());
    shell.stderr(stderr.unwrap());
    Job(shell.process_group(0).spawn().unwrap())
}

#[test]
fn the_readmes_command_backs_up_once_a_day() {
    let sandbox = Sandbox::new();
    sandbox.write("docs/page.md", "");
    let commands = block_in("README.md", "", "sh");
    let backup = commands.lines().next().unwrap();
    let backup = backup
        .replace("cargo run --release --", "tollgate")
        .replace("/tmp/", "")
        // So that the test does not straddle two buckets.
        .replace("=day", "=year");
    sandbox.sh(&backup).exits(0).says_nothing();
    sandbox.sh("tar tzf backup.tgz").shows("docs/page.md");
    sandbox.sh(&backup).exits(0).says("period_done");
}

#[test]
fn the_readmes_refund_runs_unless_its_order_is_locked() {
    let sandbox = Sandbox::new();
    let refund = block_in("README.md", "## A guarded job", "sh");
    sandbox.sh(&refund).exits(0).prints("refunded\n");
    let _holder = sandbox.hold("--lock order:42");
    sandbox.sh(&refund).exits(75).prints("").says("lock_held");
}

#[test]
fn a_second_import_is_refused_or_waits_for_the_first() {
    let script = format!("echo start >> log; {UNTIL_GO}; echo end >> log; exit 3");
    let sandbox = with_program("import.sh", &script);
    let import = example("one-at-a-time.md", "sh");
    let mut first = start(&sandbox, &import, &[]);
    sandbox.await_line("log");
    sandbox.sh(&import).exits(75).says("import.sh@");
    let with = |flags: &str| import.replace(" -- ", &format!(" {flags} -- "));
    let silent = with("--quiet --refused-exit-code 0");
    sandbox.sh(&silent).exits(0).says_nothing();

    let mut second = start(&sandbox, &with("--wait 10m"), &[]);
    eventually("a waiter", || sandbox.waiters() == 1);
    sandbox.write("go", "");
    assert_eq!((first.code(), second.code()), (Some(3), Some(3)));
    assert_eq!(sandbox.read("log"), "start\nend\nstart\nend\n");
}

#[test]
fn a_withdrawal_waits_for_its_deposit_and_neither_is_posted_twice() {
    // The deposit is slow, so that only its ticket can put it first.
    let sandbox = with_program("post", "[ $1 = 500 ] && sleep 0.3; echo $1");
    let jobs = example("in-order.md", "sh");
    let again = r#"tollgate run --ticket "$deposit" -- ./post 500"#;
    let ran = sandbox.sh(&format!("{jobs}{again}"));
    ran.exits(0).prints("500\n-200\n").says("ticket_done");
}

#[test]
fn a_failed_deposit_halts_its_account_until_it_is_skipped() {
    let sandbox = with_program("post", "[ $1 != 500 ] && echo $1 > posted");
    sandbox.write("jobs.sh", example("in-order.md", "sh"));
    let mut jobs = start(&sandbox, "sh jobs.sh", &[]);
    let first_ticket = || {
        let status = sandbox.sh("tollgate status account:7 --json").json();
        status["keys"][0]["ordered_lock"]["tickets"][0].clone()
    };
    eventually("the failure", || first_ticket()["state"] == "failed");
    assert_eq!(sandbox.read("posted"), "");
    let skip = format!("tollgate skip {}", first_ticket()["ticket"]);
    sandbox.sh(&skip).exits(0);
    assert_eq!(jobs.code(), Some(0));
    assert_eq!(sandbox.read("posted"), "-200\n");
}

#[test]
fn a_tenants_third_export_waits_without_spending_quota_or_holding_up_others() {
    const GUIDE: &str = "per-tenant.md";

    let sandbox = with_program("export", &format!("echo $1 >> log; {UNTIL_GO}"));
    // So that the test does not straddle two windows, and can use one up.
    let policy = example(GUIDE, "toml").replace("100/day", "3/year");
    sandbox.write(".config/tollgate/config.toml", policy);
    let command = example(GUIDE, "sh");
    let export = |tenant| start(&sandbox, &command, &[("TENANT", tenant)]);
    let await_a_waiter_beside = |running| {
        eventually("the exports", || {
            sandbox.read("log").lines().count() == running && sandbox.waiters() > 0
        });
    };

    let mut exports = Vec::from(["loud"; 3].map(export));
    await_a_waiter_beside(2);
    let status = sandbox.sh("tollgate status exports:loud --json");
    status.shows(r#""remaining":1"#);
    exports.extend(["a", "b"].map(export));
    await_a_waiter_beside(4);
    sandbox.sh("sort log").prints("a\nb\nloud\nloud\n");
    let fifth = sandbox.sh("tollgate check --guard export --input tenant=c");
    fifth.exits(75).says_nothing().shows("semaphore_full");

    sandbox.write("go", "");
    assert!(exports.iter_mut().all(|export| export.code() == Some(0)));
    let over_quota = sandbox.sh(&format!("TENANT=loud; {command}"));
    over_quota.exits(75).says("rate_limited");
}

#[test]
fn parallel_xargs_fetches_every_item_and_keeps_to_the_rate() {
    const ITEMS: usize = 25;
    const PER_SECOND: usize = 10;

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let start = Instant::now();
    let api = std::thread::spawn(move || {
        let answer = |stream: std::io::Result<std::net::TcpStream>| {
            let mut stream = stream.unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{}", head[0]).unwrap();
            start.elapsed()
        };
        listener
            .incoming()
            .take(ITEMS)
            .map(answer)
            .collect::<Vec<_>>()
    });

    let sandbox = Sandbox::new();
    let recipe = example("api-quota.md", "sh");
    let ran = sandbox.sh(&format!(
        "seq {ITEMS} > ids.txt; API=http://{address}\n{recipe}"
    ));
    ran.exits(0).says_nothing();

    for id in 1..=ITEMS {
        assert!(
            sandbox
                .read(&format!("{id}.json"))
                .contains(&format!("/items/{id} "))
        );
    }
    // A slow machine only delays requests, so a lower bound on each one's time always holds.
    for (index, arrival) in api.join().unwrap().into_iter().enumerate() {
        let earliest = index as f64 / PER_SECOND as f64 - 0.01;
        assert!(
            arrival.as_secs_f64() >= earliest,
            "request {index} at {arrival:?}"
        );
    }
}

#[test]
fn the_nightly_job_succeeds_on_one_host_and_never_runs_without_its_policy() {
    let server = Redis::start();
    let policy = example("cron.md", "toml")
        .replace("redis://:PASSWORD@redis.internal", &server.url())
        // So that the test does not straddle two buckets.
        .replace("\"day\"", "\"year\"");
    let crontab = example("cron.md", "text");
    let (_, job) = crontab.rsplit_once("* ").unwrap();
    let host = |backup: &str| {
        let host = Sandbox::new();
        host.write("backup.sh", format!("#!/bin/sh\n{backup}"));
        host.sh("chmod +x backup.sh").exits(0);
        host
    };
    let hosts = [host("exit 3"), host("echo saved"), host("echo saved")];
    hosts[0].sh(job).exits(2).says("no policy file");
    for host in &hosts {
        host.write(".config/tollgate/config.toml", &policy);
    }

    hosts[0].sh(job).exits(3);
    hosts[1].sh(job).exits(0).prints("saved\n");
    hosts[2].sh(job).exits(0).prints("").says_nothing();

    let history = hosts[2].sh("tollgate history backup");
    history.shows("success").shows("failure");
    let guide = std::fs::read_to_string(format!("{ROOT}/docs/guides/cron.md")).unwrap();
    let reset = guide.split('`').find(|code| code.contains("reset period"));
    hosts[2].sh(&reset.unwrap().replace("%F", "%Y")).exits(0);
    hosts[2].sh(job).exits(0).prints("saved\n");
}

/// The crontab's lines as their time of day and their command, which prints `ran`.
fn crontab_near_midnight(sandbox: &Sandbox) -> Vec<(String, String)> {
    sandbox.write("report.sh", "#!/bin/sh\necho ran");
    sandbox.sh("chmod +x report.sh").exits(0);
    let read = |line: &str| {
        let (time, command) = line.split_once(" * * * ").unwrap();
        let (minute, hour) = time.split_once(' ').unwrap();
        // cron takes the backslash away.
        (
            format!("{hour:0>2}:{minute:0>2}"),
            command.replace("\\%", "%"),
        )
    };
    let crontab = block_of("cron.md", "## Keep away from midnight", "text");
    crontab.lines().map(read).collect()
}

/// Whether `job` runs when the store's clock shows what `date` reads `time` as, in London.
fn runs_at(sandbox: &Sandbox, job: &str, time: &str) -> bool {
    let instant = format!("$(TZ=GMT0BST,M3.5.0/1,M10.5.0 date -Iseconds -d '{time}')");
    let job = job.replace(" -- ", &format!(" --period-at {instant} -- "));
    sandbox.sh(&job).exits(0).stdout == "ran\n"
}

#[test]
fn the_daily_job_runs_on_a_fast_clock_and_when_summer_time_begins() {
    let sandbox = Sandbox::new();
    let (time, job) = crontab_near_midnight(&sandbox).remove(0);
    let one_second_fast = |job: &str, time: &str| {
        assert!(runs_at(&sandbox, job, &format!("2026-01-10 {time}")));
        runs_at(&sandbox, job, &format!("2026-01-11 {time} 1 second ago"))
    };
    let into_summer = |job: &str| {
        assert!(runs_at(&sandbox, job, &format!("2026-03-29 {time}")));
        runs_at(&sandbox, job, &format!("2026-03-30 {time}"))
    };
    assert!(one_second_fast(&job, &time));
    assert!(into_summer(&job));

    // The two mistakes that the manual warns of.
    let other = job.replace("report=", "other=");
    assert!(!one_second_fast(&other, "00:00"));
    assert!(!into_summer(&other.replace("--zone Europe/London", "")));
}

#[test]
fn the_midnight_job_takes_its_day_from_the_host_whatever_the_stores_clock_says() {
    let sandbox = Sandbox::new();
    let (time, job) = crontab_near_midnight(&sandbox).remove(1);
    assert_eq!(time, "00:00");
    let run_on = |day: &str| {
        let hosts_clock = format!("date() {{ command date -d {day} \"$@\"; }}");
        sandbox.sh(&format!("{hosts_clock}; {job}")).exits(0)
    };
    run_on("2126-05-15").prints("ran\n");
    run_on("2126-05-16").prints("ran\n");
    run_on("2126-05-16").prints("").says("period_done");
}

#[test]
fn a_webhook_is_handled_once_although_its_deliveries_race_and_the_first_fails() {
    let sandbox = with_program(
        "handle",
        "mkdir \"tried-$1\" 2>&- && exit 1; echo $1 >> handled",
    );
    let recipe = example("deduplicate.md", "sh");
    let deliver = |event| start(&sandbox, &recipe, &[("EVENT_ID", event)]);
    let deliveries = ["a", "b", "a", "b", "a", "b", "a", "b"].map(deliver);
    let codes = deliveries.map(|mut delivery| delivery.code().unwrap());
    assert_eq!(codes.iter().sum::<i32>(), 2, "{codes:?}");
    sandbox.sh("sort handled").prints("a\nb\n");
}

#[test]
fn a_sync_is_tried_until_it_succeeds_and_then_rests_for_six_hours() {
    let sandbox = with_program("sync.sh", "mkdir tried 2>&- && exit 3; echo synced");
    let crontab = block_of("cron.md", "## At least six hours", "text");
    let (_, job) = crontab.rsplit_once("* ").unwrap();
    sandbox.sh(job).exits(3);
    sandbox.sh(job).exits(0).prints("synced\n");
    sandbox.sh(job).exits(0).prints("").says_nothing();

    let status = sandbox.sh("tollgate status --json").json();
    let minutes = status["keys"][0]["once"]["retained_ms"].as_u64().unwrap() / 60_000;
    assert!((350..=360).contains(&minutes), "{status}");
}

#[test]
fn a_document_is_indexed_once_after_its_last_edit() {
    let sandbox = with_program("reindex", "cat \"$1\" >> indexed");
    let recipe = example("debounce.md", "sh");
    let edit = |text: &str, debounce| {
        sandbox.write("doc", text);
        start(
            &sandbox,
            &recipe.replace("10s", debounce),
            &[("DOC", "doc")],
        )
    };
    // So that no slow machine lets an earlier edit through.
    let mut earlier = edit("a", "1m");
    eventually("a waiter", || sandbox.waiters() == 1);
    let mut last = edit("ab", "1s");
    assert_eq!((earlier.code(), last.code()), (Some(0), Some(0)));
    assert_eq!(sandbox.read("indexed"), "ab");
}

#[test]
fn a_newer_deploy_starts_once_it_has_stopped_the_older() {
    let script = format!(
        "trap 'echo stopped $1 >> log; exit 1' TERM; echo started $1 >> log\n\
         [ $1 = new ] || {UNTIL_GO}"
    );
    let sandbox = with_program("deploy", &script);
    let recipe = example("deploys.md", "sh");
    let mut older = start(&sandbox, &recipe, &[("COMMIT", "old")]);
    sandbox.await_line("log");
    let mut newer = start(&sandbox, &recipe, &[("COMMIT", "new")]);
    assert_eq!((older.code(), newer.code()), (Some(76), Some(0)));
    let log = sandbox.read("log");
    assert_eq!(log, "started old\nstopped old\nstarted new\n");
    assert!(sandbox.read("stderr").contains("superseded"));
}

#[test]
fn the_leaders_address_is_that_of_whoever_holds_the_lock() {
    let sandbox = with_program("scheduler", UNTIL_GO);
    let lead = example("leader.md", "sh");
    let find = block_of("leader.md", "To find the leader", "sh");
    let leader = || sandbox.sh(&find).exits(0).stdout;
    assert_eq!(leader(), "");
    let first = start(&sandbox, &lead, &[("ADDRESS", "a.example:80")]);
    eventually("a leader", || leader() == "a.example:80\n");
    let _second = start(&sandbox, &lead, &[("ADDRESS", "b.example:80")]);
    eventually("a candidate", || sandbox.waiters() == 1);
    assert_eq!(leader(), "a.example:80\n");
    first.signal(Signal::SIGTERM);
    eventually("its successor", || leader() == "b.example:80\n");
}
