//! A latest's requests in each state, and the permits and paused runs that have one.

use serde::{Deserialize, Serialize};

use super::{detach, pause, read_whole};
use crate::suite::formats::CROWD;
use crate::suite::*;

/// So long passes while the store is filled, which protects a request.
pub(super) const MAX_DELAY: u64 = 30;
const DEBOUNCE: u64 = 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Tokens {
    protected: Ticket,
    after_the_protected: Ticket,
    crowd: [String; CROWD],
    served: Ticket,
    stopped: String,
    stopper: Ticket,
    paused: String,
    paused_request: Ticket,
}

fn debounced(key: &str) -> Guard {
    let latest = Latest::new().debounce(secs(DEBOUNCE));
    latest.max_delay(secs(MAX_DELAY)).on(key)
}

fn stopping() -> Guard {
    Latest::new().stop_older(true).on("stopping")
}

fn plain(key: &str) -> Guard {
    Latest::new().on(key).and(Lock::new(), key)
}

pub(super) fn fill(process: &Process) -> Tokens {
    let [protected] = process.issue(&debounced("stream"));
    process.jump(MAX_DELAY);
    let [after_the_protected] = process.issue(&debounced("stream"));
    let crowd: [Ticket; CROWD] = process.issue(&debounced("crowd"));
    let [served] = process.issue(&plain("served"));
    process.succeed((&plain("served"), &served));

    let stopped = detach(process, process.call(&stopping())).to_string();
    let [stopper] = process.issue(&stopping());
    let [paused_request] = process.issue(&plain("paused"));
    let to_pause = process.call(&plain("paused")).ticket(&paused_request);
    Tokens {
        protected,
        after_the_protected,
        crowd: crowd.map(|ticket| ticket.to_string()),
        served,
        stopped,
        stopper,
        paused: pause(process, to_pause),
        paused_request,
    }
}

pub(super) fn check(process: &Process, tokens: &Tokens) {
    let (gate, stream) = (&process.gate, debounced("stream"));
    process.succeed((&stream, &tokens.protected));
    process.denied((&stream, &tokens.after_the_protected), Reason::Debouncing);
    process.denied((&plain("served"), &tokens.served), Reason::TicketDone);

    process.denied((&stopping(), &tokens.stopper), Reason::LatestRunning);
    assert!(Latest::of(&tokens.stopper).unwrap().get_stop_older());
    let stopped: PermitToken = read_whole("tgd2_", &tokens.stopped);
    let renewal = process.wait(stopped.renew(gate));
    assert!(matches!(
        renewal,
        Err(Error::LeaseLost(LeaseLost::Superseded))
    ));
    process.wait(stopped.retry(gate)).unwrap();
    process.succeed((&stopping(), &tokens.stopper));

    let paused_request = (&plain("paused"), &tokens.paused_request);
    process.denied(paused_request, Reason::Paused);
    let resumed = process.admitted(gate.resume(&read_whole("tgp2_", &tokens.paused)));
    process.denied(&lock("paused"), Reason::LockHeld);
    process.wait(resumed.succeed());
    process.denied(paused_request, Reason::TicketDone);

    only_the_newest_of_the_crowd_runs(process, tokens);
}

fn only_the_newest_of_the_crowd_runs(process: &Process, tokens: &Tokens) {
    let read = |stored: &String| read_whole::<Ticket>("tgt2_", stored);
    let [oldest, .., restored, newest] = tokens.crowd.each_ref().map(read);
    assert_eq!((newest.key(), newest.number()), ("crowd", CROWD as u64));
    let terms = Latest::of(&newest).unwrap();
    assert_eq!(terms.get_debounce(), secs(DEBOUNCE));
    assert_eq!(terms.get_max_delay(), Some(secs(MAX_DELAY)));

    let guard = debounced("crowd");
    process.denied((&guard, &oldest), Reason::Superseded);
    let refusal = process.denied((&guard, &newest), Reason::Debouncing);
    assert_eq!(refusal.retry_after(), Some(secs(DEBOUNCE)));
    assert!(process.wait(process.gate.cancel(&newest)).unwrap());
    process.jump(DEBOUNCE);
    process.succeed((&guard, &restored));
}
