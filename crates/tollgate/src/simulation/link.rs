//! The store, which is the real rules over the memory store's table, and the link that leads to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::workload::{MILLISECOND, SECOND};
use super::world::{Shared, World};
use crate::StoreError;
use crate::base::{Fault, Micros, Text};
use crate::protocol::{Reply, Request};
use crate::store::memory::{self, Memory, Table};
use crate::store::{Names, Pending, Scan, Store, Wakes};

/// Past the store timeout and every ttl, so that a request can arrive when all has moved on.
const LONGEST_DELAY: Micros = 10 * SECOND;

#[derive(Default)]
pub(super) struct Server {
    pub state: Arc<memory::SharedTable>,
    /// Every step that it has not lost, from which any earlier state can be made again.
    log: Vec<(Micros, Arc<Request>)>,
    pub gates: BTreeMap<Text, Arc<Wakes>>,
    pub down_until: Micros,
    pub steps: u64,
    /// How long each step keeps the others waiting, or 0 for a store without a limit.
    pub step_length: Micros,
    busy_until: Micros,
}

impl Server {
    /// Queues a step, and says when it will have had its turn. It has that even if its gate gives up.
    fn queue(&mut self, now: Micros) -> Micros {
        self.busy_until = self.busy_until.max(now) + self.step_length;
        self.busy_until
    }

    pub fn forget_since(&mut self, instant: Micros) {
        self.log.retain(|(at, _)| *at < instant);
        let mut table = self.state.table.lock();
        *table = Table::default();
        for (at, request) in &self.log {
            table.apply(request, *at).expect("it was applied before");
        }
    }
}

/// What the link does to one sending.
#[derive(Default)]
struct Fate {
    /// When each copy of the request arrives, after the one before.
    arrivals: Vec<Micros>,
    /// How long the reply to the last copy takes, or `None` if it is lost.
    reply: Option<Micros>,
    /// When the connection breaks, which tells the gate before its timeout does.
    breaks_after: Option<Micros>,
}

pub(super) struct Link {
    pub world: World,
    pub client: u32,
    /// Lists keys for `status`, which changes nothing and so meets no faults.
    pub lister: Memory,
}

impl Link {
    fn fate(&self, shared: &mut Shared, now: Micros) -> Fate {
        let (rng, faulty) = (&mut shared.rng, shared.faulty_steps);
        let mut fate = Fate {
            arrivals: vec![rng.i64(50..MILLISECOND)],
            reply: Some(rng.i64(50..MILLISECOND)),
            breaks_after: None,
        };
        if rng.u32(..1_000) >= faulty {
            return fate;
        }
        // Short delays are as likely as long ones, by order of magnitude.
        let delay = (LONGEST_DELAY >> rng.u8(..10)) * rng.i64(50..=100) / 100;
        fate.breaks_after = rng.bool().then(|| rng.i64(MILLISECOND..50 * MILLISECOND));
        let name = match rng.u8(..5) {
            0 => {
                fate.arrivals.clear();
                "request lost"
            }
            1 => {
                fate.reply = None;
                "reply lost"
            }
            2 => {
                fate.arrivals = vec![delay];
                "request delayed"
            }
            3 => {
                (fate.reply, fate.breaks_after) = (Some(delay), None);
                "reply delayed"
            }
            _ => {
                // As by a driver that sends again without telling the gate.
                fate.arrivals.push(delay / 16);
                fate.breaks_after = None;
                "request repeated"
            }
        };
        let until = now + fate.arrivals.iter().sum::<Micros>() + fate.reply.unwrap_or(0);
        shared.note_fault(name, Some(self.client), now..until, false);
        fate
    }
}

impl World {
    fn apply(&self, request: &Arc<Request>) -> Option<Reply> {
        let now = self.scheduler.now();
        let mut shared = self.lock();
        let shared = &mut *shared;
        let server = &mut shared.server;
        if now < server.down_until {
            return None;
        }
        server.steps += 1;
        server.log.push((now, request.clone()));
        let applied = server.state.table.lock().apply(request, now);
        let applied = applied.expect("the state is readable");
        for wake in applied.pushes {
            let copies = match shared.rng.u32(..1_000) < shared.faulty_steps {
                true => shared.rng.usize(0..=2),
                false => 1,
            };
            for _ in 0..copies {
                let (wakes, call) = (server.gates[&wake.gate].clone(), wake.call.clone());
                let on_its_way = self.scheduler.sleep(shared.rng.i64(50..MILLISECOND));
                self.outside.spawn(async move {
                    on_its_way.await;
                    wakes.wake(&call);
                });
            }
        }
        Some(applied.reply)
    }

    async fn carry(self, request: Arc<Request>, fate: Fate, to_gate: oneshot::Sender<Reply>) {
        let mut reply = None;
        for delay in fate.arrivals {
            self.scheduler.sleep(delay).await;
            let now = self.scheduler.now();
            let turn_at = self.lock().server.queue(now);
            self.scheduler.sleep(turn_at - now).await;
            reply = self.apply(&request);
        }
        if let Some((reply, delay)) = reply.zip(fate.reply) {
            self.scheduler.sleep(delay).await;
            drop(to_gate.send(reply));
        }
    }
}

impl Store for Link {
    fn step(&self, request: Arc<Request>) -> Pending<'_, Reply> {
        let (world, now) = (&self.world, self.world.scheduler.now());
        let mut shared = world.lock();
        if now
            < shared
                .server
                .down_until
                .max(shared.cut_until[self.client as usize])
        {
            let error = StoreError::new(Fault::Unavailable, "no connection");
            return Box::pin(async { Err(error) });
        }
        let fate = self.fate(&mut shared, now);
        let breaks = fate.breaks_after.map(|after| world.scheduler.sleep(after));
        let (to_gate, from_store) = oneshot::channel();
        world
            .outside
            .spawn(world.clone().carry(request, fate, to_gate));
        Box::pin(async move {
            let broken = async {
                match breaks {
                    Some(breaks) => breaks.await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                Ok(reply) = from_store => Ok(reply),
                () = broken => Err(StoreError::new(Fault::InDoubt, "the connection broke")),
            }
        })
    }

    fn scan(&self, scan: Scan) -> Pending<'_, Names> {
        self.lister.scan(scan)
    }

    fn describe(&self) -> String {
        "simulated:".to_owned()
    }
}
