//! Admit, check and resume.

use std::time::Duration;

use hyper::StatusCode;
use serde::Deserialize;
use tollgate::{Admission, Call, Error, Inputs, Paused, Ticket, Verdict};

use super::reply::{self, Problem, Reply};
use super::request::{self, Caller};
use super::verdict::Admitted;

/// How long a call may go on once the service is stopping: enough for one that is not in line.
const DRAIN_GRACE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admit {
    guard: String,
    #[serde(default, deserialize_with = "request::inputs")]
    inputs: Inputs,
    ticket: Option<Ticket>,
    owner: Option<String>,
    wait_ms: Option<u64>,
    request_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    paused: String,
    owner: Option<String>,
    wait_ms: Option<u64>,
    request_id: Option<String>,
}

fn as_owner(call: Call, owner: Option<&str>) -> Call {
    match owner {
        Some(owner) => call.owner(owner),
        None => call,
    }
}

impl Admit {
    fn call(&self, caller: &Caller) -> Result<Call, Problem> {
        let config = caller.service.config();
        let guard = request::guard(&config, &self.guard)?;
        let mut call = caller.service.gate.call(guard, &self.inputs);
        if let Some(ticket) = &self.ticket {
            call = call.ticket(ticket);
        }
        Ok(as_owner(call, self.owner.as_deref()))
    }
}

pub async fn admit(caller: Caller<'_>, body: Admit) -> Reply {
    let call = || body.call(&caller);
    detach(&caller, call, body.wait_ms, body.request_id.as_deref()).await
}

pub async fn resume(caller: Caller<'_>, body: Resume) -> Reply {
    let paused: Paused = caller.verify(&body.paused)?;
    let gate = &caller.service.gate;
    let call = || Ok(as_owner(gate.resume(&paused), body.owner.as_deref()));
    detach(&caller, call, body.wait_ms, body.request_id.as_deref()).await
}

/// It takes an admission's body, so that a client can ask about the very request it would send.
pub async fn check(caller: Caller<'_>, body: Admit) -> Reply {
    match body.call(&caller)?.check().await? {
        verdict @ Verdict::Admitted(_) => reply::json(&verdict),
        Verdict::Skipped(objection) => Err(Problem::skipped(objection)),
        Verdict::Refused(objection) => Err(Error::Refused(objection).into()),
        Verdict::Rejected(objection) => Err(Error::Rejected(objection).into()),
    }
}

async fn detach(
    caller: &Caller<'_>,
    call: impl Fn() -> Result<Call, Problem>,
    wait_ms: Option<u64>,
    request_id: Option<&str>,
) -> Reply {
    let service = caller.service;
    let max_wait = service.limits.max_wait;
    let wait = wait_ms.map(Duration::from_millis);
    if wait.is_some_and(|wait| wait > max_wait) {
        let most = max_wait.as_millis();
        let detail = format!("wait_ms may be {most} at most; to wait longer, ask again");
        return Err(Problem::invalid(detail));
    }
    // Waiters must leave connections for the holders whose renewals and finishes they wait on.
    let most_waiting = service.limits.max_connections as usize / 2;
    let place = service.waiting.try_slot(Some(most_waiting));
    let wait = if place.is_ok() {
        wait
    } else {
        Some(Duration::ZERO)
    };

    let first_try = match wait {
        Some(wait) => call()?.wait(wait),
        None => call()?,
    };
    // A rule's own wait may be longer than the service allows. Neither timer is made unless needed.
    let is_too_long = async {
        match wait {
            Some(_) => std::future::pending().await,
            None => tokio::time::sleep(max_wait).await,
        }
    };
    let is_draining = async {
        service.draining.cancelled().await;
        tokio::time::sleep(DRAIN_GRACE).await;
    };
    let admission = tokio::select! {
        biased;
        admission = first_try.detach(request_id) => Some(admission),
        () = is_too_long => None,
        () = is_draining => {
            let detail = "this replica is stopping; repeat the request at another";
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "draining", detail));
        }
    };
    let admission = match admission {
        Some(admission) => admission,
        None => call()?.wait(Duration::ZERO).detach(request_id).await,
    };
    match admission? {
        Admission::Admitted(permit) => {
            let token = caller.sign(permit.token());
            reply::json(&Admitted::new(&permit, token))
        }
        Admission::Skipped(objection) => Err(Problem::skipped(objection)),
    }
}
