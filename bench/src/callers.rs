//! Timed loops on the tasks of one runtime, for rows that talk to a server.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinSet, LocalSet};

use crate::compare::{Result, Round};

pub struct Callers {
    pub runtime: Runtime,
    count: usize,
    next_number: Rc<Cell<usize>>,
}

impl Callers {
    pub fn new(count: usize) -> Result<Callers> {
        Ok(Callers {
            runtime: Builder::new_current_thread().enable_all().build()?,
            count,
            next_number: Rc::default(),
        })
    }

    /// Shares `calls` calls out among the callers. Each gets a number that no other gets.
    ///
    /// The cost is in microseconds a call, of all callers together.
    pub fn round(
        &self,
        calls: usize,
        call: &Rc<impl AsyncFn(usize) -> Result<()> + 'static>,
    ) -> Result<Round> {
        let calls_each = calls / self.count;
        let caller = || {
            let (call, next_number) = (call.clone(), self.next_number.clone());
            async move {
                let mut latencies = Vec::with_capacity(calls_each);
                for _ in 0..calls_each {
                    let start = Instant::now();
                    call(next_number.replace(next_number.get() + 1)).await?;
                    latencies.push(start.elapsed());
                }
                Result::Ok(latencies)
            }
        };
        LocalSet::new().block_on(&self.runtime, async {
            let start = Instant::now();
            let mut running = JoinSet::new();
            for _ in 0..self.count {
                running.spawn_local(caller());
            }
            let mut latencies = Vec::new();
            for result in running.join_all().await {
                latencies.extend(result?);
            }
            let cost = start.elapsed().as_secs_f64() * 1e6 / latencies.len() as f64;
            Ok(Round { cost, latencies })
        })
    }
}
