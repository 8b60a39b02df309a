//! `--observe`

use crate::sandbox::Sandbox;

#[test]
fn an_observed_rule_refuses_nothing_and_says_what_it_would_have() {
    let sandbox = Sandbox::new();
    let run = |flags| {
        let line = format!("tollgate run --rate api=1/year --observe {flags}");
        sandbox.sh(&line).exits(0)
    };
    run("-- echo ran").prints("ran\n").says_nothing();
    let second = run("-- echo ran").prints("ran\n");
    let line = second.says("would have refused (rate_limited)").stderr;
    assert_eq!(line.lines().count(), 1);
    run("--quiet -- true").says_nothing();
    let verdict = run("--json -- true").json();
    assert_eq!(verdict["verdict"], "admitted");
    assert_eq!(verdict["would_refuse"]["key"], "api");

    let status = sandbox.sh("tollgate status");
    status.shows("would have refused 3").shows("0 of 1 left");
    let check = sandbox.sh("tollgate check --semaphore s=0 --observe");
    check.exits(0);
    sandbox.sh("tollgate check --rate api=1/year").exits(0);
}

#[test]
fn only_the_limits_that_flags_give_are_observed() {
    let sandbox = Sandbox::new();
    let policy = "
        rate_limits.closed = { limits = { year = 0 } }
        semaphores.closed = { limit = 0 }
        guards.closed = { semaphore = { name = 'closed' } }";
    sandbox.write(".config/tollgate/config.toml", policy);
    let run = |flags| sandbox.sh(&format!("tollgate run {flags} --observe -- true"));
    for flags in ["--rate closed", "--semaphore closed", "--semaphore s=0"] {
        run(flags).exits(0).says("would have refused");
    }
    run("--guard closed --rate r=9/s").exits(75);
    run("--guard closed").exits(2).says("observe = true");
}

#[test]
fn an_observed_semaphores_ttl_has_no_bearing_on_the_command() {
    let sandbox = Sandbox::new();
    // If that ttl counted, KILL would come a millisecond after TERM.
    let policy = "
        semaphores.trial = { limit = 1, ttl = '12ms', observe = true }
        guards.job = { lock = 'k', semaphore = { name = 'trial' }, max_hold = '1s' }";
    sandbox.write(".config/tollgate/config.toml", policy);
    let slow_to_stop = "trap 'sleep 0.1; echo tidy; exit 1' TERM; sleep 30 & wait";
    let run = format!("tollgate run --guard job -- sh -c \"{slow_to_stop}\"");
    sandbox.sh(&run).exits(76).prints("tidy\n");
}
