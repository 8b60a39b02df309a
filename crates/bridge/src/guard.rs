//! A guard on its gate, and its calls.

use serde::Deserialize;
use serde_json::json;
use tollgate::{Admission, Call, Inputs, Paused, RuleKind, Ticket, Verdict};
use tollgate_http::adapter::Cooling;

use crate::data::{self, Binary, Length, Wait};
use crate::failure::objection_with_message;
use crate::operation::{start, start_dialogue};
use crate::permit::Terms;
use crate::web::CoolDownLengths;
use crate::{Answer, Failure, Gate, Permit, Reply};

/// What a host calls.
pub struct Guard {
    pub(crate) gate: Gate,
    source: Source,
    inputs: Vec<String>,
    needs_ending: bool,
}

enum Source {
    Rules(tollgate::Guard<Inputs>),
    Paused(Paused),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    wait: Option<Wait>,
    priority: Option<Length>,
    ticket: Option<Ticket>,
    fingerprint: Option<Binary>,
    owner: Option<String>,
    label: Option<String>,
    /// Gives a refusal as data about each second, for as long as the call waits.
    reports: bool,
    /// Makes it the call of an outgoing request.
    cool_downs: Option<CoolDownLengths>,
}

impl Guard {
    pub(crate) fn new(gate: &Gate, guard: tollgate::Guard<Inputs>, inputs: Vec<String>) -> Guard {
        let takes_leases = guard.rules().any(|rule| rule.kind() != RuleKind::RateLimit);
        let needs_ending = takes_leases || guard.history().is_some_and(|runs| runs > 0);
        Guard {
            gate: gate.clone(),
            source: Source::Rules(guard),
            inputs,
            needs_ending,
        }
    }

    pub(crate) fn resuming(gate: &Gate, paused: Paused) -> Guard {
        Guard {
            gate: gate.clone(),
            source: Source::Paused(paused),
            inputs: Vec::new(),
            needs_ending: true,
        }
    }

    pub(crate) fn rules(&self) -> Result<&tollgate::Guard<Inputs>, Failure> {
        match &self.source {
            Source::Rules(guard) => Ok(guard),
            Source::Paused(_) => Err(Failure::invalid("a paused run can only be resumed")),
        }
    }

    /// The names of the inputs that each call must give.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// Whether it has an ordered lock, so that its calls need tickets.
    pub fn is_ordered(&self) -> bool {
        self.has(RuleKind::OrderedLock)
    }

    /// Whether it has an ordered lock or a latest, so that it can issue tickets.
    pub fn has_tickets(&self) -> bool {
        self.is_ordered() || self.has(RuleKind::Latest)
    }

    fn has(&self, kind: RuleKind) -> bool {
        let mut rules = self.rules().into_iter().flat_map(tollgate::Guard::rules);
        rules.any(|rule| rule.kind() == kind)
    }

    fn call(&self, inputs: &Inputs, options: &Options) -> (Call, Option<Cooling>) {
        let gate = self.gate.inner();
        let (mut call, cooling) = match (&self.source, &options.cool_downs) {
            (Source::Paused(paused), _) => (gate.resume(paused), None),
            (Source::Rules(guard), None) => (gate.call(guard, inputs), None),
            (Source::Rules(guard), Some(lengths)) => {
                let (call, cooling) = lengths.cool_downs().call(gate, guard, inputs);
                (call, Some(cooling))
            }
        };
        if let Some(Wait(wait)) = options.wait {
            call = call.wait(wait);
        }
        if let Some(Length(head_start)) = options.priority {
            call = call.priority(head_start);
        }
        if let Some(ticket) = &options.ticket {
            call = call.ticket(ticket);
        }
        if let Some(Binary(fingerprint)) = &options.fingerprint {
            call = call.fingerprint(fingerprint);
        }
        if let Some(owner) = &options.owner {
            call = call.owner(owner);
        }
        if let Some(label) = &options.label {
            call = call.label(label);
        }
        (call, cooling)
    }

    /// Fails if `options` would make every call invalid, so that a host can say so early.
    pub fn check_options(options: &str) -> Result<(), Failure> {
        data::read::<Options>(options).map(drop)
    }

    /// Fails if `inputs` are not the guard's own, so that a host can say so before it enqueues.
    pub fn check_inputs(&self, inputs: &Inputs) -> Result<(), Failure> {
        Ok(self.rules()?.rules_for(inputs).map(drop)?)
    }

    /// Gives a permit. Its options are
    /// `{"wait", "priority", "ticket", "fingerprint", "owner", "label", "reports", "cool_downs"}`.
    pub fn acquire(&self, inputs: &Inputs, options: Option<&str>) -> Reply {
        let options: Options = options.map(data::read).transpose()?.unwrap_or_default();
        let (call, cooling) = self.call(inputs, &options);
        let terms = Terms {
            gate: self.gate.clone(),
            needs_ending: self.needs_ending,
            is_resumed: matches!(self.source, Source::Paused(_)),
            cooling: cooling.map(Box::new),
        };
        let acquire = async move |call: Call| match call.acquire().await? {
            Admission::Admitted(permit) => Ok(Answer::Permit(Permit::new(permit, terms))),
            Admission::Skipped(objection) => Err(Failure::Skipped(objection)),
        };
        if !options.reports {
            return start(acquire(call));
        }
        start_dialogue(|host| {
            acquire(call.on_wait(move |objection| {
                let report = verdict_data(&Verdict::Refused(objection.clone()));
                // A host that has not read the last report does not need this one.
                let _ = host.says.try_send(report);
            }))
        })
    }

    /// Gives the verdict that a call would get now.
    pub fn check(&self, inputs: &Inputs, options: Option<&str>) -> Reply {
        let options: Options = options.map(data::read).transpose()?.unwrap_or_default();
        let (call, _) = self.call(inputs, &options);
        start(async move { Ok(verdict_data(&call.check().await?)) })
    }

    /// Gives the next ticket of its ordered lock or latest.
    pub fn issue(&self, inputs: &Inputs) -> Reply {
        let ticket = self.gate.inner().issue(self.rules()?, inputs);
        start(async move { Ok(Answer::Data(json!(ticket.await?))) })
    }

    /// Gives the latest bucket of its period that is due by now, or null if it has no `due`.
    pub fn due(&self, inputs: &Inputs) -> Reply {
        let due = self.gate.inner().due(self.rules()?, inputs);
        start(async move { Ok(Answer::Data(json!(due.await?))) })
    }
}

fn verdict_data(verdict: &Verdict) -> Answer {
    let (name, objection) = match verdict {
        Verdict::Admitted(_) => return Answer::Data(json!(verdict)),
        Verdict::Skipped(objection) => ("skipped", objection),
        Verdict::Refused(objection) => ("refused", objection),
        Verdict::Rejected(objection) => ("rejected", objection),
    };
    let mut data = objection_with_message(objection);
    data["verdict"] = json!(name);
    Answer::Data(data)
}
