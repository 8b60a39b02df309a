//! Seeded random calls, endings, crashes and clock steps, against a plain model.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use fastrand::Rng;

use super::*;

const TTL: Duration = Duration::from_secs(6);
const SLOTS: u64 = 3;
const RATE: u64 = 12;
const STEPS: usize = 250;

/// What one call asks for.
#[derive(Debug, Clone)]
struct Wish {
    /// Each key, and whether it is shared.
    locks: Vec<(&'static str, bool)>,
    weight: u64,
    cost: u64,
    has_period: bool,
    /// An index into the model's tickets.
    ticket: Option<usize>,
}

impl Wish {
    fn random(rng: &mut Rng, model: &Model) -> Wish {
        let mut locks = vec![("a", rng.bool()), ("b", false)];
        rng.shuffle(&mut locks);
        locks.truncate(rng.usize(0..=2));
        let near_the_front = (model.ended + rng.usize(0..3)).saturating_sub(rng.usize(0..2));
        Wish {
            locks,
            weight: rng.u64(0..=SLOTS),
            cost: rng.u64(0..3),
            has_period: rng.u8(0..5) == 0,
            ticket: (rng.u8(0..3) == 0 && near_the_front < model.tickets.len())
                .then_some(near_the_front),
        }
    }

    fn guard(&self) -> Guard {
        let mut guard = per_minute(RATE).cost(self.cost).on("rate");
        for (key, shared) in &self.locks {
            let lock = if *shared { Lock::shared() } else { Lock::new() };
            guard = guard.and(lock.ttl(TTL), key);
        }
        if self.weight > 0 {
            guard = guard.and(Semaphore::new(SLOTS).weight(self.weight).ttl(TTL), "slots");
        }
        if self.has_period {
            guard = guard.and(Period::new(secs(20)).lease_ttl(TTL), "period");
        }
        if self.ticket.is_some() {
            guard = guard.and(ordered(), "line");
        }
        guard
    }
}

fn ordered() -> OrderedLock {
    let patient = OrderedLock::new().poison_pill_timeout(secs(DAY));
    patient.strict(false).lease_ttl(TTL)
}

fn minute_of(instant: SystemTime) -> u64 {
    (limits::unix_micros(instant) / limits::MINUTE) as u64
}

struct Holder {
    process: usize,
    wish: Wish,
    permit: AnyPermit,
}

struct Caller {
    process: usize,
    wish: Wish,
    call: Started<'static, Acquired>,
}

#[derive(Default)]
struct Model {
    tickets: Vec<Ticket>,
    /// How many tickets have ended.
    ended: usize,
    fences: HashMap<&'static str, u64>,
    done_buckets: HashSet<String>,
    /// The cost admitted in each Unix minute.
    spent: HashMap<u64, u64>,
    admissions: usize,
}

struct Run<'a> {
    world: &'a World,
    scope: String,
    processes: Vec<Process>,
    callers: Vec<Caller>,
    holders: Vec<Holder>,
    /// Permits of killed processes, which must never be ended.
    orphans: Vec<Holder>,
    model: Model,
}

