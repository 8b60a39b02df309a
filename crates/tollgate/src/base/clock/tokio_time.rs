//! A tokio runtime as a gate's clock and thread, so that the gate follows its paused time.

use std::time::SystemTime;

use tokio::runtime::Handle;
use tokio::time::Instant;

use super::{Alarm, Host, Task};
use crate::base::{Micros, limits};

pub(crate) struct TokioTime {
    runtime: Handle,
    started: Instant,
    /// Unix time at `started`.
    origin: Micros,
}

impl TokioTime {
    pub fn new(now: SystemTime) -> TokioTime {
        TokioTime {
            runtime: Handle::current(),
            started: Instant::now(),
            origin: limits::unix_micros(now),
        }
    }
}

impl Host for TokioTime {
    fn wall(&self) -> Micros {
        self.origin + self.elapsed()
    }

    fn elapsed(&self) -> Micros {
        let _inside = self.runtime.enter();
        limits::micros(self.started.elapsed())
    }

    fn sleep_until(&self, elapsed: Micros) -> Alarm {
        let _inside = self.runtime.enter();
        Box::pin(tokio::time::sleep_until(
            self.started + limits::duration(elapsed),
        ))
    }

    fn spawn(&self, task: Task) {
        self.runtime.spawn(task);
    }
}
