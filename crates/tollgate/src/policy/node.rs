//! TOML values that know where they stand, so that every error can give its place.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use toml::Spanned;
use toml::de::DeValue;

use crate::base::parse::{quote, suggest};
use crate::base::{InvalidInput, parse};

/// Something wrong at a byte of the file.
#[derive(Debug)]
pub(super) struct Problem {
    pub offset: usize,
    pub message: String,
}

pub(super) type Read<T> = Result<T, Problem>;

/// A value, with its dotted path.
#[derive(Clone)]
pub(super) struct Node<'a> {
    value: &'a DeValue<'a>,
    offset: usize,
    path: String,
}

/// One `name = value` of a table.
pub(super) struct TableEntry<'a> {
    pub name: &'a str,
    pub value: Node<'a>,
    name_offset: usize,
}

/// A table whose field names have been checked.
pub(super) struct Fields<'a> {
    table: Node<'a>,
    entries: Vec<TableEntry<'a>>,
}

impl<'a> Node<'a> {
    pub fn root(value: &'a DeValue<'a>) -> Self {
        Self {
            value,
            offset: 0,
            path: String::new(),
        }
    }

    pub fn child(value: &'a Spanned<DeValue<'a>>, path: String) -> Self {
        Self {
            value: value.get_ref(),
            offset: value.span().start,
            path,
        }
    }

    pub fn problem(&self, message: impl Display) -> Problem {
        let message = match self.path.as_str() {
            "" => message.to_string(),
            path => format!("{path}: {message}"),
        };
        Problem {
            offset: self.offset,
            message,
        }
    }

    fn expected(&self, what: &str) -> Problem {
        let found = self.value.type_str();
        let article = if found.starts_with(['a', 'i']) {
            "an"
        } else {
            "a"
        };
        self.problem(format!("expected {what}, found {article} {found}"))
    }

    /// For a rule that was given as one bare value. `settings` are those of an example.
    pub fn needs_key(&self, settings: &str) -> Problem {
        self.problem(format!(
            "it needs a key and its settings, as in {{ key = \"k\", {settings} }}"
        ))
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    /// A table's entries, in the order of the file.
    pub fn entries(&self) -> Read<Vec<TableEntry<'a>>> {
        let table = self.value.as_table();
        let table = table.ok_or_else(|| self.expected("a table"))?;
        let dot = if self.path.is_empty() { "" } else { "." };
        let mut entries: Vec<TableEntry<'a>> = table
            .iter()
            .map(|(key, value)| {
                let name: &str = key.get_ref();
                let path = format!("{}{dot}{}", self.path, name.escape_debug());
                TableEntry {
                    name,
                    value: Self::child(value, path),
                    name_offset: key.span().start,
                }
            })
            .collect();
        entries.sort_by_key(|entry| entry.name_offset);
        Ok(entries)
    }

    /// A table that may hold only the fields in `known`.
    pub fn fields(&self, known: &[&str]) -> Read<Fields<'a>> {
        self.fields_advising(known, |_| None)
    }

    /// As `fields`, where `advise` may know more about an unknown field than its nearest name.
    pub fn fields_advising(
        &self,
        known: &[&str],
        advise: impl Fn(&str) -> Option<String>,
    ) -> Read<Fields<'a>> {
        let entries = self.entries()?;
        if let Some(unknown) = entries.iter().find(|entry| !known.contains(&entry.name)) {
            let advice = match unknown.name {
                // In TOML, a line that is added at the end belongs to the last table.
                "store" | "namespace" | "store_timeout" => {
                    "it is a setting of the gate, so it belongs at the top of a policy file"
                        .to_owned()
                }
                name => advise(name).unwrap_or_else(|| suggest(name, known.iter().copied())),
            };
            return Err(Problem {
                offset: unknown.name_offset,
                ..self.problem(format!("unknown field {}; {advice}", quote(unknown.name)))
            });
        }
        Ok(Fields {
            table: self.clone(),
            entries,
        })
    }

    /// An array's items, or the value itself as the only one.
    pub fn items(&self) -> Vec<Self> {
        match self.value.as_array() {
            None => vec![self.clone()],
            Some(array) => (array.iter().enumerate())
                .map(|(index, item)| Self::child(item, format!("{}[{index}]", self.path)))
                .collect(),
        }
    }

    pub fn string(&self) -> Read<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    pub fn boolean(&self) -> Read<bool> {
        let boolean = self.value.as_bool();
        boolean.ok_or_else(|| self.expected("true or false"))
    }

    /// A string, number or date as text, so that `90` and `"90"` read the same.
    pub fn text(&self) -> Read<Cow<'a, str>> {
        Ok(match self.value {
            DeValue::String(text) => Cow::Borrowed(text.as_ref()),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or(number.as_str().into(), |number| number.to_string().into()),
            DeValue::Float(number) => (number.as_str().parse::<f64>())
                .map_or(number.as_str().into(), |number| number.to_string().into()),
            DeValue::Datetime(date) => date.to_string().into(),
            _ => return Err(self.expected("a string or a number")),
        })
    }

    pub fn parsed<T>(&self, parse: impl Fn(&str) -> Result<T, InvalidInput>) -> Read<T> {
        parse(&self.text()?).map_err(|error| self.problem(error))
    }

    pub fn duration(&self) -> Read<Duration> {
        self.parsed(parse::duration)
    }

    pub fn wait(&self) -> Read<Duration> {
        self.parsed(parse::wait)
    }

    pub fn count(&self) -> Read<u64> {
        self.parsed(parse::count)
    }

    /// The value that goes with this word in `choices`.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Read<T> {
        let word = self.string()?;
        let mut options = choices.iter();
        match options.find(|(name, _)| name.eq_ignore_ascii_case(word.trim())) {
            Some((_, value)) => Ok(*value),
            None => {
                let advice = suggest(word, choices.iter().map(|(name, _)| *name));
                Err(self.problem(format!("unknown word {}; {advice}", quote(word))))
            }
        }
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&Node<'a>> {
        let entry = self.entries.iter().find(|entry| entry.name == name);
        entry.map(|entry| &entry.value)
    }

    pub fn required(&self, name: &str) -> Read<&Node<'a>> {
        let missing = || self.table.problem(format!("the field {name:?} is missing"));
        self.get(name).ok_or_else(missing)
    }

    pub fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Node<'a>) -> Read<T>,
    ) -> Read<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// Reads a field that holds one value or an array of them.
    pub fn each<T>(&self, name: &str, read: impl FnMut(&Node<'a>) -> Read<T>) -> Read<Vec<T>> {
        let items = self.get(name).map(Node::items).unwrap_or_default();
        items.iter().map(read).collect()
    }
}
