//! What is stored, under which names, and for how long.

use std::thread;

use tollgate::{OrderedLock, RuleKind};
use tollgate_testkit::{Redis, wait_until};

use crate::*;

const YEAR: i64 = 365 * 86_400;

fn ordered(settings: OrderedLock) -> Guard<str> {
    let builder = Guard::builder("test").with_ordered_lock(settings, str::to_owned);
    builder.build().unwrap()
}

fn slots(settings: Semaphore) -> Guard<str> {
    let builder = Guard::builder("test").with_semaphore(settings, str::to_owned);
    builder.build().unwrap()
}

fn this_year(gate: &Gate) -> String {
    let permit = admitted(gate, &yearly(), "calendar");
    let bucket = permit.bucket().unwrap().to_owned();
    permit.retry();
    bucket
}

#[test]
fn a_marker_is_the_value_1_for_two_periods_past_its_bucket() {
    let server = Redis::start();
    for (namespace, prefix) in [("shop", "shop:"), ("", "")] {
        let gate = gate_with(&server.url(), namespace, PATIENCE);
        succeed(&gate, &yearly(), "bill:7");
        let marker = format!("{prefix}period:bill:7:{}", this_year(&gate));
        assert_eq!(server.command(&["GET", &marker]).text(), "1");
        let ttl = server.command(&["TTL", &marker]).integer();
        assert!(
            (2 * YEAR - 60..3 * YEAR + 4 * 86_400).contains(&ttl),
            "{ttl}"
        );
    }
}

#[test]
fn a_marker_that_ruby_reactor_wrote_is_honoured_beside_its_other_keys() {
    let server = Redis::start();
    let gate = gate_with(&server.url(), "", PATIENCE);
    let year = this_year(&gate);
    ok(
        &server,
        &["SET", &format!("period:bill:{year}"), "1", "EX", "3600"],
    );
    ok(&server, &["SET", &format!("period:kept:{year}"), "1"]);
    ok(&server, &["SET", "rate:api:second:1", "3"]);
    server.command(&["HSET", "lock:k", "owner", "ruby"]);

    assert!(is_skipped(&gate, &yearly(), "bill") && is_skipped(&gate, &yearly(), "kept"));
    let _permit = admitted(&gate, &lock(), "k");
    let keys = gate.status("").unwrap().keys;
    assert_eq!(
        Vec::from_iter(keys.iter().map(|key| &key.key)),
        ["bill", "k", "kept"]
    );
    assert!(gate.reset(RuleKind::Period, "bill").unwrap());
    succeed(&gate, &yearly(), "bill");
}

#[test]
fn every_key_expires_but_a_halting_line() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let without_expiry = || {
        let mut keys = keys_of(&server);
        keys.retain(|key| server.command(&["PTTL", key]).integer() == -1);
        keys
    };
    succeed(&gate, &mix(), "done");
    let _paused = admitted(&gate, &mix(), "paused").pause(PATIENCE).unwrap();
    let crowd = slots(Semaphore::new(20));
    let permits = [(); 20].map(|()| admitted(&gate, &crowd, "crowd"));
    let line = ordered(OrderedLock::new());
    let tickets = [(); 20].map(|()| gate.issue(&line, "line").unwrap());
    gate.cancel(&tickets[0]).unwrap();
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| drop(gate.call(&crowd, "crowd").wait(PATIENCE).acquire()));
        }
        wait_for_waiters(&gate, "crowd", 10);
        assert!(keys_of(&server).contains(&"tollgate:rows:waiters:semaphore:crowd".into()));
        assert_eq!(without_expiry(), [""; 0]);
        drop(permits);
    });

    let halting = gate
        .issue(&ordered(OrderedLock::new().halt(true)), "line")
        .unwrap();
    let kept = [
        "ordered:line",
        "ranks:tickets:ordered:line",
        "rows:tickets:ordered:line",
    ];
    assert_eq!(without_expiry(), kept.map(|key| format!("tollgate:{key}")));
    gate.cancel(&halting).unwrap();
    assert_eq!(without_expiry(), [""; 0]);
}

#[test]
fn keys_go_unaided_but_not_before_their_time() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let rate = |every| {
        let builder =
            Guard::builder("test").with_rate_limit(RateLimit::new(1, every), str::to_owned);
        builder.build().unwrap()
    };
    succeed(&gate, &rate(Every::Year), "spent");
    for key in 0..300 {
        succeed(&gate, &rate(Every::Second), &key.to_string());
    }
    wait_until("the keys expire", || {
        keys_of(&server) == ["tollgate:rate:spent"]
    });
    assert!(gate.call(&rate(Every::Year), "spent").acquire().is_err());
}

