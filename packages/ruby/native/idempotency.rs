//! The `Idempotency-Key` header.

use magnus::{Error, RModule, RString};
use tollgate_bridge as bridge;

use crate::convert::{Reply, checked, give};
use crate::gate::Gate;
use crate::{define_class, define_functions};

#[magnus::wrap(class = "Tollgate::Native::Idempotency", free_immediately)]
struct Idempotency(bridge::Idempotency);

fn idempotency(gate: &Gate, settings: String) -> Result<Idempotency, Error> {
    checked(|| bridge::Idempotency::new(&gate.0, &settings)).map(Idempotency)
}

impl Idempotency {
    fn largest_response(&self) -> usize {
        bridge::Idempotency::LARGEST_RESPONSE
    }

    fn max_body(&self) -> usize {
        self.0.max_body()
    }

    fn key_of(&self, head: String) -> Reply {
        give(|| self.0.key_of(&head))
    }

    fn admit(&self, caller: String, key: String, head: String, body: RString) -> Reply {
        give(|| self.0.admit(caller, key, &head, body.to_bytes().into()))
    }
}

pub fn define(native: RModule) -> Result<(), Error> {
    define_class!(native, Idempotency { largest_response / 0, max_body / 0, key_of / 1, admit / 4 });
    define_functions!(native, { idempotency / 2 });
    Ok(())
}
