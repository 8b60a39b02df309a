//! The policy file: a store, named limits and guards, in TOML.

mod additions;
mod default_file;
mod due;
mod guards;
mod inputs;
mod node;
mod outline;
mod rules;
mod search;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read as _;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use toml::de::{DeTable, DeValue};

use guards::Defined;
pub use inputs::Inputs;
use node::{Node, Problem, Read};
pub use outline::RuleOutline;
pub use search::PolicySearch;

use crate::base::parse::{quote, suggest};
use crate::base::{Clock, InvalidInput, ManualClock, debug_fields, invalid, limits};
use crate::gate::{Gate, GateBuilder};
use crate::guard::{Guard, RateLimit, Semaphore};

const MAX_BYTES: usize = 1 << 20;
const TOO_LARGE: &str = "a policy may be 1 MiB at most";

/// A checked policy file, from [`Policy::load`] or from text by [`FromStr`].
///
/// ```
/// use tollgate::{Inputs, Policy, Verdict};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let policy: Policy = r#"
///     store = "memory:"
///
///     [guards.refund]
///     lock = "order:{order_id}"
/// "#.parse()?;
///
/// let gate = policy.gate()?;
/// let inputs = Inputs::new().with("order_id", 42);
/// let verdict = gate.call(policy.guard("refund")?, &inputs).check().await?;
/// assert!(matches!(verdict, Verdict::Admitted(_)));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Policy {
    file: Option<PathBuf>,
    store: Option<String>,
    namespace: Option<String>,
    store_timeout: Option<Duration>,
    named: NamedRules,
    guards: BTreeMap<String, Defined>,
}

/// The entries of `[rate_limits]` and `[semaphores]`.
#[derive(Debug, Clone, Default)]
struct NamedRules {
    rate_limits: BTreeMap<String, RateLimit>,
    semaphores: BTreeMap<String, Semaphore>,
}

impl Policy {
    /// Reads and checks a file of at most 1 MiB. An error begins with `FILE:LINE:COLUMN`.
    ///
    /// A relative SQLite path in it starts at the file's folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Policy, InvalidInput> {
        let path = path.as_ref();
        let name = path.display();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| invalid!("cannot read {name}: {error}"))?;
        if bytes.len() > MAX_BYTES {
            return Err(invalid!("{name}: {TOO_LARGE}"));
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| invalid!("{name} is not UTF-8; save it as UTF-8"))?;
        let mut policy = Policy::read(&text, &name.to_string())?;
        policy.store = policy.store.map(|url| anchor_store(url, path));
        policy.file = Some(path.to_owned());
        Ok(policy)
    }

    fn read(text: &str, name: &str) -> Result<Policy, InvalidInput> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // The error never quotes its line, which may hold the store's password.
        Policy::read_toml(text).map_err(|Problem { offset, message }| {
            let before = &text[..text.floor_char_boundary(offset)];
            let line = before.matches('\n').count() + 1;
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            invalid!("{name}:{line}:{column}: {message}")
        })
    }

    fn read_toml(text: &str) -> Read<Policy> {
        let table = DeTable::parse(text).map_err(|error| syntax_problem(text, &error))?;
        let root = DeValue::Table(table.into_inner());
        let known = [
            "store",
            "namespace",
            "store_timeout",
            "rate_limits",
            "semaphores",
            "guards",
        ];
        let fields = Node::root(&root).fields(&known)?;

        let rate_limits = |table: &Node<'_>| read_named(table, "rate limit", rules::named_limit);
        let semaphores = |table: &Node<'_>| read_named(table, "semaphore", rules::named_semaphore);
        let named = NamedRules {
            rate_limits: fields
                .optional("rate_limits", rate_limits)?
                .unwrap_or_default(),
            semaphores: fields
                .optional("semaphores", semaphores)?
                .unwrap_or_default(),
        };
        let guards = fields.optional("guards", |guards| guards::read(guards, &named))?;
        let text = |field| fields.optional(field, Node::string);
        Ok(Policy {
            file: None,
            store: text("store")?.map(|url| url.trim().to_owned()),
            namespace: text("namespace")?.map(str::to_owned),
            store_timeout: fields.optional("store_timeout", Node::duration)?,
            named,
            guards: guards.unwrap_or_default(),
        })
    }

    /// The file that it was loaded from.
    #[doc(hidden)]
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The store's URL, if the file gives one. It may hold a password.
    pub fn store(&self) -> Option<&str> {
        self.store.as_deref()
    }

    /// The namespace, if the file gives one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// How long the store may take to answer, if the file says.
    pub fn store_timeout(&self) -> Option<Duration> {
        self.store_timeout
    }

    /// Replaces the file's store.
    #[must_use]
    pub fn with_store(mut self, url: impl Into<String>) -> Policy {
        self.store = Some(url.into());
        self
    }

    /// Replaces the file's namespace.
    #[must_use]
    pub fn with_namespace(mut self, namespace: impl Into<String>) -> Policy {
        self.namespace = Some(namespace.into());
        self
    }

    /// Makes a gate on the policy's store, with its named limits. It does not connect.
    pub fn gate(&self) -> Result<Gate, InvalidInput> {
        let no_store = || invalid!("the policy names no store");
        self.build(Gate::builder(self.store().ok_or_else(no_store)?))
    }

    /// As [`Policy::gate`] for a test: in memory whatever the policy's store, and on `clock`.
    pub fn memory_gate_with_clock(&self, clock: &ManualClock) -> Result<Gate, InvalidInput> {
        let mut builder = Gate::builder("memory:");
        builder.clock = Clock::Manual(clock.clone());
        self.build(builder)
    }

    fn build(&self, mut builder: GateBuilder) -> Result<Gate, InvalidInput> {
        if let Some(namespace) = &self.namespace {
            builder = builder.namespace(namespace);
        }
        if let Some(store_timeout) = self.store_timeout {
            builder = builder.store_timeout(store_timeout);
        }
        let gate = builder.build()?;
        self.register_rate_limits(&gate)?;
        Ok(gate)
    }

    /// Registers the named rate limits and semaphores on a gate that was made in another way.
    pub fn register_rate_limits(&self, gate: &Gate) -> Result<(), InvalidInput> {
        for (name, limit) in &self.named.rate_limits {
            gate.register_rate_limit(name, limit.clone())?;
        }
        for (name, semaphore) in &self.named.semaphores {
            gate.register_semaphore(name, semaphore.clone())?;
        }
        Ok(())
    }

    /// The guard of this name. The error gives the nearest name.
    pub fn guard(&self, name: &str) -> Result<&Guard<Inputs>, InvalidInput> {
        Ok(&look_up(&self.guards, "guard", name)?.guard)
    }

    /// The names of the inputs that the guard of this name needs, in alphabetical order.
    pub fn inputs_of(&self, guard: &str) -> Result<Vec<String>, InvalidInput> {
        let inputs = look_up(&self.guards, "guard", guard)?.inputs();
        Ok(Vec::from_iter(inputs))
    }

    /// Every guard, by name.
    pub fn guards(&self) -> impl Iterator<Item = &Guard<Inputs>> {
        self.guards.values().map(|defined| &defined.guard)
    }

    /// The named rate limit of this name. The error gives the nearest name.
    pub fn rate_limit(&self, name: &str) -> Result<&RateLimit, InvalidInput> {
        look_up(&self.named.rate_limits, "rate limit", name)
    }

    /// The named semaphore of this name. The error gives the nearest name.
    pub fn semaphore(&self, name: &str) -> Result<&Semaphore, InvalidInput> {
        look_up(&self.named.semaphores, "semaphore", name)
    }

    /// Whether a named limit has this name, or a guard has this key whatever its inputs.
    #[doc(hidden)]
    pub fn names_key(&self, key: &str) -> bool {
        self.named.rate_limits.contains_key(key)
            || self.named.semaphores.contains_key(key)
            || self
                .guards
                .values()
                .any(|defined| defined.has_fixed_key(key))
    }
}