#[test]
fn status_scans_in_pages_and_takes_a_prefix_literally() {
    let server = Redis::start();
    ok(&server, &["ACL", "SETUSER", "default", "-keys"]);
    let gate = gate_with(&server.url(), r"sh[o]p*\", PATIENCE);
    let mut keys: Vec<_> = (0..300).map(|number| format!("a{number}")).collect();
    keys.extend(["a*b", "a?", "[a]", r"a\"].map(str::to_owned));
    let _permits: Vec<_> = keys
        .iter()
        .map(|key| admitted(&gate, &lock(), key))
        .collect();
    for (prefix, count) in [
        ("", 304),
        ("a*", 1),
        ("a?", 1),
        ("[a", 1),
        (r"a\", 1),
        ("lock", 0),
    ] {
        assert_eq!(gate.status(prefix).unwrap().keys.len(), count, "{prefix}");
    }
    let page = gate.status_page("", None, 10).unwrap();
    assert!(page.keys.len() < 300 && page.next.is_some());
}

#[test]
fn no_key_of_one_namespace_is_a_key_of_another() {
    let server = Redis::start();
    let gate = |namespace| gate_with(&server.url(), namespace, PATIENCE);
    let _permit = admitted(&gate("shop"), &lock(), "lock:k");
    succeed(&gate("shop:lock"), &lock(), "k");
    succeed(&gate(""), &yearly(), "period:k");
    succeed(&gate("period"), &yearly(), "k");
    assert_eq!(gate("shop").status("").unwrap().keys.len(), 1);
    assert_eq!(gate("").status("").unwrap().keys.len(), 1);
}

#[test]
fn a_foreign_value_is_a_store_error_and_nothing_is_written() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let marker = format!("tollgate:period:k:{}", this_year(&gate));
    for key in [
        "tollgate:lock:k",
        "tollgate:rate:k",
        "tollgate:meta:format",
        &marker,
    ] {
        for words in [
            ["SET", key, "somebody's notes"],
            ["SET", key, ""],
            ["SET", key, "tg\u{1}AAAAAAAA"],
            ["RPUSH", key, "somebody's list"],
        ] {
            ok(&server, &["FLUSHALL"]);
            server.command(&words);
            let before = server.command(&["DUMP", key]);
            let error = store_error(&gate, &mix(), "k");
            assert!(
                error.to_string().contains(key) && !error.is_transient(),
                "{words:?}: {error}"
            );
            assert!(gate.call(&lock(), "k").acquire().is_err() || !key.contains(":lock:"));
            gate.clone().close().unwrap();
            assert_eq!(server.command(&["DUMP", key]), before);
            assert!(!keys_of(&server).contains(&"tollgate:semaphore:k".into()));
        }
    }
}

#[test]
fn a_rate_record_that_decodes_to_nonsense_is_a_store_error() {
    let server = Redis::start();
    let gate = gate(&server.url());
    // The record ends with its last window's span, limit, burst, start, end and usage.
    let set_sign_of = |from_end: usize| {
        let script = "local last = redis.call('STRLEN', KEYS[1]) - 1
                      return redis.call('SETBIT', KEYS[1], 8 * (last - 8 * ARGV[1]), 1)";
        let from_end = from_end.to_string();
        server.command(&["EVAL", script, "1", "tollgate:rate:k", &from_end])
    };
    let limit = RateLimit::new(9, Every::Year);
    let guard = Guard::builder("test").with_rate_limit(limit, str::to_owned);
    let guard = guard.build().unwrap();
    for span_or_limit in [5, 4] {
        ok(&server, &["FLUSHALL"]);
        succeed(&gate, &guard, "k");
        assert_eq!(set_sign_of(span_or_limit).integer(), 0);
        let error = store_error(&gate, &guard, "k");
        assert!(error.to_string().contains("is damaged"), "{error}");
    }
}

#[test]
fn a_foreign_value_fails_no_other_call_of_its_batch() {
    let server = Redis::start();
    server.command(&["RPUSH", "tollgate:lock:13", "somebody's list"]);
    let gate = tollgate::Gate::from(gate(&server.url()));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let failed = runtime.block_on(async {
        let mut calls = tokio::task::JoinSet::new();
        for key in 0..200 {
            let call = gate.call(&lock(), &key.to_string());
            calls.spawn(async move { call.acquire().await.is_err().then_some(key) });
        }
        Vec::from_iter(calls.join_all().await.into_iter().flatten())
    });
    assert_eq!(failed, [13]);
}

#[test]
fn a_newer_format_is_refused() {
    let server = Redis::start();
    let gate = gate(&server.url());
    succeed(&gate, &lock(), "k");
    server.command(&["SETRANGE", "tollgate:meta:format", "2", "\u{2}"]);
    assert_unusable(&gate, "newer version");
    assert!(gate.ping().is_err());
}

#[test]
fn a_semaphore_recovers_from_the_eviction_of_any_of_its_keys() {
    let server = Redis::start();
    let gate = gate(&server.url());
    let brief = Semaphore::new(12)
        .ttl(Duration::from_secs(2))
        .auto_extend(false);
    let (brief, whole) = (slots(brief), slots(Semaphore::new(12).weight(12)));
    let parts = ["", "rows:holders:", "ranks:holders:"];
    let keys = ["a", "b", "c"];
    for (part, key) in parts.iter().zip(keys) {
        std::mem::forget([(); 11].map(|()| admitted(&gate, &brief, key)));
        admitted(&gate, &slots(Semaphore::new(12)), key).retry();
        server.command(&["DEL", &format!("tollgate:{part}semaphore:{key}")]);
    }
    for key in keys {
        let admission = gate
            .call(&whole, key)
            .wait(Duration::from_secs(30))
            .acquire();
        admission.unwrap().permit().unwrap().succeed();
    }
}

#[test]
fn a_large_key_is_freed_in_the_background() {
    let server = Redis::start_with(&["--lazyfree-lazy-user-del", "no"]);
    let gate = gate(&server.url());
    let crowd = slots(Semaphore::new(1_000));
    let _permits: Vec<_> = (0..600).map(|_| admitted(&gate, &crowd, "k")).collect();
    assert_eq!(gate.force_release("k").unwrap(), 600);
    assert!(!keys_of(&server).iter().any(|key| key.contains("semaphore")));
    wait_until("its rows and ranks are freed", || {
        server.info("lazyfreed_objects").unwrap() == "2"
    });
}
