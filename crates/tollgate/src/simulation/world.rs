//! One simulated run: clients at work, faults, a calm, and a last look.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use tollgate_checker::{Entry, Event};

use super::flood;
use super::link::{Link, Server};
use super::scheduler::{Process, Scheduler};
use super::workload::{
    self, Desk, Errand, Host, LONGEST_TTL, Lane, Message, Mix, STORE_TIMEOUT, TERMS,
};
use crate::Gate;
use crate::base::{Clock, MILLISECOND, MINUTE, Micros, SECOND};
use crate::store::memory::Memory;

const START: Micros = 1_778_855_400 * SECOND;

/// Faults go on until the store has taken this many steps.
const STEPS_UNDER_FAULTS: u64 = 10_000;

pub(super) const MOST_LANES: u32 = 5;

/// How long after the last fault the clients may take to finish every job.
const LONGEST_DRAIN: Micros = 20 * MINUTE;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Blow {
    Freeze,
    Crash,
    Cut,
    ClockStep,
    Restart,
    RestartEmpty,
    Failover,
    Flood,
}

/// What a seed chooses. Most leave some faults out, since one fault can hide what another does.
#[derive(Debug)]
struct Weather {
    clients: u32,
    lanes: u32,
    mix: Mix,
    blows: Vec<Blow>,
    longest_lull: Micros,
    /// In thousandths.
    faulty_steps: u32,
    largest_drift: i64,
    /// How long the store takes over a step, if its capacity is limited. Only then are there floods.
    step_length: Option<Micros>,
}

impl Weather {
    fn new(seed: u64, rng: &mut Rng) -> Weather {
        use Blow::*;
        let mut blows = vec![Freeze, Crash, Cut, ClockStep, Restart];
        // In most runs the store loses nothing, so that nothing is excused.
        if rng.u8(..3) == 0 {
            blows.extend([RestartEmpty, Failover, Failover]);
        }
        // By the seed's number, so that any three in a row have one. A gate that is not overloaded
        // may have some 150 steps in flight, which then take well under the store timeout.
        let step_length = seed
            .is_multiple_of(3)
            .then(|| rng.i64(2 * MILLISECOND..4 * MILLISECOND));
        if step_length.is_some() {
            blows.push(Blow::Flood);
        }
        blows.retain(|_| rng.u8(..3) > 0);
        Weather {
            clients: rng.u32(2..=8),
            lanes: rng.u32(1..=MOST_LANES),
            mix: Mix {
                keys: [1, 2, 4, 30][rng.usize(..4)],
                rest: [20, 100, 500][rng.usize(..3)] * MILLISECOND,
            },
            blows,
            longest_lull: [2, 8, 30][rng.usize(..3)] * SECOND,
            faulty_steps: [0, 3, 20, 100, 250][rng.usize(..5)],
            largest_drift: [0, 100][rng.usize(..2)],
            step_length,
        }
    }
}

pub(super) struct Shared {
    pub rng: Rng,
    pub server: Server,
    pub faulty_steps: u32,
    /// By client.
    pub cut_until: Vec<Micros>,
    pub desk: Desk,
    is_over: bool,
}

impl Shared {
    pub fn note_fault(
        &mut self,
        name: &str,
        client: Option<u32>,
        span: Range<Micros>,
        loses: bool,
    ) {
        let event = Event::Fault {
            name: name.into(),
            client,
            until: span.end,
            may_lose_writes: loses,
        };
        self.desk.record(span.start, event);
    }
}

#[derive(Clone)]
pub(super) struct World {
    pub scheduler: Scheduler,
    /// Runs the network and the faults, and suffers none.
    pub outside: Process,
    shared: Arc<Mutex<Shared>>,
}

pub(super) struct Client {
    id: u32,
    pub process: Process,
    pub gate: Gate,
    /// Each lane that is still at work has a clone.
    lanes: Arc<()>,
}

#[derive(Clone)]
pub(super) struct ClientHost(World, Process);

impl Host for ClientHost {
    fn now(&self) -> Micros {
        self.0.scheduler.now()
    }

    fn sleep(&self, length: Micros) -> impl Future<Output = ()> + Send {
        self.0.scheduler.sleep(length)
    }

    fn send(&self, message: Message) {
        // A dead client's futures are dropped, which a real one's never are.
        if !self.1.is_dead() {
            self.0.lock().desk.receive(message, self.now());
        }
    }

    fn errand(&self) -> Errand {
        let shared = &mut *self.0.lock();
        shared.desk.errand(&mut shared.rng)
    }
}

/// Gives the history, and the number of steps that the store took.
pub(super) fn simulate(seed: u64) -> (Vec<Entry>, u64) {
    let mut rng = Rng::with_seed(seed);
    let weather = Weather::new(seed, &mut rng);
    let world = World::new(weather.faulty_steps, &mut rng);
    world.lock().server.step_length = weather.step_length.unwrap_or(0);
    world.outside.spawn(world.clone().direct(weather, rng));
    world.scheduler.run(|| world.lock().is_over);
    let mut shared = world.lock();
    (
        std::mem::take(&mut shared.desk.history),
        shared.server.steps,
    )
}

