//! Counts, rates and algorithms.

use std::str::FromStr;

use super::{check_size, suggest, unreadable};
use crate::base::{Algorithm, Every, InvalidInput, MAX_COUNT};

/// Reads a whole number up to 10^15: `5`, `10_000`, `10,000`, `10k` or `2M`.
///
/// # Errors
///
/// If the text is anything else, such as a negative number or a fraction.
pub fn count(text: &str) -> Result<u64, InvalidInput> {
    let invalid = |reason| unreadable(text, "a count", reason);
    let trimmed = text.trim();
    check_size(trimmed).map_err(invalid)?;
    let (number, factor) = if let Some(number) = trimmed.strip_suffix(['k', 'K']) {
        (number, 1_000)
    } else if let Some(number) = trimmed.strip_suffix('M') {
        (number, 1_000_000)
    } else {
        (trimmed, 1)
    };

    let groups: Vec<&str> = number.split([',', '_']).collect();
    let is_digits = |group: &&str| !group.is_empty() && group.bytes().all(|b| b.is_ascii_digit());
    // Only groups of three are thousands: "1,5" and "0,500" are someone's decimals.
    let is_grouped = groups[0].len() <= 3
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    if !groups.iter().all(is_digits) || (groups.len() > 1 && !is_grouped) {
        return Err(invalid("expected a whole number, 0 or more"));
    }
    let number: Option<u64> = groups.concat().parse().ok();
    number
        .and_then(|number| number.checked_mul(factor))
        .filter(|&count| count <= MAX_COUNT.unsigned_abs())
        .ok_or_else(|| invalid("the most is 10^15"))
}

/// Reads one or more windows, as limit and period: `5/min`, `5 per Minute`, `5/30s` or
/// `3/s,100/min`.
///
/// # Errors
///
/// If a window lacks its [`count`] or its period, or either cannot be read.
pub fn rates(text: &str) -> Result<Vec<(u64, Every)>, InvalidInput> {
    check_size(text).map_err(|reason| unreadable(text, "a rate", reason))?;
    let mut windows = Vec::new();
    let mut rest = text;
    loop {
        // The limit is cut off first, so that a comma inside it does not end the window.
        let (limit, after) = split_limit(rest).ok_or_else(|| {
            unreadable(text, "a rate", "write it like 5/min, 5/30s or 3/s,100/min")
        })?;
        let (period, after) = after.split_once([',', ';']).unwrap_or((after, ""));
        windows.push((count(limit)?, period.parse()?));
        if after.trim().is_empty() {
            return Ok(windows);
        }
        rest = after;
    }
}

fn split_limit(text: &str) -> Option<(&str, &str)> {
    text.char_indices().find_map(|(at, _)| {
        let rest = &text[at..];
        let separator = ["/", " per ", " every "].into_iter().find(|separator| {
            let start = rest.get(..separator.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(separator))
        })?;
        Some((&text[..at], &rest[separator.len()..]))
    })
}

/// Reads `fixed`, `sliding` or `paced`, in any case.
impl FromStr for Algorithm {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        match text.trim().to_lowercase().as_str() {
            "fixed" => Ok(Self::Fixed),
            "sliding" => Ok(Self::Sliding),
            "paced" => Ok(Self::Paced),
            other => {
                let advice = suggest(other, ["fixed", "sliding", "paced"]);
                Err(unreadable(text, "an algorithm", advice))
            }
        }
    }
}
