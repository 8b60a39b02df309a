//! The statements, and how their answers are read.
//!
//! Each round trip is one simple query. The server has then either all of it or an idle timer
//! running, whereas a client that stalls between the messages of a query with parameters holds its
//! locks for good. Values are written as numbers and hexadecimal alone: see [`Literal`].

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use compact_str::ToCompactString;
use tokio_postgres::SimpleQueryRow;

use super::draft::Writes;
use super::footprint::{Address, kind_column};
use super::queue::Locking;
use super::schema::{FORMAT, Schema};
use super::snapshot::{Floors, Page, Snapshot, Wanted};
use crate::base::{Fault, Micros, StoreError, Text};
use crate::protocol::{CONTROLS, Kind, Listing, Name};
use crate::rules::{CONTROL_ROWS, Record, Row, Set, Wake};
use crate::store::Scan;

/// The level is named because under a stricter default, reads would date from before the locks.
/// The idle and TCP timeouts end the transaction of a client that has stopped sending or reading.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '2s'; \
    SET LOCAL tcp_user_timeout = '2s'; \
    SET LOCAL lock_timeout = '5s';";

/// The session's age, and whether a quarter is free of the connections that the server, the
/// database and the role each allow an ordinary user. A limit of -1 is none.
pub(super) const SURVEY: &str = "\
    WITH sessions AS (SELECT * FROM pg_stat_get_activity(NULL) WHERE datid IS NOT NULL), \
    limits (most, used) AS ( \
        SELECT current_setting('max_connections')::integer \
            - current_setting('superuser_reserved_connections')::integer \
            - coalesce(current_setting('reserved_connections', true), '0')::integer, \
            (SELECT count(*) FROM sessions) \
        UNION ALL \
        SELECT datconnlimit, (SELECT count(*) FROM sessions WHERE datid = pg_database.oid) \
        FROM pg_database WHERE datname = current_database() \
        UNION ALL \
        SELECT rolconnlimit, (SELECT count(*) FROM sessions WHERE usesysid = pg_roles.oid) \
        FROM pg_roles WHERE rolname = session_user) \
    SELECT extract(epoch FROM clock_timestamp() - backend_start), \
        (SELECT bool_and(most < 0 OR used <= most * 0.75) FROM limits) \
    FROM sessions WHERE pid = pg_backend_pid()";

#[derive(Clone, Copy)]
pub(super) struct Survey {
    pub age: Duration,
    pub has_room: bool,
}

/// A value whose text cannot hold a single quote or a backslash, whatever a user supplied.
trait Literal {
    fn write(&self, to: &mut String);

    fn text(&self) -> String {
        let mut text = String::new();
        self.write(&mut text);
        text
    }
}

impl Literal for i64 {
    fn write(&self, to: &mut String) {
        to.push_str(&self.to_compact_string());
    }
}

impl Literal for Address {
    fn write(&self, to: &mut String) {
        write_hex(&self.0.to_be_bytes(), to);
    }
}

impl Literal for &[u8] {
    fn write(&self, to: &mut String) {
        to.push('"');
        write_hex(self, to);
        to.push('"');
    }
}

impl Literal for Floors {
    fn write(&self, to: &mut String) {
        write_list('"', *self, to);
    }
}

impl<T: Literal> Literal for Option<T> {
    fn write(&self, to: &mut String) {
        match self {
            Some(value) => value.write(to),
            None => to.push_str("NULL"),
        }
    }
}

fn write_hex(bytes: &[u8], to: &mut String) {
    let mut digits = vec![0; 2 * bytes.len()];
    hex::encode_to_slice(bytes, &mut digits).expect("there are two digits for each byte");
    to.push_str(&String::from_utf8_lossy(&digits));
}

fn write_list<T: Literal>(quote: char, items: impl IntoIterator<Item = T>, to: &mut String) {
    to.extend([quote, '{']);
    for (index, item) in items.into_iter().enumerate() {
        to.extend((index > 0).then_some(','));
        item.write(to);
    }
    to.extend(['}', quote]);
}

fn array<T: Literal>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::with_capacity(256);
    write_list('\'', items, &mut text);
    text
}

fn nullable(value: Option<impl Literal>) -> String {
    value.map_or("NULL".to_owned(), |value| format!("'{}'", value.text()))
}

fn bytes(text: &str) -> String {
    format!("decode('{}', 'hex')", hex::encode(text))
}

pub(super) fn set_up(schema: &Schema) -> String {
    format!("{BEGIN} {} COMMIT", schema.setup())
}

