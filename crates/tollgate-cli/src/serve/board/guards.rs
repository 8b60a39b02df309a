//! Each guard's rules, and how its runs have gone.

use std::collections::BTreeMap;

use pollster::block_on;
use serde::Serialize;
use serde_json::{Value, json};
use tollgate::operating::{Entry, RuleOutline};
use tollgate::status::{HistoryEntry, Observed};
use tollgate::{Error, Gate, Policy, RuleKind};

use super::Look;
use super::rows::Row;
use super::shared::Reading;
use crate::serve::reply::Problem;
use crate::survey::{Search, ShownBucket, in_parts, period_of, timeline};

const RUNS_KEPT: usize = 100;
/// Of the runs, and of the buckets.
const IN_STRIP: usize = 30;
const MOST_REFUSED_KEYS: usize = 5;

#[derive(Clone, Serialize)]
pub struct GuardReport {
    name: String,
    /// None if only its history is known, as for a run that was given flags.
    rules: Vec<RuleReport>,
    keeps_history: bool,
    runs: Vec<HistoryEntry>,
    buckets: Vec<ShownBucket>,
}

#[derive(Clone, Serialize)]
struct RuleReport {
    rule: RuleKind,
    pattern: String,
    key: Option<String>,
    terms: String,
    /// That of its key, if it has only one.
    row: Option<Row>,
    observed: Option<Refusals>,
}

#[derive(Clone, Serialize)]
struct Refusals {
    total: u64,
    worst_keys: Vec<Observed>,
}

/// What one reading has found out for all guards.
struct Reader<'a> {
    gate: &'a Gate,
    outline: Vec<RuleOutline>,
    /// Those of the periods that the policy names, and those of observed rules.
    entries: Vec<Entry>,
    /// Those that would have refused a call, the worst first.
    observed: Vec<Observed>,
}

fn read(gate: &Gate, policy: &Policy) -> Result<Vec<GuardReport>, Error> {
    let mut runs = BTreeMap::<String, Vec<HistoryEntry>>::new();
    for guard in policy.guards() {
        runs.insert(guard.name().to_owned(), Vec::new());
    }
    for run in block_on(gate.histories())? {
        runs.entry(run.name.clone()).or_default().push(run);
    }
    let reader = Reader::new(gate, policy.outline())?;
    let report = |(name, runs): (String, _)| {
        let history = policy.guard(&name).ok().and_then(|guard| guard.history());
        reader.report(name, runs, history > Some(0))
    };
    runs.into_iter().map(report).collect()
}

