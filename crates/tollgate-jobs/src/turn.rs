//! Whether a ticket whose turn has not come waits in place, and if not, when it comes back.
//!
//! A job cannot be woken, so it aims to be back a little early: after its distance from the front
//! times half the pace at which it has seen the line move. Jobs further back thus return later.
//! The pace starts fast and at most doubles with each return, so that one stall does not make the
//! line slow for good. A stall instead adds a quarter of its length, and is forgotten when it ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tollgate::Ticket;
use tollgate::status::{Line, QueuedTicket, TicketState};

/// How long a job waits in place before it looks at the line again.
const SLICE: Duration = Duration::from_millis(250);

/// The farthest from the front that a job waits in place.
const NEAR: u64 = 128;

/// A ticket that is snoozed for less than this is as good as back.
const MOMENT: Duration = Duration::from_millis(100);

const FASTEST_PACE_MS: u64 = 2;

/// Snoozes end on whole seconds, and some engines look for them only now and then.
const USUAL_LATENESS_MS: u64 = 2_000;

/// The most that a slow or stalled line adds, and so how late its jobs can be once it speeds up.
const MOST_SLOWING_MS: u64 = 60_000;

/// What a job has seen of its line so far.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The number of the ticket at the front.
    front: u64,
    /// When it was first seen there, in Unix time.
    since_ms: u64,
    /// The time to allow for each ticket ahead.
    pace_ms: u64,
    /// When it asked to be back, in Unix time.
    due_ms: Option<u64>,
}

/// Where a ticket stands.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    front: u64,
    /// How many tickets are ahead, at most.
    distance: u64,
    /// How many tickets the line has.
    length: u64,
    is_front_running: bool,
    /// A ticket ahead is known not to be with any worker.
    is_behind_a_gap: bool,
}

/// Those of the line's first tickets that are ahead of `ticket`.
pub(crate) fn ahead<'a>(line: Option<&'a Line>, ticket: &Ticket) -> &'a [QueuedTicket] {
    let first = line.map_or(&[][..], |line| &line.tickets);
    &first[..first.partition_point(|other| other.number < ticket.number())]
}

fn is_away(ticket: &QueuedTicket) -> bool {
    match ticket.state {
        TicketState::Running => false,
        TicketState::Queued => ticket.snoozed.is_some_and(|left| left > MOMENT),
        _ => true,
    }
}

impl Place {
    pub fn new(line: Option<&Line>, ticket: &Ticket) -> Place {
        let ahead = ahead(line, ticket);
        let is_listed = line.is_none_or(|line| line.tickets.len() > ahead.len());
        let unlisted = match ahead.last() {
            Some(last) if !is_listed => ticket.number() - last.number - 1,
            _ => 0,
        };
        let front = ahead.first();
        Place {
            front: front.map_or(ticket.number(), |front| front.number),
            distance: ahead.len() as u64 + unlisted,
            length: line.map_or(0, |line| line.ticket_count),
            is_front_running: front.is_some_and(|front| front.state == TicketState::Running),
            is_behind_a_gap: ahead.iter().any(is_away),
        }
    }

    /// Whether the line has moved since `first`, or is about to.
    pub fn is_alive_since(&self, first: &Place) -> bool {
        self.front > first.front || self.is_front_running
    }

    /// For how much longer to wait in place, having moved from `first` to here in `waited`.
    pub fn wait(&self, first: &Place, waited: Duration, most: Duration) -> Option<Duration> {
        let left = most.saturating_sub(waited);
        if left.is_zero() || self.is_behind_a_gap || self.distance > NEAR {
            return None;
        }
        // The first slice is on trust: the front may be with a worker that has yet to ask.
        let moved = self.front.saturating_sub(first.front);
        let is_alive = waited.is_zero() || self.is_alive_since(first);
        let expected = waited.mul_f64(self.distance as f64 / moved.max(1) as f64);
        (is_alive && expected <= left).then_some(SLICE.min(left))
    }

    /// How long to stay away, and what to remember meanwhile.
    pub fn leave(&self, seen: Option<Progress>, now_ms: u64) -> (Duration, Progress) {
        let fresh = Progress {
            front: self.front,
            since_ms: now_ms,
            pace_ms: FASTEST_PACE_MS,
            due_ms: None,
        };
        let mut progress = match seen {
            Some(seen) if seen.front == self.front => seen,
            Some(seen) if seen.front < self.front => {
                let observed = now_ms.saturating_sub(seen.since_ms) / (self.front - seen.front);
                let pace_ms = (observed / 2).min(seen.pace_ms.saturating_mul(2));
                Progress {
                    pace_ms: pace_ms.max(self.fastest_pace(&seen, now_ms)),
                    ..fresh
                }
            }
            _ => fresh,
        };
        let stalled_ms = now_ms.saturating_sub(progress.since_ms);
        let paced_ms = self.distance.saturating_mul(progress.pace_ms);
        let latest_ms = self.distance * FASTEST_PACE_MS + MOST_SLOWING_MS;
        let delay_ms = paced_ms.saturating_add(stalled_ms / 4).min(latest_ms);
        progress.due_ms = Some(now_ms + delay_ms);
        (Duration::from_millis(delay_ms), progress)
    }

