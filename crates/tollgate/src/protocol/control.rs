//! Controls: an operator's suspensions and overrides.
//!
//! A store keeps a control without knowing what it means. The gate applies those that it knows to
//! a call's rules, and the admission says which it assumed. The store only compares, and answers
//! with those in force if they differ.

use compact_str::format_compact;
use serde::{Deserialize, Serialize};

use super::{KeyedRule, Kind, Name};
use crate::base::{Every, Fault, MAX_COUNT, MAX_LENGTH, MILLISECOND, Micros, StoreError, Text};

/// The record whose rows are the namespace's controls.
pub(crate) const CONTROLS: Name = Name {
    kind: Kind::Controls,
    key: Text::const_new(""),
};

/// For how long a control that has ended is still reported, so that waiters who never heard of it
/// regroup along with those who did.
pub(crate) const AFTERLIFE: Micros = 1_200 * MILLISECOND;

/// What a control acts on. A name has at most one control of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[doc(hidden)]
pub enum Target {
    Guard,
    Key,
    Semaphore,
    Rate,
}

impl Target {
    /// A key may have one of each.
    pub const OVERRIDES: [Target; 2] = [Target::Semaphore, Target::Rate];

    const ALL: [Target; 4] = [Target::Guard, Target::Key, Target::Semaphore, Target::Rate];

    /// It is part of the stored format.
    fn suffix(self) -> &'static str {
        match self {
            Target::Guard => ":guard",
            Target::Key => ":key",
            Target::Semaphore => ":semaphore",
            Target::Rate => ":rate",
        }
    }

    /// The name comes first, so that controls can be listed by its start.
    pub(crate) fn id(self, name: &str) -> Text {
        format_compact!("{name}{}", self.suffix())
    }

    pub(crate) fn of_id(id: &str) -> Option<(Target, &str)> {
        let split = |target: Target| Some((target, id.strip_suffix(target.suffix())?));
        Target::ALL.into_iter().find_map(split)
    }

    fn all_of(rule: &KeyedRule) -> &'static [Target] {
        match rule {
            KeyedRule::Resume(_) => &[],
            KeyedRule::Ticket(_) | KeyedRule::Once(_) => &[Target::Key],
            KeyedRule::Period(_) | KeyedRule::Lock(_) => &[Target::Key],
            KeyedRule::Rate(_) => &[Target::Key, Target::Rate],
            KeyedRule::Semaphore(_) => &[Target::Key, Target::Semaphore],
        }
    }
}

/// The id of every control that could concern a call, in the order in which they are compared.
pub(crate) fn control_ids(guard: &str, rules: &[KeyedRule]) -> Vec<Text> {
    let mut ids = vec![Target::Guard.id(guard)];
    for rule in rules {
        ids.extend(Target::all_of(rule).iter().map(|it| it.id(rule.key())));
    }
    ids
}

/// What a gate has made of the controls that it knows, for one attempt.
#[derive(Debug, Clone, Default)]
pub(crate) struct Steering {
    pub guard: Text,
    /// The serials of the controls that it applied, in the order of [`control_ids`].
    pub assumed: Vec<i64>,
    pub suspends_guard: bool,
    /// The indexes of the rules whose keys are suspended.
    pub suspended: Vec<usize>,
    /// Only an override keeps a cost or weight from ever fitting, so that is no rejection.
    pub is_out_of_reach: bool,
    /// A control has just let the call go. It is to stand in its lines, and take nothing yet.
    pub regroups: bool,
}

impl Steering {
    pub fn is_suspended(&self) -> bool {
        self.suspends_guard || !self.suspended.is_empty()
    }
}

/// A control as a store has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredControl {
    pub id: Text,
    /// No other control of the namespace has had it. It is negated once the control has ended.
    pub serial: i64,
    pub since: Micros,
    pub until: Micros,
    /// Encoded [`ControlTerms`].
    pub terms: Vec<u8>,
}

/// What an operator ordered. It is stored by the order of its fields, on every store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ControlTerms {
    pub by: Text,
    pub why: Option<Text>,
    /// The limits are floors, and not ceilings.
    pub raise: bool,
    /// A semaphore's limit.
    pub slots: Option<i64>,
    /// A rate's limits, each after the [code](Every::code) of its window.
    pub windows: Vec<(i64, i64)>,
}

impl ControlTerms {
    /// What the override's `limit` makes of a caller's `own`. A floor leaves a 0 as it is.
    pub fn bound(&self, own: i64, limit: i64) -> i64 {
        match self.raise {
            true if own > 0 => own.max(limit),
            _ => own.min(limit),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("strings and numbers always serialize")
    }

    fn is_within_limits(&self) -> bool {
        let is_count = |count: &i64| (0..=MAX_COUNT).contains(count);
        let is_window = |(code, limit): &(i64, i64)| {
            let span = Every::from_code(*code).span();
            is_count(limit) && (MILLISECOND..=MAX_LENGTH).contains(&span)
        };
        self.slots.iter().all(is_count) && self.windows.iter().all(is_window)
    }
}

/// A control as a gate knows it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct KnownControl {
    pub id: Text,
    pub serial: i64,
    pub since: Micros,
    pub until: Micros,
    pub terms: ControlTerms,
}

impl KnownControl {
    pub fn has_ended(&self) -> bool {
        self.serial < 0
    }

    pub fn read(stored: StoredControl) -> Result<KnownControl, StoreError> {
        let terms = postcard::from_bytes(&stored.terms).ok();
        let Some(terms) = terms.filter(ControlTerms::is_within_limits) else {
            let message = format!("the control {:?} is damaged; set or lift it", stored.id);
            return Err(StoreError::new(Fault::Unusable, message));
        };
        Ok(KnownControl {
            id: stored.id,
            serial: stored.serial,
            since: stored.since,
            until: stored.until,
            terms,
        })
    }
}
