//! Reading `[guards]`, and working out what each inherits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::node::{Node, Read};
use super::rules::{self, Written};
use super::{Inputs, NamedRules, Policy, look_up};
use crate::base::parse::quote;
use crate::base::{InvalidInput, OnLost, RuleKind, check_priority, invalid};
use crate::guard::{Guard, GuardSettings, OnStoreError, check_prefetched, is_inherited};

const KINDS: [(&str, RuleKind); 7] = [
    ("lock", RuleKind::Lock),
    ("semaphore", RuleKind::Semaphore),
    ("rate_limit", RuleKind::RateLimit),
    ("period", RuleKind::Period),
    ("ordered_lock", RuleKind::OrderedLock),
    ("once", RuleKind::Once),
    ("latest", RuleKind::Latest),
];
const SETTINGS: [&str; 8] = [
    "extends",
    "without",
    "on_lost",
    "on_store_error",
    "max_hold",
    "priority",
    "prefetch",
    "history",
];
const ON_LOST: [(&str, OnLost); 2] = [("stop", OnLost::Stop), ("continue", OnLost::Continue)];
const ON_STORE_ERROR: [(&str, OnStoreError); 2] =
    [("deny", OnStoreError::Deny), ("allow", OnStoreError::Allow)];

/// One guard's table.
struct GuardTable<'a> {
    node: Node<'a>,
    extends: Option<Node<'a>>,
    without: Vec<RuleKind>,
    own: Contents,
}

/// A guard, with what another may inherit from it.
#[derive(Clone)]
pub(super) struct Defined {
    pub guard: Guard<Inputs>,
    contents: Contents,
}

#[derive(Clone, Default)]
struct Contents {
    rules: Vec<Arc<Written>>,
    settings: GuardSettings,
}

pub(super) fn read(guards: &Node<'_>, named: &NamedRules) -> Read<BTreeMap<String, Defined>> {
    let mut tables = BTreeMap::new();
    for entry in guards.entries()? {
        tables.insert(entry.name.to_owned(), GuardTable::read(entry.value, named)?);
    }

    let mut resolved = BTreeMap::new();
    for name in tables.keys() {
        let ancestry = unresolved_ancestry(name, &tables, &resolved)?;
        for name in ancestry.into_iter().rev() {
            let defined = tables[name].define(name, &resolved)?;
            resolved.insert(name.to_owned(), defined);
        }
    }
    Ok(resolved)
}

/// Reads a guard that is to join `policy`.
pub(super) fn read_one(name: &str, table: Node<'_>, policy: &Policy) -> Read<Defined> {
    GuardTable::read(table, &policy.named)?.define(name, &policy.guards)
}

/// `name`, its parent and so on, up to the first that is resolved. A loop, not a recursion, since
/// a file can hold a chain that is deeper than the stack.
fn unresolved_ancestry<'a>(
    mut name: &'a str,
    tables: &'a BTreeMap<String, GuardTable<'_>>,
    resolved: &BTreeMap<String, Defined>,
) -> Read<Vec<&'a str>> {
    let mut ancestry = Vec::new();
    while !resolved.contains_key(name) {
        ancestry.push(name);
        let Some(extends) = &tables[name].extends else {
            break;
        };
        if ancestry.len() > tables.len() {
            return Err(extends.problem(format!("{} ends up extending itself", quote(name))));
        }
        name = extends.string()?;
        look_up(tables, "guard", name).map_err(|error| extends.problem(error))?;
    }
    Ok(ancestry)
}

fn priority(node: &Node<'_>) -> Read<Duration> {
    let head_start = node.duration()?;
    check_priority(head_start).map_err(|error| node.problem(error))?;
    Ok(head_start)
}

/// The command has `--wait` and `--ttl` for a whole call, so people look for them on a guard.
fn advise_on_rule_setting(field: &str) -> Option<String> {
    let example = format!("lock = {{ key = \"k\", {field} = \"5s\" }}");
    let advice = format!("it belongs to a rule, as in {example}");
    match field {
        "wait" => Some(advice),
        "ttl" => Some(advice + "; a period, once, ordered lock or latest has a lease_ttl"),
        _ => None,
    }
}

