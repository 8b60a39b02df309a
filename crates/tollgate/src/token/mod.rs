//! What travels between processes as a string: tickets, paused runs and permits.
//!
//! Each format has structs of its own, so that the working types are free to change. A value is
//! written in the oldest format that can hold it, which older gates can then read.

mod annex;
mod bounds;
mod format1;
mod format2;
mod paused;
mod payloads;
mod text;
mod ticket;

pub use paused::Paused;
pub(crate) use text::{Token, printed_as_token};
pub use ticket::Ticket;
