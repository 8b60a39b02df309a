//! Calls that are made inside guarded work, and wait for what that work holds.
//!
//! Such a call's *parents* cannot end until it does, so it is refused instead of waiting.

use tollgate::{Context, Inputs, Objection, Reason, Rule, RuleKind};

use crate::{Gate, Permit};

/// The call that a permit was given for.
pub(crate) struct PermitOrigin {
    pub guard: tollgate::Guard<Inputs>,
    pub inputs: Inputs,
}

impl PermitOrigin {
    fn rules(&self) -> Vec<(String, Rule)> {
        // Bad inputs never get as far as waiting.
        self.guard.rules_for(&self.inputs).unwrap_or_default()
    }
}

struct Parent {
    context: Context,
    /// Unknown for a resumed run, of which only the locks count.
    rules: Vec<(String, Rule)>,
}

pub(crate) struct Nesting {
    gate: tollgate::Gate,
    own_rules: Vec<(String, Rule)>,
    parents: Vec<Parent>,
}

struct SlotsWanted {
    weight: u64,
    limit: u64,
}

impl Nesting {
    /// There is none unless one of `parents` still holds keys of this gate.
    pub fn new(gate: &Gate, own: Option<&PermitOrigin>, parents: &[&Permit]) -> Option<Nesting> {
        let holding = parents.iter().filter_map(|permit| permit.hold_on(gate));
        let parents = Vec::from_iter(holding.map(|(context, origin)| Parent {
            context: context.clone(),
            rules: origin.map(PermitOrigin::rules).unwrap_or_default(),
        }));
        (!parents.is_empty()).then(|| Nesting {
            gate: gate.inner().clone(),
            own_rules: own.map(PermitOrigin::rules).unwrap_or_default(),
            parents,
        })
    }

    /// Whether only the end of a parent can take this objection away.
    pub fn is_stuck(&self, objection: &Objection) -> bool {
        let (kind, key) = (objection.rule(), objection.key());
        let mut parents = self.parents.iter().filter(|it| !it.context.is_lost());
        let has_the_rule = |parent: &Parent| {
            let mut rules = parent.rules.iter();
            rules.any(|(its_key, rule)| its_key == key && rule.kind() == kind)
        };
        match kind {
            _ if objection.reason() == Reason::Suspended => false,
            RuleKind::RateLimit => false,
            RuleKind::Lock => parents.any(|it| it.context.fence_of(key).is_some()),
            RuleKind::Semaphore => {
                let theirs = parents.filter_map(|it| self.slots(&it.rules, key));
                let held: u64 = theirs.map(|slots| slots.weight).sum();
                let own = self.slots(&self.own_rules, key);
                own.is_some_and(|own| held > 0 && held + own.weight > own.limit)
            }
            RuleKind::Period => {
                parents.any(|it| has_the_rule(it) && it.context.bucket() == objection.bucket())
            }
            _ => parents.any(has_the_rule),
        }
    }

    /// What these rules take of one semaphore.
    fn slots(&self, rules: &[(String, Rule)], key: &str) -> Option<SlotsWanted> {
        let mut on_the_key = rules.iter().filter(|(its_key, _)| its_key == key);
        on_the_key.find_map(|(_, rule)| {
            let semaphore = match rule {
                Rule::Semaphore(semaphore) => semaphore.clone(),
                Rule::NamedSemaphore(named) => match self.gate.registered(rule.kind(), key)? {
                    Rule::Semaphore(registered) => named.applied_to(&registered),
                    _ => return None,
                },
                _ => return None,
            };
            (!semaphore.get_observe()).then(|| SlotsWanted {
                weight: semaphore.get_weight(),
                limit: semaphore.limit(),
            })
        })
    }
}
