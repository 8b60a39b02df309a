//! Who is calling, as the one text that a lease or a waiter has room for.

use crate::base::Text;

/// ASCII's unit separator, which comes before the caller's own label.
const SEPARATOR: char = '\u{1f}';

/// ASCII's record separator, which encloses the key that a kept place's caller waits for.
const AROUND_KEY: char = '\u{1e}';

/// `guard@host:pid`, and then the label if there is one.
pub(crate) fn caller(guard: &str, process: &str, label: Option<&str>) -> Text {
    let mut caller = Text::from_iter([guard, "@", process]);
    if let Some(label) = label {
        caller.push(SEPARATOR);
        caller.push_str(label);
    }
    caller
}

/// A stored caller as people read it, with a space before its label.
pub(crate) fn shown_caller(stored: &str) -> String {
    stored.replacen(SEPARATOR, " ", 1)
}

pub(crate) fn label_of_caller(stored: &str) -> Option<&str> {
    Some(stored.split_once(SEPARATOR)?.1)
}

/// The caller of a place that is kept during a wait for `key`. A waiter's row cannot have a field
/// for that, since release 0.1 rewrites it. It ends in the key's length, as a key may be any text.
pub(crate) fn waiting_for(caller: &str, key: &str) -> Text {
    compact_str::format_compact!("{caller}{AROUND_KEY}{key}{AROUND_KEY}{}", key.len())
}

/// Takes apart what [`waiting_for`] has put together.
pub(crate) fn caller_and_awaited_key(stored: &str) -> Option<(&str, &str)> {
    let (both, length) = stored.rsplit_once(AROUND_KEY)?;
    let (caller, key) = both.split_at_checked(both.len().checked_sub(length.parse().ok()?)?)?;
    Some((caller.strip_suffix(AROUND_KEY)?, key))
}
