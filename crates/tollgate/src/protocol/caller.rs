//! Who is calling, as the one text that a lease or a waiter has room for.

use crate::base::Text;

/// ASCII's unit separator, which comes before the caller's own label.
const SEPARATOR: char = '\u{1f}';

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
