//! The rules' state, as SQL.

use rusqlite::{Connection, Params, params};

use crate::base::Micros;
use crate::protocol::{Kind, Listing, Name};
use crate::rules::{CONTROL_ROWS, Record, Row, Set, State, Wake};
use crate::store::Scan;

/// The most rows of one expired record that a transaction drops.
const SWEPT_ROWS: usize = 256;

/// Listeners near the front read within milliseconds, and the poll covers any that they miss.
const KEPT_WAKES: i64 = 1_024;

const DELETE_RECORD: &str = "DELETE FROM records WHERE namespace = ?1 AND kind = ?2 AND key = ?3";
const DELETE_MEMBERS: &str = "DELETE FROM members WHERE namespace = ?1 AND kind = ?2 AND key = ?3";
const DELETE_MEMBER: &str = "DELETE FROM members
    WHERE namespace = ?1 AND kind = ?2 AND key = ?3 AND role = ?4 AND id = ?5";

/// Compiles what the end of a lease needs, so that this can be done while its work runs.
pub(super) fn prepare_for_ending(db: &Connection) {
    for sql in [DELETE_MEMBER, DELETE_MEMBERS, DELETE_RECORD] {
        // The step that needs it reports any error.
        let _ = db.prepare_cached(sql);
    }
}

pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
    db.prepare_cached(sql)?.execute(params)
}

/// Stops after `limit` rows. A bound LIMIT would make SQLite plan the statement afresh each time.
fn query<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    limit: usize,
    read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    statement.query_map(params, read)?.take(limit).collect()
}

fn read_row(row: &rusqlite::Row) -> rusqlite::Result<Row> {
    Ok(Row {
        id: row.get_ref(0)?.as_str()?.into(),
        rank: row.get(1)?,
        value: row.get(2)?,
    })
}

/// One namespace, within an open transaction.
pub(super) struct Tables<'a> {
    pub db: &'a Connection,
    pub namespace: &'a str,
    pub error: Option<rusqlite::Error>,
}

/// The parameters `?1` to `?3` that address a record, and then any others.
macro_rules! at {
    ($tables:expr, $name:expr $(, $more:expr)*) => {
        params![$tables.namespace, $name.kind as u8, $name.key.as_str() $(, $more)*]
    };
}

impl Tables<'_> {
    /// After an error SQLite may have rolled back, and a later write would commit by itself.
    fn attempt<T: Default>(&mut self, run: impl FnOnce(&Self) -> rusqlite::Result<T>) -> T {
        if self.error.is_some() {
            return T::default();
        }
        run(self).unwrap_or_else(|error| {
            self.error = Some(error);
            T::default()
        })
    }
}

impl State for Tables<'_> {
    fn record(&mut self, name: &Name) -> Option<Record> {
        let sql = "SELECT value, keep_until FROM records
                   WHERE namespace = ?1 AND kind = ?2 AND key = ?3";
        let read = |row: &rusqlite::Row| {
            Ok(Record {
                value: row.get(0)?,
                keep_until: row.get(1)?,
            })
        };
        self.attempt(|this| query(this.db, sql, at!(this, name), 1, read))
            .pop()
    }

    fn put_record(&mut self, name: &Name, record: Record) {
        let sql = "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT DO UPDATE SET keep_until = ?4, value = ?5";
        let Record { value, keep_until } = record;
        self.attempt(|this| execute(this.db, sql, at!(this, name, keep_until, value)));
    }

    fn remove_record(&mut self, name: &Name) {
        for sql in [DELETE_MEMBERS, DELETE_RECORD] {
            self.attempt(|this| execute(this.db, sql, at!(this, name)));
        }
    }

    fn row(&mut self, name: &Name, set: Set, id: &str) -> Option<Row> {
        let sql = "SELECT id, rank, value FROM members
                   WHERE namespace = ?1 AND kind = ?2 AND key = ?3 AND role = ?4 AND id = ?5";
        self.attempt(|this| query(this.db, sql, at!(this, name, set as u8, id), 1, read_row))
            .pop()
    }

    fn first_rows(&mut self, name: &Name, set: Set, limit: usize) -> Vec<Row> {
        let sql = "SELECT id, rank, value FROM members INDEXED BY members_by_rank
                   WHERE namespace = ?1 AND kind = ?2 AND key = ?3 AND role = ?4
                   ORDER BY rank, id";
        self.attempt(|this| query(this.db, sql, at!(this, name, set as u8), limit, read_row))
    }

    fn put_row(&mut self, name: &Name, set: Set, row: Row) {
        let sql = "INSERT INTO members VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                   ON CONFLICT DO UPDATE SET rank = ?6, value = ?7";
        self.attempt(|this| {
            let params = at!(this, name, set as u8, row.id.as_str(), row.rank, row.value);
            execute(this.db, sql, params)
        });
    }

    fn remove_row(&mut self, name: &Name, set: Set, id: &str) {
        self.attempt(|this| execute(this.db, DELETE_MEMBER, at!(this, name, set as u8, id)));
    }

    fn clear_rows(&mut self, name: &Name, set: Set) {
        let sql = "DELETE FROM members
                   WHERE namespace = ?1 AND kind = ?2 AND key = ?3 AND role = ?4";
        self.attempt(|this| execute(this.db, sql, at!(this, name, set as u8)));
    }

    fn next_fence(&mut self, _: &Name, now: Micros) -> i64 {
        self.attempt(|this| {
            execute(this.db, "UPDATE fence SET last = max(last + 1, ?1)", [now])?;
            let mut last = this.db.prepare_cached("SELECT last FROM fence")?;
            last.query_row([], |row| row.get(0))
        })
    }
}

