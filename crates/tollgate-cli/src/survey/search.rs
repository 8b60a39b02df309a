//! Finding keys by any part of their name, their guard or their callers.

use tollgate::operating::RuleOutline;
use tollgate::status::KeyStatus;
use tollgate::{Policy, RuleKind};

use crate::report::Failure;

const LONGEST: usize = 2_048;

/// Every one of its words must be found, in either case.
pub struct Search(Vec<Word>);

struct Word {
    text: String,
    /// The rules of the guards that have it in their names. A rate's usage does not say whose it is.
    rules: Vec<RuleOutline>,
}

/// The text by which its holders and waiters are found.
pub fn callers_of(key: &KeyStatus) -> String {
    let holders = key.holders.iter().flat_map(|it| [&it.label, &it.owner]);
    let names = holders.chain(key.waiters.iter().map(|it| &it.label));
    let mut names = Vec::from_iter(names.map(|name| name.to_lowercase()));
    names.sort_unstable();
    names.dedup();
    names.join("\n")
}

impl Search {
    pub fn new(text: &str, policy: &Policy) -> Result<Search, Failure> {
        if text.len() > LONGEST {
            return Err(Failure::usage("a search is longer than 2,048 bytes"));
        }
        let (text, outline) = (text.to_lowercase(), policy.outline());
        let word = |text: &str| {
            let of_guard = |rule: &&RuleOutline| rule.guard.to_lowercase().contains(text);
            Word {
                text: text.to_owned(),
                rules: outline.iter().filter(of_guard).cloned().collect(),
            }
        };
        Ok(Search(text.split_whitespace().map(word).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `callers` is from [`callers_of`].
    pub fn finds(&self, rule: RuleKind, key: &str, callers: &str) -> bool {
        self.0.iter().all(|word| {
            key.to_lowercase().contains(&word.text)
                || callers.contains(&word.text)
                || word.rules.iter().any(|it| it.covers(rule, key))
        })
    }

    pub fn finds_key(&self, key: &KeyStatus) -> bool {
        self.is_empty() || self.finds(key.rule, &key.key, &callers_of(key))
    }

    pub fn finds_name(&self, name: &str) -> bool {
        self.0
            .iter()
            .all(|word| name.to_lowercase().contains(&word.text))
    }
}