    /// A job that is late has stood in its engine's queue, in which nothing sorts it. So the line
    /// is spread over twice as long as that took.
    fn fastest_pace(&self, seen: &Progress, now_ms: u64) -> u64 {
        let late_ms = now_ms.saturating_sub(seen.due_ms.unwrap_or(now_ms));
        match late_ms > USUAL_LATENESS_MS {
            true => FASTEST_PACE_MS.max(2 * late_ms / self.length.max(1)),
            false => FASTEST_PACE_MS,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, VecDeque};

    use super::*;

    const MOST: Duration = Duration::from_secs(2);

    fn place(front: u64, number: u64) -> Place {
        Place {
            front,
            distance: number - front,
            length: number + 1 - front,
            is_front_running: false,
            is_behind_a_gap: false,
        }
    }

    /// Plays a line on an invented clock, with no waiting in place. Gives the time from the end of
    /// the first job's stall to the drain, and the number of deliveries.
    fn drain(tickets: u64, work_ms: u64, stall_ms: u64) -> (u64, u64) {
        let mut due: BTreeSet<_> = (2..=tickets).map(|number| (0, number)).collect();
        due.insert((stall_ms, 1));
        let mut seen = vec![None; tickets as usize + 1];
        let (mut front, mut now_ms, mut deliveries) = (1, 0, 0);
        while let Some((at_ms, number)) = due.pop_first() {
            now_ms = now_ms.max(at_ms);
            deliveries += 1;
            if number == front {
                front += 1;
                now_ms += work_ms;
                continue;
            }
            let (delay, progress) = place(front, number).leave(seen[number as usize], now_ms);
            seen[number as usize] = Some(progress);
            let back_at = now_ms + delay.as_millis() as u64;
            due.insert((back_at.next_multiple_of(1_000), number));
        }
        (now_ms - stall_ms, deliveries)
    }

    /// Plays a shuffled line on an engine that sends a snoozed job to the back of its queue, and
    /// can sort only those that get to the front of that early. Gives the number of deliveries.
    fn drain_through_a_queue(tickets: u64, delivery_ms: u64) -> u64 {
        let shuffled = (1..=tickets).map(|number| (0, number * 37 % tickets + 1));
        let (mut queue, mut held): (VecDeque<_>, _) = (shuffled.collect(), BTreeSet::new());
        let mut seen = vec![None; tickets as usize + 1];
        let (mut front, mut now_ms, mut deliveries) = (1, 0, 0);
        while front <= tickets {
            while held.first().is_none_or(|(due_ms, _)| *due_ms > now_ms)
                && let Some(job) = queue.pop_front()
            {
                held.insert(job);
            }
            let (due_ms, number) = held.pop_first().unwrap();
            now_ms = now_ms.max(due_ms) + delivery_ms;
            deliveries += 1;
            if number == front {
                front += 1;
                continue;
            }
            let place = Place {
                length: tickets + 1 - front,
                ..place(front, number)
            };
            let (delay, progress) = place.leave(seen[number as usize], now_ms);
            seen[number as usize] = Some(progress);
            let back_at = now_ms + delay.as_millis() as u64;
            queue.push_back((back_at.next_multiple_of(1_000), number));
        }
        deliveries
    }

    #[test]
    fn a_slow_queue_sorts_a_shuffled_line_in_a_few_passes() {
        for (tickets, delivery_ms) in [(1_000, 10), (50, 200)] {
            let deliveries = drain_through_a_queue(tickets, delivery_ms);
            assert!(deliveries < 7 * tickets, "{deliveries} for {tickets}");
        }
    }

    #[test]
    fn a_line_catches_up_soon_after_a_stall() {
        for stall_ms in (1_000..=25_000).step_by(1_000) {
            let (drain_ms, _) = drain(1_000, 1, stall_ms);
            assert!(drain_ms < 15_000, "{drain_ms} ms after {stall_ms} ms");
        }
    }

    #[test]
    fn a_halted_line_is_looked_at_about_once_a_minute() {
        let (drain_ms, deliveries) = drain(1_000, 1, 3_600_000);
        assert!(deliveries < 1_000 * 100, "{deliveries} deliveries");
        assert!(drain_ms < 90_000, "{drain_ms} ms");
    }

    #[test]
    fn a_slow_line_is_kept_busy_with_few_deliveries() {
        let (drain_ms, deliveries) = drain(1_000, 200, 1_000);
        assert!(drain_ms < 1_000 * 200 * 3 / 2, "{drain_ms} ms");
        assert!(deliveries < 1_000 * 20, "{deliveries} deliveries");
    }

    #[test]
    fn only_a_near_ticket_with_no_gap_ahead_starts_to_wait() {
        let starts = |place: Place| place.wait(&place, Duration::ZERO, MOST).is_some();
        assert!(starts(place(1, 1 + NEAR)));
        assert!(!starts(place(1, 2 + NEAR)));
        assert!(!starts(Place {
            is_behind_a_gap: true,
            ..place(1, 2)
        }));
    }

    #[test]
    fn it_goes_on_waiting_only_while_its_turn_is_in_sight() {
        let first = place(1, 20);
        assert_eq!(place(11, 20).wait(&first, SLICE, MOST), Some(SLICE));
        assert_eq!(place(2, 20).wait(&first, SLICE, MOST), None);
        assert_eq!(place(19, 20).wait(&first, MOST, MOST), None);

        let absent = place(1, 2);
        let running = Place {
            is_front_running: true,
            ..absent
        };
        assert_eq!(absent.wait(&absent, SLICE, MOST), None);
        assert_eq!(running.wait(&absent, SLICE, MOST), Some(SLICE));
    }
}
