//! A worker process for the ledger that its argument describes. It ends when its input closes.

use std::{env, io};

use tollgate_jobkit::ledger::Ledger;

fn main() {
    let ledger: Ledger = serde_json::from_str(&env::args().nth(1).unwrap()).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _workers = runtime.block_on(ledger.work(4));
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
    runtime.shutdown_background();
}
