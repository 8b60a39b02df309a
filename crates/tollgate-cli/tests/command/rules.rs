//! Each rule and flag of `run` and `check`, with its exit code and message.

use crate::sandbox::{Sandbox, eventually};

#[test]
fn the_command_keeps_its_streams_and_exit_code_and_the_wrapper_is_silent() {
    let sandbox = Sandbox::new();
    let ran = sandbox.sh("echo in | tollgate run --lock k -- sh -c 'cat; echo err >&2; exit 7'");
    assert_eq!(ran.exits(7).prints("in\n").stderr, "err\n");
    assert!(sandbox.path(".local/state/tollgate/state.db").exists());
}

#[test]
fn arguments_reach_the_command_untouched() {
    Sandbox::new()
        .sh(r#"tollgate run --lock k -- printf '%s|' --quiet '' 'a b' "$(printf '\377')" | tr '\377' X"#)
        .prints("--quiet||a b|X|");
}

#[test]
fn a_command_that_cannot_start_is_a_retry() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "");
    let ticket = sandbox.sh("tollgate ticket line").stdout;
    let run = |command| {
        sandbox.sh(&format!(
            "tollgate run --ticket {} -- {command}",
            ticket.trim()
        ))
    };
    run("no-such-program").exits(127).says("no-such-program");
    run("./text").exits(126).says("Permission denied");
    run("sh -c 'exit 75'").exits(75).says_nothing();
    run("echo ran").exits(0).prints("ran\n");
    run("echo ran").exits(0).prints("").says("ticket_done");
}

#[test]
fn a_failure_skips_the_chain_and_quiet_does_not_hide_that() {
    let sandbox = Sandbox::new();
    for (failure, code) in [("exit 127", 127), ("kill -9 $$", 137)] {
        let first = sandbox.sh("tollgate ticket line").stdout;
        let second = sandbox.sh("tollgate ticket line").stdout;
        let run = |ticket: &str, script: &str| {
            let ticket = ticket.trim();
            sandbox.sh(&format!(
                "tollgate run --quiet --ticket {ticket} -- sh -c '{script}'"
            ))
        };
        run(&second, "echo ran").exits(75).says_nothing();
        run(&first, failure).exits(code).says_nothing();
        let skipped = run(&second, "echo ran").exits(0).prints("");
        skipped.says("ordered_lock_chain_failed");
        run(&first, "true").exits(77).says("ticket_failed");
    }
}

#[test]
fn a_tickets_flags_decide_what_a_failure_does_to_the_line() {
    let sandbox = Sandbox::new();
    let after_failure = |key: &str, flag: &str| {
        sandbox.sh(&format!(
            "a=$(tollgate ticket {key} {flag}); b=$(tollgate ticket {key} {flag})
             tollgate run --ticket $a -- false; tollgate run --ticket $b -- echo ran"
        ))
    };
    after_failure("loose", "--no-strict")
        .exits(0)
        .prints("ran\n");
    after_failure("ledger", "--halt")
        .exits(75)
        .says("not_your_turn");
    let passes_over = "tollgate ticket dead --poison-pill-timeout 1s > /dev/null
        tollgate run --wait 20 --ticket $(tollgate ticket dead --poison-pill-timeout 1s) -- echo ran";
    sandbox.sh(passes_over).prints("ran\n");
}

#[test]
fn a_period_is_done_by_success_only() {
    let sandbox = Sandbox::new();
    let run = "tollgate run --period bill=month --period-at 2026-05-31T23:00Z --zone Europe/Paris";
    sandbox.sh(&format!("{run} -- false")).exits(1);
    let bucket = sandbox.sh(&format!("{run} -- printenv TOLLGATE_BUCKET"));
    bucket.exits(0).prints("2026-06\n");
    let skipped = sandbox.sh(&format!("{run} -- echo ran"));
    skipped.exits(0).prints("").says("period_done");
    let quiet = sandbox.sh(&format!("{run} --quiet --skipped-exit-code 9 -- true"));
    quiet.exits(9).says_nothing();
}

#[test]
fn a_refusal_is_one_line_and_takes_nothing() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--lock k");
    let run = "tollgate run --lock k --rate r=1/year";
    let refused = sandbox.sh(&format!("{run} -- echo ran")).exits(75);
    assert_eq!(
        refused.prints("").says("lock_held").stderr.lines().count(),
        1
    );
    let quiet = sandbox.sh(&format!("{run} --quiet --refused-exit-code 0 -- echo ran"));
    quiet.exits(0).prints("").says_nothing();
    sandbox.sh(&format!("{run} --wait 0.1 -- true")).exits(75);
    sandbox.sh("tollgate run --rate r=1/year -- true").exits(0);
}

#[test]
fn check_gives_the_verdict_and_takes_nothing() {
    let sandbox = Sandbox::new();
    let check = || {
        sandbox
            .sh("tollgate check --rate a=b=1/year --json")
            .says_nothing()
    };
    assert_eq!(check().exits(0).json()["verdict"], "admitted");
    sandbox
        .sh("tollgate run --rate a=b=1/year -- true")
        .exits(0);
    let refusal = check().exits(75).json();
    assert_eq!(refusal["verdict"], "refused");
    assert_eq!(refusal["reason"], "rate_limited");
    assert_eq!(refusal["key"], "a=b");
    assert!(refusal["retry_after_ms"].as_u64().unwrap() > 0);
}

