//! One transaction: lock, load, apply the rules, save.

use std::collections::BTreeSet;

use super::connection::while_wanted;
use super::draft::Draft;
use super::footprint::Address;
use super::queue::{Locking, Queued};
use super::session::Session;
use super::snapshot::{Snapshot, Wanted};
use super::{Shared, sql};
use crate::base::{Fault, Micros, SECOND, StoreError};
use crate::protocol::{Answer, Reply};
use crate::rules;

/// `None` is a poll that needs its locks after all.
pub(super) type StepResult = Option<Result<Reply, StoreError>>;

/// Carries out `steps`, and gives an outcome for each that is left there.
///
/// Those whose keys are busy move to `deferred`. After an error the connection must be closed.
pub(super) async fn run(
    shared: &Shared,
    session: &mut Session,
    locking: &Locking,
    steps: &mut Vec<Queued>,
    deferred: &mut Vec<Queued>,
) -> Result<Vec<StepResult>, StoreError> {
    if steps.iter().any(Queued::may_wait) {
        for_callers(steps, session.survey(shared)).await?;
    }
    let schema = &shared.settings.schema;
    let (mut wanted, is_calm) = (Wanted::default(), shared.calm.lock().is_long());
    for step in steps.iter() {
        wanted.expect(&step.request, is_calm);
    }
    let requests = steps.iter().map(|step| &*step.request);
    let control_records = wanted.expect_controls(requests, &shared.steered.lock());
    let query = sql::begin(schema, locking) + &sql::load(schema, &wanted);
    let rows = for_callers(steps, session.connection.first_query(schema, &query)).await?;
    let mut snapshot = Snapshot::default();
    let busy = sql::read_load(&rows, &wanted, &mut snapshot)?;
    shared.steered.lock().learn(control_records, &snapshot);
    let locks = &locking.locks - &busy;

    // The locks may have taken a while, so skip whoever has given up.
    steps.retain(|step| !step.reply.is_closed());
    if locking.leader.is_some_and(|leader| busy.contains(&leader)) {
        // Told why there is no answer, a call can go on waiting past the store timeout.
        let crowded = StoreError::new(Fault::Crowded, "other gates keep the key locked");
        for step in steps.extract_if(.., |step| step.is_newcomer()) {
            let _ = step.reply.send(Err(crowded.clone()));
        }
    }
    deferred.extend(steps.extract_if(.., |step| step.meet(&busy)));

    let mut was_calm = !snapshot.shows_a_line();
    let (outcomes, mut commit) = loop {
        #[cfg(test)]
        if let clock @ crate::base::Clock::Manual(_) = &shared.attachment.clock {
            snapshot.now = clock.wall();
        }
        let missed = match judge(shared, &snapshot, &locks, steps) {
            Ok(judged) => break judged,
            Err(missed) => missed,
        };
        was_calm = false;
        let query = sql::load(schema, &missed);
        let rows = for_callers(steps, session.connection.query(&query)).await?;
        sql::read_load(&rows, &missed, &mut snapshot)?;
    };
    let is_denial = |reply: &Reply| matches!(reply.answer, Answer::Denied(_));
    was_calm &= !outcomes.iter().flatten().flatten().any(is_denial);
    shared.calm.lock().learn(was_calm);
    let leaves_waiter = |(step, outcome): (&Queued, &StepResult)| {
        step.may_wait() && matches!(outcome, Some(Ok(reply)) if goes_on_waiting(reply))
    };
    if steps.iter().zip(&outcomes).any(leaves_waiter) {
        commit.extend(session.keep(shared));
    }
    commit += "COMMIT";
    for_callers(steps, session.connection.commit(&commit)).await?;
    Ok(outcomes)
}

async fn for_callers<T>(
    steps: &mut [Queued],
    query: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let all_have_gone = async {
        for step in steps {
            step.reply.closed().await;
        }
    };
    while_wanted(query, all_have_gone).await
}

/// For the reply to an attempt or a watch.
fn goes_on_waiting(reply: &Reply) -> bool {
    match &reply.answer {
        Answer::Denied(denial) => denial.standing.is_some(),
        answer => matches!(answer, Answer::Watched { .. }),
    }
}

/// Each step's outcome, and the statements that save them. The error is what to load first.
fn judge(
    shared: &Shared,
    snapshot: &Snapshot,
    locks: &BTreeSet<Address>,
    steps: &[Queued],
) -> Result<(Vec<StepResult>, String), Wanted> {
    let mut left_out: Vec<Option<StepResult>> = vec![None; steps.len()];
    // A step that is left out may have written, so the others start afresh without it.
    'afresh: loop {
        let mut draft = Draft::new(snapshot, locks);
        let mut outcomes = Vec::with_capacity(steps.len());
        let mut pushes = Vec::new();
        for (step, left_out) in steps.iter().zip(&mut left_out) {
            if let Some(outcome) = left_out {
                outcomes.push(outcome.clone());
                continue;
            }
            let request = &step.request;
            let mut state = draft.state_for(request, step.is_poll);
            let applied = rules::apply(&mut state, request, snapshot.now);
            drop(state);
            if !draft.missed.is_empty() {
                // The later steps still run, so that one more load serves them all.
                continue;
            }
            *left_out = Some(match (applied, &draft.unlocked) {
                // Others may write between a poll's loads, so it is trusted with no verdict.
                (Ok(applied), None) if !step.is_poll || goes_on_waiting(&applied.reply) => {
                    outcomes.push(Some(Ok(applied.reply)));
                    pushes.extend(applied.pushes);
                    continue;
                }
                (Err(unreadable), None) => Some(Err(unreadable.into())),
                (_, Some(name)) if !step.is_poll => {
                    let message = format!("a bug in tollgate: a step touched {name:?} unlocked");
                    Some(Err(StoreError::new(Fault::Unusable, message)))
                }
                _ => None,
            });
            continue 'afresh;
        }
        if !draft.missed.is_empty() {
            return Err(draft.missed);
        }

        let schema = &shared.settings.schema;
        let writes = draft.into_writes();
        let mut save = String::new();
        if !writes.is_empty() || !pushes.is_empty() {
            save += &sql::save(schema, &writes, &pushes);
            let sweep = shared.sweeps.lock().due(snapshot.now, writes.records.len());
            if let Some(most) = sweep {
                save += &sql::sweep(schema, snapshot.now, most);
            }
        }
        return Ok((outcomes, save));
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
