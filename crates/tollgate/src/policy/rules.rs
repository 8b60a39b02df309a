//! Reading one rule.

use std::collections::BTreeMap;

use super::Inputs;
use super::node::{Fields, Node, Read};
use super::template::Template;
use crate::base::parse::quote;
use crate::base::{Algorithm, Every, InvalidInput, invalid, limits, parse};
use crate::guard::{
    Latest, Lock, NamedRateLimit, NamedSemaphore, Once, OrderedLock, Period, RateLimit, Rule,
    Semaphore,
};

const WINDOW_FIELDS: [&str; 6] = ["limits", "limit", "period", "algorithm", "burst", "zone"];
const TAKES_NO_INPUTS: &str = "a named limit is the same for every call, so it takes no inputs";
const SLOT_FIELDS: [&str; 3] = ["limit", "ttl", "auto_extend"];

/// A rule as the file gives it.
#[derive(Debug)]
pub(super) struct Written {
    /// With stand-ins for the settings in `variables`.
    pub rule: Rule,
    /// `None` for a named rule.
    pub key: Option<Template>,
    pub variables: Vec<(Setting, Template)>,
    /// By its own setting, or else by that of the named limit that it uses.
    pub is_observed: bool,
    /// A rate limit's, found in the same way.
    pub algorithm: Option<Algorithm>,
}

/// A setting that may come from an input.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Setting {
    Slots,
    Weight,
    WindowLimit(usize),
    Cost,
    At,
}

/// Calls `$rule`'s setter of the same name for each of these fields that the table has.
macro_rules! set_from {
    ($fields:ident, $rule:ident; $($name:ident: $read:expr),*) => {$(
        if let Some(value) = $fields.optional(stringify!($name), $read)? {
            $rule = $rule.$name(value);
        }
    )*};
}

impl Written {
    fn new(rule: Rule, key: Option<&Node<'_>>) -> Read<Written> {
        Ok(Written {
            is_observed: rule.is_observed(),
            algorithm: rule.algorithm(),
            rule,
            key: key.map(read_key).transpose()?,
            variables: Vec::new(),
        })
    }

    fn of_named_rate(it: NamedRateLimit, named: &BTreeMap<String, RateLimit>) -> Read<Written> {
        let is_observed = it.get_observe().unwrap_or(named[it.name()].get_observe());
        let algorithm = Some(named[it.name()].get_algorithm());
        let written = Written::new(Rule::NamedRateLimit(it), None)?;
        Ok(Written {
            algorithm,
            is_observed,
            ..written
        })
    }

    fn of_named_semaphore(
        it: NamedSemaphore,
        named: &BTreeMap<String, Semaphore>,
    ) -> Read<Written> {
        let is_observed = it.get_observe().unwrap_or(named[it.name()].get_observe());
        let written = Written::new(Rule::NamedSemaphore(it), None)?;
        Ok(Written {
            is_observed,
            ..written
        })
    }

    /// Applies a setting now, or keeps it for each call if it names an input.
    fn with(mut self, setting: Setting, value: Option<&Node<'_>>) -> Read<Written> {
        let Some(value) = value else { return Ok(self) };
        let text = value.text()?;
        let template = Template::parse(&text).map_err(|error| value.problem(error))?;
        if template.inputs().next().is_some() {
            self.variables.push((setting, template));
        } else {
            self.rule = setting
                .apply(self.rule, &text)
                .map_err(|error| value.problem(error))?;
        }
        Ok(self)
    }

    fn checked(self, node: &Node<'_>) -> Read<Written> {
        self.rule.check().map_err(|error| node.problem(error))?;
        Ok(self)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let settings = self.variables.iter().map(|(_, template)| template);
        self.key.iter().chain(settings).flat_map(Template::inputs)
    }

