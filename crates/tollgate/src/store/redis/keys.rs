//! The names of a namespace's keys: `<namespace>:<kind>:<key>`. They are part of the stored format.

use compact_str::format_compact;

use crate::base::Text;
use crate::protocol::{Kind, Listing, Name};

const HASH_SLOTS: u16 = 16_384;

/// Every word that can follow the namespace. The script makes the keys of the last two.
///
/// Never add one: that would move the keys of every namespace that has the word as a part.
const WORDS: [&str; 13] = [
    "lock",
    "semaphore",
    "rate",
    "claim",
    "period",
    "ordered",
    "ending",
    "pause",
    "receipt",
    "presence",
    "meta",
    "rows",
    "ranks",
];

pub(super) struct Keys {
    pub prefix: Text,
}

impl Keys {
    pub fn new(namespace: &str, is_cluster: bool) -> Keys {
        // Without braces, the keys of `shop:lock` could be those of locks in `shop`.
        let is_ambiguous = || namespace.split(':').any(|part| WORDS.contains(&part));
        let prefix = match namespace {
            // An empty hash tag is none, and no namespace is a brace.
            "" if is_cluster => "{{}:".into(),
            _ if is_cluster || is_ambiguous() => format_compact!("{{{namespace}}}:"),
            _ => Text::from(namespace) + ":",
        };
        Keys { prefix }
    }

    /// In the empty namespace a marker is exactly ruby_reactor's. The other keys keep their
    /// leading colon, since that gem has other data under `lock:` and `rate:`.
    fn prefix_of(&self, kind: Kind) -> &str {
        let is_bare = kind == Kind::Marker && self.prefix == ":";
        if is_bare { "" } else { &self.prefix }
    }

    /// In parts, to be written one after another.
    pub fn key<'a>(&'a self, kind: Kind, key: &'a str) -> [&'a str; 4] {
        [self.prefix_of(kind), kind.word(), ":", key]
    }

    /// Holds the format's number and the last fence.
    pub fn meta(&self) -> String {
        [&self.prefix, "meta:format"].concat()
    }

    /// The hash of the controls.
    pub fn controls(&self) -> String {
        self.key(Kind::Controls, "").concat()
    }

    /// The controls' ids, sorted as text.
    pub fn control_ids(&self) -> String {
        self.controls() + "ids"
    }

    /// The ids of the controls that expire, sorted by when.
    pub fn control_expiries(&self) -> String {
        self.controls() + "expiries"
    }

    /// The ids of a history's runs, sorted by their start.
    pub fn run_order(&self, name: &str) -> String {
        [&self.prefix, "meta:runs:", name].concat()
    }

    /// Never exists, so Cluster turns away a command that names it while the slot is migrating.
    /// Without braces it is never in the meta key's slot.
    pub fn absent(&self) -> String {
        [&self.prefix, "meta:absent"].concat()
    }

    /// The meta key's hash slot. With braces, that is every key's.
    pub fn slot(&self) -> u16 {
        let hash = |text: &str| crc16::State::<crc16::XMODEM>::calculate(text.as_bytes());
        let tag = self.prefix.strip_prefix('{');
        let tag = tag.and_then(|rest| rest.strip_suffix("}:"));
        tag.map_or_else(|| hash(&self.meta()), hash) % HASH_SLOTS
    }

    /// Two keys that a sharded server refuses to take together.
    pub fn in_two_slots(&self) -> [String; 2] {
        [self.meta(), self.absent()].map(|key| key.replace(['{', '}'], ""))
    }

    /// Matches at least the listed records whose keys begin with `start`.
    pub fn pattern(&self, start: &str) -> String {
        format!(
            "{}*:{}*",
            literal(self.prefix_of(Kind::Marker)),
            literal(start)
        )
    }

    /// The record that a key holds, if that is in the listing.
    pub fn name_of(&self, key: &str, listing: Listing) -> Option<Name> {
        listing.kinds().find_map(|kind| {
            let rest = key.strip_prefix(self.prefix_of(kind))?;
            Some(kind.of(rest.strip_prefix(kind.word())?.strip_prefix(':')?))
        })
    }
}

fn literal(text: &str) -> String {
    let mut pattern = String::with_capacity(text.len());
    for character in text.chars() {
        if r"*?[]\".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_a_word_of_its_own_under_the_frozen_list() {
        let released = "lock semaphore rate claim period ordered ending pause receipt presence \
                        meta rows ranks";
        assert_eq!(WORDS.join(" "), released);
        for (index, kind) in Kind::ALL.iter().enumerate() {
            let is_new_word = kind.word().starts_with("meta:");
            assert!(
                is_new_word || WORDS.get(index) == Some(&kind.word()),
                "{kind:?}"
            );
            let earlier = &Kind::ALL[..index];
            assert!(earlier.iter().all(|other| other.word() != kind.word()));
        }
    }
}
