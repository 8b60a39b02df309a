//! The status as a page of text.

use tollgate::RuleKind;
use tollgate::operating::{Entry, RuleOutline, Versioned};

use super::{Listing, Stop, facts, print};
use crate::output::{self, duration};
use crate::survey::{holds_work_up, in_rows, period_of, timeline, without_gaps};

struct Table {
    width: usize,
    has_heading: bool,
    /// Those that have yet to be printed.
    lines: Vec<String>,
}

impl Table {
    fn add_line(&mut self, key: &str, rule: &str, state: &str) {
        let width = self.width;
        self.lines.push(format!("{key:width$}  {rule:12}  {state}"));
    }

    fn add(&mut self, key: &str, rule: RuleKind, facts: Vec<String>) {
        if !std::mem::replace(&mut self.has_heading, true) {
            self.add_line("KEY", "RULE", "STATE");
        }
        let first = facts.first().map_or("idle", String::as_str);
        self.add_line(&output::escape(key), &rule.to_string(), first);
        for fact in facts.iter().skip(1) {
            self.add_line("", "", fact);
        }
    }

    fn flush(&mut self) -> Result<(), Stop> {
        let lines = std::mem::take(&mut self.lines);
        print(&output::escaped_lines(&lines))
    }
}

pub(super) fn print_page(listing: &Listing) -> Result<(), Stop> {
    let mut table = Table {
        width: output::column_width("KEY", listing.entries.iter().map(Entry::key)),
        has_heading: false,
        lines: heading(listing),
    };
    let (outline, mut blocking) = (listing.policy.outline(), 0);
    for part in listing.keys() {
        for row in in_rows(&part?) {
            blocking += usize::from(row.iter().any(|key| holds_work_up(key)));
            table.add(&row[0].key, row[0].rule, facts_of(row, listing, &outline));
        }
        table.flush()?;
    }
    for part in listing.observed() {
        for rule in part? {
            table.add(&rule.key, rule.rule, facts::of_observed(&rule));
        }
        table.flush()?;
    }
    if !table.has_heading {
        table.lines.extend(why_empty(listing));
    } else if blocking > 0 && !listing.args.blocking {
        let count = format!("Keys that hold work up: {blocking}. To list them, add --blocking.");
        table.lines.extend([String::new(), count]);
    }
    table.flush()
}

fn heading(listing: &Listing) -> Vec<String> {
    let mut lines = vec![
        format!("store      {}", listing.gate.store_name()),
        format!("namespace  {}", listing.gate.namespace()),
        String::new(),
    ];
    if !listing.controls.is_empty() {
        lines.push("CONTROLS".to_owned());
        for control in &listing.controls {
            lines.push(format!("{control}, set {} ago", duration(control.age)));
        }
        lines.push(String::new());
    }
    lines
}

/// `row` is one record, or those of a period's buckets.
fn facts_of(row: &[Versioned], listing: &Listing, outline: &[RuleOutline]) -> Vec<String> {
    if row[0].rule != RuleKind::Period {
        return facts::of_key(&row[0]);
    }
    let (period, now) = (period_of(outline, &row[0].key), listing.gate.store_time());
    facts::of_period(&match listing.args.blocking {
        true => without_gaps(row.to_vec()),
        false => timeline(row.to_vec(), &[], period, now),
    })
}

fn why_empty(listing: &Listing) -> Vec<String> {
    let args = &listing.args;
    let prefix = args.prefix.as_deref().filter(|prefix| !prefix.is_empty());
    let mut conditions = Vec::from_iter(prefix.map(|it| format!("begins with {it:?}")));
    conditions.extend(args.search.iter().map(|it| format!("matches {it:?}")));
    conditions.extend(args.blocking.then(|| "holds work up".to_owned()));
    let next_step = match prefix {
        Some(_) => "To find any part of a key, guard or holder, use --search in place of a prefix.",
        None if args.blocking => "A call that does not wait leaves no trace when it is refused.",
        None => "If you expected some, check that your jobs use the store and namespace above.",
    };
    let finding = match conditions.is_empty() {
        true => "Nothing is held, awaited, used or done.".to_owned(),
        false => format!("No key {}.", conditions.join(" and ")),
    };
    vec![finding, next_step.to_owned()]
}