impl Reader<'_> {
    fn new(gate: &Gate, outline: Vec<RuleOutline>) -> Result<Reader<'_>, Error> {
        let is_wanted = |entry: &Entry| match entry.bucket() {
            Some(_) => outline
                .iter()
                .any(|it| it.key.as_deref() == Some(entry.key())),
            None => entry.is_observed(),
        };
        let mut entries = block_on(gate.entries(""))?;
        entries.retain(is_wanted);
        let mut observed = Vec::new();
        for part in in_parts(&entries) {
            let counted = block_on(gate.read_observed(part))?.into_iter();
            observed.extend(counted.filter(|it| it.would_refuse > 0));
        }
        observed.sort_by_key(|it| std::cmp::Reverse(it.would_refuse));
        Ok(Reader {
            gate,
            outline,
            entries,
            observed,
        })
    }

    fn report(
        &self,
        name: String,
        mut runs: Vec<HistoryEntry>,
        keeps_history: bool,
    ) -> Result<GuardReport, Error> {
        let rules = Vec::from_iter(self.outline.iter().filter(|it| it.guard == name));
        let period = rules.iter().find(|it| it.rule == RuleKind::Period);
        let mut buckets = match period.map(|it| &it.key) {
            Some(Some(key)) => self.buckets_of(key, &runs)?,
            // Its runs are of many keys, so a gap among them would mean nothing.
            Some(None) => Vec::new(),
            None if runs.iter().any(|run| run.keys != runs[0].keys) => Vec::new(),
            None => timeline(
                Vec::new(),
                &Vec::from_iter(&runs),
                None,
                self.gate.store_time(),
            ),
        };
        buckets.truncate(IN_STRIP);
        let rules = rules
            .into_iter()
            .map(|rule| self.rule_report(rule, &buckets));
        runs.truncate(RUNS_KEPT);
        Ok(GuardReport {
            name,
            rules: rules.collect::<Result<_, _>>()?,
            keeps_history,
            runs,
            buckets,
        })
    }

    fn buckets_of(&self, key: &str, runs: &[HistoryEntry]) -> Result<Vec<ShownBucket>, Error> {
        let own = self
            .entries
            .iter()
            .filter(|it| it.bucket().is_some() && it.key() == key);
        let newest = Vec::from_iter(own.rev().take(IN_STRIP).cloned());
        let records = block_on(self.gate.read_entries(&newest, Entry::USUAL_ROWS))?;
        let (period, now) = (period_of(&self.outline, key), self.gate.store_time());
        Ok(timeline(records, &Vec::from_iter(runs), period, now))
    }

    fn rule_report(
        &self,
        rule: &RuleOutline,
        buckets: &[ShownBucket],
    ) -> Result<RuleReport, Error> {
        let row = match &rule.key {
            Some(key) if rule.rule == RuleKind::Period => {
                // The guard's report has the buckets.
                Row::of_period(key, buckets)
            }
            Some(key) if !rule.is_observed => {
                let entry = [Entry::of_rule(rule.rule, key)?];
                let records = block_on(self.gate.read_entries(&entry, Entry::USUAL_ROWS))?;
                Row::of_records(&records)
            }
            _ => None,
        };
        let refusing = || {
            self.observed
                .iter()
                .filter(|it| rule.covers(it.rule, &it.key))
        };
        Ok(RuleReport {
            rule: rule.rule,
            pattern: rule.pattern.clone(),
            key: rule.key.clone(),
            terms: rule.terms.clone(),
            row,
            observed: rule.is_observed.then(|| Refusals {
                total: refusing().map(|it| it.would_refuse).sum(),
                worst_keys: refusing().take(MOST_REFUSED_KEYS).cloned().collect(),
            }),
        })
    }
}

async fn get(look: &Look<'_>) -> Result<Option<Reading<Vec<GuardReport>>>, Problem> {
    let (gate, policy) = (look.gate.clone(), look.policy.clone());
    look.board.guards.get(move |_| read(&gate, &policy)).await
}

fn shown(look: &Look<'_>, report: &GuardReport, runs: usize) -> Value {
    let mut report = report.clone();
    report.runs.truncate(runs);
    let mut controls = Vec::from_iter(look.controls.on_guard(&report.name));
    for rule in &mut report.rules {
        rule.row = rule.row.take().map(|row| look.under_suspension(row));
        for control in rule.key.iter().flat_map(|key| look.controls.on_key(key)) {
            if !controls.contains(&control) {
                controls.push(control);
            }
        }
    }
    let controls = json!(controls);
    let mut shown = json!(report);
    shown["controls"] = controls;
    shown
}

pub(super) async fn show_all(look: &Look<'_>) -> Result<Value, Problem> {
    let (search, reading) = (
        Search::new(&look.query.search, &look.policy)?,
        get(look).await?,
    );
    let reports = reading.iter().flat_map(|it| it.value.iter());
    let found = Vec::from_iter(reports.filter(|it| search.finds_name(&it.name)));
    let page = look.query.page_of(&found).into_iter();
    Ok(json!({
        "age_ms": reading.as_ref().map(Reading::age_ms),
        "paging": look.query.paging(found.len()),
        "guards": Vec::from_iter(page.map(|report| shown(look, report, IN_STRIP))),
    }))
}

pub(super) async fn show_one(look: &Look<'_>) -> Result<Value, Problem> {
    if look.query.name.is_empty() {
        return Err(Problem::invalid("it names no guard"));
    }
    let (name, reading) = (&look.query.name, get(look).await?);
    let mut reports = reading.iter().flat_map(|it| it.value.iter());
    // A program may declare a guard that is in no policy, and it can be suspended all the same.
    let unknown = GuardReport {
        name: name.clone(),
        rules: Vec::new(),
        keeps_history: false,
        runs: Vec::new(),
        buckets: Vec::new(),
    };
    let report = reports.find(|it| it.name == *name).unwrap_or(&unknown);
    Ok(json!({
        "age_ms": reading.as_ref().map(Reading::age_ms),
        "guard": shown(look, report, RUNS_KEPT),
    }))
}
