//! The named values that fill in a policy guard's keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::base::parse::{quote, suggest};
use crate::base::{InvalidInput, invalid};

/// The input of a [`Policy`](crate::Policy)'s guards: a value for each `{name}` in the guard.
///
/// ```
/// let inputs = tollgate::Inputs::new().with("order_id", 42);
/// assert_eq!(inputs.get("order_id"), Some("42"));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Inputs(BTreeMap<String, String>);

impl Inputs {
    /// No inputs.
    pub fn new() -> Inputs {
        Inputs::default()
    }

    /// Sets one input.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Display) -> Inputs {
        self.0.insert(name.into(), value.to_string());
        self
    }

    /// One input's value.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn require(&self, name: &str) -> Result<&str, InvalidInput> {
        let fault = match self.get(name) {
            None => "missing",
            // Usually an unset variable, which would give unrelated work one key.
            Some("") => "empty",
            Some(value) => return Ok(value),
        };
        Err(invalid!("the input {} is {fault}", quote(name)))
    }

    pub(super) fn allow_only(&self, known: &BTreeSet<String>) -> Result<(), InvalidInput> {
        let Some(unknown) = self.0.keys().find(|name| !known.contains(*name)) else {
            return Ok(());
        };
        let advice = suggest(unknown, known.iter().map(String::as_str));
        Err(invalid!("unknown input {}; {advice}", quote(unknown)))
    }
}

impl<N: Into<String>, V: Display> FromIterator<(N, V)> for Inputs {
    fn from_iter<T: IntoIterator<Item = (N, V)>>(pairs: T) -> Inputs {
        let add = |inputs: Inputs, (name, value)| inputs.with(name, value);
        pairs.into_iter().fold(Inputs::new(), add)
    }
}
