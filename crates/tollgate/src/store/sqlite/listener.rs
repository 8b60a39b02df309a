//! Looking for other processes' wake-ups, since SQLite cannot push.
//!
//! A look costs little, but hundreds of processes that all look often fill a host's cores. So a
//! process looks as soon as the waiters ahead of its own can have been served, and no sooner.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::tables;
use crate::base::Text;
use crate::protocol::{Answer, Name, Reply, Request, Step};
use crate::store::Attachment;

/// Less than a process takes to be woken and admitted.
const PER_WAITER_AHEAD: Duration = Duration::from_micros(2_500);

/// With fewer ahead it looks no more often, and with more no less often.
const FEWEST_AHEAD: u32 = 4;
const MOST_AHEAD: u32 = 200;

/// Counting those ahead costs more than a look, and a line seldom moves without a wake-up.
const COUNT_LIFE: Duration = Duration::from_secs(3);

/// More waiters than this share the cost of looking often.
const MOST_FOLLOWED: usize = 8;

pub(super) struct Listener {
    attachment: Attachment,
    /// `None` while nobody waits.
    pub next_look: Option<Instant>,
    last_wake: i64,
    places: HashMap<Text, Whereabouts>,
    /// The fewest waiters ahead of any of this gate's, and when they were counted.
    count: Option<(u32, Instant)>,
}

/// Where a call stands in the line of the rule that refused it.
struct Whereabouts {
    namespace: Text,
    line: Name,
    rank: i64,
    is_near_front: bool,
}

impl Listener {
    pub fn new(attachment: Attachment) -> Listener {
        Listener {
            attachment,
            next_look: None,
            last_wake: 0,
            places: HashMap::new(),
            count: None,
        }
    }

    pub fn set_needed(&mut self, is_needed: bool) {
        self.next_look = is_needed.then(Instant::now);
    }

    /// Notes the place that a step has given its call.
    pub fn follow(&mut self, request: &Request, reply: &Reply) {
        let Step::Admit(admit) = &request.step else {
            return;
        };
        self.count = None;
        self.places.remove(&admit.call);
        if let Answer::Denied(denial) = &reply.answer
            && let Some(standing) = &denial.standing
            && let Some(rule) = standing.lines.last().map(|index| &admit.rules[*index])
            && self.places.len() < MOST_FOLLOWED
        {
            let place = Whereabouts {
                namespace: request.namespace.clone(),
                line: rule.name(),
                rank: rule.rank(standing.arrival),
                is_near_front: false,
            };
            self.places.insert(admit.call.clone(), place);
            let soon = Instant::now() + PER_WAITER_AHEAD * FEWEST_AHEAD;
            self.next_look = self.next_look.map(|at| at.min(soon));
        }
    }

    pub fn is_due(&self) -> bool {
        self.next_look.is_some_and(|at| at <= Instant::now())
    }

    /// The gate's poll reports any lasting error, and wakes whoever is missed here.
    pub fn look(&mut self, db: Option<&Connection>) {
        let seen = self.last_wake;
        if let Some(db) = db {
            self.deliver_wakes(db);
        }
        let is_fresh = |(_, at): &(u32, Instant)| at.elapsed() < COUNT_LIFE;
        if self.last_wake != seen || !self.count.as_ref().is_some_and(is_fresh) {
            let ahead = db.and_then(|db| self.fewest_ahead(db));
            self.count = ahead.map(|ahead| (ahead, Instant::now()));
        }
        let ahead = self.count.map_or(0, |(ahead, _)| ahead);
        self.next_look = Some(Instant::now() + PER_WAITER_AHEAD * ahead.max(FEWEST_AHEAD));
    }

    fn deliver_wakes(&mut self, db: &Connection) {
        let Ok(wakes) = tables::wakes_from(db, self.last_wake) else {
            return;
        };
        // Without even the last one that it saw, the file has been replaced or restored.
        let latest = wakes.last().map_or(0, |(serial, ..)| *serial);
        let seen = std::mem::replace(&mut self.last_wake, latest);
        for (serial, gate, call) in wakes {
            if serial > seen && gate == self.attachment.gate {
                self.attachment.wakes.wake(&call);
            }
        }
    }

    /// `None` if any waiter may be near the front.
    fn fewest_ahead(&mut self, db: &Connection) -> Option<u32> {
        let wakes = &self.attachment.wakes;
        self.places.retain(|call, _| wakes.expects(call));
        if self.places.len() < wakes.expected() {
            return None;
        }
        let mut fewest = None;
        for place in self.places.values_mut() {
            if place.is_near_front {
                return None;
            }
            let (namespace, line) = (&place.namespace, &place.line);
            let ahead = tables::waiters_before(db, namespace, line, place.rank, MOST_AHEAD).ok()?;
            place.is_near_front = ahead <= FEWEST_AHEAD;
            fewest = Some(ahead.min(fewest.unwrap_or(ahead)));
        }
        fewest
    }
}
