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

    pub fn fixed(text: &str) -> Self {
        Self(vec![Part::Text(text.to_owned())])
    }

    /// The names of its inputs.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Input(name) => Some(name.as_str()),
            Part::Text(_) => None,
        })
    }

    /// As it was written, with each input's name in braces.
    pub fn shown(&self) -> String {
        let show = |part: &Part| match part {
            Part::Text(text) => text.replace('{', "{{").replace('}', "}}"),
            Part::Input(name) => format!("{{{name}}}"),
        };
        self.0.iter().map(show).collect()
    }

    /// Whether some inputs would give this text.
    pub fn could_give(&self, text: &str) -> bool {
        let (first, middle, last) = match self.0.as_slice() {
            [Part::Text(only)] => return only == text,
            [Part::Text(first), middle @ .., Part::Text(last)] => (first, middle, last),
            _ => unreachable!("every input has a text on each side"),
        };
        let between = text
            .strip_prefix(first)
            .and_then(|it| it.strip_suffix(last));
        let rest = middle.iter().fold(between, |rest, part| match part {
            Part::Text(part) => Some(rest?.split_once(part)?.1),
            Part::Input(_) => rest,
        });
        rest.is_some()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_knows_the_keys_that_it_could_give() {
        for (source, key, could) in [
            ("backup", "backup", true),
            ("backup", "backups", false),
            ("order:{id}", "order:4:2", true),
            ("order:{id}", "an order:42", false),
            ("{a}{b}", "anything", true),
            ("{tenant}:{id}:mail", "a:b:c:mail", true),
            ("{tenant}:{id}:mail", "a:mail", false),
            ("a{id}a", "a", false),
            ("{{{id}}}", "{7}", true),
        ] {
            let template = Template::parse(source).unwrap();
            assert_eq!(template.could_give(key), could, "{source} and {key}");
            assert_eq!(template.shown(), source);
        }
    }
}
