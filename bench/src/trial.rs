//! A Redis server, and the ways to compare two kinds of call on it.

use std::rc::Rc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use tollgate::{Gate, Guard};
use tollgate_testkit::{Proxy, Redis};

use crate::callers::Callers;
use crate::compare::{Pairs, Result, Round, check_admitted, interleave};

const PAIRS: usize = 21;

#[derive(Clone, Copy)]
pub enum Measure {
    /// The time for each call, with this many callers.
    Time(usize),
    /// The same for one caller, with 1 ms added to each round trip.
    TimeFromAfar,
    /// The Redis process's CPU time for each call of one caller.
    RedisCpu,
}

pub struct Trial {
    pub server: Redis,
    pub url: String,
    _proxy: Option<Proxy>,
    callers: Callers,
    measure: Measure,
}

impl Trial {
    pub fn start(measure: Measure) -> Result<Trial> {
        let server = Redis::start();
        let proxy =
            matches!(measure, Measure::TimeFromAfar).then(|| Proxy::start(server.address()));
        if let Some(proxy) = &proxy {
            proxy.delay(Duration::from_millis(1));
        }
        let address = proxy.as_ref().map_or(server.address(), Proxy::address);
        let callers = match measure {
            Measure::Time(callers) => callers,
            Measure::TimeFromAfar | Measure::RedisCpu => 1,
        };
        Ok(Trial {
            server,
            url: format!("redis://{address}"),
            _proxy: proxy,
            callers: Callers::new(callers)?,
            measure,
        })
    }

    pub fn gate(&self) -> Result<Gate> {
        Ok(pollster::block_on(Gate::open(&self.url))?)
    }

    /// For the peer.
    pub fn connection(&self) -> Result<MultiplexedConnection> {
        let client = redis::Client::open(self.url.as_str())?;
        let connecting = client.get_multiplexed_async_connection();
        Ok(self.callers.runtime.block_on(connecting)?)
    }

    /// A call of `guard` that must be admitted, and then succeeds.
    pub fn run_of(&self, guard: Guard<usize>) -> Result<impl AsyncFn(usize) -> Result<()> + use<>> {
        let gate = self.gate()?;
        Ok(async move |number| {
            let admission = gate.call(&guard, &number).acquire().await?;
            let finish = admission.permit().ok_or("skipped")?.succeed().await;
            check_admitted(usize::from(finish.is_recorded()), 1)
        })
    }

    /// Each side makes `calls` calls a round.
    pub fn compare(
        &self,
        calls: usize,
        ours: impl AsyncFn(usize) -> Result<()> + 'static,
        peer: impl AsyncFn(usize) -> Result<()> + 'static,
    ) -> Result<Pairs> {
        let (ours, peer) = (Rc::new(ours), Rc::new(peer));
        interleave(
            PAIRS,
            || self.measured(calls, || self.callers.round(calls, &ours)),
            || self.measured(calls, || self.callers.round(calls, &peer)),
        )
    }

    fn measured(&self, calls: usize, round: impl Fn() -> Result<Round>) -> Result<Round> {
        if !matches!(self.measure, Measure::RedisCpu) {
            return round();
        }
        let before = self.cpu_seconds()?;
        round()?;
        let seconds = self.cpu_seconds()? - before;
        Ok(Round::costing(seconds * 1e6 / calls as f64))
    }

    fn cpu_seconds(&self) -> Result<f64> {
        let seconds =
            |field| -> Result<f64> { Ok(self.server.info(field).ok_or("no INFO")?.parse()?) };
        Ok(seconds("used_cpu_user")? + seconds("used_cpu_sys")?)
    }
}
