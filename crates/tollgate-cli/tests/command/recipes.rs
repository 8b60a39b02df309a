//! The recipes in docs/command.md, run as they are printed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Instant;

use tollgate_testkit::Redis;

use crate::sandbox::Sandbox;

/// The first block in `language` under `heading`.
fn recipe(heading: &str, language: &str) -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/command.md");
    let page = std::fs::read_to_string(path).unwrap();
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