pub(super) fn begin(schema: &Schema, locking: &Locking) -> String {
    format!(
        "{BEGIN} SELECT 'busy', {schema}.lock({FORMAT}, {}, {}, {}, {});",
        nullable(locking.leader),
        locking.leader_patience.as_millis(),
        array(locking.locks.iter().copied()),
        locking.patience.as_millis(),
    )
}

pub(super) fn load(schema: &Schema, wanted: &Wanted) -> String {
    let arguments = [
        array(wanted.records.iter().copied()),
        array(wanted.rows.iter().copied()),
        array(wanted.pages.keys().map(|(record, _)| *record)),
        array(wanted.pages.keys().map(|(_, set)| *set as i64)),
        array(wanted.pages.values().map(|size| *size as i64)),
    ];
    format!("SELECT * FROM {schema}.load({});", arguments.join(","))
}

pub(super) fn save(schema: &Schema, writes: &Writes, pushes: &[Wake]) -> String {
    let (records, rows) = (|| writes.records.iter(), || writes.rows.iter());
    let arguments = [
        array(writes.emptied.iter().copied()),
        array(writes.cleared.iter().map(|(record, _)| *record)),
        array(writes.cleared.iter().map(|(_, set)| *set as i64)),
        array(writes.removed_rows.iter().copied()),
        array(writes.removed_records.iter().copied()),
        array(records().map(|put| put.address)),
        array(records().map(|put| put.record.keep_until)),
        array(records().map(|put| kind_column(put.name.kind))),
        array(records().map(|put| put.namespace.as_bytes())),
        array(records().map(|put| put.name.key.as_bytes())),
        array(records().map(|put| put.record.value.as_slice())),
        array(records().map(|put| put.floors)),
        array(rows().map(|put| put.list.0.row(put.list.1, &put.row.id))),
        array(rows().map(|put| put.list.0)),
        array(rows().map(|put| put.row.rank)),
        array(rows().map(|put| put.list.1 as i64)),
        array(rows().map(|put| put.row.id.as_bytes())),
        array(rows().map(|put| put.row.value.as_slice())),
        array(rows().map(|put| put.presence)),
        nullable(writes.fence),
        array(pushes.iter().map(|wake| wake.gate.as_bytes())),
        array(pushes.iter().map(|wake| wake.call.as_bytes())),
    ];
    format!("SELECT {schema}.save({});", arguments.join(","))
}

pub(super) fn sweep(schema: &Schema, now: Micros, most: usize) -> String {
    format!("SELECT {schema}.sweep({now}, {most});")
}

/// The payloads on this channel are calls, in hexadecimal.
pub(super) fn listen(gate: &str) -> String {
    format!("LISTEN tollgate_{};", hex::encode(gate))
}

pub(super) fn scan(schema: &Schema, scan: &Scan) -> String {
    let (namespace, prefix) = (bytes(&scan.namespace), bytes(&scan.prefix));
    let mut selects = Vec::new();
    for (kind, last_key) in scan.kinds_left() {
        let last_key = bytes(last_key);
        let all_of_kind = format!(
            "SELECT key FROM {schema}.records WHERE namespace = {namespace} AND kind = {}",
            kind_column(kind)
        );
        let keys = match kind {
            Kind::Controls => format!(
                "SELECT id AS key FROM {schema}.members \
                 WHERE record = '{}' AND role = {} AND rank = 0",
                Address::of(&scan.namespace, &CONTROLS).text(),
                CONTROL_ROWS as u8
            ),
            _ if scan.listing == Listing::Lines && !kind.has_tickets() => {
                format!(
                    "{all_of_kind} AND floors[{}] IS NOT NULL",
                    Set::Waiters as u8
                )
            }
            _ => all_of_kind,
        };
        // No byte of UTF-8 is 0xff.
        selects.push(format!(
            "(SELECT {} AS kind, key FROM ({keys}) keys WHERE key > {last_key} \
              AND key >= {prefix} AND key < {prefix} || decode('ff', 'hex') \
              ORDER BY key LIMIT {})",
            kind as u8, scan.limit
        ));
    }
    format!(
        "SELECT {schema}.check_usable({FORMAT}); \
         SELECT kind, encode(key, 'hex') FROM ({}) names ORDER BY kind, key LIMIT {}",
        selects.join(" UNION ALL "),
        scan.limit
    )
}

/// Those that have locked a key. Each has read the table `format` first, unlike another program's.
pub(super) fn transactions(schema: &Schema) -> String {
    format!(
        "SELECT {schema}.check_usable({FORMAT}); \
         SELECT virtualtransaction FROM pg_locks \
         WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
         AND pid <> pg_backend_pid() GROUP BY virtualtransaction \
         HAVING bool_or(locktype = 'advisory') AND bool_or(relation = '{schema}.format'::regclass)"
    )
}