/// Drops up to `limit` expired records, of any namespace.
pub(super) fn sweep(db: &Connection, now: Micros, limit: usize) -> rusqlite::Result<()> {
    let sql = "SELECT namespace, kind, key FROM records WHERE keep_until <= ?1";
    let expired: Vec<(String, u8, String)> = query(db, sql, [now], limit, |row| row.try_into())?;
    for (namespace, kind, key) in expired {
        let record = params![namespace, kind, key];
        let sql = "SELECT role, id FROM members WHERE namespace = ?1 AND kind = ?2 AND key = ?3";
        let members: Vec<(u8, String)> = query(db, sql, record, SWEPT_ROWS, |row| row.try_into())?;
        for (role, id) in &members {
            execute(db, DELETE_MEMBER, params![namespace, kind, key, role, id])?;
        }
        if members.len() == SWEPT_ROWS {
            // With rows missing it must stay dead, even if the clock steps back.
            let sql = "UPDATE records SET keep_until = 0
                       WHERE namespace = ?1 AND kind = ?2 AND key = ?3";
            return execute(db, sql, record).map(drop);
        }
        execute(db, DELETE_RECORD, record)?;
    }
    Ok(())
}

pub(super) fn push_wakes(db: &Connection, wakes: &[Wake]) -> rusqlite::Result<()> {
    for wake in wakes {
        let sql = "INSERT INTO wakes (gate, call) VALUES (?1, ?2)";
        execute(db, sql, [wake.gate.as_str(), wake.call.as_str()])?;
        let oldest = db.last_insert_rowid() - KEPT_WAKES;
        execute(db, "DELETE FROM wakes WHERE serial < ?1", [oldest])?;
    }
    Ok(())
}

/// The serial, gate and call of each wake-up from `serial` on.
pub(super) fn wakes_from(
    db: &Connection,
    serial: i64,
) -> rusqlite::Result<Vec<(i64, String, String)>> {
    let sql = "SELECT serial, gate, call FROM wakes WHERE serial >= ?1 ORDER BY serial";
    query(db, sql, [serial], usize::MAX, |row| row.try_into())
}

/// How many stand in a line before `rank`, up to `most`.
pub(super) fn waiters_before(
    db: &Connection,
    namespace: &str,
    line: &Name,
    rank: i64,
    most: u32,
) -> rusqlite::Result<u32> {
    let sql = format!(
        "SELECT count(*) FROM (
             SELECT 1 FROM members INDEXED BY members_by_rank
             WHERE namespace = ?1 AND kind = ?2 AND key = ?3 AND role = ?4 AND rank < ?5
             LIMIT {most})"
    );
    let (kind, key, role) = (line.kind as u8, line.key.as_str(), Set::Waiters as u8);
    let mut count = db.prepare_cached(&sql)?;
    count.query_row(params![namespace, kind, key, role, rank], |row| row.get(0))
}

pub(super) fn scan(db: &Connection, scan: &Scan) -> rusqlite::Result<Vec<Name>> {
    let mut names = Vec::new();
    for (kind, last_key) in scan.kinds_left() {
        let sql = match kind {
            Kind::Controls => &format!(
                "SELECT id FROM members WHERE namespace = ?1 AND kind = ?2 AND key = ''
                 AND role = {} AND id >= ?3 ORDER BY id",
                CONTROL_ROWS as u8
            ),
            _ if scan.listing == Listing::Lines && !kind.has_tickets() => &format!(
                "SELECT DISTINCT key FROM members WHERE namespace = ?1 AND kind = ?2
                 AND key >= ?3 AND role = {} ORDER BY key",
                Set::Waiters as u8
            ),
            _ => {
                "SELECT key FROM records
                  WHERE namespace = ?1 AND kind = ?2 AND key >= ?3 ORDER BY key"
            }
        };
        let from = last_key.max(&scan.prefix);
        let mut statement = db.prepare_cached(sql)?;
        let mut keys = statement.query(params![scan.namespace.as_str(), kind as u8, from])?;
        while let Some(row) = keys.next()? {
            let key = row.get_ref(0)?.as_str()?;
            if names.len() >= scan.limit || !key.starts_with(scan.prefix.as_str()) {
                break;
            }
            if key != last_key {
                names.push(kind.of(key));
            }
        }
    }
    Ok(names)
}
