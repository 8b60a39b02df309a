//! A Rust program for a package's tests to contend with: `hold URL NAMESPACE KEY`.
//!
//! It prints the lock's fence and holds it until its input ends, or exits with 75 if it is refused.

use std::io::stdin;
use std::process::ExitCode;

use tollgate::{Error, Gate, Guard, Lock, blocking};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, namespace, key] = arguments.as_slice() else {
        return Err("usage: hold URL NAMESPACE KEY".into());
    };
    let gate = blocking::Gate::from(Gate::builder(url).namespace(namespace).build()?);
    let guard = Guard::builder("hold").with_lock(Lock::new(), str::to_owned);
    let permit = match gate.call(&guard.build()?, key).acquire() {
        Err(Error::Refused(_)) => return Ok(ExitCode::from(75)),
        admission => admission?.permit().ok_or("skipped")?,
    };
    println!("{}", permit.fence().ok_or("no fence")?);
    stdin().lines().for_each(drop);
    permit.succeed();
    Ok(ExitCode::SUCCESS)
}
