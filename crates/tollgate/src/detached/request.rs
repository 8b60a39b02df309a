//! Turning a caller's request id into the id of a call.
//!
//! Every copy of a request gets the same id, at any gate, so the store takes it for a resend. The
//! id also covers what is asked for, so one request id with other inputs is another call.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::guard::Plan;
use crate::limits::Text;
use crate::protocol::{Admit, Rule, Step};

/// Who a detached permit was granted to.
pub(crate) struct Request {
    pub call: Text,
    pub owner: Text,
    /// The store may see this call's admission again.
    pub may_recur: bool,
}

/// A gate's own ids are hexadecimal, so they never begin with this.
const PREFIX: &str = "r";

pub(crate) fn digest(parts: &impl Serialize) -> Text {
    let bytes = postcard::to_stdvec(parts).expect("strings and numbers always serialize");
    let hash = URL_SAFE_NO_PAD.encode(&Sha256::digest(bytes)[..16]);
    Text::from(PREFIX) + hash.as_str()
}

/// Limits and ttls are left out, so that a change of policy between two copies does not part them.
/// A period's bucket is in, or a copy in the next one would take the first's leases for a broken
/// grant and free them.
pub(crate) fn call_id(request_id: &str, plan: &Plan, owner: Option<&str>) -> Text {
    let amounts = |rule: &Rule| match rule {
        Rule::Ticket(rule) => vec![rule.ticket.id],
        Rule::Lock(rule) => vec![i64::from(rule.shared)],
        Rule::Semaphore(rule) => vec![rule.weight],
        Rule::Rate(rule) => Vec::from_iter(rule.windows.iter().flat_map(|window| {
            let shape = window.shape;
            [shape.algorithm as i64, shape.period, window.cost]
        })),
        Rule::Resume(_) | Rule::Period(_) => Vec::new(),
    };
    let rules = Vec::from_iter(plan.rules.iter().map(|rule| (rule.name(), amounts(rule))));
    digest(&(request_id, &plan.guard, owner, rules))
}

/// Takes a call out of every line and frees nothing, since another copy's caller may be running
/// under its leases. A check does just that.
pub(crate) fn leave_lines(call: &Text, owner: Text, rules: &[Rule]) -> Step {
    let mut rules: Arc<[Rule]> = rules.into();
    // So that it is valid however late it is sent.
    for rule in Arc::make_mut(&mut rules) {
        match rule {
            Rule::Period(period) => period.pinned = true,
            Rule::Rate(rate) => {
                for window in &mut rate.windows {
                    (window.bounds, window.calendar) = (None, None);
                }
            }
            _ => {}
        }
    }
    Step::Admit(Admit {
        call: call.clone(),
        owner,
        label: Text::default(),
        rules,
        waits_on: Vec::new(),
        arrival: None,
        count_place: false,
        check: true,
        remember: false,
    })
}
