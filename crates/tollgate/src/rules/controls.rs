//! A namespace's controls: one record, with a row for each.
//!
//! An admission reads that record, and only if it exists the rows that could concern the call. So
//! a namespace with no controls pays for one read, and one with many for a few more.

use serde::{Deserialize, Serialize};

use super::receipt;
use super::state::{PAGE, Row, Set, Txn};
use crate::base::{FOREVER, Micros, Text};
use crate::protocol::{AFTERLIFE, AdmitStep, Answer, CONTROLS, StoredControl, control_ids};

/// The controls. They have one rank, so that they are in the order of their ids.
pub(crate) const CONTROL_ROWS: Set = Set::Holders;

/// The ids of those that have an end, ranked by when they are forgotten.
pub(crate) const EXPIRY_ROWS: Set = Set::Owners;

#[derive(Default, Serialize, Deserialize)]
struct ControlTotals {
    revision: i64,
    /// How many last until they are lifted, and how many expire.
    lasting: i64,
    expiring: i64,
    /// None of those is remembered after this.
    last_expiry: Micros,
}

impl ControlTotals {
    /// Drops a page of expired controls, and so more than a step adds.
    fn open(txn: &mut Txn) -> ControlTotals {
        let Some(mut totals) = txn.get::<ControlTotals>(&CONTROLS) else {
            txn.state.remove_record(&CONTROLS);
            return ControlTotals::default();
        };
        if totals.expiring > 0 {
            for row in txn.state.first_rows(&CONTROLS, EXPIRY_ROWS, PAGE) {
                if row.rank <= txn.now {
                    totals.remove(txn, &row.id);
                }
            }
        }
        totals
    }

    fn remove(&mut self, txn: &mut Txn, id: &str) {
        let Some(control) = find(txn, id) else {
            return;
        };
        txn.state.remove_row(&CONTROLS, CONTROL_ROWS, id);
        if control.until == FOREVER {
            self.lasting -= 1;
        } else {
            txn.state.remove_row(&CONTROLS, EXPIRY_ROWS, id);
            self.expiring -= 1;
        }
    }

    fn add(&mut self, txn: &mut Txn, control: &StoredControl) {
        let (id, rank) = (control.id.clone(), control.until + AFTERLIFE);
        if control.until == FOREVER {
            self.lasting += 1;
        } else {
            let (id, value) = (id.clone(), ());
            txn.put_row(&CONTROLS, EXPIRY_ROWS, &Row { id, rank, value });
            self.expiring += 1;
            self.last_expiry = self.last_expiry.max(rank);
        }
        let (rank, value) = (0, control);
        txn.put_row(&CONTROLS, CONTROL_ROWS, &Row { id, rank, value });
    }

    fn save(&self, txn: &mut Txn) {
        match (self.lasting, self.expiring) {
            (1.., _) => txn.put(&CONTROLS, self, FOREVER),
            (_, 1..) => txn.put(&CONTROLS, self, self.last_expiry),
            _ => txn.state.remove_record(&CONTROLS),
        }
    }
}

fn find(txn: &mut Txn, id: &str) -> Option<StoredControl> {
    Some(txn.row(&CONTROLS, CONTROL_ROWS, id)?.value)
}

fn in_force(txn: &mut Txn, id: &str) -> Option<StoredControl> {
    txn.live_record(&CONTROLS)?;
    find(txn, id).filter(|it| it.serial > 0 && it.until > txn.now)
}

pub(super) fn revision(txn: &mut Txn) -> i64 {
    let totals = txn.get::<ControlTotals>(&CONTROLS);
    totals.map_or(0, |totals| totals.revision)
}

/// The control as it stands at `now`, unless it is forgotten.
fn as_of(mut control: StoredControl, now: Micros) -> Option<StoredControl> {
    if control.serial > 0 && control.until > now {
        return Some(control);
    }
    // One that was lifted stays so, although the clock may have stepped back since.
    control.serial = -control.serial.abs();
    (control.until..control.until + AFTERLIFE)
        .contains(&now)
        .then_some(control)
}

/// Those of the `ids` that are in force or have just ended. The ids are worked out only if there
/// are any controls.
pub(super) fn current(txn: &mut Txn, ids: impl FnOnce() -> Vec<Text>) -> Vec<StoredControl> {
    if txn.live_record(&CONTROLS).is_none() {
        return Vec::new();
    }
    let now = txn.now;
    let found = ids().into_iter().filter_map(|id| find(txn, &id));
    found.filter_map(|control| as_of(control, now)).collect()
}

/// The controls that concern an admission, unless they are those that it assumed.
pub(super) fn unless_assumed(txn: &mut Txn, admit: &AdmitStep) -> Option<Vec<StoredControl>> {
    let steering = admit.steering.as_ref()?;
    let controls = current(txn, || control_ids(&steering.guard, &admit.rules));
    let serials = controls.iter().map(|control| &control.serial);
    serials.ne(&steering.assumed).then_some(controls)
}

/// Gives the new control, or none if the one that was set at `seen_at` has ended or been replaced.
pub(super) fn set(
    txn: &mut Txn,
    receipt: &str,
    id: &Text,
    terms: &[u8],
    length: Option<Micros>,
    seen_at: Micros,
) -> Answer {
    let control = |(serial, since)| StoredControl {
        id: id.clone(),
        serial,
        since,
        until: length.map_or(FOREVER, |length| since + length),
        terms: terms.to_vec(),
    };
    let stamp = receipt::once(txn, receipt, |txn| {
        let has_changed = match in_force(txn, id) {
            Some(earlier) => earlier.since > seen_at,
            None => 0 < seen_at && seen_at < FOREVER,
        };
        if has_changed {
            return (0, 0);
        }
        let mut totals = ControlTotals::open(txn);
        totals.revision = txn.state.next_fence(&CONTROLS, txn.now);
        let stamp = (totals.revision, txn.now);
        totals.remove(txn, id);
        totals.add(txn, &control(stamp));
        totals.save(txn);
        stamp
    });
    Answer::Controls(Vec::from_iter((stamp.0 > 0).then(|| control(stamp))))
}

/// Says whether it was in force. One that was set after `seen_at` is left alone.
pub(super) fn lift(txn: &mut Txn, id: &str, seen_at: Micros) -> bool {
    let in_force = in_force(txn, id).filter(|it| it.since <= seen_at);
    let mut totals = ControlTotals::open(txn);
    let was_in_force = in_force.is_some();
    if let Some(mut control) = in_force {
        (control.serial, control.until) = (-control.serial, txn.now);
        totals.revision = txn.state.next_fence(&CONTROLS, txn.now);
        totals.remove(txn, id);
        totals.add(txn, &control);
    }
    totals.save(txn);
    was_in_force
}
