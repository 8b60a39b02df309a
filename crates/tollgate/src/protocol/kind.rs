//! The kinds of record that a store holds.
//!
//! A gate of an earlier release drops any field that it does not know when it rewrites a record.
//! So new state goes in a new kind, added at the end of the table. Every `match` on a kind names
//! them all, and the compiler lists the places that must handle it.

use serde::Serialize;

use crate::base::{RuleKind, Text};

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $number:literal, $word:literal, $rule:expr;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub(crate) enum Kind {
            $($(#[$doc])* $kind = $number,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind),*];

            /// What follows the namespace in a Redis key. A new kind's begins with `meta:`.
            #[cfg(feature = "redis")]
            pub fn word(self) -> &'static str {
                match self {
                    $(Kind::$kind => $word,)*
                }
            }

            /// The rule under which `status` lists it, and which `reset` clears it with.
            pub fn rule(self) -> Option<RuleKind> {
                match self {
                    $(Kind::$kind => $rule,)*
                }
            }
        }
    };
}

// The numbers, the words and the order are part of the stored format.
kinds! {
    Lock = 1, "lock", Some(RuleKind::Lock);
    Semaphore = 2, "semaphore", Some(RuleKind::Semaphore);
    Rate = 3, "rate", Some(RuleKind::RateLimit);
    /// A run's hold on a period's bucket, under `<key>:<bucket>`.
    Claim = 4, "claim", Some(RuleKind::Period);
    /// A finished bucket, under `<key>:<bucket>`.
    Marker = 5, "period", Some(RuleKind::Period);
    Ordered = 6, "ordered", Some(RuleKind::OrderedLock);
    /// How a ticket ended, under `<id>:<key>`.
    Ending = 7, "ending", None;
    Pause = 8, "pause", None;
    /// Proof that a request took effect, under its id.
    Receipt = 9, "receipt", None;
    /// Proof that a gate with waiters is alive, under its id.
    Presence = 10, "presence", None;
    /// All of a namespace's controls, under the empty key.
    Controls = 11, "meta:controls", None;
    /// A guard's latest runs, under its name.
    History = 12, "meta:history", None;
    ObservedRate = 13, "meta:observed_rate", Some(RuleKind::RateLimit);
    ObservedSemaphore = 14, "meta:observed_semaphore", Some(RuleKind::Semaphore);
    /// What an observed rule would have refused, counted as a rate's usage is.
    RateRefusals = 15, "meta:rate_refusals", Some(RuleKind::RateLimit);
    SemaphoreRefusals = 16, "meta:semaphore_refusals", Some(RuleKind::Semaphore);
    Once = 17, "meta:once", Some(RuleKind::Once);
    Latest = 18, "meta:latest", Some(RuleKind::Latest);
}

impl Kind {
    /// For either record of an observed rule: the kinds of its state and of its refusals.
    pub fn observed_pair(self) -> Option<[Kind; 2]> {
        let pairs = [
            [Kind::ObservedRate, Kind::RateRefusals],
            [Kind::ObservedSemaphore, Kind::SemaphoreRefusals],
        ];
        pairs.into_iter().find(|pair| pair.contains(&self))
    }

    /// The listing that a record of this kind is in.
    pub fn listing(self) -> Option<Listing> {
        match self {
            Kind::History => Some(Listing::Histories),
            _ => self.rule().map(|_| Listing::Keys),
        }
    }

    /// Whether calls can wait for it.
    pub fn has_line(self) -> bool {
        self.rule().is_some() && self != Kind::Marker && self.observed_pair().is_none()
    }

    /// Whether calls can hold it.
    pub fn has_leases(self) -> bool {
        self.has_line() && self != Kind::Rate
    }

    /// Whether work can be held up at it although no call is waiting.
    pub fn has_tickets(self) -> bool {
        self.rule().is_some_and(RuleKind::has_tickets)
    }

    pub fn of(self, key: impl Into<Text>) -> Name {
        let key = key.into();
        Name { kind: self, key }
    }
}

/// What a store can list by the start of its names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Listing {
    /// The records of rules, which `status` shows.
    Keys,
    /// Those of them that have waiters or [tickets](Kind::has_tickets), and perhaps a few more.
    Lines,
    Histories,
    /// The ids of the controls, which are rows of one record.
    Controls,
}

impl Listing {
    /// The kinds of the names that it gives, in order.
    pub fn kinds(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(move |kind| match self {
            Listing::Controls => *kind == Kind::Controls,
            Listing::Lines => kind.has_line(),
            Listing::Keys | Listing::Histories => kind.listing() == Some(self),
        })
    }
}

/// The address of a record within a namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Name {
    pub kind: Kind,
    pub key: Text,
}