impl World {
    pub fn new(faulty_steps: u32, rng: &mut Rng) -> World {
        let scheduler = Scheduler::new(START + rng.i64(0..MINUTE), rng.fork());
        World {
            outside: scheduler.process(0),
            scheduler,
            shared: Arc::new(Mutex::new(Shared {
                rng: rng.fork(),
                server: Server::default(),
                faulty_steps,
                cut_until: Vec::new(),
                desk: Desk::default(),
                is_over: false,
            })),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock()
    }

    async fn direct(self, mut weather: Weather, mut rng: Rng) {
        let start = |_| self.start_client(&weather, &mut rng);
        let mut clients: Vec<_> = (0..weather.clients).map(start).collect();
        while self.lock().server.steps < STEPS_UNDER_FAULTS {
            self.scheduler.sleep(rng.i64(1..weather.longest_lull)).await;
            if let Some(&blow) = rng.choice(&weather.blows) {
                let victim = rng.usize(..clients.len());
                self.strike(blow, &clients[victim], &mut rng);
                match blow {
                    Blow::Crash => clients[victim] = self.start_client(&weather, &mut rng),
                    // One takes a good part of the run's steps.
                    Blow::Flood => weather.blows.retain(|blow| *blow != Blow::Flood),
                    _ => {}
                }
            }
        }

        self.lock().faulty_steps = 0;
        self.scheduler.sleep(2 * TERMS.linger).await;
        if weather.step_length.is_some() {
            self.flood_in_a_calm(&clients, weather.mix, &mut rng).await;
        }
        self.lock().desk.is_draining = true;
        let deadline = self.scheduler.now() + LONGEST_DRAIN;
        let is_busy = |client: &Client| Arc::strong_count(&client.lanes) > 1;
        while clients.iter().any(is_busy) && self.scheduler.now() < deadline {
            self.scheduler.sleep(SECOND).await;
        }
        self.scheduler.sleep(TERMS.linger).await;
        let audit = workload::audit(&clients[0].gate).await;
        let mut shared = self.lock();
        shared.desk.record(self.scheduler.now(), audit);
        shared.is_over = true;
    }

    /// `drift` is by how many thousandths its clock runs fast.
    pub fn idle_client(&self, drift: i64) -> Client {
        let process = self.scheduler.process(drift);
        let id = self.lock().cut_until.len() as u32;
        self.lock().cut_until.push(0);

        let mut builder = Gate::builder("").store_timeout(workload::duration(STORE_TIMEOUT));
        builder.clock = Clock::Hosted(Arc::new(process.clone()));
        builder.gate_id = Some(process.random());
        let gate = builder.build_on(|attachment| {
            let server = &mut self.lock().server;
            let lister = Memory::attach(server.state.clone(), attachment.clone());
            server.gates.insert(attachment.gate, attachment.wakes);
            Ok(Box::new(Link {
                world: self.clone(),
                client: id,
                lister,
            }))
        });
        Client {
            id,
            process,
            gate: gate.unwrap(),
            lanes: Arc::new(()),
        }
    }

    fn start_client(&self, weather: &Weather, rng: &mut Rng) -> Client {
        let client = self.idle_client(rng.i64(-weather.largest_drift..=weather.largest_drift));
        for number in 0..weather.lanes {
            let lane = self.lane(&client, number, weather.mix, rng);
            let at_work = client.lanes.clone();
            client.process.spawn(async move {
                lane.run().await;
                drop(at_work);
            });
        }
        client
    }

    pub fn lane(&self, client: &Client, number: u32, mix: Mix, rng: &mut Rng) -> Lane<ClientHost> {
        let host = ClientHost(self.clone(), client.process.clone());
        Lane::new(
            host,
            client.gate.clone(),
            client.id,
            number,
            mix,
            rng.u64(..),
        )
    }

    pub fn strike(&self, blow: Blow, victim: &Client, rng: &mut Rng) {
        let now = self.scheduler.now();
        let longest = (2 * LONGEST_TTL) >> rng.u8(..4);
        let until = now + rng.i64(1..longest);
        let mut shared = self.lock();
        let client = Some(victim.id);
        let (name, client, until) = match blow {
            Blow::Freeze => {
                victim.process.freeze_until(until);
                ("client paused", client, until)
            }
            Blow::Crash => {
                victim.process.kill();
                // What its destructors send must not reach the store.
                shared.cut_until[victim.id as usize] = Micros::MAX;
                shared
                    .desk
                    .record(now, Event::Crashed { client: victim.id });
                ("client crashed", client, now)
            }
            Blow::Cut => {
                let cut_until = &mut shared.cut_until[victim.id as usize];
                *cut_until = until.max(*cut_until);
                ("client cut off", client, until)
            }
            Blow::ClockStep => {
                let largest = [SECOND, MINUTE, 1_000 * MINUTE][rng.usize(..3)];
                victim.process.set_skew(rng.i64(-largest..largest));
                ("client's clock stepped", client, now)
            }
            Blow::Flood => {
                drop(shared);
                return self.flood(victim, flood::any_length(rng), rng);
            }
            Blow::Restart => ("store restarted", None, until),
            Blow::RestartEmpty => {
                shared.server.forget_since(0);
                ("store restarted empty", None, until)
            }
            Blow::Failover => {
                shared.server.forget_since(now - rng.i64(1..SECOND));
                ("store lost its last writes", None, until)
            }
        };
        if client.is_none() {
            shared.server.down_until = shared.server.down_until.max(until);
        }
        let loses = matches!(blow, Blow::RestartEmpty | Blow::Failover);
        // A step that is on its way when the fault begins is struck too.
        shared.note_fault(name, client, now - 2 * MILLISECOND..until, loses);
    }
}
