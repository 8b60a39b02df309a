//! The `Idempotency-Key` header.

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use tollgate_bridge as bridge;

use crate::convert::{Checked, Reply, checked, give};
use crate::gate::Gate;

#[napi]
pub struct Idempotency {
    inner: bridge::Idempotency,
}

#[napi]
pub fn idempotency(gate: &Gate, settings: String) -> Checked<Idempotency> {
    checked(|| bridge::Idempotency::new(&gate.inner, &settings).map(|inner| Idempotency { inner }))
}

#[napi]
impl Idempotency {
    #[napi]
    pub fn largest_response(&self) -> f64 {
        bridge::Idempotency::LARGEST_RESPONSE as f64
    }

    #[napi]
    pub fn max_body(&self) -> f64 {
        self.inner.max_body() as f64
    }

    #[napi]
    pub fn key_of(&self, head: String) -> Reply {
        give(|| self.inner.key_of(&head))
    }

    #[napi]
    pub fn admit(&self, caller: String, key: String, head: String, body: Buffer) -> Reply {
        give(|| self.inner.admit(caller, key, &head, body.to_vec()))
    }
}
