//! Passwords, users, databases and sockets.

use std::thread;

use tollgate::{Latest, Once, OrderedLock, Override, RuleKind, Suspension};
use tollgate_testkit::{Redis, RedisCluster};

use crate::*;

#[test]
fn a_password_works_escaped_or_as_typed_and_a_wrong_one_is_never_shown() {
    let server = Redis::start_with(&["--requirepass", "secret/@:#é"]);
    let with = |login: &str| gate(&format!("redis://{login}{}", server.address()));
    for login in [":secret/@:#é@", "default:secret%2F%40%3A%23%C3%A9@"] {
        succeed(&with(login), &lock(), "k");
    }
    assert_unusable(&with(":secret@"), "password is wrong");
    assert_unusable(&with("nobody:secret@"), "password is wrong");
    assert_unusable(&with(""), "needs a password");
}

#[test]
fn a_lone_word_before_the_host_is_a_password_or_a_user_who_needs_none() {
    let server = Redis::start_with(&["--requirepass", "secret"]);
    let with = |word: &str| gate(&format!("redis://{word}@{}", server.address()));
    succeed(&with("secret"), &lock(), "k");
    // The server would have logged the password, had it been tried as a user's name.
    assert_eq!(server.command(&["ACL", "LOG"]).array(), []);
    assert_unusable(&with("secret2"), "password is wrong");
    ok(
        &server,
        &["ACL", "SETUSER", "ann", "on", "nopass", "~*", "&*", "+@all"],
    );
    succeed(&with("ann"), &lock(), "k");

    // Now the default user takes any password, and may do nothing.
    ok(&server, &["ACL", "SETUSER", "default", "nopass", "-@all"]);
    succeed(&with("ann"), &lock(), "k");
}

#[test]
fn other_clients_urls_lead_to_the_same_database() {
    let server = Redis::start_with(&["--requirepass", "secret", "--unixsocket", "r.sock"]);
    let _permit = admitted(
        &gate(&format!("redis://:secret@{}/3", server.address())),
        &lock(),
        "k",
    );
    let socket = server.folder().join("r.sock");
    for url in [
        "valkey://default:secret@HOST/3",
        "redis://secret@HOST?db=3",
        "redis://HOST/3?db=3&password=secret&username=default",
        "redis://:secret@HOST/?database=3&timeout=10s&clientName=shop&family=0&protocol=3",
        "HOST,password=secret,ssl=False,abortConnect=False,defaultDatabase=3",
        "unix://:secret@SOCKET?db=3",
        "unix:SOCKET?db=3&password=secret",
        "redis+unix://SOCKET?db=3&user=default&pass=secret",
        "redis-socket://secret@SOCKET?database=3",
        "redis+socket://:secret@SOCKET?virtual_host=3",
        "redis://:secret@SOCKET?db=3",
    ] {
        let url = url.replace("HOST", &server.address().to_string());
        assert_held(&gate(&url.replace("SOCKET", socket.to_str().unwrap())), "k");
    }
    let absent = server.folder().join("absent.sock");
    assert_fails_for_now(
        &impatient_gate(&format!("unix://{}", absent.display())),
        "absent.sock",
    );
}

#[test]
fn a_server_without_hello_does_not_echo_the_password() {
    let server = Redis::start_with(&["--rename-command", "HELLO", ""]);
    let gate = gate(&format!("redis://:secret@{}", server.address()));
    assert_unusable(&gate, "Redis 7.0 or later");
}

#[test]
fn databases_are_apart() {
    let server = Redis::start();
    let on = |database: u32| gate(&format!("{}/{database}", server.url()));
    let _permit = admitted(&on(3), &lock(), "k");
    assert_held(&on(3), "k");
    assert!(keys_of(&server).is_empty());
    succeed(&on(0), &lock(), "k");
    assert_unusable(&on(99), "out of range");
}

/// As release 0.1 documents it. Servers that were set up then must go on working, so it never changes.
const FIRST_ACL: &str = "
    ACL SETUSER tollgate on >PASSWORD ~tollgate[:/]* ~{tollgate[}/]* &tollgate:wake:*
      +evalsha +script|load +time +select +info +scan +subscribe +publish +wait +cluster|slots
      +get +mget +set +exists +unlink +pexpireat +pexpiretime +persist
      +hget +hmget +hset +hdel +zadd +zrem +zrange +zcount";

/// The words of the manual's `ACL SETUSER`.
fn documented_acl() -> Vec<&'static str> {
    let manual = include_str!("../../../../docs/redis.md");
    let command = &manual[manual.find("ACL SETUSER").unwrap()..];
    let (command, _) = command.split_once("```").unwrap();
    command.split_whitespace().collect()
}

