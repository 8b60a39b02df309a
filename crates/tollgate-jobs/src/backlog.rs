//! Bringing the jobs that a rate has refused back no faster than that rate admits them.
//!
//! With `retry_after` alone, 20,000 refused jobs would all be back at the next window, ahead of
//! every other tenant's, and nearly all be refused again. So each books its share of the rate's
//! time, after the shares of those before it.
//!
//! A process knows only its own bookings, so several together bring jobs back too fast. A job that
//! is refused again therefore books a larger share, until the fleet's pace fits the rate.

use std::collections::HashMap;
use std::time::Duration;

use tollgate::{Algorithm, Every, Objection, Rule};

use crate::engine::Dispatcher;
use crate::policy::LONGEST_SNOOZE;

/// Bounds the memory of a process with many tenants. Forgetting only brings jobs back early.
const MOST_RATES: usize = 10_000;

/// A window's key, length and limit. What was booked under one limit says nothing of another, as
/// when an override is set or lifted.
type WindowId = (String, Every, u64);

/// A window of a rate, and what one job costs in it.
pub(crate) struct Pace {
    window: WindowId,
    share: Duration,
    /// The whole limit may be used as a window opens, so its jobs come back together.
    admits_in_bursts: bool,
}

impl Pace {
    /// That of the window which objected, if one did. `rules` are the job's, with their keys.
    fn of(objection: &Objection, rules: &[(String, Rule)]) -> Option<Pace> {
        let window = objection.window().filter(|window| window.limit() > 0)?;
        let on_its_key = rules.iter().filter(|(key, _)| key == window.key());
        let mut costs = on_its_key.filter_map(|(_, rule)| match rule {
            Rule::RateLimit(rate) if !rate.get_observe() => Some(rate.get_cost()),
            Rule::NamedRateLimit(named) if named.get_observe() != Some(true) => named.get_cost(),
            _ => None,
        });
        let fraction = costs.next().unwrap_or(1) as f64 / window.limit() as f64;
        Some(Pace {
            window: (window.key().to_owned(), window.every(), window.limit()),
            share: window.every().length().mul_f64(fraction.min(1.0)),
            admits_in_bursts: window.algorithm() != Algorithm::Paced,
        })
    }
}

impl<I> Dispatcher<I> {
    pub(crate) fn pace(&self, input: &I, objection: &Objection) -> Option<Pace> {
        Pace::of(objection, &self.guard.rules_for(input).unwrap_or_default())
    }
}

/// The Unix time up to which each window is booked.
#[derive(Default)]
pub(crate) struct Backlog(HashMap<WindowId, Duration>);

impl Backlog {
    /// For how long after `room_at` the window is booked.
    pub fn ahead(&self, pace: &Pace, room_at: Duration) -> Duration {
        let booked_until = self.0.get(&pace.window).copied().unwrap_or_default();
        booked_until.saturating_sub(room_at).min(LONGEST_SNOOZE)
    }

    /// Books a job that has been snoozed `snoozes` times, and says how long after `room_at` it is
    /// to come back. `room_at` is when the rate next has room.
    pub fn book(&mut self, pace: Pace, room_at: Duration, snoozes: u32) -> Duration {
        if self.0.len() >= MOST_RATES {
            self.0.clear();
        }
        let (length, ahead) = (pace.window.1.length(), self.ahead(&pace, room_at));
        let share = pace.share.saturating_mul(snoozes.saturating_add(1));
        let booked_until = room_at + ahead + share.min(LONGEST_SNOOZE);
        self.0.insert(pace.window, booked_until);
        if !pace.admits_in_bursts {
            return ahead;
        }
        // Half a share more, since `room_at` differs a little from one refusal to the next.
        length.mul_f64((ahead + pace.share / 2).div_duration_f64(length).floor())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::JobPolicy;

    const JOBS: u64 = 20_000;
    const PER_SECOND: u32 = 10;
    const SECOND: Duration = Duration::from_secs(1);

    #[derive(Debug, Default)]
    struct Drain {
        seconds: u64,
        deliveries: u64,
        most_snoozes: u32,
    }

    /// Plays a backlog against a fixed window on an invented clock. Any process may get a job.
    fn drain(processes: usize) -> Drain {
        fastrand::seed(7);
        let mut backlogs = Vec::from_iter((0..processes).map(|_| Backlog::default()));
        let mut due = BTreeSet::from_iter((0..JOBS).map(|job| (0, fastrand::u32(..), job, 0)));
        let (mut drain, mut admitted) = (Drain::default(), 0);
        while let Some((second, _, job, snoozes)) = due.pop_first() {
            if second > drain.seconds {
                (drain.seconds, admitted) = (second, 0);
            }
            drain.deliveries += 1;
            drain.most_snoozes = drain.most_snoozes.max(snoozes);
            if admitted < PER_SECOND {
                admitted += 1;
                continue;
            }
            let pace = Pace {
                window: (String::new(), Every::Second, PER_SECOND.into()),
                share: SECOND / PER_SECOND,
                admits_in_bursts: true,
            };
            let room_at = Duration::from_secs(second + 1);
            let later = backlogs[fastrand::usize(..processes)].book(pace, room_at, snoozes);
            let delay = JobPolicy::new().delay(Some(SECOND + later), snoozes);
            let back_at = second + delay.as_secs() + 1;
            due.insert((back_at, fastrand::u32(..), job, snoozes + 1));
        }
        drain
    }

    #[test]
    fn a_backlog_drains_near_its_rate_and_no_job_runs_out_of_snoozes() {
        let at_the_rate = JOBS / u64::from(PER_SECOND);
        for (processes, deliveries_each) in [(1, 3), (2, 4), (8, 6), (32, 10)] {
            let drain = drain(processes);
            println!("{processes}: {drain:?}");
            assert!(drain.seconds < at_the_rate * 3 / 2, "{drain:?}");
            assert!(drain.deliveries < JOBS * deliveries_each, "{drain:?}");
            assert!(drain.most_snoozes <= 20, "{drain:?}");
        }
    }
}
