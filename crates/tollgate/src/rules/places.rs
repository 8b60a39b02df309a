//! Where a refused call waits, and which other places it keeps.
//!
//! A place counts against its key, so one that is kept for long leaves the key idle. But a call
//! that kept none could find its keys busy in turns for ever.
//!
//! A call keeps its place at every lock that it has got through, and at no later key. So work that
//! nests its calls in the order of judging never waits for a call that waits for it. One that is
//! passed at such a lock is woken, since it must now wait there and give its later places up.
//!
//! Among its semaphores:
//!
//! - It waits at the *tightest* that refuses it, the one that fits the fewest calls like it.
//! - It keeps a tighter one that has room, if that seems to be used only with the one that it
//!   waits for, as a tenant's cap is with the global one. Nobody else could use that place.
//! - Once it has had to move, it keeps every place that it has, and so ends up with them all.
//! - The first to object says whose wait applies. So the call stands only at one with the same
//!   wait, and keeps any earlier one with a shorter, which would otherwise refuse it in the end.
//!
//! It keeps no place at a rate, and none while it waits for any other rule. But a `latest`'s request
//! always stands in that line, where it is in nobody's way, so as to hear that it is superseded.

use std::cmp::Ordering;

use super::line::{Demand, WaiterRow};
use super::open::Opened;
use super::state::{Row, Txn};
use crate::base::{Micros, RuleKind};
use crate::protocol::{AdmitStep, KeyedRule, Obstacle, Standing, waiting_for};

/// Rules' indexes, in order, with what the call needs of each.
pub(super) type Places = Vec<(usize, Demand)>;

pub(super) struct Choice {
    /// The index of the rule that the call waits for.
    pub blocker: usize,
    pub obstacle: Obstacle,
    places: Places,
}

/// One of the call's semaphores, as it finds it.
struct FoundSemaphore {
    index: usize,
    demand: Demand,
    obstacle: Option<Obstacle>,
    patience: u8,
    has_place: bool,
    is_awaited: bool,
}

impl FoundSemaphore {
    /// How many such calls it fits. Lua divides in the same way.
    fn capacity(&self) -> f64 {
        self.demand.limit as f64 / self.demand.weight as f64
    }

    fn is_closed(&self) -> bool {
        self.demand.limit == 0
    }

    /// A call stays where it is while that refuses it, so that asking again changes nothing.
    fn is_better_to_wait_at_than(&self, other: &FoundSemaphore) -> bool {
        let preference = |semaphore: &FoundSemaphore| {
            (
                !semaphore.is_closed(),
                !semaphore.is_awaited,
                semaphore.capacity(),
            )
        };
        preference(self) < preference(other)
    }
}

/// `objector` is the first rule to refuse the call. `None` if standing in line cannot help it.
pub(super) fn choose(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    objector: usize,
    obstacle: &Obstacle,
) -> Option<Choice> {
    let mut choice = match admit.rules[objector] {
        KeyedRule::Semaphore(_) => among_semaphores(txn, admit, opened, objector, obstacle)?,
        _ => Choice {
            blocker: objector,
            obstacle: obstacle.clone(),
            places: vec![(objector, opened[objector].demand(txn, admit)?)],
        },
    };
    let is_closed = admit.rules[choice.blocker].is_closed();
    if is_closed {
        choice.places.retain(|(index, _)| *index == choice.blocker);
    }
    for (index, rule) in admit.rules[..objector].iter().enumerate().rev() {
        let kind = rule.kind();
        if (kind == RuleKind::Latest || (kind == RuleKind::Lock && !is_closed))
            && let Some(demand) = opened[index].demand(txn, admit)
        {
            choice.places.insert(0, (index, demand));
        }
    }
    Some(choice)
}

fn among_semaphores(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    objector: usize,
    obstacle: &Obstacle,
) -> Option<Choice> {
    let semaphores = survey(txn, admit, opened, objector, obstacle);
    let blocker = semaphores
        .iter()
        .filter(|semaphore| {
            semaphore.obstacle.is_some() && semaphore.patience == admit.patience.level(objector)
        })
        .reduce(
            |best, semaphore| match semaphore.is_better_to_wait_at_than(best) {
                true => semaphore,
                false => best,
            },
        )?;
    let mut places = Vec::new();
    for semaphore in &semaphores {
        if semaphore.index == blocker.index || is_kept(txn, admit, opened, semaphore, blocker) {
            places.push((semaphore.index, semaphore.demand));
        }
    }
    Some(Choice {
        blocker: blocker.index,
        obstacle: blocker.obstacle.clone()?,
        places,
    })
}

