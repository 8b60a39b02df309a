//! Passwords, users, databases and TLS.

use std::process::Command;
use std::thread;

use tempfile::TempDir;
use tollgate::{OrderedLock, RuleKind};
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

/// The words of the manual's `ACL SETUSER`.
fn documented_acl() -> Vec<&'static str> {
    let manual = include_str!("../../../../docs/redis.md");
    let command = &manual[manual.find("ACL SETUSER").unwrap()..];
    let (command, _) = command.split_once("```").unwrap();
    command.split_whitespace().collect()
}

fn use_every_command(url: &str) {
    let (gate, other) = (gate(url), gate(url));
    succeed(&gate, &mix(), "k");
    assert!(is_skipped(&gate, &mix(), "k"));
    assert!(gate.reset(RuleKind::Period, "k").unwrap());

    let halting = OrderedLock::new().halt(true);
    let line = Guard::builder("test").with_ordered_lock(halting, str::to_owned);
    let line = line.build().unwrap();
    for ticket in [(); 10].map(|()| gate.issue(&line, "k").unwrap()) {
        assert!(gate.cancel(&ticket).unwrap());
    }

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
fn the_documented_acl_is_enough_on_a_single_node_and_on_cluster() {
    let (single, cluster) = (Redis::start(), RedisCluster::start());
    let servers = || cluster.nodes.iter().chain([&single]);
    for server in servers() {
        ok(server, &documented_acl());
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

/// A CA, its certificates for 127.0.0.1 and for another name, and a second CA.
fn certificates() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for arguments in [
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=stranger -keyout stranger.key -out stranger.pem",
        "-subj /CN=node -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        "-subj /CN=misnamed -keyout misnamed.key -out misnamed.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=DNS:other.test -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = Command::new("openssl");
        openssl.args(new.split(' ')).args(arguments.split(' '));
        let output = openssl.current_dir(folder.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    folder
}

#[test]
fn tls_trusts_the_given_ca_alone_and_can_show_a_certificate() {
    let folder = certificates();
    let file = |name: &str| folder.path().join(name).display().to_string();
    let (ca, cert, key) = (file("ca.pem"), file("node.pem"), file("node.key"));
    let server = Redis::start_with_tls(&[
        "--tls-ca-cert-file",
        &ca,
        "--tls-cert-file",
        &cert,
        "--tls-key-file",
        &key,
    ]);
    let port = server.tls_address().port();
    let with = |options: String| gate(&format!("rediss://127.0.0.1:{port}?{options}"));

    succeed(&with(format!("ca={ca}&cert={cert}&key={key}")), &mix(), "k");
    assert_unusable(&with(format!("ca={ca}")), "Certificate");
    ok(&server, &["CONFIG", "SET", "tls-auth-clients", "no"]);
    succeed(&with(format!("ca={ca}")), &lock(), "k");

    assert_unusable(&with(String::new()), "UnknownIssuer");
    assert_unusable(
        &with(format!("ca={}", file("stranger.pem"))),
        "UnknownIssuer",
    );
    assert_unusable(&with(format!("ca={}", file("missing.pem"))), "missing.pem");
    assert_unusable(&with(format!("ca={key}")), "no PEM certificate");

    let misnamed = file("misnamed.pem");
    ok(
        &server,
        &[
            "CONFIG",
            "SET",
            "tls-cert-file",
            &misnamed,
            "tls-key-file",
            &file("misnamed.key"),
        ],
    );
    assert_unusable(&with(format!("ca={ca}")), "not valid for name");
}
