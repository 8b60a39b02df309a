//! One round on one store: storms and calms, a drain, and a last look.

use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use parking_lot::Mutex;
use rustix::process::Signal;
use tollgate::Gate;
use tollgate_checker::{Entry, Event, Time};

use crate::crew::Worker;
use crate::stores::{Blow, Kind};
use crate::worker::Orders;
use crate::workload::{self, Desk, LONGEST_TTL, MILLISECOND, SECOND, STORE_TIMEOUT, TERMS};
use crate::{now, sleep};

pub const WORKERS: usize = 4;

/// The calms leave calls that no fault excuses, which the strictest checks need.
const STORM: Time = 45 * SECOND;
const CALM: Time = 15 * SECOND;

/// How long after a fault's end its effects may still reach a gate.
const AFTERMATH: Time = SECOND;

/// How long after the last fault the workers may take to finish every job.
const LONGEST_DRAIN: Time = 240 * SECOND;

struct Round {
    desk: Arc<Mutex<Desk>>,
    started_at: Time,
    length: Time,
}

/// Mostly short, and now and then past the longest ttl.
pub fn any_length(rng: &mut Rng) -> Time {
    let longest = (LONGEST_TTL + SECOND) >> rng.u8(..4);
    rng.i64(longest / 2..longest)
}

pub fn play(kind: Kind, length: Time, seed: u64) -> Vec<Entry> {
    let mut rng = Rng::with_seed(seed);
    let mut store = kind.start();
    let urls: Vec<_> = (0..WORKERS).map(|seat| store.url(seat)).collect();
    let round = Round {
        desk: Arc::default(),
        started_at: now(),
        length,
    };
    let mut clients = 0..;
    let mut hire = |seat: usize, rng: &mut Rng| {
        let orders = Orders {
            url: urls[seat].clone(),
            client: clients.next().expect("the range is endless"),
            seed: rng.u64(..),
        };
        Worker::start(&orders, &round.desk)
    };
    let mut crew: Vec<_> = (0..WORKERS).map(|seat| hire(seat, &mut rng)).collect();

    // Two threads, so that a worker's fault can fall within a store's.
    let mut store_rng = rng.fork();
    thread::scope(|scope| {
        scope.spawn(|| round.rage(&mut store_rng, |rng| store.strike(rng)));
        round.rage(&mut rng, |rng| {
            let seat = rng.usize(..WORKERS);
            if rng.bool() {
                crew[seat].signal(Signal::STOP);
                sleep(any_length(rng));
                crew[seat].signal(Signal::CONT);
                return Blow::lossless("worker stopped");
            }
            crew[seat].kill();
            let client = crew[seat].client;
            round.desk.lock().record(now(), Event::Crashed { client });
            crew[seat] = hire(seat, rng);
            Blow::lossless("worker killed")
        });
    });

    sleep(STORE_TIMEOUT + AFTERMATH);
    round.desk.lock().is_draining = true;
    let deadline = now() + LONGEST_DRAIN;
    while !crew.iter().all(Worker::is_done) && now() < deadline {
        sleep(100 * MILLISECOND);
    }
    sleep(TERMS.linger);
    round.audit(&urls[0]);
    crew.iter_mut().for_each(Worker::kill);
    std::mem::take(&mut round.desk.lock().history)
}

impl Round {
    /// Strikes one blow after another during the storms, and writes each down.
    fn rage(&self, rng: &mut Rng, mut strike: impl FnMut(&mut Rng) -> Blow) {
        loop {
            sleep(rng.i64(200 * MILLISECOND..3 * SECOND));
            let began_at = now();
            let elapsed = began_at - self.started_at;
            if elapsed >= self.length {
                return;
            }
            if elapsed % (STORM + CALM) >= STORM {
                continue;
            }
            let blow = strike(rng);
            let fault = Event::Fault {
                name: blow.name.into(),
                // Even a stopped worker can hold up the rest, from inside a transaction.
                client: None,
                until: now() + AFTERMATH,
                may_lose_writes: blow.may_lose_writes,
            };
            self.desk.lock().record(began_at, fault);
        }
    }

    fn audit(&self, url: &str) {
        // It is not under test, so a busy machine should not make it fail.
        let builder = Gate::builder(url).store_timeout(workload::duration(30 * SECOND));
        let gate = builder.build().expect("the URL is valid");
        let audit = crate::runtime().block_on(workload::audit(&gate));
        self.desk.lock().record(now(), audit);
    }
}
