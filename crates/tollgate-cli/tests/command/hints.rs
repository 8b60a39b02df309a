//! An operator's slips that are valid orders, and so need a hint beside their answer.

use crate::sandbox::Sandbox;

const POLICY: &str = ".config/tollgate/config.toml";

#[test]
fn an_override_of_the_kind_that_a_policy_does_not_give_its_key_gets_a_warning() {
    let sandbox = Sandbox::new();
    let policy = "[semaphores.exports]\nlimit = 8\n\
                  [guards.call]\nrate_limit = { key = 'tenant:{id}', limits = '9/day' }\n\
                  [guards.pay]\nsemaphore = { key = 'bank', limit = 2 }\n\
                  rate_limit = { key = 'bank', limits = '9/day' }";
    sandbox.write(POLICY, policy);
    let order = |limit: &str| sandbox.sh(&format!("tollgate override {limit}")).exits(0);
    order("exports=1/day").says("if you meant its semaphore");
    order("tenant:7=1").says(r#"no semaphore is using "tenant:7" right now"#);
    for limit in ["exports=1", "bank=1", "bank=1/day"] {
        order(limit).says_nothing();
    }
}

#[test]
fn an_override_of_the_kind_that_the_store_lacks_gets_a_warning() {
    let sandbox = Sandbox::new();
    let _holder = sandbox.hold("--semaphore db=5 --rate api=9/year");
    let order = |limit: &str| sandbox.sh(&format!("tollgate override {limit}")).exits(0);
    order("api=1").says("KEY=50/min");
    order("db=1/day").says("KEY=5");
    order("api=5/year").says_nothing();
    order("db=2").says_nothing();
}

#[test]
fn lifting_a_key_for_a_guard_or_the_reverse_names_what_is_still_suspended() {
    let sandbox = Sandbox::new();
    sandbox.write(POLICY, "");
    let ask = |words: &str| sandbox.sh(&format!("tollgate {words}")).exits(0);
    ask("suspend --guard backup");
    ask("suspend bank");
    ask("override backup=1");
    ask("unsuspend backup").says(r#"the guard "backup" is suspended; give --guard"#);
    ask("unsuspend --guard bank").says(r#"the key "bank" is suspended; leave out --guard"#);
    ask("unsuspend ba").says_nothing();
    ask("unsuspend --guard backup").says_nothing();
    ask("unsuspend --guard backup").says_nothing();
}

#[test]
fn a_guard_that_is_given_for_its_key_gets_a_hint_and_so_does_the_reverse() {
    let sandbox = Sandbox::new();
    let policy = "[guards.report]\nperiod = { key = 'nightly', every = 'day' }";
    sandbox.write(POLICY, policy);
    let ask = |words: &str| sandbox.sh(&format!("tollgate {words}")).exits(0);
    ask("reset period report").says(r#"is a guard; give one of its keys, ["nightly"]"#);
    for order in [
        "release report",
        "reset lock report --if-version 1",
        "override report=1",
        "cool-down report --clear",
    ] {
        ask(order).says("is a guard");
    }
    ask("suspend report").says("give --guard");
    ask("history nightly").says(r#"is a key; give its guard's name, "report""#);
    ask("reset period nightly").says_nothing();
    ask("history report").says_nothing();
}

#[test]
fn an_order_that_finds_nothing_in_the_default_store_says_where_it_looked() {
    let sandbox = Sandbox::new();
    let ticket = sandbox.sh("tollgate ticket k --store sqlite:fleet.db");
    for order in [
        &format!("skip {}", ticket.stdout.trim()),
        "release k",
        "reset lock k",
        "unsuspend k",
        "unsuspend --guard g",
        "override k --clear",
        "cool-down k --clear",
        "suspend k",
    ] {
        let ran = sandbox.sh(&format!("tollgate {order}"));
        ran.exits(0).says("this user's own store");
        let elsewhere = sandbox.sh(&format!("tollgate {order} --store sqlite:other.db"));
        assert!(!elsewhere.exits(0).stderr.contains("own store"), "{order}");
    }
}

#[test]
fn a_bucket_that_is_not_found_is_shown_how_buckets_are_named() {
    let sandbox = Sandbox::new();
    let run = "tollgate run --period backup=day --period-at 2026-05-04 -- true";
    sandbox.sh(run).exits(0);
    let reset = sandbox.sh("tollgate reset period backup --bucket 2026-5-4");
    reset.exits(0).says(r#"names such as "2026-05-04""#);
}
