//! The recipes in docs/command.md, run as they are printed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Instant;

use tollgate_testkit::Redis;

use crate::sandbox::Sandbox;

fn recipe(heading: &str, language: &str) -> String {
    block_of("command.md", heading, language)
}

/// The first block in `language` under `heading`, on a page of the manual.
pub fn block_of(page: &str, heading: &str, language: &str) -> String {
    let docs = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/");
    let page = std::fs::read_to_string(docs.to_owned() + page).unwrap();
    let (_, section) = page.split_once(heading).unwrap();
    let (_, block) = section.split_once(&format!("```{language}\n")).unwrap();
    block.split_once("```").unwrap().0.to_owned()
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
    let recipe = recipe("### `xargs -P`", "sh");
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
    const HEADING: &str = "### A nightly job";

    let server = Redis::start();
    let policy = recipe(HEADING, "toml")
        .replace("redis://:PASSWORD@redis.internal", &server.url())
        // So that the test does not straddle two buckets.
        .replace("\"day\"", "\"year\"");
    let crontab = recipe(HEADING, "text");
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
}

const MIDNIGHT: &str = "#### Keep away from midnight";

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
    recipe(MIDNIGHT, "text").lines().map(read).collect()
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
