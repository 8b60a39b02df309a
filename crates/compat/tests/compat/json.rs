//! Comparing replies, to which a later release may add fields.

use serde_json::Value;

/// Checks that `found` is as `expected`, but for fields that `expected` does not name.
#[track_caller]
pub fn assert_includes(found: &Value, expected: &Value) {
    assert!(
        includes(found, expected),
        "expected {expected:#}\nfound {found:#}"
    );
}

fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => expected
            .iter()
            .all(|(name, value)| found.get(name).is_some_and(|field| includes(field, value))),
        (Value::Array(found), Value::Array(expected)) => {
            let mut pairs = found.iter().zip(expected);
            found.len() == expected.len() && pairs.all(|(item, value)| includes(item, value))
        }
        _ => found == expected,
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().expect("a whole number")
}
