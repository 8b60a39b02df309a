//! One transaction: lock, load, apply the rules, save.

use std::collections::BTreeSet;

use tokio_postgres::SimpleQueryRow;

use super::connection::{Connection, while_wanted};
use super::draft::Draft;
use super::footprint::Address;
use super::queue::{Locking, Queued};
use super::snapshot::{Snapshot, Wanted};
use super::{Shared, sql};
use crate::base::{Fault, Micros, SECOND, StoreError};
use crate::protocol::Reply;
use crate::rules;

/// Carries out `steps`, and gives a result for each that is left there.
///
/// Those whose keys are busy move to `deferred`. After an error the connection must be closed.
pub(super) async fn run(
    shared: &Shared,
    connection: &Connection,
    locking: &Locking,
    steps: &mut Vec<Queued>,
    deferred: &mut Vec<Queued>,
) -> Result<Vec<Result<Reply, StoreError>>, StoreError> {
    let schema = &shared.settings.schema;
    let mut wanted = Wanted::default();
    for step in steps.iter() {
        wanted.expect(&step.request);
    }
    let query = sql::begin(schema, locking) + &sql::load(schema, &wanted);
    let rows = for_callers(steps, connection.first_query(schema, &query)).await?;
    let mut snapshot = Snapshot::default();
    let busy = sql::read_load(&rows, &wanted, &mut snapshot)?;
    let locks = &locking.locks - &busy;

    // The locks may have taken a while, so skip whoever has given up.
    steps.retain(|step| !step.reply.is_closed());
    deferred.extend(steps.extract_if(.., |step| step.meet(&busy)));

    loop {
        #[cfg(test)]
        if let clock @ crate::base::Clock::Manual(_) = &shared.attachment.clock {
            snapshot.now = clock.wall();
        }
        match judge(shared, &snapshot, &locks, steps) {
            Err(missed) => {
                let query = sql::load(schema, &missed);
                let rows = for_callers(steps, connection.query(&query)).await?;
                sql::read_load(&rows, &missed, &mut snapshot)?;
            }
            Ok((results, commit)) => {
                for_callers(steps, connection.commit(&commit)).await?;
                return Ok(results);
            }
        }
    }
}

async fn for_callers(
    steps: &mut [Queued],
    query: impl Future<Output = Result<Vec<SimpleQueryRow>, StoreError>>,
) -> Result<Vec<SimpleQueryRow>, StoreError> {
    let all_have_gone = async {
        for step in steps {
            step.reply.closed().await;
        }
    };
    while_wanted(query, all_have_gone).await
}

/// Each step's result, and the statements that commit them.
type Judged = (Vec<Result<Reply, StoreError>>, String);

/// The error is what has to be loaded first.
fn judge(
    shared: &Shared,
    snapshot: &Snapshot,
    locks: &BTreeSet<Address>,
    steps: &[Queued],
) -> Result<Judged, Wanted> {
    let mut failures: Vec<Option<StoreError>> = vec![None; steps.len()];
    // A step that fails may have written, so the others start afresh without it.
    'afresh: loop {
        let mut draft = Draft::new(snapshot, locks);
        let mut results = Vec::with_capacity(steps.len());
        let mut pushes = Vec::new();
        for (step, failure) in steps.iter().zip(&mut failures) {
            if let Some(error) = failure {
                results.push(Err(error.clone()));
                continue;
            }
            let request = &step.request;
            let applied = rules::apply(&mut draft.state_for(request), request, snapshot.now);
            if !draft.missed.is_empty() {
                // The later steps still run, so that one more load serves them all.
                continue;
            }
            if let Some(name) = &draft.unlocked {
                let message = format!("a bug in tollgate: a step touched {name:?} unlocked");
                *failure = Some(StoreError::new(Fault::Unusable, message));
                continue 'afresh;
            }
            match applied {
                Ok(applied) => {
                    results.push(Ok(applied.reply));
                    pushes.extend(applied.pushes);
                }
                Err(unreadable) => {
                    *failure = Some(unreadable.into());
                    continue 'afresh;
                }
            }
        }
        if !draft.missed.is_empty() {
            return Err(draft.missed);
        }

        let schema = &shared.settings.schema;
        let writes = draft.into_writes();
        let mut commit = String::new();
        if !writes.is_empty() || !pushes.is_empty() {
            commit += &sql::save(schema, &writes, &pushes);
            let sweep = shared.sweeps.lock().due(snapshot.now, writes.records.len());
            if let Some(most) = sweep {
                commit += &sql::sweep(schema, snapshot.now, most);
            }
        }
        commit += "COMMIT";
        return Ok((results, commit));
    }
}

/// When to sweep. Sweeps ride on writes and outpace them, so the dead never pile up.
#[derive(Default)]
pub(super) struct Sweeps {
    /// A new gate sweeps at once, since it may be a command's that writes only twice.
    latest: Micros,
    records_since: usize,
}

impl Sweeps {
    const INTERVAL: Micros = SECOND;
    const RECORDS_BETWEEN: usize = 32;
    const LEAST: usize = 64;

    /// Counts the records that a transaction writes, and says how many it should sweep.
    fn due(&mut self, now: Micros, records: usize) -> Option<usize> {
        self.records_since += records;
        let is_recent = (now - self.latest).abs() < Self::INTERVAL;
        if is_recent && self.records_since < Self::RECORDS_BETWEEN {
            return None;
        }
        self.latest = now;
        Some(Self::LEAST + 2 * std::mem::take(&mut self.records_since))
    }
}
