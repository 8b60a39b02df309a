//! How patient a job is.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tollgate::Ticket;

const SECOND: Duration = Duration::from_secs(1);
pub(crate) const LONGEST_SNOOZE: Duration = Duration::from_secs(86_400);
const WIDEST_JITTER: Duration = Duration::from_secs(60);

type OnSilent = Arc<dyn Fn(&Ticket) + Send + Sync>;

/// How long, and how often, a refused job is snoozed.
#[derive(Clone)]
#[must_use]
pub struct JobPolicy {
    pub(crate) max_snoozes: Option<u32>,
    snooze: Duration,
    pub(crate) wait_in_place: Duration,
    pub(crate) on_silent: Option<OnSilent>,
}

impl JobPolicy {
    /// The defaults.
    pub fn new() -> JobPolicy {
        JobPolicy {
            max_snoozes: Some(20),
            snooze: Duration::from_secs(5),
            wait_in_place: Duration::from_secs(2),
            on_silent: None,
        }
    }

    /// After how many snoozes a job goes to the dead set. The default is 20, and `None` is never.
    ///
    /// Waiting for a ticket's turn does not count, nor does a refusal by a latest, a suspension or
    /// an override.
    pub fn max_snoozes(mut self, max: impl Into<Option<u32>>) -> JobPolicy {
        self.max_snoozes = max.into();
        self
    }

    /// The snooze of a refusal that gives no `retry_after`, to which up to as much again is added
    /// at random. The default is 5 s, and the most is a day.
    pub fn snooze(mut self, length: Duration) -> JobPolicy {
        self.snooze = length.min(LONGEST_SNOOZE);
        self
    }

    /// For how long a job near the front of a moving line may keep its worker. The default is 2 s.
    pub fn wait_in_place(mut self, most: Duration) -> JobPolicy {
        self.wait_in_place = most;
        self
    }

    /// Is told of each ticket that holds up later ones and has been silent for its
    /// `poison_pill_timeout`, which is how a job that the engine lost shows itself.
    ///
    /// A ticket that is only stuck in a backlog looks the same, and every worker process may
    /// report it, again after each further timeout. `report` runs on the worker, so it must not
    /// block. A warning is logged too.
    pub fn on_silent(mut self, report: impl Fn(&Ticket) + Send + Sync + 'static) -> JobPolicy {
        self.on_silent = Some(Arc::new(report));
        self
    }

    /// The delay of a job that has been snoozed `snoozes` times, before it is rounded up.
    pub(crate) fn delay(&self, retry_after: Option<Duration>, snoozes: u32) -> Duration {
        let (least, jitter) = match retry_after {
            // A backlog that keeps coming back together spreads out further each time.
            Some(wait) => (wait, WIDEST_JITTER.min(SECOND * snoozes.saturating_add(2))),
            None => (self.snooze, self.snooze),
        };
        // Rounding up to a whole second supplies the rest of the jitter.
        least + jitter.saturating_sub(SECOND).mul_f64(fastrand::f64())
    }

    /// How long until a job that controls have refused `held` times before looks for a lifting.
    pub(crate) fn delay_of_look(&self, held: u32) -> Duration {
        let jitter = WIDEST_JITTER.min(self.snooze + SECOND * held);
        self.snooze + jitter.mul_f64(fastrand::f64())
    }
}

impl Default for JobPolicy {
    fn default() -> JobPolicy {
        JobPolicy::new()
    }
}

impl fmt::Debug for JobPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobPolicy")
            .field("max_snoozes", &self.max_snoozes)
            .field("snooze", &self.snooze)
            .field("wait_in_place", &self.wait_in_place)
            .finish_non_exhaustive()
    }
}