    pub fn key_for(&self, inputs: &Inputs) -> Result<String, InvalidInput> {
        let render = |key: &Template| key.render(|name| inputs.require(name));
        self.key.as_ref().map_or(Ok(String::new()), render)
    }

    pub fn rule_for(&self, inputs: &Inputs) -> Result<Rule, InvalidInput> {
        let mut rule = self.rule.clone();
        for (setting, template) in &self.variables {
            let text = template.render(|name| inputs.require(name))?;
            rule = setting.apply(rule, &text).map_err(|error| {
                let name = template.inputs().next().unwrap_or_default();
                invalid!("the input {}: {error}", quote(name))
            })?;
        }
        Ok(rule)
    }
}

impl Setting {
    fn apply(self, mut rule: Rule, text: &str) -> Result<Rule, InvalidInput> {
        let count = || parse::count(text);
        match (self, &mut rule) {
            (Setting::Slots, Rule::Semaphore(it)) => it.limit = count()?,
            (Setting::Weight, Rule::Semaphore(it)) => it.weight = count()?,
            (Setting::Weight, Rule::NamedSemaphore(it)) => it.weight = Some(count()?),
            (Setting::WindowLimit(index), Rule::RateLimit(it)) => it.windows[index].0 = count()?,
            (Setting::Cost, Rule::RateLimit(it)) => it.cost = count()?,
            (Setting::Cost, Rule::NamedRateLimit(it)) => it.cost = Some(count()?),
            (Setting::At, Rule::Period(it)) => it.at = Some(parse::instant(text, it.get_zone())?),
            (setting, rule) => unreachable!("{rule:?} has no {setting:?}"),
        }
        Ok(rule)
    }
}

fn read_key(node: &Node<'_>) -> Read<Template> {
    let template = Template::parse(node.string()?).map_err(|error| node.problem(error))?;
    template
        .render(|_| Ok("x"))
        .and_then(|shortest| limits::check_key("the key", &shortest))
        .map_err(|error| node.problem(error))?;
    Ok(template)
}

pub(super) fn lock(node: &Node<'_>) -> Read<Written> {
    if node.string().is_ok() {
        return Written::new(Rule::Lock(Lock::new()), Some(node));
    }
    let fields = node.fields(&["key", "ttl", "wait", "auto_extend", "shared"])?;
    let mut lock = match fields.optional("shared", Node::boolean)? {
        Some(true) => Lock::shared(),
        _ => Lock::new(),
    };
    set_from!(fields, lock; ttl: Node::duration, wait: Node::wait, auto_extend: Node::boolean);
    Written::new(Rule::Lock(lock), Some(fields.required("key")?))?.checked(node)
}

/// A guard's semaphore: one of `named`, or one with a key and a limit of its own.
pub(super) fn semaphore(node: &Node<'_>, named: &BTreeMap<String, Semaphore>) -> Read<Written> {
    let look_up = |name| read_name(name, named, "semaphore").map(NamedSemaphore::new);
    if !node.is_table() {
        return match look_up(node) {
            Err(_) if node.count().is_ok() => Err(node.needs_key("limit = 3")),
            semaphore => Written::of_named_semaphore(semaphore?, named),
        };
    }
    let per_use = ["key", "name", "weight", "wait", "observe"];
    let fields = node.fields(&[&per_use[..], &SLOT_FIELDS].concat())?;
    let written = match fields.get("name") {
        None => slots(&fields, Some(fields.required("key")?))?,
        Some(name) => {
            forbid_beside_name(&fields, &SLOT_FIELDS, "weight")?;
            let mut semaphore = look_up(name)?;
            set_from!(fields, semaphore; wait: Node::wait, observe: Node::boolean);
            Written::of_named_semaphore(semaphore, named)?
        }
    };
    written
        .with(Setting::Weight, fields.get("weight"))?
        .checked(node)
}

