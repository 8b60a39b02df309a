//! Steps that name a key rather than a rule: a gate's poll, and the operator's commands.

use super::cell::{Cell, Kept};
use super::claim::Claim;
use super::holders::{Holders, Releasable};
use super::latest::Requests;
use super::lock::LockState;
use super::once::OnceState;
use super::ordered::Tickets;
use super::pause::PauseState;
use super::rate::RateState;
use super::receipt;
use super::semaphore::SemaphoreState;
use super::state::{PAGE, Txn};
use super::{controls, line};
use crate::base::{Micros, Text};
use crate::protocol::{Answer, Kind, Name, View};

/// Calls a function that is generic over a rule's state, with the state of `$name`'s kind.
macro_rules! for_kind {
    ($function:ident($txn:expr, $name:expr $(, $argument:expr)*)) => {
        match $name.kind {
            Kind::Lock => Some($function::<LockState>($txn, $name $(, $argument)*)),
            Kind::Semaphore | Kind::ObservedSemaphore => Some($function::<SemaphoreState>($txn, $name $(, $argument)*)),
            Kind::Rate | Kind::ObservedRate | Kind::RateRefusals | Kind::SemaphoreRefusals =>
                Some($function::<RateState>($txn, $name $(, $argument)*)),
            Kind::Claim => Some($function::<Claim>($txn, $name $(, $argument)*)),
            Kind::Ordered => Some($function::<Tickets>($txn, $name $(, $argument)*)),
            Kind::Once => Some($function::<OnceState>($txn, $name $(, $argument)*)),
            Kind::Latest => Some($function::<Requests>($txn, $name $(, $argument)*)),
            Kind::Pause => Some($function::<PauseState>($txn, $name $(, $argument)*)),
            Kind::Marker | Kind::Ending | Kind::Receipt | Kind::Presence => None,
            Kind::Controls | Kind::History => None,
        }
    };
}

pub(super) fn watch(txn: &mut Txn, name: &Name, probe: Option<&str>) -> Answer {
    let found = for_kind!(watch_cell(txn, name, probe)).unwrap_or(false);
    let answer = watched(txn, found);
    unless_dead_rows_remain(txn, answer)
}

pub(super) fn watched(txn: &mut Txn, is_found: bool) -> Answer {
    let revision = controls::revision(txn);
    Answer::Watched { is_found, revision }
}

fn watch_cell<T: Kept>(txn: &mut Txn, name: &Name, probe: Option<&str>) -> bool {
    let mut cell = Cell::<T>::open(txn, name.clone());
    let found = probe.is_none_or(|call| cell.line.find(txn, call).is_some());
    if let Some(call) = probe.filter(|_| found) {
        cell.line.hear_from(txn, call);
    }
    line::keep_present(txn);
    cell.line.must_wake = true;
    cell.close(txn);
    found
}

pub(super) fn release(
    txn: &mut Txn,
    receipt: &str,
    name: &Name,
    holder: Option<&(Text, Micros)>,
    force: bool,
) -> Answer {
    match name.kind {
        Kind::Lock => release_cell::<LockState>(txn, receipt, name, holder, force),
        Kind::Semaphore => release_cell::<SemaphoreState>(txn, receipt, name, holder, force),
        _ => Answer::Released(0),
    }
}

fn release_cell<T: Releasable>(
    txn: &mut Txn,
    receipt: &str,
    name: &Name,
    holder: Option<&(Text, Micros)>,
    force: bool,
) -> Answer {
    let mut cell = Cell::<T>::open(txn, name.clone());
    let answer = if txn.dead_rows_remain {
        Answer::Again
    } else {
        Answer::Released(receipt::once(txn, receipt, |txn| {
            let leases = match holder {
                Some((call, since)) => cell.release_one(txn, call, *since, force),
                None => cell.release_all(txn, force),
            };
            leases.unwrap_or(0)
        }))
    };
    cell.close(txn);
    answer
}

/// Each gives the number of leases.
impl<T: Releasable> Cell<T> {
    fn release_all(&mut self, txn: &mut Txn, force: bool) -> Option<i64> {
        let holders = self.kept.holders()?;
        let count = holders.count;
        holders.generation += 1;
        if force {
            self.kept.reset(txn, &self.line.name);
            self.line.must_wake = true;
        }
        Some(count)
    }

    fn release_one(
        &mut self,
        txn: &mut Txn,
        call: &str,
        since: Micros,
        force: bool,
    ) -> Option<i64> {
        let row = self.kept.holders()?.find(txn, &self.line.name, call);
        let row = row.filter(|row| row.value.since == since)?;
        if self.kept.has_one_holder() {
            return self.release_all(txn, force);
        } else if force {
            self.kept.free(txn, &mut self.line, call);
        } else {
            Holders::revoke(txn, &self.line.name, row);
        }
        Some(1)
    }
}

/// Says whether there was anything to forget.
pub(super) fn reset(txn: &mut Txn, name: &Name, seen: Option<&View>) -> bool {
    if seen.is_some_and(|seen| *seen != view_of(txn, name, PAGE)) {
        return false;
    }
    for_kind!(reset_cell(txn, name)).unwrap_or_else(|| {
        let existed = txn.live_record(name).is_some();
        txn.state.remove_record(name);
        existed
    })
}

fn reset_cell<T: Kept>(txn: &mut Txn, name: &Name) -> bool {
    let mut cell = Cell::<T>::open(txn, name.clone());
    let existed = cell.keep_until() > txn.now;
    // Waiters that the rule's state held up go on in order. Without any, the line is in the way.
    if existed && cell.kept.needed_until() <= txn.now {
        cell.line.clear(txn);
    }
    cell.kept.reset(txn, name);
    cell.line.must_wake = true;
    cell.close(txn);
    existed
}

pub(super) fn inspect(txn: &mut Txn, name: &Name, rows: usize) -> Answer {
    let view = view_of(txn, name, rows);
    let view = (view.keep_until > txn.now).then(|| Box::new(view));
    unless_dead_rows_remain(txn, Answer::Inspected(view))
}

fn view_of(txn: &mut Txn, name: &Name, rows: usize) -> View {
    for_kind!(view_of_cell(txn, name, rows)).unwrap_or_else(|| View {
        keep_until: txn.live_record(name).map_or(0, |record| record.keep_until),
        ..View::default()
    })
}

fn view_of_cell<T: Kept>(txn: &mut Txn, name: &Name, rows: usize) -> View {
    let mut cell = Cell::<T>::open(txn, name.clone());
    let mut view = View::default();
    cell.kept.describe(txn, name, rows, &mut view);
    cell.line.describe(txn, rows, &mut view);
    view.keep_until = cell.keep_until();
    cell.close(txn);
    view
}

fn unless_dead_rows_remain(txn: &Txn, answer: Answer) -> Answer {
    if txn.dead_rows_remain {
        Answer::Again
    } else {
        answer
    }
}
