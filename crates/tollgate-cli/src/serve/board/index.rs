//! Every key's name and callers, so that searching and paging cost the store nothing.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use pollster::block_on;
use serde_json::{Value, json};
use tollgate::operating::Entry;
use tollgate::{Error, Gate, RuleKind};

use super::blockages::{self, Blockage, Blockages};
use super::rows::{BUCKETS_IN_ROW, Row};
use super::shared::{Preview, Reading};
use super::{Look, coverage};
use crate::serve::reply::Problem;
use crate::survey::{Search, are_one_row, callers_of, in_parts};

const MOST_OTHER_MATCHES: usize = 10;

#[derive(Default)]
pub struct Index {
    /// The enforced ones, sorted.
    entries: Arc<Vec<Entry>>,
    /// Where the entries of each rule's key are.
    rows: Arc<Vec<Range<usize>>>,
    /// By the start of the row.
    callers: HashMap<usize, String>,
}

impl Index {
    async fn get(look: &Look<'_>) -> Result<Option<Reading<Index>>, Problem> {
        let gate = look.gate.clone();
        look.board
            .index
            .get(move |preview| Index::read(&gate, preview))
            .await
    }

    fn read(gate: &Gate, preview: Preview<Index>) -> Result<Index, Error> {
        let mut entries = block_on(gate.entries(""))?;
        entries.retain(|it| !it.is_observed());
        let mut rows: Vec<Range<usize>> = Vec::new();
        for row in entries.chunk_by(are_one_row) {
            let start = rows.last().map_or(0, |last| last.end);
            rows.push(start..start + row.len());
        }
        let (entries, rows) = (Arc::new(entries), Arc::new(rows));
        let with = |callers| Index {
            entries: entries.clone(),
            rows: rows.clone(),
            callers,
        };
        preview(with(HashMap::new()));

        let mut callers = HashMap::<usize, String>::new();
        let held = Vec::from_iter(entries.iter().filter(|it| it.may_have_holders()).cloned());
        for part in in_parts(&held) {
            for key in block_on(gate.read_entries(part, Entry::MOST_ROWS))? {
                let first = entries.partition_point(|it| it.key() < key.key.as_str());
                let place = entries[first..].iter().position(|it| it.rule() == key.rule);
                let names = callers_of(&key);
                if let Some(place) = place.filter(|_| !names.is_empty()) {
                    callers.entry(first + place).or_default().push_str(&names);
                }
            }
        }
        Ok(with(callers))
    }

    fn found_by(&self, search: &Search) -> impl Iterator<Item = &[Entry]> {
        let is_found = |row: &&Range<usize>| {
            let (entry, callers) = (&self.entries[row.start], self.callers.get(&row.start));
            search.finds(
                entry.rule(),
                entry.key(),
                callers.map_or("", String::as_str),
            )
        };
        self.rows
            .iter()
            .filter(is_found)
            .map(|row| &self.entries[row.clone()])
    }
}

/// One page of what a search has found.
struct Found {
    total: usize,
    /// Those that hold work up come first.
    blocked: Vec<Blockage>,
    others: Vec<Vec<Entry>>,
}

fn find(
    index: &Index,
    blockages: &Blockages,
    search: &Search,
    page: u32,
    only_blocking: bool,
) -> Found {
    let name_of = |entry: &'_ Entry| (entry.rule(), entry.key().to_owned());
    let blocking = HashSet::<_>::from_iter(blockages.all.iter().map(|it| name_of(it.entry())));
    let (found_blocking, mut others): (Vec<_>, Vec<_>) = index
        .found_by(search)
        .partition(|row| !blocking.is_empty() && blocking.contains(&name_of(&row[0])));
    let found_blocking = HashSet::<_>::from_iter(found_blocking.iter().map(|row| name_of(&row[0])));
    // Either reading may know a caller that the other does not.
    let blocked = Vec::from_iter(blockages.all.iter().filter(|it| {
        search.finds(it.entry().rule(), it.entry().key(), &it.callers)
            || found_blocking.contains(&name_of(it.entry()))
    }));
    if only_blocking {
        others.clear();
    }

    let first = page as usize * super::PAGE_SIZE;
    let on_page = Vec::from_iter(blocked.iter().skip(first).take(super::PAGE_SIZE));
    let rest = others.iter().skip(first.saturating_sub(blocked.len()));
    Found {
        total: blocked.len() + others.len(),
        others: rest
            .take(super::PAGE_SIZE - on_page.len())
            .map(|row| row.to_vec())
            .collect(),
        blocked: on_page.into_iter().map(|it| (*it).clone()).collect(),
    }
}

async fn rows_of(look: &Look<'_>, found: &Found) -> Result<Vec<Row>, Problem> {
    let mut rows = blockages::rows_of(look, &Vec::from_iter(&found.blocked)).await?;
    let readings = found
        .others
        .iter()
        .map(async |entries| match entries[0].rule() {
            RuleKind::Period => {
                look.period_row(entries[0].key(), entries, BUCKETS_IN_ROW, Entry::USUAL_ROWS)
                    .await
            }
            _ => Ok(look.rows_of(entries, Entry::USUAL_ROWS).await?.pop()),
        });
    rows.extend(
        futures_util::future::try_join_all(readings)
            .await?
            .into_iter()
            .flatten(),
    );
    Ok(rows)
}

pub(super) async fn show(look: &Look<'_>) -> Result<Value, Problem> {
    let (text, page, only_blocking) = (&look.query.search, look.query.page, look.query.blocking);
    let search = Arc::new(Search::new(text, &look.policy)?);
    let (index, blockages) = tokio::try_join!(Index::get(look), Blockages::get(look))?;
    let finding = {
        let index = index
            .as_ref()
            .map(|it| it.value.clone())
            .unwrap_or_default();
        let blockages = blockages
            .as_ref()
            .map(|it| it.value.clone())
            .unwrap_or_default();
        let search = search.clone();
        // Admissions must not wait for a pass over every name.
        tokio::task::spawn_blocking(move || find(&index, &blockages, &search, page, only_blocking))
    };
    let found = finding.await.expect("a search does not panic");

    let guards = look.policy.guards().map(|guard| guard.name());
    let guards = guards.filter(|name| !search.is_empty() && search.finds_name(name));
    let mut controls = look.controls.found_by(&search);
    controls.truncate(if search.is_empty() {
        0
    } else {
        MOST_OTHER_MATCHES
    });
    Ok(json!({
        "coverage": coverage(index.as_ref(), |it| (it.rows.len(), it.rows.len())),
        "blocking_coverage": Blockages::coverage(blockages.as_ref()),
        "paging": look.query.paging(found.total),
        "rows": rows_of(look, &found).await?,
        "guards": Vec::from_iter(guards.take(MOST_OTHER_MATCHES)),
        "controls": controls,
    }))
}
