//! What the service does by itself, once an outage has failed a crowd of calls.

use std::thread;
use std::time::{Duration, Instant};

use tollgate_testkit::Redis;

use super::is_full_size;
use super::server::{Server, lock, with};
use crate::sandbox::eventually;

/// It has no period, so that a scrape takes no step of its own.
const POLICY: &str = "guards.lock.lock = { key = '{key}', ttl = '10m' }";

const ADMITS: u64 = 300;

/// Clean-up needs about one. If each failed call tried by itself, there would be hundreds.
const MOST_STEPS_A_SECOND: u64 = 20;

/// Each wording of the error once, and then its summaries. A line for each call would be hundreds.
const MOST_LOG_LINES: usize = 20;

fn steps(server: &Server) -> u64 {
    let metrics = server.get("/metrics").text;
    let mut lines = metrics.lines();
    let count = lines.find_map(|line| line.strip_prefix("tollgate_store_steps_total "));
    count.expect(&metrics).parse().unwrap()
}

fn log_lines(server: &Server) -> usize {
    server.sandbox.read("log").lines().count()
}

fn assert_quiet_outage(stop: fn(&mut Redis), start: fn(&mut Redis)) {
    let mut redis = Redis::start();
    let server = Server::start_with(POLICY, &["--store", &redis.url()], &[]);
    server.finish(&server.hold("k"), "success").ok();

    stop(&mut redis);
    let admit = |index| with(lock(&format!("k{index}")), "wait_ms", 1_000);
    let sent = Vec::from_iter((0..ADMITS).map(|index| server.begin("admit", admit(index))));
    for sent in sent {
        sent.answer().problem(503, "store_error");
    }

    let (steps_before, lines_before) = (steps(&server), log_lines(&server));
    let idle_since = Instant::now();
    thread::sleep(Duration::from_secs(if is_full_size() { 30 } else { 5 }));
    let (idle_steps, lines) = (steps(&server) - steps_before, log_lines(&server));
    let idle_seconds = idle_since.elapsed().as_secs();
    println!(
        "{ADMITS} admits: {steps_before} steps and {lines_before} log lines; \
         then {idle_seconds} idle seconds: {idle_steps} steps and {} log lines",
        lines - lines_before
    );
    assert!(idle_steps <= MOST_STEPS_A_SECOND * idle_seconds);
    assert!(lines <= MOST_LOG_LINES, "{lines} log lines");
    server.await_log("store error");

    // A Redis that was only stopped now carries out the admits, for callers that have gone.
    start(&mut redis);
    let restarted = Instant::now();
    eventually("health", || server.get("/healthz").status == 200);
    let is_free = |key: &serde_json::Value| key["holder_count"] == 0 && key["waiter_count"] == 0;
    eventually("the clean-up", || server.keys().iter().all(is_free));
    println!("every key was free after {:.2?}", restarted.elapsed());
    server.hold("k0");
}

#[test]
fn the_service_is_quiet_while_redis_is_stopped() {
    assert_quiet_outage(|redis| redis.suspend(), |redis| redis.resume());
}

#[test]
fn the_service_is_quiet_while_redis_is_dead() {
    assert_quiet_outage(Redis::kill, Redis::restart);
}
