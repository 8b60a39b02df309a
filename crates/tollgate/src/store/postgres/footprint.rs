//! Where records are stored, and which locks cover them.

use ring::digest::{Context, SHA256};

use crate::protocol::{Kind, Name};
use crate::rules::Set;

/// A digest that stands for a record or a row, whose full names would not fit in an index.
///
/// How it is computed is part of the stored format. It sorts as PostgreSQL's `uuid` does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address(pub u128);

impl Address {
    pub fn of(namespace: &str, name: &Name) -> Address {
        // A namespace never contains NUL.
        let separator = [0, name.kind as u8];
        Address::digest([namespace.as_bytes(), &separator, name.key.as_bytes()])
    }

    pub fn row(self, set: Set, id: &str) -> Address {
        Address::digest([&self.0.to_be_bytes(), &[set as u8], id.as_bytes()])
    }

    fn digest(parts: [&[u8]; 3]) -> Address {
        let mut context = Context::new(&SHA256);
        for part in parts {
            context.update(part);
        }
        let digest = context.finish();
        let first_half = digest.as_ref().first_chunk().expect("SHA-256 has 32 bytes");
        Address(u128::from_be_bytes(*first_half))
    }
}

/// The lock that a transaction must hold to write a record, and to read any but the controls.
pub(super) fn lock_of(namespace: &str, name: &Name) -> Option<Address> {
    let covering = match name.kind {
        Kind::Lock | Kind::Semaphore | Kind::Rate | Kind::Claim | Kind::Ordered | Kind::Pause => {
            name
        }
        Kind::ObservedRate | Kind::RateRefusals | Kind::History | Kind::Controls => name,
        Kind::ObservedSemaphore | Kind::SemaphoreRefusals | Kind::Once | Kind::Latest => name,
        Kind::Marker => &Kind::Claim.of(name.key.clone()),
        Kind::Ending => &Kind::Ordered.of(name.key.split_once(':')?.1),
        // All the steps that carry one id name the same keys, whose locks put them in order.
        Kind::Receipt => return None,
        // Only its own gate writes it, and any of its recent values will do.
        Kind::Presence => return None,
    };
    Some(Address::of(namespace, covering))
}

/// What the column `kind` holds. The index that lists names has only the numbers up to 6, and
/// adding one needs the schema's owner. So a later kind that is listed is stored negated.
pub(super) fn kind_column(kind: Kind) -> i64 {
    match kind as i64 {
        number @ 7.. if kind.listing().is_some() => -number,
        number => number,
    }
}
