//! A ticket that is accepted is safe to print, and a store that never issued it rejects it.
#![no_main]

use std::time::Duration;

use tollgate::{Guard, Latest, OrderedLock, Reason, RuleKind, Ticket, Verdict, blocking::Gate};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for ticket in tollgate_fuzz::tokens::<Ticket>("tgt", data) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        assert!(ticket.to_string().chars().all(is_plain));

        let guard = match ticket.rule() {
            RuleKind::Latest => Guard::builder("fuzz").with_latest(Latest::new(), str::to_owned),
            _ => Guard::builder("fuzz").with_ordered_lock(OrderedLock::new(), str::to_owned),
        };
        let (gate, guard) = (Gate::memory(), guard.build().unwrap());
        let verdict = gate.call(&guard, ticket.key()).ticket(&ticket).check();
        assert!(
            matches!(verdict, Ok(Verdict::Rejected(why)) if why.reason() == Reason::TicketExpired)
        );
        assert!(!gate.snooze(&ticket, Duration::from_secs(1)).unwrap());
        assert!(!gate.skip(&ticket).unwrap());
    }
});
