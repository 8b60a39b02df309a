//! What steps ask of a store: how much they read, and which of them it must sync.

use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;

use super::backends::Backend;
use super::*;
use crate::base::Clock;
use crate::protocol::{Reply, Request};
use crate::rules::model::Model;
use crate::store::{Names, Pending, Scan, Store};

#[derive(Default)]
struct Observed {
    model: Model,
    most_rows_in_a_step: usize,
    latest: Option<Arc<Request>>,
}

struct Observer {
    observed: Arc<Mutex<Observed>>,
    clock: Clock,
}

impl Store for Observer {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        let seen = &mut *self.observed.lock();
        let applied = rules::apply(&mut seen.model, &request, self.clock.wall()).unwrap();
        let rows = std::mem::take(&mut seen.model.rows_read);
        seen.most_rows_in_a_step = seen.most_rows_in_a_step.max(rows);
        seen.latest = Some(request);
        Box::pin(ready(Ok(applied.reply)))
    }

    fn scan(&self, _: Scan) -> Pending<'_, Names> {
        unreachable!("these tests list no keys")
    }

    fn describe(&self) -> String {
        "observer:".to_owned()
    }
}

fn observed_world(kind: PermitKind) -> (World, Arc<Mutex<Observed>>) {
    let observed = Arc::<Mutex<Observed>>::default();
    let shared = observed.clone();
    let backend = Backend {
        attach: Box::new(move |attachment| {
            let (observed, clock) = (shared.clone(), attachment.clock);
            Box::new(Observer { observed, clock })
        }),
        pushes: false,
    };
    (World::new(backend, kind), observed)
}

/// With `crowd` holders, waiters and tickets on a key, which all die and are cleaned up.
fn most_rows_in_a_step(kind: PermitKind, crowd: u64) -> usize {
    let (world, observed) = observed_world(kind);
    let doomed = world.process();
    let ordered = OrderedLock::new().on("k");
    let slots = Lock::shared().on("k").and(Semaphore::new(crowd + 1), "k");
    let _survivor = world.admitted(&slots);
    let _holders = Vec::from_iter((0..crowd).map(|_| doomed.admitted(&slots)));
    let _waiters = Vec::from_iter((0..crowd).map(|_| doomed.queue(&slots)));
    let _tickets = Vec::from_iter((0..crowd).map(|_| doomed.issue::<1>(&ordered)));
    let [ticket] = world.issue(&ordered);
    world.denied(&slots, Reason::SemaphoreFull);
    let latest = Latest::new().on("k");
    let _requests = Vec::from_iter((0..crowd).map(|_| doomed.issue::<1>(&latest)));
    world.succeed(&latest);

    doomed.kill();
    world.advance(600);
    world.succeed(&slots);
    world.denied((&ordered, &ticket), Reason::NotYourTurn);
    world.advance(60);
    world.succeed((&ordered, &ticket));
    observed.lock().most_rows_in_a_step
}

#[test]
fn a_step_reads_no_more_rows_however_many_holders_waiters_and_tickets_a_key_has() {
    for kind in PermitKind::BOTH {
        let [few, many] = [100, 400].map(|crowd| most_rows_in_a_step(kind, crowd));
        assert_eq!(few, many, "{kind:?}");
    }
}

#[cfg(feature = "sqlite")]
#[test]
fn marks_tickets_and_pauses_are_synced_and_plain_leases_are_not() {
    PermitKind::BOTH.into_iter().for_each(check_what_is_synced);
}

#[cfg(feature = "sqlite")]
fn check_what_is_synced(kind: PermitKind) {
    let (world, observed) = observed_world(kind);
    let was_synced = || observed.lock().latest.take().unwrap().step.must_be_synced();

    let permit = world.admitted(&lock("k").and(per_minute(1), "k"));
    assert!(!was_synced());
    world.wait(permit.succeed());
    assert!(!was_synced());

    let paused = world.wait(world.admitted(&lock("k")).pause(secs(60)));
    assert!(was_synced());
    world.succeed(world.gate.resume(&paused.unwrap()));
    assert!(was_synced());
    for marking in [
        daily().on("k"),
        Once::new(secs(60)).on("k"),
        Latest::new().on("k"),
    ] {
        world.succeed(&marking);
        assert!(was_synced());
    }

    let ordered = OrderedLock::new().on("k");
    let [first, second] = world.issue(&ordered);
    assert!(was_synced());
    world.wait(world.gate.snooze(&first, secs(60))).unwrap();
    assert!(was_synced());
    world.wait(world.admitted((&ordered, &first)).fail());
    assert!(was_synced());
    world.wait(world.gate.cancel(&second)).unwrap();
    assert!(was_synced());
}
