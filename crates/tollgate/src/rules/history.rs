//! A guard's history: its latest runs as rows, ranked by their start.
//!
//! Nothing marks a run as lost. It is lost if it has not ended and is not heard of in time.

use serde::{Deserialize, Serialize};

use super::state::{PAGE, Row, Set, Txn};
use crate::base::{MAX_HISTORY, Micros};
use crate::protocol::{Kind, RunStep, StoredHistory, StoredRun};

pub(crate) const RUN_ROWS: Set = Set::Holders;

#[derive(Default, Serialize, Deserialize)]
struct HistoryTotals {
    count: i64,
    /// A step trims only a page, so for a while after this is lowered there are more rows.
    keep: i64,
    last_success: Option<Micros>,
    keep_until: Micros,
}

pub(super) fn note(txn: &mut Txn, run: &RunStep) {
    let name = Kind::History.of(run.name.clone());
    let mut totals = txn.get(&name).unwrap_or_else(|| {
        txn.state.remove_record(&name);
        HistoryTotals::default()
    });
    let start = match txn.row::<StoredRun>(&name, RUN_ROWS, &run.id) {
        Some(row) if !row.value.end.is_empty() => return,
        Some(row) => row.value.start,
        None => {
            totals.count += 1;
            run.start.clone()
        }
    };
    let row = Row {
        id: run.id.clone(),
        rank: run.started_at,
        value: StoredRun {
            started_at: run.started_at,
            seen_at: txn.now,
            alive_until: txn.now + run.alive_for,
            start,
            end: run.end.clone(),
        },
    };
    txn.put_row(&name, RUN_ROWS, &row);

    if !run.is_default || run.keep > totals.keep {
        totals.keep = run.keep;
    }
    if let Ok(excess @ 1..) = usize::try_from(totals.count - totals.keep) {
        for oldest in txn.state.first_rows(&name, RUN_ROWS, excess.min(PAGE)) {
            txn.state.remove_row(&name, RUN_ROWS, &oldest.id);
            totals.count -= 1;
        }
    }
    if run.is_success {
        totals.last_success = Some(txn.now);
    }
    totals.keep_until = totals.keep_until.max(txn.now + run.life);
    txn.put(&name, &totals, totals.keep_until);
}

pub(super) fn read(txn: &mut Txn, name: &str, with_runs: bool) -> StoredHistory {
    let name = Kind::History.of(name);
    let Some(totals) = txn.get::<HistoryTotals>(&name) else {
        return StoredHistory::default();
    };
    let mut runs = Vec::new();
    if with_runs {
        let rows = txn.first_rows(&name, RUN_ROWS, MAX_HISTORY as usize);
        let untrimmed = rows.len().saturating_sub(totals.keep as usize);
        runs.extend(rows.into_iter().skip(untrimmed).map(|row| row.value));
    }
    let last_success = totals.last_success;
    StoredHistory { last_success, runs }
}