impl Run<'_> {
    fn scoped(&self, process: usize) -> Process {
        self.processes[process].scoped(&self.scope)
    }

    fn step(&mut self, rng: &mut Rng) {
        let process = rng.usize(0..self.processes.len());
        match rng.u8(0..100) {
            0..35 if self.callers.len() < 8 => self.call(rng, process),
            0..68 if !self.holders.is_empty() => self.end(rng),
            68..76 => {
                let [ticket] = self.scoped(process).issue(&ordered().on("line"));
                self.model.tickets.push(ticket);
            }
            76..79 if !self.callers.is_empty() => {
                self.collect();
                self.callers.truncate(self.callers.len().saturating_sub(1));
            }
            79..81 => self.kill(process),
            81..83 => self.world.jump(rng.u64(0..10)),
            83..88 => self.processes[process].link().drops_next_reply = true,
            _ => self.pass(rng.u64(1..=30)),
        }
        self.collect();
    }

    /// In tenths of a second, looking between them so that no admission is judged late.
    fn pass(&mut self, tenths: u64) {
        for _ in 0..tenths {
            self.world.clock.advance(Duration::from_millis(100));
            self.collect();
        }
    }

    fn call(&mut self, rng: &mut Rng, process: usize) {
        let wish = Wish::random(rng, &self.model);
        let scoped = self.scoped(process);
        let mut call = scoped.call(&wish.guard());
        if let Some(index) = wish.ticket {
            call = call.ticket(&self.model.tickets[index]);
        }
        let wait = [Duration::ZERO, secs(5), Duration::MAX][rng.usize(0..3)];
        let call = scoped.start(scoped.acquiring(call.wait(wait)));
        self.callers.push(Caller {
            process,
            wish,
            call,
        });
    }

    fn end(&mut self, rng: &mut Rng) {
        let Holder { wish, permit, .. } = self.holders.remove(rng.usize(0..self.holders.len()));
        if permit.is_lost() {
            self.world.wait(permit.fail());
            return;
        }
        let bucket = permit.bucket().map(str::to_owned);
        let ending = rng.u8(0..4);
        let finish = match ending {
            0 => self.world.wait(permit.retry()),
            1 => self.world.wait(permit.fail()),
            _ => self.world.wait(permit.succeed()),
        };
        assert!(
            finish.is_recorded() && finish.lease_lost().is_none(),
            "no live lease"
        );
        if ending >= 2 {
            assert!(bucket.is_none_or(|bucket| self.model.done_buckets.insert(bucket)));
        }
        if ending >= 1 && wish.ticket.is_some() {
            self.model.ended += 1;
        }
    }

    fn kill(&mut self, process: usize) {
        self.processes[process].kill();
        self.collect();
        self.processes[process] = self.world.deaf_process();
        self.callers.retain(|caller| caller.process != process);
        let killed = self.holders.extract_if(.., |it| it.process == process);
        self.orphans.extend(killed);
    }

    /// Takes in every verdict, and checks the invariants.
    fn collect(&mut self) {
        self.world.settle();
        let ready = self.callers.extract_if(.., |caller| caller.call.is_ready());
        let mut admitted = Vec::new();
        for caller in Vec::from_iter(ready) {
            let (process, wish) = (caller.process, caller.wish);
            match caller.call.value() {
                Ok(Admission::Admitted(permit)) => admitted.push(Holder {
                    process,
                    wish,
                    permit,
                }),
                Ok(Admission::Skipped(why)) if why.reason() == Reason::PeriodDone => {
                    assert!(self.model.done_buckets.contains(why.bucket().unwrap()));
                    self.model.ended += usize::from(wish.ticket.is_some());
                }
                // The resend of a call that its period skipped finds its own ticket done.
                Ok(Admission::Skipped(_))
                    if wish.has_period && wish.ticket == Some(self.model.ended) =>
                {
                    self.model.ended += 1;
                }
                Ok(Admission::Skipped(_)) | Err(Error::Refused(_)) => {}
                Err(Error::Rejected(why)) if why.reason() == Reason::TicketFailed => {}
                Err(error) => panic!("{error}"),
            }
        }
        admitted.sort_by_key(|holder| holder.permit.fence_of("a"));
        for holder in admitted {
            self.model.admit(&holder, self.world.clock.now());
            self.holders.push(holder);
        }
        self.check_holders();
    }

    fn check_holders(&self) {
        let all = self.holders.iter().chain(&self.orphans);
        let live: Vec<_> = all.filter(|holder| !holder.permit.is_lost()).collect();
        assert!(live.iter().map(|it| it.wish.weight).sum::<u64>() <= SLOTS);
        assert!(live.iter().filter(|it| it.wish.ticket.is_some()).count() <= 1);
        for (index, one) in live.iter().enumerate() {
            for other in &live[..index] {
                let bucket = one.permit.bucket();
                assert!(bucket.is_none() || bucket != other.permit.bucket());
                for (key, shared) in &one.wish.locks {
                    let clashes = |lock: &(_, bool)| lock.0 == *key && !(*shared && lock.1);
                    assert!(!other.wish.locks.iter().any(clashes), "two hold {key}");
                }
            }
        }
    }

    /// The store has counted the admitted costs and no more, so no refusal or resend spent any.
    fn check_quota(&self) {
        let keys = self.world.scoped(&self.scope).status("rate");
        let windows = keys
            .iter()
            .flat_map(|key| &key.rate_limit.as_ref().unwrap().windows);
        let counted: u64 = windows.map(|window| RATE - window.remaining).sum();
        let spent = self.model.spent.get(&minute_of(self.world.clock.now()));
        assert_eq!(counted, spent.copied().unwrap_or(0));
    }

    /// Once the faults stop, every live waiter is served and nothing is left held.
    fn drain(&mut self, rng: &mut Rng) {
        for _ in 0..600 {
            while !self.holders.is_empty() {
                self.end(rng);
                self.collect();
            }
            if self.callers.is_empty() {
                break;
            }
            if let Some(ticket) = self.model.tickets.get(self.model.ended) {
                let guard = ordered().on("line");
                if let Ok(Admission::Admitted(permit)) = self.scoped(0).acquire((&guard, ticket)) {
                    self.world.wait(permit.succeed());
                    self.model.ended += 1;
                }
            }
            self.collect();
            self.pass(10);
        }
        assert!(self.callers.is_empty(), "a waiter was never served");
        self.world.advance(10);
        for key in self.scoped(0).status("") {
            assert_eq!((key.holder_count, key.waiter_count), (0, 0), "{key:?}");
        }
    }
}

impl Model {
    fn admit(&mut self, Holder { wish, permit, .. }: &Holder, now: SystemTime) {
        self.admissions += 1;
        for (key, _) in &wish.locks {
            let fence = permit.fence_of(key).unwrap();
            assert!(self.fences.insert(key, fence) < Some(fence), "a fence fell");
        }
        assert!(wish.ticket.is_none_or(|index| index == self.ended));
        assert!(
            permit
                .bucket()
                .is_none_or(|it| !self.done_buckets.contains(it))
        );

        let spent = self.spent.entry(minute_of(now)).or_default();
        *spent += wish.cost;
        assert!(*spent <= RATE);
    }
}

fn random_histories_keep_every_invariant_and_serve_every_live_waiter(world: &World) {
    for seed in 0..seeds() {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut run = Run {
            world,
            scope: seed.to_string(),
            // Deaf, because a push arrives in real time and would make a seed unrepeatable.
            processes: (0..3).map(|_| world.deaf_process()).collect(),
            callers: Vec::new(),
            holders: Vec::new(),
            orphans: Vec::new(),
            model: Model::default(),
        };
        for _ in 0..STEPS {
            run.step(&mut rng);
            run.check_quota();
        }
        run.drain(&mut rng);
        assert!(run.model.admissions > 5, "the history was dull");
    }
}

on_every_store!(random_histories_keep_every_invariant_and_serve_every_live_waiter,);