/// An entry of `[semaphores]`.
pub(super) fn named_semaphore(node: &Node<'_>) -> Read<Semaphore> {
    let fields = node.fields(&[&SLOT_FIELDS[..], &["wait", "observe"]].concat())?;
    let written = slots(&fields, None)?.checked(node)?;
    match written.rule {
        Rule::Semaphore(semaphore) if written.variables.is_empty() => Ok(semaphore),
        _ => Err(node.problem(TAKES_NO_INPUTS)),
    }
}

fn slots(fields: &Fields<'_>, key: Option<&Node<'_>>) -> Read<Written> {
    let mut semaphore = Semaphore::new(1);
    set_from!(fields, semaphore; ttl: Node::duration, wait: Node::wait, auto_extend: Node::boolean);
    set_from!(fields, semaphore; observe: Node::boolean);
    Written::new(Rule::Semaphore(semaphore), key)?
        .with(Setting::Slots, Some(fields.required("limit")?))
}

fn read_name<'a, T>(name: &Node<'a>, named: &BTreeMap<String, T>, what: &str) -> Read<&'a str> {
    let text = name.string()?;
    super::look_up(named, what, text).map_err(|error| name.problem(error))?;
    Ok(text)
}

/// `own` are the fields that the named limit has for itself.
fn forbid_beside_name(fields: &Fields<'_>, own: &[&str], amount: &str) -> Read<()> {
    match ["key"]
        .iter()
        .chain(own)
        .find_map(|field| fields.get(field))
    {
        Some(extra) => Err(extra.problem(format!(
            "a named limit takes only a {amount}, a wait and observe beside it"
        ))),
        None => Ok(()),
    }
}