fn survey(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    objector: usize,
    obstacle: &Obstacle,
) -> Vec<FoundSemaphore> {
    let mut semaphores = Vec::new();
    for (index, open) in opened.iter_mut().enumerate() {
        if matches!(admit.rules[index], KeyedRule::Semaphore(_))
            && let Some(demand) = open.demand(txn, admit)
        {
            let obstacle = match index.cmp(&objector) {
                Ordering::Less => None,
                Ordering::Equal => Some(obstacle.clone()),
                Ordering::Greater => open.judge(txn, admit).err(),
            };
            let own = open.line().find(txn, &admit.call);
            semaphores.push(FoundSemaphore {
                index,
                demand,
                obstacle,
                patience: admit.patience.level(index),
                has_place: own.is_some(),
                is_awaited: own.is_some_and(|row| row.value.blocked),
            });
        }
    }
    semaphores
}

fn is_kept(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    semaphore: &FoundSemaphore,
    blocker: &FoundSemaphore,
) -> bool {
    if semaphore.is_closed() {
        return false;
    }
    if blocker.is_awaited || (admit.has_moved && semaphore.has_place) {
        return semaphore.has_place;
    }
    if semaphore.obstacle.is_some() {
        return false;
    }
    if semaphore.index < blocker.index && semaphore.patience < blocker.patience {
        return true;
    }
    let is_tighter = match semaphore.has_place {
        true => semaphore.capacity() <= blocker.capacity(),
        false => semaphore.capacity() < blocker.capacity(),
    };
    is_tighter && seems_used_with(txn, opened, semaphore.index, blocker.index)
}

/// Goes by one of its holders, since a step may not read them all.
fn seems_used_with(txn: &mut Txn, opened: &mut Opened, semaphore: usize, blocker: usize) -> bool {
    let holders = opened[semaphore].holders();
    let Some(holder) = holders.and_then(|(holders, name)| holders.first(txn, name)) else {
        return true;
    };
    opened[blocker].taken_at(txn, &holder.id).is_some()
}

pub(super) fn stand(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    choice: &Choice,
) -> Standing {
    let arrival = admit
        .arrival
        .unwrap_or_else(|| first_arrival(txn, admit, opened, choice));
    let lines = take(txn, admit, opened, &choice.places, arrival, Some(choice));
    let line = opened[choice.blocker].line();
    let is_rate = matches!(admit.rules[choice.blocker], KeyedRule::Rate(_));
    if is_rate && choice.obstacle.look_again_at.is_some() {
        line.wake_displaced(txn, &admit.call);
    }
    Standing {
        arrival,
        lines,
        place: admit.count_place.then(|| line.place(txn, &admit.call)),
    }
}

fn first_arrival(txn: &mut Txn, admit: &AdmitStep, opened: &mut Opened, choice: &Choice) -> Micros {
    if matches!(admit.rules[choice.blocker], KeyedRule::Ticket(_)) {
        return txn.now;
    }
    // After a lost reply the line knows the arrival although the call does not.
    let own = opened[choice.blocker].line().find(txn, &admit.call);
    if let Some(own) = own.filter(|row| !row.value.is_bystander()) {
        return own.rank + admit.head_start;
    }
    let indexes = choice.places.iter().map(|(index, _)| *index);
    let by_arrival = indexes.filter(|index| admit.rules[*index].ticket().is_none());
    let arrivals = by_arrival.map(|index| opened[index].line().next_arrival(txn.now));
    arrivals.fold(txn.now, Micros::max)
}

/// Gives the indexes of the places. A call that regroups has made no `choice`.
pub(super) fn take(
    txn: &mut Txn,
    admit: &AdmitStep,
    opened: &mut Opened,
    places: &Places,
    arrival: Micros,
    choice: Option<&Choice>,
) -> Vec<usize> {
    for &(index, demand) in places {
        let rule = &admit.rules[index];
        let mut waiter = WaiterRow {
            gate: txn.gate.clone(),
            label: admit.label.clone(),
            since: txn.now,
            // It would otherwise block the line for as long as it waits.
            demand: match rule.is_closed() {
                true => Demand::BYSTANDER,
                false => demand,
            },
            blocked: false,
            alarm: 0,
        };
        match choice {
            Some(choice) if choice.blocker == index => {
                waiter.blocked = true;
                waiter.alarm = choice.obstacle.look_again_at.unwrap_or(0);
            }
            Some(choice) => {
                waiter.label = waiting_for(&admit.label, admit.rules[choice.blocker].key());
            }
            None => {}
        }
        let row = Row {
            id: admit.call.clone(),
            rank: rule.rank(arrival - admit.head_start),
            value: waiter,
        };
        opened[index].make_way(txn, admit);
        opened[index].line().stand(txn, row, admit.head_start);
    }
    places.iter().map(|(index, _)| *index).collect()
}

pub(super) fn leave_lines(txn: &mut Txn, admit: &AdmitStep, opened: &mut Opened, except: &[usize]) {
    for (index, rule) in opened.iter_mut().enumerate() {
        if !except.contains(&index) {
            rule.line().leave(txn, &admit.call);
        }
    }
}
