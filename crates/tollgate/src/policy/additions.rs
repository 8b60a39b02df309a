//! Guards and named limits that a program adds to a policy, with the file's own fields.

use serde::Serialize;
use toml::de::DeValue;
use toml::ser::ValueSerializer;

use super::node::{Node, Read};
use super::{Inputs, MAX_BYTES, Policy, guards, rules};
use crate::base::{InvalidInput, invalid, limits};
use crate::guard::{Guard, RateLimit, Semaphore};

impl Policy {
    /// Adds or replaces a guard, from anything that serializes as its `[guards.NAME]` table would.
    ///
    /// It may extend the policy's guards and name its limits. An error names the field.
    ///
    /// ```
    /// let mut policy = tollgate::Policy::default();
    /// policy.add_guard("refund", serde_json::json!({"lock": "order:{order_id}"}))?;
    /// assert_eq!(policy.inputs_of("refund")?, ["order_id"]);
    /// # Ok::<(), tollgate::InvalidInput>(())
    /// ```
    pub fn add_guard(
        &mut self,
        name: &str,
        fields: impl Serialize,
    ) -> Result<&Guard<Inputs>, InvalidInput> {
        limits::check_key("a guard's name", name)?;
        let defined = read(name, fields, |table| guards::read_one(name, table, self))?;
        self.guards.insert(name.to_owned(), defined);
        self.guard(name)
    }

    /// Adds or replaces a named limit, from what serializes as its `[rate_limits.NAME]` table would.
    ///
    /// A gate that has been made already needs it [registered](crate::Gate::register_rate_limit).
    pub fn add_rate_limit(
        &mut self,
        name: &str,
        fields: impl Serialize,
    ) -> Result<&RateLimit, InvalidInput> {
        limits::check_key("a rate limit's name", name)?;
        let limit = read(name, fields, |table| rules::named_limit(&table))?;
        self.named.rate_limits.insert(name.to_owned(), limit);
        self.rate_limit(name)
    }

    /// Adds or replaces a named semaphore, from what serializes as its `[semaphores.NAME]` table would.
    ///
    /// A gate that has been made already needs it [registered](crate::Gate::register_semaphore).
    pub fn add_semaphore(
        &mut self,
        name: &str,
        fields: impl Serialize,
    ) -> Result<&Semaphore, InvalidInput> {
        limits::check_key("a semaphore's name", name)?;
        let semaphore = read(name, fields, |table| rules::named_semaphore(&table))?;
        self.named.semaphores.insert(name.to_owned(), semaphore);
        self.semaphore(name)
    }
}

/// Goes by way of TOML, so that the fields mean exactly what they do in a file.
fn read<T>(
    name: &str,
    fields: impl Serialize,
    read_table: impl FnOnce(Node<'_>) -> Read<T>,
) -> Result<T, InvalidInput> {
    let name = name.escape_debug().to_string();
    let mut text = String::new();
    let written = fields.serialize(ValueSerializer::new(&mut text));
    written.map_err(|error| invalid!("{name}: {error}"))?;
    if text.len() > MAX_BYTES {
        return Err(invalid!("{name}: its fields may come to 1 MiB at most"));
    }
    let table = DeValue::parse(&text).map_err(|error| invalid!("{name}: {}", error.message()))?;
    read_table(Node::child(&table, name)).map_err(|problem| InvalidInput::new(problem.message))
}
