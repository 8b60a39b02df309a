//! What is wrong now, in the whole namespace.

use std::cmp::Reverse;

use pollster::block_on;
use serde_json::{Value, json};
use tollgate::operating::{Entry, Versioned};
use tollgate::status::Due;
use tollgate::{Error, Gate, RuleKind};

use super::rows::Row;
use super::shared::{Preview, Reading};
use super::{Look, coverage};
use crate::serve::reply::Problem;
use crate::survey::{Diagnosis, Tone, Trouble, callers_of, holds_work_up, in_parts, in_rows};

/// A first reading shows what it has after each so many parts.
const PARTS_PER_PREVIEW: usize = 20;

/// A key that holds work up.
#[derive(Clone)]
pub struct Blockage {
    /// A period has one for each bucket that is waited for.
    entries: Vec<Entry>,
    pub callers: String,
    tone: Tone,
    trouble: Option<Trouble>,
    waiters: u64,
}

#[derive(Clone, Default)]
pub struct Blockages {
    /// The most urgent come first.
    pub all: Vec<Blockage>,
    /// Of the records that may hold work up.
    read: usize,
    total: usize,
    has_no_key: bool,
}

impl Blockage {
    /// `row` has the records of one rule's key.
    fn new(row: &[Versioned]) -> Result<Blockage, Error> {
        let mut entries = Vec::new();
        for key in row {
            match &key.period {
                Some(period) => entries.extend(Entry::of_bucket(&key.key, &period.bucket)?),
                None => entries.push(Entry::of_rule(key.rule, &key.key)?),
            }
        }
        let Diagnosis { tone, trouble, .. } = Diagnosis::of(&row[0]);
        Ok(Blockage {
            entries,
            callers: Vec::from_iter(row.iter().map(|key| callers_of(key))).join("\n"),
            tone,
            trouble,
            waiters: row.iter().map(|key| key.waiter_count).sum(),
        })
    }

    pub fn entry(&self) -> &Entry {
        &self.entries[0]
    }
}

fn blockages_in(gate: &Gate, entries: &[Entry]) -> Result<Vec<Blockage>, Error> {
    let mut keys = block_on(gate.read_entries(entries, Entry::USUAL_ROWS))?;
    keys.retain(|key| holds_work_up(key));
    for key in &mut keys {
        // The index reads no rate's record, so a search finds its waiters only here.
        if key.rule == RuleKind::RateLimit && key.waiter_count > key.waiters.len() as u64 {
            let entry = [Entry::of_rule(key.rule, &key.key)?];
            if let Some(whole) = block_on(gate.read_entries(&entry, Entry::MOST_ROWS))?.pop() {
                key.status.waiters = whole.status.waiters;
            }
        }
    }
    in_rows(&keys).map(Blockage::new).collect()
}

impl Blockages {
    pub(super) async fn get(look: &Look<'_>) -> Result<Option<Reading<Blockages>>, Problem> {
        let gate = look.gate.clone();
        look.board
            .blockages
            .get(move |preview| Blockages::read(&gate, preview))
            .await
    }

    fn read(gate: &Gate, preview: Preview<Blockages>) -> Result<Blockages, Error> {
        let entries = block_on(gate.entries_with_lines(""))?;
        let first_page = block_on(gate.status_page("", None, 100))?;
        let mut blockages = Blockages {
            total: entries.len(),
            has_no_key: first_page.keys.is_empty() && first_page.next.is_none(),
            ..Blockages::default()
        };
        for (index, part) in in_parts(&entries).enumerate() {
            blockages.all.extend(blockages_in(gate, part)?);
            blockages.read += part.len();
            if index % PARTS_PER_PREVIEW == 0 {
                preview(blockages.clone().sorted());
            }
        }
        Ok(blockages.sorted())
    }

    fn sorted(mut self) -> Blockages {
        self.all.sort_by_key(|it| (it.tone, Reverse(it.waiters)));
        self
    }

    pub fn coverage(reading: Option<&Reading<Blockages>>) -> Value {
        coverage(reading, |it| (it.read, it.total))
    }

    fn totals(&self) -> Value {
        let blockages = || self.all.iter();
        let count = |trouble| blockages().filter(|it| it.trouble == Some(trouble)).count();
        json!({
            "halted": count(Trouble::Halted),
            "stalled": count(Trouble::Stalled),
            "unserved": count(Trouble::Unserved),
            "awaited": blockages().filter(|it| it.waiters > 0).count(),
        })
    }
}

/// The rows of those that still hold work up.
pub(super) async fn rows_of(look: &Look<'_>, blockages: &[&Blockage]) -> Result<Vec<Row>, Problem> {
    let entries = Vec::from_iter(blockages.iter().flat_map(|it| it.entries.clone()));
    let mut rows = look.rows_of(&entries, Entry::USUAL_ROWS).await?;
    rows.retain(|row| row.status.iter().any(|it| holds_work_up(&it.status)));
    Ok(rows)
}

pub(super) async fn show(look: &Look<'_>) -> Result<Value, Problem> {
    let (gate, policy) = (look.gate.clone(), look.policy.clone());
    let due = look.board.due.get(move |_| block_on(policy.due(&gate)));
    let (reading, due) = tokio::try_join!(Blockages::get(look), due)?;
    let blockages = reading
        .as_ref()
        .map(|it| it.value.clone())
        .unwrap_or_default();
    let (due_age_ms, due) = due.map(|it| (it.age_ms(), it.value)).unzip();
    let overdue = |all: &[Due]| Vec::from_iter(all.iter().filter(|it| it.overdue).cloned());
    Ok(json!({
        "coverage": Blockages::coverage(reading.as_ref()),
        "totals": blockages.totals(),
        "paging": look.query.paging(blockages.all.len()),
        "rows": rows_of(look, &look.query.page_of(&blockages.all)).await?,
        "overdue": due.as_ref().map(|all| overdue(all)),
        "overdue_age_ms": due_age_ms,
        "periods_watched": due.map(|all| all.len()),
        "suspensions": Vec::from_iter(look.controls.suspensions().iter().take(super::PAGE_SIZE)),
        "is_empty": blockages.has_no_key,
    }))
}
