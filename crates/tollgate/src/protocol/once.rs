//! A `once` as a store judges it, and what its success leaves for later calls.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::LeaseTerms;
use crate::base::{MAX_RESULT_BYTES, Micros, Text};

#[derive(Debug, Clone)]
pub(crate) struct OnceRule {
    pub key: Text,
    pub retain: Micros,
    pub lease: LeaseTerms,
    /// A digest of the caller's, or empty if it gave none.
    pub fingerprint: Text,
    /// Only a success has one.
    pub result: StoredResult,
}

/// It is part of stored state, by the order of its variants.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StoredResult {
    #[default]
    Absent,
    TooLarge,
    Bytes(Arc<[u8]>),
}

impl StoredResult {
    pub fn of(bytes: &[u8]) -> StoredResult {
        match bytes.len() {
            ..=MAX_RESULT_BYTES => StoredResult::Bytes(bytes.into()),
            _ => StoredResult::TooLarge,
        }
    }
}