pub(super) fn period(node: &Node<'_>) -> Read<Written> {
    if !node.is_table() {
        return Err(node.needs_key(r#"every = "day""#));
    }
    let fields = node.fields(&[
        "key",
        "every",
        "zone",
        "at",
        "retain",
        "due",
        "lease_ttl",
        "wait",
    ])?;
    let mut period = Period::new(fields.required("every")?.parsed(str::parse::<Every>)?);
    set_from!(fields, period; zone: read_zone, retain: Node::duration, wait: Node::wait);
    set_from!(fields, period; lease_ttl: Node::duration, due: Node::duration);
    Written::new(Rule::Period(period), Some(fields.required("key")?))?
        .with(Setting::At, fields.get("at"))?
        .checked(node)
}

pub(super) fn ordered_lock(node: &Node<'_>) -> Read<Written> {
    let mut ordered = OrderedLock::new();
    if node.string().is_ok() {
        return Written::new(Rule::OrderedLock(ordered), Some(node));
    }
    let known = [
        "key",
        "poison_pill_timeout",
        "ttl",
        "lease_ttl",
        "strict",
        "halt",
        "wait",
    ];
    let fields = node.fields(&known)?;
    set_from!(fields, ordered; poison_pill_timeout: Node::duration, wait: Node::wait);
    set_from!(fields, ordered; ttl: Node::duration, lease_ttl: Node::duration);
    set_from!(fields, ordered; strict: Node::boolean, halt: Node::boolean);
    Written::new(Rule::OrderedLock(ordered), Some(fields.required("key")?))?.checked(node)
}

pub(super) fn once(node: &Node<'_>) -> Read<Written> {
    if !node.is_table() {
        return Err(node.needs_key(r#"retain = "30d""#));
    }
    let fields = node.fields(&["key", "retain", "lease_ttl", "wait"])?;
    let mut once = Once::new(fields.required("retain")?.duration()?);
    set_from!(fields, once; lease_ttl: Node::duration, wait: Node::wait);
    Written::new(Rule::Once(once), Some(fields.required("key")?))?.checked(node)
}

pub(super) fn latest(node: &Node<'_>) -> Read<Written> {
    let mut latest = Latest::new();
    if node.string().is_ok() {
        return Written::new(Rule::Latest(latest), Some(node));
    }
    let timing = ["debounce", "max_delay", "stop_older"];
    let fields = node.fields(&[&["key"], &timing[..], &["ttl", "lease_ttl", "wait"]].concat())?;
    set_from!(fields, latest; debounce: Node::duration, max_delay: Node::duration);
    set_from!(fields, latest; stop_older: Node::boolean, wait: Node::wait);
    set_from!(fields, latest; ttl: Node::duration, lease_ttl: Node::duration);
    Written::new(Rule::Latest(latest), Some(fields.required("key")?))?.checked(node)
}

/// A guard's rate limit: one of `named`, or one with a key and windows of its own.
pub(super) fn rate_limit(node: &Node<'_>, named: &BTreeMap<String, RateLimit>) -> Read<Written> {
    let look_up = |name| read_name(name, named, "rate limit").map(NamedRateLimit::new);
    if !node.is_table() {
        return match look_up(node) {
            Err(_) if node.count().is_ok() || node.parsed(parse::rates).is_ok() => {
                Err(node.needs_key(r#"limits = "3/s""#))
            }
            limit => Written::of_named_rate(limit?, named),
        };
    }
    let per_use = ["key", "name", "cost", "wait", "observe"];
    let fields = node.fields(&[&per_use[..], &WINDOW_FIELDS].concat())?;
    let written = match fields.get("name") {
        None => windows(node, &fields, Some(fields.required("key")?))?,
        Some(name) => {
            forbid_beside_name(&fields, &WINDOW_FIELDS, "cost")?;
            let mut limit = look_up(name)?;
            set_from!(fields, limit; wait: Node::wait, observe: Node::boolean);
            Written::of_named_rate(limit, named)?
        }
    };
    written
        .with(Setting::Cost, fields.get("cost"))?
        .checked(node)
}

/// An entry of `[rate_limits]`.
pub(super) fn named_limit(node: &Node<'_>) -> Read<RateLimit> {
    let fields = node.fields(&[&WINDOW_FIELDS[..], &["wait", "observe"]].concat())?;
    let written = windows(node, &fields, None)?.checked(node)?;
    match written.rule {
        Rule::RateLimit(limit) if written.variables.is_empty() => Ok(limit),
        _ => Err(node.problem(TAKES_NO_INPUTS)),
    }
}

fn windows(node: &Node<'_>, fields: &Fields<'_>, key: Option<&Node<'_>>) -> Read<Written> {
    let mut windows = Vec::new();
    let mut limits = Vec::new();
    let single = fields.get("limit").or(fields.get("period"));
    match (fields.get("limits"), single) {
        (Some(_), Some(single)) => {
            return Err(single.problem("give either limits, or a limit and a period"));
        }
        (Some(table), None) if table.is_table() => {
            for entry in table.entries()? {
                let every = entry.name.parse::<Every>();
                windows.push((1, every.map_err(|error| entry.value.problem(error))?));
                limits.push(entry.value);
            }
        }
        (Some(text), None) => windows = text.parsed(parse::rates)?,
        (None, Some(_)) => {
            windows.push((1, fields.required("period")?.parsed(str::parse)?));
            limits.push(fields.required("limit")?.clone());
        }
        (None, None) => {}
    }
    if windows.is_empty() {
        return Err(node.problem("it needs a window, such as limits = { minute = 100 }"));
    }

    let mut rate = RateLimit::of(windows);
    set_from!(fields, rate; algorithm: |node| node.parsed(str::parse), burst: Node::count);
    set_from!(fields, rate; zone: read_zone, wait: Node::wait, observe: Node::boolean);
    let mut written = Written::new(Rule::RateLimit(rate), key)?;
    for (index, limit) in limits.iter().enumerate() {
        written = written.with(Setting::WindowLimit(index), Some(limit))?;
    }
    Ok(written)
}

fn read_zone<'a>(node: &Node<'a>) -> Read<&'a str> {
    node.string().map(str::trim)
}
