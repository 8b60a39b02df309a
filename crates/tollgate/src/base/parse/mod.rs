//! Durations as people type them, and as the command and the policy file read them.
//!
//! [`RateLimit`](crate::RateLimit), [`Every`](crate::Every) and [`Algorithm`](crate::Algorithm) implement [`FromStr`](std::str::FromStr).
//!
//! ```
//! use std::time::Duration;
//! use tollgate::parse;
//!
//! assert_eq!(parse::duration("1h 30m")?, Duration::from_secs(5400));
//! assert_eq!(parse::wait("forever")?, Duration::MAX);
//! # Ok::<(), tollgate::InvalidInput>(())
//! ```

mod rate;
#[cfg(test)]
mod tests;
mod time;

use std::env::{self, VarError};

#[doc(hidden)]
pub use rate::{count, rates};
#[doc(hidden)]
pub use time::instant;
pub use time::{duration, wait};

use crate::base::{InvalidInput, invalid};

/// Reads an environment variable. An empty one counts as unset.
#[doc(hidden)]
pub fn variable(name: &str) -> Result<Option<String>, InvalidInput> {
    match env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(invalid!("{name} is not UTF-8")),
    }
}

/// Refuses what nobody would type, before work and memory are spent on it.
fn check_size(text: &str) -> Result<(), &'static str> {
    if text.len() > 1_024 {
        return Err("it is longer than 1,024 bytes");
    }
    Ok(())
}

fn unreadable(text: &str, expected: &str, reason: impl std::fmt::Display) -> InvalidInput {
    invalid!("{} is not {expected}: {reason}", quote(text))
}

/// Quotes a user's text for a message: control characters escaped, and cut if it is long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Says what to write in place of `word`: the nearest of `valid`, or the choices if none is near.
pub(crate) fn suggest<'a>(word: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const NEAR: f64 = 0.8;
    const MOST_LISTED: usize = 12;

    let word: String = word.to_lowercase().chars().take(64).collect();
    let valid: Vec<&str> = valid.into_iter().collect();
    let nearest = valid
        .iter()
        .map(|choice| (strsim::jaro_winkler(&word, &choice.to_lowercase()), choice))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        None => "there are none".to_owned(),
        Some((likeness, choice)) if likeness >= NEAR || valid.len() > MOST_LISTED => {
            format!("did you mean {}?", quote(choice))
        }
        Some(_) => {
            let choices: Vec<String> = valid.into_iter().map(quote).collect();
            format!("expected {}", choices.join(" or "))
        }
    }
}
