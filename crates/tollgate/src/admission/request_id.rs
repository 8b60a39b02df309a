//! Turning a caller's request id into the id of a call.
//!
//! Every copy of a request gets the same id, at any gate, so the store takes it for a resend. The
//! id also covers what is asked for, so one request id with other inputs is another call.
//! Replicas of different releases must agree on it, so how it is computed may not change.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::base::Text;
use crate::protocol::{KeyedRule, Plan};

/// A gate's own ids are hexadecimal, so they never begin with this.
const PREFIX: &str = "r";

pub(crate) fn digest(parts: &impl Serialize) -> Text {
    let bytes = postcard::to_stdvec(parts).expect("strings and numbers always serialize");
    let hash = URL_SAFE_NO_PAD.encode(&Sha256::digest(bytes)[..16]);
    Text::from(PREFIX) + hash.as_str()
}

pub(super) fn ask_the_same(one: &Plan, other: &Plan) -> bool {
    call_id("", one, None) == call_id("", other, None)
}

/// Limits and ttls are left out, so that a change of policy between two copies does not part them.
/// A period's bucket is in, or a copy in the next one would take the first's leases for a broken
/// grant and free them.
pub(super) fn call_id(request_id: &str, plan: &Plan, owner: Option<&str>) -> Text {
    let amounts = |rule: &KeyedRule| match rule {
        KeyedRule::Ticket(rule) => vec![rule.ticket.id],
        KeyedRule::Once(rule) => rule.fingerprint.bytes().map(i64::from).collect(),
        KeyedRule::Lock(rule) => vec![i64::from(rule.shared)],
        KeyedRule::Semaphore(rule) => vec![rule.weight],
        KeyedRule::Rate(rule) => Vec::from_iter(rule.windows.iter().flat_map(|window| {
            let shape = window.shape;
            [shape.algorithm as i64, shape.period, window.cost]
        })),
        KeyedRule::Resume(_) | KeyedRule::Period(_) => Vec::new(),
    };
    let rules = Vec::from_iter(plan.rules.iter().map(|rule| (rule.name(), amounts(rule))));
    digest(&(request_id, &plan.guard, owner, rules))
}
