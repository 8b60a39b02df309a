//! Receipts, which make a step safe to resend when its effect does not show who caused it.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::state::Txn;
use crate::limits::{MINUTE, Micros};
use crate::protocol::Kind;

/// Far longer than a gate resends for, or a network holds a request back.
pub(crate) const RECEIPT_LIFE: Micros = 5 * MINUTE;

pub(super) fn exists(txn: &mut Txn, id: &str) -> bool {
    txn.live_record(&Kind::Receipt.of(id)).is_some()
}

/// Runs `effect` unless it has run under this id, and gives its first result either way.
pub(super) fn once<T: Serialize + DeserializeOwned>(
    txn: &mut Txn,
    id: &str,
    effect: impl FnOnce(&mut Txn) -> T,
) -> T {
    let name = Kind::Receipt.of(id);
    if let Some(result) = txn.get(&name) {
        return result;
    }
    let result = effect(txn);
    txn.put(&name, &result, txn.now + RECEIPT_LIFE);
    result
}