fn use_a_once(gate: &Gate) {
    let once = Guard::builder("test").with_once(Once::new(10 * PATIENCE), str::to_owned);
    let once = once.build().unwrap();
    assert!(admitted(gate, &once, "k").fail().is_recorded());
    let admission = gate.call(&once, "k").fingerprint("body").acquire();
    let permit = admission.unwrap().permit().unwrap();
    permit.set_result("receipt");
    assert!(permit.succeed().is_recorded());
    assert!(is_skipped(gate, &once, "k"));
    assert!(
        gate.status("k")
            .unwrap()
            .keys
            .iter()
            .any(|key| key.once.is_some())
    );
    assert!(gate.reset(RuleKind::Once, "k").unwrap());
}

fn use_a_latest(gate: &Gate) {
    let latest = Guard::builder("test").with_latest(Latest::new(), str::to_owned);
    let latest = latest.build().unwrap();
    let [older, newer, cancelled] = [(); 3].map(|()| gate.issue(&latest, "k").unwrap());
    assert!(gate.cancel(&cancelled).unwrap());
    assert!(gate.snooze(&newer, PATIENCE).unwrap());
    let deliver = |ticket| gate.call(&latest, "k").ticket(ticket).acquire().unwrap();
    assert!(deliver(&older).permit().is_none());
    assert!(deliver(&newer).permit().unwrap().succeed().is_recorded());
    succeed(gate, &latest, "k");
    assert!(
        gate.status("k")
            .unwrap()
            .keys
            .iter()
            .any(|key| key.latest.is_some())
    );
    assert!(gate.reset(RuleKind::Latest, "k").unwrap());
}

fn use_every_command(url: &str) {
    let (gate, other) = (gate(url), gate(url));
    succeed(&gate, &mix(), "k");
    assert!(is_skipped(&gate, &mix(), "k"));
    assert!(gate.reset(RuleKind::Period, "k").unwrap());
    use_a_once(&gate);
    use_a_latest(&gate);

    let halting = OrderedLock::new().halt(true);
    let line = Guard::builder("test").with_ordered_lock(halting, str::to_owned);
    let line = line.build().unwrap();
    for ticket in [(); 10].map(|()| gate.issue(&line, "k").unwrap()) {
        assert!(gate.cancel(&ticket).unwrap());
    }

    gate.suspend(Suspension::key("k")).unwrap();
    let brief = Override::semaphore("k", 1).lasting(PATIENCE);
    gate.set_override(brief).unwrap();
    assert_eq!(gate.status("k").unwrap().controls.len(), 2);
    assert!(gate.unsuspend("k").unwrap());
    for _ in 0..2 {
        succeed(&gate, &steering::with_side_steps(), "k");
    }
    assert_eq!(gate.histories().unwrap().len(), 1);

    let permit = admitted(&gate, &lock(), "busy");
    thread::scope(|scope| {
        for count in 1..=10 {
            let call = other.call(&lock(), "busy").wait(PATIENCE).on_wait(|_| ());
            scope.spawn(|| drop(call.acquire().unwrap()));
            wait_for_waiters(&gate, "busy", count);
        }
        drop(permit);
    });
}

#[test]
fn the_first_releases_acl_is_documented_and_enough_on_a_single_node_and_on_cluster() {
    let acl = Vec::from_iter(FIRST_ACL.split_whitespace());
    assert_eq!(documented_acl(), acl);
    let (single, cluster) = (Redis::start(), RedisCluster::start());
    let servers = || cluster.nodes.iter().chain([&single]);
    for server in servers() {
        ok(server, &acl);
    }
    for url in [single.url() + "/1", cluster.url()] {
        use_every_command(&url.replace("://", "://tollgate:PASSWORD@"));
    }
    for server in servers() {
        assert_eq!(server.command(&["ACL", "LOG"]).array(), []);
    }
    let outsider = single.url().replace("://", "://tollgate:PASSWORD@");
    assert_unusable(&gate_with(&outsider, "other", PATIENCE), "NOPERM");
}

#[test]
fn a_server_that_keeps_its_clock_from_scripts_is_told_so() {
    let (denying, lacking) = (
        Redis::start(),
        Redis::start_with(&["--rename-command", "TIME", ""]),
    );
    ok(&denying, &["ACL", "SETUSER", "default", "-time"]);
    for server in [denying, lacking] {
        assert_unusable(&gate(&server.url()), "does not let a script call TIME");
    }
}
