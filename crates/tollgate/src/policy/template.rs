//! Text with `{input}` placeholders.

use crate::base::InvalidInput;
use crate::base::parse::quote;

#[derive(Clone, Debug)]
pub(super) struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Input(String),
}

impl Template {
    /// `{name}` stands for an input, and a doubled brace for itself.
    pub fn parse(source: &str) -> Result<Self, String> {
        let invalid = |reason: &str| format!("in {}, {reason}", quote(source));
        let mut parts = Vec::new();
        let mut text = String::new();
        let mut rest = source;
        while let Some(at) = rest.find(['{', '}']) {
            text.push_str(&rest[..at]);
            let (brace, after) = rest[at..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                text.push_str(brace);
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .filter(|_| brace == "{")
                .ok_or_else(|| invalid("a brace has no partner; double it to mean the brace"))?;
            let name = name.trim();
            let is_name_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
            if name.is_empty() || !name.chars().all(is_name_char) {
                return Err(invalid(
                    "braces must hold an input's name, as in {order_id}",
                ));
            }
            parts.push(Part::Text(std::mem::take(&mut text)));
            parts.push(Part::Input(name.to_owned()));
            rest = after;
        }
        parts.push(Part::Text(text + rest));
        Ok(Self(parts))
    }

    /// The names of its inputs.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Input(name) => Some(name.as_str()),
            Part::Text(_) => None,
        })
    }

    /// Replaces each placeholder with what `value` gives for its name, as it is.
    pub fn render<'a>(
        &'a self,
        value: impl Fn(&str) -> Result<&'a str, InvalidInput>,
    ) -> Result<String, InvalidInput> {
        self.0
            .iter()
            .map(|part| match part {
                Part::Text(text) => Ok(text.as_str()),
                Part::Input(name) => value(name),
            })
            .collect()
    }
}