impl<'a> GuardTable<'a> {
    fn read(node: Node<'a>, named: &NamedRules) -> Read<GuardTable<'a>> {
        let known = [&KINDS.map(|(name, _)| name)[..], &SETTINGS].concat();
        let fields = node.fields_advising(&known, advise_on_rule_setting)?;
        let extends = fields.get("extends").cloned();
        if let (Some(without), None) = (fields.get("without"), &extends) {
            return Err(without.problem("it drops inherited rules, so it needs extends"));
        }
        let rules = [
            fields.each("lock", rules::lock)?,
            fields.each("semaphore", |node| {
                rules::semaphore(node, &named.semaphores)
            })?,
            fields.each("rate_limit", |node| {
                rules::rate_limit(node, &named.rate_limits)
            })?,
            fields.each("period", rules::period)?,
            fields.each("ordered_lock", rules::ordered_lock)?,
            fields.each("once", rules::once)?,
            fields.each("latest", rules::latest)?,
        ];
        Ok(GuardTable {
            extends,
            without: fields.each("without", |node| node.choice(&KINDS))?,
            own: Contents {
                rules: rules.into_iter().flatten().map(Arc::new).collect(),
                settings: GuardSettings {
                    on_lost: fields.optional("on_lost", |node| node.choice(&ON_LOST))?,
                    on_store_error: fields
                        .optional("on_store_error", |node| node.choice(&ON_STORE_ERROR))?,
                    max_hold: fields.optional("max_hold", Node::duration)?,
                    priority: fields.optional("priority", priority)?,
                    prefetch: fields.optional("prefetch", Node::count)?,
                    history: fields.optional("history", Node::count)?,
                },
            },
            node,
        })
    }

    fn define(&self, name: &str, others: &BTreeMap<String, Defined>) -> Read<Defined> {
        let contents = match &self.extends {
            Some(extends) => {
                let parent = look_up(others, "guard", extends.string()?);
                self.inherit(&parent.map_err(|error| extends.problem(error))?.contents)
            }
            None => self.own.clone(),
        };
        let guard = contents.build(name);
        let guard = guard.map_err(|error| self.node.problem(error))?;
        Ok(Defined { guard, contents })
    }

    /// As [`GuardBuilder::extends`](crate::GuardBuilder::extends), but on the written rules, since
    /// the inputs that a guard knows are those of the rules that it ends up with.
    fn inherit(&self, parent: &Contents) -> Contents {
        let own = &self.own;
        let own_kinds = Vec::from_iter(own.rules.iter().map(|own| own.rule.kind()));
        let inherited = parent.rules.iter();
        let inherited =
            inherited.filter(|it| is_inherited(it.rule.kind(), &own_kinds, &self.without));
        Contents {
            rules: inherited.chain(&own.rules).cloned().collect(),
            settings: own.settings.or(parent.settings),
        }
    }
}

impl Defined {
    pub fn inputs(&self) -> BTreeSet<String> {
        self.contents.inputs()
    }

    pub fn rules(&self) -> impl Iterator<Item = &Written> {
        self.contents.rules.iter().map(Arc::as_ref)
    }

    pub fn has_fixed_period(&self) -> bool {
        let mut rules = self.contents.rules.iter();
        rules.any(|it| it.rule.kind() == RuleKind::Period && it.inputs().next().is_none())
    }

    pub fn has_fixed_key(&self, key: &str) -> bool {
        let mut rules = self.contents.rules.iter();
        rules.any(|it| it.key_for(&Inputs::new()).is_ok_and(|fixed| fixed == key))
    }
}

impl Contents {
    fn inputs(&self) -> BTreeSet<String> {
        let names = self.rules.iter().flat_map(|written| written.inputs());
        names.map(str::to_owned).collect()
    }

    fn build(&self, name: &str) -> Result<Guard<Inputs>, InvalidInput> {
        if self.rules.is_empty() {
            return Err(invalid!("it has no rule, so it would guard nothing"));
        }
        let mut guard = Guard::builder(name).with_settings(self.settings);
        let known = Arc::new(self.inputs());
        for written in &self.rules {
            if self.settings.prefetch > Some(0) {
                let in_guard = |error| invalid!("guard {name:?}: {error}");
                check_prefetched(written.rule.kind(), written.algorithm).map_err(in_guard)?;
            }
            let (rule, is_fixed) = (written.rule.clone(), written.variables.is_empty());
            let (is_observed, written, known) =
                (written.is_observed, written.clone(), known.clone());
            guard = if is_fixed {
                guard.with_fallible_key(rule, move |inputs: &Inputs| {
                    inputs.allow_only(&known)?;
                    written.key_for(inputs)
                })
            } else {
                // The builder cannot see a rule that depends on the input.
                rule.warn_if_misleading(name);
                guard.with_rules_from(rule.kind(), move |inputs: &Inputs| {
                    inputs.allow_only(&known)?;
                    let rule = written.rule_for(inputs)?;
                    written.key_for(inputs).map(|key| [(key, rule)])
                })
            };
            if is_observed {
                guard = guard.last_is_observed();
            }
        }
        guard.build()
    }
}
