//! Receipts, which make a step safe to resend when its effect does not show who caused it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state::Txn;
use crate::base::{MINUTE, Micros};
use crate::protocol::Kind;

/// Far longer than a gate resends for, or a network holds a request back.
pub(crate) const RECEIPT_LIFE: Micros = 5 * MINUTE;

/// How far a call has come, under its own id.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum CallStage {
    Granted { at: Micros },
    Ended { how: u8, was_held: bool },
}

pub(super) fn stage(txn: &mut Txn, call: &str) -> Option<CallStage> {
    txn.get(&Kind::Receipt.of(call))
}

pub(super) fn set_stage(txn: &mut Txn, call: &str, stage: CallStage) {
    txn.put(&Kind::Receipt.of(call), &stage, txn.now + RECEIPT_LIFE);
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

/// As [`once`], but each repeat makes the receipt last anew.
pub(super) fn once_while_repeated<T: Serialize + DeserializeOwned>(
    txn: &mut Txn,
    id: &str,
    effect: impl FnOnce(&mut Txn) -> T,
) -> T {
    let result = once(txn, id, effect);
    txn.put(&Kind::Receipt.of(id), &result, txn.now + RECEIPT_LIFE);
    result
}
