//! One rule's key as the page shows it, read afresh.

use serde::Serialize;
use tollgate::operating::{BucketSpan, Entry, Versioned};
use tollgate::{RuleKind, Ticket};

use super::Look;
use crate::serve::reply::Problem;
use crate::survey::{
    BucketState, Diagnosis, ShownBucket, Tone, due_bucket, holds_work_up, in_rows, period_of,
    timeline, without_gaps,
};

/// In a list. A key's own view has more.
pub const BUCKETS_IN_ROW: usize = 14;

#[derive(Clone, Serialize)]
pub struct Row {
    pub rule: RuleKind,
    pub key: String,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    /// For a period, that of the bucket which the diagnosis is about.
    pub status: Option<Versioned>,
    pub buckets: Vec<ShownBucket>,
    /// Those of a line's failed tickets, which its status gives only as strings.
    failed_numbers: Vec<u64>,
}

impl Row {
    /// `records` are those of one rule's key.
    pub fn of_records(records: &[Versioned]) -> Option<Row> {
        let record = records.first()?;
        if record.rule == RuleKind::Period {
            return Row::with_buckets(&record.key, without_gaps(records.to_vec()));
        }
        let failed = record.ordered_lock.iter().flat_map(|line| &line.failed);
        Some(Row {
            rule: record.rule,
            key: record.key.clone(),
            diagnosis: Diagnosis::of(record),
            status: Some(record.clone()),
            buckets: Vec::new(),
            failed_numbers: failed.map(Ticket::number).collect(),
        })
    }

    fn with_buckets(key: &str, buckets: Vec<ShownBucket>) -> Option<Row> {
        let row = Row::of_period(key, &buckets)?;
        Some(Row { buckets, ..row })
    }

    /// What the `buckets` come to, without a list of them. `None` if there are none.
    pub fn of_period(key: &str, buckets: &[ShownBucket]) -> Option<Row> {
        let is_awaited = |it: &&ShownBucket| it.status.iter().any(|it| holds_work_up(&it.status));
        let overdue = buckets.iter().find(|it| it.state == BucketState::Overdue);
        let awaited = buckets.iter().find(is_awaited);
        let telling = awaited.or(overdue).or(buckets.first())?;
        let name = &telling.bucket;
        let diagnosis = match (&telling.status, telling.state) {
            (Some(record), _) => Diagnosis::of(&record.status),
            (_, BucketState::Overdue) => Diagnosis::new(
                Tone::Stuck,
                "Overdue",
                format!("A success for {name} was due by now."),
            ),
            (_, BucketState::Done) => {
                Diagnosis::new(Tone::Fine, "Done", format!("It succeeded for {name}."))
            }
            _ => Diagnosis::new(
                Tone::Idle,
                "Open",
                format!("It has had no success for {name}."),
            ),
        };
        Some(Row {
            rule: RuleKind::Period,
            key: key.to_owned(),
            diagnosis,
            status: telling.status.clone(),
            buckets: Vec::new(),
            failed_numbers: Vec::new(),
        })
    }
}

impl Look<'_> {
    /// The rows of those entries that still exist.
    pub(super) async fn rows_of(
        &self,
        entries: &[Entry],
        depth: usize,
    ) -> Result<Vec<Row>, Problem> {
        let records = self.gate.read_entries(entries, depth).await?;
        let rows = in_rows(&records).filter_map(Row::of_records);
        Ok(rows.map(|row| self.under_suspension(row)).collect())
    }

    /// One row for a period, from the `most` newest of the buckets that it was `known` to have.
    pub(super) async fn period_row(
        &self,
        key: &str,
        known: &[Entry],
        most: usize,
        depth: usize,
    ) -> Result<Option<Row>, Problem> {
        let (period, now) = (period_of(&self.outline, key), self.gate.store_time());
        let mut entries = known[known.len().saturating_sub(most)..].to_vec();
        // These may have had their success since, and would pass for missed.
        let current = period.and_then(|period| BucketSpan::at(period, now));
        let previous = current.as_ref().map(BucketSpan::previous);
        let due = period.and_then(|period| due_bucket(period, now));
        for bucket in [previous, current, due].into_iter().flatten() {
            let mut unlisted = Entry::of_bucket(key, &bucket.name)?;
            unlisted.retain(|entry| !entries.contains(entry));
            entries.extend(unlisted);
        }
        let records = self.gate.read_entries(&entries, depth).await?;
        // Any text may fit a pattern, so only a key that the policy names is expected to have run.
        let is_named = self
            .outline
            .iter()
            .any(|it| it.period.is_some() && it.key.as_deref() == Some(key));
        let period = period.filter(|_| is_named || !records.is_empty());
        let mut buckets = timeline(records, &[], period, now);
        buckets.truncate(most);
        Ok(Row::with_buckets(key, buckets).map(|row| self.under_suspension(row)))
    }

    pub(super) fn under_suspension(&self, mut row: Row) -> Row {
        if self.controls.suspends(&row.key) {
            row.diagnosis = row.diagnosis.suspended();
        }
        row
    }
}
