//! What tickets and paused runs say of themselves.

use serde_json::{Value, json};
use tollgate::{Paused, Ticket};

use crate::Failure;

/// Reads a ticket, and gives `{"text", "key", "number"}`.
pub fn ticket(text: &str) -> Result<Value, Failure> {
    let ticket: Ticket = text.parse()?;
    Ok(json!({ "text": ticket, "key": ticket.key(), "number": ticket.number() }))
}

/// Reads a paused run, and gives `{"text", "guard", "ticket"}`.
pub fn paused(text: &str) -> Result<Value, Failure> {
    let paused: Paused = text.parse()?;
    Ok(json!({ "text": paused, "guard": paused.guard(), "ticket": paused.ticket() }))
}
