//! A once in each state, and the permits and paused runs that have one.

use serde::{Deserialize, Serialize};

use super::{detach, pause, read_whole};
use crate::suite::*;

const RETAIN: u64 = 6 * 3_600;
const LEASE: u64 = 45;
const RESULT: &[u8] = b"\0receipt\xff";

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    running: String,
    running_ticket: Ticket,
    paused: String,
}

fn once(key: &str) -> Guard {
    Once::new(secs(RETAIN)).lease_ttl(secs(LEASE)).on(key)
}

/// Format 2 has its own way to write the rules of format 1.
fn with_older_rules(key: &str) -> Guard {
    once(key).and(OrderedLock::new(), key).and(Lock::new(), key)
}

fn call(process: &Process, key: &str, fingerprint: &str) -> Call {
    process.call(&once(key)).fingerprint(fingerprint)
}

pub(super) fn fill(process: &Process) -> Tokens {
    process.succeed(&once("bare"));
    for (key, result) in [("done", RESULT), ("large", &[0; 64 * 1_024 + 1])] {
        let permit = process.admitted(call(process, key, "a"));
        permit.set_result(result);
        process.wait(permit.succeed());
    }

    let guard = with_older_rules("running");
    let [running_ticket] = process.issue(&guard);
    let running = process.call(&guard).ticket(&running_ticket);
    Tokens {
        running: detach(process, running.fingerprint("a")).to_string(),
        running_ticket,
        paused: pause(process, call(process, "paused", "a")),
    }
}

pub(super) fn check(process: &Process, tokens: &Tokens) {
    let gate = &process.gate;
    let skip = |key| process.denied(call(process, key, "a"), Reason::OnceDone);
    let assert_keeps_fingerprints = || {
        for key in ["done", "running", "paused"] {
            process.denied(call(process, key, "b"), Reason::FingerprintMismatch);
        }
    };
    assert_keeps_fingerprints();
    assert_eq!(
        process.denied(&once("bare"), Reason::OnceDone).result(),
        None
    );
    assert_eq!(skip("done").result(), Some(RESULT));
    assert!(skip("large").is_result_too_large());

    process.denied(&once("running"), Reason::OnceRunning);
    let running: PermitToken = read_whole("tgd2_", &tokens.running);
    assert_eq!(
        process.wait(running.renew(gate)).unwrap(),
        Some(secs(LEASE))
    );
    running.set_result(b"late");
    assert_eq!(process.wait(running.succeed(gate)).unwrap(), None);
    assert_eq!(skip("running").result(), Some(&b"late"[..]));
    process.succeed(&lock("running"));
    let line = OrderedLock::new().on("running");
    process.denied((&line, &tokens.running_ticket), Reason::TicketDone);

    process.denied(&once("paused"), Reason::Paused);
    process.succeed(gate.resume(&read_whole("tgp2_", &tokens.paused)));

    assert_keeps_fingerprints();
    let onces = process.status("").into_iter().filter_map(|key| key.once);
    let retained = Vec::from_iter(onces.map(|once| once.retained));
    assert_eq!(retained, [Some(secs(RETAIN)); 5]);
}

pub(super) fn check_a_day_later(process: &Process) {
    process.succeed(call(process, "done", "b"));
}
