//! The guides for whoever is on call, run as they are printed.

use super::server::Server;
use crate::guides::{block_of, example};
use crate::sandbox::{Sandbox, eventually};

fn host_with(policy: &str) -> Sandbox {
    let host = Sandbox::new();
    host.write(".config/tollgate/config.toml", policy);
    host
}

#[test]
fn a_vendor_is_stopped_drained_and_eased_back_in() {
    const REFUND: &str = "tollgate run --guard refund --input order=2 -- true";

    let block = |heading, language| block_of("stop-work.md", heading, language);
    let host = host_with(&example("stop-work.md", "toml"));
    let _running = host.hold("--guard refund --input order=1");
    std::thread::scope(|scope| {
        let drain = scope.spawn(|| host.sh(&block("## Stop all work", "sh")));
        eventually("refunds are refused", || {
            host.sh("tollgate check --guard refund --input order=2")
                .code
                == 75
        });
        host.sh(REFUND).exits(75).says("INC-204");
        assert!(!drain.is_finished());
        host.write("go", "");
        drain.join().unwrap().exits(0);
    });

    host.sh(&block("## Resume it", "sh"))
        .exits(0)
        .says_nothing();
    host.sh(REFUND).exits(0);
    host.sh("tollgate status stripe")
        .shows("at most 10 per minute");
}

#[test]
fn a_limit_is_halved_a_budget_raised_and_a_new_limit_tried_out() {
    let block = |heading, language| block_of("change-a-limit.md", heading, language);
    // A year, so that the test does not straddle two windows.
    let observed = block("## Roll a limit", "toml").replace("30/hour", "1/year");
    let host = host_with(&(example("change-a-limit.md", "toml") + &observed));
    let export = "--guard export --input tenant=acme";
    host.sh(&format!("tollgate run {export} -- true")).exits(0);
    for heading in ["## Halve a limit", "## Raise one tenant"] {
        host.sh(&block(heading, "sh")).exits(0);
    }
    host.sh(&format!("tollgate check {export} --weight 4 --cost 4000"))
        .exits(0);
    host.sh(&format!("tollgate check {export} --weight 5"))
        .exits(75);

    for _ in 0..3 {
        host.sh("tollgate run --guard search --input user=7 -- true")
            .exits(0);
    }
    let status = host.sh(&(block("## Roll a limit", "sh").trim().to_owned() + " --json"));
    assert_eq!(status.json()["observed"][0]["would_refuse"], 2);
}

#[test]
fn cron_and_prometheus_notice_a_backup_that_has_not_succeeded() {
    let block = |heading, language| block_of("missed-jobs.md", heading, language);
    // So that the test does not straddle two buckets, and is past due at any time.
    let policy = example("missed-jobs.md", "toml")
        .replace("\"day\"", "\"year\"")
        .replace("\"6h\"", "\"0s\"");
    let policy = format!("store = \"sqlite:state.db\"\n{policy}");
    let server = Server::start_with(&policy, &[], &[]);
    let sh = |line: &str| {
        server
            .sandbox
            .sh(&format!("export TOLLGATE_CONFIG=policy.toml; {line}"))
    };
    let crontab = block("## Alert from cron", "text");
    let (_, check) = crontab.rsplit_once("* ").unwrap();

    sh("tollgate run --guard backup -- false").exits(1);
    sh(check).exits(1).shows("overdue");
    sh(&block("## Find out what ran", "sh")).shows("failure");
    let metrics = server.get("/metrics").text;
    assert!(
        metrics.contains("tollgate_period_overdue{guard=\"backup\"} 1"),
        "{metrics}"
    );
    let alerts = block("## Alert from Prometheus", "yaml");
    let words = alerts.split([' ', '(', ')', '\n']);
    for series in words.filter(|word| word.starts_with("tollgate_")) {
        assert!(metrics.contains(series), "{series} is not in {metrics}");
    }

    sh("tollgate run --guard backup -- true").exits(0);
    sh(check).exits(0).prints("").says_nothing();
}
