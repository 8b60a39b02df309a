//! The bodies of admit, check and resume, and the call that each asks for.

use std::time::Duration;

use serde::Deserialize;
use tollgate::{Call, Gate, Inputs, Paused, Policy, Ticket};

use super::reply::Problem;
use super::request::{self, Caller};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admit {
    guard: String,
    #[serde(default, deserialize_with = "request::inputs")]
    inputs: Inputs,
    ticket: Option<Ticket>,
    fingerprint: Option<String>,
    owner: Option<String>,
    label: Option<String>,
    priority_ms: Option<u64>,
    wait_ms: Option<u64>,
    waited_ms: Option<u64>,
    request_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    paused: String,
    owner: Option<String>,
    label: Option<String>,
    priority_ms: Option<u64>,
    wait_ms: Option<u64>,
    waited_ms: Option<u64>,
    request_id: Option<String>,
}

pub struct Ask {
    work: Work,
    owner: Option<String>,
    label: Option<String>,
    priority: Option<Duration>,
    pub wait: Option<Duration>,
    /// In earlier requests for the same work.
    pub waited: Duration,
    pub request_id: Option<String>,
}

enum Work {
    New {
        guard: String,
        inputs: Inputs,
        ticket: Option<Ticket>,
        fingerprint: Option<String>,
    },
    Paused(Paused),
}

/// Both bodies have these fields. Serde cannot flatten them out and still refuse unknown ones.
macro_rules! ask {
    ($work:ident, $body:ident) => {
        Ask {
            work: $work,
            owner: $body.owner,
            label: $body.label,
            priority: $body.priority_ms.map(Duration::from_millis),
            wait: $body.wait_ms.map(Duration::from_millis),
            waited: Duration::from_millis($body.waited_ms.unwrap_or(0)),
            request_id: $body.request_id,
        }
    };
}

impl Ask {
    pub fn admit(body: Admit) -> Ask {
        let work = Work::New {
            guard: body.guard,
            inputs: body.inputs,
            ticket: body.ticket,
            fingerprint: body.fingerprint,
        };
        ask!(work, body)
    }

    pub fn resume(caller: &Caller, body: Resume) -> Result<Ask, Problem> {
        let work = Work::Paused(caller.verify(&body.paused)?);
        Ok(ask!(work, body))
    }

    pub fn guard(&self) -> &str {
        match &self.work {
            Work::New { guard, .. } => guard,
            Work::Paused(paused) => paused.guard(),
        }
    }

    pub fn call(&self, gate: &Gate, policy: &Policy) -> Result<Call, Problem> {
        let mut call = match &self.work {
            Work::New { guard, inputs, .. } => gate.call(request::guard(policy, guard)?, inputs),
            Work::Paused(paused) => gate.resume(paused),
        };
        if let Work::New {
            ticket,
            fingerprint,
            ..
        } = &self.work
        {
            if let Some(ticket) = ticket {
                call = call.ticket(ticket);
            }
            if let Some(fingerprint) = fingerprint {
                call = call.fingerprint(fingerprint);
            }
        }
        if let Some(owner) = &self.owner {
            call = call.owner(owner);
        }
        if let Some(label) = &self.label {
            call = call.label(label);
        }
        if let Some(head_start) = self.priority {
            call = call.priority(head_start);
        }
        if let Some(wait) = self.wait {
            call = call.wait(wait);
        }
        Ok(call)
    }
}
