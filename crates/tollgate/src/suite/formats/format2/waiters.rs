//! Waiters with a label, a head start or a kept place, and a bystander.

use super::detach;
use crate::suite::*;

fn queue(process: &Process, label: &str, head_start: u64) -> Started<'static, Acquired> {
    let call = process.call(&lock("line")).label(label);
    process.queue(call.priority(secs(head_start)))
}

pub(super) fn fill(process: &Process) -> [Started<'static, Acquired>; 4] {
    detach(process, process.call(&lock("line")).label("leader"));
    detach(process, process.call(&Semaphore::new(1).on("full")));
    [
        queue(process, "batch", 0),
        queue(process, "urgent", 60),
        process.queue(&lock("kept").and(Semaphore::new(1), "full")),
        process.queue(&Semaphore::new(0).on("closed")),
    ]
}

pub(super) fn check(process: &Process) {
    let _newcomer = queue(process, "newcomer", 30);
    let line = process.status("line").remove(0);
    assert_eq!(line.holders[0].caller_label.as_deref(), Some("leader"));
    let labels = line.waiters.into_iter().filter_map(|it| it.caller_label);
    assert_eq!(Vec::from_iter(labels), ["urgent", "newcomer", "batch"]);

    let kept = process.status("kept").remove(0).waiters.remove(0);
    assert_eq!(kept.waits_for.as_deref(), Some("full"));
    process.denied(&lock("kept"), Reason::LockHeld);

    assert_eq!(process.status("closed")[0].waiter_count, 1);
    process.succeed(&Semaphore::new(1).on("closed"));
}
