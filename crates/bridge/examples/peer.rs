//! The Rust program of `packages/together`, whose test says what each of its peers does.

use std::io::stdin;
use std::process::ExitCode;

use tollgate::{Error, Inputs, PolicySearch, blocking};

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (order, name) = arguments.next().zip(arguments.next()).ok_or("no guard")?;
    let policy = PolicySearch::default().find()?;
    let (gate, guard) = (blocking::Gate::from(policy.gate()?), policy.guard(&name)?);
    if order == "issue" {
        println!("{}", gate.issue(guard, &Inputs::new())?);
        return Ok(ExitCode::SUCCESS);
    }
    let mut call = gate.call(guard, &Inputs::new());
    if let Some(ticket) = arguments.next() {
        call = call.ticket(&ticket.parse()?);
    }
    let permit = match call.acquire() {
        Err(Error::Refused(_)) => return Ok(ExitCode::from(75)),
        admission => admission?.permit().ok_or("skipped")?,
    };
    println!("{}", permit.fence().unwrap_or(0));
    stdin().lines().for_each(drop);
    permit.succeed();
    Ok(ExitCode::SUCCESS)
}
