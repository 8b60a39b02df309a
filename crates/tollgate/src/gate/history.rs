//! What has run, and what is overdue.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::SystemTime;

use super::Gate;
use crate::base::{Micros, Text, duration, limits, system_time};
use crate::engine::Answered;
use crate::guard::Guard;
use crate::protocol::{Answer, Listing, PeriodRule, Reply, Step, StoredHistory};
use crate::rules::PAGE;
use crate::verdict::Error;
use crate::verdict::status::{Due, HistoryEntry};

impl Gate {
    /// The runs in the [history](crate::GuardBuilder::history) of this name, newest first.
    ///
    /// Cancelling costs nothing.
    pub async fn history(&self, name: &str) -> Result<Vec<HistoryEntry>, Error> {
        limits::check_key("a history's name", name)?;
        Ok(self.runs_of(vec![name.into()]).await?)
    }

    /// The runs in every history of the namespace, newest first. Cancelling costs nothing.
    pub async fn histories(&self) -> Result<Vec<HistoryEntry>, Error> {
        let names = self.scan_all(Listing::Histories, "").await?;
        let names = BTreeSet::from_iter(names.into_iter().map(|name| name.key));
        Ok(self.runs_of(Vec::from_iter(names)).await?)
    }

    /// When a run in the history of this name last ended in success, even if it has been trimmed.
    ///
    /// Cancelling costs nothing.
    pub async fn last_success(&self, name: &str) -> Result<Option<SystemTime>, Error> {
        limits::check_key("a history's name", name)?;
        let (history, _) = self.read_history(name.into(), false).await?;
        Ok(history.last_success.map(system_time))
    }

    async fn runs_of(&self, names: Vec<Text>) -> Answered<Vec<HistoryEntry>> {
        /// Each may have 1,000 runs, and they all share one timeout.
        const AT_ONCE: usize = 16;
        let mut runs = Vec::new();
        for batch in names.chunks(AT_ONCE) {
            let readings =
                Vec::from_iter(batch.iter().map(|it| self.read_history(it.clone(), true)));
            for (name, reading) in batch.iter().zip(readings) {
                let (history, now) = reading.await?;
                let newest_first = history.runs.iter().rev();
                runs.extend(newest_first.filter_map(|run| HistoryEntry::new(name, run, now)));
            }
        }
        runs.sort_by_key(|run| Reverse(run.started_at));
        Ok(runs)
    }

    /// It is sent at once. It also gives the store's time.
    fn read_history(
        &self,
        name: Text,
        with_runs: bool,
    ) -> impl Future<Output = Answered<(StoredHistory, Micros)>> + use<> {
        let reply = self.ask(Step::ReadHistory { name, with_runs });
        async move {
            let Reply { answer, now, .. } = reply.await?;
            match answer {
                Answer::History(history) => Ok((history, now)),
                answer => Err(answer.unexpected()),
            }
        }
    }

    /// Whether the guard's period has had the success that is [due](crate::Period::due) by now, on
    /// the store's clock. `None` if it has no period with a `due`.
    ///
    /// It needs only the period's key from `input`. Cancelling costs nothing.
    pub fn due<I: ?Sized>(
        &self,
        guard: &Guard<I>,
        input: &I,
    ) -> impl Future<Output = Result<Option<Due>, Error>> + Send + use<I> {
        let (gate, name, period) = (
            self.clone(),
            guard.name().to_owned(),
            guard.plan_period(input),
        );
        async move {
            match period? {
                Some(period) => Ok(gate.latest_due(name, period).await?),
                None => Ok(None),
            }
        }
    }

    async fn latest_due(&self, guard: String, mut period: PeriodRule) -> Answered<Option<Due>> {
        let Some((due, calendar)) = period.due.take().map(|boxed| *boxed) else {
            return Ok(None);
        };
        let look_at = |period: &mut PeriodRule, now| {
            (period.bucket, period.bounds) = calendar.bucket(now - due);
            self.ask(Step::Inspect {
                name: period.marker(),
                rows: PAGE,
            })
        };
        let mut reply = look_at(&mut period, self.scope.here().store_time()).await?;
        if !period.bounds.contains(reply.now - due) {
            // The gate's clock was wrong.
            reply = look_at(&mut period, reply.now).await?;
        }
        let due_at = period.bounds.start + due;
        Ok(Some(Due {
            guard,
            key: period.key.into(),
            bucket: period.bucket.into(),
            overdue: reply.answer == Answer::Inspected(None),
            due_at: system_time(due_at),
            age: duration(reply.now - due_at),
        }))
    }
}