/// Reads and checks a policy of at most 1 MiB. An error begins with `policy:LINE:COLUMN`.
impl FromStr for Policy {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Policy, InvalidInput> {
        if text.len() > MAX_BYTES {
            return Err(InvalidInput::new(TOO_LARGE));
        }
        Policy::read(text, "policy")
    }
}

// The store's URL may hold a password.
debug_fields! { Policy, |it|
    namespace = it.namespace, named = it.named, guards = Vec::from_iter(it.guards())
}

fn read_named<T>(
    table: &Node<'_>,
    what: &str,
    read: fn(&Node<'_>) -> Read<T>,
) -> Read<BTreeMap<String, T>> {
    let mut named = BTreeMap::new();
    for entry in table.entries()? {
        limits::check_key(&format!("a {what}'s name"), entry.name)
            .map_err(|error| entry.value.problem(error))?;
        named.insert(entry.name.to_owned(), read(&entry.value)?);
    }
    Ok(named)
}

fn syntax_problem(text: &str, error: &toml::de::Error) -> Problem {
    let offset = text.floor_char_boundary(error.span().unwrap_or_default().start);
    let mut message = format!("not valid TOML: {}", error.message());
    // Text pasted from a web page looks right, so the parser's own words do not help.
    let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    if line.starts_with("```") {
        message += "; remove the Markdown fence";
    } else if line.contains(['“', '”', '‘', '’']) {
        message += "; this line has curly quotes, where TOML needs straight ones";
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        message += "; this line has a no-break or other special space";
    }
    Problem { offset, message }
}

fn look_up<'a, T>(
    known: &'a BTreeMap<String, T>,
    what: &str,
    name: &str,
) -> Result<&'a T, InvalidInput> {
    known.get(name).ok_or_else(|| {
        let advice = suggest(name, known.keys().map(String::as_str));
        invalid!("the policy has no {what} {}; {advice}", quote(name))
    })
}

/// Makes a relative SQLite path start at the policy file, so that all its readers share one store.
fn anchor_store(url: String, policy: &Path) -> String {
    let path = match url.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("sqlite") => {
            rest.strip_prefix("//").unwrap_or(rest)
        }
        _ => return url,
    };
    if path.is_empty() || path.starts_with("~/") || path == ":memory:" {
        return url;
    }
    let folder = policy.parent().unwrap_or(policy);
    format!("sqlite:{}", folder.join(path).display())
}
