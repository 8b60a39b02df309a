//! The `$` values of a step, and what its `gives` matches.

use std::collections::HashMap;

use serde_json::Value;

const ANY: &str = "$any";

/// Replaces each `"$name"` and `"$name.field"` that has been kept.
pub fn fill_in(value: &mut Value, kept: &HashMap<String, Value>) {
    match value {
        Value::String(text) => {
            let (name, field) = text.split_once('.').unwrap_or((text, ""));
            if let Some(found) = name.strip_prefix('$').and_then(|name| kept.get(name)) {
                *value = found.get(field).unwrap_or(found).clone();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|it| fill_in(it, kept)),
        Value::Object(fields) => fields.values_mut().for_each(|it| fill_in(it, kept)),
        _ => {}
    }
}

pub fn matches(pattern: &Value, actual: &Value) -> bool {
    match (pattern, actual) {
        (Value::String(text), _) if text == ANY => !actual.is_null(),
        (Value::Array(patterns), Value::Array(items)) => {
            let mut pairs = patterns.iter().zip(items);
            patterns.len() == items.len() && pairs.all(|(pattern, item)| matches(pattern, item))
        }
        (Value::Object(patterns), Value::Object(fields)) => patterns.iter().all(|(name, it)| {
            let field = fields.get(name).or(fields.get(&format!("{name}_ms")));
            matches(it, field.unwrap_or(&Value::Null))
        }),
        _ => pattern == actual,
    }
}