pub(super) fn read_transactions(rows: &[SimpleQueryRow]) -> Vec<String> {
    // The first row is the check's.
    let ids = rows.iter().skip(1).filter_map(|row| column(row, 0));
    ids.map(str::to_owned).collect()
}

pub(super) fn read_survey(rows: &[SimpleQueryRow]) -> Option<Survey> {
    let row = rows.first()?;
    Some(Survey {
        age: Duration::try_from_secs_f64(number(row, 0)?).ok()?,
        has_room: column(row, 1)? == "t",
    })
}

pub(super) fn read_names(rows: &[SimpleQueryRow]) -> Result<Vec<Name>, StoreError> {
    let read_name = |row| {
        let kind: u8 = number(row, 0)?;
        let kind = Kind::ALL.iter().find(|of| **of as u8 == kind)?;
        Some(kind.of(text(row, 1)?))
    };
    // The first row is the check's.
    let names: Option<_> = rows.iter().skip(1).map(read_name).collect();
    names.ok_or_else(foreign_answer)
}

/// Adds the answer to [`load`] to a snapshot, and returns the locks that [`begin`] found busy.
pub(super) fn read_load(
    rows: &[SimpleQueryRow],
    wanted: &Wanted,
    snapshot: &mut Snapshot,
) -> Result<BTreeSet<Address>, StoreError> {
    let mut busy = BTreeSet::new();
    let mut pages = vec![Vec::new(); wanted.pages.len()];
    let absent = wanted.rows.iter().map(|address| (*address, None));
    snapshot.rows.extend(absent);
    for row in rows {
        read_part(row, snapshot, &mut pages, &mut busy).ok_or_else(foreign_answer)?;
    }
    for ((list, size), mut rows) in wanted.pages.iter().zip(pages) {
        rows.sort_by(|a: &Row, b| (a.rank, &a.id).cmp(&(b.rank, &b.id)));
        let is_complete = rows.len() < *size;
        snapshot.pages.insert(*list, Page { rows, is_complete });
    }
    Ok(busy)
}

// The columns of the function `load`.
const PART: usize = 0;
const ADDRESS: usize = 1;
const NUMBER: usize = 2;
const VALUE: usize = 3;
const ID: usize = 4;
const PAGE: usize = 5;
const FLOORS: usize = 6;

fn read_part(
    row: &SimpleQueryRow,
    snapshot: &mut Snapshot,
    pages: &mut [Vec<Row>],
    busy: &mut BTreeSet<Address>,
) -> Option<()> {
    match column(row, PART)? {
        "busy" => {
            busy.insert(address(row)?);
        }
        "clock" => snapshot.now = number(row, NUMBER)?,
        "fence" => snapshot.fence = number(row, NUMBER)?,
        "record" => {
            let stored = match number(row, NUMBER) {
                Some(keep_until) => {
                    let value = hex::decode(column(row, VALUE)?).ok()?;
                    Some((Record { value, keep_until }, floors(row)?))
                }
                None => None,
            };
            snapshot.records.insert(address(row)?, stored);
        }
        "member" => {
            let member = Row {
                id: text(row, ID)?,
                rank: number(row, NUMBER)?,
                value: hex::decode(column(row, VALUE)?).ok()?,
            };
            if let Some(page) = number::<usize>(row, PAGE) {
                pages.get_mut(page.checked_sub(1)?)?.push(member.clone());
            }
            snapshot.rows.insert(address(row)?, Some(member));
        }
        _ => return None,
    }
    Some(())
}

fn column(row: &SimpleQueryRow, index: usize) -> Option<&str> {
    row.try_get(index).ok()?
}

fn number<T: FromStr>(row: &SimpleQueryRow, index: usize) -> Option<T> {
    column(row, index)?.parse().ok()
}

fn text(row: &SimpleQueryRow, index: usize) -> Option<Text> {
    let bytes = hex::decode(column(row, index)?).ok()?;
    Some(Text::from_utf8_lossy(&bytes))
}

fn address(row: &SimpleQueryRow) -> Option<Address> {
    let digits = column(row, ADDRESS)?.replace('-', "");
    u128::from_str_radix(&digits, 16).ok().map(Address)
}

fn floors(row: &SimpleQueryRow) -> Option<Floors> {
    let mut ranks = column(row, FLOORS)?.trim_matches(['{', '}']).split(',');
    Some(std::array::from_fn(|_| ranks.next()?.parse().ok()))
}

fn foreign_answer() -> StoreError {
    let message = "the schema's tables or functions are damaged, or were not made by tollgate";
    StoreError::new(Fault::Unusable, message)
}