#[test]
fn a_json_verdict_names_the_rule_the_holder_and_the_bucket() {
    let sandbox = Sandbox::new();
    let bill = "--period bill=month --period-at 2026-05";
    let holder = sandbox.hold(bill);
    let ran = sandbox.sh(&format!("tollgate run {bill} --json -- true"));
    let mut verdict = ran.exits(75).json();
    let label = verdict["holder"].take();
    let label = label.as_str().unwrap();
    assert!(label.ends_with(&format!(":{}", holder.pid())));
    assert!(verdict["message"].take().as_str().unwrap().contains(label));
    let rest = serde_json::json!({
        "verdict": "refused",
        "reason": "period_running",
        "rule": "period",
        "key": "bill",
        "bucket": "2026-05",
        "holder": null,
        "message": null,
    });
    assert_eq!(verdict, rest);
}

#[test]
fn a_nested_run_re_enters_with_the_owner_and_keeps_the_fence() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "nested",
        "echo $TOLLGATE_FENCE
         tollgate run --lock z --owner \"$TOLLGATE_OWNER\" -- printenv TOLLGATE_FENCE
         tollgate run --lock z --quiet -- true; echo $?
         tollgate run --semaphore s=1 -- sh -c 'echo ${TOLLGATE_FENCE-unset}'",
    );
    let ran = sandbox.sh("tollgate run --lock z --shared-lock a -- sh nested");
    let lines: Vec<&str> = ran.stdout.lines().collect();
    assert_eq!(lines[1..], [lines[0], "75", "unset"], "{ran:?}");
    let next = sandbox.sh("tollgate run --lock z -- printenv TOLLGATE_FENCE");
    assert!(next.stdout.trim().parse::<u64>().unwrap() > lines[0].parse().unwrap());
}

#[test]
fn shared_locks_and_weights_admit_what_fits() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--shared-lock db --semaphore cpu=4 --weight 3");
    sandbox.sh("tollgate check --shared-lock db").exits(0);
    sandbox.sh("tollgate check --lock db").exits(75);
    sandbox.sh("tollgate check --semaphore cpu=4").exits(0);
    let heavy = sandbox.sh("tollgate check --semaphore cpu=4 --weight 2");
    heavy.exits(75).shows("semaphore_full");
}

#[test]
fn a_cost_or_weight_that_can_never_fit_is_rejected_without_waiting() {
    let sandbox = Sandbox::new();
    for rule in ["--rate r=5/year --cost 6", "--semaphore s=5 --weight 6"] {
        let ran = sandbox.sh(&format!(
            "tollgate run {rule} --wait forever --quiet -- echo ran"
        ));
        ran.exits(77).prints("").says("cost_over_limit");
    }
    sandbox
        .sh("tollgate run --rate r=5/year --cost 5 -- true")
        .exits(0);
    sandbox.sh("tollgate run --rate r=5/year -- true").exits(75);
}

#[test]
fn a_paced_rate_admits_its_burst() {
    let run = "tollgate run --quiet --rate r=100/year --algorithm paced --burst 2 -- echo ran";
    let ran = Sandbox::new().sh(&format!("{run}; {run}; {run}"));
    ran.exits(75).prints("ran\nran\n");
}

#[test]
fn waiters_in_other_processes_run_in_arrival_order() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--lock k");
    let mut waiters = Vec::new();
    for place in 1..=4 {
        waiters.push(sandbox.start("--lock k --wait forever", &format!("echo {place} >> log")));
        eventually("a waiter", || sandbox.waiters() == place);
    }
    sandbox.write("go", "");
    for waiter in &mut waiters {
        assert_eq!(waiter.code(), Some(0));
    }
    assert_eq!(sandbox.read("log"), "1\n2\n3\n4\n");
}

#[test]
fn a_priority_from_a_flag_or_the_policy_is_a_head_start() {
    let sandbox = Sandbox::new();
    let policy = "guards.urgent = { lock = 'k', priority = '1h' }";
    sandbox.write(".config/tollgate/config.toml", policy);
    let _holder = sandbox.hold("--lock k");
    let mut waiters = Vec::new();
    for (rules, place) in [
        ("--lock k", 3),
        ("--guard urgent --priority 0", 4),
        ("--guard urgent", 2),
        ("--lock k --priority 1d", 1),
    ] {
        let rules = format!("{rules} --wait forever");
        waiters.push(sandbox.start(&rules, &format!("echo {place} >> log")));
        eventually("a waiter", || sandbox.waiters() == waiters.len() as u64);
    }
    sandbox.write("go", "");
    for waiter in &mut waiters {
        assert_eq!(waiter.code(), Some(0));
    }
    assert_eq!(sandbox.read("log"), "1\n2\n3\n4\n");
    let too_long = sandbox.sh("tollgate run --lock k --priority 25h -- echo ran");
    too_long.exits(2).prints("").says("at most a day");
}

#[test]
fn status_names_the_key_that_the_caller_of_a_kept_place_waits_for() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--semaphore pool=2 --weight 2");
    let _waiter = sandbox.start("--lock k --semaphore pool=2 --wait forever", "true");
    eventually("a waiter", || sandbox.waiters() > 0);
    let status = sandbox.sh("tollgate status k");
    status.shows("keeping its place while it waits for pool");
}

#[test]
fn thirty_two_processes_racing_on_a_new_store_admit_exactly_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.write(".config/tollgate/config.toml", "store_timeout = 30");
    let mut racers: Vec<_> = (0..32)
        .map(|_| sandbox.start("--rate r=10/year --quiet", "echo ran >> log"))
        .collect();
    let mut codes: Vec<_> = racers.iter_mut().map(|racer| racer.code()).collect();
    codes.sort_unstable();
    assert_eq!(sandbox.read("stderr"), "");
    assert_eq!(codes, [&[Some(0); 10][..], &[Some(75); 22]].concat());
    assert_eq!(sandbox.read("log"), "ran\n".repeat(10));
}
