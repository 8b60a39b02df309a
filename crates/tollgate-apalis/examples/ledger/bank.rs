//! Stands in for a bank's API. It takes whatever it is sent, so only the guards keep it right.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::Entry;

const FAILS_ONE_CALL_IN: u32 = 40;

#[derive(Clone, Default)]
pub struct Bank(Arc<Mutex<Books>>);

#[derive(Default)]
pub struct Books {
    pub accounts: BTreeMap<u32, Account>,
    calls: u32,
    pub errors: u32,
}

#[derive(Default)]
pub struct Account {
    cents: i64,
    /// Their numbers, as they were applied.
    pub entries: Vec<u32>,
    /// Their months.
    pub statements: Vec<String>,
}

#[derive(Debug)]
pub struct Unavailable;

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the bank is unavailable")
    }
}

impl std::error::Error for Unavailable {}

impl Bank {
    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap()
    }

    pub async fn post(&self, entry: &Entry) -> Result<(), Unavailable> {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..20))).await;
        let mut books = self.books();
        books.calls += 1;
        if books.calls.is_multiple_of(FAILS_ONE_CALL_IN) {
            books.errors += 1;
            return Err(Unavailable);
        }
        let account = books.accounts.entry(entry.account).or_default();
        account.cents += entry.cents;
        account.entries.push(entry.number);
        Ok(())
    }

    pub fn send_statement(&self, account: u32, month: &str) {
        let mut books = self.books();
        books.calls += 1;
        let account = books.accounts.entry(account).or_default();
        account.statements.push(month.to_owned());
    }

    pub fn report(&self) -> String {
        let books = self.books();
        let mut report = String::new();
        for (number, account) in &books.accounts {
            let order = match account.entries.is_sorted() {
                true => "in order",
                false => "OUT OF ORDER",
            };
            report += &format!(
                "account {number}: {} entries {order}, balance {:>7.2}, statements for {}\n",
                account.entries.len(),
                account.cents as f64 / 100.0,
                account.statements.join(", "),
            );
        }
        report + &format!("{} calls, of which {} failed\n", books.calls, books.errors)
    }
}
