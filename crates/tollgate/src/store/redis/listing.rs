//! Listing names a page at a time, which needs no script.

use redis::{Cmd, FromRedisValue, Value};

use super::keys::Keys;
use super::nodes::Lane;
use super::{Shared, fault};
use crate::base::{Fault, StoreError};
use crate::protocol::{Kind, Listing};
use crate::store::{Names, Scan};

/// Among many keys of other namespaces, a page ends short rather than take more SCANs than this.
const MOST_SCANS: usize = 32;
const FEWEST_KEYS_PER_SCAN: usize = 100;

/// A once's record may have 64 KiB.
const RECORDS_AT_ONCE: usize = 250;

/// In `lua/cell.lua`, a record's line begins with this tag and the number of its waiters.
const LINE_TAG: u8 = 9;

/// Only the script can tell where that begins, so other bytes may pass for it.
fn may_have_waiters(record: &[u8]) -> bool {
    record
        .array_windows()
        .any(|&[tag, ref count @ ..]: &[u8; 9]| {
            let count = f64::from_le_bytes(*count);
            tag == LINE_TAG && (1.0..1e9).contains(&count) && count.fract() == 0.0
        })
}

impl Shared {
    pub(super) async fn scan(&self, scan: Scan) -> Result<Names, StoreError> {
        let keys = self.keys(&scan.namespace);
        match scan.listing {
            Listing::Controls => self.list_controls(&keys, &scan).await,
            Listing::Keys | Listing::Histories => self.list_records(&keys, scan).await,
            Listing::Lines => self.list_lines(&keys, scan).await,
        }
    }

    async fn list_lines(&self, keys: &Keys, scan: Scan) -> Result<Names, StoreError> {
        let Names { names, next } = self.list_records(keys, scan).await?;
        let (mut names, others): (Vec<_>, _) =
            names.into_iter().partition(|it| it.kind.has_tickets());
        for some in others.chunks(RECORDS_AT_ONCE) {
            let mut command = redis::cmd("MGET");
            for name in some {
                command.arg(keys.key(name.kind, &name.key).concat());
            }
            let records: Vec<Option<Vec<u8>>> = self.read(keys, command).await?;
            for (name, record) in some.iter().zip(records) {
                if record.is_some_and(|record| may_have_waiters(&record)) {
                    names.push(name.clone());
                }
            }
        }
        Ok(Names { names, next })
    }

    async fn list_records(&self, keys: &Keys, scan: Scan) -> Result<Names, StoreError> {
        let mut cursor: u64 = scan.cursor.and_then(|text| text.parse().ok()).unwrap_or(0);
        let mut names = Vec::new();
        for _ in 0..MOST_SCANS {
            let mut command = redis::cmd("SCAN");
            command
                .arg(cursor)
                .arg("MATCH")
                .arg(keys.pattern(&scan.prefix));
            command
                .arg("COUNT")
                .arg(scan.limit.max(FEWEST_KEYS_PER_SCAN));
            let (next, found): (u64, Vec<Vec<u8>>) = self.read(keys, command).await?;
            let found = found
                .iter()
                .filter_map(|key| keys.name_of(str::from_utf8(key).ok()?, scan.listing));
            names.extend(found.filter(|name| name.key.starts_with(scan.prefix.as_str())));
            cursor = next;
            if cursor == 0 || names.len() >= scan.limit {
                break;
            }
        }
        let next = (cursor != 0).then(|| cursor.to_string());
        Ok(Names { names, next })
    }

    async fn list_controls(&self, keys: &Keys, scan: &Scan) -> Result<Names, StoreError> {
        let prefix = scan.prefix.as_str();
        let first = match scan.kinds_left().next() {
            Some((_, last_id)) if last_id >= prefix => format!("({last_id}"),
            _ => format!("[{prefix}"),
        };
        // No byte of UTF-8 is 0xff.
        let end = [b"(", prefix.as_bytes(), b"\xff"].concat();
        let mut command = redis::cmd("ZRANGE");
        command.arg(keys.control_ids()).arg(first).arg(end);
        command.arg("BYLEX").arg("LIMIT").arg(0).arg(scan.limit);
        let ids: Vec<String> = self.read(keys, command).await?;
        Ok(scan.page(ids.into_iter().map(|id| Kind::Controls.of(id)).collect()))
    }

    async fn read<T: FromRedisValue>(&self, keys: &Keys, command: Cmd) -> Result<T, StoreError> {
        let connection = self.connection(keys, Lane::Main).await?;
        let mut commands = redis::pipe();
        // A node answers SCAN for a slot that it has lost, but redirects this.
        commands.cmd("EXISTS").arg(keys.absent());
        let values = connection.send_all(commands.add_command(command)).await?;
        for value in &values {
            if let Value::ServerError(error) = value {
                return Err(self.refused(&connection, error));
            }
        }
        let answers = redis::from_redis_value::<(u8, T)>(Value::Array(values));
        let garbled = |error| fault::at(connection.address(), Fault::Unusable, error);
        Ok(answers.map_err(garbled)?.1)
    }
}
