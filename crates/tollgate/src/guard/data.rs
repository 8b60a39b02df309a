//! Guards from data: rules that are values, and rules that the input chooses.

use std::any::Any;
use std::convert::Infallible;
use std::fmt::Display;

use compact_str::ToCompactString;

use super::*;
use crate::base::{MAX_RULES, RuleKind};

impl<I: ?Sized> GuardBuilder<I> {
    /// Adds a rule of any kind, such as one that was read from a configuration.
    ///
    /// The key of a [`NamedRateLimit`] or [`NamedSemaphore`] is its name, so `key` is not called.
    pub fn with_rule<K: Display + 'static>(
        self,
        rule: impl Into<Rule>,
        key: impl Fn(&I) -> K + Send + Sync + 'static,
    ) -> Self {
        self.with_fallible_key(rule, move |input| Ok::<_, Infallible>(key(input)))
    }

    /// Adds a rule whose key may be an error, which makes the call [`Invalid`](crate::Error::Invalid).
    pub fn with_fallible_key<K: Display + 'static, E: Display>(
        self,
        rule: impl Into<Rule>,
        key: impl Fn(&I) -> Result<K, E> + Send + Sync + 'static,
    ) -> Self {
        let rule = rule.into();
        let write_key: WriteKey<I> = match rule.registered_name() {
            Some(name) => {
                let name = Text::from(name);
                Box::new(move |_, text| {
                    text.clone_from(&name);
                    Ok(())
                })
            }
            None => Box::new(move |input, text| {
                let key = key(input).map_err(|error| InvalidInput::new(error.to_string()))?;
                // `to_compact_string` skips the formatter for strings and numbers, but not `&str`.
                match (&key as &dyn Any).downcast_ref::<&str>() {
                    Some(key) => *text = (*key).into(),
                    None => *text = key.to_compact_string(),
                }
                Ok(())
            }),
        };
        let checked = rule.check();
        self.declare(rule, RuleSource::Fixed(checked, write_key))
    }

    /// Adds a rule once for each of the input's keys: a `Vec` of them, or an `Option` to leave it
    /// out for some inputs. They are all taken together, in any order without deadlock.
    ///
    /// A call may come to 32 rules. An ordered lock or a latest cannot be added in this way. The
    /// key of a named rule is always its name, so any keys add it once, and none leaves it out.
    pub fn with_rule_on_each<Keys: IntoIterator<Item: Display>>(
        self,
        rule: impl Into<Rule>,
        keys: impl Fn(&I) -> Keys + Send + Sync + 'static,
    ) -> Self {
        let rule = rule.into();
        let declared = rule.clone();
        let compute = move |input: &I| {
            Ok(listed(
                keys(input).into_iter().map(|key| (key, rule.clone())),
            ))
        };
        self.declare(declared, RuleSource::Computed(Box::new(compute)))
    }

    /// Adds whatever rules of one `kind` the input calls for, each after its key.
    ///
    /// An error makes the call [`Invalid`](crate::Error::Invalid). The limits are those of
    /// [`with_rule_on_each`](GuardBuilder::with_rule_on_each).
    pub fn with_rules_from<
        K: Display,
        R: Into<Rule>,
        Rules: IntoIterator<Item = (K, R)>,
        E: Display,
    >(
        self,
        kind: RuleKind,
        rules: impl Fn(&I) -> Result<Rules, E> + Send + Sync + 'static,
    ) -> Self {
        let compute = move |input: &I| match rules(input) {
            Ok(rules) => Ok(listed(rules)),
            Err(error) => Err(InvalidInput::new(error.to_string())),
        };
        self.declare(
            Rule::Computed(kind),
            RuleSource::Computed(Box::new(compute)),
        )
    }
}

/// One past the limit is enough to refuse a list, however long it is.
fn listed(rules: impl IntoIterator<Item = (impl Display, impl Into<Rule>)>) -> Vec<(String, Rule)> {
    let rules = rules.into_iter().take(MAX_RULES + 1);
    rules
        .map(|(key, rule)| (key.to_string(), rule.into()))
        .collect()
}

macro_rules! into_rule {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Rule {
            fn from(rule: $kind) -> Rule {
                Rule::$kind(rule)
            }
        }
    )*};
}

into_rule!(
    Lock,
    Semaphore,
    RateLimit,
    NamedRateLimit,
    NamedSemaphore,
    Period,
    OrderedLock,
    Once,
    Latest
);
